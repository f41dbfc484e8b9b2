"""Trees that do not blend, as one TreeEnsemble operator.

The operator asks two-way questions of one column. Any other split is answered beforehand, as a further
column that holds the number of its branch, and the operator searches that number.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from hornbeam.exports.conditions import Compare, Member, condition
from hornbeam.exports.onnx.branches import Cells, Chain, branches, chain_of
from hornbeam.model.splits import Split, split_at
from hornbeam.model.tree import Tree

MAX_DEPTH = 6000
"""onnxruntime loads a tree by recursion, and crashes when that runs out of stack."""
_MAX_MEMBERS = 256
_AT_MOST, _MEMBER = 0, 6

_Link = tuple[str, int]
"""The side, "true" or "false", and the operator node that is waiting for a child."""
_Work = tuple[int, range | None, _Link | None, int]
"""A tree node, the branches still to choose among if it is half written, its link and its depth."""


class _Operator:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.lists: dict[str, list[Any]] = defaultdict(list)
        self.chains: dict[Chain, int] = {}

    def _link(self, link: _Link | None, index: int, is_leaf: bool) -> None:
        if link is None:
            self.lists["tree_roots"].append(index)
        else:
            side, parent = link
            self.lists[f"nodes_{side}nodeids"][parent] = index
            self.lists[f"nodes_{side}leafs"][parent] = int(is_leaf)

    def _ask(
        self, link: _Link | None, slot: int, test: float | Sequence[int], gap: bool
    ) -> tuple[_Link, _Link]:
        lists, index = self.lists, len(self.lists["nodes_modes"])
        self._link(link, index, False)
        if isinstance(test, Sequence):
            lists["membership_values"] += [*test, math.nan]
        lists["nodes_modes"].append(_MEMBER if isinstance(test, Sequence) else _AT_MOST)
        lists["nodes_splits"].append(0.0 if isinstance(test, Sequence) else test)
        lists["nodes_featureids"].append(slot)
        lists["nodes_missing_value_tracks_true"].append(int(gap))
        for name in ("truenodeids", "trueleafs", "falsenodeids", "falseleafs"):
            lists[f"nodes_{name}"].append(0)
        return ("true", index), ("false", index)

    def _leaf(self, link: _Link | None, value: float, target: int) -> None:
        # A tree must have a question, even if it is one leaf.
        for side in self._ask(None, 0, 0.0, False) if link is None else [link]:
            self._link(side, len(self.lists["leaf_weights"]), True)
            self.lists["leaf_weights"].append(value)
            self.lists["leaf_targetids"].append(target)

    def _apart(self, link: _Link | None, slot: int) -> _Link | None:
        """Put an idle question between two sets of one column.

        onnxruntime merges them if their leaves are equal, and forgets that they may differ about gaps.
        """
        if link is None or link[0] == "true" or self.lists["nodes_featureids"][link[1]] != slot:
            return link
        always, never = self._ask(link, slot, math.inf, True)
        self._leaf(never, 0.0, 0)
        return always

    def _direct(self, split: Split, link: _Link | None, depth: int) -> list[_Work]:
        """Write a split as one question if it is one, and return its children."""
        if len(split.children) != 2 or split.surrogates:
            return []
        test, asked = condition(split, 0).last, math.inf
        if isinstance(test, Member):
            # onnxruntime unrolls a set, and each member then counts as a level of depth.
            if len(test.codes) > _MAX_MEMBERS or depth > MAX_DEPTH // 6:
                return []
            link = self._apart(link, self.cells.slots[test.column])
            links = self._ask(link, self.cells.slots[test.column], test.codes, test.gap != test.negated)
            swapped, depth = test.negated, depth + len(test.codes)
        else:
            asked, swapped = (
                (test.threshold, test.above) if isinstance(test, Compare) else (asked, not test.value)
            )
            links = self._ask(link, self.cells.slots[test.column], asked, test.gap != swapped)
        return [(split.children[branch], None, links[branch != swapped], depth + 1) for branch in (1, 0)]

    def add_tree(self, tree: Tree, values: np.ndarray, target: int) -> None:
        pending: list[_Work] = [(0, None, None, 0)]
        searched: dict[int, tuple[Split, int]] = {}
        while pending:
            node, among, link, depth = pending.pop()
            if depth > MAX_DEPTH:
                raise ValueError(
                    f"This tree is deeper than {MAX_DEPTH:,}, the limit for ONNX, past which onnxruntime can "
                    "crash. Set max_depth, or export to SQL or Python."
                )
            if among is None:
                if (split := split_at(tree, node)) is None:
                    self._leaf(link, values.item(node), target)
                elif children := self._direct(split, link, depth):
                    pending += children
                else:
                    searched[node] = split, self.chains.setdefault(chain_of(split), len(self.chains))
                    pending.append((node, range(len(split.children)), link, depth))
                continue
            split, chain = searched[node]
            if len(among) == 1:
                pending.append((split.children[among[0]], None, link, depth))
                continue
            low, high = among[: len(among) // 2], among[len(among) // 2 :]
            true, false = self._ask(
                link, len(self.cells.slots) + chain, float(low[-1]), split.gap_branch in low
            )
            pending += [(node, high, false, depth + 1), (node, low, true, depth + 1)]


def leaf_sums(cells: Cells, trees: Sequence[Tree], values: Sequence[np.ndarray], n_sums: int) -> str:
    """(rows, n_sums), where tree t adds its value for the row's leaf to sum t % n_sums."""
    operator = _Operator(cells)
    for index, tree in enumerate(trees):
        operator.add_tree(tree, values[index], index % n_sums)
    attributes: dict[str, Any] = dict(operator.lists)
    for name in attributes.keys() & {"nodes_modes", "nodes_splits", "membership_values", "leaf_weights"}:
        attributes[name] = np.array(attributes[name], np.uint8 if name == "nodes_modes" else np.float64)
    derived = [branches(cells, list(operator.chains))] if operator.chains else []
    return cells.graph.op(
        "TreeEnsemble", cells.graph.beside([cells.matrix, *derived]), n_targets=n_sums, **attributes
    )
