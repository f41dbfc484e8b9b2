"""Columns of numbers turned into ranks, once for a whole fit."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.state import NARROW_RANKS, Arena, Nonzeros, Ranks
from hornbeam.kernels.runtime import F64, I32, I64, U8, U32, Struct, inline, kernel, step
from hornbeam.kernels.runtime.machine import bit_length, float_bits, shift_down

TABLE_BITS = 12
_GAP = 2**63 - 1
VACANT = -(2**63)


class Block(Struct):
    """Some columns as contiguous floats, with one thread's memory for ranking them."""

    ranks: Ranks
    order: U32
    values: F64
    columns: I64
    keys: I64
    table_key: I64
    table_code: U8
    distinct: I64
    recode: U8


@inline
def order_key(value: float) -> int:
    """An integer that orders as the float does, with both zeros equal and NaN last."""
    bits = float_bits(value)
    return _GAP if value != value else -(bits & _GAP) if bits < 0 else bits


@step
def _rank_by_hashing(block: Block, values: Any, column: int) -> bool:
    ranks, distinct, table_key, table_code = block.ranks, block.distinct, block.table_key, block.table_code
    codes, n_distinct = ranks.narrow[column * ranks.n_rows :], 0
    slots = distinct[NARROW_RANKS:]
    fits = True
    for row in range(len(values)):
        key = order_key(values[row])
        slot = shift_down((key ^ key >> 32) * -0x61C8864680B583EB, 64 - TABLE_BITS)
        while table_key[slot] != key and table_key[slot] != VACANT:
            slot = (slot + 1) & (len(table_key) - 1)
        if table_key[slot] != key:
            if n_distinct == NARROW_RANKS:
                fits = False
                break
            table_key[slot], table_code[slot] = key, n_distinct
            distinct[n_distinct], slots[n_distinct] = key, slot
            n_distinct += 1
        codes[row] = table_code[slot]
    for code in range(n_distinct):
        table_key[slots[code]] = VACANT
    if not fits:
        return False
    has_gaps = False
    for code in range(n_distinct):
        key, rank = distinct[code], 0
        for other in range(n_distinct):
            rank += distinct[other] < key
        block.recode[code] = rank
        has_gaps |= key == _GAP
    for row in range(len(values)):
        codes[row] = block.recode[codes[row]]
    ranks.n_values[column], ranks.has_gaps[column] = n_distinct - has_gaps, has_gaps
    return True


@kernel
def rank_narrow(block: Block, n_columns: int) -> None:
    """Rank the columns that have few distinct values, and mark the others as wide."""
    n_rows = block.ranks.n_rows
    for index in range(n_columns):
        column, values = block.columns[index], block.values[index * n_rows : (index + 1) * n_rows]
        block.ranks.is_wide[column] = not _rank_by_hashing(block, values, column)


@kernel
def pack_keys(block: Block, index: int) -> bool:
    """Pack each value's leading bits above its row, for NumPy to sort. Returns whether no bit was lost."""
    n_rows, keys = block.ranks.n_rows, block.keys
    values = block.values[index * n_rows :]
    least, most = _GAP, VACANT
    for row in range(n_rows):
        keys[row] = key = order_key(values[row])
        least, most = min(least, key), max(most, VACANT if key == _GAP else key)
    row_bits = bit_length(n_rows)
    shift = max(bit_length(most - least) + row_bits - 62, 0)
    lost = 0
    for row in range(n_rows):
        offset = keys[row] - least
        is_gap = keys[row] == _GAP
        lost |= 0 if is_gap else offset
        keys[row] = (1 << 62 if is_gap else shift_down(offset, shift) << row_bits) | row
    return lost & ((1 << shift) - 1) == 0


