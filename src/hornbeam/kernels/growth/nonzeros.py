"""A node's nonzero cells in one column of a sparse table.

Where every column is searched, each node has its own entries in the arena. Where few are drawn, dealing
all of them would cost more than the search, so a node picks its rows out of the whole table's.
"""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.state import Arena, Focus, Ranks, Scratch
from hornbeam.kernels.routing import find_sorted
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.machine import pick

# Looking up one row's cell costs about as much as passing over this many of a column's.
_CELLS_PER_LOOKUP = 12


@step
def first_entry_from(arena: Arena, f: Focus, column: int) -> int:
    """The first of a sparse node's entries in this column or a later one."""
    low, high = f.task[0].first_entry, f.task[0].first_entry + f.task[0].n_entries
    while low < high:
        middle = (low + high) >> 1
        before = arena.entry_column[middle] < column
        low, high = pick(before, middle + 1, low), pick(before, high, middle)
    return low


@inline
def is_quicker_by_row(ranks: Ranks, arena: Arena, f: Focus, column: int) -> bool:
    starts = ranks.nonzeros.column_start
    return (
        len(arena.place_of_row) > 0
        and starts[column + 1] - starts[column] > _CELLS_PER_LOOKUP * f.task[0].size
    )


@inline
def pick_entries(ranks: Ranks, arena: Arena, f: Focus, s: Scratch, column: int) -> int:
    """List the positions in `order` and their ranks in `sorted_keys`. Returns how many there are."""
    cells, start, size, n_found = ranks.nonzeros, f.task[0].start, f.task[0].size, 0
    for entry in range(cells.column_start[column], cells.column_start[column + 1]):
        position = arena.place_of_row[cells.row[entry]] - start
        s.order[n_found], s.sorted_keys[n_found] = position, cells.rank[entry]
        n_found += (position >= 0) & (position < size)
    return n_found


@inline
def note_places(arena: Arena, f: Focus) -> None:
    """Other threads may read these meanwhile, but old and new alike lie outside their nodes."""
    for place in range(f.task[0].start, f.task[0].start + f.task[0].size):
        arena.place_of_row[arena.rows[place]] = place


@step
def gather_nonzeros(ranks: Ranks, arena: Arena, f: Focus, column: int, keys: Any) -> bool:
    """Write the rank at each position, or return False if they are known to be all zeros."""
    cells, start, size, is_picked = (
        ranks.nonzeros,
        f.task[0].start,
        f.task[0].size,
        len(arena.place_of_row) > 0,
    )
    if is_quicker_by_row(ranks, arena, f, column):
        for position in range(size):
            row = arena.rows[start + position]
            entry = find_sorted(cells.row_column, cells.row_start[row], cells.row_start[row + 1], column)
            keys[position] = pick(entry < 0, ranks.zero_rank, cells.row_rank[max(entry, 0)])
        return True
    if is_picked:
        first, stop = cells.column_start[column], cells.column_start[column + 1]
    else:
        first, stop = first_entry_from(arena, f, column), first_entry_from(arena, f, column + 1)
    for position in range(size if first < stop else 0):
        keys[position] = ranks.zero_rank
    for entry in range(first, stop):
        position = arena.place_of_row[cells.row[entry]] - start if is_picked else arena.entry_position[entry]
        if 0 <= position < size:
            keys[position] = (cells.rank if is_picked else arena.entry_rank)[entry]
    return first < stop
