"""Seeded random tables, shaped to reach each of the grower's paths."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import pytest

import hornbeam

CLASS_CRITERIA = ("gini", "entropy", "error")

# Rows, and each column's number of distinct values: 0 is continuous, and a negative number counts levels.
SHAPES = {
    "tiny": (14, [2, 3, 3, 0]),
    "repeated": (110, [2, 5, 5, 12, 3, 40]),  # Histograms, four columns at once, and a sort in small nodes.
    "listed": (340, [0, 0]),  # Over 256 values: kept sorted lists.
    "mixed": (340, [4, 0, 200, -4, 7, -3]),
    "levels": (70, [-2, -6, 4, -4, -3]),
    "threaded": (420, [0, 3, 9, 30, 0, *[2, 6, 17] * 15]),  # Over 20,000 cells.
    "long": (3500, [280, 7, -5, 40, 3, 2, 11]),
}

TARGETS = {
    "gini": ("gini", {}),
    "gini-5": ("gini", {"n_classes": 5}),
    "entropy": ("entropy", {}),
    "entropy-4": ("entropy", {"n_classes": 4}),
    "squares": ("squared_error", {}),
    "absolute": ("absolute_error", {}),
    "poisson": ("poisson", {}),
}
SEVERAL_OUTPUTS = {
    f"{name}-twice": (criterion, {**more, "n_outputs": 2}) for name, (criterion, more) in TARGETS.items()
}
CART_TARGETS = {**TARGETS, "error-3": ("error", {"n_classes": 3})}


def each(targets):
    return pytest.mark.parametrize("target", targets.values(), ids=targets)


def plain_tree(criterion, **parameters):
    kind = hornbeam.DecisionTreeClassifier if criterion in CLASS_CRITERIA else hornbeam.DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    n_levels: dict[int, int]

    @property
    def table(self):
        """X as a user would pass it."""
        if not self.n_levels:
            return self.X
        columns = {f"c{position}": x for position, x in enumerate(self.X.T)}
        for position, count in self.n_levels.items():
            codes = np.nan_to_num(self.X[:, position], nan=-1).astype(int)
            columns[f"c{position}"] = pd.Categorical.from_codes(codes, [f"l{i:02}" for i in range(count)])
        return pd.DataFrame(columns)


def weights_of(kind, rng, n_rows):
    if kind == "whole":
        return np.append(1.0, rng.integers(0, 4, n_rows - 1))
    if kind == "tenths":
        return rng.integers(1, 6, n_rows) / 10
    if kind == "real":
        return rng.uniform(0.05, 3, n_rows)
    return np.exp(rng.normal(0, 3, n_rows)) if kind == "uneven" else None


def problem(seed, shape, criterion, *, weights=None, gaps=0.0, zeros=0.0, n_classes=2, n_outputs=1):
    rng = np.random.default_rng(seed)
    n_rows, counts = SHAPES[shape] if isinstance(shape, str) else shape
    X = np.column_stack(
        [rng.integers(0, abs(n), n_rows) - max(n, 0) // 2 if n else rng.normal(size=n_rows) for n in counts]
    ).astype(float)
    if seed % 2 and counts[-1] > 0:
        X[:, -1] = -X[:, 1]  # Every cut of this column ties with one of an earlier column.
    X[rng.random(X.shape) < zeros] = 0.0
    signal = np.sin(X[:, :6] * 2) @ rng.normal(size=(X[:, :6].shape[1], n_outputs))
    signal += rng.normal(0, 0.4, signal.shape)
    X[(rng.random(X.shape) < gaps) & (np.arange(len(counts)) % 3 < 2)] = np.nan
    if criterion in CLASS_CRITERIA:
        y = np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)
    elif criterion == "poisson":
        y = rng.poisson(np.exp(signal / 2) + 0.2).astype(float)
        y[0] += 1
    else:
        y = np.round(signal * 2) if seed % 3 else signal
    n_levels = {position: -count for position, count in enumerate(counts) if count < 0}
    return Problem(X, y[:, 0] if n_outputs == 1 else y, weights_of(weights, rng, n_rows), n_levels)


def assert_same_tree(first, second, rtol=0.0, ignoring=()):
    """With no tolerance, the two are the same to the last bit."""
    for item in fields(first):
        one, other = getattr(first, item.name), getattr(second, item.name)
        if item.name in ignoring or (one is None and other is None):
            continue
        if not isinstance(one, np.ndarray):
            assert_same_tree(one, other, 0.0, ignoring)
        elif rtol and one.dtype.kind == "f":
            np.testing.assert_allclose(
                one, other, rtol, rtol * np.abs(one).max(initial=1e-3), err_msg=item.name
            )
        else:
            np.testing.assert_array_equal(one, other, err_msg=item.name)
