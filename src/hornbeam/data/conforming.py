"""New rows, brought to the columns and levels that a model was fitted with."""

from __future__ import annotations

import datetime as dt
import warnings
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from hornbeam.data.inputs import as_numbers, by_name, find_columns, to_table, vectors_of
from hornbeam.data.schema import Column, Schema
from hornbeam.data.table import GAP, UNSEEN, Frame, Table
from hornbeam.data.vectors import (
    Vector,
    as_category,
    as_level,
    is_gap,
    library_of,
    microseconds,
    temporal_kind,
)

_MOMENTS = ("date", "datetime")


def conform(X: Any, schema: Schema, estimator: str = "the model") -> Table:
    """Named columns are matched by name, and others by position."""
    if isinstance(X, Table) and X.columns is schema.columns:
        return X
    table = to_table(X, schema.names if schema.named else None)
    if isinstance(X, Frame) and X.named and schema.named:
        table = X.select(find_columns(schema.names, [column.name for column in X.columns]))
    if len(table.columns) != len(schema.columns):
        raise ValueError(
            f"X has {len(table.columns)} features, but {estimator} is expecting {len(schema.columns)} "
            "features as input. Pass the columns that it was fitted with."
        )
    if schema.all_numbers and not isinstance(table, Frame):
        return table
    pairs = zip(vectors_of(table), schema.columns, strict=True)
    return Frame(schema.columns, [conform_vector(vector, wanted) for vector, wanted in pairs], schema.named)


def conform_vector(vector: Vector, wanted: Column) -> np.ndarray:
    column, array = vector
    if wanted.is_category:
        if column.levels == wanted.levels and column.is_category:
            return array
        column, codes = as_category(vector)
        recoded = [wanted.codes.get(level, UNSEEN) for level in column.levels]
        if recoded and max(recoded) == UNSEEN and (codes >= 0).any():
            _check_level_type(column.levels[0], wanted)
            _warn_if_respelled(column, wanted)
        return np.array([*recoded, UNSEEN, GAP], np.int32)[codes]
    if column.is_category:
        if wanted.kind == "number":
            return as_numbers(vector, "Correct it, or make it a missing value.")[1]
        return np.array([*(encode_value(level, wanted) for level in column.levels), np.nan, np.nan])[array]
    if not np.isnan(array).all() if column.kind != wanted.kind else column.kind in _MOMENTS:
        _check_kind(column.kind, column.timezone is not None, wanted)
    return array


def _check_level_type(level: Any, wanted: Column) -> None:
    """Numbers given for text levels, or the reverse, would all pass silently as unseen."""
    is_text = isinstance(level, str)
    if wanted.levels and is_text not in (
        isinstance(wanted.levels[0], str),
        isinstance(wanted.levels[-1], str),
    ):
        raise ValueError(
            f"Column {wanted.name!r} was fitted with levels like {wanted.levels[0]!r}, but now holds "
            f"{level!r}. Convert it to {'the type that it had' if is_text else 'text'}."
        )


def _warn_if_respelled(column: Column, wanted: Column) -> None:
    """For a column with no known level. Another reader of the training file may have made True of TRUE."""
    if len(column.levels) > 1:
        known, given = (
            {str(v).strip().lstrip("0").casefold(): v for v in c.levels} for c in (wanted, column)
        )
        if given.keys() <= known.keys():
            key = next(iter(given))
            warnings.warn(
                f"Column {wanted.name!r} has {given[key]!r} where training had {known[key]!r}, so all its "
                "values are treated as missing. Spell them as in training.",
                stacklevel=2,
            )


def _check_kind(kind: str | None, zoned: bool, wanted: Column) -> None:
    if kind != wanted.kind and not (kind in _MOMENTS and wanted.kind in _MOMENTS):
        raise ValueError(
            f"Column {wanted.name!r} was fitted with {wanted.kind}s, but now holds {kind or 'number'}s. "
            "Convert it."
        )
    if kind in _MOMENTS and zoned != (wanted.timezone is not None):
        had, remedy = ("without", "Remove its time zone") if zoned else ("with", "Give it its time zone")
        raise ValueError(f"Column {wanted.name!r} was fitted {had} a time zone. {remedy}.")


def encode_value(value: Any, column: Column) -> float:
    if column.kind == "category":
        code = column.codes.get(value)
        if code is None and not is_gap(value):
            code = column.codes.get(as_level(value))
            _check_level_type(as_level(value), column)
        return np.nan if code is None else code
    if is_gap(value):
        return np.nan
    try:
        if column.kind == "number":
            return float(value)
        if isinstance(value, str):
            value = (dt.time if column.kind == "time" else dt.datetime).fromisoformat(value)
            if column.timezone is not None and value.tzinfo is None:
                value = value.replace(tzinfo=ZoneInfo(column.timezone))
    except (TypeError, ValueError, KeyError):
        form = "" if column.kind == "number" else " (as objects, or as ISO 8601 text)"
        raise ValueError(f"Column {column.name!r} needs {column.kind}s{form}, but got {value!r}.") from None
    value = getattr(value, "start_time", value)  # A pandas Period.
    _check_kind(temporal_kind(value), getattr(value, "tzinfo", None) is not None, column)
    return microseconds(value)


def _only_row(row: Any, named: bool) -> Any:
    """The row of a table that has one. Anything else that may be a row is returned as it is."""
    if isinstance(row, str) or not hasattr(row, "__len__"):
        raise ValueError(f"A row is a mapping or a sequence of values, such as X.iloc[0], not {row!r}.")
    is_table = len(getattr(row, "shape", ())) == 2
    if is_table and row.shape[0] != 1:
        raise ValueError(f"The table has {row.shape[0]:,} rows. Pass one of them.")
    if hasattr(row, "toarray"):
        return row.toarray().ravel()
    if not is_table:
        return row
    if library_of(row) in ("polars", "pyarrow"):
        [cells] = row.to_dicts() if hasattr(row, "to_dicts") else row.to_pylist()
        return cells if named else list(cells.values())
    return row.iloc[0] if hasattr(row, "iloc") else np.asarray(row)[0]


def row_values(row: Any, schema: Schema) -> Any:
    """A row's own values in the model's order, from a mapping, a sequence or a table of one row."""
    if type(row) is not dict:
        if not (type(row) in (list, tuple) or (type(row) is np.ndarray and row.ndim == 1)):
            row = _only_row(row, schema.named)
            row = by_name(row, schema.names) if schema.named else row
        if not isinstance(row, Mapping):
            if len(row) != len(schema.columns):
                raise ValueError(f"The row has {len(row)} values, but the model needs {len(schema.columns)}.")
            return row
    try:
        return [row[name] for name in schema.names]
    except KeyError:  # A data frame's labels may be numbers.
        names = [f"x{key}" if isinstance(key, int) and not schema.named else str(key) for key in row]
        values = list(row.values())
        return [values[position] for position in find_columns(schema.names, names)]


def encode_row(row: Any, schema: Schema) -> np.ndarray:
    values = row_values(row, schema)
    if schema.all_numbers:
        try:
            encoded = np.array(values)
            if encoded.ndim == 1 and encoded.dtype.kind in "fiub":  # NumPy would make a number of a date.
                return encoded.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            pass  # The loop below names the column.
    return np.array(list(map(encode_value, values, schema.columns)), np.float64)
