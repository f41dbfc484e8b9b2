"""The rows that a learner works on, and everything that it may ask of them.

Learners touch data only through `Rows`, so rows spread over a cluster can stand in for those in memory.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import conform_targets, sample_weights
from hornbeam.learning import folds
from hornbeam.learning.growing.grower import Grower
from hornbeam.learning.growing.objective import Objective, Sample
from hornbeam.learning.growing.ranked import Ranked, rank_table
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.recounting import recount
from hornbeam.learning.validation import Visit
from hornbeam.model.descent import Arrivals, Batch
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree


class Size(NamedTuple):
    """Of the rows whose weight is above zero."""

    n_rows: int
    weight: float
    lightest: float
    is_whole: bool

    @property
    def row_weight(self) -> float:
        """What one row counts for: whole weights are taken as repeats, and any others as relative."""
        return 1.0 if self.is_whole else self.weight / self.n_rows


class Rows(ABC):
    schema: Schema
    n_threads: int

    @property
    @abstractmethod
    def size(self) -> Size: ...

    @property
    @abstractmethod
    def has_gaps(self) -> bool: ...

    @abstractmethod
    def grow(self, growth: Growth, seed: int = 0, last_use: bool = False) -> Tree: ...

    @abstractmethod
    def reweighted(self, class_factors: np.ndarray) -> Rows: ...

    @abstractmethod
    def fold(self, index: int, n_folds: int, seed: int) -> tuple[Rows, Rows]:
        """(The rest, one fold), each to be used on one thread if there are folds enough to go round."""

    @abstractmethod
    def held_out(self, fraction: float, seed: int) -> tuple[Rows, Rows]: ...

    @abstractmethod
    def given_folds(self, cv: Any) -> Sequence[Callable[[], tuple[Rows, Rows]]]:
        """From a scikit-learn splitter, or pairs of row positions."""

    @abstractmethod
    def summed_over(self, tree: Tree, measure: Callable[[Visit], np.ndarray]) -> np.ndarray:
        """Send the rows down a tree, and apply a function whose results add up over parts of them."""

    @abstractmethod
    def recounted(self, tree: Tree, criterion: str) -> Tree: ...

    @abstractmethod
    def values_around(self, column: int, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column's greatest value at or below each cut, and its least value above."""


class _Shared:
    """What is worked out once for a table, and used by all its folds."""

    def __init__(self, table: Table, n_threads: int) -> None:
        self.table, self.n_threads = table, n_threads
        self.ranked: Ranked | None = None
        self.objectives: dict[str, Objective] = {}

    @cached_property
    def matrix(self) -> Any:
        return self.table.matrix()


