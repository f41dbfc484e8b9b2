"""Nodes small enough for one task: their rows are brought together, and the ordinary grower does the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.encoding import Encoded, Part
from hornbeam.distributed.placing import Front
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


@dataclass(frozen=True, eq=False)
class _Piece:
    """One partition's rows at a run of nodes."""

    node_start: np.ndarray
    columns: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    shares: np.ndarray | None

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in vars(self).values() if array is not None)


def bytes_per_row(schema: Schema) -> int:
    """To finish a node: each cell as it arrives, joined, ranked and listed; and the grower's own arrays."""
    return 28 * len(schema.columns) + 40 * len(schema.targets) + 100


def _cut(front: Front, bundles: list[slice], part: Part, weights: np.ndarray | None) -> list[_Piece]:
    placed, pieces = front.place(part, weights), []
    for bundle in bundles:
        starts = placed.node_start[bundle.start : bundle.stop + 1]
        rows = placed.rows[starts[0] : starts[-1]]
        shares = placed.shares[starts[0] : starts[-1]].copy() if front.tree.blends else None
        own = None if weights is None else weights[rows]
        pieces.append(_Piece(starts - starts[0], part.matrix.T.take(rows, axis=1), part.y[rows], own, shares))
    return pieces


def _grow_branch(schema: Schema, growth: Growth, branch: Branch, pieces: list[_Piece], node: int) -> Tree:
    spans = [(piece, slice(*piece.node_start[node : node + 2])) for piece in pieces]

    def joined(name: str) -> np.ndarray | None:
        if getattr(pieces[0], name) is None:
            return None
        return np.concatenate([getattr(piece, name)[span] for piece, span in spans])

    columns = np.concatenate([piece.columns[:, span] for piece, span in spans], axis=1)
    part, shares = Part(columns.T, np.concatenate([piece.y[span] for piece, span in spans])), joined("shares")
    objective = Objective.of(schema.targets, part.y, growth.criterion)
    grower = Grower(rank_table(part.table(schema), 1), objective, branch.growth(growth), last_use=True)
    start = branch.start if shares is None else branch.start._replace(shares=shares)
    return grower.grow(Sample.of(len(part.y), joined("weights")), branch.seed, start=start)


def _finish(schema: Schema, growth: Growth, branches: list[Branch], pieces: list[_Piece]) -> list[Tree]:
    return [_grow_branch(schema, growth, branch, pieces, node) for node, branch in enumerate(branches)]


def _bundles(branches: list[Branch], most_rows: int) -> list[slice]:
    """Runs of nodes that share a task, so that many small ones do not swamp the scheduler."""
    bundles, n_rows = [slice(0, 0)], 0
    for index, branch in enumerate(branches):
        if index and n_rows + branch.n_rows > most_rows:
            bundles.append(slice(index, index))
            n_rows = 0
        bundles[-1], n_rows = slice(bundles[-1].start, index + 1), n_rows + branch.n_rows
    return bundles


def finish(
    cluster: Cluster, data: Encoded, growth: Growth, front: Front, branches: list[Branch], most_rows: int
) -> list[Tree]:
    """A tree for each leaf of the front. The first of them start first."""
    bundles, futures = _bundles(branches, most_rows), []
    cut = cluster.each(partial(_cut, front, bundles), data.parts, data.weights)
    # Pieces are taken apart at once, or a spilled partition would be read back for each of them. Dask knows
    # by this name that such tasks are too short to be worth moving.
    pieces = [
        cluster.client.map(getitem, cut, [index] * len(cut), key="split-shuffle", pure=False, priority=1)
        for index in range(len(bundles))
    ]
    del cut
    for index, bundle in enumerate(bundles):
        work = partial(_finish, data.schema, growth, branches[bundle])
        futures += cluster.each(work, [pieces.pop(0)], priority=-1 - index)
    cluster.watched(futures, "Growing the branches")
    return [tree for trees in cluster.gathered(futures) for tree in trees]
