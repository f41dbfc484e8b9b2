"""Gradient boosting: each round grows a tree per score on the derivatives of the loss."""

from __future__ import annotations

import queue
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hornbeam.kernels import routing
from hornbeam.kernels.growth import state
from hornbeam.learning import newton
from hornbeam.learning.growing.grower import Grower
from hornbeam.learning.growing.objective import NO_INTEGERS, Objective, power_of_two_above
from hornbeam.learning.growing.ranked import bin_table
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners.base import Extras, Learner, many_levels
from hornbeam.learning.learners.classic import MANY_LEVELS
from hornbeam.learning.parameters import Rule, feature_count, seed_of, words
from hornbeam.learning.rows import Rows, RowsInMemory
from hornbeam.model.descent import Batch
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.system import progress, threads

_LEAST_LEAF_HESSIAN = 1e-3
_CELLS_PER_CHUNK = 1 << 15


class _Booster:
    """The scores of the training rows, and the growers that improve them."""

    def __init__(self, learner: Boosting, rows: RowsInMemory, baseline: np.ndarray) -> None:
        self._learner, self._rows, self._growth = learner, rows, learner.growth(rows)
        n_rows, n_scores, sample = rows.table.n_rows, len(baseline), rows.sample
        self._y, self._scale = rows.y[:, 0], 1.0
        self.scores = np.repeat(baseline[:, None], n_rows, axis=1)
        if not learner.classifies:  # Scores are kept as scaled distances from the mean.
            self._scale = power_of_two_above(np.abs(self._y - baseline[0]).max())
            self._y, self.scores[:] = (self._y - baseline[0]) / self._scale, 0.0
        self._gradients, self._hessians = np.empty((2, n_scores, n_rows))
        self._has_hessians = learner.classifies or sample.weights is not None
        ranked = (
            rows.ranked()
            if learner.max_bins is None
            else bin_table(rows.table, learner.max_bins, rows.n_threads, sample.weights)
        )
        objective = Objective(state.SumWorker, 1, 1, self._gradients[0], NO_INTEGERS, is_newton=True)
        self._objective = replace(objective, impurity_scale=self._scale * self._scale)
        self._cells = (
            None if sample.rows is None and learner.subsample == 1 else routing.cells_of(rows.matrix)
        )
        self._growers: queue.SimpleQueue[Grower] = queue.SimpleQueue()
        for _ in range(min(rows.n_threads, n_scores)):
            self._growers.put(Grower(ranked, self._objective, self._growth, rows.n_threads // n_scores))
        self._chunks = threads.spans(n_rows, max(_CELLS_PER_CHUNK // n_scores, 1024))

    def _derive(self, chunk: slice) -> np.ndarray:
        """Returns the sums of squared gradients and of hessians."""
        weights, gradients, hessians = (
            self._rows.sample.weights,
            self._gradients[:, chunk],
            self._hessians[:, chunk],
        )
        newton.derivatives(
            self.scores[:, chunk],
            self._y[chunk],
            None if weights is None else weights[chunk],
            gradients,
            hessians,
        )
        return np.array([np.einsum("kr,kr->k", gradients, gradients), hessians.sum(axis=1)])

    def _grow(
        self, score: int, chosen: np.ndarray | None, seed: int, squares: float, curvature: float
    ) -> Tree:
        rows, grower = self._rows, self._growers.get()
        weights = self._hessians[score] if self._has_hessians else None
        sample = rows.sample._replace(rows=chosen, weights=weights, total=curvature)
        try:
            grower.objective = replace(self._objective, numbers=self._gradients[score])
            grown = grower.grow(sample, seed, noise=squares / curvature)
            grown = replace(grown, value=grown.value * (sample.scale * self._scale))
            weight = grown.n_rows * sample.scale
            if rows.sample.weights is not None:
                weight = grown.subtree_sums(grower.sum_by_leaf(rows.all_weights, chosen))
            tree = newton.as_step(grown, weight, self._growth.l2, self._learner.learning_rate)
            if self._cells is None:
                grower.add_by_leaf(tree.value[:, 0] / self._scale, self.scores[score])
            else:
                everyone = Batch(self._cells, slice(0, rows.table.n_rows))
                everyone.add_answers(tree, tree.value / self._scale, self.scores[score][:, None])
            return tree
        finally:
            self._growers.put(grower)

    def add_round(self, seed: int) -> list[Tree]:
        rows, subsample = self._rows, self._learner.subsample
        n_threads = rows.n_threads if len(self._chunks) > 3 else 1
        squares, curvatures = np.sum(threads.parallel_map(self._derive, self._chunks, n_threads), axis=0)
        chosen = rows.sample.rows
        if subsample < 1:
            is_drawn = np.random.default_rng(seed).random(len(rows.used)) < subsample
            chosen = rows.used[is_drawn] if is_drawn.any() else chosen
        return threads.parallel_map(
            lambda score: self._grow(score, chosen, seed + score, squares[score], curvatures[score]),
            range(len(self.scores)),
            rows.n_threads,
        )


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
        booster, trees = _Booster(self, rows, baseline), []
        watch = _Watch(validation, baseline) if isinstance(validation, RowsInMemory) else None
        for done, round_seed in enumerate(
            np.random.default_rng(seed).integers(2**53, size=self.n_estimators).tolist()
        ):
            progress.report("Boosting", done, self.n_estimators)
            with progress.listening(None):
                trees += (added := booster.add_round(round_seed))
            if watch is not None:
                watch.add(added)
                if watch.has_stalled(
                    self.n_iter_no_change or 1, self.tol * (1.0 if self.classifies else watch.losses[0])
                ):
                    break
        progress.report("Boosting", 1, 1)
        notes = {} if watch is None else {"validation_loss": watch.losses}
        return self.model_of(rows, trees, "squared_error", baseline=baseline, notes=notes)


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
