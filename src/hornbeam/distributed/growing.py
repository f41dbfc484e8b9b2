"""A tree grown level by level from sums, until its nodes are small enough to be finished by one task each."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hornbeam.distributed import binning, finishing, placing
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.columns import Columns
from hornbeam.distributed.encoding import Encoded
from hornbeam.distributed.engine import Engine, Subject
from hornbeam.distributed.narrowing import FINER_BINS, Narrowing
from hornbeam.distributed.nodes import Node, leaf, split_best_first
from hornbeam.kernels.growth import state
from hornbeam.learning.growing.grower import Start
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.rows import Size
from hornbeam.model.tree import Tree
from hornbeam.system import progress, threads

log = logging.getLogger("hornbeam.distributed")

# One task grows a tree on this many cells in less time than it takes to sum a level.
_CELLS_NOT_WORTH_SHARING = 1 << 22
# The most rows in a branch, as a multiple of one thread's share. A finer balance costs more than it saves.
_SHARE_PER_BRANCH = 1.1
_BYTES_PER_ROUND = 1 << 26


class ClusterGrower:
    def __init__(
        self, cluster: Cluster, data: Encoded, columns: Columns, size: Size, growth: Growth, n_threads: int
    ) -> None:
        self._cluster, self._data, self._columns, self._size = cluster, data, columns, size
        self._growth, self._engine = growth, Engine(data, size, growth)
        self._most_rows = cluster.task_bytes // finishing.bytes_per_row(data.schema)
        if n_threads > 1 and not growth.max_leaves:
            share = int(_SHARE_PER_BRANCH * size.n_rows / n_threads)
            self._most_rows = min(
                self._most_rows, max(share, _CELLS_NOT_WORTH_SHARING // len(data.schema.columns))
            )
        self._small: dict[Node, int] = {}

    def grow(self, seed: int) -> Tree:
        task = np.zeros(1, state.TASK)[0]
        task["seed"], task["least"], task["most"] = seed, -np.inf, np.inf
        root = Node(task, leaf(self._size.n_rows, self._size.weight, 0, np.zeros(self._data.schema.width)))
        if self._size.n_rows <= self._most_rows:
            self._small[root], root.is_examined = self._size.n_rows, True
        while fresh := [node for node in root.in_preorder() if not node.is_examined]:
            waiting = sum(node.own.weight[0] for node in fresh)
            progress.report(
                "Summing the top of the tree", max(self._size.weight - waiting, 0), self._size.weight
            )
            n_summed = self._examine(root, fresh)
            if self._growth.max_leaves:
                split_best_first(root, self._growth.max_leaves)
            log.debug(
                "Depth %d: summed %d nodes",
                max(node.task["depth"] for node in fresh),
                n_summed,
                extra=self._traffic(),
            )
        if root not in self._small:
            progress.report("Summing the top of the tree", 1, 1)
        if self._small:
            self._finish(root)
            log.debug("Finished %d branches", len(self._small), extra=self._traffic())
        return root.tree()

    def _traffic(self) -> dict[str, int]:
        return {"n_rounds": self._cluster.n_rounds, "n_bytes_asked": self._cluster.n_bytes_asked}

    def _summed(self, work: Callable[..., Any], merge: Callable[[list[Any]], Any]) -> Any:
        return self._cluster.merged(self._cluster.each(work, self._data.parts, self._data.weights), merge)

    def _examine(self, root: Node, nodes: list[Node]) -> int:
        """Count the nodes, set the small ones aside and search the others. Returns how many it searched."""
        engine, units, large = self._engine, self._engine.units, {}
        found = self._summed(
            partial(placing.total_up, root.front(nodes), units), partial(placing.merge_totals, units)
        )
        value_scale = units.value_scale if units.class_starts is None else units.weight_scale
        for index, node in enumerate(nodes):
            totals, node.is_examined = found.at(index), True
            weight = totals.weight * units.weight_scale
            node.own = leaf(totals.n_rows, weight, engine.impurity(totals), totals.value * value_scale)
            if not engine.may_split(node.task, totals):
                continue
            if totals.n_arrivals <= self._most_rows and not self._growth.max_leaves:
                self._small[node] = int(totals.n_arrivals)
            else:
                large[node] = engine.subject(node.task, totals)
        if large:
            n_bins = FINER_BINS + sum(len(probe.action) for probe in self._columns.first_probes)
            n_at_once = max(1, _BYTES_PER_ROUND // (8 * n_bins * (binning.width_of(units) + 4)))
            for span in threads.spans(len(large), n_at_once):
                self._search(root, dict(list(large.items())[span]))
        return len(large)

    def _search(self, root: Node, subjects: dict[Node, Subject]) -> None:
        first_probes = self._columns.first_probes
        searches = {
            node: Narrowing(self._engine, subject, first_probes) for node, subject in subjects.items()
        }
        while asking := {node: search for node, search in searches.items() if search.probes}:
            means = np.array([search.subject.totals.value for search in asking.values()])
            probes = [search.probes for search in asking.values()]
            request = binning.Request.of(root.front(list(asking)), self._engine.units, means, probes)
            reply = self._summed(partial(binning.fill_bins, request), binning.merge_replies)
            for search, found in zip(asking.values(), request.answers(reply), strict=True):
                search.receive(found)
        for node, search in searches.items():
            if search.plan is not None:
                node.adopt(search.plan)

    def _finish(self, root: Node) -> None:
        nodes, scale = (
            sorted(self._small, key=self._small.__getitem__, reverse=True),
            self._engine.units.value_scale,
        )
        branches = [
            finishing.Branch(
                self._small[node],
                node.own.weight[0] / self._size.weight,
                int(node.task["depth"]),
                int(node.task["seed"]),
                Start(node.task["least"] * scale, node.task["most"] * scale),
            )
            for node in nodes
        ]
        front, most_rows = root.front(nodes), self._most_rows
        trees = finishing.finish(self._cluster, self._data, self._growth, front, branches, most_rows)
        for node, tree in zip(nodes, trees, strict=True):
            node.own = tree
