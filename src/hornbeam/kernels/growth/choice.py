"""Which columns a node looks at, and which of their best splits it takes."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.state import (
    FRACTION,
    GREATEST_GAIN,
    J48_RATIO,
    J48_TOLERANCE,
    LEARNED,
    NO_GAIN,
    WEIGHT,
    Arena,
    Focus,
    Rules,
)
from hornbeam.kernels.routing import BLEND
from hornbeam.kernels.runtime import inline, step


@step
def list_sparse_columns(arena: Arena, f: Focus) -> int:
    """Make the columns in which the node has entries its candidates. Returns how many there are."""
    first, stop = f.task[0].first_entry, f.task[0].first_entry + f.task[0].n_entries
    columns, candidates, run_start, n_found, previous = arena.entry_column, f.candidates, f.run_start, 0, -1
    for entry in range(first, stop):
        candidates[n_found], run_start[n_found] = columns[entry], entry
        n_found += columns[entry] != previous
        previous = columns[entry]
    run_start[n_found] = stop
    return n_found


@inline
def _average_gain(rules: Rules, f: Focus, first: int, stop: int) -> float:
    total, count = 0.0, 0
    for index in range(first, stop):
        if f.results[index].gain > NO_GAIN and not rules.has_many_levels[f.candidates[index]]:
            total += f.results[index].gain
            count += 1
    return total / count if count else math.inf


@step
def choose(rules: Rules, f: Focus, first: int, stop: int) -> int:
    """The winning candidate, or -1. The first one wins a tie."""
    winner, best, tolerance, least_gain = -1, NO_GAIN, f.now[0].tolerance, NO_GAIN
    if rules.choice == J48_RATIO:
        least_gain = _average_gain(rules, f, first, stop) - 1e-3 * f.total[WEIGHT] * math.log(2.0)
        best, tolerance = 0.0, J48_TOLERANCE
    elif rules.choice != GREATEST_GAIN:
        tolerance = 1e-10
    for index in range(first, stop):
        result = f.results[index]
        if result.gain > NO_GAIN and result.gain >= least_gain:
            score = result.gain if rules.choice == GREATEST_GAIN else result.gain / result.split_loss
            if score > best + tolerance:
                winner, best = index, score
    return winner


@inline
def is_worthwhile(rules: Rules, f: Focus, result: Any, is_newton: bool) -> bool:
    tolerance = f.now[0].tolerance
    gain = result.gain - tolerance if is_newton else max(result.gain, 0.0) + tolerance
    scale = f.total[WEIGHT] if rules.choice == GREATEST_GAIN else result.split_loss
    return gain >= rules.min_gain and gain >= rules.min_score * scale


@inline
def gap_branch_of(rules: Rules, result: Any) -> int:
    if rules.gaps == FRACTION:
        return BLEND
    if rules.gaps == LEARNED and result.saw_gaps:
        return result.gap_branch
    return 0 if result.left_weight > (0.5 + 1e-12) * result.known_weight else 1
