"""The growth loop: take a node, deal its rows, examine its children, and stack those worth splitting."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.nodes import (
    close_as_leaf,
    count_branches,
    deal,
    examine,
    examine_children,
    take_histogram,
)
from hornbeam.kernels.growth.state import MOST_SURROGATES, MULTIWAY, SURROGATE, Worker
from hornbeam.kernels.growth.team import (
    HALT,
    NEEDS_ROOM,
    NEXT_LEVEL,
    NEXT_NODE,
    OPEN,
    find_work,
    offer_oldest,
)
from hornbeam.kernels.runtime import inline, kernel, step
from hornbeam.kernels.runtime.machine import atomic_add, atomic_read, compare_and_swap

DONE, HALTED, PAUSED, IDLE = range(4)

_CHUNK = 256
_PATIENCE = 200_000


@inline
def _outranks(first: Any, second: Any) -> bool:
    if abs(first.gain - second.gain) > 1e-10 * abs(first.gain):
        return first.gain > second.gain
    return first.node < second.node


@step
def _push(w: Worker, n_new: int) -> None:
    """Add the tasks that lie after the stack's end. Best first, the stack is a heap."""
    tasks, ledger, spare = w.scratch.tasks, w.scratch.ledger[0], w.focus.task[1:]
    for _ in range(n_new):
        index = ledger.n_tasks
        ledger.n_tasks += 1
        while w.rules.max_leaves and index and _outranks(tasks[index], tasks[(index - 1) >> 1]):
            above = (index - 1) >> 1
            spare[0] = tasks[index]
            tasks[index] = tasks[above]
            tasks[above] = spare[0]
            index = above


@step
def _pop(w: Worker) -> None:
    tasks, ledger = w.scratch.tasks, w.scratch.ledger[0]
    ledger.n_tasks -= 1
    last = ledger.n_tasks
    w.focus.task[0] = tasks[0 if w.rules.max_leaves else last]
    if w.rules.max_leaves == 0:
        return
    index, below = 0, 1
    while below < last:
        below += below + 1 < last and _outranks(tasks[below + 1], tasks[below])
        if not _outranks(tasks[below], tasks[last]):
            break
        tasks[index] = tasks[below]
        index, below = below, 2 * below + 1
    tasks[index] = tasks[last]


@step
def _reserve(w: Worker, n_branches: int) -> bool:
    """Claim all that a split can need. Threads claim in chunks, to keep out of each other's way."""
    ledger, control, rules = w.scratch.ledger[0], w.team.control, w.rules
    n_questions = 2 + MOST_SURROGATES * (rules.gaps == SURROGATE)
    n_nodes = n_branches + n_questions
    n_levels = (
        0 if rules.categories == MULTIWAY else n_questions * min(w.focus.task[0].size, rules.most_levels)
    )
    if ledger.next_node + n_nodes > ledger.node_limit:
        first = atomic_add(control, NEXT_NODE, n_nodes + _CHUNK)
        if first + n_nodes + _CHUNK > len(w.store.nodes):
            return False
        ledger.next_node, ledger.node_limit = first, first + n_nodes + _CHUNK
    if ledger.next_level + n_levels > ledger.level_limit:
        first = atomic_add(control, NEXT_LEVEL, 4 * n_levels + _CHUNK)
        if first + 4 * n_levels + _CHUNK > len(w.store.level_code):
            return False
        ledger.next_level, ledger.level_limit = first, first + 4 * n_levels + _CHUNK
    return ledger.n_tasks + n_branches < len(w.scratch.tasks)


@inline
def _advance(w: Worker) -> bool:
    """Work on the node in focus. Returns False, having changed nothing, if more room is needed."""
    task, ledger = w.focus.task[0], w.scratch.ledger[0]
    is_root = task.node < 0
    n_branches = 1 if is_root else count_branches(w, w.store.nodes[task.node].column)
    if 0 < w.rules.max_leaves < ledger.n_leaves + n_branches - 1:
        close_as_leaf(w)
        return True
    if not _reserve(w, n_branches):
        return False
    if is_root:
        task.node, task.histogram, w.focus.now[0].sibling_histogram = ledger.next_node, take_histogram(w), -1
        ledger.root = task.node
        ledger.next_node += 1
        ledger.n_nodes = ledger.n_leaves = 1
        if examine(w, False):
            w.scratch.tasks[0] = task
            _push(w, 1)
        else:
            close_as_leaf(w)
        return True
    if not deal(w, n_branches):
        return False
    _push(w, examine_children(w, n_branches))
    return True


@kernel
def grow(w: Worker, budget: int) -> int:
    """Work on the tree for about `budget` cells, so that Python can look for Ctrl-C between calls."""
    ledger, control, n_idle = w.scratch.ledger[0], w.team.control, 0
    while atomic_read(control, HALT) == 0:
        if budget <= 0:
            return PAUSED
        if ledger.n_tasks == 0:
            if atomic_read(control, OPEN) == 0:
                return DONE
            n_idle = 0 if find_work(w) else n_idle + 1
            if n_idle > _PATIENCE:
                return IDLE
            continue
        _pop(w)
        task = w.focus.task[0]
        budget -= (
            task.n_entries + task.size + 64 if task.n_entries else (task.size + 8) * w.rules.max_features
        )
        if not _advance(w):
            w.scratch.tasks[ledger.n_tasks] = w.focus.task[0]
            _push(w, 1)
            compare_and_swap(control, HALT, 0, NEEDS_ROOM)
        elif ledger.n_tasks == 0:
            atomic_add(control, OPEN, -1)
        else:
            offer_oldest(w)
    return HALTED
