"""The two conventions that a cell may leave open: its decimal mark, and whether day or month is first.

A column is read both ways. If both fit and disagree, the rest of the file settles it, or else the user must.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from hornbeam.data.schema import Kind
from hornbeam.files.arrays import matches, sample, text_bytes, to_numpy
from hornbeam.files.cells import Cells, Reading
from hornbeam.files.numbers import are_decimals, read_numbers
from hornbeam.files.options import ReadOptions
from hornbeam.files.times import DAY, read_formatted, read_times

NOUNS = {
    "number": "number",
    "date": "date",
    "datetime": "date and time",
    "time": "time of day",
    "duration": "duration",
}


@dataclass(frozen=True, eq=False)
class Attempt:
    """A column read under each convention that may apply."""

    cells: Cells
    topic: str
    """The key under which `Column.spelling` records the convention."""
    readings: dict[str, Reading]
    """The best fits. There are two only if they disagree; the key is empty if no convention was needed."""
    stored: bool = False
    """Whether the readings hold a value for each row, not for each text."""

    @property
    def best(self) -> Reading:
        return next(iter(self.readings.values()))

    def rows(self, reading: Reading) -> np.ndarray:
        return reading.values if self.stored else self.cells.spread(reading.values)


def attempt_numbers(cells: Cells, options: ReadOptions, least: float = 0) -> Attempt | None:
    marks = options.decimal or ("." if are_decimals(cells.texts) else ".,")
    return _attempt(cells, "decimal", read_numbers, marks, least)


def attempt_times(cells: Cells, options: ReadOptions, least: float = 0) -> Attempt | None:
    orders = {None: ["day", "month"], True: ["day"], False: ["month"]}[options.day_first]
    return _attempt(cells, "first", read_times, orders, least)


def attempt_format(cells: Cells, date_format: str | None, least: float) -> Attempt | None:
    return _attempt(cells, "format", read_formatted, [date_format], least) if date_format else None


def _attempt(
    cells: Cells, topic: str, read: Callable[[pa.Array, str], Reading], ways: Iterable[str], least: float
) -> Attempt | None:
    """None if less than the share `least` of a sample can be read, which spares text columns the work."""
    probe = sample(cells.present.drop_null(), 200)
    if least and not matches(probe, r"\pN|(?i)inf").any():
        return None
    misses = {way: int(read(probe, way).bad.sum()) for way in ways}
    if min(misses.values()) > (1 - least) * len(probe):
        return None
    readings = {}
    for way in [way for way in misses if misses[way] == min(misses.values())]:
        readings[way] = read(cells.present, way)
        if readings[way].whole and not readings[way].bad.any() and not _has_marks(cells.present):
            return Attempt(cells, topic, {"": readings[way]})
    fewest = min(reading.bad.sum() for reading in readings.values())
    readings = {way: reading for way, reading in readings.items() if reading.bad.sum() == fewest}
    first, *others = readings.values()
    if others and np.array_equal(first.values, others[0].values, equal_nan=True):
        readings = {"": first}
    return Attempt(cells, topic, readings)


def _has_marks(text: pa.Array) -> bool:
    written = text_bytes(text)
    return b"." in written or b"," in written or not written.isascii()


def attempt_stored(cells: Cells) -> Attempt | None:
    """The values of a column that the file stores as numbers or times."""
    array, types = cells.array, pa.types
    stored, scale = array.type, 1.0
    kind: Kind
    if types.is_integer(stored) or types.is_floating(stored):
        kind = "number"
    elif types.is_decimal(stored):
        kind, array = "number", array.cast(pa.string()).cast(pa.float64())  # The direct cast is inexact.
    elif types.is_date(stored):
        kind, array, scale = "date", array.cast(pa.date32()).cast(pa.int32()), DAY
    elif types.is_timestamp(stored):
        kind, array = "datetime", array.cast(pa.timestamp("us", stored.tz), safe=False).cast(pa.int64())
    elif types.is_time(stored):
        kind, array = "time", array.cast(pa.time64("us"), safe=False).cast(pa.int64())
    elif types.is_duration(stored):
        kind, array = "duration", array.cast(pa.duration("us"), safe=False).cast(pa.int64())
    else:
        return None
    values = to_numpy(array, np.float64, np.nan)
    if scale != 1:
        values = values * scale
    for gap in cells.gaps or ():
        with suppress(ValueError):
            values = np.where(values == float(gap), np.nan, values)
    zone = getattr(stored, "tz", None)
    reading = Reading(kind, values, np.zeros(len(values), bool), types.is_integer(stored), zone)
    return Attempt(cells, "decimal", {"." if cells.delimited else "": reading}, stored=True)


@dataclass
class Conventions:
    """What one file's columns have shown of its conventions so far."""

    separator: str
    notices: list[str]
    shown: dict[str, set[str]] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)
    """The topics on which this file has departed from the training file."""
    settled: dict[str, str] = field(default_factory=dict)
    """By column, so that later batches are read as earlier ones were."""

    def observe(self, attempt: Attempt, trained: Mapping[str, str]) -> None:
        way, *others = attempt.readings
        if way and not others and not attempt.best.bad.any():
            self.shown.setdefault(attempt.topic, set()).add(way)
            if trained.get(attempt.topic, way) != way:
                self.changed.add(attempt.topic)

    def settle(self, attempt: Attempt, trained: Mapping[str, str]) -> Reading:
        """The reading to use, with its convention in its spelling."""
        cells = attempt.cells
        way, *others = attempt.readings
        if others:
            way = self.settled.get(cells.name) or self._choose(attempt, trained)
        if not way or attempt.topic == "format":
            return attempt.best
        if self.settled.setdefault(cells.name, way) != way:
            raise ValueError(
                f"Column {cells.name!r} changes its way of writing values at or after {cells.place(0)}. "
                f"Set the {'decimal' if attempt.topic == 'decimal' else 'day_first'} option."
            )
        reading = attempt.readings[way]
        spelling = {**reading.spelling, attempt.topic: way, "separator": self.separator}
        return replace(reading, spelling=spelling)

    def _choose(self, attempt: Attempt, trained: Mapping[str, str]) -> str:
        cells, topic = attempt.cells, attempt.topic
        one, other = attempt.readings.values()
        differs = np.nan_to_num(one.values) != np.nan_to_num(other.values)
        shown = self.shown.get(topic, set())
        remembered = trained.get(topic) if trained.get("separator") == self.separator else None
        has_commas = matches(cells.present, ",").any()
        if topic == "decimal" and not self.separator:
            # A workbook's own numbers arrive with points, and say nothing of how its text is written.
            shown = shown - {"."}
            if not has_commas:
                if not shown and remembered != ",":
                    return "."
                raise _ambiguous(attempt, differs)
        if remembered and topic not in self.changed:
            return remembered
        if topic == "decimal" and not has_commas and "," not in shown and self.separator != ";":
            return "."
        if topic == "decimal" and not shown and self.separator == ",":
            shown = {"."}
        if len(shown) == 1:
            [way] = shown
            how = (
                f"{way!r} as the decimal mark (decimal"
                if topic == "decimal"
                else f"the {way} first (day_first"
            )
            self.notices.append(
                f"Read {cells.name!r}, as in {cells.example(differs)}, with {how} overrides)."
            )
            return way
        raise _ambiguous(attempt, differs)


