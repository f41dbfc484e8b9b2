"""Rows of a matrix sent down one tree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hornbeam.kernels import descending, routing
from hornbeam.model.tree import Tree

_ENTRIES_PER_LOOKUP = 12
_MOST_LEAVES_BY_NODES = 64


def suits_columns(tree: Tree) -> bool:
    """Whether the tree is much quicker on a float64 matrix that is stored column by column."""
    return tree.n_leaves <= _MOST_LEAVES_BY_NODES and tree.routes.is_plain


class Arrivals(NamedTuple):
    """Row `rows[i]` reaches `leaves[i]` with `shares[i]` of itself. A row's entries are adjacent."""

    rows: np.ndarray
    leaves: np.ndarray
    shares: np.ndarray


class Batch:
    """Some rows of an encoded matrix, ready to be sent down any number of trees."""

    def __init__(self, cells: routing.Cells, rows: slice) -> None:
        self.n_rows = rows.stop - rows.start
        self._descent = descending.Descent(
            cells=cells,
            first_row=rows.start,
            stops=np.empty(self.n_rows, np.int32),
            moving=np.empty(descending.BLOCK, np.int32),
            one_row=np.zeros(cells.n_columns if len(cells.row_start) else 0),
        )

    @classmethod
    def of(cls, matrix: Any) -> Batch:
        return cls(routing.cells_of(matrix), slice(0, matrix.shape[0]))

    def _stops(self, tree: Tree) -> np.ndarray:
        cells, descend = self._descent.cells, descending.descend
        if len(cells.row_start):
            if tree.mean_depth * _ENTRIES_PER_LOOKUP * len(cells.row_start) > len(cells.doubles):
                descend = descending.descend_by_rows
        elif cells.row_step == 1 and len(cells.doubles) and suits_columns(tree):
            descend = descending.descend_by_nodes
        descend(tree.routes, self._descent)
        return self._descent.stops

    def _blended(self, tree: Tree, stops: np.ndarray) -> Iterator[Arrivals]:
        """The arrivals of the rows that stopped above a leaf, a bounded number at a time."""
        rows = np.flatnonzero(~tree.is_leaf[stops]) if tree.blends else ()
        if len(rows) == 0:
            return
        room = tree.n_leaves + min(len(rows) * tree.n_leaves, 1 << 18)
        job = descending.Spread(
            cells=self._descent.cells,
            rows=np.add(rows, self._descent.first_row, dtype=np.int64),
            stops=stops[rows],
            pending=np.empty(tree.n_nodes, np.int32),
            pending_share=np.empty(tree.n_nodes),
            found_index=np.empty(room, np.int64),
            found_leaf=np.empty(room, np.int32),
            found_share=np.empty(room),
        )
        done = 0
        while done < len(rows):
            done, n = descending.spread(tree.routes, job, done, tree.n_leaves)
            yield Arrivals(
                np.take(rows, job.found_index[:n]), job.found_leaf[:n].copy(), job.found_share[:n].copy()
            )

    def arrivals(self, tree: Tree) -> Arrivals:
        stops = self._stops(tree)
        whole = np.flatnonzero(tree.is_leaf[stops])
        parts = [Arrivals(whole, stops[whole], np.ones(len(whole))), *self._blended(tree, stops)]
        return parts[0] if len(parts) == 1 else Arrivals(*map(np.concatenate, zip(*parts, strict=True)))

    def leaves(self, tree: Tree) -> np.ndarray:
        """Each row's leaf; for a blended row, the first of those that get most of it."""
        stops = self._stops(tree).copy()
        for rows, leaves, shares in self._blended(tree, stops):
            order = np.lexsort((-shares.round(12), rows))
            heaviest = order[np.flatnonzero(np.diff(rows, prepend=-1))]
            stops[rows[heaviest]] = leaves[heaviest]
        return stops

    def add_answers(self, tree: Tree, answers: np.ndarray, totals: np.ndarray, offset: int = 0) -> None:
        """Add each row's answer, a row of `answers`, to `totals` from the column `offset` on."""
        stops, width = self._stops(tree), answers.shape[1]
        if tree.blends:
            for rows, leaves, shares in self._blended(tree, stops):
                firsts = np.flatnonzero(np.diff(rows, prepend=-1))
                blended = np.add.reduceat(answers[leaves] * shares[:, None], firsts)
                totals[rows[firsts], offset : offset + width] += blended
            whole = tree.is_leaf[stops]
            totals[whole, offset : offset + width] += answers[stops[whole]]
            return
        descending.add_values(self._descent, answers, totals, offset)
