"""Rows that stay on the workers of a cluster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from distributed import Future

from hornbeam.data.schema import Schema
from hornbeam.data.targets import class_weight_factors
from hornbeam.distributed import weighing
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.columns import Columns
from hornbeam.distributed.encoding import Encoded, Part
from hornbeam.distributed.growing import ClusterGrower
from hornbeam.distributed.weighing import Weighing, Weights
from hornbeam.learning import folds
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.recounting import with_class_weights
from hornbeam.learning.rows import Rows, Size
from hornbeam.learning.validation import Visit
from hornbeam.model.tree import Tree


def _measure(
    schema: Schema, tree: Tree, measure: Callable[[Visit], np.ndarray], part: Part, weights: Weights
) -> np.ndarray:
    return part.in_memory(schema, weights).summed_over(tree, measure)


def _recount(schema: Schema, tree: Tree, criterion: str, part: Part, weights: Weights) -> np.ndarray:
    counted = part.in_memory(schema, weights).recounted(tree, criterion)
    return np.column_stack([counted.n_rows, counted.value])


def _values_around(schema: Schema, column: int, cuts: np.ndarray, part: Part, weights: Weights) -> Any:
    return part.in_memory(schema, weights).values_around(column, cuts)


def _add(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum(arrays, axis=0)


def _nearest(pairs: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    below, above = zip(*pairs, strict=True)
    return np.max(below, axis=0), np.min(above, axis=0)


class RowsOnCluster(Rows):
    """A fold or a sample is other weights on the same partitions, with a share of the cluster's threads."""

    def __init__(
        self, cluster: Cluster, data: Encoded, n_threads: int, columns: Columns | None = None
    ) -> None:
        self.cluster, self.data, self.schema, self.n_threads = cluster, data, data.schema, n_threads
        self.columns = columns or Columns(cluster, data)

    def _each(self, work: Callable[..., Any], *more: Sequence[Any]) -> list[Future]:
        return self.cluster.each(work, self.data.parts, self.data.weights, *more)

    def _weighted(self, weights: list[Future], n_threads: int) -> RowsOnCluster:
        return RowsOnCluster(self.cluster, self.data._replace(weights=weights), n_threads, self.columns)

    @cached_property
    def weighings(self) -> list[Weighing]:
        return self.cluster.gathered(self._each(partial(weighing.weigh, self.schema)))

    @cached_property
    def size(self) -> Size:
        return weighing.total_size([found.size for found in self.weighings])

    @property
    def has_gaps(self) -> bool:
        return self.columns.has_gaps

    def grow(self, growth: Growth, seed: int = 0, last_use: bool = False) -> Tree:
        return ClusterGrower(self.cluster, self.data, self.columns, self.size, growth, self.n_threads).grow(
            seed
        )

    def reweighted(self, class_factors: np.ndarray) -> RowsOnCluster:
        return self._weighted(self._each(partial(weighing.by_class, [class_factors])), self.n_threads)

    def with_class_weight(self, class_weight: Any) -> RowsOnCluster:
        totals = list(map(_add, zip(*(found.class_weights for found in self.weighings), strict=True)))
        factors = class_weight_factors(class_weight, self.schema.targets, totals)
        return self._weighted(self._each(partial(weighing.by_class, factors)), self.n_threads)

    def bootstrapped(self, seed: int, n_draws: int, n_threads: int) -> RowsOnCluster:
        firsts = np.cumsum([0, *(found.size.n_rows for found in self.weighings[:-1])]).tolist()
        draw = partial(weighing.drawn, seed, self.size.n_rows, n_draws)
        return self._weighted(self._each(draw, firsts), n_threads)

    def _parted(self, is_held: Callable[[np.ndarray], np.ndarray], n_threads: int) -> tuple[Rows, Rows]:
        starts = list(weighing.queue_starts(np.array([found.queues for found in self.weighings])))
        rest, held = (self._each(partial(weighing.on_side, is_held, side), starts) for side in (False, True))
        return self._weighted(rest, n_threads), self._weighted(held, n_threads)

    def fold(self, index: int, n_folds: int, seed: int) -> tuple[Rows, Rows]:
        is_held = partial(weighing.is_in_fold, index, n_folds, seed)
        return self._parted(is_held, max(1, self.n_threads // n_folds))

    def held_out(self, fraction: float, seed: int) -> tuple[Rows, Rows]:
        return self._parted(partial(folds.is_held_out, fraction=fraction, seed=seed), self.n_threads)

    def given_folds(self, cv: Any) -> Sequence[Callable[[], tuple[Rows, Rows]]]:
        raise ValueError("cv lists row positions, which needs all the rows in one place. Give a number.")

    def summed_over(self, tree: Tree, measure: Callable[[Visit], np.ndarray]) -> np.ndarray:
        return self.cluster.merged(self._each(partial(_measure, self.schema, tree, measure)), _add)

    def recounted(self, tree: Tree, criterion: str) -> Tree:
        assert self.schema.is_classification
        sums = self.cluster.merged(self._each(partial(_recount, self.schema, tree, criterion)), _add)
        n_rows, counts = sums[:, 0].copy(), sums[:, 1:].copy()
        return with_class_weights(tree, counts, n_rows, criterion, len(self.schema.targets))

    def values_around(self, column: int, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.cluster.merged(self._each(partial(_values_around, self.schema, column, cuts)), _nearest)
