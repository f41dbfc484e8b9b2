"""Rows moved from their partitions to the tasks that will finish their nodes, keeping their order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem

import numpy as np
from distributed import Future

from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.encoding import Encoded, Part
from hornbeam.distributed.placing import Front
from hornbeam.system import threads

# A piece for every partition and every task would be the square of the data's size, so rows move in stages.
FAN_OUT = 16


@dataclass(frozen=True, eq=False)
class Piece:
    """Some of the rows at a run of nodes. Rows lie along the last axis of each array."""

    node_start: np.ndarray
    arrays: dict[str, np.ndarray]

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


def rows_at(pieces: list[Piece], nodes: slice) -> Piece:
    spans = [
        (piece, slice(piece.node_start[node], piece.node_start[node + 1]))
        for node in range(nodes.start, nodes.stop)
        for piece in pieces
    ]
    node_start = np.sum([piece.node_start[nodes.start : nodes.stop + 1] for piece in pieces], axis=0)
    arrays = {
        name: np.concatenate([piece.arrays[name][..., span] for piece, span in spans], axis=-1)
        for name in pieces[0].arrays
    }
    return Piece(node_start - node_start[0], arrays)


def runs(sizes: Sequence[int], most: int) -> list[slice]:
    """Neighbours grouped for as long as their sizes add up to no more than `most`."""
    found, total = [slice(0, 0)], 0
    for index, size in enumerate(sizes):
        if index and total + size > most:
            found.append(slice(index, index))
            total = 0
        found[-1], total = slice(found[-1].start, index + 1), total + size
    return found


def _cut(front: Front, ranges: list[slice], part: Part, weights: np.ndarray | None) -> list[Piece]:
    placed, pieces = front.place(part, weights), []
    sources = {"columns": part.matrix.T, "y": part.y.T} | ({} if weights is None else {"weights": weights})
    for nodes in ranges:
        starts = placed.node_start[nodes.start : nodes.stop + 1]
        arrivals = slice(starts[0], starts[-1])
        arrays = {name: source.take(placed.rows[arrivals], axis=-1) for name, source in sources.items()}
        if front.tree.blends:
            arrays["shares"] = placed.shares[arrivals].copy()
        pieces.append(Piece(starts - starts[0], arrays))
    return pieces


def _cut_again(ranges: list[slice], pieces: list[Piece]) -> list[Piece]:
    return [rows_at(pieces, nodes) for nodes in ranges]


def _sizes(pieces: list[Piece]) -> list[int]:
    return [int(piece.node_start[-1]) for piece in pieces]


def _groups(bundles: list[slice]) -> tuple[list[list[slice]], list[slice]]:
    """The bundles in a few groups, and each group's nodes, counted from the first of all."""
    groups = [bundles[span] for span in threads.spans(len(bundles), -(-len(bundles) // FAN_OUT))]
    first = bundles[0].start
    return groups, [slice(group[0].start - first, group[-1].stop - first) for group in groups]


def _dealt(
    cluster: Cluster, cut: list[Future], groups: list[list[slice]], most_rows: int
) -> Iterator[list[Future]]:
    # Pieces are taken apart at once, or a spilled partition would be read back for each of them. Dask knows
    # by this name that such tasks are too short to be worth moving.
    by_group = [
        cluster.client.map(getitem, cut, [index] * len(cut), key="split-shuffle", pure=False, priority=1)
        for index in range(len(groups))
    ]
    sizes = cluster.each(_sizes, cut, priority=1) if len(groups[0]) > 1 else []
    cut.clear()
    n_rows = np.array(cluster.gathered(sizes) if sizes else [])
    for index, bundles in enumerate(groups):
        if len(bundles) == 1:
            yield by_group.pop(0)
            continue
        smaller, ranges = _groups(bundles)
        pieces, spans = by_group.pop(0), runs(n_rows[:, index].tolist(), most_rows)
        again = cluster.each(partial(_cut_again, ranges), [pieces[span] for span in spans], priority=-1)
        del pieces
        yield from _dealt(cluster, again, smaller, most_rows)


def shuffled(
    cluster: Cluster, data: Encoded, front: Front, bundles: list[slice], most_rows: int
) -> Iterator[list[Future]]:
    """For each bundle of the front's leaves, the pieces that hold its rows."""
    groups, ranges = _groups(bundles)
    cut = cluster.each(partial(_cut, front, ranges), data.parts, data.weights)
    return _dealt(cluster, cut, groups, most_rows)
