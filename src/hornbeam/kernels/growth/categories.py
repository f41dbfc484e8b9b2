"""The best split of a category, from its histogram. The side of each level is left in `best_side`."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.formulas import xlogx
from hornbeam.kernels.growth.cuts import scan_bins
from hornbeam.kernels.growth.medians import consider_by_medians, loss_of_side, scan_medians
from hornbeam.kernels.growth.ordering import sort_keys
from hornbeam.kernels.growth.state import (
    COUNT,
    J48_RATIO,
    MULTIWAY,
    ONE_VS_REST,
    POISSON,
    SLOTS,
    WEIGHT,
    Focus,
    Worker,
)
from hornbeam.kernels.growth.statistics import add, clear, consider, merit_of, width_of
from hornbeam.kernels.routing import NO_BRANCH
from hornbeam.kernels.runtime import inline, step, variants
from hornbeam.kernels.runtime.machine import float_bits, lowest_bit

FEW_LEVELS = 10
_CLASSES_TRIED = 8
_REFINEMENTS = 4
_NEITHER = 2
_LEAST_KEY = (1023 - 200) << 23  # Keys span 2^-200 to 2^56; targets are scaled to below 1.

_consider_sides = variants(lambda worker: consider_by_medians if worker.median else consider)


@step
def _try_sides(w: Worker, f: Focus, levels: Any) -> None:
    """Try the split that `level_side` describes, whose left side is summed in `left`."""
    s = w.scratch
    s.best[0].cut, was_found = -1, s.best[0].cut
    _consider_sides(w, f, s.left, s.known, 0)
    if s.best[0].cut < 0:
        s.best[0].cut = was_found
    elif w.rules.categories != ONE_VS_REST:
        for index in range(len(levels)):
            s.best_side[levels[index]] = s.level_side[levels[index]]


@inline
def _move(w: Worker, f: Focus, histogram: Any, level: int) -> None:
    s, width = w.scratch, width_of(w, f)
    s.level_side[level] = 1 - s.level_side[level]
    add(s.left, histogram[level * width :], 1.0 - 2.0 * s.level_side[level], width)


@step
def _try_every_subset(w: Worker, f: Focus, histogram: Any, levels: Any) -> None:
    # In Gray-code order each subset differs from the last by one level.
    for subset in range(1, 1 << (len(levels) - 1)):
        _move(w, f, histogram, levels[lowest_bit(subset)])
        _try_sides(w, f, levels)


@step
def _try_each_level(w: Worker, f: Focus, histogram: Any, levels: Any, has_gap_level: bool) -> None:
    s, n_known, chosen, with_gaps = w.scratch, len(levels) - has_gap_level, -1, False
    gap = levels[len(levels) - 1]
    for index in range(len(levels)):
        _move(w, f, histogram, levels[index])
        for trial in range(2 if has_gap_level and index < n_known else 1):
            if trial:
                _move(w, f, histogram, gap)
            before = s.best[0].gain
            _try_sides(w, f, levels)
            if s.best[0].gain > before:
                chosen, with_gaps = index, trial == 1
            if trial:
                _move(w, f, histogram, gap)
        s.level_side[levels[index]] = 1
        clear(s.left, width_of(w, f))
    for index in range(len(levels)):
        s.best_side[levels[index]] = 0 if index == chosen or (with_gaps and index == n_known) else 1


@inline
def _scan_levels(w: Worker, f: Focus, histogram: Any, ordering: Any) -> None:
    scan_bins(w, f, histogram, ordering, 1)


@inline
def _scan_rows_by_level(w: Worker, f: Focus, histogram: Any, ordering: Any) -> None:
    s, size = w.scratch, f.task[0].size
    s.level_score[w.ranks.n_values[s.scan[0].column]] = len(ordering)  # Gaps that are no level come last.
    for index in range(len(ordering)):
        s.level_score[ordering[index]] = index
    for position in range(size):
        s.keys[position] = int(s.level_score[s.keys[position]])
    sort_keys(s, s.keys[:size], 0, len(ordering))
    scan_medians(w, f, s.order[:size], s.sorted_keys, int(s.known[COUNT]), 1)


_scan_ordering = variants(lambda worker: _scan_rows_by_level if worker.median else _scan_levels)


@inline
def _coarse_key(mean: float) -> int:
    """32 bits that order as a centred mean does, to seven digits. No best cut parts means that close."""
    magnitude = min(max((float_bits(abs(mean)) + (1 << 28) >> 29) - _LEAST_KEY, 0), (1 << 31) - 1)
    return (1 << 31) + (-magnitude if mean < 0.0 else magnitude)


@step
def _try_direction(w: Worker, f: Focus, histogram: Any, levels: Any, first: int, stop: int) -> bool:
    """Order the levels by their means along the direction in `zeros`, and try each cut of that order."""
    s, width, ordering = w.scratch, width_of(w, f), w.scratch.ordering[: len(levels)]
    low, high, centre = 1 << 32, 0, 0.0
    for slot in range(first, stop):
        centre += s.zeros[slot] * s.known[slot] / s.known[WEIGHT]
    for index in range(len(levels)):
        sums, score = histogram[levels[index] * width :], 0.0
        for slot in range(first, stop):
            score += s.zeros[slot] * sums[slot]
        ordering[index] = key = _coarse_key(score / sums[WEIGHT] - centre)
        low, high = min(low, key), max(high, key)
    sort_keys(s, ordering, low, high)
    for index in range(len(levels)):
        ordering[index] = levels[s.order[index]]
    s.best[0].cut, was_found = -1, s.best[0].cut
    _scan_ordering(w, f, histogram, ordering)
    if s.best[0].cut < 0:
        s.best[0].cut = was_found
        return False
    for index in range(len(levels)):
        s.best_side[ordering[index]] = index > s.best[0].cut
    return True


@step
def _try_many_directions(w: Worker, f: Focus, histogram: Any, levels: Any) -> None:
    """Start from each of the commonest classes, then follow the line between the best split's two means."""
    s, width, ceiling, last = w.scratch, width_of(w, f), math.inf, -1
    for _ in range(min(width - SLOTS, _CLASSES_TRIED)):
        slot = -1
        for other in range(SLOTS, width):
            is_untried = s.known[other] < ceiling or (s.known[other] == ceiling and other > last)
            if is_untried and (slot < 0 or s.known[other] > s.known[slot]):
                slot = other
        if slot < 0:
            break
        s.zeros[slot], ceiling, last = 1.0, s.known[slot], slot
        _try_direction(w, f, histogram, levels, slot, slot + 1)
    for _ in range(_REFINEMENTS if s.best[0].cut >= 0 else 0):
        clear(s.zeros, width)
        for index in range(len(levels)):
            if s.best_side[levels[index]]:
                add(s.zeros, histogram[levels[index] * width :], 1.0, width)
        add(s.zeros, s.known, -s.zeros[WEIGHT] / s.known[WEIGHT], width)
        if not _try_direction(w, f, histogram, levels, SLOTS, width):
            break


