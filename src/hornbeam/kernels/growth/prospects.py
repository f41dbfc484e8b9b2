"""A first pass over a column's rows in order, which scores eight cuts at a time.

It ignores ties between values and may overrate a cut, but never underrates one by more than the slack.
The few cuts that it rates highly are then tried in earnest.
"""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.ordering import fetch
from hornbeam.kernels.growth.state import CHUNK, SLOTS, SQUARES, WEIGHT, Focus, Worker
from hornbeam.kernels.growth.statistics import outputs_of
from hornbeam.kernels.runtime import inline, step, variants
from hornbeam.kernels.runtime.lanes import (
    LANES,
    bits_of,
    first_lanes,
    greatest,
    lane_of,
    load,
    mantissa_and_power,
    running_sum,
    spread,
    store,
    total,
    where,
)

# The parts of `Scratch.chunk`.
_TO_LEFT, _TO_RIGHT, _TO_SLOTS, _HERE, _KNOWN, _AMOUNTS, _WEIGHTS = range(0, 7 * CHUNK, CHUNK)


@inline
def bar_of(w: Worker, f: Focus) -> float:
    """The merit that the two sides must reach before a cut is worth a closer look."""
    return w.scratch.best[0].gain + w.scratch.scan[0].base - f.now[0].slack


@inline
def _log(x: Any) -> Any:
    """Good to 5e-13, by the series of artanh. It is finite even at zero."""
    mantissa, power = mantissa_and_power(x)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    square = z * z
    fourth = square * square
    low, middle, high = 2.0 + square * (2 / 3), 2 / 5 + square * (2 / 7), 2 / 9 + square * (2 / 11)
    return power * math.log(2.0) + z * (low + fourth * (middle + fourth * (high + fourth * (2 / 13))))


@inline
def _terms(is_squares: bool, sums: Any) -> Any:
    return sums * (sums if is_squares else _log(sums))


@inline
def _weights_after(w: Worker, index: int, weight: float) -> Any:
    is_weighted = w.targets.is_weighted
    return weight + running_sum(
        load(w.scratch.chunk, _WEIGHTS + index, LANES) if is_weighted else spread(1.0)
    )


@inline
def _next_chunk(w: Worker, f: Focus, order: Any, first: int) -> Any:
    part = order[first : min(first + CHUNK, len(order))]
    if w.targets.is_weighted:
        fetch(w.scratch.chunk[_WEIGHTS:], f.weight, part)
    return part


@inline
def _note(w: Worker, merits: Any, index: int, n_noted: int) -> int:
    w.scratch.spill_keys[n_noted] = index
    store(w.scratch.spill_weight, n_noted * LANES, LANES, merits)
    return n_noted + 1


@inline
def _rate_sums(w: Worker, f: Focus, order: Any, left: Any) -> tuple[int, float]:
    known, chunk, least, n_noted, peak = (
        w.scratch.known,
        w.scratch.chunk,
        w.scratch.scan[0].min_weight,
        0,
        spread(-math.inf),
    )
    whole, mean, weight, amount = known[WEIGHT], known[SLOTS] / known[WEIGHT], left[WEIGHT], left[SLOTS]
    unsplit = known[SLOTS] * mean
    bar = (bar_of(w, f) - unsplit) / whole
    for first in range(0, len(order), CHUNK):
        part = _next_chunk(w, f, order, first)
        fetch(chunk, f.amount, part)
        for index in range(0, len(part), LANES):
            sums, weights = amount + running_sum(load(chunk, index, LANES)), _weights_after(w, index, weight)
            amount, weight = lane_of(sums, LANES - 1), lane_of(weights, LANES - 1)
            excess, rest = sums - weights * mean, whole - weights
            is_high = first_lanes(len(part) - index) & (excess * excess >= bar * (weights * rest))
            if bits_of(is_high):
                merits = unsplit + whole * (excess * excess) / (weights * rest)
                merits = where(is_high & (weights >= least) & (rest >= least), merits, -math.inf)
                peak, n_noted = where(merits > peak, merits, peak), _note(w, merits, first + index, n_noted)
    return n_noted, greatest(peak)


