"""Monotonic constraints: each column's direction, and the bounds that they put on a tree's answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.model.model import node_answers
from hornbeam.model.tree import Tree


def directions_of(monotonic_cst: Any, schema: Schema) -> np.ndarray | None:
    if monotonic_cst is None:
        return None
    if len(schema.targets) > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if schema.width > 2:
        raise ValueError("Monotonicity constraints are not supported with multiclass classification.")
    if isinstance(monotonic_cst, Mapping):
        by_position = {schema.position(name): sign for name, sign in monotonic_cst.items()}
        monotonic_cst = [by_position.get(position, 0) for position in range(len(schema.columns))]
    signs = np.asarray(monotonic_cst)
    if signs.shape != (len(schema.columns),):
        raise ValueError(
            f"monotonic_cst has shape {signs.size} but the input data X has {len(schema.columns)} features."
        )
    if not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {np.unique(signs)}"
        )
    for position in np.flatnonzero(signs).tolist():
        if schema.columns[position].is_category:
            name = schema.names[position]
            raise ValueError(f"Categorical features cannot have monotonic constraints: give {name!r} a 0.")
    return signs.astype(np.int8) if signs.any() else None


def within_bounds(tree: Tree, directions: np.ndarray, counts_classes: bool) -> Tree:
    """Clip the answers below each constrained split at the middle of its two sides, as scikit-learn does."""
    plain = node_answers(tree, counts_classes)
    means = plain[:, -1]
    left = np.flatnonzero(~tree.is_leaf) + 1
    right, signs = tree.end[left], directions[tree.questions.column[left - 1]]
    middles, clipped = (means[left] / 2 + means[right] / 2)[signs != 0], means
    higher, lower = np.where(signs > 0, (right, left), (left, right))[:, signs != 0]
    for bounded, clip, loosest in ((higher, np.maximum, -np.inf), (lower, np.minimum, np.inf)):
        bounds = np.full(tree.n_nodes, loosest)
        bounds[bounded] = middles
        above = np.maximum(tree.parent, 0)
        for _ in range(int(tree.depth.max()).bit_length()):  # Each pass doubles the ancestors heard from.
            bounds, above = clip(bounds, bounds[above]), above[above]
        clipped = clip(clipped, bounds)
    if (clipped == means).all():
        return tree
    estimate = np.column_stack([1 - clipped, clipped] if counts_classes else [clipped])
    return replace(tree, estimate=np.where((clipped == means)[:, None], plain, estimate))
