"""The most that any cut within a bin could gain, whatever the order of the bin's rows.

A side's excess is how far its sum in a slot lies above the node's mean times its weight. The two sides of a
cut have opposite excesses, and its gain grows with their size and falls with each side's weight. So no cut
in a bin beats the corner with the most extreme excess and the lightest sides. At a column's ends a side
weighs nothing and that corner is infinite; there, no cut beats giving each row of the bin its own branch.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from hornbeam.kernels.growth.state import COUNT, ERROR, SLOTS, SQUARES, WEIGHT

_LEEWAY = 1e-9


class Limits(NamedTuple):
    """What rules a cut out."""

    min_rows: int
    min_weight: float
    direction: int
    least: float
    most: float
    """Bounds on a side's mean in the last slot."""


def divergence(criterion: int, excess: np.ndarray, weight: Any, mean: np.ndarray) -> np.ndarray:
    """What a side gains in one slot by predicting its own mean."""
    with np.errstate(all="ignore"):
        if criterion == SQUARES:
            return np.where(excess == 0, 0.0, excess * excess / weight)
        expected = np.maximum(weight * mean, -excess)  # No sum is negative, so no side is lighter than this.
        found = expected + excess
        return np.maximum(np.where(found > 0, found * np.log1p(excess / expected), 0.0) - excess, 0.0)


def class_spread(criterion: int, sums: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For bins of class weights: each slot's greatest rise in excess, and the bins' loss about `mean`."""
    held, others = sums[:, SLOTS:], np.maximum(sums[:, WEIGHT, None] - sums[:, SLOTS:], 0.0)
    loss = held * divergence(criterion, 1 - mean, 1.0, mean) + others * divergence(
        criterion, -mean, 1.0, mean
    )
    return held * (1 - mean), loss.sum(axis=1)


def _by_errors(before: np.ndarray, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Errors fall only if the sides predict different classes."""
    left, right = (before + sums)[:, SLOTS:], (total - before)[:, SLOTS:]
    second, first = np.sort(right, axis=1)[:, -2:].T
    others = np.where(right == first[:, None], second[:, None], first[:, None])
    return np.maximum((left + others).max(axis=1) - total[SLOTS:].max(), 0.0)


def _allowed_excess(limits: Limits, mean: float, left: np.ndarray, right: np.ndarray) -> tuple[Any, Any]:
    """The range that monotonic constraints leave, given the most that each side can weigh."""
    above, below = max(limits.most - mean, 0.0) + _LEEWAY, max(mean - limits.least, 0.0) + _LEEWAY
    lowest = -np.minimum(left * (_LEEWAY if limits.direction < 0 else below), right * above)
    return lowest, np.minimum(left * (_LEEWAY if limits.direction > 0 else above), right * below)


def gain_bounds(
    criterion: int,
    sums: np.ndarray,
    spread: tuple[np.ndarray, np.ndarray],
    first: np.ndarray,
    total: np.ndarray,
    limits: Limits,
) -> np.ndarray:
    """A bound for each bin of `sums`, or -inf if it has no allowed cut. The left side starts with `first`."""
    running = np.cumsum(np.vstack([first, sums]), axis=0)
    before, after = running[:-1], np.maximum(total[:SLOTS] - running[1:, :SLOTS], 0.0)
    sides = np.minimum(before[:, :SLOTS], after) + sums[:, :SLOTS]
    is_allowed = (sides[:, COUNT] >= limits.min_rows) & (
        sides[:, WEIGHT] * (1 + _LEEWAY) >= limits.min_weight
    )
    if criterion == ERROR:
        return np.where(is_allowed, _by_errors(before, sums, total), -np.inf)
    (rise, loss), mean = spread, total[SLOTS:] / total[WEIGHT]
    left, right = before[:, WEIGHT, None], after[:, WEIGHT, None]
    excess = running[:, SLOTS:] - running[:, WEIGHT, None] * mean
    low, high = excess[1:] - rise, excess[:-1] + rise
    with np.errstate(invalid="ignore"):
        lowest, highest = _allowed_excess(
            limits, mean[-1], *(side[:, 0] + sums[:, WEIGHT] for side in (left, right))
        )
    is_allowed &= ~((low[:, -1] > highest) | (high[:, -1] < lowest))
    low[:, -1], high[:, -1] = np.fmax(low[:, -1], lowest), np.fmin(high[:, -1], highest)

    def gain(left_excess: np.ndarray, right_excess: np.ndarray) -> np.ndarray:
        return divergence(criterion, left_excess, left, mean) + divergence(
            criterion, right_excess, right, mean
        )

    at_corners = np.maximum(gain(low, -low), gain(high, -high)).sum(axis=1)
    row_by_row = gain(excess[:-1], -excess[1:]).sum(axis=1) + loss
    return np.where(is_allowed, np.minimum(at_corners, row_by_row), -np.inf)