@inline
def _find_changes(w: Worker, f: Focus, part: Any, is_squares: bool) -> None:
    """What each row adds to the terms of the left side, to those of the right, and to the left's slots."""
    s, n_outputs, chunk = w.scratch, outputs_of(w), w.scratch.chunk
    moved, known, slots = s.moved[SLOTS:], s.known[SLOTS:], s.digits
    for output in range(n_outputs):
        for index in range(len(part)):
            slots[index] = f.slot[part[index] * n_outputs + output]
            if not w.one_label:
                chunk[_AMOUNTS + index] = f.amount[part[index] * n_outputs + output]
        is_counted, amounts_at = (
            w.one_label and not w.targets.is_weighted,
            _WEIGHTS if w.one_label else _AMOUNTS,
        )
        for index in range(len(part)):
            slot = slots[index]
            chunk[_HERE + index] = here = moved[slot]
            chunk[_KNOWN + index], moved[slot] = (
                known[slot],
                here + (1.0 if is_counted else chunk[amounts_at + index]),
            )
        for index in range(0, len(part), LANES):
            amounts = spread(1.0) if is_counted else load(chunk, amounts_at + index, LANES)
            heres = load(chunk, _HERE + index, LANES)
            theres = load(chunk, _KNOWN + index, LANES) - heres
            to_left = _terms(is_squares, heres + amounts) - _terms(is_squares, heres)
            to_right = _terms(is_squares, theres - amounts) - _terms(is_squares, theres)
            if output:
                to_left += load(chunk, _TO_LEFT + index, LANES)
                to_right += load(chunk, _TO_RIGHT + index, LANES)
                amounts += load(chunk, _TO_SLOTS + index, LANES)
            store(chunk, _TO_LEFT + index, LANES, to_left)
            store(chunk, _TO_RIGHT + index, LANES, to_right)
            store(chunk, _TO_SLOTS + index, LANES, amounts)


@step
def _rate_slots(w: Worker, f: Focus, order: Any, left: Any) -> tuple[int, float]:
    # A row changes one term for each output, so the sums of terms are updated and not formed again.
    s, width, is_squares, chunk = w.scratch, f.now[0].width, w.rules.criterion == SQUARES, w.scratch.chunk
    bar, n_noted, peak, whole = bar_of(w, f), 0, spread(-math.inf), s.known[WEIGHT]
    on_left = on_right = all_left = all_known = spread(0.0)
    for slot in range(SLOTS, width, LANES):
        heres, knowns = load(left, slot, width - slot), load(s.known, slot, width - slot)
        store(s.moved, slot, LANES, heres)
        on_left, on_right = on_left + _terms(is_squares, heres), on_right + _terms(is_squares, knowns - heres)
        all_left, all_known = all_left + heres, all_known + knowns
    left_terms, right_terms, weight = total(on_left), total(on_right), left[WEIGHT]
    amount, whole_amount = total(all_left), total(all_known)
    if is_squares and (w.targets.is_weighted or not w.one_label):
        right_terms += 0.01 * f.now[0].slack * whole  # Rounding would tell most on a small right side.
    least = s.scan[0].min_weight
    for first in range(0, len(order), CHUNK):
        part = _next_chunk(w, f, order, first)
        _find_changes(w, f, part, is_squares)
        for index in range(0, len(part), LANES):
            lefts = left_terms + running_sum(load(chunk, _TO_LEFT + index, LANES))
            rights = right_terms + running_sum(load(chunk, _TO_RIGHT + index, LANES))
            left_terms, right_terms = lane_of(lefts, LANES - 1), lane_of(rights, LANES - 1)
            weights = _weights_after(w, index, weight)
            weight, rest = lane_of(weights, LANES - 1), whole - weights
            if is_squares:
                merits = (lefts * rest + rights * weights) / (weights * rest)
            else:  # Entropy and Poisson deviance have one form.
                amounts = amount + running_sum(load(chunk, _TO_SLOTS + index, LANES))
                amount = lane_of(amounts, LANES - 1)
                merits = lefts + rights - amounts * _log(weights) - (whole_amount - amounts) * _log(rest)
            is_high = first_lanes(len(part) - index) & (merits >= bar) & (weights >= least) & (rest >= least)
            if bits_of(is_high):
                merits = where(is_high, merits, -math.inf)
                peak, n_noted = where(merits > peak, merits, peak), _note(w, merits, first + index, n_noted)
    return n_noted, greatest(peak)


rate_cuts = variants(lambda worker: _rate_sums if worker.scalar else _rate_slots)
"""Rate the cut after each row, with `left` already on the left: (blocks noted, the highest merit)."""
