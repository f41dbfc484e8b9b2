"""scikit-learn's compiled tree, which only its pickling methods can fill, and its float32 view of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, Tree


def blank_nodes(n_nodes: int) -> np.ndarray:
    return np.zeros(n_nodes, NODE_DTYPE)


def native_tree(
    nodes: np.ndarray, values: np.ndarray, n_features: int, n_classes: np.ndarray, depth: int
) -> Any:
    # From version 1.10 a tree also takes each column's number of levels, which is -1 for a number.
    levels = [np.full(n_features, -1, np.intp)] if "split_kind" in NODE_DTYPE.names else []
    tree = Tree(n_features, n_classes.astype(np.intp), len(n_classes), *levels)
    tree.__setstate__({"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values})
    return tree


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """Each number as scikit-learn sees it."""
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32)


def single_at_most(numbers: np.ndarray) -> np.ndarray:
    near = narrowed(numbers)
    return np.where(near > numbers, np.nextafter(near, np.float32(-np.inf)), near)


def last_double_of(singles: np.ndarray) -> np.ndarray:
    """The greatest float64 that narrows to each float32."""
    with np.errstate(over="ignore"):
        middle = (
            singles.astype(np.float64) / 2 + np.nextafter(singles, np.float32(np.inf)).astype(np.float64) / 2
        )
    return np.where(narrowed(middle) == singles, middle, np.nextafter(middle, -np.inf))