@step
def _try_branch_per_level(w: Worker, f: Focus, histogram: Any, levels: Any) -> None:
    s, width, rules, table = w.scratch, width_of(w, f), w.rules, w.targets.xlogx
    gain, n_large = -s.scan[0].base, 0
    split_loss = xlogx(f.total[WEIGHT], table) - xlogx(s.gaps[WEIGHT], table)
    for index in range(len(levels)):
        sums = histogram[levels[index] * width :]
        if sums[WEIGHT] > 0.0:
            gain += merit_of(w, f, sums)
        split_loss -= xlogx(sums[WEIGHT], table)
        n_large += sums[COUNT] >= rules.min_rows_leaf and sums[WEIGHT] >= rules.min_weight_leaf
    if n_large >= (2 if rules.choice == J48_RATIO else len(levels)):
        s.best[0].gain, s.best[0].cut, s.best[0].split_loss = gain, 0, split_loss


@inline
def _no_base(w: Worker, f: Focus, levels: Any) -> None:
    pass


@inline
def _median_base(w: Worker, f: Focus, levels: Any) -> None:
    w.scratch.scan[0].base = loss_of_side(w, f, w.scratch.known[WEIGHT], 1)


_set_base = variants(lambda worker: _median_base if worker.median else _no_base)


@inline
def _order_suffices(w: Worker, f: Focus, histogram: Any, levels: Any) -> bool:
    """With one mean per level, the best subset is a cut of their order, unless a size limit rules it out."""
    if w.median or not (w.scalar or f.now[0].width - SLOTS == (2 if w.one_label else 1)):
        return False
    if w.rules.exact_subsets and len(levels) <= FEW_LEVELS:
        for index in range(len(levels)):
            sums = histogram[levels[index] * width_of(w, f) :]
            if sums[COUNT] < w.rules.min_rows_leaf or sums[WEIGHT] < w.rules.min_weight_leaf:
                return False
            if w.rules.criterion == POISSON and sums[SLOTS] <= 0.0:
                return False
    return True