@kernel
def rank_sorted(block: Block, index: int, is_exact: bool) -> bool:
    """Rank a column from its sorted keys. Returns False if their leading bits ordered too little."""
    ranks, keys, column = block.ranks, block.keys, block.columns[index]
    n_rows, row_bits = ranks.n_rows, bit_length(ranks.n_rows)
    values, wide, order = (
        block.values[index * n_rows :],
        ranks.wide[column * n_rows :],
        block.order[column * n_rows :],
    )
    mask, budget = (1 << row_bits) - 1, 8 * n_rows
    for place in range(1, 0 if is_exact else n_rows):
        key = keys[place]
        while place and key ^ keys[place - 1] <= mask and values[key & mask] < values[keys[place - 1] & mask]:
            keys[place], keys[place - 1] = keys[place - 1], key
            place -= 1
            budget -= 1
        if budget < 0:
            return False
    rank, previous = 0, keys[0]
    for place in range(n_rows):
        key = keys[place]
        row = key & mask
        is_new = key ^ previous > mask
        if not is_exact and not is_new:
            is_new = order_key(values[row]) != order_key(values[previous & mask])
        rank += is_new
        wide[row], order[place], previous = rank, row, key
    has_gaps = math.isnan(values[previous & mask])
    ranks.n_values[column], ranks.has_gaps[column] = rank + 1 - has_gaps, has_gaps
    return True


class Selection(Struct):
    """Some of a table's rows: `position` is each row's place among them, or -1."""

    position: I32
    order: U32
    columns: I64


@kernel
def select_lists(chosen: Selection, arena: Arena, first: int, stop: int, size: int) -> None:
    n_rows = len(chosen.position)
    for index in range(first, stop):
        column = chosen.columns[index]
        order, target = chosen.order[column * n_rows :], arena.lists[arena.list_of[column] * arena.capacity :]
        n_kept, place = 0, 0
        while n_kept < size:
            target[n_kept] = position = chosen.position[order[place]]
            n_kept += position >= 0
            place += 1


class Bins(Struct):
    ranks: Ranks
    order: U32
    first_row: I64
    last_row: I64
    weights: F64
    """Empty if all rows weigh the same."""


@kernel
def coarsen(bins: Bins, column: int, max_bins: int) -> None:
    """Merge a column's ranks into narrow bins of like weight, noting each one's first and last row."""
    ranks, n_rows, gap = bins.ranks, bins.ranks.n_rows, bins.ranks.n_values[column]
    order, wide, narrow = (
        bins.order[column * n_rows :],
        ranks.wide[column * n_rows :],
        ranks.narrow[column * n_rows :],
    )
    first_row, last_row = bins.first_row[column * NARROW_RANKS :], bins.last_row[column * NARROW_RANKS :]
    n_known = n_rows
    while n_known and wide[order[n_known - 1]] == gap:
        n_known -= 1
    weights, total = bins.weights, 0.0 if len(bins.weights) else float(n_known)
    for place in range(n_known if len(weights) else 0):
        total += weights[order[place]]
    n_bins, previous, below, bin_end = 0, -1, 0.0, 0.0
    for place in range(n_known):
        row = order[place]
        rank = wide[row]
        if rank != previous and n_bins < max_bins and (below >= bin_end or gap - rank <= max_bins - n_bins):
            first_row[n_bins] = row
            bin_end = below + (total - below) / (max_bins - n_bins)
            n_bins += 1
        below += weights[row] if len(weights) else 1.0
        narrow[row], last_row[n_bins - 1], previous = n_bins - 1, row, rank
    for place in range(n_known, n_rows):
        narrow[order[place]] = n_bins
    ranks.n_values[column], ranks.is_wide[column] = n_bins, False


class Entries(Struct):
    by_value: U32
    row: I32
    next_place: I64


@kernel
def group_entries(entries: Entries, cells: Nonzeros) -> None:
    """Deal a sparse table's entries, taken in order of value, to their columns."""
    for index in range(len(entries.by_value)):
        entry = entries.by_value[index]
        column = cells.row_column[entry]
        place = entries.next_place[column]
        entries.next_place[column] = place + 1
        cells.column[place], cells.rank[place] = column, cells.row_rank[entry]
        cells.row[place] = entries.row[entry]
