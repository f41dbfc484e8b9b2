"""Threads that grow one tree together.

Each thread has a stack of nodes, and keeps its oldest one on offer. A thread with no node takes an offer
or, near the root, helps with the columns of someone else's node. Nobody waits for a thread that has not
taken work, so a busy machine slows a fit but cannot stall it.
"""

from __future__ import annotations

from hornbeam.kernels.growth.columns import search_candidates
from hornbeam.kernels.growth.partition import deal_list
from hornbeam.kernels.growth.state import NO_GAIN, Focus, Worker
from hornbeam.kernels.growth.surrogates import mimic_column
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.machine import atomic_add, atomic_read, atomic_swap, compare_and_swap

# Places in `Team.control` and `Focus.board`, a cache line apart.
HALT, OPEN, NEXT_NODE, NEXT_LEVEL = 0, 8, 16, 24
UNCLAIMED, FINISHED, ON_OFFER = 0, 8, 16
CONTROL_SIZE = 32
# Reasons to halt.
NEEDS_ROOM, ABANDONED = 1, 2
# Jobs.
SEARCH, MIMIC, DEAL = range(3)

_EMPTY, _TAKEN, _FULL = range(3)
CELLS_WORTH_SHARING = 6000
_CELLS_WORTH_OFFERING = 600


@step
def _do_items(w: Worker, f: Focus, first: int, stop: int) -> None:
    now = f.now[0]
    is_abandoned = atomic_read(w.team.control, HALT) == ABANDONED
    if now.job == SEARCH:
        first = now.first_candidate + first * now.n_candidates // now.n_items
        stop = now.first_candidate + stop * now.n_candidates // now.n_items
        if not is_abandoned:
            search_candidates(w, f, first, stop)
            return
    for item in range(first, stop):
        if is_abandoned:
            f.results[item].gain = NO_GAIN
        elif now.job == DEAL:
            deal_list(w.arena, f, w.scratch, w.arena.listed[item])
        else:
            mimic_column(w, f, item)


@step
def _take_items(w: Worker, f: Focus) -> bool:
    took_any = False
    while atomic_read(f.board, UNCLAIMED) > 0:
        unclaimed = atomic_add(f.board, UNCLAIMED, -1)
        if unclaimed > 0:
            item = f.now[0].n_items - unclaimed
            _do_items(w, f, item, item + 1)
            atomic_add(f.board, FINISHED, 1)
            took_any = True
    return took_any


@step
def run_job(w: Worker, job: int, n_items: int, n_cells: int) -> None:
    """Do each item of a job on this thread's node, with whatever help there is."""
    f, now = w.focus, w.focus.now[0]
    now.job, now.n_items = job, n_items
    is_alone = n_cells < CELLS_WORTH_SHARING or (len(w.team.members) == 1 and n_cells < 1 << 22)
    now.may_stop_early = is_alone and not (w.rules.scores_every_column or w.targets.is_newton)
    if is_alone:
        _do_items(w, f, 0, n_items)
        return
    atomic_swap(f.board, FINISHED, 0)
    atomic_swap(f.board, UNCLAIMED, n_items)
    _take_items(w, f)
    while atomic_read(f.board, FINISHED) < n_items:
        pass


@inline
def offer_oldest(w: Worker) -> None:
    f, tasks, ledger = w.focus, w.scratch.tasks, w.scratch.ledger[0]
    if not w.team.shares_nodes or ledger.n_tasks < 2:
        return
    if (
        tasks[0].size * w.rules.max_features < _CELLS_WORTH_OFFERING
        or atomic_read(f.board, ON_OFFER) != _EMPTY
    ):
        return
    f.offer[0] = tasks[0]
    ledger.n_tasks -= 1
    for index in range(ledger.n_tasks):
        tasks[index] = tasks[index + 1]
    atomic_add(w.team.control, OPEN, 1)
    atomic_swap(f.board, ON_OFFER, _FULL)


@step
def find_work(w: Worker) -> bool:
    """Take a node that is on offer, or help with a job. Returns whether there was either."""
    for member in range(len(w.team.members)):
        f = w.team.members[member]
        if atomic_read(f.board, ON_OFFER) == _FULL and compare_and_swap(f.board, ON_OFFER, _FULL, _TAKEN):
            w.scratch.tasks[0] = f.offer[0]
            w.scratch.ledger[0].n_tasks = 1
            atomic_swap(f.board, ON_OFFER, _EMPTY)
            return True
        if _take_items(w, f):
            return True
    return False
