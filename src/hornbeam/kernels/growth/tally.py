"""The first look at a node: its value and loss, and its rows' targets laid out for the search."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.formulas import class_loss
from hornbeam.kernels.growth.medians import tally_medians
from hornbeam.kernels.growth.ordering import fetch, rows_of
from hornbeam.kernels.growth.state import (
    COUNT,
    ENTROPY,
    J48_RATIO,
    J48_TOLERANCE,
    POISSON,
    SLOTS,
    SQUARES,
    WEIGHT,
    Focus,
    Worker,
)
from hornbeam.kernels.growth.statistics import clear, outputs_of, weight_at
from hornbeam.kernels.runtime import inline, step, variants
from hornbeam.kernels.runtime.lanes import (
    LANES,
    bits_of,
    first_lanes,
    greatest,
    load,
    spread,
    store,
    total,
    where,
)

# Gains are tied if they differ by less than the first figure times the node's loss, plus the second times
# the size of the terms that they are differences of.
_TIED_SHARE = 2e-11
_ROUNDING = 2e-14


@inline
def value_of(w: Worker, node: int) -> Any:
    width = w.targets.value_width
    return w.store.values[node * width : (node + 1) * width]


@inline
def _copy_and_sum(source: Any, rows: Any, factors: Any, target: Any) -> float:
    """Copy the rows' numbers by position, each times its factor if there are any."""
    fetch(target, source, rows)
    sums = spread(0.0)
    for index in range(0, len(rows), LANES):
        count = len(rows) - index
        numbers = load(target, index, count)
        if len(factors):
            numbers = numbers * load(factors, index, count)
            store(target, index, LANES, numbers)
        sums += numbers
    return total(sums)


@inline
def _tally_weights(w: Worker, f: Focus, rows: Any) -> None:
    node, shares = w.store.nodes[f.task[0].node], w.arena.fraction
    node.n_rows = node.weight = len(rows)
    if len(shares):
        shares, n_rows = shares[f.task[0].start :], 0.0
        for position in range(len(rows)):
            n_rows += shares[position]
        node.n_rows = n_rows
    if w.targets.is_weighted:
        node.weight = _copy_and_sum(w.targets.weights, rows, shares, f.weight)
    f.total[COUNT], f.total[WEIGHT] = len(rows), node.weight


