"""Path-dependent TreeSHAP in one walk of the tree, for a block of rows at a time.

A row reaches a node with a product of one factor per column on the path: `known`, the share of the row that
the column's questions send that way, or `unknown`, the share of the training weight. Let each column be known
with chance t, so that its factor is (1 - t) unknown + t known. A column's Shapley value is the integral over
t from 0 to 1 of the expected answer's derivative in that column's chance. The integrand is a polynomial, so
Gaussian quadrature is exact. Every factor is a sum of positive terms, so depth costs no accuracy.

A node stands for the answer of its first leaf, and only the changes from parent to child are carried. That
skips the outputs which are constant below a node (most classes, in most nodes), and any common offset.

The inner loops run over the block's rows, its *lanes*, so that they vectorise.
"""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.routing import BLEND, Cells, Routes, branch_of
from hornbeam.kernels.runtime import F64, I32, I64, Struct, inline, kernel, step

_NEGLIGIBLE = 1e-200


class Plan(Struct):
    """A tree, with what the walk needs to know about each node. An output is a *slot*."""

    routes: Routes
    parent: I32
    depth: I32
    share: F64
    """The node's part of its parent's training weight."""
    columns: I32
    """The columns that the tree asks about."""
    place: I32
    """The position in `columns` of an inner node's column."""
    namesake: I32
    """An inner node's nearest ancestor that asks about the same column, or -1."""
    varying_start: I64
    varying_slot: I32
    """The slots that differ among the node's leaves."""
    change_start: I64
    change_slot: I32
    change: F64
    """The node's answer less its parent's, where that is not zero."""
    width: int
    offset: int
    """The output that slot 0 adds to."""


class Quadrature(Struct):
    points: F64
    weights: F64


class Walk(Struct):
    """Some rows, and the state of the path from the root. Its *levels* are the edges into each depth."""

    cells: Cells
    n_rows: int
    n_lanes: int
    values: F64
    """[row, column, output]: the result."""
    n_columns: int
    n_outputs: int
    unknown: F64
    """[level]."""
    known: F64
    taken: I32
    """[level, lane]: the child to which the level's node sends the row, or BLEND."""
    inverse: F64
    """[level, point, lane]: one over the factor of the edge's column."""
    reach: F64
    """[level, point, lane]: the product of all factors."""
    gain: F64
    """[level, point, lane]: what the edge's column earns for each unit of answer that arrives below it."""
    below: F64
    """[level, slot, point, lane]: the sum of change times reach under the node. Zero between blocks."""
    credit: F64
    """[place, slot, lane]: the block's values from this tree. Zero between blocks."""
    spare: F64
    """[lane]."""


@kernel
def link_namesakes(plan: Plan, latest: Any, n_distinct: Any) -> None:
    """Fill in `namesake`, and count the distinct columns down to each inner node. `latest` starts at -1."""
    end = plan.routes.end
    for node in range(len(end)):
        if end[node] > node + 1:
            namesake = latest[plan.place[node]]
            while namesake >= 0 and end[namesake] <= node:
                namesake = plan.namesake[namesake]
            plan.namesake[node], latest[plan.place[node]] = namesake, node
            n_distinct[node] = (n_distinct[plan.parent[node]] if node else 0) + (namesake < 0)


@inline
def _part(values: Any, index: int, size: int) -> Any:
    return values[index * size : (index + 1) * size]


@inline
def _fill(values: Any, value: float) -> None:
    for index in range(len(values)):
        values[index] = value


@inline
def _add_multiple(totals: Any, values: Any, factor: float) -> None:
    for index in range(len(totals)):
        totals[index] += factor * values[index]


@inline
def _add_over_points(totals: Any, gain: Any, amounts: Any) -> None:
    n_lanes = len(totals)
    if n_lanes == 1:  # The same sum, without starting a vector loop for each point.
        total = totals[0]
        for point in range(len(gain)):
            total += gain[point] * amounts[point]
        totals[0] = total
        return
    for start in range(0, len(gain), n_lanes):
        for lane in range(n_lanes):
            totals[lane] += gain[start + lane] * amounts[start + lane]


@step
def _route(plan: Plan, walk: Walk, node: int, first_row: int, n_lanes: int) -> None:
    routes, taken = plan.routes, _part(walk.taken, plan.depth[node], n_lanes)
    for lane in range(n_lanes):
        branch = branch_of(routes, node, walk.cells, first_row + lane)
        taken[lane] = BLEND if branch == BLEND else routes.children[routes.child_start[node] + branch]


