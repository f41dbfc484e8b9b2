"""What must hold of a model before a kernel may see it. Kernels trust every index.

The arrays' types and lengths are taken as given; this checks what they hold. Faults are ValueErrors whose
messages are clauses, for the caller to put in a sentence.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from hornbeam.data.schema import Column, Schema, Target
from hornbeam.kernels.routing import BLEND, NO_BRANCH
from hornbeam.model.model import Model, Pruning
from hornbeam.model.questions import Questions
from hornbeam.model.tree import Tree
from hornbeam.system import limits

ESTIMATORS = (
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
)
CRITERIA = ("gini", "entropy", "log_loss", "error", "squared_error", "absolute_error", "poisson")
RISKS = ("error", "impurity")

_ROUNDING = 1e-6
"""Sums of weights may be out by this share of the root's weight."""


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _require_each(holds: np.ndarray, fault: str, nodes: np.ndarray | None = None) -> None:
    """`holds` has an entry, or a row, for each of `nodes` (by default, for every node)."""
    if not holds.all():
        first = np.argwhere(~holds)[0, 0]
        raise ValueError(f"node {first if nodes is None else nodes[first]} {fault}")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where the faults of the block are."""
    try:
        yield
    except ValueError as fault:
        raise ValueError(f"in {place}, {fault}") from None


def check_model(model: Model) -> None:
    schema = model.schema
    check_schema(schema)
    require(model.estimator in ESTIMATORS, f"the estimator {model.estimator!r:.60} is unknown")
    require(model.criterion in CRITERIA, f"the criterion {model.criterion!r:.60} is unknown")
    classifies = model.estimator.endswith("Classifier")
    require(classifies == schema.is_classification, f"the target does not suit a {model.estimator}")
    require(model.shrinkage >= 0, "the shrinkage is not a number of at least 0")
    for name in ("parameters", "notes"):
        require(all(isinstance(key, str) for key in getattr(model, name)), f"one of the {name} has no name")
    n_trees = len(model.trees)
    require(n_trees >= 1 if model.is_ensemble else n_trees == 1, f"a {model.estimator} has {n_trees} trees")
    _check_baseline(model)
    if model.costs is not None:
        _check_costs(model.costs, schema)
    n_levels = np.array([len(column.levels) if column.is_category else -1 for column in schema.columns])
    for index, tree in enumerate(model.trees):
        with located(f"tree {index}"):
            _check_tree(tree, schema if model.baseline is None else schema.of_scores, n_levels)
    if model.pruning is not None:
        require(not model.is_ensemble, "an ensemble has a pruning record")
        with located("the pruning record"):
            _check_tree(model.pruning.grown, schema, n_levels)
            _check_pruning(model.pruning)


def check_schema(schema: Schema) -> None:
    require(schema.columns and schema.targets, "there are no columns or no targets")
    limits.COLUMNS.check(len(schema.columns), "the model")
    require(len(set(schema.names)) == len(schema.names), "two columns have the same name")
    for column in schema.columns:
        if column.levels:
            with located(f"column {column.name!r:.60}"):
                _check_levels(column)
    for target in schema.targets:
        with located(f"the target {target.name!r:.60}"):
            require((target.classes is not None) == schema.is_classification, "classes and numbers are mixed")
            if target.classes is not None:
                _check_classes(target)


def _check_levels(column: Column) -> None:
    require(column.is_category, "there are levels, but it is not a category")
    limits.LEVELS.check(len(column.levels), "the column")
    kinds = set(map(type, column.levels))
    require(kinds <= {str, int, float, bool}, "a level is not text, a number or a boolean")
    require(float not in kinds or all(level == level for level in column.levels), "a level is NaN")
    require(len(set(column.levels)) == len(column.levels), "a level is repeated")


def _check_classes(target: Target) -> None:
    classes = target.labels
    require(classes.ndim == 1 and len(classes), "the classes are not a list of labels")
    limits.CLASSES.check(len(classes), "the target")
    labels = classes.tolist()
    alike = any(all(isinstance(label, kind) for label in labels) for kind in (str, Real | np.bool_))
    require(alike and classes.dtype.kind not in "mM", "the classes are not all text or all numbers")
    in_order = (classes == classes).all() and (classes[1:] > classes[:-1]).all()
    require(in_order, "the classes are not distinct and sorted")
    require(sorted(target.tie_order) == list(range(len(classes))), "tie_order does not list each class once")
    require(len(classes) <= target.n_declared <= limits.LEVELS.most, "n_declared is out of range")


def _check_baseline(model: Model) -> None:
    baseline, width = model.baseline, model.schema.width
    boosts = model.estimator.startswith("GradientBoosting")
    require(boosts == (baseline is not None), "boosting needs a baseline, and no other model has one")
    if baseline is not None:
        fits = baseline.shape == (width,) or (baseline.shape == (1,) and width == 2)
        require(fits and len(model.schema.targets) == 1, "the baseline does not suit the target")
        require(np.isfinite(baseline).all(), "the baseline is not finite")
        require(len(model.trees) % len(baseline) == 0, "the last round of boosting lacks some of its trees")


def _check_costs(costs: np.ndarray, schema: Schema) -> None:
    fits = schema.is_classification and len(schema.targets) == 1 and costs.shape == (schema.width,) * 2
    require(fits, "the costs do not have a row and a column for each class")
    require(_is_amount(costs).all() and costs.any(), "the costs are negative, not finite or all zero")


def _check_pruning(pruning: Pruning) -> None:
    require(pruning.risk in RISKS, f"the risk {pruning.risk!r:.60} is unknown")
    require(pruning.alpha >= 0, "alpha is not a number of at least 0")
    lengths = {None if c is None else len(c) for c in (pruning.cv_error, pruning.cv_standard_error)}
    fits = len(lengths) == 1 and all(n is None or 1 <= n <= pruning.grown.n_nodes for n in lengths)
    require(fits, "the cross-validated errors do not have an entry for each subtree")


def _is_amount(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values >= 0)


def _check_tree(tree: Tree, schema: Schema, n_levels: np.ndarray) -> None:
    """`n_levels` has each column's number of levels, or -1 if the column is ordered."""
    # In preorder, the count of nodes still awaited first falls to zero at the last node.
    awaited = 1 + np.cumsum(tree.n_children - 1, dtype=np.int64)
    is_tree = tree.n_nodes and awaited[-1] == 0 and (awaited[:-1] > 0).all() and tree.n_children.min() >= 0
    require(is_tree, "n_children does not describe a tree")
    inner = np.flatnonzero(tree.n_children)
    questions, n_branches = tree.questions.take(inner), tree.n_children[inner]
    is_cut = _check_questions(questions, inner, n_branches, n_levels)
    _require_each(~is_cut | (questions.others == 1), "sends its low values down the second branch", inner)
    gap_branch = tree.gap_branch[inner]
    _require_each((gap_branch >= BLEND) & (gap_branch < n_branches), "sends gaps down no branch", inner)
    if len(tree.surrogates):
        with located("the surrogates"):
            _check_surrogates(tree, n_levels)
    with np.errstate(over="ignore", invalid="ignore"):
        _check_statistics(tree, schema)


