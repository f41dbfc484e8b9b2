"""A column's statistics for each rank. No two ranks share a bin, so nothing is lost."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.ordering import narrow_column, rows_of
from hornbeam.kernels.growth.state import COUNT, SCALAR_WIDTH, SLOTS, WEIGHT, Focus, Worker
from hornbeam.kernels.growth.statistics import add_row, clear, width_of
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.lanes import LANES, bits_of, load, spread, total, where
from hornbeam.kernels.runtime.machine import add_three, count_bits, lowest_bit

GROUP = 4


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
    add_three(sums, SCALAR_WIDTH, n_above, total(weights), total(amounts))
    add_three(sums, 0, size - n_above, f.total[WEIGHT] - total(weights), f.total[SLOTS] - total(amounts))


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


@step
def fill_group(w: Worker, f: Focus, columns: Any, histograms: Any) -> None:
    """Count four narrow columns in one pass: each row is read once, and repeats of a bin overlap."""
    rows, width = rows_of(w.arena, f), width_of(w, f)
    a, b = narrow_column(w.ranks, columns[0]), narrow_column(w.ranks, columns[1])
    c, d = narrow_column(w.ranks, columns[2]), narrow_column(w.ranks, columns[3])
    into_a, into_b, into_c, into_d = histograms
    if _counts_only(w):
        for position in range(len(rows)):
            row, slot = rows[position], SLOTS + f.slot[position]
            at_a, at_b, at_c, at_d = a[row] * width, b[row] * width, c[row] * width, d[row] * width
            into_a[at_a + slot] += 1.0
            into_b[at_b + slot] += 1.0
            into_c[at_c + slot] += 1.0
            into_d[at_d + slot] += 1.0
        return
    for position in range(len(rows)):
        row = rows[position]
        at_a, at_b, at_c, at_d = a[row] * width, b[row] * width, c[row] * width, d[row] * width
        add_row(w, f, into_a, at_a, position)
        add_row(w, f, into_b, at_b, position)
        add_row(w, f, into_c, at_c, position)
        add_row(w, f, into_d, at_d, position)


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
