"""Each column's best split at a node of a fitted tree, found by the grower that grew it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.table import Frame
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


def _alone(rows: RowsInMemory, position: int) -> RowsInMemory:
    column, values = rows.schema.columns[position], rows.table.values(position)
    table = Frame(
        (column,), [np.nan_to_num(values, nan=-1).astype(np.int32) if column.is_category else values]
    )
    return RowsInMemory(replace(rows.schema, columns=table.columns), table, rows.y, rows.weights, 1)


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
    stump = alone.grow(growth)
    is_allowed = stump.n_nodes > 1
    if not is_allowed:
        stump = alone.grow(Growth(growth.criterion, growth.gaps, growth.categories, max_depth=1))
    if stump.n_nodes == 1:
        return Candidate(position, None)
    gap_weight = 0.0
    if growth.gaps != state.LEARNED and stump.saw_gaps[0]:
        known = alone.weighted(alone.all_weights * ~np.isnan(alone.table.values(0)))
        gap_weight, stump = alone.size.weight - known.size.weight, known.recounted(stump, growth.criterion)
    column = np.where(stump.is_leaf, -1, position).astype(np.int32)
    stump = replace(stump, questions=replace(stump.questions, column=column))
    return Candidate(
        position, with_training_thresholds(stump, everyone) if is_j48 else stump, gap_weight, is_allowed
    )


def survey(model: Model, rows: RowsInMemory, node: int) -> Iterator[Candidate]:
    growth = learner_of(model).growth(rows)
    here = rows_at(model.tree, rows, model.tree.check_node(node))
    if model.costs is not None:
        here = here.reweighted(cost_factors(model.costs))
    return (best_on_column(here, rows, growth, position) for position in range(len(model.schema.columns)))