def _check_questions(
    questions: Questions, nodes: np.ndarray, n_branches: np.ndarray, n_levels: np.ndarray
) -> np.ndarray:
    """Returns the mask of the questions that cut at a threshold."""
    column, threshold, others = questions.column, questions.threshold, questions.others
    _require_each((column >= 0) & (column < len(n_levels)), "asks about a column that does not exist", nodes)
    _require_each((others >= NO_BRANCH) & (others < n_branches), "names a branch that it lacks", nodes)
    n_listed = np.diff(questions.level_start)
    is_cut = n_listed == 0
    _require_each(is_cut != np.isnan(threshold), "needs either a threshold or levels", nodes)
    _require_each(~is_cut | ((n_branches == 2) & (others >= 0)), "has a cut without two branches", nodes)
    _require_each(~is_cut | (n_levels[column] < 0) | (threshold == np.inf), "cuts a category", nodes)
    owner = np.repeat(np.arange(len(questions)), n_listed)
    code, branch, at = questions.level_code, questions.level_branch, nodes[owner]
    _require_each((code >= 0) & (code < n_levels[column[owner]]), "lists a level that its column lacks", at)
    _require_each((branch >= 0) & (branch < n_branches[owner]), "sends a level down no branch", at)
    _require_each((np.diff(code) > 0) | (np.diff(owner) > 0), "lists its levels out of order", at)
    return is_cut


def _check_surrogates(tree: Tree, n_levels: np.ndarray) -> None:
    nodes = tree.surrogate_node
    _require_each((nodes >= 0) & (nodes < tree.n_nodes), "does not exist", nodes)
    _require_each(np.diff(nodes) >= 0, "is listed out of order", nodes)
    _require_each(tree.n_children[nodes] == 2, "does not have two branches", nodes)
    _check_questions(tree.surrogates, nodes, tree.n_children[nodes], n_levels)
    is_share = (tree.agreement >= 0) & (tree.agreement <= 1 + _ROUNDING)
    _require_each(is_share, "has an agreement outside 0 to 1", nodes)


def _check_statistics(tree: Tree, schema: Schema) -> None:
    """Uses the tree's links, which a kernel traces, so its shape must have been checked."""
    weight, slack = tree.weight, _ROUNDING * tree.weight[0]
    _require_each(_is_amount(tree.n_rows), "has a negative or infinite number of rows")
    _require_each(_is_amount(weight), "has a negative or infinite weight")
    require(weight[0] > 0, "the root has no weight")
    below = np.bincount(tree.parent[1:], weight[1:], minlength=tree.n_nodes)
    _require_each(tree.is_leaf | (np.abs(below - weight) <= slack), "does not weigh as much as its children")
    can_blend = tree.is_leaf | ((weight > 0) & (below > 0))
    _require_each(can_blend | (tree.gap_branch != BLEND), "blends branches that have no weight")
    _require_each(~np.isnan(tree.impurity), "has no impurity")
    for answers in (tree.value, tree.estimate):
        if answers is not None:
            _require_each(np.isfinite(answers), "has a value that is not finite")
    if schema.is_classification:
        _require_each(tree.value >= -slack, "has a negative class weight")
        totals = np.add.reduceat(tree.value, [part.start for part in schema.target_slices], axis=1)
        _require_each(np.abs(totals - weight[:, None]) <= slack, "does not weigh as much as its classes")
