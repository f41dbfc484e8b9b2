"""The weakest-link sequence: the subtrees that minimise risk + α × leaves as α rises."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hornbeam.kernels import pruning as kernels
from hornbeam.learning.pruning.decisions import Decision
from hornbeam.model.impurity import class_impurity
from hornbeam.model.tree import Tree

_TIED = 1 + 1e-9


def cost_factors(costs: np.ndarray) -> np.ndarray:
    """Breiman's altered priors: each class is weighted by the cost of mistaking it."""
    return costs.sum(axis=1) / (len(costs) - 1)


def node_risks(
    tree: Tree, risk: str, criterion: str, is_classifier: bool, costs: np.ndarray | None = None
) -> np.ndarray:
    """Each node's total loss on its training rows, were it a leaf."""
    if is_classifier and risk == "error":
        return tree.weight - tree.value.max(axis=1) if costs is None else (tree.value @ costs).min(axis=1)
    if costs is None:
        return tree.impurity * tree.weight
    counts = tree.value * cost_factors(costs)
    return class_impurity(criterion, counts) * counts.sum(axis=1)


class WeakestLinks:
    def __init__(self, tree: Tree, risks: np.ndarray) -> None:
        n = tree.n_nodes
        self.tree, self.risks = tree, risks
        self._links = kernels.Links(
            parent=tree.parent,
            n_children=tree.n_children,
            risk=np.ascontiguousarray(risks),
            top=np.full(n, -1, np.int32),
            left=np.empty(n, np.int32),
            right=np.empty(n, np.int32),
            saved=np.zeros(n),
            added=np.zeros(n),
            alpha=np.empty(n),
            is_absorbed=tree.is_leaf.astype(np.uint8),
        )
        kernels.weakest_links(self._links)

    @cached_property
    def collapses(self) -> np.ndarray:
        """The nodes that are cut in their own right, in the order in which they go."""
        nodes = np.flatnonzero(self._links.is_absorbed == 0)[::-1]
        return nodes[np.argsort(self._links.alpha[nodes], kind="stable")]

    @cached_property
    def path(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(α, leaves, risk) of the whole tree, and then after each collapse."""
        links, nodes, tree = self._links, self.collapses, self.tree
        alphas = np.append(0.0, links.alpha[nodes])
        n_leaves = tree.n_leaves - np.append(0.0, np.cumsum(links.added[nodes])).astype(np.int64)
        return (
            alphas,
            n_leaves,
            self.risks[tree.is_leaf].sum() + np.append(0.0, np.cumsum(links.saved[nodes])),
        )

    @cached_property
    def sequence(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The path, with collapses at one α taken together."""
        alphas, n_leaves, risks = self.path
        is_last = np.append(alphas[1:] > alphas[:-1] * _TIED, True)
        return alphas[is_last], n_leaves[is_last], risks[is_last]

    def first_cut(self, alphas: np.ndarray) -> np.ndarray:
        """For each node, the first of the rising `alphas` at which it is a leaf or gone."""
        return np.asarray(np.searchsorted(alphas * _TIED, self._links.alpha))

    def pruned(self, alpha: float) -> Tree:
        return self.tree.collapsed(self._links.alpha <= alpha * _TIED)

    def decisions(self, alpha: float) -> list[Decision]:
        """Each link in turn, with the risks of its subtree and of the leaf that would replace it."""
        links, made = self._links, []
        for node in self.collapses.tolist():
            risk, strength = self.risks.item(node), links.alpha.item(node)
            action = "collapse" if strength <= alpha * _TIED else "keep"
            made.append(
                Decision("cost-complexity", node, action, risk - links.saved.item(node), risk, alpha=strength)
            )
        return made
