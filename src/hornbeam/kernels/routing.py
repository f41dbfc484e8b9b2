"""The one rule that sends a row down a tree, and the loops that apply it."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from hornbeam.kernels.runtime import F32, F64, I32, I64, Struct, inline, kernel, records, step, variants
from hornbeam.kernels.runtime.machine import pick

BLEND = -1
"""In place of a branch: the row goes down every branch, by the branches' shares of the training weight."""
NO_BRANCH = -1

# What the common case needs, in a quarter of a cache line. A leaf's threshold is NaN and its `above` is
# itself; a question on a category has no `above`.
HOP = records(threshold="f8", column="i4", above="i4")
BLOCK = 256


class QuestionArrays(Struct):
    column: I32
    threshold: F64
    others: I32
    level_start: I64
    level_code: I32
    level_branch: I32


class Routes(Struct):
    hops: Annotated[Any, HOP]
    end: I32
    weight: F64
    child_start: I64
    children: I32
    questions: QuestionArrays
    gap_branch: I32
    surrogate_start: I64
    surrogates: QuestionArrays


class Cells(Struct):
    """A matrix in one of three forms: strided float64, strided float32, or CSR."""

    doubles: F64
    singles: F32
    row_step: int
    column_step: int
    row_start: I64
    entry_column: I32


@step
def _sparse_cell(cells: Cells, row: int, column: int) -> float:
    low, high = cells.row_start[row], cells.row_start[row + 1]
    found = find_sorted(cells.entry_column, low, high, column)
    return cells.doubles[found] if found >= 0 else 0.0


@inline
def _matrix_cell(cells: Cells, row: int, column: int) -> float:
    if len(cells.row_start):
        return _sparse_cell(cells, row, column)
    index = row * cells.row_step + column * cells.column_step
    return cells.singles[index] if len(cells.singles) else cells.doubles[index]


@inline
def _vector_cell(values: Any, row: int, column: int) -> float:
    return values[column]


_cell = variants(lambda struct: _matrix_cell if struct is Cells else _vector_cell)


@inline
def find_sorted(values: Any, low: int, high: int, wanted: int) -> int:
    """The index of `wanted` in the sorted values[low:high], or -1."""
    size = high - low
    if size == 0:
        return -1
    while size > 1:
        half = size >> 1
        low = pick(values[low + half] <= wanted, low + half, low)
        size -= half
    return pick(values[low] == wanted, low, -1)


@inline
def _outcome(questions: QuestionArrays, question: int, value: float) -> int:
    if value != value:
        return NO_BRANCH
    first, last = questions.level_start[question], questions.level_start[question + 1]
    others = questions.others[question]
    if first == last:
        return 1 - others if value <= questions.threshold[question] else others
    found = find_sorted(questions.level_code, first, last, int(value))
    return questions.level_branch[found] if found >= 0 else others


@step
def branch_of(routes: Routes, node: int, cells: Any, row: int) -> int:
    """The node's own question, or else its first surrogate that can answer, or else its rule for gaps."""
    branch = _outcome(routes.questions, node, _cell(cells, row, routes.questions.column[node]))
    if branch != NO_BRANCH:
        return branch
    for question in range(routes.surrogate_start[node], routes.surrogate_start[node + 1]):
        branch = _outcome(routes.surrogates, question, _cell(cells, row, routes.surrogates.column[question]))
        if branch != NO_BRANCH:
            return branch
    return routes.gap_branch[node]


@inline
def _advance(routes: Routes, node: int, cells: Any, row: int) -> int:
    """The next node; the same one at a leaf, or where the row is blended."""
    hop = routes.hops[node]
    value = _cell(cells, row, hop.column)
    if (value == value) & (hop.above >= 0):
        return pick(value <= hop.threshold, node + 1, hop.above)
    if hop.above == node:
        return node
    branch = branch_of(routes, node, cells, row)
    return node if branch == BLEND else routes.children[routes.child_start[node] + branch]


@kernel
def descend_one(routes: Routes, values: Any) -> int:
    node, previous = 0, -1
    while node != previous:
        node, previous = _advance(routes, node, values, 0), node
    return node


