"""Absolute error: each side's loss about its weighted median."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.ordering import sort_keys
from hornbeam.kernels.growth.state import COUNT, SLOTS, WEIGHT, Focus, Worker
from hornbeam.kernels.growth.statistics import add_row, is_allowed, is_better, keep, weight_at
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.machine import bit_length

_HALF = 0.5 - 1e-12
_HOPS_PER_ROW = 16


@inline
def _sorted_by(f: Focus, output: int) -> tuple[Any, Any, Any]:
    """One output's numbers in order, the position of each, and the place of each position."""
    first, stop = output * f.task[0].size, (output + 1) * f.task[0].size
    return f.sorted_number[first:stop], f.sorted_position[first:stop], f.slot[first:stop]


@step
def _median_of_side(w: Worker, f: Focus, output: int, weight: float, side: int) -> tuple[float, float]:
    """The median and loss of the rows whose level is on one side, or of all rows if `side` is -1."""
    numbers, positions, _ = _sorted_by(f, output)
    below, low, high, loss = 0.0, 0.0, 0.0, 0.0
    for sweep in range(2):
        for place in range(len(numbers)):
            if side < 0 or w.scratch.level_side[w.scratch.keys[positions[place]]] == side:
                row_weight = weight_at(w, f, positions[place])
                if sweep:
                    loss += row_weight * abs(numbers[place] - low)
                    continue
                if below < _HALF * weight:
                    low = numbers[place]
                if below <= (1.0 - _HALF) * weight:
                    high = numbers[place]
                below += row_weight
    return (low + high) / 2, loss


