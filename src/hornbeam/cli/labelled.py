"""Rows whose answers are known: read to learn from, or read as a model's columns describe them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hornbeam.cli import paths, terminal
from hornbeam.data.inputs import frame_of, vectors_of
from hornbeam.data.schema import Column, Schema
from hornbeam.data.table import GAP, UNSEEN, Frame, Table
from hornbeam.data.vectors import Vector, as_category
from hornbeam.files import Dataset, ReadOptions, read_batches, read_dataset
from hornbeam.files.source import listed
from hornbeam.views.wording import counted

_MOST_NUMBERED_CLASSES = 10


class Labelled(NamedTuple):
    table: Table
    truth: np.ndarray
    """(rows, targets): positions in the classes (UNSEEN for a new class), or numbers."""
    weights: np.ndarray | None

    def answers(self, schema: Schema) -> Frame:
        """The truth as a user would pass it to a view."""
        columns, arrays = [], []
        for target, values in zip(schema.targets, self.truth.T, strict=True):
            if target.classes is None:
                columns.append(Column(target.name))
                arrays.append(values)
            else:
                columns.append(Column(target.name, "category", (*target.labels.tolist(), "\0unseen")))
                arrays.append(np.where(values < 0, target.width, values))
        return Frame(tuple(columns), arrays)


class Training(NamedTuple):
    features: Frame
    target: Vector
    weights: np.ndarray | None


class Unseen:
    """Counts the rows that hold levels which a model never saw."""

    def __init__(self) -> None:
        self._n_rows, self._first = 0, ""
        self._names: dict[str, None] = {}

    def count(self, frame: Frame, place: Callable[[int], str]) -> None:
        has_any = np.zeros(frame.n_rows, bool)
        for column, array in zip(frame.columns, frame.arrays, strict=True):
            if column.is_category and (is_unseen := array == UNSEEN).any():
                has_any |= is_unseen
                self._names[column.name] = None
        if has_any.any():
            self._first = self._first or place(int(has_any.argmax()))
            self._n_rows += int(has_any.sum())

    def notices(self) -> list[str]:
        if not self._n_rows:
            return []
        return [
            f"Levels of {listed(self._names)} that the model never saw were treated as missing in "
            f"{counted(self._n_rows, 'row')} (first on {self._first})."
        ]


def _is_gap(column: Column, array: np.ndarray) -> np.ndarray:
    return array == GAP if column.is_category else np.isnan(array)


def _check_numbers(vector: Vector, role: str, is_bad: np.ndarray, place: Callable[[int], str]) -> None:
    if is_bad.any():
        row = int(is_bad.argmax())
        found = "is empty" if np.isnan(vector[1][row]) else f"has {vector[1][row]:g}"
        raise ValueError(f"Column {vector[0].name!r} {found} on {place(row)}, but {role}.")


def _check_weights(vector: Vector, is_used: np.ndarray, place: Callable[[int], str]) -> None:
    if vector[0].kind != "number":
        raise ValueError(f"Column {vector[0].name!r} does not hold numbers, so it cannot be the weights.")
    is_weight = np.isfinite(vector[1]) & (vector[1] >= 0)
    _check_numbers(vector, "a weight must be a finite number of at least 0", is_used & ~is_weight, place)


def _answered(targets: Sequence[Vector], place: Callable[[int], str]) -> np.ndarray:
    for column, array in targets:
        if column.kind == "number":
            _check_numbers((column, array), "a target must be finite", np.isinf(array), place)
    return ~np.any([_is_gap(*target) for target in targets], axis=0)


def _unanswered(name: str, n_answered: int, n_rows: int, label: str) -> list[str]:
    if n_answered == 0:
        raise ValueError(f"No row of {label} has a value for {name!r}. Choose the column with --target.")
    if n_answered == n_rows:
        return []
    return [f"Left out {counted(n_rows - n_answered, 'row')} of {label} with no value for {name!r}."]


def read_whole(
    data: Sequence[str], reading: Mapping[str, Any], protected: Sequence[str | None], notices: list[str]
) -> Dataset:
    with terminal.working("Reading"):
        dataset = read_dataset(data, ReadOptions(**reading), protected)
    notices += dataset.notices
    return dataset


def _only(is_kept: np.ndarray, vector: Vector) -> Vector:
    """Some rows of a column. A level that only the others hold, such as a footnote's text, goes with them."""
    column, array = vector
    if not column.is_category:
        return column, array[is_kept]
    stays = np.ones(len(column.levels) + 1, bool)  # The last entry is for GAP.
    stays[array[~is_kept]], stays[array[is_kept]] = False, True
    codes = np.append(np.cumsum(stays[:-1]) - 1, GAP).astype(array.dtype)
    return replace(column, levels=tuple(compress(column.levels, stays))), codes[array[is_kept]]


