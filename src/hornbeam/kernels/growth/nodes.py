"""The life of a node: examined as soon as it exists, and split later if that found a worthwhile split."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.choice import (
    choose,
    gap_branch_of,
    is_worthwhile,
    list_sparse_columns,
)
from hornbeam.kernels.growth.columns import record_category
from hornbeam.kernels.growth.drawing import draw_columns, return_columns
from hornbeam.kernels.growth.histograms import GROUP
from hornbeam.kernels.growth.nonzeros import note_places
from hornbeam.kernels.growth.ordering import mix, rows_of
from hornbeam.kernels.growth.partition import (
    deal_entries,
    deal_in_many,
    deal_in_two,
    mark_branches,
    plan_branches,
)
from hornbeam.kernels.growth.screening import search_screened
from hornbeam.kernels.growth.state import FRACTION, MULTIWAY, NO_GAIN, SURROGATE, Focus, Worker
from hornbeam.kernels.growth.surrogates import keep_surrogates, weigh_sides
from hornbeam.kernels.growth.tally import tally, tally_by_subtraction, value_of
from hornbeam.kernels.growth.team import DEAL, MIMIC, SEARCH, run_job
from hornbeam.kernels.routing import NO_BRANCH
from hornbeam.kernels.runtime import inline, step, variants

_ITEMS_PER_JOB = 64


@inline
def _no_winner(w: Worker, f: Focus, first: int, stop: int) -> int:
    return -1


# The other workers have no screened nodes, and are spared compiling the screen.
_search_small = variants(
    lambda worker: (
        search_screened if worker.one_label or (worker.scalar and not worker.median) else _no_winner
    )
)


@inline
def _search(w: Worker, first: int, stop: int) -> int:
    f, now, task = w.focus, w.focus.now[0], w.focus.task[0]
    now.first_candidate, now.n_candidates, now.best_gain = first, stop - first, NO_GAIN
    if task.size <= w.rules.screened_rows:
        return _search_small(w, f, first, stop)
    group, n_threads = GROUP * (1 + (stop - first) // (GROUP * _ITEMS_PER_JOB)), len(w.team.members)
    n_items = (stop - first + group * n_threads - 1) // (group * n_threads) * n_threads
    if len(w.arena.listed) == w.ranks.n_columns or n_items > stop - first:
        n_items = stop - first
    n_cells = (
        task.n_entries if w.ranks.is_sparse and not w.rules.draws_columns else task.size * (stop - first)
    )
    if task.histogram >= 0:
        n_cells = (task.size * (now.sibling_histogram < 0) + 512) * (stop - first)
    run_job(w, SEARCH, n_items, n_cells)
    return choose(w.rules, f, first, stop)


@step
def find_winner(w: Worker) -> int:
    """Search the node in focus, and return the candidate with the best split, or -1."""
    f, n_columns, draws = w.focus, w.ranks.n_columns, w.rules.draws_columns
    first, stop, winner = 0, w.rules.max_features, -1
    if w.ranks.is_sparse and not draws:
        stop = list_sparse_columns(w.arena, f)
    # If no drawn column can split the node, draw on until one can.
    while winner < 0 and first < stop:
        if draws:
            draw_columns(w.scratch, f, first, stop)
        winner = _search(w, first, stop)
        first, stop = stop, min(stop + 1, n_columns) if draws else stop
    if draws:
        return_columns(w.scratch, f, first)
    return winner


@inline
def may_split(w: Worker, size: int, depth: int) -> bool:
    return depth < w.rules.max_depth and size >= w.rules.min_rows_split


@inline
def blank(node: Any) -> None:
    node.column, node.n_children, node.n_levels, node.n_surrogates = -1, 0, 0, 0
    node.gap_branch, node.saw_gaps, node.others = 0, 0, NO_BRANCH


@step
def plan_split(w: Worker, winner: int) -> bool:
    """Write the winner's split into the node and its task, if it is worth making."""
    f, task = w.focus, w.focus.task[0]
    if winner < 0 or not is_worthwhile(w.rules, f, f.results[winner], w.targets.is_newton):
        return False
    node, result = w.store.nodes[task.node], f.results[winner]
    node.column, node.saw_gaps = f.candidates[winner], result.saw_gaps
    task.gain, task.cut, task.middle = result.gain, result.cut, result.middle
    if w.ranks.is_category[node.column]:
        record_category(w, f, node, result)
    else:
        node.others = 1
    node.gap_branch = gap_branch_of(w.rules, result)
    return True


