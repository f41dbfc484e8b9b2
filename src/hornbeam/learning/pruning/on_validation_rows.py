"""Pruning by rows that the tree was not grown on. A node that none of them reaches is a tie."""

from __future__ import annotations

from functools import partial

import numpy as np

from hornbeam.kernels import pruning as kernels
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.rows import Rows
from hornbeam.learning.validation import Judge, Visit
from hornbeam.model.tree import Tree

_TIED = 1e-12


def _losses(judge: Judge, visit: Visit) -> np.ndarray:
    return visit.node_losses(judge, visit.tree.estimate)[0]


def cuts_before(
    tree: Tree, validation: Rows, judge: Judge, min_gain: float, steps: Steps | None
) -> np.ndarray:
    """Pre-pruning: cut each node whose split, with its children as leaves, gains no more than `min_gain`.

    A split does not depend on what is grown below it, so this equals stopping while growing.
    """
    losses = validation.summed_over(tree, partial(_losses, judge))
    as_split = np.bincount(tree.parent[1:], losses[1:], tree.n_nodes)
    # A classifier's score is its accuracy, and a regressor's the share of the root's loss that it removes.
    whole = validation.size.weight if judge.counts_classes else losses[0]
    is_cut = losses - as_split <= (min_gain + _TIED) * whole
    if steps is not None:
        nodes = tree.survivors(is_cut)
        steps.note("pre-pruning", nodes[~tree.is_leaf[nodes]], is_cut, as_split, losses)
    return is_cut


def reduce_errors(tree: Tree, validation: Rows, judge: Judge, steps: Steps | None) -> Tree:
    """From the leaves up, collapse each subtree that does strictly worse than a leaf would."""
    choices = kernels.Choices(
        parent=tree.parent,
        n_children=tree.n_children,
        as_leaf=validation.summed_over(tree, partial(_losses, judge)),
        as_subtree=np.zeros(tree.n_nodes),
        is_cut=np.zeros(tree.n_nodes, np.uint8),
    )
    kernels.cut_where_better(choices, _TIED * choices.as_leaf[0])
    if steps is not None:
        steps.note(
            "reduced-error",
            np.flatnonzero(~tree.is_leaf)[::-1],
            choices.is_cut,
            choices.as_subtree,
            choices.as_leaf,
        )
    return tree.collapsed(choices.is_cut.view(bool))
