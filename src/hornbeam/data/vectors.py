"""One column from any library, as a `Column` and its array."""

from __future__ import annotations

import datetime as dt
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from hornbeam.data.schema import Column, Kind, Level
from hornbeam.data.table import GAP
from hornbeam.system import limits

Vector = tuple[Column, np.ndarray]

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_NUMBERS = (Real, Decimal)
_TEMPORAL = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
_EXACT_INTEGERS = 2**53


def library_of(value: Any) -> str:
    """The name of the package that defines a value's type, found without importing anything."""
    for kind in type(value).__mro__:
        if (package := kind.__module__.partition(".")[0]) in ("pandas", "polars", "pyarrow", "dask", "scipy"):
            return package
    return ""


def is_gap(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and value is pandas.NA) or bool(value != value)


def as_level(value: Any) -> Level:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, _NUMBERS) and not isinstance(value, int):
        return float(value)
    return value if type(value) in (str, int, float, bool) else str(value)


def temporal_kind(value: Any) -> Kind | None:
    if isinstance(value, dt.datetime | np.datetime64):
        return "datetime"
    if isinstance(value, dt.date):
        return "date"
    if isinstance(value, dt.time):
        return "time"
    return "duration" if isinstance(value, dt.timedelta | np.timedelta64) else None


def microseconds(value: Any) -> float:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_temporal(np.array([value]))[0])
    if isinstance(value, dt.datetime):
        value = value - (_EPOCH if value.tzinfo is None else _EPOCH.replace(tzinfo=dt.UTC))
    elif isinstance(value, dt.date):
        value = value - _EPOCH.date()
    elif isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value.replace(tzinfo=None)) - _EPOCH
    return float(value // _MICROSECOND)


def _temporal(array: np.ndarray) -> np.ndarray:
    ticks = array.astype(f"{array.dtype.kind}8[us]")
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64))


def category(name: str, codes: np.ndarray, found: Sequence[Any], declared: bool = False) -> Vector:
    """A category from codes into `found`. Levels are sorted, unless their order was declared."""
    limits.LEVELS.check(len(found), f"Column {name!r}")
    if set(map(type, found)) <= {str}:
        values, levels = found, list(dict.fromkeys(found))
        if not declared:
            levels.sort()
    else:
        values = [None if is_gap(value) else as_level(value) for value in found]
        levels = [level for level in dict.fromkeys(values) if level is not None]
        if not declared:
            levels.sort(key=lambda level: (isinstance(level, str), level))
    column = Column(name, "category", tuple(levels))
    if levels != list(values):
        codes = np.array([*(column.codes.get(value, GAP) for value in values), GAP], np.int32).take(codes)
    return column, codes


def as_category(vector: Vector) -> Vector:
    """Each distinct value as a level."""
    column, array = vector
    if column.is_category:
        return vector
    if column.kind != "number":
        raise ValueError(
            f"Column {column.name!r} holds {column.kind}s. To use them as levels, make them text."
        )
    found, codes = np.unique(array, return_inverse=True)
    if column.whole and found.dtype.kind == "f" and (np.abs(found) >= _EXACT_INTEGERS).any():
        raise ValueError(
            f"Column {column.name!r} holds integers too large to tell apart beside gaps. Make them text."
        )
    values = [int(value) if float(value).is_integer() else value for value in found.tolist()]
    typed, codes = category(column.name, codes, values)
    return Column(column.name, "category", typed.levels, spelling=column.spelling), codes


def _from_objects(name: str, values: list[Any]) -> Vector:
    kinds = set(map(type, values))
    if kinds <= {float, int}:
        with suppress(OverflowError):
            is_whole = kinds == {int}
            return Column(name, whole=is_whole), np.array(values, np.int64 if is_whole else np.float64)
    try:
        positions: dict[Any, int] = dict.fromkeys(values, 0)
    except TypeError:
        row = next(row for row, value in enumerate(values) if type(value).__hash__ is None)
        raise TypeError(
            f"Column {name!r} holds a {type(values[row]).__name__} in row {row}, but each argument must be a "
            "string, a number, a boolean or a date. Drop the column or convert it."
        ) from None
    found = list(positions)
    positions.update(zip(found, range(len(found)), strict=True))
    codes = np.fromiter(map(positions.__getitem__, values), np.int32, len(values))
    return _from_distinct(name, codes, found)


def _temporal_column(name: str, known: list[Any]) -> Column:
    examples = {(temporal_kind(value), getattr(value, "tzinfo", None) is not None): value for value in known}
    if ("datetime", False) in examples:
        examples.pop(("date", False), None)  # A date is its midnight.
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise ValueError(f"Column {name!r} mixes values like {first!r} and {second!r}. Make them one kind.")
    [(kind, is_zoned)] = examples
    assert kind is not None
    return Column(name, kind, timezone="UTC" if is_zoned else None)


