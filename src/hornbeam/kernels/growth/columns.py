"""One column's best split at a node, by whichever means is cheapest there."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.formulas import xlogx
from hornbeam.kernels.growth.categories import record_levels, search_levels
from hornbeam.kernels.growth.cuts import scan_bins, search_sorted, set_aside_gaps
from hornbeam.kernels.growth.drawing import draw_cut
from hornbeam.kernels.growth.histograms import GROUP, clear_present, fill_from_keys, fill_group, list_present
from hornbeam.kernels.growth.nonzeros import first_entry_from, is_quicker_by_row, pick_entries
from hornbeam.kernels.growth.ordering import gather_keys, has_list, list_of, sort_keys
from hornbeam.kernels.growth.state import (
    J48_RATIO,
    MULTIWAY,
    NARROW_RANKS,
    NO_GAIN,
    WEIGHT,
    Focus,
    Worker,
)
from hornbeam.kernels.growth.statistics import add, assign, clear, width_of
from hornbeam.kernels.runtime import inline, step

# Sorting a row costs about as much as this many cells of a histogram.
_CELLS_PER_SORTED_ROW = 6
_ROWS_FOR_GROUPS = 48


@inline
def begin_column(w: Worker, f: Focus, column: int) -> None:
    scan, best = w.scratch.scan[0], w.scratch.best[0]
    scan.column, scan.n_cuts, best.cut, best.split_loss = column, 0, -1, math.nan
    scan.direction = w.rules.direction[column] if w.rules.is_monotonic else 0
    if w.rules.choice == J48_RATIO:
        best.gain = 0.0
    elif w.rules.scores_every_column or w.ranks.is_category[column]:
        best.gain = NO_GAIN
    else:
        # Cuts far below another column's best cannot matter. The margin keeps each column's answer the
        # same whichever columns were searched before it.
        best.gain = f.now[0].best_gain - f.now[0].slack


@inline
def end_column(w: Worker, f: Focus, index: int) -> None:
    best, table = w.scratch.best[0], w.targets.xlogx
    if best.cut < 0:
        f.results[index].gain = NO_GAIN
        return
    if w.rules.scores_every_column and math.isnan(best.split_loss):
        total, known, left = f.total[WEIGHT], best.known_weight, best.left_weight
        best.split_loss = xlogx(total, table) - xlogx(left, table) - xlogx(known - left, table)
        best.split_loss -= xlogx(total - known, table)
        if w.rules.choice == J48_RATIO:  # The cost of naming one cut among those that were allowed.
            best.gain -= math.log(w.scratch.scan[0].n_cuts) * w.rules.weight_unit
            if best.gain <= f.now[0].tolerance:
                best.gain = NO_GAIN
    f.results[index] = best
    if best.gain > f.now[0].best_gain:
        f.now[0].best_gain = best.gain


@step
def search_histogram(w: Worker, f: Focus, histogram: Any, n_present: int) -> None:
    """Search the bins listed in `present`. No row is read, except for absolute error."""
    s, width, column = w.scratch, width_of(w, f), w.scratch.scan[0].column
    gap = w.ranks.n_values[column]
    has_gaps = s.present[n_present - 1] == gap
    clear(s.gaps, width)
    if has_gaps:
        assign(s.gaps, histogram[gap * width :], width)
    n_sides = set_aside_gaps(w, f)
    if w.ranks.is_category[column] and not w.rules.draws_cuts:
        search_levels(w, f, histogram, s.present[: n_present - has_gaps + n_sides - 1], n_sides == 2)
    else:
        scan_bins(w, f, histogram, s.present[: n_present - has_gaps], n_sides)
        if s.best[0].cut >= 0:
            s.best[0].cut = s.present[s.best[0].cut]


@inline
def _prefers_histogram(w: Worker, f: Focus, n_bins: int, high: int) -> bool:
    size, width = f.task[0].size, width_of(w, f)
    is_cheap = min(n_bins, size) * width <= _CELLS_PER_SORTED_ROW * size and n_bins <= 32 * size
    return not w.median and is_cheap and (high + 1) * width <= w.rules.cached_cells


@step
def _search_keys(w: Worker, f: Focus, column: int) -> None:
    s, size = w.scratch, f.task[0].size
    low, high = gather_keys(w.ranks, w.arena, f, column, s.keys)
    if low == high:
        return
    drawn_cut = -1
    if w.rules.draws_cuts:
        drawn_cut, high = draw_cut(w, f, column, low, high, False)
        low = 0
    is_category = w.ranks.is_category[column] and not w.rules.draws_cuts
    if is_category or _prefers_histogram(w, f, high - low + 1, high):
        n_present = fill_from_keys(w, f, low, high)
        search_histogram(w, f, s.histogram, n_present)
        clear_present(w, f, s.histogram, n_present)
    else:
        sort_keys(s, s.keys[:size], low, high)
        search_sorted(w, f, s.order[:size], s.sorted_keys[:size])
    if drawn_cut >= 0 and s.best[0].cut >= 0:
        # The only other cut parts the gaps from the rest.
        s.best[0].cut = drawn_cut if s.best[0].cut == 0 else w.ranks.n_values[column] - 1


@inline
def _search_entries(w: Worker, f: Focus, index: int, column: int) -> None:
    arena, now, s = w.arena, f.now[0], w.scratch
    positions, ranks = arena.entry_position, arena.entry_rank
    if len(arena.place_of_row):
        positions, ranks = s.order, s.sorted_keys
        first, stop = 0, pick_entries(w.ranks, arena, f, s, column)
    elif w.rules.draws_columns:
        first, stop = first_entry_from(arena, f, column), first_entry_from(arena, f, column + 1)
    else:
        first, stop = f.run_start[index], f.run_start[index + 1]
    # A cut parts some of these few rows from all the rest, which bounds its gain.
    weight, total = (stop - first) * now.row_weight, f.total[WEIGHT]
    is_hopeless = weight * now.row_gain * total < s.best[0].gain * (total - weight) and weight < total
    if first < stop and not is_hopeless:
        search_sorted(w, f, positions[first:stop], ranks[first:stop])


@step
def search_column(w: Worker, f: Focus, index: int) -> None:
    column = f.candidates[index]
    begin_column(w, f, column)
    if w.ranks.is_sparse and not (
        w.median or w.rules.draws_cuts or is_quicker_by_row(w.ranks, w.arena, f, column)
    ):
        _search_entries(w, f, index, column)
    elif has_list(w, f, column):
        search_sorted(w, f, list_of(w.arena, f, w.arena.list_of[column]), w.scratch.keys[:0])
    else:
        _search_keys(w, f, column)
    end_column(w, f, index)


@inline
def kept_histogram(w: Worker, slot: int, column: int) -> Any:
    size = NARROW_RANKS * 4
    first = (slot * w.ranks.n_columns + column) * size
    return w.team.histograms[first : first + size]


@inline
def _histogram_for(w: Worker, f: Focus, columns: Any, member: int) -> Any:
    if w.scalar and f.task[0].histogram >= 0 and member < len(columns):
        return kept_histogram(w, f.task[0].histogram, columns[member])
    return w.scratch.histogram[member * NARROW_RANKS * width_of(w, f) :]


@step
def _search_together(w: Worker, f: Focus, n_members: int) -> None:
    """Search the narrow columns listed in `cursor`, whose histograms are filled in one pass."""
    ranks, width, members = w.ranks, width_of(w, f), w.scratch.cursor
    is_kept, sibling = w.scalar and f.task[0].histogram >= 0, f.now[0].sibling_histogram
    columns = members[GROUP : GROUP + n_members]
    for member in range(n_members):
        columns[member] = column = f.candidates[members[member]]
        histogram, n_bins = (
            _histogram_for(w, f, columns, member),
            ranks.n_values[column] + ranks.has_gaps[column],
        )
        if is_kept and sibling >= 0:
            add(histogram, kept_histogram(w, sibling, column), -1.0, n_bins * width)
        elif is_kept:
            clear(histogram, n_bins * width)
    if not is_kept or sibling < 0:
        first, second = _histogram_for(w, f, columns, 0), _histogram_for(w, f, columns, 1)
        third, fourth = _histogram_for(w, f, columns, 2), _histogram_for(w, f, columns, 3)
        fill_group(w, f, columns, (first, second, third, fourth))
    for member in range(n_members):
        column, histogram = columns[member], _histogram_for(w, f, columns, member)
        n_bins = ranks.n_values[column] + ranks.has_gaps[column]
        begin_column(w, f, column)
        n_present = list_present(w, f, histogram, n_bins)
        if n_present > 1:
            search_histogram(w, f, histogram, n_present)
        end_column(w, f, members[member])
        if not is_kept:
            clear(histogram, n_bins * width)


@inline
def _joins_group(w: Worker, f: Focus, column: int) -> bool:
    if w.ranks.is_wide[column] or w.median or w.rules.draws_cuts:
        return False
    size = f.task[0].size
    is_full = (
        size >= _ROWS_FOR_GROUPS and w.ranks.n_values[column] * width_of(w, f) <= _CELLS_PER_SORTED_ROW * size
    )
    return is_full or (w.scalar and f.task[0].histogram >= 0)


@step
def search_candidates(w: Worker, f: Focus, first: int, stop: int) -> None:
    members, n_members, now = w.scratch.cursor, 0, f.now[0]
    for index in range(first, stop):
        if _joins_group(w, f, f.candidates[index]):
            members[n_members] = index
            n_members += 1
        elif now.best_gain >= now.loss - now.tolerance and now.may_stop_early:
            f.results[index].gain = NO_GAIN  # An earlier column has removed all of the loss.
        else:
            search_column(w, f, index)
        if n_members == GROUP or (n_members and index + 1 == stop):
            _search_together(w, f, n_members)
            n_members = 0


@step
def record_category(w: Worker, f: Focus, node: Any, result: Any) -> None:
    """Search the winning category again, this time to store its levels' sides."""
    s, column = w.scratch, node.column
    if w.rules.categories == MULTIWAY:
        return
    begin_column(w, f, column)
    gap, histogram, low, high = w.ranks.n_values[column], s.histogram, 0, 0
    is_kept = w.scalar and f.task[0].histogram >= 0 and not w.ranks.is_wide[column]
    if is_kept:
        histogram = kept_histogram(w, f.task[0].histogram, column)
        n_present = list_present(w, f, histogram, gap + w.ranks.has_gaps[column])
    else:
        low, high = gather_keys(w.ranks, w.arena, f, column, s.keys)
        n_present = fill_from_keys(w, f, low, high)
    if w.rules.draws_cuts:
        draw_cut(w, f, column, low, high, True)
        for index in range(n_present if result.cut == gap - 1 else 0):
            s.best_side[s.present[index]] = 0
        s.best[0] = result
        s.best_side[gap] = result.gap_branch
    else:
        search_histogram(w, f, histogram, n_present)
    if not is_kept:
        clear_present(w, f, histogram, n_present)
    record_levels(w, node, s.present[:n_present], gap)
    result.gap_branch, result.left_weight = s.best[0].gap_branch, s.best[0].left_weight
