"""The top of a tree while it is being grown on a cluster."""

from __future__ import annotations

import heapq
import itertools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hornbeam.distributed.engine import Plan
from hornbeam.distributed.placing import Front
from hornbeam.model.questions import Questions
from hornbeam.model.tree import Tree

_PER_NODE = ("n_children", "gap_branch", "saw_gaps", "n_rows", "weight", "impurity", "value")


def leaf(n_rows: float, weight: float, impurity: float, value: np.ndarray) -> Tree:
    nothing = np.zeros(1, np.int32)
    statistics = np.full(1, n_rows, float), np.full(1, weight, float), np.full(1, impurity, float)
    return Tree(nothing, Questions.blank(1), nothing, np.zeros(1, bool), *statistics, value[None])


@dataclass(eq=False)
class Node:
    task: np.ndarray
    own: Tree
    """The node as a leaf or, once a worker has finished it, its whole branch."""
    is_examined: bool = False
    plan: Plan | None = None
    children: list[Node] = field(default_factory=list)
    is_split: bool = False

    def adopt(self, plan: Plan) -> None:
        """Until they are counted, the children have the weights by which rows with gaps are shared out."""
        weights, value = plan.shares * self.own.weight[0], np.zeros_like(self.own.value[0])
        self.children = [Node(t, leaf(0, w, 0, value)) for t, w in zip(plan.tasks, weights, strict=True)]
        self.plan, self.is_split = plan, True

    def fragment(self) -> Tree:
        if self.plan is None or not self.is_split:
            return self.own
        return replace(
            self.own,
            n_children=np.array([len(self.children)], np.int32),
            questions=self.plan.question,
            gap_branch=np.array([self.plan.gap_branch], np.int32),
            saw_gaps=np.array([self.plan.saw_gaps]),
        )

    def in_preorder(self) -> list[Node]:
        found, pending = [], [self]
        while pending:
            found.append(node := pending.pop())
            pending += node.children[::-1] if node.is_split else ()
        return found

    def tree(self) -> Tree:
        parts = [node.fragment() for node in self.in_preorder()]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_NODE
        }
        return Tree(questions=Questions.joined([part.questions for part in parts]), **arrays)

    def front(self, leaves: list[Node]) -> Front:
        numbers = {node: number for number, node in enumerate(self.in_preorder())}
        return Front(self.tree(), np.array([numbers[node] for node in leaves]))


@dataclass
class _Waiting:
    gain: float
    age: int
    node: Node

    def __lt__(self, other: _Waiting) -> bool:
        is_tied = abs(self.gain - other.gain) <= 1e-10 * abs(self.gain)
        return self.age < other.age if is_tied else self.gain > other.gain


def split_best_first(root: Node, max_leaves: int) -> None:
    """Make the best of the splits found so far. Once their children are all examined, the choice is final."""
    waiting: list[_Waiting] = []
    born, ages, n_leaves = [root], itertools.count(), 1
    while True:
        for node in born:
            node.is_split = False
            if node.plan is not None:
                heapq.heappush(waiting, _Waiting(node.plan.gain, next(ages), node))
        if not waiting:
            return
        node, born = heapq.heappop(waiting).node, []
        if n_leaves + len(node.children) - 1 <= max_leaves:
            node.is_split, born, n_leaves = True, node.children, n_leaves + len(node.children) - 1
