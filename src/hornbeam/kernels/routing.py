"""The one rule that sends a row down a tree."""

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
# itself. A question on levels has, for a threshold, where its bits start and (above that) its last one.
HOP = records(threshold="f8", question="i4", above="i4")
# The flags of `question`, which lie above its column.
_COLUMN_BITS = 24
_GAPS_GO_LEFT, ASKS_LEVELS, _HARD_FOR_GAPS, _HARD = (
    1 << bit for bit in range(_COLUMN_BITS, _COLUMN_BITS + 4)
)
COLUMN = (1 << _COLUMN_BITS) - 1
# A question on levels whose bits would take more room than this is answered by a search of its list.
_BITS_PER_QUESTION, _BITS_PER_LEVEL = 512, 64


class QuestionArrays(Struct):
    column: I32
    threshold: F64
    others: I32
    level_start: I64
    level_code: I32
    level_branch: I32


class Routes(Struct):
    hops: Annotated[Any, HOP]
    goes_left: U8
    """For each question on levels, a bit for each one. The last stands for all later levels too."""
    is_plain: bool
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
    n_columns: int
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
def _bytes_for(questions: QuestionArrays, node: int) -> int:
    first, stop = questions.level_start[node], questions.level_start[node + 1]
    n_bits = questions.level_code[stop - 1] + 2 if first < stop else 0
    return (n_bits + 7) >> 3 if n_bits <= _BITS_PER_QUESTION + _BITS_PER_LEVEL * (stop - first) else 0


@kernel
def count_level_bytes(questions: QuestionArrays) -> int:
    total = 0
    for node in range(len(questions.column)):
        total += _bytes_for(questions, node)
    return total


@inline
def _write_levels(routes: Routes, node: int, bits: Any) -> None:
    questions, others = routes.questions, routes.questions.others[node]
    others = routes.gap_branch[node] if others == NO_BRANCH else others
    for index in range(len(bits)):
        bits[index] = 0xFF if others == 0 else 0
    for level in range(questions.level_start[node], questions.level_start[node + 1]):
        code = questions.level_code[level]
        bits[code >> 3] ^= ((questions.level_branch[level] == 0) != (others == 0)) << (code & 7)


@kernel
def fill_hops(routes: Routes) -> bool:
    """Returns whether the hops alone can route every row."""
    questions, n_used, is_plain = routes.questions, 0, True
    for node in range(len(routes.hops)):
        hop, n_children = routes.hops[node], routes.child_start[node + 1] - routes.child_start[node]
        hop.threshold, hop.question, hop.above = math.nan, 0, node
        if n_children == 0:
            continue
        flags = _GAPS_GO_LEFT * (routes.gap_branch[node] == 0)
        if (
            routes.gap_branch[node] == BLEND
            or routes.surrogate_start[node] < routes.surrogate_start[node + 1]
        ):
            flags |= _HARD_FOR_GAPS
        hop.threshold, hop.above = questions.threshold[node], routes.end[node + 1]
        asks_levels, n_bytes = (
            questions.level_start[node] < questions.level_start[node + 1],
            _bytes_for(questions, node),
        )
        if n_children == 2 and n_bytes and flags < _HARD_FOR_GAPS and n_used < 1 << 32:
            _write_levels(routes, node, routes.goes_left[n_used : n_used + n_bytes])
            hop.threshold = bits_as_float(8 * n_bytes - 1 << 32 | n_used)
            flags, n_used = flags | ASKS_LEVELS, n_used + n_bytes
        elif n_children != 2 or asks_levels or questions.others[node] != 1:
            flags |= _HARD
        hop.question, is_plain = questions.column[node] | flags, is_plain and flags < _HARD_FOR_GAPS
    return is_plain


@inline
def turns_left(routes: Routes, question: int, threshold: float, value: float, has_levels: bool) -> bool:
    """For a hop that is not hard. It has no branch to mispredict."""
    is_left = value <= threshold
    if has_levels:
        asks_levels = question & ASKS_LEVELS != 0
        place = pick(asks_levels, float_bits(threshold), 0)
        level = pick((value >= 0) & (value < place >> 32), int(value), place >> 32)
        bit = routes.goes_left[(place & 0xFFFFFFFF) + (level >> 3)] >> (level & 7) & 1
        is_left = pick(asks_levels, bit & (value == value), is_left) != 0
    return is_left | ((value != value) & (question & _GAPS_GO_LEFT != 0))


@inline
def advance(routes: Routes, node: int, cells: Any, row: int) -> int:
    """The next node; the same one at a leaf, or where the row is blended."""
    hop = routes.hops[node]
    question, above = hop.question, hop.above
    value = _cell(cells, row, question & COLUMN)
    if question < _HARD_FOR_GAPS or (question < _HARD and value == value):
        return pick(
            turns_left(routes, question, hop.threshold, value, len(routes.goes_left) > 0), node + 1, above
        )
    branch = branch_of(routes, node, cells, row)
    return node if branch == BLEND else routes.children[routes.child_start[node] + branch]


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
            n_columns=matrix.shape[1],
            row_start=matrix.indptr.astype(np.int64),
            entry_column=np.ascontiguousarray(matrix.indices, np.int32),
        )
    if not (matrix.flags.forc and matrix.flags.aligned):
        matrix = matrix.copy("K")
    flat, is_single = matrix.ravel("K"), matrix.dtype == np.float32
    row_step, column_step = (matrix.shape[1], 1) if matrix.flags.c_contiguous else (1, matrix.shape[0])
    return Cells(
        doubles=_NO_DOUBLES if is_single else flat,
        singles=flat if is_single else _NO_SINGLES,
        row_step=row_step,
        column_step=column_step,
        n_columns=matrix.shape[1],
        row_start=_NO_STARTS,
        entry_column=_NO_COLUMNS,
    )
