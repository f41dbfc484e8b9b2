"""An encoded table turned back into the values that a user of an export would pass."""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from hornbeam.data.schema import Column
from hornbeam.data.table import Frame, Table
from hornbeam.exports.conditions import as_temporal, level_type

_DAY = 86_400_000_000


def _stranger(column: Column) -> Any:
    """Stands for the levels that the model never saw, whose own values the table no longer holds."""
    kind = level_type(column)
    if kind == "boolean":
        candidates: Iterator[Any] = iter((False, True, None))
    elif kind in ("text", "mixed"):
        candidates = (f"unseen {number}" for number in itertools.count())
    else:
        candidates = map(float if kind == "real" else int, itertools.count())
    return next(level for level in candidates if level not in column.codes)


def plain_values(table: Table, position: int) -> list[Any]:
    """One column as Python values, with None for gaps."""
    column = table.columns[position]
    if column.is_category:
        assert isinstance(table, Frame)
        levels = [*column.levels, _stranger(column), None]  # The codes UNSEEN and GAP count from the end.
        return [levels[code] for code in table.arrays[position].tolist()]
    numbers = table.values(position)
    if column.kind == "number":
        return [None if number != number else number for number in numbers.tolist()]
    try:
        values = [None if number != number else as_temporal(number, column) for number in numbers.tolist()]
    except OverflowError:
        raise ValueError(
            f"Column {column.name!r} has a value outside the years 1 to 9999. Leave out its row."
        ) from None
    if column.kind == "date" and not np.any(numbers % _DAY > 0):
        return [value.date() if isinstance(value, dt.datetime) else None for value in values]
    return values
