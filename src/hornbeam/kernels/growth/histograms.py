"""A column's statistics for each rank. No two ranks share a bin, so nothing is lost."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.ordering import narrow_column, rows_of
from hornbeam.kernels.growth.state import COUNT, NARROW_RANKS, SCALAR_WIDTH, SLOTS, WEIGHT, Focus, Worker
from hornbeam.kernels.growth.statistics import add_row, clear, weight_at, width_of
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.lanes import LANES, bits_of, load, spread, total, where
from hornbeam.kernels.runtime.machine import add_to_cells, count_bits, lowest_bit

GROUP = 4
_ROWS_FOR_PAIRS = 4000


@inline
def _fill_two_bins(w: Worker, f: Focus, low: int) -> None:
    """Sums kept in registers: in memory, each row would wait for the one before it."""
    keys, size, sums = w.scratch.keys, f.task[0].size, w.scratch.histogram[low * SCALAR_WIDTH :]
    n_above, weights, amounts = 0, spread(0.0), spread(0.0)
    for index in range(0, size, LANES):
        is_above = load(keys, index, size - index) > low
        n_above += count_bits(bits_of(is_above))
        amounts += where(is_above, load(f.amount, index, LANES), 0.0)
        weights += where(
            is_above, load(f.weight, index, LANES) if w.targets.is_weighted else spread(1.0), 0.0
        )
    add_to_cells(sums, SCALAR_WIDTH, (float(n_above), total(weights), total(amounts), 0.0))
    add_to_cells(
        sums,
        0,
        (float(size - n_above), f.total[WEIGHT] - total(weights), f.total[SLOTS] - total(amounts), 0.0),
    )


@step
def fill_from_keys(w: Worker, f: Focus, low: int, high: int) -> int:
    """Count the gathered keys into the scratch histogram, and list the bins in use. Returns how many."""
    s, width = w.scratch, width_of(w, f)
    keys, histogram, touched, present = s.keys, s.histogram, s.touched, s.present
    if w.scalar and w.rules.draws_cuts and high == low + 1 and not w.ranks.has_gaps[s.scan[0].column]:
        _fill_two_bins(w, f, low)
        present[0], present[1] = low, high
        return 2
    first_word = 0  # Held in a register, since a chain of writes to one word is slow.
    for position in range(f.task[0].size):
        key = keys[position]
        add_row(w, f, histogram, key * width, position)
        if high - low < 64:
            first_word |= 1 << (key - low)
        else:
            touched[(key - low) >> 6] |= 1 << ((key - low) & 63)
    touched[0] |= first_word
    n_present = 0
    for index in range(((high - low) >> 6) + 1):
        word, touched[index] = touched[index], 0
        while word:
            present[n_present] = low + (index << 6) + lowest_bit(word)
            n_present += 1
            word &= word - 1
    return n_present


@inline
def _counts_only(w: Worker) -> bool:
    """With one label and no weights, a bin's count and weight are the sum of its slots."""
    return w.one_label and not w.targets.is_weighted


@inline
def _count_row(w: Worker, f: Focus, histogram: Any, at: int, row: Any, is_brief: bool) -> None:
    position, slot, weight, amount = row
    if w.scalar and is_brief:
        add_to_cells(histogram, at, (1.0, amount))
    elif w.scalar:
        add_to_cells(histogram, at, (1.0, weight, amount, 0.0))
    elif is_brief:
        histogram[at + SLOTS + slot] += 1.0
    else:
        add_row(w, f, histogram, at, position)


@inline
def _count_rows(w: Worker, f: Focus, columns: Any, histograms: Any, is_brief: bool) -> None:
    rows, last = rows_of(w.arena, f), len(columns) - 1
    width = 2 if w.scalar and is_brief else width_of(w, f)
    a, b = narrow_column(w.ranks, columns[0]), narrow_column(w.ranks, columns[min(1, last)])
    c, d = narrow_column(w.ranks, columns[min(2, last)]), narrow_column(w.ranks, columns[last])
    into_a, into_b, into_c, into_d = histograms
    for position in range(len(rows)):
        # Read once, since the compiler must assume that a write to a histogram could change them.
        at, weight = rows[position], 1.0 if is_brief else weight_at(w, f, position)
        row = position, 0 if w.scalar else f.slot[position], weight, f.amount[position] if w.scalar else 0.0
        _count_row(w, f, into_a, a[at] * width, row, is_brief)
        if last >= 1:
            _count_row(w, f, into_b, b[at] * width, row, is_brief)
            if last >= 2:
                _count_row(w, f, into_c, c[at] * width, row, is_brief)
                if last >= 3:
                    _count_row(w, f, into_d, d[at] * width, row, is_brief)


@inline
def _fill_by_pairs(w: Worker, f: Focus, columns: Any, histograms: Any) -> None:
    """Without weights a bin needs only two sums, and half as large a histogram stays in the cache."""
    pairs, size = w.scratch.pairs, 2 * NARROW_RANKS
    clear(pairs, len(pairs))
    _count_rows(w, f, columns, (pairs, pairs[size:], pairs[2 * size :], pairs[3 * size :]), True)
    for member in range(len(columns)):
        column, sums = columns[member], pairs[member * size :]
        for rank in range(w.ranks.n_values[column] + w.ranks.has_gaps[column]):
            count = sums[2 * rank]
            add_to_cells(histograms[member], rank * SCALAR_WIDTH, (count, count, sums[2 * rank + 1], 0.0))


@step
def fill_group(w: Worker, f: Focus, columns: Any, histograms: Any) -> None:
    """Count up to four narrow columns in one pass: each row is read once, and repeats of a bin overlap."""
    if w.scalar and not w.targets.is_weighted and f.task[0].size > _ROWS_FOR_PAIRS:
        _fill_by_pairs(w, f, columns, histograms)
    elif _counts_only(w):
        _count_rows(w, f, columns, histograms, True)
    else:
        _count_rows(w, f, columns, histograms, False)


@step
def list_present(w: Worker, f: Focus, histogram: Any, n_bins: int) -> int:
    width, present, n_present = width_of(w, f), w.scratch.present, 0
    for rank in range(n_bins):
        sums = histogram[rank * width :]
        if _counts_only(w):
            count = 0.0
            for slot in range(SLOTS, width):
                count += sums[slot]
            sums[COUNT] = sums[WEIGHT] = count
        present[n_present] = rank
        n_present += sums[COUNT] > 0.0
    return n_present


@inline
def clear_present(w: Worker, f: Focus, histogram: Any, n_present: int) -> None:
    width, present = width_of(w, f), w.scratch.present
    first, stop = present[0] * width, (present[n_present - 1] + 1) * width
    if stop - first < 64 * n_present:  # One sweep is cheaper than a call for each bin.
        clear(histogram[first:], stop - first)
    else:
        for index in range(n_present):
            clear(histogram[present[index] * width :], width)
