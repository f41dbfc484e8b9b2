"""From a model, or its file, to a fitted estimator."""

from __future__ import annotations

from typing import Any

from hornbeam.estimators import ensembles, trees
from hornbeam.learning.learners import learner_of
from hornbeam.model.file import load_model
from hornbeam.model.model import Model
from hornbeam.system.writing import PathLike


def wrap(model: Model) -> Any:
    kind = getattr(ensembles if model.is_ensemble else trees, model.estimator)
    return kind(**learner_of(model).parameters())._adopt(model)


def load(path: PathLike) -> Any:
    """Read a model that `save` or `hornbeam fit` wrote. Loading runs no code from the file."""
    return wrap(load_model(path))
