"""Nodes small enough for one task: their rows are brought together, and the ordinary grower does the rest."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.encoding import Encoded, Part
from hornbeam.distributed.placing import Front
from hornbeam.distributed.shuffling import Piece, rows_at, runs, shuffled
from hornbeam.learning.growing.grower import Grower, Start
from hornbeam.learning.growing.objective import Objective, Sample
from hornbeam.learning.growing.ranked import rank_table
from hornbeam.learning.growing.settings import Growth
from hornbeam.model.tree import Tree


class Branch(NamedTuple):
    n_rows: int
    share: float
    """Of the whole tree's weight."""
    depth: int
    seed: int
    start: Start

    def growth(self, whole: Growth) -> Growth:
        """The whole tree's limits, as seen from here."""
        return replace(
            whole,
            max_depth=whole.max_depth and whole.max_depth - self.depth,
            min_weight_fraction=whole.min_weight_fraction / self.share,
            min_impurity_decrease=whole.min_impurity_decrease / self.share,
        )


def bytes_per_row(schema: Schema) -> int:
    """To finish a node: each cell as it arrives, joined, ranked and listed; and the grower's own arrays."""
    return 28 * len(schema.columns) + 40 * len(schema.targets) + 100


def _grow_branch(schema: Schema, growth: Growth, branch: Branch, pieces: list[Piece], node: int) -> Tree:
    arrays = rows_at(pieces, slice(node, node + 1)).arrays
    part = Part(arrays["columns"].T, np.ascontiguousarray(arrays["y"].T))
    objective = Objective.of(schema.targets, part.y, growth.criterion)
    grower = Grower(rank_table(part.table(schema), 1), objective, branch.growth(growth), last_use=True)
    start = branch.start._replace(shares=arrays.get("shares", 1.0))
    return grower.grow(Sample.of(len(part.y), arrays.get("weights")), branch.seed, start=start)


def _finish(schema: Schema, growth: Growth, branches: list[Branch], pieces: list[Piece]) -> list[Tree]:
    return [_grow_branch(schema, growth, branch, pieces, node) for node, branch in enumerate(branches)]


def finish(
    cluster: Cluster, data: Encoded, growth: Growth, front: Front, branches: list[Branch], most_rows: int
) -> list[Tree]:
    """A tree for each leaf of the front. Small nodes share a task, so as not to swamp the scheduler."""
    bundles, futures = runs([branch.n_rows for branch in branches], most_rows // 2), []
    for bundle, pieces in zip(bundles, shuffled(cluster, data, front, bundles, most_rows), strict=True):
        futures += cluster.each(partial(_finish, data.schema, growth, branches[bundle]), [pieces])
    cluster.watched(futures, "Growing the branches")
    return [tree for trees in cluster.gathered(futures) for tree in trees]
