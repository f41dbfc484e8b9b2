"""The first look at a node: its value and loss, and its rows' targets laid out for the search."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.formulas import class_loss
from hornbeam.kernels.growth.medians import tally_medians
from hornbeam.kernels.growth.ordering import rows_of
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

# Gains are tied if they differ by less than the first figure times the node's loss, plus the second times
# the size of the terms that they are differences of.
_TIED_SHARE = 2e-11
_ROUNDING = 2e-14


@inline
def value_of(w: Worker, node: int) -> Any:
    width = w.targets.value_width
    return w.store.values[node * width : (node + 1) * width]


@inline
def _tally_weights(w: Worker, f: Focus, rows: Any) -> None:
    node = w.store.nodes[f.task[0].node]
    node.n_rows = node.weight = len(rows)
    if w.targets.is_weighted:
        weights, fraction, total, n_rows = w.targets.weights, w.arena.fraction, 0.0, 0.0
        start = f.task[0].start
        for position in range(len(rows)):
            part = fraction[start + position] if len(fraction) else 1.0
            weight = weights[rows[position]] * part
            f.weight[position] = weight
            total += weight
            n_rows += part
        node.n_rows, node.weight = n_rows, total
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


@step
def _tally_numbers(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    n_outputs, numbers, amounts, now = outputs_of(w), w.targets.numbers, f.amount, f.now[0]
    is_poisson, is_mixed, size = not w.scalar and w.rules.criterion == POISSON, False, 0.0
    now.width, now.row_gain = SLOTS + n_outputs, 0.0
    for output in range(n_outputs):
        # Sums of differences from a value in the node lose nothing to a large common part.
        origin = 0.0 if w.targets.has_classes else numbers[rows[0] * n_outputs + output]
        shifted, least, most, at_origin = 0.0, math.inf, -math.inf, 0.0
        for position in range(len(rows)):
            number, weight = numbers[rows[position] * n_outputs + output], weight_at(w, f, position)
            amounts[position * n_outputs + output] = number
            shifted += weight * (number - origin)
            at_origin += weight * (1.0 - number)
            least, most = (number if number < least else least), (number if number > most else most)
        mean = origin + shifted / f.total[WEIGHT]
        if w.targets.has_classes:
            value[0], value[1] = at_origin, shifted
        else:
            value[output] = mean
        is_mixed |= least < most
        centre, loss, total = 0.0 if is_poisson else mean, 0.0, 0.0
        for position in range(len(rows)):
            cell = position * n_outputs + output
            deviation = amounts[cell] - centre
            amounts[cell] = amount = weight_at(w, f, position) * deviation
            total += amount
            if not is_poisson:
                loss += amount * deviation
            elif deviation > 0.0 and least < most:
                loss += amount * math.log(deviation / mean)
            if not w.scalar:
                f.slot[cell] = output
        f.total[SLOTS + output], now.centre = total, centre
        now.loss += max(loss, 0.0)
        now.row_gain += math.inf if is_poisson else max(most - mean, mean - least) ** 2
        size += total * (1.0 + abs(math.log(mean))) if is_poisson and mean > 0.0 else loss
    return is_mixed, size


@step
def _tally_gradients(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    gradients, amounts, total = w.targets.numbers, f.amount, 0.0
    for position in range(len(rows)):
        amounts[position] = gradient = gradients[rows[position]]
        total += gradient
    f.total[SLOTS] = value[0] = total
    f.now[0].loss = w.targets.noise * len(rows)
    return True, 0.0


@inline
def _tally_scalar(w: Worker, f: Focus, rows: Any, value: Any) -> tuple[bool, float]:
    return _tally_gradients(w, f, rows, value) if w.targets.is_newton else _tally_numbers(w, f, rows, value)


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
    nodes, values, task = w.store.nodes, w.store.values, f.task[0]
    nodes[task.node].n_rows = f.total[COUNT] = task.size
    nodes[task.node].weight = f.total[WEIGHT] = nodes[parent].weight - nodes[sibling].weight
    nodes[task.node].loss = f.now[0].loss = w.targets.noise * task.size
    values[task.node] = f.total[SLOTS] = values[parent] - values[sibling]
    set_tolerance(w, f, 0.0)
