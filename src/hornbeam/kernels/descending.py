"""Rows sent down a tree by the routing rule, in whichever order suits their layout."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.routing import ASKS_LEVELS, COLUMN, Cells, Routes, advance, turns_left
from hornbeam.kernels.runtime import F64, I32, I64, Struct, inline, kernel
from hornbeam.kernels.runtime.machine import pick

BLOCK = 256


@inline
def _walk(routes: Routes, values: Any) -> int:
    node, previous = 0, -1
    while node != previous:
        # Sparse rows go left nearly always, which a branch predicts.
        hop = routes.hops[node]
        while hop.question < ASKS_LEVELS and values[hop.question & COLUMN] <= hop.threshold:
            node += 1
            hop = routes.hops[node]
        node, previous = advance(routes, node, values, 0), node
    return node


@kernel
def descend_one(routes: Routes, values: Any) -> int:
    return _walk(routes, values)


class Descent(Struct):
    cells: Cells
    first_row: int
    stops: I32
    moving: I32
    one_row: F64
    """For a sparse matrix. All zero between uses."""


@inline
def _move_in_step(routes: Routes, descent: Descent, values: Any, is_simple: bool) -> None:
    cells, moving = descent.cells, descent.moving
    for start in range(0, len(descent.stops), BLOCK):
        n_moving, first = min(BLOCK, len(descent.stops) - start), descent.first_row + start
        stops, block = descent.stops[start:], values[first * cells.row_step if is_simple else 0 :]
        for row in range(n_moving):
            moving[row], stops[row] = row, 0
        while n_moving:
            n_left = 0
            for index in range(n_moving):
                row = moving[index]
                node = stops[row]
                if is_simple:
                    hop = routes.hops[node]
                    value = block[row * cells.row_step + (hop.question & COLUMN) * cells.column_step]
                    is_left = turns_left(routes, hop.question, hop.threshold, value, False)
                    following = pick(is_left, node + 1, hop.above)
                else:
                    following = advance(routes, node, cells, first + row)
                stops[row], moving[n_left] = following, row
                n_left += following != node
            n_moving = n_left


@kernel
def descend(routes: Routes, descent: Descent) -> None:
    """Where each row stops. A block of rows moves in step, so that their cache misses overlap."""
    cells = descent.cells
    # Plain cuts on a dense matrix get loops of their own, with nothing else to test.
    if not routes.is_plain or len(routes.goes_left) or len(cells.row_start):
        _move_in_step(routes, descent, cells.doubles, False)
    elif len(cells.singles):
        _move_in_step(routes, descent, cells.singles, True)
    else:
        _move_in_step(routes, descent, cells.doubles, True)


@kernel
def descend_by_rows(routes: Routes, descent: Descent) -> None:
    """The same for a sparse matrix and a deep tree, where it pays to spread each row out first."""
    cells, values = descent.cells, descent.one_row
    for index in range(len(descent.stops)):
        first, stop = (
            cells.row_start[descent.first_row + index],
            cells.row_start[descent.first_row + index + 1],
        )
        for entry in range(first, stop):
            values[cells.entry_column[entry]] = cells.doubles[entry]
        descent.stops[index] = _walk(routes, values)
        for entry in range(first, stop):
            values[cells.entry_column[entry]] = 0.0


@inline
def _sweep(routes: Routes, node: int, values: Any, stops: Any, has_levels: bool) -> None:
    question, threshold, above = (
        routes.hops[node].question,
        routes.hops[node].threshold,
        routes.hops[node].above,
    )
    for row in range(len(stops)):
        following = pick(turns_left(routes, question, threshold, values[row], has_levels), node + 1, above)
        stops[row] = pick(stops[row] == node, following, stops[row])


@kernel
def descend_by_nodes(routes: Routes, descent: Descent) -> None:
    """The same for a small plain tree and float64 columns: each node asks all rows, a vector at a time."""
    cells = descent.cells
    for start in range(0, len(descent.stops), 4 * BLOCK):
        stops = descent.stops[start : min(start + 4 * BLOCK, len(descent.stops))]
        for row in range(len(stops)):
            stops[row] = 0
        for node in range(len(routes.hops)):
            question = routes.hops[node].question
            values = cells.doubles[(question & COLUMN) * cells.column_step + descent.first_row + start :]
            if question & ASKS_LEVELS:
                _sweep(routes, node, values, stops, True)
            elif routes.hops[node].above != node:
                _sweep(routes, node, values, stops, False)


@kernel
def add_values(descent: Descent, values: Any, totals: Any, offset: int) -> None:
    """Takes plain matrices: for a few rows, making a struct for each tree would cost more than the sums."""
    stops = descent.stops
    if values.shape[1] == 1:
        for row in range(len(stops)):
            totals[row, offset] += values[stops[row], 0]
        return
    for row in range(len(stops)):
        for slot in range(values.shape[1]):
            totals[row, offset + slot] += values[stops[row], slot]


class Spread(Struct):
    cells: Cells
    rows: I64
    stops: I32
    pending: I32
    pending_share: F64
    found_index: I64
    found_leaf: I32
    found_share: F64


@kernel
def spread(routes: Routes, job: Spread, first: int, n_leaves: int) -> tuple[int, int]:
    """List the leaves and shares of blended rows while there is room. Returns (next row, entries)."""
    n_found = 0
    for index in range(first, len(job.rows)):
        if n_found + n_leaves > len(job.found_leaf):
            return index, n_found
        job.pending[0], job.pending_share[0] = job.stops[index], 1.0
        n_pending = 1
        while n_pending:
            n_pending -= 1
            node, share, previous = job.pending[n_pending], job.pending_share[n_pending], -1
            while node != previous:
                node, previous = advance(routes, node, job.cells, job.rows[index]), node
            if routes.end[node] == node + 1:
                job.found_index[n_found], job.found_leaf[n_found] = index, node
                job.found_share[n_found] = share
                n_found += 1
            for slot in range(routes.child_start[node + 1] - 1, routes.child_start[node] - 1, -1):
                child = routes.children[slot]
                if routes.weight[child] > 0:
                    job.pending[n_pending] = child
                    job.pending_share[n_pending] = share * routes.weight[child] / routes.weight[node]
                    n_pending += 1
    return len(job.rows), n_found