@step
def examine(w: Worker, is_searched_anyway: bool) -> bool:
    """Sum up the node in focus, unless that is done, and search it. Returns whether it should be split."""
    task = w.focus.task[0]
    node = w.store.nodes[task.node]
    blank(node)
    is_mixed = (w.focus.now[0].sibling_histogram >= 0 and w.team.keeps_every_column) or tally(w, w.focus)
    can_split = is_mixed and may_split(w, task.size, task.depth) and node.weight >= w.rules.min_weight_split
    if not (can_split or is_searched_anyway):
        return False
    winner = find_winner(w)
    return can_split and plan_split(w, winner)


@inline
def count_branches(w: Worker, column: int) -> int:
    is_multiway = w.rules.categories == MULTIWAY and w.ranks.is_category[column]
    return w.ranks.n_values[column] if is_multiway else 2


@inline
def take_histogram(w: Worker) -> int:
    ledger = w.scratch.ledger[0]
    if ledger.n_free_histograms == 0:
        return -1
    ledger.n_free_histograms -= 1
    return w.team.free_histograms[ledger.n_free_histograms]


@inline
def _release_histogram(w: Worker, slot: int) -> None:
    if slot >= 0:
        w.team.free_histograms[w.scratch.ledger[0].n_free_histograms] = slot
        w.scratch.ledger[0].n_free_histograms += 1


@inline
def _take_step(w: Worker, node: int) -> None:
    """A boosted leaf moves its rows' scores. Its value is their sum of gradients, and their own weight."""
    boost, rows, value = w.targets.boost, rows_of(w.arena, w.focus), value_of(w, node)
    change = boost.rate * value[0] / (w.store.nodes[node].weight + w.rules.l2)
    for position in range(len(rows) if len(boost.scores) else 0):
        boost.scores[rows[position]] += change
    weight = 0.0 if len(boost.weights) else len(rows)
    for position in range(len(rows) if len(boost.weights) else 0):
        weight += boost.weights[rows[position]]
    value[1] = weight


@step
def close_as_leaf(w: Worker) -> None:
    """Settle that the node in focus is a leaf."""
    task = w.focus.task[0]
    blank(w.store.nodes[task.node])
    _release_histogram(w, task.histogram)
    w.scratch.ledger[0].settled_weight += w.store.nodes[task.node].weight
    if w.scalar and w.targets.is_newton:
        _take_step(w, task.node)


@inline
def _deal_blended(w: Worker, n_branches: int) -> bool:
    f, task, ledger = w.focus, w.focus.task[0], w.scratch.ledger[0]
    total = plan_branches(w, f, n_branches)
    # Copies of rows need more room than the node had. Depth first, all that lies above it is finished.
    grows_in_place = total == task.size or w.rules.max_leaves == 0
    f.now[0].target = task.start if grows_in_place else ledger.top
    ledger.wanted_positions = f.now[0].target + total
    if ledger.wanted_positions > w.arena.capacity:
        return False
    ledger.top = max(ledger.top, ledger.wanted_positions)
    deal_in_many(w.arena, f, w.scratch, total)
    return True


