"""Partitions encoded alike, under the schema that their rows would have in one table."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import Future

from hornbeam.data.conforming import conform
from hornbeam.data.inputs import training_table, vectors_of
from hornbeam.data.schema import Column, Level, Schema, Target
from hornbeam.data.table import GAP, Dense, Frame, Sparse, Table
from hornbeam.data.targets import conform_targets, sample_weights, training_targets
from hornbeam.data.vectors import category, is_blank_vector, library_of
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.partitions import Partition, naming_partition
from hornbeam.learning.learners import Learner
from hornbeam.learning.rows import RowsInMemory


@dataclass(frozen=True, eq=False)
class Part:
    """A partition's rows, with levels as codes and gaps as NaN."""

    matrix: np.ndarray
    y: np.ndarray

    def __sizeof__(self) -> int:  # Dask places and spills by this.
        return self.matrix.nbytes + self.y.nbytes

    def __setstate__(self, state: dict[str, np.ndarray]) -> None:
        """Dask reads spilled arrays back unaligned, and every use would then copy them."""
        vars(self).update({name: np.require(array, requirements="A") for name, array in state.items()})

    def in_memory(self, schema: Schema, weights: np.ndarray | None) -> RowsInMemory:
        return RowsInMemory(schema, Dense(schema.columns, self.matrix, schema.named), self.y, weights, 1)

    def table(self, schema: Schema) -> Table:
        if schema.all_numbers:
            return Dense(schema.columns, self.matrix, schema.named)
        arrays = [
            np.nan_to_num(values, nan=GAP).astype(np.int32) if column.is_category else values
            for column, values in zip(schema.columns, self.matrix.T, strict=True)
        ]
        return Frame(schema.columns, arrays, schema.named)


class Encoded(NamedTuple):
    """The partitions that have rows."""

    schema: Schema
    parts: list[Future]
    weights: list[Future]
    n_rows: int
    extremes: np.ndarray
    """Two rows of y, as in `Part`: each target's least and its greatest."""


class Survey(NamedTuple):
    """What some partitions hold."""

    partitions: list[int]
    n_rows: int
    columns: list[Column]
    is_blank: list[bool]
    is_declared: list[bool]
    """Whether a column's levels came with an order."""
    named: bool
    examples: Any
    """Rows of y as it was given: one of each class, or the extremes."""


@dataclass(frozen=True, eq=False)
class _Typed:
    """A partition under a schema of its own."""

    table: Table
    targets: tuple[Target, ...]
    y: np.ndarray
    weights: np.ndarray | None
    survey: Survey

    def __sizeof__(self) -> int:
        return 8 * self.table.n_rows * (len(self.table.columns) + 2)


def _examples(y: Any, encoded: np.ndarray, classifies: bool) -> Any:
    if not classifies:
        rows = np.r_[encoded.argmin(axis=0), encoded.argmax(axis=0)]
    else:
        holders = np.zeros((encoded.shape[1], encoded.max() + 1), np.int64)
        holders[np.arange(encoded.shape[1]), encoded] = np.arange(len(encoded))[:, None]
        rows = np.unique(holders)
    if isinstance(y, Frame):
        return y.take(rows)
    return [y[row] for row in rows] if isinstance(y, list | tuple) else getattr(y, "iloc", y)[rows]


def _with_levels(column: Column, found: Sequence[Level], is_declared: bool) -> Column:
    return replace(column, levels=category(column.name, np.empty(0, np.int32), found, is_declared)[0].levels)


def declares_levels(column: Column, dtype: Any = None) -> bool:
    is_sorted = _with_levels(column, column.levels, False).levels == column.levels
    return not is_sorted or str(dtype).startswith(("category", "dictionary"))


def _typed(
    index: int, X: Any, y: Any, weights: Any, table_of: Callable[[Any], Table], classifies: bool
) -> _Typed | None:
    if not isinstance(X, Frame) and X.shape[0] == len(y) == 0:
        return None
    with naming_partition(index):
        table = table_of(X)
        if isinstance(table, Sparse):
            raise ValueError("X is sparse. A Dask array needs dense chunks.")
        targets, encoded = training_targets(y, table.n_rows, classifies)
        weights = sample_weights(weights, table.n_rows, is_part=True)
    survey = Survey(
        [index],
        table.n_rows,
        list(table.columns),
        list(map(is_blank_vector, vectors_of(table))),
        list(map(declares_levels, table.columns, getattr(X, "dtypes", [None] * len(table.columns)))),
        table.named,
        _examples(y, encoded, classifies),
    )
    return _Typed(table, targets, encoded, weights, survey)


