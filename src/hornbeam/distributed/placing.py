"""A partition's rows at the open nodes of a tree, and the nodes' own totals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hornbeam.distributed.bounds import divergence
from hornbeam.distributed.encoding import Part
from hornbeam.model.descent import Batch
from hornbeam.model.tree import Tree


class Placed(NamedTuple):
    """Arrivals grouped by node, and in the rows' own order within a node."""

    node: np.ndarray
    node_start: np.ndarray
    rows: np.ndarray
    shares: np.ndarray


class Front(NamedTuple):
    """Some leaves of the tree so far. Elsewhere a node is known by its place in this list."""

    tree: Tree
    leaves: np.ndarray

    def place(self, part: Part, weights: np.ndarray | None) -> Placed:
        n_nodes, batch = len(self.leaves), Batch.of(part.matrix)
        found = batch.arrivals(self.tree) if self.tree.blends else None
        places = np.full(self.tree.n_nodes, n_nodes, np.min_scalar_type(n_nodes))
        places[self.leaves] = np.arange(n_nodes)
        node = places.take(batch.leaves(self.tree) if found is None else found.leaves)
        if weights is not None:
            node[(weights if found is None else weights.take(found.rows)) == 0] = n_nodes
        order = np.argsort(node, kind="stable")
        node = node.take(order)
        node_start = np.searchsorted(node, np.arange(n_nodes + 1, dtype=node.dtype))
        node, order = node[: node_start[-1]], order[: node_start[-1]]
        if found is None:
            return Placed(node, node_start, order, np.ones(len(order)))
        return Placed(node, node_start, found.rows.take(order), found.shares.take(order))


class Units(NamedTuple):
    """How weights and targets become the grower's sums. Scaling keeps squares from overflowing."""

    criterion: int
    class_starts: np.ndarray | None
    """Where each target's classes start in a node's value; None in regression."""
    width: int
    weight_scale: float
    value_scale: float

    def of(self, part: Part, weights: np.ndarray | None, placed: Placed) -> tuple[np.ndarray, np.ndarray]:
        """Each arrival's weight, and its scaled numbers or the places of its classes."""
        y, weight = part.y.take(placed.rows, axis=0), placed.shares
        if weights is not None:
            weight = weights.take(placed.rows) / self.weight_scale * weight
        return weight, y / self.value_scale if self.class_starts is None else y + self.class_starts

    def loss_about(self, means: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The loss of predicting `means` for rows of `values`."""
        return weight * divergence(self.criterion, values - means, 1.0, means).sum(axis=1)


class Totals(NamedTuple):
    """A row for each node, or one node's row."""

    n_arrivals: np.ndarray
    n_rows: np.ndarray
    weight: np.ndarray
    value: np.ndarray
    # In regression only.
    loss: np.ndarray
    least: np.ndarray
    most: np.ndarray

    def at(self, node: int | np.ndarray) -> Totals:
        return Totals(*(array[node] for array in self))


def _pooled(units: Units, node: np.ndarray, n_nodes: int, groups: Totals) -> tuple[np.ndarray, ...]:
    """The mean, loss, least and most of groups of numbers pooled by node, with nothing that could cancel."""
    least, most = np.full((units.width, n_nodes), np.inf), np.full((units.width, n_nodes), -np.inf)
    weight, means = np.bincount(node, groups.weight, n_nodes), np.zeros((n_nodes, units.width))
    for target in range(units.width):
        np.minimum.at(least[target], node, groups.least[:, target])
        np.maximum.at(most[target], node, groups.most[:, target])
        excess = np.bincount(node, groups.weight * (groups.value[:, target] - least[target, node]), n_nodes)
        means[weight > 0, target] = least[target, weight > 0] + excess[weight > 0] / weight[weight > 0]
    loss = groups.loss + units.loss_about(means.take(node, axis=0), groups.value, groups.weight)
    return means, np.bincount(node, loss, n_nodes), least.T, most.T


def total_up(front: Front, units: Units, part: Part, weights: np.ndarray | None) -> Totals:
    placed, n_nodes = front.place(part, weights), len(front.leaves)
    (weight, y), node, nothing = (
        units.of(part, weights, placed),
        placed.node.astype(np.intp),
        np.zeros(n_nodes),
    )
    n_rows, node_weight = np.bincount(node, placed.shares, n_nodes), np.bincount(node, weight, n_nodes)
    sizes = np.diff(placed.node_start), n_rows, node_weight
    if units.class_starts is None:
        rows = Totals(nothing, nothing, weight, y, np.zeros(1), y, y)
        return Totals(*sizes, *_pooled(units, node, n_nodes, rows))
    cells = (node * units.width)[:, None] + y
    value = np.bincount(cells.ravel(), np.repeat(weight, y.shape[1]), n_nodes * units.width)
    return Totals(*sizes, value.reshape(n_nodes, -1), nothing, nothing, nothing)


def merge_totals(units: Units, parts: list[Totals]) -> Totals:
    sums = {name: np.sum([getattr(part, name) for part in parts], axis=0) for name in Totals._fields[:4]}
    if units.class_starts is None:
        n_nodes, groups = len(parts[0].weight), Totals(*map(np.concatenate, zip(*parts, strict=True)))
        filled = np.flatnonzero(groups.weight > 0)
        sums.update(
            zip(Totals._fields[3:], _pooled(units, filled % n_nodes, n_nodes, groups.at(filled)), strict=True)
        )
    return parts[0]._replace(**sums)