@step
def deal(w: Worker, n_branches: int) -> bool:
    """Deal the rows of the node in focus to its branches. Returns False if the arena is too small."""
    f, task = w.focus, w.focus.task[0]
    node = w.store.nodes[task.node]
    mark_branches(w, f, node)
    if w.rules.gaps == SURROGATE:
        weigh_sides(w, f)
        run_job(w, MIMIC, w.ranks.n_columns, task.size * w.ranks.n_columns)
        keep_surrogates(w, f, node)
    if not w.scalar and w.rules.gaps == FRACTION and (n_branches > 2 or len(w.arena.fraction)):
        if not _deal_blended(w, n_branches):
            return False
    else:
        deal_in_two(w.arena, f, w.scratch, len(w.arena.listed) > 0 or task.n_entries > 0)
        if len(w.arena.place_of_row):
            note_places(w.arena, f)
    largest = 0
    for branch in range(n_branches):
        largest = max(largest, f.branch_size[branch])
    if len(w.arena.listed) and largest > w.rules.screened_rows and may_split(w, largest, task.depth + 1):
        run_job(w, DEAL, len(w.arena.listed), task.size * len(w.arena.listed) // 2)
    return True


@inline
def become_child(w: Worker, parent: Any, branch: int, n_left_entries: int) -> None:
    f, task, node = w.focus, w.focus.task[0], w.store.nodes[parent.node]
    f.task[0] = parent
    task.node, task.depth, task.seed = (
        node.first_child + branch,
        parent.depth + 1,
        mix(parent.seed, -1 - (branch << 32)),
    )
    task.start, task.size = f.now[0].target + f.branch_start[branch], f.branch_size[branch]
    task.first_entry += branch * n_left_entries
    task.n_entries = parent.n_entries - n_left_entries if branch else n_left_entries
    direction = w.rules.direction[node.column] if w.rules.is_monotonic else 0
    if direction * (2 * branch - 1) > 0:
        task.least = parent.middle
    elif direction:
        task.most = parent.middle


@step
def examine_children(w: Worker, n_branches: int) -> int:
    """Examine the children of the node just dealt. Those to be split are left after the stack's end."""
    f, ledger, tasks, now = w.focus, w.scratch.ledger[0], w.scratch.tasks, w.focus.now[0]
    f.task[1] = f.task[0]
    task, parent, node = f.task[0], f.task[1], w.store.nodes[f.task[0].node]
    node.first_child, node.n_children = ledger.next_node, n_branches
    ledger.next_node += n_branches
    ledger.n_nodes += n_branches
    ledger.n_leaves += n_branches - 1
    n_left_entries = deal_entries(w.arena, f, w.scratch) if parent.n_entries else 0
    is_full = 0 < w.rules.max_leaves <= ledger.n_leaves
    # With kept histograms the smaller child comes first, and the larger is the parent less the smaller.
    subtracts = w.scalar and parent.histogram >= 0
    smaller = int(subtracts and f.branch_size[1] < f.branch_size[0])
    smaller_histogram = take_histogram(w) if subtracts else -1
    n_open = 0
    for turn in range(n_branches):
        become_child(w, parent, turn ^ smaller, n_left_entries)
        task.depth = w.rules.max_depth if is_full else task.depth
        now.sibling_histogram = -1
        if turn == 0:
            task.histogram = smaller_histogram
        elif smaller_histogram >= 0:
            now.sibling_histogram = smaller_histogram
            tally_by_subtraction(w, f, parent.node, node.first_child + smaller)
        feeds_sibling = (
            turn == 0 and smaller_histogram >= 0 and may_split(w, f.branch_size[1 - smaller], task.depth)
        )
        if examine(w, feeds_sibling):
            tasks[ledger.n_tasks + n_open] = task
            n_open += 1
        else:
            close_as_leaf(w)
    # With the left child on top, nodes are stored nearly in preorder, which is quicker to harvest.
    if n_open == n_branches == 2 and len(w.arena.fraction) == 0:
        tasks[ledger.n_tasks + 1] = tasks[ledger.n_tasks]
        tasks[ledger.n_tasks] = task
    return n_open
