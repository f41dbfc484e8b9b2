"""Sums over rows, the gain that they give, and the rule for keeping the better of two splits."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.formulas import add_term, merit
from hornbeam.kernels.growth.state import (
    COUNT,
    ENTROPY,
    NO_GAIN,
    POISSON,
    SCALAR_WIDTH,
    SLOTS,
    SQUARES,
    WEIGHT,
    Focus,
    Worker,
)
from hornbeam.kernels.runtime import inline, step, variants
from hornbeam.kernels.runtime.machine import add_to_cells

_MEAN_TOLERANCE = 1e-15  # Targets are scaled to below 1.


@inline
def width_of(w: Worker, f: Focus) -> int:
    return SCALAR_WIDTH if w.scalar else f.now[0].width


@inline
def outputs_of(w: Worker) -> int:
    return 1 if (w.scalar and not w.median) or w.one_label else w.targets.n_outputs


@inline
def weight_at(w: Worker, f: Focus, position: int) -> float:
    return f.weight[position] if w.targets.is_weighted else 1.0


@inline
def _add_scalar_row(w: Worker, f: Focus, sums: Any, at: int, position: int) -> None:
    add_to_cells(sums, at, (1.0, weight_at(w, f, position), f.amount[position], 0.0))


@inline
def _add_vector_row(w: Worker, f: Focus, sums: Any, at: int, position: int) -> None:
    weight, n_outputs = weight_at(w, f, position), outputs_of(w)
    sums[at + COUNT] += 1.0
    sums[at + WEIGHT] += weight
    for cell in range(position * n_outputs, (position + 1) * n_outputs):
        sums[at + SLOTS + f.slot[cell]] += weight if w.one_label else f.amount[cell]


add_row = variants(lambda worker: _add_scalar_row if worker.scalar else _add_vector_row)


@inline
def clear(sums: Any, width: int) -> None:
    for index in range(width):
        sums[index] = 0.0


@inline
def add(sums: Any, other: Any, factor: float, width: int) -> None:
    for index in range(width):
        sums[index] += factor * other[index]


@inline
def assign(sums: Any, other: Any, width: int) -> None:
    for index in range(width):
        sums[index] = other[index]


@inline
def _scalar_merit(w: Worker, f: Focus, sums: Any) -> float:
    return sums[SLOTS] * sums[SLOTS] / (sums[WEIGHT] + w.rules.l2)


@step
def _vector_merit(w: Worker, f: Focus, sums: Any) -> float:
    terms, criterion, table = 0.0, w.rules.criterion, w.targets.xlogx
    for slot in range(SLOTS, f.now[0].width):
        terms = add_term(criterion, terms, sums[slot], sums[WEIGHT], table)
    return merit(criterion, terms, sums[WEIGHT], outputs_of(w), table)


merit_of = variants(lambda worker: _scalar_merit if worker.scalar else _vector_merit)


@inline
def _scalar_sides(w: Worker, f: Focus, left: Any, total: Any) -> float:
    left_weight, right_weight = left[WEIGHT] + w.rules.l2, total[WEIGHT] - left[WEIGHT] + w.rules.l2
    left_sum, right_sum = left[SLOTS], total[SLOTS] - left[SLOTS]
    return (left_sum * left_sum * right_weight + right_sum * right_sum * left_weight) / (
        left_weight * right_weight
    )


@inline
def _sides_by(criterion: int, w: Worker, f: Focus, left: Any, total: Any) -> float:
    left_weight, right_weight, table = left[WEIGHT], total[WEIGHT] - left[WEIGHT], w.targets.xlogx
    left_terms = right_terms = 0.0
    for slot in range(SLOTS, f.now[0].width):
        right = total[slot] - left[slot]
        if criterion == POISSON and min(left[slot], right) < 1e-14 * total[slot]:
            return NO_GAIN  # A Poisson mean must be positive.
        left_terms = add_term(criterion, left_terms, left[slot], left_weight, table)
        right_terms = add_term(criterion, right_terms, right, right_weight, table)
    left_merit = merit(criterion, left_terms, left_weight, outputs_of(w), table)
    return left_merit + merit(criterion, right_terms, right_weight, outputs_of(w), table)


@inline
def _vector_sides(w: Worker, f: Focus, left: Any, total: Any) -> float:
    # Naming the common criteria gives each a loop of its own.
    if w.rules.criterion == SQUARES:
        return _sides_by(SQUARES, w, f, left, total)
    if w.rules.criterion == ENTROPY:
        return _sides_by(ENTROPY, w, f, left, total)
    return _sides_by(w.rules.criterion, w, f, left, total)


_merit_of_sides = variants(lambda worker: _scalar_sides if worker.scalar else _vector_sides)


@inline
def is_allowed(w: Worker, left: Any, total: Any) -> bool:
    return (min(left[COUNT], total[COUNT] - left[COUNT]) >= w.rules.min_rows_leaf) & (
        min(left[WEIGHT], total[WEIGHT] - left[WEIGHT]) >= w.scratch.scan[0].min_weight
    )


@inline
def is_better(w: Worker, f: Focus, gain: float, cut: int) -> bool:
    """Gains within the tolerance are tied, and the lower cut wins."""
    best, tolerance = w.scratch.best[0], f.now[0].tolerance
    return gain > best.gain - tolerance and (gain > best.gain + tolerance or cut < best.cut)


@step
def keep(w: Worker, f: Focus, gain: float, cut: int, left_weight: float, low: float, high: float) -> None:
    """Make this the column's best split, if the means of its sides, `low` and `high`, are allowed."""
    best, scan, task = w.scratch.best[0], w.scratch.scan[0], f.task[0]
    if scan.direction:
        if scan.direction * (high - low) < -_MEAN_TOLERANCE:
            return
        if min(low, high) < task.least - _MEAN_TOLERANCE or max(low, high) > task.most + _MEAN_TOLERANCE:
            return
        best.middle = (low + high) / 2
    best.gain, best.cut, best.gap_branch, best.left_weight = gain, cut, scan.gap_side, left_weight


@inline
def consider(w: Worker, f: Focus, left: Any, total: Any, cut: int) -> None:
    """Try the split of `total` that has `left` on one side."""
    if not is_allowed(w, left, total):
        return
    scan = w.scratch.scan[0]
    scan.n_cuts += 1
    gain = _merit_of_sides(w, f, left, total) - scan.base
    if is_better(w, f, gain, cut):
        low = high = 0.0
        if w.rules.is_monotonic:
            last = SLOTS if w.scalar else f.now[0].width - 1
            low = f.now[0].centre + left[last] / left[WEIGHT]
            high = f.now[0].centre + (total[last] - left[last]) / (total[WEIGHT] - left[WEIGHT])
        keep(w, f, gain, cut, left[WEIGHT], low, high)
