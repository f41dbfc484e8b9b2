"""A tree as flat arrays. Nodes are numbered in preorder, so a subtree is a range of numbers."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.kernels import routing
from hornbeam.kernels import shape as links
from hornbeam.model.questions import NO_QUESTIONS, Questions, run_starts, take_runs

_NODE_STATISTICS = ("n_rows", "weight", "impurity", "value")


class PicklesFields:
    """Leaves cached properties, which may hold addresses, out of pickles and copies."""

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Tree(PicklesFields):
    n_children: np.ndarray
    """int32."""
    questions: Questions
    """One per node."""
    gap_branch: np.ndarray
    """int32: the branch of a row that neither the question nor a surrogate can place, or BLEND."""
    saw_gaps: np.ndarray
    """bool: whether any training row at the node lacked the question's column."""
    n_rows: np.ndarray
    """float64, since a blended row counts in part."""
    weight: np.ndarray
    impurity: np.ndarray
    """Per unit of weight, by the criterion that grew the tree; entropy is in bits."""
    value: np.ndarray
    """(nodes, width): each class's weight, or each target's mean (its median for absolute error)."""
    estimate: np.ndarray | None = None
    """What each node answers, where shrinkage or a constraint makes that differ from `value`."""
    surrogates: Questions = NO_QUESTIONS
    surrogate_node: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    """int32, rising; a node's best surrogate comes first."""
    agreement: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The share of the node's weight that each surrogate sends the way of the question."""

    @property
    def n_nodes(self) -> int:
        return len(self.n_children)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.n_children == 0

    @cached_property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @cached_property
    def blends(self) -> bool:
        return bool((self.gap_branch == routing.BLEND).any())

    @cached_property
    def _shape(self) -> links.Shape:
        n = self.n_nodes
        shape = links.Shape(
            n_children=self.n_children,
            child_start=np.empty(n + 1, np.int64),
            children=np.empty(n - 1, np.int32),
            parent=np.empty(n, np.int32),
            depth=np.empty(n, np.int32),
            end=np.empty(n, np.int32),
        )
        links.trace_shape(shape)
        return shape

    @property
    def parent(self) -> np.ndarray:
        """-1 at the root."""
        return self._shape.parent

    @property
    def depth(self) -> np.ndarray:
        return self._shape.depth

    @property
    def end(self) -> np.ndarray:
        """One past the last node of each node's subtree."""
        return self._shape.end

    def children(self, node: int) -> np.ndarray:
        start = self._shape.child_start
        return self._shape.children[start[node] : start[node + 1]]

    def check_node(self, node: Any) -> int:
        if not isinstance(node, int | np.integer) or not 0 <= node < self.n_nodes:
            raise ValueError(f"node={node!r} is not in this tree, whose nodes are 0 to {self.n_nodes - 1}.")
        return int(node)

    @cached_property
    def surrogate_start(self) -> np.ndarray:
        if len(self.surrogate_node) == 0:
            return np.zeros(self.n_nodes + 1, np.int64)
        return np.searchsorted(self.surrogate_node, np.arange(self.n_nodes + 1)).astype(np.int64)

    @cached_property
    def mean_depth(self) -> float:
        """The number of questions that a training row meets."""
        return float(self.n_rows[~self.is_leaf].sum() / max(self.n_rows[0], 1.0))

    @cached_property
    def routes(self) -> routing.Routes:
        shape, questions = self._shape, self.questions.for_kernels()
        routes = routing.Routes(
            hops=np.empty(self.n_nodes, routing.HOP),
            goes_left=np.empty(routing.count_level_bytes(questions), np.uint8),
            is_plain=False,
            end=shape.end,
            weight=self.weight,
            child_start=shape.child_start,
            children=shape.children,
            questions=questions,
            gap_branch=self.gap_branch,
            surrogate_start=self.surrogate_start,
            surrogates=self.surrogates.for_kernels(),
        )
        return routes.replace(is_plain=routing.fill_hops(routes))

    def paths(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes from the root to each leaf, end to end, and where each path starts."""
        start = run_starts(self.depth[leaves] + 1)
        visited = np.empty(start[-1], np.int32)
        leaves = np.ascontiguousarray(leaves, np.int64)
        links.trace_paths(links.Paths(parent=self.parent, leaves=leaves, start=start, visited=visited))
        return visited, start

    def subtree_sums(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of `values` over the node and everything below it."""
        return self._summed(links.sum_upward, values)

    def path_sums(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of `values` over the node and its ancestors."""
        return self._summed(links.sum_downward, values)

    def _summed(self, kernel: Any, values: np.ndarray) -> np.ndarray:
        sums = np.array(values, np.float64, order="C")
        kernel(links.Totals(parent=self.parent, values=sums, width=sums.size // self.n_nodes))
        return sums

    def fill_empty(self, values: np.ndarray) -> np.ndarray:
        """Give each node that no training row reached its nearest ancestor's row of `values`, in place."""
        empty = np.flatnonzero(self.weight <= 0)
        source = empty = empty[empty > 0]
        while (waiting := (self.weight[source] <= 0) & (source > 0)).any():
            source = np.where(waiting, self.parent[source], source)
        values[empty] = values[source]
        return values

    def survivors(self, cut: np.ndarray) -> np.ndarray:
        """The nodes that remain when those that the mask `cut` marks become leaves."""
        return np.flatnonzero(self.path_sums(cut) == cut)

    def collapsed(self, cut: np.ndarray) -> Tree:
        """The tree in which the nodes that the mask `cut` marks are leaves."""
        if not (cut & ~self.is_leaf).any():
            return self
        kept = self.survivors(cut)
        return self.take(kept, cut[kept])

    def take(self, nodes: np.ndarray, as_leaf: np.ndarray) -> Tree:
        """These nodes, which must be a tree in preorder once those that `as_leaf` marks lose their splits."""
        start = np.append(self.surrogate_start, self.surrogate_start[-1])
        start, surrogates = take_runs(start, np.where(as_leaf, self.n_nodes, nodes))
        return Tree(
            n_children=self.n_children[nodes] * ~as_leaf,
            questions=self.questions.take(nodes, as_leaf),
            gap_branch=self.gap_branch[nodes] * ~as_leaf,
            saw_gaps=self.saw_gaps[nodes] & ~as_leaf,
            estimate=None if self.estimate is None else self.estimate[nodes],
            surrogates=self.surrogates.take(surrogates),
            surrogate_node=np.repeat(np.arange(len(nodes), dtype=np.int32), np.diff(start)),
            agreement=self.agreement[surrogates],
            **{name: getattr(self, name)[nodes] for name in _NODE_STATISTICS},
        )

    def grafted(self, node: int, branch: Tree) -> Tree:
        """The tree with `branch` in the place of a node's subtree. Estimates are left to be redone."""
        per_node = ("n_children", "gap_branch", "saw_gaps", *_NODE_STATISTICS)
        both = replace(
            self,
            questions=Questions.joined([self.questions, branch.questions]),
            estimate=None,
            surrogates=Questions.joined([self.surrogates, branch.surrogates]),
            surrogate_node=np.concatenate([self.surrogate_node, branch.surrogate_node + self.n_nodes]),
            agreement=np.concatenate([self.agreement, branch.agreement]),
            **{name: np.concatenate([getattr(self, name), getattr(branch, name)]) for name in per_node},
        )
        nodes = np.r_[:node, self.n_nodes : both.n_nodes, self.end[node] : self.n_nodes]
        return both.take(nodes, np.zeros(len(nodes), bool))
