"""A tree as the model file holds it: counts in place of offsets, and no questions for leaves."""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np

from hornbeam.model.file_values import Number, spell_numbers
from hornbeam.model.questions import Questions, run_starts
from hornbeam.model.tree import Tree
from hornbeam.model.validation import require

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Branch = Annotated[int, msgspec.Meta(ge=-1, lt=2**31)]

_PER_QUESTION = ("column", "threshold", "lower", "upper", "others")
_PER_LEVEL = ("level_code", "level_branch")
_PER_NODE = ("n_rows", "weight", "impurity")


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A JSON object whose entries are checked against their annotations as it is read."""


class _QuestionsRecord(Record):
    column: list[Count]
    threshold: list[Number]
    lower: list[Number]
    upper: list[Number]
    others: list[Branch]
    n_levels: list[Count]
    level_code: list[Count]
    level_branch: list[Count]


class _SplitsRecord(_QuestionsRecord):
    gap_branch: list[Branch]
    saw_gaps: list[Annotated[int, msgspec.Meta(ge=0, le=1)]]


class _SurrogatesRecord(_QuestionsRecord):
    node: list[Count]
    agreement: list[Number]


class _TreeRecord(Record):
    n_children: list[Count]
    splits: _SplitsRecord
    n_rows: list[Number]
    weight: list[Number]
    impurity: list[Number]
    value: list[Number]
    estimate: list[Number] | None = None
    surrogates: _SurrogatesRecord | None = None


_DECODER = msgspec.json.Decoder(_TreeRecord)


def _question_arrays(questions: Questions, chosen: Any) -> dict[str, np.ndarray]:
    return {
        **{name: getattr(questions, name)[chosen] for name in _PER_QUESTION},
        "n_levels": np.diff(questions.level_start)[chosen],
        **{name: getattr(questions, name) for name in _PER_LEVEL},
    }


def _stored_arrays(tree: Tree) -> dict[str, Any]:
    inner = ~tree.is_leaf
    gaps = {"gap_branch": tree.gap_branch[inner], "saw_gaps": tree.saw_gaps[inner].astype(np.int8)}
    arrays = {"n_children": tree.n_children, "splits": _question_arrays(tree.questions, inner) | gaps}
    arrays |= {name: getattr(tree, name) for name in (*_PER_NODE, "value")}
    if tree.estimate is not None:
        arrays["estimate"] = tree.estimate
    if len(tree.surrogates):
        placing = {"node": tree.surrogate_node, "agreement": tree.agreement}
        arrays["surrogates"] = _question_arrays(tree.surrogates, slice(None)) | placing
    return arrays


def spell_tree(tree: Tree) -> msgspec.Raw:
    """A tree's JSON, on a line of its own."""
    return msgspec.Raw(b"\n" + msgspec.json.encode(_stored_arrays(tree), enc_hook=spell_numbers))


def add_to_checksum(tree: Tree, checksum: int) -> int:
    """Covers the numbers and not their spelling, so that a file may be reformatted."""
    for entry in _stored_arrays(tree).values():
        for array in entry.values() if isinstance(entry, dict) else [entry]:
            numbers = np.where(np.isnan(array), np.nan, array).astype("<f8", order="C", copy=False)
            checksum = zlib.crc32(numbers.data, checksum)
    return checksum


def _array(record: Record, name: str, dtype: Any, length: int) -> np.ndarray:
    items = getattr(record, name)
    require(len(items) == length, f"{name} has {len(items):,} entries where {length:,} are needed")
    return np.fromiter(items, dtype, length)


def _spread(record: Record, name: str, places: np.ndarray, blank: np.ndarray) -> np.ndarray:
    blank[places] = _array(record, name, blank.dtype, len(places))
    return blank


def _read_questions(record: _QuestionsRecord, places: np.ndarray, n_questions: int) -> Questions:
    questions = Questions.blank(n_questions)
    for name in _PER_QUESTION:
        _spread(record, name, places, getattr(questions, name))
    start = run_starts(_spread(record, "n_levels", places, np.zeros(n_questions, np.int64)))
    levels = {name: _array(record, name, np.int32, int(start[-1])) for name in _PER_LEVEL}
    return replace(questions, level_start=start, **levels)


def read_tree(text: msgspec.Raw, width: int) -> Tree:
    """The arrays have the right types and lengths. What they hold is still to be validated."""
    record = _DECODER.decode(text)
    n_children = np.array(record.n_children, np.int32)
    n_nodes, inner = len(n_children), np.flatnonzero(n_children)
    arrays: dict[str, Any] = {name: _array(record, name, np.float64, n_nodes) for name in _PER_NODE}
    for name in ("value",) if record.estimate is None else ("value", "estimate"):
        arrays[name] = _array(record, name, np.float64, n_nodes * width).reshape(n_nodes, width)
    if (surrogates := record.surrogates) is not None:
        count = len(surrogates.node)
        arrays["surrogates"] = _read_questions(surrogates, np.arange(count), count)
        arrays["surrogate_node"] = _array(surrogates, "node", np.int32, count)
        arrays["agreement"] = _array(surrogates, "agreement", np.float64, count)
    return Tree(
        n_children=n_children,
        questions=_read_questions(record.splits, inner, n_nodes),
        gap_branch=_spread(record.splits, "gap_branch", inner, np.zeros(n_nodes, np.int32)),
        saw_gaps=_spread(record.splits, "saw_gaps", inner, np.zeros(n_nodes, bool)),
        **arrays,
    )
