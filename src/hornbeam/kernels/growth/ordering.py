"""A node's ranks in one column, and its rows put in their order."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.nonzeros import gather_nonzeros
from hornbeam.kernels.growth.state import Arena, Focus, Ranks, Scratch, Worker
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.lanes import LANES, bits_of, load, spread, store
from hornbeam.kernels.runtime.machine import bit_length, count_bits, shift_down

DIGIT_BITS = 11
_FEW_KEYS = 64


@inline
def rows_of(arena: Arena, f: Focus) -> Any:
    return arena.rows[f.task[0].start : f.task[0].start + f.task[0].size]


@inline
def list_of(arena: Arena, f: Focus, slot: int) -> Any:
    first = slot * arena.capacity + f.task[0].start
    return arena.lists[first : first + f.task[0].size]


@inline
def has_list(w: Worker, f: Focus, column: int) -> bool:
    return w.arena.list_of[column] >= 0 and f.task[0].size > w.rules.screened_rows


@inline
def narrow_column(ranks: Ranks, column: int) -> Any:
    return ranks.narrow[column * ranks.n_rows : (column + 1) * ranks.n_rows]


@inline
def wide_column(ranks: Ranks, column: int) -> Any:
    return ranks.wide[column * ranks.n_rows : (column + 1) * ranks.n_rows]


@inline
def fetch(target: Any, source: Any, indices: Any) -> None:
    """A loop that does nothing else has the most cache misses in flight."""
    for index in range(len(indices)):
        target[index] = source[indices[index]]


@inline
def _extremes(keys: Any, size: int) -> tuple[int, int]:
    low, high = 1 << 32, 0
    for position in range(size):
        low, high = min(low, keys[position]), max(high, keys[position])
    return low, high


@step
def gather_keys(ranks: Ranks, arena: Arena, f: Focus, column: int, keys: Any) -> tuple[int, int]:
    """Write the rank at each position, and return the least and the greatest."""
    rows = rows_of(arena, f)
    if ranks.is_sparse:
        if not gather_nonzeros(ranks, arena, f, column, keys):
            return ranks.zero_rank, ranks.zero_rank
    elif ranks.is_wide[column]:
        fetch(keys, wide_column(ranks, column), rows)
    else:
        fetch(keys, narrow_column(ranks, column), rows)
    return _extremes(keys, len(rows))


@step
def sort_keys(s: Scratch, keys: Any, low: int, high: int) -> None:
    """Sort `keys` stably into `sorted_keys`, with their positions in `order`."""
    order, sorted_keys, size = s.order, s.sorted_keys, len(keys)
    if size <= _FEW_KEYS:  # Counting the smaller keys has no branch to mispredict.
        unique = s.chunk
        for position in range(size):
            unique[position] = keys[position] * _FEW_KEYS + position
        store(unique, size, LANES, spread(math.inf))
        for position in range(size):
            place = 0
            for index in range(0, size, LANES):
                place += count_bits(bits_of(load(unique, index, LANES) < unique[position]))
            order[place], sorted_keys[place] = position, keys[position]
        return
    n_bits = max(bit_length(high - low), 1)
    widest = min(DIGIT_BITS, max(bit_length(size), 6))
    n_passes = (n_bits + widest - 1) // widest
    digit_bits = (n_bits + n_passes - 1) // n_passes
    mask, starts = (1 << digit_bits) - 1, s.digits
    source, source_order = keys, order
    for done in range(n_passes):
        is_home = (n_passes - done) & 1
        target, target_order = (sorted_keys, order) if is_home else (s.spill_keys, s.spill)
        shift = done * digit_bits
        for digit in range(mask + 1):
            starts[digit] = 0
        for index in range(size):
            starts[shift_down(source[index] - low, shift) & mask] += 1
        place = 0
        for digit in range(mask + 1):
            starts[digit], place = place, place + starts[digit]
        for index in range(size):
            key = source[index]
            digit = shift_down(key - low, shift) & mask
            place = starts[digit]
            starts[digit] = place + 1
            target[place], target_order[place] = key, source_order[index] if done else index
        source, source_order = target, target_order


@inline
def mix(seed: int, index: int) -> int:
    """A random non-negative integer that depends on nothing else (SplitMix64)."""
    z = seed + (index + 1) * -0x61C8864680B583EB
    z = (z ^ shift_down(z, 30)) * -0x40A7B892E31B1A47
    z = (z ^ shift_down(z, 27)) * -0x6B2FB644ECCEEE15
    return shift_down(z ^ shift_down(z, 31), 1)
