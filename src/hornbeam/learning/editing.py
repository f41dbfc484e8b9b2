"""Changes made by hand to a fitted tree. Each gives a new model, with its nodes numbered afresh."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.conforming import encode_value
from hornbeam.data.schema import Column, Schema, Target, did_you_mean
from hornbeam.data.table import Frame
from hornbeam.kernels.growth import state
from hornbeam.kernels.routing import BLEND, NO_BRANCH
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners import learner_of
from hornbeam.learning.learners.base import Extras
from hornbeam.learning.pruning.after_fitting import with_estimates
from hornbeam.learning.rows import RowsInMemory
from hornbeam.learning.surveying import (
    best_on_column,
    growth_of,
    rows_as_scored,
    rows_at,
    stored,
    training_rows,
)
from hornbeam.model.model import Model
from hornbeam.model.questions import Questions
from hornbeam.model.tree import Tree


def collapse(model: Model, node: int) -> Model:
    tree = model.tree
    return with_estimates(
        replace(model, pruning=None), tree.collapsed(np.arange(tree.n_nodes) == tree.check_node(node))
    )


def _level_codes(column: Column, levels: Any) -> list[int]:
    levels = list(levels) if isinstance(levels, Collection) and not isinstance(levels, str) else [levels]
    for level in levels:
        if level not in column.codes:
            hint = did_you_mean(level, map(str, column.levels))
            raise ValueError(f"Column {column.name!r} has no level {level!r}.{hint}")
    return sorted({column.codes[level] for level in levels})


def _asking(position: int, column: Column, split: Any, values: np.ndarray) -> tuple[Questions, np.ndarray]:
    """The questions of a stump, and which rows go left."""
    questions = Questions.blank(3)
    questions.column[0], questions.others[0] = position, 1
    if column.is_category:
        codes = np.array(_level_codes(column, split), np.int32)
        questions.level_start[1:] = len(codes)
        questions = replace(questions, level_code=codes, level_branch=np.zeros_like(codes))
        return questions, np.isin(values, codes)
    threshold = encode_value(split, column)
    questions.threshold[0] = questions.lower[0] = threshold
    questions.upper[0] = np.nextafter(threshold, np.inf)  # So that it is printed as it was given.
    return questions, values <= threshold


def given_stump(rows: RowsInMemory, growth: Growth, position: int, split: Any) -> Tree:
    """A split at a threshold, or of some levels from the rest, with gaps placed as the grower would."""
    column, values = rows.schema.columns[position], rows.table.values(position)
    questions, goes_left = _asking(position, column, split, values)
    is_gap, weights = np.isnan(values), rows.all_weights
    left, right = weights @ goes_left, weights @ ~(goes_left | is_gap)
    learns = growth.gaps == state.LEARNED and bool(is_gap.any())
    if left == 0 or (right == 0 and not learns):
        raise ValueError(
            f"Splitting {column.name!r} at {split!r} leaves one side with no rows. Choose another split."
        )
    sides = (
        [BLEND]
        if growth.gaps == state.FRACTION
        else [1, 0]
        if learns and right
        else [int(left <= right or learns)]
    )
    weight, nothing = np.array([left + right, left, right]), np.zeros(3)
    stump = Tree(
        np.array([2, 0, 0], np.int32),
        questions,
        np.full(3, NO_BRANCH, np.int32),
        np.array([is_gap.any(), False, False]),
        nothing,
        weight,
        nothing,
        np.zeros((3, rows.schema.width)),
    )
    stumps = [
        rows.recounted(replace(stump, gap_branch=np.array([side, 0, 0], np.int32)), growth.criterion)
        for side in sides
    ]
    return min(stumps, key=lambda tried: tried.impurity[1:] @ tried.weight[1:])


def _with_surrogates(stump: Tree, rows: RowsInMemory) -> Tree:
    """The grower finds them, for the split of a first column that holds each row's side."""
    position, columns = stump.questions.column.item(0), rows.schema.columns
    known = rows.weighted(rows.all_weights * ~np.isnan(rows.table.values(position)))
    if known.size.n_rows == 0:
        return stump
    sides, (found, _) = np.zeros(rows.table.n_rows, np.int32), known.arrivals(stump)
    sides[found.rows] = found.leaves - 1
    others = np.delete(np.arange(len(columns), dtype=np.int32), position)
    table = Frame(
        (Column("side"), *(columns[at] for at in others)),
        [sides, *(stored(rows.table, at) for at in others.tolist())],
    )
    schema = Schema(table.columns, (Target("side", np.arange(2), (0, 1), 2),), True)
    mimics = RowsInMemory(schema, table, sides[:, None], known.weights, 1).grow(
        Growth("gini", gaps=state.SURROGATE, max_depth=1)
    )
    return replace(
        stump,
        surrogates=replace(mimics.surrogates, column=others[mimics.surrogates.column - 1]),
        surrogate_node=mimics.surrogate_node,
        agreement=mimics.agreement,
    )


