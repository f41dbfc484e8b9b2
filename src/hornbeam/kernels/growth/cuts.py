"""The best cut of an ordered column, from its rows in order or from its histogram."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.formulas import add_term, merit, xlogx
from hornbeam.kernels.growth.medians import scan_medians
from hornbeam.kernels.growth.ordering import rows_of, wide_column
from hornbeam.kernels.growth.state import (
    COUNT,
    ENTROPY,
    J48_RATIO,
    LEARNED,
    SLOTS,
    SQUARES,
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
    outputs_of,
    weight_at,
    width_of,
)
from hornbeam.kernels.runtime import inline, step, variants
from hornbeam.kernels.runtime.lanes import (
    LANES,
    bits_of,
    first_lanes,
    gather,
    greatest,
    lane_of,
    load,
    mask_of,
    running_sum,
    spread,
    where,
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
    scan.min_weight = rules.min_weight_cut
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
def _bar(w: Worker, f: Focus) -> float:
    """The merit that the two sides must reach before a cut is worth a closer look."""
    return w.scratch.best[0].gain + w.scratch.scan[0].base - f.now[0].slack


@inline
def _advance_scalar(w: Worker, f: Focus, order: Any, first: int, stop: int, left: Any) -> int:
    """Move rows to the left until a cut there might be the best, and return how many have moved."""
    known, amounts = w.scratch.known, f.amount
    total_weight, mean = known[WEIGHT], known[SLOTS] / known[WEIGHT]
    bar = (_bar(w, f) - known[SLOTS] * mean) / total_weight
    weight, total, index = left[WEIGHT], left[SLOTS], first
    while index < stop:
        position = order[index]
        index += 1
        weight += weight_at(w, f, position)
        total += amounts[position]
        excess = total - weight * mean
        if excess * excess >= bar * weight * (total_weight - weight):
            break
    left[COUNT] += index - first
    left[WEIGHT], left[SLOTS] = weight, total
    return index


@inline
def _advance_by(criterion: int, w: Worker, f: Focus, order: Any, first: int, stop: int, left: Any) -> int:
    # A row changes one term for each output, so the sums of terms are updated and not formed again.
    known, scan, table, n_outputs = w.scratch.known, w.scratch.scan[0], w.targets.xlogx, outputs_of(w)
    left_terms, right_terms, weight, bar = scan.left_terms, scan.right_terms, left[WEIGHT], _bar(w, f)
    total_weight, index = known[WEIGHT], first
    drift = f.now[0].slack * total_weight if w.targets.is_weighted or not w.one_label else 0.0
    while index < stop:
        position = order[index]
        index += 1
        row_weight = weight_at(w, f, position)
        weight += row_weight
        for cell in range(position * n_outputs, (position + 1) * n_outputs):
            slot, amount = SLOTS + f.slot[cell], row_weight if w.one_label else f.amount[cell]
            here, there = left[slot], known[slot] - left[slot]
            left[slot] = here + amount
            if criterion == SQUARES:
                left_terms += amount * (2.0 * here + amount)
                right_terms += amount * (amount - 2.0 * there)
            else:
                left_terms += xlogx(here + amount, table) - xlogx(here, table)
                right_terms += xlogx(there - amount, table) - xlogx(there, table)
        rest = total_weight - weight
        if criterion == SQUARES:
            if left_terms * rest + (right_terms + drift) * weight >= bar * weight * rest:
                break
        elif (
            merit(ENTROPY, left_terms, weight, n_outputs, table)
            + merit(ENTROPY, right_terms, rest, n_outputs, table)
            >= bar
        ):
            break
    left[COUNT] += index - first
    scan.left_terms, scan.right_terms, left[WEIGHT] = left_terms, right_terms, weight
    return index


@inline
def _advance_vector(w: Worker, f: Focus, order: Any, first: int, stop: int, left: Any) -> int:
    criterion, scan, known = w.rules.criterion, w.scratch.scan[0], w.scratch.known
    if criterion > ENTROPY or w.rules.choice == J48_RATIO:  # J48 counts the cuts, so it sees them all.
        add_row(w, f, left, 0, order[first])
        return first + 1
    if math.isnan(scan.left_terms):
        left_terms = right_terms = 0.0
        for slot in range(SLOTS, f.now[0].width):
            left_terms = add_term(criterion, left_terms, left[slot], 1.0, w.targets.xlogx)
            right_terms = add_term(criterion, right_terms, known[slot] - left[slot], 1.0, w.targets.xlogx)
        scan.left_terms, scan.right_terms = left_terms, right_terms
    if criterion == SQUARES:
        return _advance_by(SQUARES, w, f, order, first, stop, left)
    return _advance_by(ENTROPY, w, f, order, first, stop, left)


_advance = variants(lambda worker: _advance_scalar if worker.scalar else _advance_vector)


@inline
def _cut_after(w: Worker, f: Focus, order: Any, keys: Any, n_left: int, n_known: int) -> int:
    """The rank of the last row on the left, or -1 if the next row has it too."""
    # A kept list comes without keys. They are looked up only for the few cuts that are worth it.
    rows, ranks = rows_of(w.arena, f), keys if len(keys) else wide_column(w.ranks, w.scratch.scan[0].column)
    cut = ranks[n_left - 1 if len(keys) else rows[order[n_left - 1]]]
    return -1 if n_left < n_known and cut == ranks[n_left if len(keys) else rows[order[n_left]]] else cut


@inline
def _try_peak(w: Worker, f: Focus, order: Any, keys: Any, n_known: int, start: Any, n_cuts: int) -> bool:
    """Score all cuts, eight at a time and heedless of ties, and try the best. Returns whether that is all."""
    known, counts = w.scratch.known, running_sum(spread(1.0))
    mean, least = known[SLOTS] / known[WEIGHT], w.scratch.scan[0].min_weight
    least = max(least, 0.0 if w.targets.is_weighted else w.rules.min_rows_leaf)
    weight, total = start[WEIGHT], start[SLOTS]
    best = second = spread(-math.inf)
    best_weight = best_sum = best_count = counts
    for index in range(0, n_cuts, LANES):
        positions = load(order, index, n_cuts - index)
        sums = total + running_sum(gather(f.amount, positions, LANES))
        weights = start[WEIGHT] + counts
        if w.targets.is_weighted:
            weights = weight + running_sum(gather(f.weight, positions, LANES))
            weight = lane_of(weights, LANES - 1)
        total, excess, rest = lane_of(sums, LANES - 1), sums - weights * mean, known[WEIGHT] - weights
        is_cut = first_lanes(n_cuts - index) & (weights >= least) & (rest >= least)
        scores = where(is_cut, excess * excess / (weights * rest), -math.inf)
        is_best = scores > best
        second = where(is_best, best, where(scores > second, scores, second))
        best, best_count = where(is_best, scores, best), where(is_best, counts, best_count)
        best_weight, best_sum = where(is_best, weights, best_weight), where(is_best, sums, best_sum)
        counts += LANES
    peak = greatest(best)
    if peak == -math.inf or peak * known[WEIGHT] + known[SLOTS] * mean < _bar(w, f):
        return True
    lane, left = lowest_bit(bits_of(best == peak)), four_floats()
    n_left = int(lane_of(best_count, lane))
    left[COUNT], left[WEIGHT], left[SLOTS] = (
        start[COUNT] + n_left,
        lane_of(best_weight, lane),
        lane_of(best_sum, lane),
    )
    cut = _cut_after(w, f, order, keys, n_left, n_known)
    if cut >= 0:
        consider(w, f, left, known, cut)
    return greatest(where(mask_of(1 << lane), second, best)) * known[WEIGHT] + known[SLOTS] * mean < _bar(
        w, f
    )


@inline
def _no_peak(w: Worker, f: Focus, order: Any, keys: Any, n_known: int, start: Any, n_cuts: int) -> bool:
    return False


_is_settled_by_peak = variants(lambda worker: _try_peak if worker.scalar else _no_peak)


@inline
def _scan_rows(w: Worker, f: Focus, order: Any, keys: Any, n_known: int, n_sides: int) -> None:
    s, width = w.scratch, width_of(w, f)
    left = four_floats() if w.scalar else s.left
    # A sparse column's zeros are not listed; they come in one lump, after the negative values.
    n_zeros, n_negative = f.task[0].size - len(order), 0
    if n_zeros:
        while n_negative < n_known and keys[n_negative] < w.ranks.zero_rank:
            n_negative += 1
    for trial in range(n_sides):
        start_side(w, f, left, trial)
        n_cuts = n_known - 1 + (n_sides - trial == 2)
        if n_zeros == 0 and _is_settled_by_peak(w, f, order, keys, n_known, left, n_cuts):
            continue
        s.scan[0].left_terms = math.nan
        index, zeros_wait = 0, n_zeros > 0
        while index < n_known or zeros_wait:
            if zeros_wait and index == n_negative:
                add(left, s.zeros, 1.0, width)
                cut, zeros_wait, s.scan[0].left_terms = w.ranks.zero_rank, False, math.nan
            else:
                index = _advance(w, f, order, index, n_negative if zeros_wait else n_known, left)
                if index == n_known and n_sides == 1 and not zeros_wait:
                    break
                cut = _cut_after(w, f, order, keys, index, n_known)
                if cut < 0:
                    continue
            consider(w, f, left, s.known, cut)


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
        for index in range(n_known, len(order)):
            add_row(w, f, s.gaps, 0, order[index])
    if len(order) < f.task[0].size:
        clear(s.zeros, width)
        for index in range(len(order)):
            add_row(w, f, s.zeros, 0, order[index])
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
