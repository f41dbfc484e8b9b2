"""C4.5's pruning, which needs no rows but the training ones."""

from __future__ import annotations

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from hornbeam.kernels import raising, routing
from hornbeam.learning.pruning.decisions import Decision, Steps
from hornbeam.learning.recounting import with_class_weights
from hornbeam.learning.rows import RowsInMemory
from hornbeam.model.tree import Tree
from hornbeam.system import limits, threads

_ACTIONS = {raising.KEEP: "keep", raising.COLLAPSE: "collapse", raising.RAISE: "raise"}
_ROWS_PER_CALL = 3_000_000


def useless_subtrees(tree: Tree, weight_unit: float, steps: Steps | None) -> np.ndarray:
    """A mask of the nodes whose subtrees correct no training error. J48 drops them even when unpruned."""
    errors = tree.weight - tree.value.max(axis=1)
    below = tree.subtree_sums(errors * tree.is_leaf)
    is_cut = (below >= errors - 1e-3 * weight_unit) & ~tree.is_leaf
    if steps is not None:
        nodes = tree.survivors(is_cut)
        steps.note("training-error", nodes[is_cut[nodes]], is_cut, below, errors)
    return is_cut


def _with_room(job: raising.Raising, size: int) -> raising.Raising:
    limits.TREE_NUMBERS.check(size, "Subtree raising")
    return job.replace(
        **{name: np.resize(getattr(job, name), size) for name in ("row", "fraction", "branch")}
    )


def prune_by_errors(
    tree: Tree,
    criterion: str,
    confidence: float,
    weight_unit: float,
    rows: RowsInMemory | None,
    steps: Steps | None,
) -> Tree:
    """Given the training rows, branches may be raised as well as collapsed."""
    n_nodes, n_classes = tree.value.shape
    used = np.empty(0, np.int32) if rows is None else rows.used
    room = 8 * len(used) + n_nodes + 1
    job = raising.Raising(
        routes=tree.routes,
        cells=routing.cells_of(np.empty((0, 0)) if rows is None else rows.matrix),
        labels=np.empty(0, np.int32) if rows is None else rows.y,
        weights=np.empty(0) if rows is None else rows.all_weights / weight_unit,
        n_classes=n_classes,
        confidence=confidence,
        deviate=NormalDist().inv_cdf(1 - confidence),
        raises=rows is not None,
        adds_rows=rows is not None and not (tree.blends and rows.has_gaps),
        links=np.append(tree.routes.children, np.int32(0)),
        n_children=tree.n_children.copy(),
        counts=tree.value / weight_unit,
        weight=tree.weight / weight_unit,
        n_rows=tree.n_rows.copy(),
        errors=np.empty(n_nodes),
        frames=np.zeros(tree.depth.max() + 2, raising.FRAME),
        verdicts=np.empty(0 if steps is None else n_nodes * (tree.depth.max() + 1), raising.VERDICT),
        sizes=np.array([1, 0], np.int64),
        row=np.empty(room, np.int32),
        fraction=np.empty(room),
        branch=np.empty(room, np.int32),
        tally=np.empty(n_classes),
        places=np.empty(tree.n_children.max() + 1, np.int64),
    )
    job.row[: len(used)], job.fraction[: len(used)] = used, 1.0
    job.frames[0]["link"], job.frames[0]["stop"] = n_nodes - 1, len(used)
    while (status := raising.prune_by_errors(job, _ROWS_PER_CALL)) != raising.FINISHED:
        threads.stop_if_cancelled()
        if status == raising.NEEDS_ROOM:
            job = _with_room(job, 2 * len(job.row))
    if steps is not None:
        for node, action, as_leaf, as_subtree, if_raised in job.verdicts[: job.sizes[1]].tolist():
            steps.extend([Decision("error-based", node, _ACTIONS[action], as_subtree, as_leaf, if_raised)])
    nodes = job.row[: raising.list_survivors(job)]
    pruned = tree.take(nodes, job.n_children[nodes] == 0)
    if (nodes[pruned.parent[1:]] == tree.parent[nodes[1:]]).all() and nodes[0] == 0:
        return pruned
    # A raised question meets values that it was not chosen on, so its threshold must be shown as it is.
    threshold = pruned.questions.threshold
    questions = replace(pruned.questions, lower=threshold, upper=np.nextafter(threshold, np.inf))
    return with_class_weights(
        replace(pruned, questions=questions), job.counts[nodes] * weight_unit, job.n_rows[nodes], criterion
    )
