"""The one rule that sends a row down a tree, and the loops that apply it."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np

from hornbeam.kernels.runtime import F32, F64, I32, I64, U8, Struct, inline, kernel, records, step, variants
from hornbeam.kernels.runtime.machine import bits_as_float, float_bits, pick

BLEND = -1
"""In place of a branch: the row goes down every branch, by the branches' shares of the training weight."""
NO_BRANCH = -1

# What the common case needs, in a quarter of a cache line. A leaf's threshold is NaN and its `above` is
# itself. A question on a few levels has, for a threshold, a bit for each level that goes left.
HOP = records(threshold="f8", question="i4", above="i4")
# The flags of `question`, which lie above its column.
_COLUMN_BITS = 24
_GAPS_GO_LEFT, _ASKS_LEVELS, _HARD_FOR_GAPS, _HARD = (
    1 << bit for bit in range(_COLUMN_BITS, _COLUMN_BITS + 4)
)
_LAST_LEVEL = 63  # Its bit stands for all later levels too.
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
    has_levels: bool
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
    # For each sparse row, a bit for each hash of a column in which it has an entry.
    marks: U8
    mark_bits: int


@inline
def _mark_of(cells: Cells, row: int, column: int) -> int:
    return row << cells.mark_bits | (column * 0x9E3779B1 & 0xFFFFFFFF) >> 32 - cells.mark_bits


@kernel
def _mark_entries(cells: Cells) -> None:
    for row in range(len(cells.row_start) - 1):
        for entry in range(cells.row_start[row], cells.row_start[row + 1]):
            mark = _mark_of(cells, row, cells.entry_column[entry])
            cells.marks[mark >> 3] |= 1 << (mark & 7)


@step
def _sparse_cell(cells: Cells, row: int, column: int) -> float:
    low, high = cells.row_start[row], cells.row_start[row + 1]
    found = find_sorted(cells.entry_column, low, high, column)
    return cells.doubles[found] if found >= 0 else 0.0


@inline
def _matrix_cell(cells: Cells, row: int, column: int) -> float:
    if len(cells.row_start):
        mark = _mark_of(cells, row, column)
        return _sparse_cell(cells, row, column) if cells.marks[mark >> 3] >> (mark & 7) & 1 else 0.0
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


@kernel
def fill_hops(routes: Routes) -> None:
    questions = routes.questions
    for node in range(len(routes.hops)):
        hop, n_children = routes.hops[node], routes.child_start[node + 1] - routes.child_start[node]
        hop.threshold, hop.question, hop.above = math.nan, 0, node
        if n_children == 0:
            continue
        first, stop, others = (
            questions.level_start[node],
            questions.level_start[node + 1],
            questions.others[node],
        )
        flags = _GAPS_GO_LEFT * (routes.gap_branch[node] == 0)
        if (
            routes.gap_branch[node] == BLEND
            or routes.surrogate_start[node] < routes.surrogate_start[node + 1]
        ):
            flags |= _HARD_FOR_GAPS
        hop.threshold, hop.above = questions.threshold[node], routes.end[node + 1]
        if first < stop:
            lefts = -1 if (routes.gap_branch[node] if others == NO_BRANCH else others) == 0 else 0
            for level in range(first, stop):
                bit = 1 << min(questions.level_code[level], _LAST_LEVEL)
                lefts = lefts & ~bit if questions.level_branch[level] else lefts | bit
            is_hard = questions.level_code[stop - 1] >= _LAST_LEVEL or flags & _HARD_FOR_GAPS != 0
            hop.threshold, flags = bits_as_float(lefts), flags | (_HARD if is_hard else _ASKS_LEVELS)
        if n_children != 2 or (first == stop and others != 1):
            flags |= _HARD
        hop.question = questions.column[node] | flags


@inline
def _advance(routes: Routes, node: int, cells: Any, row: int) -> int:
    """The next node; the same one at a leaf, or where the row is blended."""
    hop = routes.hops[node]
    question, above = hop.question, hop.above
    value = _cell(cells, row, question & (1 << _COLUMN_BITS) - 1)
    is_gap = value != value
    if question < _HARD_FOR_GAPS or (question < _HARD and not is_gap):
        following = pick(value <= hop.threshold, node + 1, above)
        if routes.has_levels:
            level = pick(abs(value) < _LAST_LEVEL, int(value), _LAST_LEVEL) & _LAST_LEVEL
            by_level = pick(float_bits(hop.threshold) >> level & 1 == 1, node + 1, above)
            following = pick(question & _ASKS_LEVELS != 0, by_level, following)
        return pick(is_gap, pick(question & _GAPS_GO_LEFT != 0, node + 1, above), following)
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


_NO_DOUBLES, _NO_SINGLES = np.empty(0), np.empty(0, np.float32)
_NO_STARTS, _NO_COLUMNS, _NO_MARKS = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.uint8)


def cells_of(matrix: Any) -> Cells:
    """Wrap a float matrix or a canonical CSR matrix, without copying where its layout allows."""
    if not isinstance(matrix, np.ndarray):
        mark_bits = min((16 * matrix.nnz // max(matrix.shape[0], 1) | 15).bit_length(), 24)
        cells = Cells(
            doubles=np.ascontiguousarray(matrix.data),
            singles=_NO_SINGLES,
            row_step=0,
            column_step=0,
            row_start=matrix.indptr.astype(np.int64),
            entry_column=np.ascontiguousarray(matrix.indices, np.int32),
            marks=np.zeros(matrix.shape[0] << mark_bits - 3, np.uint8),
            mark_bits=mark_bits,
        )
        _mark_entries(cells)
        return cells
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
        marks=_NO_MARKS,
        mark_bits=0,
    )