def is_blank_vector(vector: Vector) -> bool:
    """A column with no values may have been given any kind."""
    column, array = vector
    return not column.levels if column.is_category else bool(np.isnan(array[0]) and np.isnan(array).all())


def _from_distinct(name: str, codes: np.ndarray, found: list[Any]) -> Vector:
    """Decide the kind of a column of Python objects from its distinct values."""
    known = [value for value in found if type(value) is str or not is_gap(value)]
    kinds = set(map(type, known))
    if any(kind.__name__ == "Period" and hasattr(kind, "start_time") for kind in kinds):
        return _from_distinct(name, codes, [getattr(value, "start_time", value) for value in found])
    if kinds and kinds <= {bool, np.bool_}:
        flags = np.array([*(GAP if is_gap(value) else int(value) for value in found), GAP], np.int32)
        return Column(name, "category", (False, True)), flags[codes]
    if any(issubclass(kind, _TEMPORAL) for kind in kinds):
        column, convert = _temporal_column(name, known), microseconds
    elif all(issubclass(kind, _NUMBERS) for kind in kinds):
        whole = bool(kinds) and all(issubclass(kind, int | np.integer) for kind in kinds)
        column, convert = Column(name, whole=whole), float  # type: ignore[assignment]
    else:
        return category(name, codes, found)
    try:
        numbers = [np.nan if is_gap(value) else convert(value) for value in found]
    except OverflowError:
        raise ValueError(
            f"Column {name!r} holds a number beyond float64. Scale it, or make it text."
        ) from None
    return column, np.array([*numbers, np.nan])[codes]


def _from_numpy(name: str, array: np.ndarray) -> Vector:
    kind = array.dtype.kind
    if kind in "fiu":
        return Column(name, whole=kind != "f"), array
    if kind == "b":
        return Column(name, "category", (False, True)), array.astype(np.int8)
    if kind in "Mm":
        days = np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D")
        return Column(name, "duration" if kind == "m" else "date" if days else "datetime"), _temporal(array)
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} has no order. Split it in two.")
    return _from_objects(name, (array.astype(str) if kind == "S" else array).tolist())


def _from_pandas(name: str, series: Any) -> Vector:
    dtype, pandas = series.dtype, sys.modules["pandas"]
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, series.to_numpy())
    if isinstance(dtype, pandas.CategoricalDtype):
        limits.LEVELS.check(len(dtype.categories), f"Column {name!r}")  # Before they become objects.
        return category(name, series.array.codes, dtype.categories.tolist(), declared=True)
    if isinstance(dtype, pandas.SparseDtype | pandas.PeriodDtype):
        dense = series.dt.start_time if isinstance(dtype, pandas.PeriodDtype) else series.sparse.to_dense()
        return _from_pandas(name, dense)
    if isinstance(dtype, pandas.IntervalDtype):
        return _from_pandas(name, series.astype("category"))
    if hasattr(series.array, "__arrow_array__") and getattr(dtype, "storage", "") != "python":
        return _from_arrow(name, series.array.__arrow_array__())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return Column(name, "datetime", timezone=str(dtype.tz)), _temporal(
            series.dt.tz_convert(None).to_numpy()
        )
    try:
        codes, found = pandas.factorize(series)
    except TypeError:
        return _from_objects(name, series.tolist())
    return _from_distinct(name, codes, found.tolist())


def _from_arrow(name: str, array: Any, declared: bool = True) -> Vector:
    import pyarrow as pa

    kind, types = array.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        array, declared = array.dictionary_encode(), False
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if types.is_dictionary(array.type):
        indices = array.indices.cast(pa.int32())
        codes = (indices.fill_null(GAP) if indices.null_count else indices).to_numpy()
        return category(name, codes, array.dictionary.to_pylist(), declared)
    if types.is_nested(kind):
        raise TypeError(f"Column {name!r} holds {kind} values. Drop it, or give each part a column.")
    column, values = _from_numpy(name, array.to_numpy(zero_copy_only=False))
    if types.is_date(kind):
        column = Column(name, "date")
    elif types.is_timestamp(kind):
        column = Column(name, "datetime", timezone=kind.tz)
    elif types.is_integer(kind):
        column = Column(name, whole=True)
    return column, values


def to_vector(name: str, values: Any) -> Vector:
    library = library_of(values)
    if library == "pandas":
        return _from_pandas(name, values if hasattr(values, "iloc") else sys.modules["pandas"].Series(values))
    if library == "polars" and type(values.dtype).__name__ in ("Object", "Int128", "UInt128"):
        return _from_objects(name, values.to_list())  # Arrow has no such types.
    if library == "polars":  # A Polars Categorical has no order of its own; an Enum has.
        return _from_arrow(name, values.to_arrow(), declared=type(values.dtype).__name__ == "Enum")
    if library == "pyarrow":
        return _from_arrow(name, values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"Column {name!r} is the single value {values!r}. For one row, pass [row].")
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(name, values.tolist())
    return _from_numpy(name, values) if isinstance(values, np.ndarray) else _from_objects(name, list(values))
