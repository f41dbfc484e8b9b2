"""The best cut of an ordered column, from its rows in order or from its histogram."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.medians import scan_medians
from hornbeam.kernels.growth.ordering import rows_of, wide_column
from hornbeam.kernels.growth.prospects import bar_of, rate_cuts
from hornbeam.kernels.growth.state import (
    COUNT,
    ERROR,
    J48_RATIO,
    LEARNED,
    WEIGHT,
    Focus,
    Worker,
)
from hornbeam.kernels.growth.statistics import (
    add,
    add_row,
    assign,
    clear,
    consider,
    merit_of,
    width_of,
)
from hornbeam.kernels.runtime import inline, step, variants
from hornbeam.kernels.runtime.lanes import (
    LANES,
    bits_of,
    first_lanes,
    load,
)
from hornbeam.kernels.runtime.machine import four_floats, lowest_bit


@step
def set_aside_gaps(w: Worker, f: Focus) -> int:
    """With the gaps summed in `gaps`, settle which rows are split. Returns how many sides gaps may try."""
    s, rules, width = w.scratch, w.rules, width_of(w, f)
    scan, best, has_gaps = s.scan[0], s.best[0], s.gaps[COUNT] > 0
    assign(s.known, f.total, width)
    if has_gaps and rules.gaps != LEARNED:
        add(s.known, s.gaps, -1.0, width)
    best.saw_gaps, best.known_weight = has_gaps, s.known[WEIGHT]
    scan.base = merit_of(w, f, s.known) if s.known[WEIGHT] > 0.0 else 0.0
    scan.min_weight = max(rules.min_weight_cut, 0.0 if w.targets.is_weighted else rules.min_rows_leaf)
    if rules.choice == J48_RATIO and not w.ranks.is_category[scan.column]:
        tenth_of_a_class = 0.1 * s.known[WEIGHT] / rules.n_declared_classes
        scan.min_weight = max(min(tenth_of_a_class, 25.0 * rules.weight_unit) * (1 - 1e-9), scan.min_weight)
    return 2 if has_gaps and rules.gaps == LEARNED else 1


@inline
def start_side(w: Worker, f: Focus, left: Any, trial: int) -> None:
    """Gaps go right in trial 0 and left in trial 1."""
    w.scratch.scan[0].gap_side = 1 - trial
    clear(left, width_of(w, f))
    if trial:
        assign(left, w.scratch.gaps, width_of(w, f))


@inline
def _cut_after(w: Worker, f: Focus, order: Any, keys: Any, n_left: int, n_known: int) -> int:
    """The rank of the last row on the left, or -1 if the next row has it too."""
    # A kept list comes without keys. They are looked up only for the few cuts that are worth it.
    rows, ranks = rows_of(w.arena, f), keys if len(keys) else wide_column(w.ranks, w.scratch.scan[0].column)
    cut = ranks[n_left - 1 if len(keys) else rows[order[n_left - 1]]]
    return -1 if n_left < n_known and cut == ranks[n_left if len(keys) else rows[order[n_left]]] else cut


@inline
def _add_rows(w: Worker, f: Focus, sums: Any, order: Any) -> None:
    for index in range(len(order)):
        add_row(w, f, sums, 0, order[index])


@inline
def _scan_run(w: Worker, f: Focus, order: Any, keys: Any, first: int, stop: int, n_known: int) -> None:
    """Try the cut after each of the rows first:stop, with those before them summed in `passed`."""
    s, width, rules = w.scratch, width_of(w, f), w.rules
    left = four_floats() if w.scalar else s.left
    # J48 counts the cuts, so it must see them all.
    is_rated = w.scalar or (stop - first > 2 and rules.criterion != ERROR and rules.choice != J48_RATIO)
    n_blocks, floor = (stop - first + LANES - 1) // LANES, -math.inf
    if is_rated:
        n_blocks, peak = rate_cuts(w, f, order[first:stop], s.passed)
        floor = peak - 2.0 * f.now[0].slack
    # The peak comes first, and nearly always settles it. It does not if it parts two equal values.
    while n_blocks:
        assign(left, s.passed, width)
        n_moved = first
        for block in range(n_blocks):
            start, chosen = first + block * LANES, bits_of(first_lanes(stop - first - block * LANES))
            if is_rated:
                merits = load(s.spill_weight, block * LANES, LANES)
                start, chosen = (
                    first + s.spill_keys[block],
                    bits_of(merits >= max(floor, bar_of(w, f), -1e300)),
                )
            while chosen:
                n_left = start + lowest_bit(chosen) + 1
                chosen &= chosen - 1
                cut = _cut_after(w, f, order, keys, n_left, n_known)
                if cut >= 0:
                    _add_rows(w, f, left, order[n_moved:n_left])
                    n_moved = n_left
                    consider(w, f, left, s.known, cut)
        if bar_of(w, f) >= floor:
            return
        floor = -math.inf


@inline
def _scan_rows(w: Worker, f: Focus, order: Any, keys: Any, n_known: int, n_sides: int) -> None:
    s = w.scratch
    # A sparse column's zeros are not listed; they come in one lump, after the negative values.
    has_zeros, n_negative = len(order) < f.task[0].size, 0
    while has_zeros and n_negative < n_known and keys[n_negative] < w.ranks.zero_rank:
        n_negative += 1
    for trial in range(n_sides):
        start_side(w, f, s.passed, trial)
        # After the last value there is a cut only if the gaps are on its right.
        first, last = 0, n_known - (n_sides - trial < 2)
        for run in range(1 + has_zeros):
            if run:
                _add_rows(w, f, s.passed, order[:n_negative])
                add(s.passed, s.zeros, 1.0, width_of(w, f))
                consider(w, f, s.passed, s.known, w.ranks.zero_rank)
            stop = n_negative if has_zeros and not run else last
            if first < stop:
                _scan_run(w, f, order, keys, first, stop, n_known)
            first = n_negative


@inline
def _scan_rows_by_medians(w: Worker, f: Focus, order: Any, keys: Any, n_known: int, n_sides: int) -> None:
    if len(keys) == 0:
        keys, ranks = w.scratch.sorted_keys, wide_column(w.ranks, w.scratch.scan[0].column)
        for index in range(len(order)):
            keys[index] = ranks[rows_of(w.arena, f)[order[index]]]
    scan_medians(w, f, order, keys, n_known, n_sides)


_scan_sorted = variants(lambda worker: _scan_rows_by_medians if worker.median else _scan_rows)


@step
def search_sorted(w: Worker, f: Focus, order: Any, keys: Any) -> None:
    """`order` lists positions by rank and `keys`, unless it is empty, their ranks."""
    s, width, column, n_known = w.scratch, width_of(w, f), w.scratch.scan[0].column, len(order)
    clear(s.gaps, width)
    if w.ranks.has_gaps[column]:
        gap, rows = w.ranks.n_values[column], rows_of(w.arena, f)
        ranks = keys if len(keys) else wide_column(w.ranks, column)
        high, n_known = n_known, 0
        while n_known < high:
            middle = (n_known + high) >> 1
            if ranks[middle if len(keys) else rows[order[middle]]] < gap:
                n_known = middle + 1
            else:
                high = middle
        _add_rows(w, f, s.gaps, order[n_known:])
    if len(order) < f.task[0].size:
        clear(s.zeros, width)
        _add_rows(w, f, s.zeros, order)
        for cell in range(width):
            s.zeros[cell] = f.total[cell] - s.zeros[cell]
    _scan_sorted(w, f, order, keys, n_known, set_aside_gaps(w, f))


@step
def scan_bins(w: Worker, f: Focus, histogram: Any, bins: Any, n_sides: int) -> None:
    """Try the cut after each of `bins`, numbering the cuts by their place in that list."""
    width = width_of(w, f)
    left = four_floats() if w.scalar else w.scratch.left
    for trial in range(n_sides):
        start_side(w, f, left, trial)
        for index in range(len(bins) - 2 + n_sides):
            add(left, histogram[bins[index] * width :], 1.0, width)
            consider(w, f, left, w.scratch.known, index)