@step
def _enter(plan: Plan, walk: Walk, rule: Quadrature, node: int, n_lanes: int) -> None:
    """Extend the path by the edge into `node`, which updates the factor of its parent's column."""
    level, share, namesake = plan.depth[node], plan.share[node], plan.namesake[plan.parent[node]]
    earlier = plan.depth[namesake] + 1 if namesake >= 0 else 0
    unknown_before, known_before = walk.unknown[earlier], _part(walk.known, earlier, n_lanes)
    unknown, known = unknown_before * share, _part(walk.known, level, n_lanes)
    taken, surprise = _part(walk.taken, level - 1, n_lanes), walk.spare
    walk.unknown[level] = unknown
    for lane in range(n_lanes):
        sent = (taken[lane] == node) + (taken[lane] == BLEND) * share
        known[lane] = known_before[lane] * sent
        surprise[lane] = known_before[lane] * unknown_before * (sent - share)
    n_points = len(rule.points)
    for point in range(n_points):
        chance, weight, here = rule.points[point], rule.weights[point], level * n_points + point
        inverse, reach = _part(walk.inverse, here, n_lanes), _part(walk.reach, here, n_lanes)
        inverse_before = _part(walk.inverse, earlier * n_points + point, n_lanes)
        reach_above, gain = _part(walk.reach, here - n_points, n_lanes), _part(walk.gain, here, n_lanes)
        for lane in range(n_lanes):
            factor = (1 - chance) * unknown + chance * known[lane]
            undo, one_over = inverse_before[lane], 1 / (factor + _NEGLIGIBLE)
            inverse[lane] = one_over
            reach[lane] = reach_above[lane] * (factor * undo)
            gain[lane] = weight * (surprise[lane] * undo) * one_over


@step
def _credit_changes(plan: Plan, walk: Walk, node: int, n_lanes: int, size: int) -> None:
    level, place = plan.depth[node], plan.place[plan.parent[node]]
    reach, earned = _part(walk.reach, level, size), walk.spare[:n_lanes]
    _fill(earned, 0.0)
    _add_over_points(earned, _part(walk.gain, level, size), reach)
    for entry in range(plan.change_start[node], plan.change_start[node + 1]):
        slot, change = plan.change_slot[entry], plan.change[entry]
        _add_multiple(_part(walk.credit, place * plan.width + slot, n_lanes), earned, change)
        if level > 1:
            _add_multiple(_part(walk.below, (level - 1) * plan.width + slot, size), reach, change)


@step
def _leave(plan: Plan, walk: Walk, node: int, n_lanes: int, size: int) -> None:
    """Credit the edge into `node` for all that lies below it, and hand that on to its parent."""
    level, place = plan.depth[node], plan.place[plan.parent[node]]
    gain = _part(walk.gain, level, size)
    for entry in range(plan.varying_start[node], plan.varying_start[node + 1]):
        slot = plan.varying_slot[entry]
        below = _part(walk.below, level * plan.width + slot, size)
        _add_over_points(_part(walk.credit, place * plan.width + slot, n_lanes), gain, below)
        if level > 1:
            _add_multiple(_part(walk.below, (level - 1) * plan.width + slot, size), below, 1.0)
        _fill(below, 0.0)


@step
def _hand_over(plan: Plan, walk: Walk, first_row: int, n_lanes: int) -> None:
    width = plan.width
    for lane in range(n_lanes):
        for place in range(len(plan.columns)):
            start = ((first_row + lane) * walk.n_columns + plan.columns[place]) * walk.n_outputs + plan.offset
            for slot in range(width):
                walk.values[start + slot] += walk.credit[(place * width + slot) * n_lanes + lane]
    _fill(walk.credit[: len(plan.columns) * width * n_lanes], 0.0)


@kernel
def add_shapley_values(
    plan: Plan, walk: Walk, rule: Quadrature, first_row: int, node: int, budget: int
) -> tuple[int, int]:
    """Go on from a block's first row and a node for about `budget` operations; return where to resume."""
    end = plan.routes.end
    while first_row < walk.n_rows and budget > 0:
        n_lanes = min(walk.n_lanes, walk.n_rows - first_row)
        size = len(rule.points) * n_lanes
        n_changes = plan.change_start[node + 1] - plan.change_start[node]
        n_varying = plan.varying_start[node + 1] - plan.varying_start[node]
        budget -= (size + 16) * (4 + n_changes + n_varying)
        if node == 0:
            walk.unknown[0] = 1.0
            _fill(walk.known[:n_lanes], 1.0)
            _fill(walk.inverse[:size], 1.0)
            _fill(walk.reach[:size], 1.0)
        elif n_changes or n_varying:
            _enter(plan, walk, rule, node, n_lanes)
        if n_changes:
            _credit_changes(plan, walk, node, n_lanes, size)
        if n_varying:
            _route(plan, walk, node, first_row, n_lanes)
            node += 1
            continue
        finished, node = plan.parent[node], end[node]
        while finished > 0 and end[finished] == node:
            _leave(plan, walk, finished, n_lanes, size)
            finished = plan.parent[finished]
        if node == len(end):
            _hand_over(plan, walk, first_row, n_lanes)
            budget -= len(plan.columns) * plan.width * n_lanes
            first_row, node = first_row + n_lanes, 0
    return first_row, node
