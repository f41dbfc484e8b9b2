"""A tree's statistics, worked out afresh from rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.model.descent import Arrivals
from hornbeam.model.impurity import class_impurity
from hornbeam.model.tree import Tree


def leaf_class_weights(
    tree: Tree, schema: Schema, arrivals: Arrivals, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    firsts = [part.start for part in schema.target_slices]
    cells = (arrivals.leaves.astype(np.int64) * schema.width)[:, None] + y[arrivals.rows] + firsts
    counts = np.bincount(cells.ravel(), np.repeat(weights, len(firsts)), tree.n_nodes * schema.width)
    return counts.reshape(tree.n_nodes, schema.width)


def with_class_weights(
    tree: Tree, counts: np.ndarray, n_rows: np.ndarray, criterion: str, n_outputs: int = 1
) -> Tree:
    impurity, weight = class_impurity(criterion, counts, n_outputs), counts.sum(axis=1) / n_outputs
    return replace(tree, n_rows=n_rows, weight=weight, impurity=impurity, value=counts, estimate=None)


def _about_medians(
    tree: Tree, leaves: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(leaves, kind="stable")
    firsts = np.searchsorted(leaves[order], np.arange(tree.n_nodes + 1))
    medians, losses = np.zeros((2, tree.n_nodes))
    for node in np.flatnonzero(firsts[tree.end] > firsts[:-1]).tolist():
        rows = order[firsts[node] : firsts[tree.end[node]]]
        rows = rows[np.argsort(y[rows])]
        running = np.cumsum(weights[rows])
        middle = np.searchsorted(running, running[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))
        medians[node] = y[rows[middle]].mean()
        losses[node] = weights[rows] @ np.abs(y[rows] - medians[node])
    return medians, losses


def _about_means(
    tree: Tree, leaves: np.ndarray, y: np.ndarray, weights: np.ndarray, criterion: str
) -> tuple[np.ndarray, np.ndarray]:
    def summed(values: np.ndarray) -> np.ndarray:
        return tree.subtree_sums(np.bincount(leaves, values, tree.n_nodes))

    def deviance(values: np.ndarray, means: np.ndarray) -> np.ndarray:
        if criterion != "poisson":
            return (values - means) ** 2
        return values * np.log(np.where(values > 0, values, 1.0) / np.where(means > 0, means, 1.0))

    weight, origin = summed(weights), 0.0 if criterion == "poisson" else y[0]
    means = origin + summed(weights * (y - origin)) / np.where(weight > 0, weight, 1.0)
    # A node's loss is its children's plus that of their means about its own, which cancels nothing.
    between = np.bincount(
        tree.parent[1:], weight[1:] * deviance(means[1:], means[tree.parent[1:]]), tree.n_nodes
    )
    return means, np.maximum(tree.subtree_sums(between) + summed(weights * deviance(y, means[leaves])), 0.0)


def recount(
    tree: Tree, schema: Schema, criterion: str, arrivals: Arrivals, y: np.ndarray, weights: np.ndarray
) -> Tree:
    """`weights` has an entry for each arrival, its share included."""
    n_rows = tree.subtree_sums(np.bincount(arrivals.leaves, arrivals.shares, tree.n_nodes))
    if schema.is_classification:
        counts = tree.subtree_sums(leaf_class_weights(tree, schema, arrivals, y, weights))
        return with_class_weights(tree, counts, n_rows, criterion, len(schema.targets))
    weight = tree.subtree_sums(np.bincount(arrivals.leaves, weights, tree.n_nodes))
    centres, losses = zip(
        *(
            _about_medians(tree, arrivals.leaves, values, weights)
            if criterion == "absolute_error"
            else _about_means(tree, arrivals.leaves, values, weights, criterion)
            for values in y[arrivals.rows].T
        ),
        strict=True,
    )
    impurity = np.mean(losses, axis=0) / np.where(weight > 0, weight, 1.0)
    tree = replace(tree, n_rows=n_rows, weight=weight, impurity=impurity, estimate=None)
    return replace(tree, value=tree.fill_empty(np.column_stack(centres)))