def _ambiguous(attempt: Attempt, differs: np.ndarray) -> ValueError:
    cells = attempt.cells
    subject = f"In column {cells.name!r}, {cells.example(differs)}"
    if attempt.topic != "decimal":
        return ValueError(
            f"{subject} could have the day or the month first. Say which with the day_first option."
        )
    row = np.argmax(cells.spread(differs))
    one, other = (attempt.rows(reading)[row] for reading in attempt.readings.values())
    return ValueError(f"{subject} could be {one:g} or {other:g}. Set the decimal option to '.' or ','.")


def unreadable(attempt: Attempt, kind: Kind, remedy: str) -> ValueError:
    cells = attempt.cells
    is_bad = cells.spread(attempt.best.bad)
    if is_bad[0] and is_bad.sum() == 1:  # A title or a row of headings may have passed for the names.
        remedy += ". If that row holds the column names, set the header_row option"
    return ValueError(
        f"Column {cells.name!r} should hold a {NOUNS[kind]} in each cell, written one way, but has "
        f"{cells.examples(attempt.best.bad)}. Correct such cells, or list their text in the gaps option"
        f"{remedy}."
    )


def attempt_kind(cells: Cells, kind: Kind, options: ReadOptions, date_format: str | None) -> Attempt:
    """Read a column whose kind is already known. The caller deals with unreadable cells."""
    stored = attempt_stored(cells)
    if stored and _alike(stored.best.kind, kind):
        return stored
    if kind == "number":
        attempt = attempt_numbers(cells, options)
    else:
        formatted = attempt_format(cells, date_format, 0.5) if _alike("date", kind) else None
        attempt = formatted or attempt_times(cells, options)
    assert attempt is not None
    if not _alike(attempt.best.kind, kind):
        return replace(attempt, readings={"": replace(attempt.best, bad=~cells.is_gap)})
    return attempt


def _alike(one: Kind, other: Kind) -> bool:
    return one == other or {one, other} in ({"date", "datetime"}, {"time", "duration"})