@step
def tally_medians(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    s, n_outputs, now, is_mixed = w.scratch, w.targets.n_outputs, f.now[0], False
    for output in range(n_outputs - 1, -1, -1):
        low, high = 1 << 32, 0
        for position in range(len(rows)):
            s.keys[position] = key = w.targets.labels[rows[position] * n_outputs + output]
            low, high = min(low, key), max(high, key)
        is_mixed |= low < high
        sort_keys(s, s.keys[: len(rows)], low, high)
        numbers, positions, places = _sorted_by(f, output)
        for place in range(len(rows)):
            positions[place] = position = s.order[place]
            places[position] = place
            numbers[place] = w.targets.numbers[output * w.ranks.n_rows + rows[position]]
        now.centre, loss = _median_of_side(w, f, output, f.total[WEIGHT], -1)
        value[output], f.total[SLOTS] = now.centre, 0.0
        now.loss += loss
        for place in range(len(rows)):
            numbers[place] -= now.centre
            # Levels are put in order by their mean rank, which follows their medians and ignores outliers.
            f.amount[positions[place]] = weight_at(w, f, positions[place]) * s.sorted_keys[place]
    return is_mixed, now.loss


@inline
def _loss_about(median: float, weight_below: float, sum_below: float, weight: float, total: float) -> float:
    return median * (2.0 * weight_below - weight) + total - 2.0 * sum_below


@step
def _shrink_by_links(w: Worker, f: Focus, output: int, sequence: Any, losses: Any, medians: Any) -> int:
    """Take rows away in turn, noting the loss of those that remain. Returns how many it got through.

    The median walks along a linked list, a step or so for each row. Very uneven weights make it walk far,
    and it then gives up, to keep the whole within n log n.
    """
    numbers, positions, places = _sorted_by(f, output)
    size = len(numbers)
    before, after = w.scratch.links[:size], w.scratch.links[size:]
    weight = total = weight_below = sum_below = 0.0
    for place in range(size):
        before[place], after[place] = place - 1, place + 1
        weight += weight_at(w, f, positions[place])
        total += weight_at(w, f, positions[place]) * numbers[place]
    middle, hops = 0, _HOPS_PER_ROW * size
    for done in range(size):
        while weight_below >= _HALF * weight and before[middle] >= 0:
            middle = before[middle]
            weight_below -= weight_at(w, f, positions[middle])
            sum_below -= weight_at(w, f, positions[middle]) * numbers[middle]
            hops -= 1
        while weight_below + weight_at(w, f, positions[middle]) < _HALF * weight and after[middle] < size:
            weight_below += weight_at(w, f, positions[middle])
            sum_below += weight_at(w, f, positions[middle]) * numbers[middle]
            middle = after[middle]
            hops -= 1
        if hops < 0:
            return done
        losses[done] += _loss_about(numbers[middle], weight_below, sum_below, weight, total)
        if w.rules.is_monotonic:
            is_even = weight_below + weight_at(w, f, positions[middle]) <= (1.0 - _HALF) * weight
            medians[done] = (
                numbers[middle] + numbers[min(after[middle], size - 1) if is_even else middle]
            ) / 2
        place, leaving = places[sequence[done]], weight_at(w, f, sequence[done])
        if place == middle and after[place] < size:
            middle = after[place]
        elif place == middle and before[place] >= 0:
            middle = before[place]
            weight_below -= weight_at(w, f, positions[middle])
            sum_below -= weight_at(w, f, positions[middle]) * numbers[middle]
        else:
            is_below = place < middle
            weight_below -= is_below * leaving
            sum_below -= is_below * leaving * numbers[place]
        weight -= leaving
        total -= leaving * numbers[place]
        if before[place] >= 0:
            after[before[place]] = after[place]
        if after[place] < size:
            before[after[place]] = before[place]
    return size


@step
def _find_share(sums: Any, size: int, wanted: float) -> tuple[int, float, float]:
    """In a Fenwick tree: the first place whose running weight reaches `wanted`, and the sums before it."""
    place, weight_below, sum_below, stride = 0, 0.0, 0.0, 1 << bit_length(size)
    while stride:
        if place + stride < size and weight_below + sums[2 * (place + stride)] < wanted:
            place += stride
            weight_below += sums[2 * place]
            sum_below += sums[2 * place + 1]
        stride >>= 1
    return place, weight_below, sum_below


@step
def _shrink_by_tree(
    w: Worker, f: Focus, output: int, sequence: Any, first: int, losses: Any, medians: Any
) -> None:
    """The same figures from `first` on, in n log n steps whatever the weights."""
    numbers, _, places = _sorted_by(f, output)
    size, sums = len(numbers), w.scratch.partial_sums
    for cell in range(2 * size + 2):
        sums[cell] = 0.0
    weight = total = 0.0
    for done in range(size - 1, first - 1, -1):
        place, joining = places[sequence[done]], weight_at(w, f, sequence[done])
        weight += joining
        total += joining * numbers[place]
        cell = place + 1
        while cell <= size:
            sums[2 * cell] += joining
            sums[2 * cell + 1] += joining * numbers[place]
            cell += cell & -cell
        middle, weight_below, sum_below = _find_share(sums, size, _HALF * weight)
        losses[done] += _loss_about(numbers[middle], weight_below, sum_below, weight, total)
        if w.rules.is_monotonic:
            medians[done] = (
                numbers[middle] + numbers[_find_share(sums, size, (1.0 - _HALF) * weight)[0]]
            ) / 2


@step
def scan_medians(w: Worker, f: Focus, order: Any, keys: Any, n_known: int, n_sides: int) -> None:
    """Try every cut of rows in `order`, whose gaps come last. With two sides, gaps try each of them."""
    s, size = w.scratch, len(order)
    sequence, left, centre = s.spill, s.left, f.now[0].centre
    for trial in range(n_sides):
        s.scan[0].gap_side = 1 - trial
        # A side is what remains as the other side's rows leave. Gaps that do not belong to it leave first.
        for side in range(2):
            n_first = 0 if n_sides == 2 and side == 1 - trial else size - n_known
            for index in range(size - n_known):
                sequence[index if n_first else n_known + index] = order[n_known + index]
            for index in range(n_known):
                sequence[n_first + index] = order[index if side else n_known - 1 - index]
            losses, medians = s.side_loss[side * size :], s.side_median[side * size :]
            for index in range(size):
                losses[index] = 0.0
            for output in range(w.targets.n_outputs):
                done = _shrink_by_links(w, f, output, sequence, losses, medians)
                if done < size:
                    _shrink_by_tree(w, f, output, sequence, done, losses, medians)
        left[COUNT], left[WEIGHT] = trial * s.gaps[COUNT], trial * s.gaps[WEIGHT]
        n_dropped = size - n_known if n_sides == 1 else 0
        for index in range(n_known):
            add_row(w, f, left, 0, order[index])
            if (index + 1 == n_known or keys[index] != keys[index + 1]) and is_allowed(w, left, s.known):
                n_left = int(left[COUNT])
                at_left, at_right = size - n_left, size + n_dropped + n_left
                gain = s.side_loss[n_dropped] - s.side_loss[at_left] - s.side_loss[at_right]
                if is_better(w, f, gain, keys[index]):
                    low, high = centre + s.side_median[at_left], centre + s.side_median[at_right]
                    keep(w, f, gain, keys[index], left[WEIGHT], low, high)


@step
def consider_by_medians(w: Worker, f: Focus, left: Any, total: Any, cut: int) -> None:
    """Try the split of a category that `level_side` describes."""
    if not is_allowed(w, left, total):
        return
    gain, low, high = w.scratch.scan[0].base, 0.0, 0.0
    for output in range(w.targets.n_outputs):
        low, left_loss = _median_of_side(w, f, output, left[WEIGHT], 0)
        high, right_loss = _median_of_side(w, f, output, total[WEIGHT] - left[WEIGHT], 1)
        gain -= left_loss + right_loss
    if is_better(w, f, gain, cut):
        keep(w, f, gain, cut, left[WEIGHT], f.now[0].centre + low, f.now[0].centre + high)


@step
def loss_of_side(w: Worker, f: Focus, weight: float, side: int) -> float:
    loss = 0.0
    for output in range(w.targets.n_outputs):
        loss += _median_of_side(w, f, output, weight, side)[1]
    return loss
