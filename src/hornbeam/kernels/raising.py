"""C4.5's error-based pruning, with subtree raising.

A raised branch takes all its parent's rows, so the rows are sent down again. The walk keeps a frame for
each node on the path. A trial frame only estimates errors; any other also recounts and prunes its node.
"""

from __future__ import annotations

import math
from typing import Annotated, Any

from hornbeam.kernels.routing import BLEND, Cells, Routes, branch_of
from hornbeam.kernels.runtime import F64, I32, I64, Struct, inline, kernel, records, step

KEEP, COLLAPSE, RAISE = range(3)
FINISHED, PAUSED, NEEDS_ROOM = range(3)
MARGIN = 0.1
_TOLERANCE = 1e-6
_ENTER, _DESCEND, _DECIDE = range(3)

FRAME = records(
    link="i8",
    first="i8",
    stop="i8",
    placed_stop="i8",
    next_row="i8",
    next_branch="i8",
    phase="i8",
    is_trial="i8",
    placed_weight="f8",
    errors="f8",
    raised_errors="f8",
)
VERDICT = records(node="i8", action="i8", as_leaf="f8", as_subtree="f8", if_raised="f8")


class Raising(Struct):
    routes: Routes
    cells: Cells
    labels: I32
    weights: F64
    n_classes: int
    confidence: float
    deviate: float
    raises: bool
    # If no row is ever blended, a trial need only add the other branches' rows to the counts in place.
    adds_rows: bool
    links: I32  # Each node's children, as in `routes`, and last the root.
    n_children: I32
    counts: F64
    weight: F64
    n_rows: F64
    errors: F64
    frames: Annotated[Any, FRAME]
    verdicts: Annotated[Any, VERDICT]
    sizes: I64  # The numbers of frames and of verdicts.
    row: I32
    fraction: F64
    branch: I32
    tally: F64
    places: I64


@step
def _estimate(job: Raising, counts: Any) -> float:
    """The errors expected of a leaf: its weight times an upper confidence limit of its error rate."""
    weight = most = 0.0
    for label in range(job.n_classes):
        weight += counts[label]
        most = max(most, counts[label])
    if weight < _TOLERANCE:
        return 0.0
    errors, z = weight - most, job.deviate
    at_least_one = max(errors, 1.0)
    upper = weight
    if at_least_one + 0.5 < weight:
        rate = (at_least_one + 0.5) / weight
        spread = z * math.sqrt(rate * (1.0 - rate) / weight + z * z / (4.0 * weight * weight))
        upper = weight * (rate + z * z / (2.0 * weight) + spread) / (1.0 + z * z / weight)
    if errors >= 1.0:
        return upper
    with_none = weight * (1.0 - job.confidence ** (1.0 / weight))
    return errors + with_none + errors * (max(upper - 1.0, 0.0) - with_none)


@step
def _count(job: Raising, frame: Any, node: int) -> float:
    """Count the frame's rows, and return the node's estimated errors as a leaf."""
    stored = job.counts[node * job.n_classes : (node + 1) * job.n_classes]
    if not job.raises:
        return _estimate(job, stored)
    counts, weight, n_rows = job.tally if frame.is_trial else stored, 0.0, 0.0
    for label in range(job.n_classes):
        counts[label] = stored[label] if frame.is_trial and job.adds_rows else 0.0
    for index in range(frame.first, frame.stop):
        amount = job.weights[job.row[index]] * job.fraction[index]
        counts[job.labels[job.row[index]]] += amount
        weight += amount
        n_rows += job.fraction[index]
    if not frame.is_trial:
        job.weight[node], job.n_rows[node] = weight, n_rows
    return _estimate(job, counts)


@step
def _sort_by_branch(job: Raising, frame: Any, node: int) -> None:
    """Order the frame's rows by branch, with those to be blended last."""
    n_branches, size, places = job.n_children[node], frame.stop - frame.first, job.places
    for branch in range(n_branches + 1):
        places[branch] = 0
    frame.placed_weight = 0.0
    for index in range(frame.first, frame.stop):
        row, branch = job.row[index], branch_of(job.routes, node, job.cells, job.row[index])
        frame.placed_weight += 0.0 if branch == BLEND else job.weights[row] * job.fraction[index]
        branch = n_branches if branch == BLEND else branch
        job.row[index + size], job.fraction[index + size], job.branch[index + size] = (
            row,
            job.fraction[index],
            branch,
        )
        places[branch] += 1
    frame.placed_stop, place = frame.stop - places[n_branches], frame.first
    for branch in range(n_branches + 1):
        places[branch], place = place, place + places[branch]
    for index in range(frame.stop, frame.stop + size):
        branch = job.branch[index]
        place = places[branch]
        places[branch] = place + 1
        job.row[place], job.fraction[place], job.branch[place] = job.row[index], job.fraction[index], branch


@inline
def _open(job: Raising, link: int, first: int, stop: int, is_trial: int) -> None:
    frame = job.frames[job.sizes[0]]
    frame.link, frame.first, frame.stop, frame.is_trial, frame.phase = link, first, stop, is_trial, _ENTER
    job.sizes[0] += 1