class Descent(Struct):
    cells: Cells
    first_row: int
    stops: I32
    moving: I32


@kernel
def descend(routes: Routes, descent: Descent) -> None:
    """Where each row stops. A block of rows moves in step, so that their cache misses overlap."""
    cells, stops, moving = descent.cells, descent.stops, descent.moving
    for start in range(0, len(stops), BLOCK):
        n_moving = min(BLOCK, len(stops) - start)
        for index in range(n_moving):
            moving[index] = start + index
            stops[start + index] = 0
        while n_moving:
            n_left = 0
            for index in range(n_moving):
                row = moving[index]
                node = stops[row]
                following = _advance(routes, node, cells, descent.first_row + row)
                stops[row] = following
                moving[n_left] = row
                n_left += following != node
            n_moving = n_left


class Sum(Struct):
    stops: I32
    values: F64
    width: int
    totals: F64
    totals_width: int
    offset: int


@kernel
def add_values(into: Sum) -> None:
    stops, values, totals, width = into.stops, into.values, into.totals, into.width
    for row in range(len(stops)):
        source, target = stops[row] * width, row * into.totals_width + into.offset
        for slot in range(width):
            totals[target + slot] += values[source + slot]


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
                node, previous = _advance(routes, node, job.cells, job.rows[index]), node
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


class Shape(Struct):
    n_children: I32
    child_start: I64
    children: I32
    parent: I32
    depth: I32
    end: I32


@kernel
def trace_shape(shape: Shape) -> None:
    """Fill in the links of a tree from its nodes' numbers of children, listed in preorder."""
    n_nodes = len(shape.n_children)
    shape.child_start[0] = shape.depth[0] = 0
    shape.parent[0] = -1
    for node in range(n_nodes):
        shape.child_start[node + 1] = shape.child_start[node] + shape.n_children[node]
    for node in range(n_nodes - 1, -1, -1):
        child = node + 1
        for slot in range(shape.child_start[node], shape.child_start[node + 1]):
            shape.children[slot] = child
            shape.parent[child] = node
            child = shape.end[child]
        shape.end[node] = child
    for node in range(1, n_nodes):
        shape.depth[node] = shape.depth[shape.parent[node]] + 1


class Totals(Struct):
    parent: I32
    values: F64
    width: int


@kernel
def sum_upward(totals: Totals) -> None:
    values, width = totals.values, totals.width
    for node in range(len(totals.parent) - 1, 0, -1):
        for slot in range(width):
            values[totals.parent[node] * width + slot] += values[node * width + slot]


@kernel
def sum_downward(totals: Totals) -> None:
    values, width = totals.values, totals.width
    for node in range(1, len(totals.parent)):
        for slot in range(width):
            values[node * width + slot] += values[totals.parent[node] * width + slot]


_NO_DOUBLES, _NO_SINGLES = np.empty(0), np.empty(0, np.float32)
_NO_STARTS, _NO_COLUMNS = np.empty(0, np.int64), np.empty(0, np.int32)


def cells_of(matrix: Any) -> Cells:
    """Wrap a float matrix or a canonical CSR matrix, without copying where its layout allows."""
    if not isinstance(matrix, np.ndarray):
        return Cells(
            doubles=np.ascontiguousarray(matrix.data),
            singles=_NO_SINGLES,
            row_step=0,
            column_step=0,
            row_start=matrix.indptr.astype(np.int64),
            entry_column=np.ascontiguousarray(matrix.indices, np.int32),
        )
    if not (matrix.flags.forc and matrix.flags.aligned):
        matrix = matrix.copy()
    flat, is_single = matrix.ravel("K"), matrix.dtype == np.float32
    row_step, column_step = (matrix.shape[1], 1) if matrix.flags.c_contiguous else (1, matrix.shape[0])
    return Cells(
        doubles=_NO_DOUBLES if is_single else flat,
        singles=flat if is_single else _NO_SINGLES,
        row_step=row_step,
        column_step=column_step,
        row_start=_NO_STARTS,
        entry_column=_NO_COLUMNS,
    )
