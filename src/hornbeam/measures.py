"""The textbooks' measures for plain columns, from the formulas that grow the trees.

Each takes the labels `y` first and the column `x` second, as in H(Y|X) and g(D, A). Every distinct value of
`x` is a branch, so pass a comparison such as `age <= 30` or `colour == "green"` for a split in two.
Entropies are in bits. Rows where `x` is missing are treated as C4.5 treats them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from hornbeam.data.schema import Column
from hornbeam.data.targets import sample_weights, training_targets
from hornbeam.data.vectors import as_category, to_vector
from hornbeam.model.impurity import ClassSplit

__all__ = [
    "classification_error",
    "conditional_entropy",
    "entropy",
    "gain_ratio",
    "gini",
    "information_gain",
    "split_information",
    "squared_error",
]


def _branches(x: Any, n_rows: int, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's branch, counted from 1 with 0 for a gap, and its weight."""
    if n_rows == 0:
        raise ValueError("y is empty, so it has no impurity.")
    weights = sample_weights(1.0 if sample_weight is None else sample_weight, n_rows)
    assert weights is not None
    if x is None:
        return np.ones(n_rows, np.int64), weights
    column, values = to_vector("x", x)
    if values.shape != (n_rows,):
        raise ValueError(
            f"x must have one value for each of the {n_rows} labels, but has shape {values.shape}."
        )
    codes = as_category((column if column.is_category else Column("x"), values))[1]
    return codes.astype(np.int64) + 1, weights


def _split(y: Any, x: Any, sample_weight: Any) -> ClassSplit:
    branches, weights = _branches(x, len(y), sample_weight)
    (target, *_), labels = training_targets(y, len(y), classify=True)
    cells = np.bincount(branches * target.width + labels[:, 0], weights, (branches.max() + 1) * target.width)
    counts = cells.reshape(-1, target.width)
    return ClassSplit(counts[1:], counts[0].sum())


def entropy(y: Any, *, sample_weight: Any = None) -> float:
    """H(Y) = −Σ p log₂ p."""
    return _split(y, None, sample_weight).impurity_after("entropy")


def conditional_entropy(y: Any, x: Any, *, sample_weight: Any = None) -> float:
    """H(Y|X): the mean entropy of the branches, over the rows where `x` is known."""
    return _split(y, x, sample_weight).impurity_after("entropy")


def information_gain(y: Any, x: Any, *, sample_weight: Any = None) -> float:
    """H(Y) − H(Y|X) on the rows where `x` is known, times their share of all rows."""
    return _split(y, x, sample_weight).gain("entropy")


def split_information(x: Any, *, sample_weight: Any = None) -> float:
    """The entropy of the branches' sizes. The gaps count as one more branch."""
    return _split(np.zeros(len(x), int), x, sample_weight).split_information


def gain_ratio(y: Any, x: Any, *, sample_weight: Any = None) -> float:
    """Information gain over split information; 0 if `x` has one value."""
    return _split(y, x, sample_weight).gain_ratio


def gini(y: Any, x: Any = None, *, sample_weight: Any = None) -> float:
    """1 − Σ p², of the set or, given `x`, as the mean over its branches."""
    return _split(y, x, sample_weight).impurity_after("gini")


def classification_error(y: Any, x: Any = None, *, sample_weight: Any = None) -> float:
    """1 − max p, of the set or, given `x`, as the mean over its branches."""
    return _split(y, x, sample_weight).impurity_after("error")


def squared_error(y: Any, x: Any = None, *, sample_weight: Any = None) -> float:
    """The sum of squares of the numbers `y` about their mean or, given `x`, about their branch's mean."""
    branches, weights = _branches(x, len(y), sample_weight)
    numbers, weights = training_targets(y, len(y), classify=False)[1][:, 0], weights * (branches > 0)
    totals = np.bincount(branches, weights)
    means = np.bincount(branches, weights * (numbers - numbers[0])) / np.where(totals > 0, totals, 1.0)
    return float(weights @ (numbers - numbers[0] - means[branches]) ** 2)
