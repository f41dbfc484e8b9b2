"""A partition's weights: summed up, and changed for classes, folds and bootstraps."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.data.targets import scaled_by_class
from hornbeam.distributed.encoding import Part
from hornbeam.learning import folds
from hornbeam.learning.learners.forest import bootstrap
from hornbeam.learning.rows import Size

Weights = np.ndarray | None


class Weighing(NamedTuple):
    """Of a partition's rows whose weight is above zero."""

    size: Size
    queues: np.ndarray
    """The number of rows in each class of the first target; in regression, in the one queue."""
    class_weights: list[np.ndarray]
    greatest: float
    """Of the values of y."""


def _used(part: Part, weights: Weights) -> np.ndarray:
    return np.arange(len(part.y)) if weights is None else np.flatnonzero(weights)


def weigh(schema: Schema, part: Part, weights: Weights) -> Weighing:
    size, y = part.in_memory(schema, weights).size, part.y if weights is None else part.y[weights > 0]
    if not schema.is_classification:
        return Weighing(size, np.array([size.n_rows]), [], y.max(initial=-np.inf))
    # Validation rows may have classes that the model lacks, whose codes are negative.
    codes, used = np.maximum(y, 0).T, None if weights is None else weights[weights > 0]
    totals = [np.bincount(c, used, target.width) for c, target in zip(codes, schema.targets, strict=True)]
    return Weighing(size, np.bincount(codes[0], minlength=schema.targets[0].width), totals, np.inf)


def total_size(sizes: list[Size]) -> Size:
    return Size(
        sum(size.n_rows for size in sizes),
        sum(size.weight for size in sizes),
        min((size.lightest for size in sizes if size.n_rows), default=0.0),
        all(size.is_whole for size in sizes),
    )


def queue_starts(queues: np.ndarray) -> np.ndarray:
    """For (partitions, classes) of rows: the place of the first of each, when all queue by class."""
    return (np.cumsum(queues.T) - queues.T.ravel()).reshape(queues.T.shape).T


def by_class(factors: list[np.ndarray], part: Part, weights: Weights) -> np.ndarray:
    return scaled_by_class(factors, part.y, weights)


def on_side(
    is_held: Callable[[np.ndarray], np.ndarray], side: bool, part: Part, weights: Weights, starts: np.ndarray
) -> np.ndarray:
    """The weights of the rows that are held out, or of the rest. `is_held` goes by place in the queue."""
    used = _used(part, weights)
    labels = part.y[used, 0] if len(starts) > 1 else np.zeros(len(used), np.int32)
    own_starts = queue_starts(np.bincount(labels, minlength=len(starts))[None])[0]
    is_kept = np.zeros(len(part.y), bool)
    is_kept[used] = is_held(folds.queue_places(labels) + (starts - own_starts)[labels]) == side
    return is_kept if weights is None else weights * is_kept


def is_in_fold(index: int, n_folds: int, seed: int, places: np.ndarray) -> np.ndarray:
    return folds.deal(places, n_folds, seed) == index


def drawn(seed: int, n_rows: int, n_draws: int, part: Part, weights: Weights, first: int) -> np.ndarray:
    """The weights in one bootstrap of `n_rows` rows, among which the partition's own start at `first`."""
    used, counts = _used(part, weights), np.zeros(len(part.y), np.int64)
    counts[used] = bootstrap(seed, n_rows, n_draws, slice(first, first + len(used)))
    return counts if weights is None else weights * counts
