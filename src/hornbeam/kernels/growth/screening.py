"""A bound on every column's gain in a small node, eight columns at a time.

Most nodes of a full tree hold a few rows, and there a search spends its time on mispredicted branches.
Comparing every row with every other has none. Only the columns that might win are then searched.
"""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.columns import search_column
from hornbeam.kernels.growth.ordering import narrow_column, rows_of, wide_column
from hornbeam.kernels.growth.state import LEARNED, NO_GAIN, SCREENED_ROWS, SLOTS, WEIGHT, Focus, Worker
from hornbeam.kernels.growth.statistics import merit_of, weight_at
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.lanes import (
    LANES,
    bits_of,
    first_lanes,
    greatest,
    load,
    mask_of,
    spread,
    store,
    where,
)
from hornbeam.kernels.runtime.machine import lowest_bit


@inline
def _line_up(w: Worker, f: Focus) -> None:
    """Copy the node's rows, those of each class together."""
    s, rows, ends = w.scratch, rows_of(w.arena, f), w.scratch.digits
    if not w.scalar:
        for slot in range(f.now[0].width - SLOTS + 1):
            ends[slot] = 0
        for position in range(len(rows)):
            ends[f.slot[position] + 1] += 1
        for slot in range(f.now[0].width - SLOTS):
            ends[slot + 1] += ends[slot]
    for position in range(len(rows)):
        line = position
        if not w.scalar:
            line = ends[f.slot[position]]
            ends[f.slot[position]] = line + 1
        s.line_row[line], s.line_weight[line] = rows[position], weight_at(w, f, position)


@inline
def _fill_lane(keys: Any, ranks: Any, rows: Any, gap: int) -> None:
    for line in range(len(rows)):
        keys[line * LANES] = ranks[rows[line]] - gap


@inline
def _keys_at(w: Worker, line: int) -> Any:
    return load(w.scratch.line_keys, line * LANES, LANES)


@inline
def _best_merits(w: Worker, f: Focus, size: int, min_weight: Any, n_ranks: int) -> Any:
    """The merit of each lane's best cut. The cuts are at each row, or at each rank if those are fewer."""
    s, total, best = w.scratch, f.total, spread(NO_GAIN)
    highest = best
    for line in range(size):
        highest = where(_keys_at(w, line) > highest, _keys_at(w, line), highest)
    for pivot in range(min(size, n_ranks)):
        cut, line = spread(-1.0 - pivot) if n_ranks < size else _keys_at(w, pivot), 0
        weight = left_terms = right_terms = spread(0.0)
        for slot in range(1 if w.scalar else f.now[0].width - SLOTS):
            left, stop = spread(0.0), size if w.scalar else s.digits[slot]
            while line < stop:
                is_left = _keys_at(w, line) <= cut
                left = where(is_left, left + (f.amount[line] if w.scalar else s.line_weight[line]), left)
                if w.scalar:
                    weight = where(is_left, weight + s.line_weight[line], weight)
                line += 1
            right = total[SLOTS + slot] - left
            left_terms, right_terms = left_terms + left * left, right_terms + right * right
            if not w.scalar:
                weight += left
        rest = total[WEIGHT] - weight
        merit = (left_terms * rest + right_terms * weight) / (weight * rest)
        best = where(
            (merit > best) & (cut < highest) & (weight >= min_weight) & (rest >= min_weight), merit, best
        )
    return best


@inline
def _order_levels(w: Worker, f: Focus, size: int, is_category: Any) -> None:
    """Put each level's mean in its place: the best subset is a cut of those."""
    s = w.scratch
    for pivot in range(size):
        level = _keys_at(w, pivot)
        weight = amount = spread(0.0)
        for line in range(size):
            is_same = _keys_at(w, line) == level
            weight = where(is_same, weight + s.line_weight[line], weight)
            amount = where(is_same, amount + f.amount[line], amount)
        store(s.line_keys, (SCREENED_ROWS + pivot) * LANES, LANES, where(is_category, amount / weight, level))
    for line in range(size):
        store(s.line_keys, line * LANES, LANES, _keys_at(w, SCREENED_ROWS + line))


