"""Breiman's surrogates: splits on other columns that best mimic a node's split, to place rows with gaps."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.ordering import gather_keys, has_list, list_of, rows_of, sort_keys, wide_column
from hornbeam.kernels.growth.partition import note_neighbours
from hornbeam.kernels.growth.state import MOST_SURROGATES, NO_GAIN, UNPLACED, Focus, Worker
from hornbeam.kernels.growth.statistics import weight_at
from hornbeam.kernels.routing import NO_BRANCH, find_sorted
from hornbeam.kernels.runtime import inline, step

_TIED = 1e-12


@inline
def _sorted_ranks(w: Worker, f: Focus, column: int) -> Any:
    """The node's positions in order, with their ranks left in `sorted_keys`; empty if all are equal."""
    s, size = w.scratch, f.task[0].size
    if has_list(w, f, column):
        order, ranks, rows = (
            list_of(w.arena, f, w.arena.list_of[column]),
            wide_column(w.ranks, column),
            rows_of(w.arena, f),
        )
        for index in range(size):
            s.sorted_keys[index] = ranks[rows[order[index]]]
        return order
    low, high = gather_keys(w.ranks, w.arena, f, column, s.keys)
    if low == high:
        return s.order[:0]
    sort_keys(s, s.keys[:size], low, high)
    return s.order[:size]


@step
def _mimic(w: Worker, f: Focus, column: int, node: Any, stores_levels: bool) -> None:
    """Put the most weight that a split on this column can send the right way in the column's result."""
    order, keys, result = _sorted_ranks(w, f, column), w.scratch.sorted_keys, f.results[column]
    n_known, n_both, total, balance = len(order), 0, 0.0, 0.0
    while n_known and keys[n_known - 1] == w.ranks.n_values[column]:
        n_known -= 1
    # A row's lean is its weight if it went left, and minus its weight if it went right.
    leans = w.scratch.spill_weight
    for index in range(n_known):
        branch = f.branch[order[index]]
        leans[index] = lean = weight_at(w, f, order[index]) * (branch != UNPLACED) * (1 - 2 * branch)
        n_both += branch != UNPLACED
        total += abs(lean)
        balance += lean
    best, below, n_below, tolerance = NO_GAIN, 0.0, 0, _TIED * total
    if w.ranks.is_category[column]:
        best, ledger = 0.0, w.scratch.ledger[0]
        for index in range(n_known):
            below += leans[index]
            n_below += leans[index] != 0.0
            if index + 1 == n_known or keys[index] != keys[index + 1]:
                best += abs(below)
                if stores_levels and n_below:
                    side = int(below < 0.0) if abs(below) > tolerance else node.gap_branch
                    w.store.level_code[ledger.next_level] = keys[index]
                    w.store.level_branch[ledger.next_level] = side
                    ledger.next_level += 1
                below, n_below = 0.0, 0
    else:
        for index in range(n_known - 1):
            below += leans[index]
            n_below += leans[index] != 0.0
            edge = 2.0 * below - balance
            if abs(edge) > best + tolerance and keys[index] != keys[index + 1] and 2 <= n_below <= n_both - 2:
                best, result.cut, result.gap_branch = abs(edge), keys[index], edge < 0.0
    result.gain = (total + best) / 2.0


@inline
def mimic_column(w: Worker, f: Focus, column: int) -> None:
    node = w.store.nodes[f.task[0].node]
    f.results[column].gain = NO_GAIN
    if column != node.column:
        _mimic(w, f, column, node, False)


@step
def weigh_sides(w: Worker, f: Focus) -> None:
    rows = rows_of(w.arena, f)
    f.branch_weight[0] = f.branch_weight[1] = 0.0
    for position in range(len(rows)):
        if w.targets.is_weighted:
            f.weight[position] = w.targets.weights[rows[position]]
        if f.branch[position] != UNPLACED:
            f.branch_weight[f.branch[position]] += weight_at(w, f, position)


@step
def keep_surrogates(w: Worker, f: Focus, node: Any) -> None:
    """Store the best few that beat going with the majority, and let them place the rows that wait."""
    s, ledger, size = w.scratch, w.scratch.ledger[0], f.task[0].size
    placed_weight = f.branch_weight[0] + f.branch_weight[1]
    node.first_surrogate = ledger.next_node
    while node.n_surrogates < MOST_SURROGATES:
        column, most = -1, max(f.branch_weight[0], f.branch_weight[1])
        for other in range(w.ranks.n_columns):
            if f.results[other].gain > most + _TIED * placed_weight:
                column, most = other, f.results[other].gain
        if column < 0:
            break
        surrogate = w.store.nodes[ledger.next_node]
        ledger.next_node += 1
        node.n_surrogates += 1
        surrogate.column, surrogate.weight, surrogate.first_level = (
            column,
            most / placed_weight,
            ledger.next_level,
        )
        surrogate.others, surrogate.n_children = NO_BRANCH, 2
        if w.ranks.is_category[column]:
            _mimic(w, f, column, node, True)
        else:
            surrogate.others = 1 - f.results[column].gap_branch
            gather_keys(w.ranks, w.arena, f, column, s.keys)
            note_neighbours(w.ranks, rows_of(w.arena, f), s.keys, surrogate, f.results[column].cut)
        surrogate.n_levels = ledger.next_level - surrogate.first_level
        f.results[column].gain = NO_GAIN
    for index in range(node.first_surrogate, node.first_surrogate + node.n_surrogates * node.saw_gaps):
        surrogate = w.store.nodes[index]
        gather_keys(w.ranks, w.arena, f, surrogate.column, s.keys)
        for position in range(size):
            key = s.keys[position]
            if f.branch[position] != UNPLACED or key == w.ranks.n_values[surrogate.column]:
                continue
            if surrogate.n_levels:
                first = surrogate.first_level
                found = find_sorted(w.store.level_code, first, first + surrogate.n_levels, key)
                f.branch[position] = w.store.level_branch[found] if found >= 0 else UNPLACED
            else:
                is_above = key > f.results[surrogate.column].cut
                f.branch[position] = surrogate.others if is_above else 1 - surrogate.others
    for position in range(size * node.saw_gaps):
        if f.branch[position] == UNPLACED:
            f.branch[position] = node.gap_branch
