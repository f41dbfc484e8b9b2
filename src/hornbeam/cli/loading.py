"""The model that a command names."""

from __future__ import annotations

import os

from hornbeam.files.opening import missing_file
from hornbeam.model.file import load_model
from hornbeam.model.model import Model


def loaded(path: str, member: int | None) -> Model:
    if not os.path.exists(path):
        raise missing_file(path)
    model = load_model(path)
    return model if member is None else model.member(member)


def require_one_tree(model: Model, flag: str) -> None:
    if model.is_ensemble:
        raise ValueError(
            f"{flag} needs a single tree, and the model has {len(model.trees):,}. Choose one with --member 0."
        )