@step
def _bound_gains(w: Worker, f: Focus, first: int, count: int) -> None:
    """Bound the gains of up to eight candidates; infinity where nothing is known."""
    s, ranks, rules, size = w.scratch, w.ranks, w.rules, f.task[0].size
    categories = gapped = n_ranks = 0
    for lane in range(count):
        column, keys = f.candidates[first + lane], s.line_keys[lane:]
        # Ranks are counted back from the gap's, which is thus 0.
        if ranks.is_wide[column]:
            _fill_lane(keys, wide_column(ranks, column), s.line_row[:size], ranks.n_values[column])
        else:
            _fill_lane(keys, narrow_column(ranks, column), s.line_row[:size], ranks.n_values[column])
        categories |= ranks.is_category[column] << lane
        gapped |= ranks.has_gaps[column] << lane
        n_ranks = max(n_ranks, ranks.n_values[column])
    if gapped:
        gapped = 0
        for line in range(size):
            gapped |= bits_of((_keys_at(w, line) == 0.0) & first_lanes(count))
    if w.scalar and categories:
        _order_levels(w, f, size, mask_of(categories))
        n_ranks = size
    # A size limit can rule out every cut of the levels' order and still allow some other subset.
    least = max(rules.min_weight_cut, 0.0 if w.targets.is_weighted else rules.min_rows_leaf)
    min_weight, merits = where(mask_of(categories), 1e-300, least), spread(NO_GAIN)
    for trial in range(2 if gapped & ~categories and rules.gaps == LEARNED else 1):
        for line in range(size * trial):
            is_gap = (_keys_at(w, line) == 0.0) & mask_of(~categories)
            store(s.line_keys, line * LANES, LANES, where(is_gap, NO_GAIN, _keys_at(w, line)))
        found = _best_merits(w, f, size, min_weight, n_ranks)
        merits = where(found > merits, found, merits)
    gains = merits - merit_of(w, f, f.total)
    gains = where(mask_of(categories) & (gains < 0.0), 0.0, gains)
    unknown = (0 if w.scalar else categories) | (0 if rules.gaps == LEARNED else gapped)
    gains = where(mask_of(unknown), math.inf, gains)
    store(s.bounds, first, LANES, where(first_lanes(count), gains, NO_GAIN))


@inline
def _might_win(f: Focus, gain: float, index: int, winner: int) -> bool:
    """As in a full search, the first candidate wins a tie."""
    best, tolerance = f.results[winner].gain if winner >= 0 else NO_GAIN, f.now[0].tolerance
    return gain > best + tolerance or (index < winner and gain >= best - tolerance)


@inline
def _challenge(w: Worker, f: Focus, index: int, winner: int) -> int:
    if not _might_win(f, w.scratch.bounds[index], index, winner):
        return winner
    search_column(w, f, index)
    return index if _might_win(f, f.results[index].gain, index, winner) else winner


@step
def search_screened(w: Worker, f: Focus, first: int, stop: int) -> int:
    """The candidate with the best split, or -1."""
    now, bounds, winner = f.now[0], w.scratch.bounds, -1
    perfect = now.loss - now.tolerance
    _line_up(w, f)
    while first < stop and now.best_gain < perfect:
        favourite, highest, end = -1, NO_GAIN, first
        while end < stop and highest < perfect:
            _bound_gains(w, f, end, min(stop - end, LANES))
            gains = load(bounds, end, LANES)
            gains = where(gains < math.inf, gains, NO_GAIN)
            if greatest(gains) > highest + now.tolerance:
                highest = greatest(gains)
                favourite = end + lowest_bit(bits_of(gains >= highest - now.tolerance))
            end += LANES
        if favourite >= 0:
            winner = _challenge(w, f, favourite, winner)
            bounds[favourite] = NO_GAIN
        for start in range(first, end, LANES):
            bar = now.best_gain + where(first_lanes(winner - start), -now.tolerance, now.tolerance)
            rivals = bits_of(load(bounds, start, LANES) > bar)
            while rivals:
                winner = _challenge(w, f, start + lowest_bit(rivals), winner)
                rivals &= rivals - 1
        first = end
    return winner