def _regrown(
    model: Model, growth: Growth, rows: RowsInMemory, depth: int, n_leaves: int | None
) -> Tree | None:
    """A branch grown and pruned as the model was, with its limits carried over from the whole tree."""
    if (growth.max_depth is not None and depth >= growth.max_depth) or (
        n_leaves is not None and n_leaves < 2
    ):
        return None
    learner, scale = learner_of(model), model.tree.weight[0] / rows.size.weight
    changes: dict[str, Any] = {
        "max_depth": growth.max_depth and growth.max_depth - depth,
        "max_leaf_nodes": n_leaves,
        "min_samples_split": growth.min_rows_split,
        "min_samples_leaf": learner.min_samples_leaf
        if growth.choice == state.J48_RATIO
        else growth.min_rows_leaf,
        "criterion": model.criterion,
        "alpha": model.notes.get("alpha", 0.0),
    }
    for name in ("ccp_alpha", "min_impurity_decrease", "min_weight_fraction_leaf"):
        changes[name] = getattr(learner, name, 0.0) * scale
    learner = replace(learner, **{name: changes[name] for name in changes.keys() & learner.parameter_names()})
    holds_out = (
        getattr(learner, "pruning", None) == "reduced-error"
        or getattr(learner, "min_validation_gain", None) is not None
    )
    if holds_out and rows.size.n_rows * getattr(learner, "validation_fraction", 1) < 1:
        return None
    return learner.learn_from(rows, Extras()).tree


def set_split(
    model: Model,
    node: int,
    column: str | int,
    split: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    grow: bool = False,
) -> Model:
    tree, position = model.tree, model.schema.position(column)
    node, rows = tree.check_node(node), training_rows(model, X, y, sample_weight)
    growth, here = growth_of(model, rows), rows_at(tree, rows, node)
    if growth.monotonic is not None:
        raise ValueError("A split set by hand could break monotonic_cst. Fit the model without it first.")
    stump = (
        best_on_column(rows_as_scored(model, here), rows, growth, position).stump
        if split is None
        else given_stump(here, growth, position, split)
    )
    if stump is None:
        raise ValueError(f"{model.schema.names[position]!r} cannot split node {node}. Choose another column.")
    if growth.gaps == state.SURROGATE:
        stump = _with_surrogates(stump, rows_as_scored(model, here))
    branch = stump = here.recounted(stump, model.criterion)  # It may have been scored without its gaps.
    spare = growth.max_leaves and growth.max_leaves - tree.grafted(node, stump).n_leaves
    for child in np.flatnonzero(stump.is_leaf & (stump.weight > 0))[::-1].tolist() if grow else ():
        n_leaves = None if spare is None else 1 + spare // child
        below = _regrown(model, growth, rows_at(stump, here, child), int(tree.depth[node]) + 1, n_leaves)
        if below is not None:
            branch, spare = branch.grafted(child, below), spare and spare - below.n_leaves + 1
    branch = here.recounted(branch, model.criterion)
    return with_estimates(
        replace(model, pruning=None), rows.recounted(tree.grafted(node, branch), model.criterion)
    )