def training_part(dataset: Dataset, label: str, notices: list[str]) -> Training:
    """The rows that have an answer. The protected columns are the target, then any weights."""
    frame, is_weighted = dataset.frame, len(dataset.protected) > 1
    if len(set(dataset.protected)) < len(dataset.protected):
        raise ValueError("The target cannot also be the weights. Name two columns.")
    vectors = [(frame.columns[at], frame.arrays[at]) for at in dataset.protected]
    is_answered = _answered(vectors[:1], dataset.place)
    notices += _unanswered(vectors[0][0].name, int(is_answered.sum()), frame.n_rows, label)
    if is_weighted:
        _check_weights(vectors[1], is_answered, dataset.place)
        if n_weightless := int((vectors[1][1][is_answered] == 0).sum()):
            notices.append(f"Left out {counted(n_weightless, 'row')} of {label} with a weight of 0.")
    if not is_answered.all():
        frame = frame_of([_only(is_answered, vector) for vector in vectors_of(frame)], frame.named)
    return Training(
        frame.select([at for at in range(len(frame.columns)) if at not in dataset.protected]),
        vectors_of(frame)[dataset.protected[0]],
        frame.arrays[dataset.protected[1]] if is_weighted else None,
    )


def check_features(features: Frame, target: Column, label: str) -> None:
    if not features.columns:
        raise ValueError(
            f"{label} has no column besides {target.name!r} to learn from. "
            "Check --separator, --ignore and --keep."
        )


def as_target(vector: Vector, task: str | None, needs_classes: bool, notices: list[str]) -> Vector:
    """The target as a category if it is to be classified, and otherwise as numbers."""
    column, array = vector
    if column.kind not in ("number", "category"):
        raise ValueError(
            f"The target {column.name!r} holds {column.kind}s, and a model predicts classes or numbers. "
            "Choose another column with --target."
        )
    if column.is_category:
        if task == "regress":
            raise ValueError(
                f"The target {column.name!r} holds text such as {column.levels[0]!r}, so it cannot be "
                "regressed. Check --target, --task and --criterion."
            )
        if task is None and len(column.levels) > max(20, len(array) / 2):
            raise ValueError(
                f"The target {column.name!r} has {len(column.levels):,} different values in {len(array):,} "
                "rows, like an identifier. Choose another with --target, or insist with --task classify."
            )
        return vector
    if task is None:
        task = _task_for_numbers(vector, needs_classes, notices)
    return as_category(vector) if task == "classify" else vector


def _task_for_numbers(vector: Vector, needs_classes: bool, notices: list[str]) -> str:
    column, array = vector
    if (array % 1).any():
        return "regress"
    n_values = len(np.unique(array))
    if n_values <= 2:
        return "classify"
    if n_values > len(array) / 2 or (n_values > _MOST_NUMBERED_CLASSES and not needs_classes):
        return "regress"
    notices.append(f"Took the {n_values:,} whole numbers in {column.name!r} for classes (--task overrides).")
    return "classify"


def read_labelled(
    data: Sequence[str],
    schema: Schema,
    reading: Mapping[str, Any],
    notices: list[str],
    target: str | None = None,
    weights: str | None = None,
) -> Labelled:
    """Read files as `schema` describes them, leaving out the rows that have no answer."""
    for name in (target, weights):
        if name is not None and name in schema.names:
            raise ValueError(
                f"The model predicts from {name!r}, so that cannot be the target or the weights."
            )
    first = schema.targets[0] if target is None else replace(schema.targets[0], name=target)
    described = [
        Column(t.name) if t.classes is None else Column(t.name, "category", tuple(t.labels.tolist()))
        for t in (first, *schema.targets[1:])
    ]
    extra = described[1:] + ([] if weights is None else [Column(weights)])
    n_columns, n_rows, parts, unseen = len(schema.columns), 0, [], Unseen()
    with terminal.working("Reading"):
        columns, options = [*schema.columns, *extra], ReadOptions(**reading)
        for batch in read_batches(data, columns, options, named=schema.named, target=first, notices=notices):
            assert batch.target is not None
            features, others = batch.frame.arrays[:n_columns], [batch.target, *batch.frame.arrays[n_columns:]]
            is_answered = _answered(list(zip(described, others, strict=False)), batch.place)
            if weights is not None:
                _check_weights((extra[-1], others[-1]), is_answered, batch.place)
            unseen.count(Frame(schema.columns, features), batch.place)
            parts.append([array[is_answered] for array in (*features, *others)])
            n_rows += len(is_answered)
    if not parts:
        raise ValueError(f"{paths.label(data)} has column names but no rows.")
    arrays = [np.concatenate(chunks) for chunks in zip(*parts, strict=True)]
    notices += _unanswered(first.name, len(arrays[0]), n_rows, paths.label(data)) + unseen.notices()
    if first.classes is not None and (arrays[n_columns] == UNSEEN).all():
        raise ValueError(
            f"No value of {first.name!r} in {paths.label(data)} is one of the model's classes, "
            f"{listed(map(str, first.classes), 10)}. Write them as the training file did."
        )
    return Labelled(
        Frame(schema.columns, arrays[:n_columns], schema.named),
        np.column_stack(arrays[n_columns : n_columns + len(described)]),
        None if weights is None else arrays[-1],
    )