class RowsInMemory(Rows):
    def __init__(
        self,
        schema: Schema,
        table: Table,
        y: np.ndarray,
        weights: np.ndarray | None,
        n_threads: int,
        shared: _Shared | None = None,
    ) -> None:
        self.schema, self.table, self.y, self.weights, self.n_threads = schema, table, y, weights, n_threads
        self._shared = shared or _Shared(table, n_threads)

    @classmethod
    def for_model(cls, model: Model, X: Any, y: Any, sample_weight: Any = None) -> RowsInMemory:
        table = model.encode(X)
        targets = conform_targets(y, table.n_rows, model.schema.targets)
        return cls(model.schema, table, targets, sample_weights(sample_weight, table.n_rows), 1)

    def weighted(self, weights: np.ndarray, n_threads: int | None = None) -> RowsInMemory:
        return RowsInMemory(
            self.schema, self.table, self.y, weights, n_threads or self.n_threads, self._shared
        )

    def without_unused(self) -> RowsInMemory:
        """The rows of weight above zero, in a table of their own."""
        if self.sample.rows is None:
            return self
        table, weights = self.table.take(self.used), self.all_weights[self.used]
        return RowsInMemory(self.schema, table, self.y[self.used], weights, self.n_threads)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.table.n_rows, self.weights)

    @cached_property
    def used(self) -> np.ndarray:
        return np.arange(self.table.n_rows) if self.sample.rows is None else self.sample.rows

    @cached_property
    def all_weights(self) -> np.ndarray:
        return (
            np.ones(self.table.n_rows)
            if self.weights is None
            else self.weights.astype(np.float64, copy=False)
        )

    @cached_property
    def size(self) -> Size:
        if self.weights is None:
            return Size(self.table.n_rows, self.table.n_rows, 1.0, True)
        weights = self.weights[self.weights > 0]
        is_whole = (
            bool(weights.max(initial=0) < 2**31 and (weights % 1 == 0).all())
            if weights.dtype != bool
            else True
        )
        return Size(
            len(weights), float(weights.sum()), float(weights.min()) if len(weights) else 0.0, is_whole
        )

    @property
    def matrix(self) -> Any:
        return self._shared.matrix

    def ranked(self, keeps_values: bool = False) -> Ranked:
        if self._shared.ranked is None:
            self._shared.ranked = rank_table(self.table, self._shared.n_threads, keeps_values)
        return self._shared.ranked

    def objective(self, criterion: str) -> Objective:
        if criterion not in self._shared.objectives:
            self._shared.objectives[criterion] = Objective.of(self.schema.targets, self.y, criterion)
        return self._shared.objectives[criterion]

    @property
    def has_gaps(self) -> bool:
        return bool(self.ranked().ranks.has_gaps.any())

    def grow(self, growth: Growth, seed: int = 0, last_use: bool = False) -> Tree:
        grower = Grower(
            self.ranked(growth.draws_cuts), self.objective(growth.criterion), growth, self.n_threads, last_use
        )
        if last_use:
            self._shared.ranked = None
        return grower.grow(self.sample, seed)

    def reweighted(self, class_factors: np.ndarray) -> RowsInMemory:
        return self.weighted(self.all_weights * class_factors[self.y[:, 0]])

    @cached_property
    def _places(self) -> np.ndarray:
        return (
            folds.queue_places(self.y[self.used, 0])
            if self.schema.is_classification
            else np.arange(len(self.used))
        )

    def _parted(self, is_held: np.ndarray, n_threads: int) -> tuple[RowsInMemory, RowsInMemory]:
        held = np.zeros(self.table.n_rows, bool)
        held[self.used] = is_held
        if self.weights is None:
            return self.weighted(~held, n_threads), self.weighted(held, n_threads)
        return self.weighted(self.weights * ~held, n_threads), self.weighted(self.weights * held, n_threads)

    def fold(self, index: int, n_folds: int, seed: int) -> tuple[RowsInMemory, RowsInMemory]:
        return self._parted(
            folds.deal(self._places, n_folds, seed) == index, max(1, self.n_threads // n_folds)
        )

    def held_out(self, fraction: float, seed: int) -> tuple[RowsInMemory, RowsInMemory]:
        return self._parted(folds.is_held_out(self._places, fraction, seed), self.n_threads)

    def given_folds(self, cv: Any) -> Sequence[Callable[[], tuple[Rows, Rows]]]:
        n_rows = self.table.n_rows
        try:
            pairs = list(cv.split(np.empty((n_rows, 1)), self.y[:, 0]) if hasattr(cv, "split") else cv)
        except ValueError as error:
            hint = " For groups, pass cv=list(splitter.split(X, y, groups))." * ("groups" in str(error))
            raise ValueError(f"cv could not split the rows: {error}{hint}") from None
        if not all(hasattr(pair, "__len__") and len(pair) == 2 for pair in pairs):
            raise ValueError("cv must be a number of folds, a splitter, or pairs of row positions.")

        def part(positions: Any) -> RowsInMemory:
            try:
                repeats = np.bincount(np.arange(n_rows)[positions], minlength=n_rows)
            except IndexError as error:
                raise ValueError(
                    f"cv must give pairs of row positions from 0 to {n_rows - 1}: {error}"
                ) from None
            return self.weighted(self.all_weights * repeats, max(1, self.n_threads // len(pairs)))

        return [lambda pair=pair: (part(pair[0]), part(pair[1])) for pair in pairs]  # type: ignore[misc]

    def arrivals(self, tree: Tree) -> tuple[Arrivals, np.ndarray]:
        """Where the rows go, and the weight of each arrival."""
        matrix = self.matrix if self.sample.rows is None else self.table.take(self.used).matrix()
        found = Batch.of(matrix).arrivals(tree)
        rows = self.used[found.rows]
        return found._replace(
            rows=rows
        ), found.shares if self.weights is None else found.shares * self.weights[rows]

    def summed_over(self, tree: Tree, measure: Callable[[Visit], np.ndarray]) -> np.ndarray:
        found, weights = self.arrivals(tree)
        order = np.argsort(found.leaves)  # Neighbouring leaves share a path, which is then in the cache.
        truth = self.y[found.rows[order], 0].astype(np.float64)
        return measure(Visit(tree, found.leaves[order], weights[order], truth))

    def recounted(self, tree: Tree, criterion: str) -> Tree:
        found, weights = self.arrivals(tree)
        return recount(tree, self.schema, criterion, found, self.y, weights)

    def values_around(self, column: int, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.sort(self.table.values(column)[self.used])
        padded = np.concatenate([[-np.inf], values[: np.searchsorted(values, np.nan)], [np.inf]])
        above = np.searchsorted(padded[1:-1], cuts, side="right") + 1
        return padded[above - 1], padded[above]


def with_training_thresholds(tree: Tree, rows: Rows) -> Tree:
    """Lower each threshold to a value that occurs in the training rows, as C4.5 does."""
    old = tree.questions
    threshold, upper, is_cut = old.threshold.copy(), old.upper.copy(), ~np.isnan(old.threshold)
    for column in np.unique(old.column[is_cut]).tolist():
        nodes = np.flatnonzero(is_cut & (old.column == column))
        threshold[nodes], upper[nodes] = rows.values_around(column, old.threshold[nodes])
    return replace(tree, questions=replace(old, threshold=threshold, lower=threshold, upper=upper))
