"""A record of what pruning did and why, for people who want to check it line by line."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hornbeam.model.tree import Tree


class Decision(NamedTuple):
    method: str
    node: int
    """Its number in the grown tree."""
    action: str
    """One of keep, collapse and raise."""
    as_subtree: float
    as_leaf: float
    if_raised: float = math.nan
    alpha: float = math.nan


@dataclass
class Steps:
    """Pass one to `learn` to have it filled in."""

    grown: Tree | None = None
    weights: np.ndarray | None = None
    """The weight that each row had in growing; 0 for rows that were held out."""
    decisions: list[Decision] = field(default_factory=list)

    _numbers: np.ndarray | None = None

    def collapse(self, tree: Tree, is_cut: np.ndarray) -> Tree:
        """Collapse nodes, remembering the numbers that the others had in the grown tree."""
        kept = tree.survivors(is_cut)
        self._numbers = kept if self._numbers is None else self._numbers[kept]
        return tree.collapsed(is_cut)

    def extend(self, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            node = decision.node if self._numbers is None else int(self._numbers[decision.node])
            self.decisions.append(decision._replace(node=node))

    def note(
        self, method: str, nodes: np.ndarray, is_cut: np.ndarray, as_subtree: np.ndarray, as_leaf: np.ndarray
    ) -> None:
        for node in nodes.tolist():
            action = "collapse" if is_cut[node] else "keep"
            self.extend([Decision(method, node, action, as_subtree.item(node), as_leaf.item(node))])
