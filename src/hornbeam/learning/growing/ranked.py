"""A table sorted once and replaced by ranks, for all the trees and folds of a fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.schema import TEMPORAL_KINDS, Column
from hornbeam.data.table import Dense, Frame, Sparse, Table
from hornbeam.kernels import ranking
from hornbeam.kernels.growth.state import NARROW_RANKS, Nonzeros, Ranks
from hornbeam.model.questions import run_starts
from hornbeam.system import threads

_CELLS_PER_THREAD = 30_000
_CELLS_PER_COPY = 1 << 15
_CELLS_PER_SMALL_BLOCK = 1 << 17
_WIDEST_BLOCK = 16
_NO_VALUES, _NO_STARTS, _NO_RANKS = np.empty(0), np.empty(0, np.int64), np.empty(0, np.uint32)
_NO_CELLS = Nonzeros(
    column_start=_NO_STARTS,
    column=_NO_RANKS,
    rank=_NO_RANKS,
    row=_NO_RANKS,
    row_start=_NO_STARTS,
    row_column=np.empty(0, np.int32),
    row_rank=_NO_RANKS,
)


@dataclass(eq=False)
class Ranked:
    table: Table
    ranks: Ranks
    order: np.ndarray
    """(columns, rows): for each wide ordered column, the rows by rank."""
    bin_rows: tuple[np.ndarray, np.ndarray] | None = None
    """If ranks were merged into bins, (columns, bins): the rows with each bin's least and greatest value."""

    @property
    def sorted_columns(self) -> np.ndarray:
        ranks = self.ranks
        return _NO_STARTS if ranks.is_sparse else np.flatnonzero(ranks.is_wide > ranks.is_category)

    @cached_property
    def is_temporal(self) -> np.ndarray:
        columns = self.table.columns if isinstance(self.table, Frame) else ()
        return np.array([column.kind in TEMPORAL_KINDS for column in columns], bool)

    def release(self) -> None:
        """Free all but what describes the columns."""
        self.ranks = self.ranks.replace(narrow=np.empty(0, np.uint8), wide=_NO_RANKS, nonzeros=_NO_CELLS)
        self.order = np.empty((0, 0), np.uint32)

    def column_ranks(self, column: int) -> np.ndarray:
        return (self.ranks.wide if self.ranks.is_wide[column] else self.ranks.narrow)[column]


def blank_ranks(n_rows: int, n_columns: int, is_sparse: bool = False) -> Ranks:
    # A column uses one of the two matrices. Its part of the other is never touched, so takes no memory.
    shape = (n_columns, 0 if is_sparse else n_rows)
    return Ranks(
        n_rows=n_rows,
        n_columns=n_columns,
        narrow=np.empty(shape, np.uint8),
        wide=np.empty(shape, np.uint32),
        is_wide=np.full(n_columns, is_sparse, np.uint8),
        is_category=np.zeros(n_columns, np.uint8),
        has_gaps=np.zeros(n_columns, np.uint8),
        n_values=np.zeros(n_columns, np.int64),
        is_sparse=is_sparse,
        nonzeros=_NO_CELLS,
        zero_rank=0,
        values=_NO_VALUES,
        value_start=_NO_STARTS,
    )


