"""Each column's part in a prediction: exact path-dependent SHAP values (see docs/shap.md)."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hornbeam.data.table import Table
from hornbeam.kernels.routing import cells_of
from hornbeam.kernels.shapley import Plan, Quadrature, Walk, add_shapley_values, link_namesakes
from hornbeam.model.model import Model
from hornbeam.model.questions import run_starts
from hornbeam.model.tree import Tree
from hornbeam.system import threads

_LANES = 64
_POINTS_PER_PASS = 16
_SCRATCH_NUMBERS = 1 << 23
_CELLS_PER_BATCH = 1 << 22
_OPERATIONS_PER_CALL = 1 << 25
_VISITS_PER_THREAD = 50_000


class _Prepared(NamedTuple):
    plan: Plan
    passes: tuple[Quadrature, ...]
    n_levels: int


_prepared: WeakKeyDictionary[Model, list[_Prepared]] = WeakKeyDictionary()


def shap_values(model: Model, X: Any, n_jobs: int | None = None) -> np.ndarray:
    """(rows, columns), or (rows, columns, outputs) for class probabilities and for several scores or targets.

    With `expected_value`, a row's values add up to its probabilities, its prediction or its boosted scores.
    """
    table = model.encode(X)
    values = np.zeros((table.n_rows, len(table.columns), _n_outputs(model)))
    if model not in _prepared:
        _prepared[model] = [_prepare(model, index) for index in range(len(model.trees))]
    trees = _prepared[model]
    n_visits = table.n_rows * sum(tree.n_nodes for tree in model.trees)
    n_threads = threads.thread_count(n_jobs) if n_visits > _VISITS_PER_THREAD else 1
    size = max(1, min(-(-table.n_rows // n_threads), max(_LANES, _CELLS_PER_BATCH // len(table.columns))))

    def explain(rows: slice) -> None:
        _add_values(trees, table.take(rows), values[rows])

    threads.parallel_map(explain, threads.spans(table.n_rows, size), n_threads)
    return values[:, :, 0] if _is_one_number(model) else values


def expected_value(model: Model) -> float | np.ndarray:
    """The answer when no column is known: the leaves' answers, averaged by their training weight."""
    means = np.array(
        [
            (tree.weight[tree.is_leaf] / tree.weight[0]) @ answers[tree.is_leaf]
            for tree, answers in zip(model.trees, model.answers, strict=True)
        ]
    )
    if model.baseline is None:
        expected = means.mean(axis=0)
    else:
        expected = model.baseline + means.reshape(-1, len(model.baseline)).sum(axis=0)
    return expected.item() if _is_one_number(model) else expected


def _n_outputs(model: Model) -> int:
    return model.schema.width if model.baseline is None else len(model.baseline)


def _is_one_number(model: Model) -> bool:
    return _n_outputs(model) == 1 and (model.baseline is not None or not model.schema.is_classification)


@cache
def _passes(n_columns: int) -> tuple[Quadrature, ...]:
    """The Gauss-Legendre rule for paths with this many distinct columns, in parts that bound the scratch.

    Half as many points as columns are exact. The error of n points is of the order exp(-2n² / columns), so
    beyond 100 columns fewer points already leave an error far below that of rounding.
    """
    n_points = max(1, math.ceil(min(n_columns / 2, 5 * math.sqrt(n_columns))))
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return tuple(
        Quadrature(points=(points[part] + 1) / 2, weights=weights[part] / 2)
        for part in threads.spans(n_points, _POINTS_PER_PASS)
    )


def _shares(tree: Tree) -> np.ndarray:
    """Each node's part of its parent's weight. Where no training row came, the children count equally."""
    parent = np.maximum(tree.parent, 0)
    above = tree.weight[parent]
    return np.divide(tree.weight, above, out=1 / np.maximum(tree.n_children[parent], 1), where=above > 0)


def _listed(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The marked slots of each node, as the starts of runs and their items."""
    return run_starts(np.count_nonzero(marked, axis=1)), marked.nonzero()[1].astype(np.int32)


def _prepare(model: Model, index: int) -> _Prepared:
    tree, answers = model.trees[index], model.answers[index]
    inner = ~tree.is_leaf
    first_leaf = np.flatnonzero(tree.is_leaf)[np.cumsum(tree.is_leaf) - tree.is_leaf]
    change = answers[first_leaf] - answers[first_leaf[np.maximum(tree.parent, 0)]]
    changes = change != 0
    change_start, change_slot = _listed(changes)
    varying_start, varying_slot = _listed(tree.subtree_sums(changes) > changes)
    place = np.zeros(tree.n_nodes, np.int32)
    columns, place[inner] = np.unique(tree.questions.column[inner], return_inverse=True)
    plan = Plan(
        routes=tree.routes,
        parent=tree.parent,
        depth=tree.depth,
        share=_shares(tree),
        columns=columns,
        place=place,
        namesake=np.empty(tree.n_nodes, np.int32),
        varying_start=varying_start,
        varying_slot=varying_slot,
        change_start=change_start,
        change_slot=change_slot,
        change=change[changes] / (len(model.trees) if model.baseline is None else 1),
        width=answers.shape[1],
        offset=0 if model.baseline is None else index % len(model.baseline),
    )
    n_distinct = np.zeros(tree.n_nodes, np.int32)
    link_namesakes(plan, np.full(len(columns), -1, np.int32), n_distinct)
    return _Prepared(plan, _passes(int(n_distinct.max())), int(tree.depth.max()) + 1)


def _walk(trees: list[_Prepared], table: Table, values: np.ndarray) -> Walk:
    """Room to walk any of the trees, with as many lanes as the bound on scratch allows."""
    width, n_levels = trees[0].plan.width, max(tree.n_levels for tree in trees)
    n_path = max(tree.n_levels * len(tree.passes[0].points) for tree in trees)
    n_credits = width * max(len(tree.plan.columns) for tree in trees)
    n_lanes = max(1, min(_LANES, table.n_rows, _SCRATCH_NUMBERS // (n_path * (width + 3) + n_credits)))
    return Walk(
        cells=cells_of(table.matrix()),
        n_rows=table.n_rows,
        n_lanes=n_lanes,
        values=values,
        n_columns=values.shape[1],
        n_outputs=values.shape[2],
        unknown=np.empty(n_levels),
        known=np.empty(n_levels * n_lanes),
        taken=np.empty(n_levels * n_lanes, np.int32),
        inverse=np.empty(n_path * n_lanes),
        reach=np.empty(n_path * n_lanes),
        gain=np.empty(n_path * n_lanes),
        below=np.zeros(n_path * width * n_lanes),
        credit=np.zeros(n_credits * n_lanes),
        spare=np.empty(n_lanes),
    )


def _add_values(trees: list[_Prepared], table: Table, values: np.ndarray) -> None:
    walk = _walk(trees, table, values)
    for plan, passes, _ in trees:
        for rule in passes:
            row = node = 0
            while row < walk.n_rows:
                threads.stop_if_cancelled()
                row, node = add_shapley_values(plan, walk, rule, row, node, _OPERATIONS_PER_CALL)
