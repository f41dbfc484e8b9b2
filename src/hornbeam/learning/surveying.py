"""Each column's best split at a node of a fitted tree, found by the grower that grew it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.table import Frame, Table
from hornbeam.data.targets import apply_class_weight
from hornbeam.kernels.growth import state
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners import learner_of
from hornbeam.learning.pruning.cost_complexity import cost_factors
from hornbeam.learning.rows import RowsInMemory, with_training_thresholds
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree


class Candidate(NamedTuple):
    column: int
    stump: Tree | None
    """The split as a tree, counted on the rows that it scores; None if the column cannot split the node."""
    gap_weight: float = 0.0
    """The weight of the rows that it leaves out of its score."""
    is_allowed: bool = False
    """False if the algorithm rules the split out: too small a branch, or no gain after a correction."""
    n_cuts: int | None = None
    """For J48 on an ordered column: the cuts that leave enough rows on both sides."""


def training_rows(model: Model, X: Any, y: Any, sample_weight: Any = None) -> RowsInMemory:
    """Rows weighted as the model's own were."""
    rows = RowsInMemory.for_model(model, X, y, sample_weight)
    if rows.table.n_rows == 0:
        raise ValueError("X has no rows. Pass the rows that the model was fitted on.")
    if model.schema.is_classification and (rows.y < 0).any():
        row = int((rows.y < 0).any(axis=1).argmax())
        raise ValueError(
            f"Row {row} of y has a class that the model was not fitted with. Leave such rows out."
        )
    weights = apply_class_weight(
        model.parameters.get("class_weight"), model.schema.targets, rows.y, rows.weights
    )
    return rows if weights is None else rows.weighted(weights)


def rows_at(tree: Tree, rows: RowsInMemory, node: int) -> RowsInMemory:
    """The rows that reach a node, weighted by how much of each does."""
    found, weights = rows.arrivals(tree)
    is_below = (found.leaves >= node) & (found.leaves < tree.end[node])
    weights = np.bincount(found.rows[is_below], weights[is_below], rows.table.n_rows)
    used = np.flatnonzero(weights)
    if len(used) == 0:
        raise ValueError(f"No row of X reaches node {node}. Pass the rows that the model was fitted on.")
    return RowsInMemory(rows.schema, rows.table.take(used), rows.y[used], weights[used], 1)


def stored(table: Table, position: int) -> np.ndarray:
    """One column, as a `Frame` holds it."""
    return table.arrays[position] if isinstance(table, Frame) else table.values(position)


def _alone(rows: RowsInMemory, position: int) -> RowsInMemory:
    table = Frame((rows.schema.columns[position],), [stored(rows.table, position)])
    return RowsInMemory(replace(rows.schema, columns=table.columns), table, rows.y, rows.weights, 1)


def growth_of(model: Model, rows: RowsInMemory) -> Growth:
    """The model's settings, with limits that are shares of all rows fixed so that they hold at any node."""
    growth = learner_of(model).growth(rows)
    least = max(growth.min_weight_leaf, growth.min_weight_fraction * rows.size.weight)
    return replace(growth, criterion=model.criterion, min_weight_fraction=0.0, min_weight_leaf=least)


def rows_as_scored(model: Model, rows: RowsInMemory) -> RowsInMemory:
    """Rows weighted as the search for a split sees them."""
    costly = rows if model.costs is None else rows.reweighted(cost_factors(model.costs))
    return costly if costly.size.n_rows else rows


def _j48_cuts(alone: RowsInMemory, growth: Growth) -> tuple[int, float]:
    """How many cuts of an ordered column J48 considers, and the weight that it wants on each side."""
    values = alone.table.values(0)
    known = ~np.isnan(values) & (alone.all_weights > 0)
    weights = np.bincount(np.unique(values[known], return_inverse=True)[1], alone.all_weights[known])
    tenth_of_a_class = 0.1 * weights.sum() / alone.schema.targets[0].n_declared
    least = max(min(tenth_of_a_class, 25 * growth.weight_unit), growth.min_weight_leaf) * (1 - 1e-7)
    left = np.cumsum(weights)[:-1]
    return int(np.count_nonzero(np.minimum(left, weights.sum() - left) >= least)), least


def scored(stump: Tree, rows: RowsInMemory, growth: Growth, position: int) -> Candidate:
    """A stump counted on the rows that the algorithm scores it by. Only a learned side scores gaps."""
    if growth.gaps == state.LEARNED or not stump.saw_gaps[0]:
        return Candidate(position, stump)
    known = rows.weighted(rows.all_weights * ~np.isnan(rows.table.values(position)))
    return Candidate(position, known.recounted(stump, growth.criterion), rows.size.weight - known.size.weight)


def best_on_column(rows: RowsInMemory, everyone: RowsInMemory, growth: Growth, position: int) -> Candidate:
    alone, part = _alone(rows, position), slice(position, position + 1)
    is_j48 = growth.choice == state.J48_RATIO
    growth = replace(
        growth,
        max_depth=1,
        max_leaves=None,
        max_features=None,
        draws_cuts=False,
        min_gain=0.0,
        min_impurity_decrease=0.0,
        min_rows_split=2,
        monotonic=None if growth.monotonic is None else growth.monotonic[part],
        many_levels=None if growth.many_levels is None or is_j48 else growth.many_levels[part],
    )
    n_cuts, least = None, 0.0
    if is_j48 and not rows.schema.columns[position].is_category:
        n_cuts, least = _j48_cuts(alone, growth)
    stump = alone.grow(growth)
    is_allowed = stump.n_nodes > 1
    if not is_allowed:
        free = Growth(growth.criterion, growth.gaps, growth.categories, max_depth=1)
        stump = alone.grow(replace(free, min_weight_cut=least if n_cuts else 0.0))
    if stump.n_nodes == 1:
        return Candidate(position, None)
    column = np.where(stump.is_leaf, -1, position).astype(np.int32)
    stump = replace(stump, questions=replace(stump.questions, column=column))
    if is_j48:
        stump = with_training_thresholds(stump, everyone)
    return scored(stump, rows, growth, position)._replace(is_allowed=is_allowed, n_cuts=n_cuts)


class Survey:
    """A node's rows, as the search for its split saw them."""

    def __init__(self, model: Model, rows: RowsInMemory, node: int) -> None:
        self.node, self.growth, self._everyone = model.tree.check_node(node), growth_of(model, rows), rows
        self.rows = rows_as_scored(model, rows_at(model.tree, rows, self.node))

    def best_of_each_column(self) -> list[Candidate]:
        positions = range(len(self.rows.schema.columns))
        return [best_on_column(self.rows, self._everyone, self.growth, position) for position in positions]