def _survey_of(typed: _Typed | None) -> Survey | None:
    return None if typed is None else typed.survey


def united(columns: list[Column], is_blank: list[bool], is_declared: bool) -> Column:
    filled = [column for column, blank in zip(columns, is_blank, strict=True) if not blank] or columns[:1]
    first = filled[0]
    for other in filled:
        if other.kind != first.kind or (other.timezone is None) != (first.timezone is None):
            kinds = [
                f"{column.kind}{' with a time zone' * bool(column.timezone)}" for column in (first, other)
            ]
            raise ValueError(
                f"Column {first.name!r} is a {kinds[0]} in one partition and a {kinds[1]} in another. "
                "Give it one dtype with astype()."
            )
    if not first.is_category:
        return replace(first, whole=all(column.whole for column in columns))
    found = list(dict.fromkeys(level for column in filled for level in column.levels))
    return _with_levels(first, found, is_declared)


def _joined_examples(parts: list[Any]) -> Any:
    if isinstance(parts[0], Frame):
        return Frame(parts[0].columns, [np.concatenate([part.arrays[0] for part in parts])])
    if library_of(parts[0]) == "pandas":
        from dask.dataframe.dispatch import concat  # It unites categories, as compute() does.

        return concat(parts, uniform=True).drop_duplicates()
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [y for part in parts for y in part]


def _merge_surveys(found: list[Survey | None]) -> Survey | None:
    surveys = [survey for survey in found if survey is not None]
    if not surveys:
        return None
    first = surveys[0]
    for other in surveys:
        if [column.name for column in other.columns] != [column.name for column in first.columns]:
            raise ValueError(
                f"Partitions {first.partitions[0]} and {other.partitions[0]} of X have different columns. "
                "Select the same ones from each."
            )
    positions = range(len(first.columns))
    is_blank = [[survey.is_blank[at] for survey in surveys] for at in positions]
    is_declared = [any(survey.is_declared[at] for survey in surveys) for at in positions]
    return Survey(
        [index for survey in surveys for index in survey.partitions],
        sum(survey.n_rows for survey in surveys),
        [united([s.columns[at] for s in surveys], is_blank[at], is_declared[at]) for at in positions],
        list(map(all, is_blank)),
        is_declared,
        first.named,
        _joined_examples([survey.examples for survey in surveys]),
    )


def _encode(schema: Schema, typed: _Typed) -> Part:
    # What Arrow kept from reading Parquet counts against the worker's limit.
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    y = typed.y
    if schema.is_classification:
        y = np.empty_like(y)
        for at, (own, target) in enumerate(zip(typed.targets, schema.targets, strict=True)):
            y[:, at] = conform_targets(own.labels, own.width, (target,))[typed.y[:, at], 0]
    return Part(np.asfortranarray(conform(typed.table, schema).matrix()), y)


def _weights_of(typed: _Typed) -> np.ndarray | None:
    return typed.weights


def encode(
    cluster: Cluster, learner: Learner, partitions: list[Partition], schema: Schema | None = None
) -> Encoded:
    """Read each partition once and keep it on the workers. Validation and warm starts give a `schema`."""
    table_of: Callable[[Any], Table] = partial(
        training_table,
        categorical_features=learner.categorical_features,
        whole_as_category=learner.whole_numbers_are_levels,
    )
    if schema is not None:
        table_of = partial(conform, schema=schema, estimator=learner.estimator)
    read = dask.delayed(partial(_typed, table_of=table_of, classifies=learner.classifies), name="read")
    typed = cluster.client.compute([read(index, *partition) for index, partition in enumerate(partitions)])
    surveys = cluster.each(_survey_of, typed, priority=1)
    cluster.watched(surveys, "Reading the partitions")
    survey = cluster.merged(surveys, _merge_surveys)
    if survey is None:
        raise ValueError("X has 0 sample(s) in all its partitions, while a minimum of 1 is required.")
    n_examples = survey.examples.n_rows if isinstance(survey.examples, Frame) else len(survey.examples)
    if schema is None:
        targets, _ = training_targets(survey.examples, n_examples, learner.classifies)
        schema = Schema(tuple(survey.columns), targets, survey.named)
    examples = conform_targets(survey.examples, n_examples, schema.targets)
    typed = [typed[index] for index in survey.partitions]
    weights = cluster.each(_weights_of, typed, priority=1)
    parts = cluster.each(partial(_encode, schema), typed)
    return Encoded(schema, parts, weights, survey.n_rows, np.array([examples.min(0), examples.max(0)]))