def _copy_columns(table: Table, columns: np.ndarray, into: np.ndarray) -> None:
    if isinstance(table, Frame):
        for values, column in zip(into, columns.tolist(), strict=False):
            values[:] = table.arrays[column]
        return
    assert isinstance(table, Dense)
    source = table.array[:, columns[0] : columns[-1] + 1]
    # A few rows at a time, so that a row-major table is read from memory once and not once per column.
    for rows in threads.spans(table.n_rows, max(_CELLS_PER_COPY // len(columns), 256)):
        into[: len(columns), rows] = source[rows].T


def _rank_blocks(ranked: Ranked, blocks: Iterator[np.ndarray], width: int) -> None:
    ranks = ranked.ranks
    block = ranking.Block(
        ranks=ranks,
        order=ranked.order,
        values=np.empty((width, ranks.n_rows)),
        columns=np.empty(width, np.int64),
        keys=np.empty(ranks.n_rows, np.int64),
        table_key=np.full(1 << ranking.TABLE_BITS, ranking.VACANT),
        table_code=np.empty(1 << ranking.TABLE_BITS, np.uint8),
        distinct=np.empty(2 * NARROW_RANKS, np.int64),
        recode=np.empty(NARROW_RANKS, np.uint8),
    )
    for columns in blocks:
        block.columns[: len(columns)] = columns
        _copy_columns(ranked.table, columns, block.values)
        ranking.rank_narrow(block, len(columns))
        for index in ranks.is_wide[columns].nonzero()[0].tolist():
            threads.stop_if_cancelled()
            is_exact = ranking.pack_keys(block, index)
            block.keys.sort()
            if not ranking.rank_sorted(block, index, is_exact):
                block.keys[:] = np.argsort(block.values[index], kind="stable")
                ranking.rank_sorted(block, index, False)
        threads.stop_if_cancelled()


def _rank_category(ranks: Ranks, position: int, column: Column, codes: np.ndarray) -> None:
    n_levels, has_gaps = len(column.levels), bool(codes.min() < 0)
    ranks.is_category[position], ranks.has_gaps[position], ranks.n_values[position] = True, has_gaps, n_levels
    ranks.is_wide[position] = is_wide = n_levels >= NARROW_RANKS
    stored = (ranks.wide if is_wide else ranks.narrow)[position]
    stored[:] = codes
    if has_gaps:
        stored[codes < 0] = n_levels


def _rank_dense(table: Table, n_threads: int) -> Ranked:
    n_rows, n_columns = table.n_rows, len(table.columns)
    ranked = Ranked(table, blank_ranks(n_rows, n_columns), np.empty((n_columns, n_rows), np.uint32))
    ordered = np.arange(n_columns)
    if isinstance(table, Frame):
        for position, column in enumerate(table.columns):
            if column.is_category:
                _rank_category(ranked.ranks, position, column, table.arrays[position])
        ordered = np.flatnonzero(ranked.ranks.is_category == 0)
    n_threads = max(1, min(n_threads, n_rows * len(ordered) // _CELLS_PER_THREAD))
    # The blocks in hand take at most two bytes for each cell of the table.
    width = max(min(len(ordered) // (4 * n_threads), _WIDEST_BLOCK), _CELLS_PER_SMALL_BLOCK // n_rows, 1)
    width = max(1, min(width, -(-len(ordered) // (2 * n_threads - 1))))
    blocks = iter([ordered[part] for part in threads.spans(len(ordered), width)])
    threads.parallel_map(lambda _: _rank_blocks(ranked, blocks, width), range(n_threads), n_threads)
    return ranked


def rank_vector(values: np.ndarray) -> Ranked:
    return _rank_dense(Dense((Column("value"),), values[:, None]), 1)


def _rank_sparse(table: Sparse) -> Ranked:
    csr, n_columns = table.csr, len(table.columns)
    # All columns share one scale of ranks, and an added zero finds its place on it.
    values = rank_vector(np.append(csr.data, 0.0))
    rank = values.column_ranks(0).astype(np.uint32)
    by_value = (
        values.order[0] if values.ranks.is_wide[0] else np.argsort(values.column_ranks(0), kind="stable")
    )
    by_value = by_value[rank[by_value] != rank[-1]].astype(np.uint32)
    column = np.ascontiguousarray(csr.indices, np.int32)
    cells = Nonzeros(
        column_start=run_starts(np.bincount(column[csr.data != 0], minlength=n_columns)),
        column=np.empty(len(by_value), np.uint32),
        rank=np.empty(len(by_value), np.uint32),
        row=np.empty(len(by_value), np.uint32),
        row_start=csr.indptr.astype(np.int64),
        row_column=column,
        row_rank=rank,
    )
    rows = np.repeat(np.arange(table.n_rows, dtype=np.int32), np.diff(csr.indptr))
    entries = ranking.Entries(by_value=by_value, row=rows, next_place=cells.column_start.copy())
    ranking.group_entries(entries, cells)
    ranks = blank_ranks(table.n_rows, n_columns, is_sparse=True).replace(
        nonzeros=cells, zero_rank=int(rank[-1])
    )
    ranks.n_values[:] = values.ranks.n_values[0]
    ranks.has_gaps[column[np.isnan(csr.data)]] = True
    return Ranked(table, ranks, np.empty((0, 0), np.uint32))


def _with_values(ranked: Ranked, n_threads: int) -> Ranks:
    table, ranks = ranked.table, ranked.ranks
    if isinstance(table, Sparse):
        values = np.unique(np.append(table.csr.data, (0.0, np.nan)))
        return ranks.replace(values=values, value_start=np.zeros(ranks.n_columns, np.int64))
    sizes = ranks.n_values + 1
    starts, values = np.cumsum(sizes) - sizes, np.zeros(sizes.sum())

    def fill(column: int) -> None:
        values[starts[column] :][ranked.column_ranks(column).astype(np.intp)] = table.values(column)

    threads.parallel_map(fill, np.flatnonzero(ranks.is_category == 0).tolist(), n_threads)
    return ranks.replace(values=values, value_start=starts)


def rank_table(table: Table, n_threads: int, keeps_values: bool = False) -> Ranked:
    ranked = _rank_sparse(table) if isinstance(table, Sparse) else _rank_dense(table, n_threads)
    if keeps_values:
        ranked.ranks = _with_values(ranked, n_threads)
    return ranked


def bin_table(table: Table, max_bins: int, n_threads: int, weights: np.ndarray | None = None) -> Ranked:
    """Rank a table, then merge each ordered column's ranks into at most `max_bins` bins of like weight."""
    ranked = rank_table(table, n_threads)
    if isinstance(table, Sparse):  # Its search reads only the nonzero cells, so bins would save nothing.
        return ranked
    ranks: Any = ranked.ranks
    shape = (ranks.n_columns, NARROW_RANKS)
    bins = ranking.Bins(
        ranks=ranks,
        order=ranked.order,
        first_row=np.zeros(shape, np.int64),
        last_row=np.zeros(shape, np.int64),
        weights=_NO_VALUES if weights is None else weights,
    )

    def coarsen(column: int) -> None:
        if not ranks.is_wide[column]:
            if ranks.n_values[column] <= max_bins:
                bins.first_row[column, ranks.narrow[column]] = np.arange(ranks.n_rows)
                bins.last_row[column] = bins.first_row[column]
                return
            ranks.wide[column] = ranks.narrow[column]
            ranked.order[column] = np.argsort(ranks.narrow[column], kind="stable")
        ranking.coarsen(bins, column, max_bins)

    threads.parallel_map(coarsen, np.flatnonzero(ranks.is_category == 0).tolist(), n_threads)
    if not ranks.is_wide.any():
        ranks = ranks.replace(wide=np.empty((ranks.n_columns, 0), np.uint32))
    return Ranked(table, ranks, np.empty((0, 0), np.uint32), bin_rows=(bins.first_row, bins.last_row))