@step
def search_levels(w: Worker, f: Focus, histogram: Any, levels: Any, has_gap_level: bool) -> None:
    """`levels` are those present; where gaps take a learned side, they count as the last level."""
    s, rules, best = w.scratch, w.rules, w.scratch.best[0]
    if len(levels) < 2:
        return
    if not w.scalar and rules.categories == MULTIWAY:
        _try_branch_per_level(w, f, histogram, levels)
        return
    s.level_side[w.ranks.n_values[s.scan[0].column]] = _NEITHER
    for index in range(len(levels)):
        s.level_side[levels[index]] = 1
    clear(s.left, width_of(w, f))
    _set_base(w, f, levels)
    is_ordered = _order_suffices(w, f, histogram, levels)
    if rules.categories == ONE_VS_REST:
        _try_each_level(w, f, histogram, levels, has_gap_level)
    elif not is_ordered and len(levels) <= FEW_LEVELS:
        _try_every_subset(w, f, histogram, levels)
    elif is_ordered or w.scalar:
        s.zeros[SLOTS] = 1.0
        _try_direction(w, f, histogram, levels, SLOTS, SLOTS + 1)
    else:
        _try_many_directions(w, f, histogram, levels)
    if rules.has_many_levels[s.scan[0].column] and best.cut >= 0:
        # What this many levels would gain if they were dealt to the rows at random.
        best.gain -= (len(levels) - 1) * f.now[0].loss / (f.total[COUNT] - 1.0)
        if best.gain <= f.now[0].tolerance:
            best.cut = -1


@step
def record_levels(w: Worker, node: Any, levels: Any, gap: int) -> None:
    """Store the sides in `best_side`, turned so that the first level goes left."""
    s, store, ledger = w.scratch, w.store, w.scratch.ledger[0]
    n_known = len(levels) - (levels[len(levels) - 1] == gap)
    n_right = 0
    for index in range(n_known):
        n_right += s.best_side[levels[index]]
    parts_gaps = n_right == 0 or n_right == n_known
    is_single = w.rules.categories == ONE_VS_REST and not parts_gaps
    turn = 0 if is_single else s.best_side[levels[0]]
    node.first_level, node.n_levels = ledger.next_level, 0
    for index in range(n_known):
        side = s.best_side[levels[index]] ^ turn
        if side == 0 or not is_single:
            store.level_code[ledger.next_level], store.level_branch[ledger.next_level] = levels[index], side
            ledger.next_level += 1
            node.n_levels += 1
    node.others = 1 if is_single else 0 if parts_gaps else NO_BRANCH
    s.best[0].gap_branch = s.best_side[gap] ^ turn
    if turn:
        s.best[0].left_weight = s.best[0].known_weight - s.best[0].left_weight
