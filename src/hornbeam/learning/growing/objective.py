"""Targets and weights in the form and scale that the grower works in."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Target
from hornbeam.kernels.growth import state
from hornbeam.model.impurity import CRITERIA, NATS_PER_BIT

NO_FLOATS, NO_INTEGERS = np.empty(0), np.empty(0, np.int32)
_LARGEST_TABLE = 1 << 24


def power_of_two_above(value: float) -> float:
    """A scale that can be divided out without rounding, so that squares neither overflow nor vanish."""
    return math.ldexp(1.0, min(math.frexp(value)[1], 1023)) if value else 1.0


@dataclass(frozen=True, eq=False)
class Objective:
    worker: type[state.Worker]
    n_outputs: int
    width: int
    numbers: np.ndarray
    """(outputs, rows)."""
    labels: np.ndarray
    has_classes: bool = False
    boost: state.Boost | None = None
    """Given if the numbers are gradients."""
    n_declared_classes: int = 1
    value_scale: float = 1.0
    impurity_scale: float = 1.0
    """From the grower's loss per unit of weight to the impurity that users know."""

    @property
    def is_newton(self) -> bool:
        return self.boost is not None

    @classmethod
    def of(cls, targets: tuple[Target, ...], y: np.ndarray, criterion: str) -> Objective:
        code, n_outputs = CRITERIA[criterion], len(targets)
        if targets[0].classes is None:
            return cls._of_numbers(y, code)
        widths = [target.width for target in targets]
        if widths == [2] and code == state.SQUARES:
            return cls(state.SumWorker, 1, 2, y.astype(np.float64), NO_INTEGERS, True, impurity_scale=2.0)
        return cls(
            state.LabelWorker if n_outputs == 1 else state.VectorWorker,
            n_outputs,
            sum(widths),
            NO_FLOATS,
            y if n_outputs == 1 else y + np.cumsum([0, *widths[:-1]], dtype=np.int32),
            has_classes=True,
            n_declared_classes=targets[0].n_declared,
            impurity_scale=1 / (n_outputs * (NATS_PER_BIT if code == state.ENTROPY else 1.0)),
        )

    @classmethod
    def _of_numbers(cls, y: np.ndarray, code: int) -> Objective:
        n_outputs, scale = y.shape[1], power_of_two_above(max(y.max(), -y.min()))
        worker: type[state.Worker] = state.VectorWorker
        labels = NO_INTEGERS
        if code == state.ABSOLUTE:
            worker = state.MedianWorker
            labels = np.column_stack([np.unique(v, return_inverse=True)[1].astype(np.int32) for v in y.T])
        elif code == state.SQUARES and n_outputs == 1:
            worker = state.SumWorker
        impurity_scale = scale * (scale if code == state.SQUARES else 1.0) / n_outputs
        numbers = np.divide(y.T, scale, order="C")
        return cls(
            worker, n_outputs, n_outputs, numbers, labels, value_scale=scale, impurity_scale=impurity_scale
        )


class Sample(NamedTuple):
    """The rows that a tree is grown on."""

    rows: np.ndarray | None
    """None for all of them."""
    weights: np.ndarray | None
    """For every row of the table, divided by `scale`; None if those in use are all 1."""
    scale: float
    total: float
    is_whole: bool

    @classmethod
    def of(cls, n_rows: int, weights: np.ndarray | None) -> Sample:
        """Rows of weight 0 are left out."""
        if weights is None:
            return cls(None, None, 1.0, n_rows, True)
        heaviest = float(weights.max())
        is_whole = heaviest < 2**31 and (
            weights.dtype.kind != "f" or bool((weights == np.floor(weights)).all())
        )
        scale = 1.0 if is_whole else power_of_two_above(heaviest)
        weights = weights / scale
        rows = np.flatnonzero(weights > 0)
        some = rows if len(rows) < n_rows else None
        if np.count_nonzero(weights == heaviest / scale) == len(rows):
            return cls(some, None, heaviest, len(rows), True)
        return cls(some, weights, scale, float(weights.sum()), is_whole)

    def xlogx_table(self) -> np.ndarray:
        if not self.is_whole or self.total > _LARGEST_TABLE:
            return NO_FLOATS
        counts = np.arange(self.total + 1.0)
        counts[1:] *= np.log(counts[1:])
        return counts
