"""The part of a tree that a view has room for."""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from hornbeam.model.tree import Tree


class Excerpt(NamedTuple):
    nodes: list[int]
    """In preorder."""
    children: dict[int, list[int]]
    """The children shown, for each node that shows any."""
    leaves_below: np.ndarray
    """For every node of the tree."""

    def omitted(self, tree: Tree, node: int) -> np.ndarray:
        """The children for which a node that shows some had no room."""
        if len(self.children[node]) == tree.n_children[node]:
            return np.empty(0, np.intp)
        return np.setdiff1d(tree.children(node), self.children[node])

    def cut_notice(self, tree: Tree) -> str | None:
        shown, total = int(tree.is_leaf[self.nodes].sum()), int(self.leaves_below[self.nodes[0]])
        if shown == total:
            return None
        n_splits = int(tree.end[self.nodes[0]]) - self.nodes[0] - total
        return f"Cut to fit: {len(self.children):,} of {n_splits:,} splits shown ({total:,} leaves in all)."


def check_limit(name: str, limit: Any, least: int) -> None:
    if limit is not None and not (isinstance(limit, int | np.integer) and limit >= least):
        raise ValueError(f"{name} must be None or a whole number of at least {least}, but is {limit!r}.")


def excerpt(
    tree: Tree,
    top: int = 0,
    *,
    max_depth: int | None = None,
    max_ends: int | None = None,
    max_nodes: int | None = None,
    favoured: Collection[int] = (),
) -> Excerpt:
    """Open nodes from `top` down: the favoured first, then those below which impurity falls most.

    A node with too many branches shows its heaviest, and the rest count as one more end or node.
    """
    top = tree.check_node(top)
    check_limit("max_depth", max_depth, 0)
    leaves_below = tree.subtree_sums(tree.is_leaf).astype(np.int64)
    loss = tree.impurity * (tree.weight / tree.weight[0])
    fall = (loss - tree.subtree_sums(loss * tree.is_leaf)).tolist()
    opens = ~tree.is_leaf if max_depth is None else ~tree.is_leaf & (tree.depth < tree.depth[top] + max_depth)

    most = max_ends or max_nodes or math.inf
    room, refund = most - 1, int(max_ends is not None)  # An opened node stops being an end.
    children: dict[int, list[int]] = {}
    waiting = [(False, 0.0, top)] if opens[top] else []
    while waiting:
        node = heapq.heappop(waiting)[-1]
        shown = tree.children(node).tolist()
        needed = len(shown) - refund
        if needed > room:
            is_wide = len(shown) > most / 2 or node in favoured
            n_kept = int(room) + refund - 1
            if not is_wide or n_kept < 1:
                continue
            if waiting or opens[shown].any():  # Leave room for the rest of the tree.
                n_kept = (n_kept + 1) // 2
            shown.sort(key=lambda child: (child not in favoured, -tree.weight[child]))
            shown, needed = sorted(shown[:n_kept]), n_kept + 1 - refund
        room -= needed
        children[node] = shown
        for child in shown:
            if opens[child]:
                heapq.heappush(waiting, (child not in favoured, -fall[child], child))
    return Excerpt(
        sorted([top, *(child for shown in children.values() for child in shown)]), children, leaves_below
    )
