"""Gradient boosting: each round grows a tree per score on the derivatives of the loss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hornbeam.learning import newton
from hornbeam.learning.booster import Booster
from hornbeam.learning.growing.ranked import bin_table
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners.base import Extras, Learner, many_levels
from hornbeam.learning.learners.classic import MANY_LEVELS
from hornbeam.learning.parameters import Rule, feature_count, seed_of, words
from hornbeam.learning.rows import Rows, RowsInMemory
from hornbeam.model.descent import Batch
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.system import progress

_LEAST_LEAF_HESSIAN = 1e-3


class _Watch:
    """The loss on validation rows, round by round."""

    def __init__(self, validation: RowsInMemory, baseline: np.ndarray) -> None:
        used = validation.used
        self._batch = Batch.of(validation.table.take(used).matrix())
        self._y, self._weights = validation.y[used, 0], validation.all_weights[used]
        self._scores = np.tile(baseline, (len(used), 1))
        self.losses: list[float] = []
        self.add([])

    def add(self, trees: list[Tree]) -> None:
        for score, tree in enumerate(trees):
            self._batch.add_answers(tree, tree.value, self._scores, score)
        self.losses.append(
            float(np.average(newton.row_losses(self._scores.T, self._y), weights=self._weights))
        )

    def has_stalled(self, patience: int, tolerance: float) -> bool:
        return (
            len(self.losses) > patience
            and min(self.losses[-patience:]) > self.losses[-patience - 1] - tolerance
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Boosting(Learner):
    takes_validation_rows: ClassVar[bool] = True

    loss: str = "log_loss"
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = 3
    subsample: float = 1.0
    max_features: Any = None
    min_impurity_decrease: float = 0.0
    l2_regularization: float = 0.0
    max_bins: int | None = 255
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1
    tol: float = 1e-4

    def growth(self, rows: Rows) -> Growth:
        n_columns = len(rows.schema.columns)
        max_features = feature_count(self.max_features, n_columns)
        return Growth(
            "squared_error",
            min_weight_leaf=_LEAST_LEAF_HESSIAN * min(rows.size.row_weight, 1.0) * self.classifies,
            min_impurity_decrease=self.min_impurity_decrease,
            l2=self.l2_regularization,
            max_features=max_features if max_features < n_columns else None,
            exact_subsets=False,
            many_levels=many_levels(rows.schema, MANY_LEVELS),
            **self.size_limits(rows),
        )

    def learn_from(self, rows: Rows, extras: Extras) -> Model:
        validation, seed = extras.validation, seed_of(self.random_state)
        if validation is not None and self.n_iter_no_change is None:
            raise ValueError(
                "Nothing would use the validation rows. Set n_iter_no_change, or leave them out."
            )
        if validation is None and self.n_iter_no_change is not None:
            rows, validation = rows.held_out(self.validation_fraction, seed % 2**31)
            if rows.size.n_rows == 0 or validation.size.n_rows == 0:
                raise ValueError("There are too few rows to hold some out. Set n_iter_no_change=None.")
        assert isinstance(rows, RowsInMemory)
        rows = rows.without_unused()  # They would move the bins' edges.
        if self.classifies:
            baseline = newton.baseline_of(np.bincount(rows.y[:, 0], rows.weights, rows.schema.width))
        else:
            baseline = np.array([np.average(rows.y[:, 0], weights=rows.sample.weights)])
        if self.max_bins is None:
            ranked = rows.ranked()
        else:
            ranked = bin_table(rows.table, self.max_bins, rows.n_threads, rows.sample.weights)
        booster = Booster(rows, ranked, self.growth(rows), baseline, self.learning_rate, self.subsample)
        watch = _Watch(validation, baseline) if isinstance(validation, RowsInMemory) else None
        for done, round_seed in enumerate(
            np.random.default_rng(seed).integers(2**53, size=self.n_estimators).tolist()
        ):
            progress.report("Boosting", done, self.n_estimators)
            with progress.listening(None):
                booster.add_round(round_seed)
            if watch is not None:
                watch.add(booster.trees()[-len(baseline) :])
                if watch.has_stalled(
                    self.n_iter_no_change or 1, self.tol * (1.0 if self.classifies else watch.losses[0])
                ):
                    break
        progress.report("Boosting", 1, 1)
        notes = {} if watch is None else {"validation_loss": watch.losses}
        return self.model_of(rows, booster.trees(), "squared_error", baseline=baseline, notes=notes)


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingClassification(Boosting):
    estimator: ClassVar[str] = "GradientBoostingClassifier"
    classifies: ClassVar[bool] = True
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {"loss": (words("log_loss"),)}

    class_weight: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingRegression(Boosting):
    estimator: ClassVar[str] = "GradientBoostingRegressor"
    classifies: ClassVar[bool] = False
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {"loss": (words("squared_error"),)}

    loss: str = "squared_error"