@step
def _open_child(job: Raising, frame: Any, node: int) -> None:
    place, weight = frame.stop, 0.0
    while frame.next_row < frame.placed_stop and job.branch[frame.next_row] == frame.next_branch:
        job.row[place], job.fraction[place] = job.row[frame.next_row], job.fraction[frame.next_row]
        weight += job.weights[job.row[place]] * job.fraction[place]
        frame.next_row += 1
        place += 1
    share = weight / frame.placed_weight if frame.placed_weight > 0.0 else 1.0 / job.n_children[node]
    for index in range(frame.placed_stop, frame.stop if share > 0.0 else 0):
        job.row[place], job.fraction[place] = job.row[index], job.fraction[index] * share
        place += 1
    _open(job, job.routes.child_start[node] + frame.next_branch, frame.stop, place, frame.is_trial)
    frame.next_branch += 1


@inline
def _heaviest(job: Raising, node: int) -> int:
    first, heaviest, most = job.routes.child_start[node], 0, 0.0
    for branch in range(job.n_children[node]):
        if job.weight[job.links[first + branch]] > most - _TOLERANCE:
            heaviest, most = branch, job.weight[job.links[first + branch]]
    return heaviest


@step
def _open_trial(job: Raising, frame: Any, node: int) -> None:
    heaviest, place = _heaviest(job, node), frame.stop
    for index in range(frame.first, frame.stop):
        job.row[place], job.fraction[place] = job.row[index], job.fraction[index]
        place += not (job.adds_rows and job.branch[index] == heaviest)
    _open(job, job.routes.child_start[node] + heaviest, frame.stop, place, True)


@inline
def _close(job: Raising, frame: Any, errors: float) -> None:
    if not frame.is_trial:
        job.errors[job.links[frame.link]] = errors
    job.sizes[0] -= 1
    if job.sizes[0]:
        above = job.frames[job.sizes[0] - 1]
        if above.phase == _DECIDE:
            above.raised_errors = errors
        else:
            above.errors += errors


@step
def _decide(job: Raising, frame: Any, node: int) -> None:
    as_leaf, margin = _estimate(job, job.counts[node * job.n_classes :]), MARGIN + _TOLERANCE
    action = RAISE if frame.raised_errors < frame.errors + margin else KEEP
    if as_leaf < min(frame.errors, frame.raised_errors) + margin:
        action = COLLAPSE
    if job.sizes[1] < len(job.verdicts):
        verdict = job.verdicts[job.sizes[1]]
        verdict.node, verdict.action, verdict.as_leaf = node, action, as_leaf
        verdict.as_subtree, verdict.if_raised = frame.errors, frame.raised_errors
        job.sizes[1] += 1
    if action == RAISE:
        job.links[frame.link] = job.links[job.routes.child_start[node] + _heaviest(job, node)]
        frame.phase = _ENTER
        return
    if action == COLLAPSE:
        job.n_children[node] = 0
    _close(job, frame, as_leaf if action == COLLAPSE else frame.errors)


@kernel
def prune_by_errors(job: Raising, budget: int) -> int:
    while job.sizes[0]:
        frame = job.frames[job.sizes[0] - 1]
        node, size = job.links[frame.link], frame.stop - frame.first
        if budget < 0 or frame.stop + size >= len(job.row):
            return PAUSED if budget < 0 else NEEDS_ROOM
        budget -= 1 + size * (frame.phase == _ENTER)
        if frame.phase == _DECIDE:
            _decide(job, frame, node)
        elif frame.phase == _DESCEND and frame.next_branch < job.n_children[node]:
            _open_child(job, frame, node)
        elif frame.phase == _DESCEND and frame.is_trial:
            _close(job, frame, frame.errors)
        elif frame.phase == _DESCEND:
            frame.phase, frame.raised_errors = _DECIDE, math.inf
            if job.raises:
                _open_trial(job, frame, node)
        elif frame.is_trial and size == 0:
            _close(job, frame, job.errors[node] if job.adds_rows else 0.0)
        elif job.n_children[node] == 0:
            _close(job, frame, _count(job, frame, node))
        else:
            if not frame.is_trial:
                _count(job, frame, node)
            _sort_by_branch(job, frame, node)
            frame.phase, frame.next_row, frame.next_branch, frame.errors = _DESCEND, frame.first, 0, 0.0
    return FINISHED


@kernel
def list_survivors(job: Raising) -> int:
    """Write the pruned tree's nodes, in preorder, to `row`. Returns how many there are."""
    job.branch[0], n_pending, n_nodes = job.links[len(job.links) - 1], 1, 0
    while n_pending:
        n_pending -= 1
        job.row[n_nodes] = node = job.branch[n_pending]
        n_nodes += 1
        for branch in range(job.n_children[node] - 1, -1, -1):
            job.branch[n_pending] = job.links[job.routes.child_start[node] + branch]
            n_pending += 1
    return n_nodes