@step
def _tally_labels(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    n_outputs, labels, slots, now = outputs_of(w), w.targets.labels, f.slot, f.now[0]
    clear(value, len(value))
    for position in range(len(rows)):
        weight = weight_at(w, f, position)
        for output in range(n_outputs):
            label = labels[rows[position] * n_outputs + output]
            slots[position * n_outputs + output] = label
            value[label] += weight
            if not w.one_label:
                f.amount[position * n_outputs + output] = weight
    # Only the classes that are present get a slot, so that deep nodes are cheap however many there are.
    n_slots, slot_of, weight = 0, w.scratch.class_slot, f.total[WEIGHT]
    rarest = weight
    for label in range(len(value)):
        if value[label] > 0.0:
            slot_of[label] = n_slots
            f.total[SLOTS + n_slots] = value[label]
            rarest = min(rarest, value[label])
            n_slots += 1
        else:
            slot_of[label] = 0
    now.width = SLOTS + n_slots
    if n_slots <= n_outputs:
        return False, 0.0
    if n_slots < len(value):
        for cell in range(len(rows) * n_outputs):
            slots[cell] = slot_of[slots[cell]]
    criterion = w.rules.criterion
    now.loss = class_loss(criterion, f.total[SLOTS : now.width], weight, n_outputs, w.targets.xlogx)
    if criterion == ENTROPY:
        now.row_gain = n_outputs * (1.0 + math.log(weight / rarest))
        return True, n_outputs * weight * (1.0 + abs(math.log(weight)))
    now.row_gain = 2.0 * n_outputs - now.loss / weight if criterion == SQUARES else 1.0
    return True, n_outputs * weight


@inline
def _weights_from(w: Worker, f: Focus, index: int, count: int) -> Any:
    return load(f.weight, index, count) if w.targets.is_weighted else where(first_lanes(count), 1.0, 0.0)


@inline
def _centre(w: Worker, f: Focus, rows: Any, output: int, amounts: Any, value: Any) -> tuple[bool, float]:
    """Find one target's mean, and write each row's weighted difference from it. Returns (is mixed, loss)."""
    numbers, now = w.targets.numbers[output * w.ranks.n_rows :], f.now[0]
    # Sums of differences from a value in the node lose nothing to a large common part.
    fetch(amounts, numbers, rows)
    first = amounts[0]
    origin = 0.0 if w.targets.has_classes else first
    shifted = at_origin = spread(0.0)
    least = most = spread(first)
    for index in range(0, len(rows), LANES):
        count = len(rows) - index
        found = where(first_lanes(count), load(amounts, index, LANES), first)
        weights = _weights_from(w, f, index, count)
        shifted += weights * (found - origin)
        at_origin += weights * (1.0 - found)
        least, most = where(found < least, found, least), where(found > most, found, most)
    mean = origin + total(shifted) / f.total[WEIGHT]
    if w.targets.has_classes:
        value[0], value[1] = total(at_origin), total(shifted)
    else:
        value[output] = mean
    sums = losses = spread(0.0)
    for index in range(0, len(rows), LANES):
        deviations = load(amounts, index, len(rows) - index) - mean
        weighted = _weights_from(w, f, index, len(rows) - index) * deviations
        store(amounts, index, LANES, weighted)
        sums, losses = sums + weighted, losses + weighted * deviations
    f.total[SLOTS + output], now.centre = total(sums), mean
    if w.ranks.is_sparse:
        now.row_gain += max(greatest(most - mean), greatest(mean - least)) ** 2
    return bits_of(least < most) != 0, total(losses)


@step
def _tally_numbers(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    n_outputs, now, amounts = outputs_of(w), f.now[0], w.scratch.spill_weight
    is_mixed, size, now.width, now.row_gain = False, 0.0, SLOTS + n_outputs, 0.0
    for output in range(n_outputs):
        differs, loss = _centre(w, f, rows, output, amounts, value)
        magnitude = loss
        if w.rules.criterion == POISSON:  # Its sums are of the targets themselves.
            mean, loss, whole = value[output], 0.0, 0.0
            for position in range(len(rows)):
                number = w.targets.numbers[output * w.ranks.n_rows + rows[position]]
                amounts[position] = amount = weight_at(w, f, position) * number
                whole += amount
                loss += amount * math.log(number / mean) if number > 0.0 and differs else 0.0
            f.total[SLOTS + output], now.centre, now.row_gain = whole, 0.0, math.inf
            magnitude = whole * (1.0 + abs(math.log(mean))) if mean > 0.0 else 0.0
        for position in range(len(rows)):
            cell = position * n_outputs + output
            f.amount[cell], f.slot[cell] = amounts[position], output
        is_mixed, now.loss, size = is_mixed | differs, now.loss + max(loss, 0.0), size + magnitude
    return is_mixed, size


@inline
def _tally_scalar(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    now = f.now[0]
    if w.targets.is_newton:
        f.total[SLOTS] = value[0] = _copy_and_sum(w.targets.numbers, rows, f.amount[:0], f.amount)
        now.loss = w.targets.boost.noise[0] * len(rows)
        return True, 0.0
    now.width, now.row_gain = SLOTS + 1, 0.0
    is_mixed, now.loss = _centre(w, f, rows, 0, f.amount, value)
    return is_mixed, now.loss


@inline
def _tally_vector(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    return _tally_labels(w, f, rows, value) if w.targets.has_classes else _tally_numbers(w, f, rows, value)


def _tally_for(worker: type[Worker]) -> Any:
    if worker.scalar:
        return tally_medians if worker.median else _tally_scalar
    return _tally_labels if worker.one_label else _tally_vector


_tally_targets = variants(_tally_for)


@inline
def set_tolerance(w: Worker, f: Focus, size: float) -> None:
    now = f.now[0]
    now.tolerance = _TIED_SHARE * now.loss + _ROUNDING * size
    now.slack = 500.0 * now.tolerance
    if w.rules.choice == J48_RATIO:
        now.tolerance = J48_TOLERANCE * f.total[WEIGHT] * math.log(2.0)


@step
def tally(w: Worker, f: Focus) -> bool:
    """Sum up the node in focus. Returns whether its targets differ."""
    rows, now, node = rows_of(w.arena, f), f.now[0], w.store.nodes[f.task[0].node]
    value = value_of(w, f.task[0].node)
    now.loss, now.centre, now.row_gain, now.row_weight = 0.0, 0.0, math.inf, 1.0
    _tally_weights(w, f, rows)
    if node.weight > 0.0:
        is_mixed, size = _tally_targets(w, f, rows, value)
    else:
        is_mixed, size = False, 0.0
        clear(value, len(value))
    node.loss = now.loss
    set_tolerance(w, f, size)
    if w.ranks.is_sparse and w.targets.is_weighted:
        now.row_weight = 0.0
        for position in range(len(rows)):
            now.row_weight = max(now.row_weight, f.weight[position])
    return is_mixed


@inline
def tally_by_subtraction(w: Worker, f: Focus, parent: int, sibling: int) -> None:
    """Sum up a boosted node without reading its rows."""
    nodes, task = w.store.nodes, f.task[0]
    nodes[task.node].n_rows = f.total[COUNT] = task.size
    nodes[task.node].weight = f.total[WEIGHT] = nodes[parent].weight - nodes[sibling].weight
    nodes[task.node].loss = f.now[0].loss = w.targets.boost.noise[0] * task.size
    value_of(w, task.node)[0] = f.total[SLOTS] = value_of(w, parent)[0] - value_of(w, sibling)[0]
    set_tolerance(w, f, 0.0)
