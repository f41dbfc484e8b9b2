"""Dates, times of day and durations in their usual spellings, read as microseconds."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.schema import Kind
from hornbeam.files.arrays import among, distinct, flags, groups, matches, to_numpy, without
from hornbeam.files.cells import Reading

DAY = 86_400e6
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelled: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelled in (name, name[:3], name[:4], str(number), f"{number:02}")
}
_CLOCK = r"(?P<hour>\d+):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.? ?m\.?)?"
_ZONE = r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_CLEAR = (
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?|[a-z]{3})[-/.月] ?(?P<day>\d\d?)日?",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
)
# Without slashes a short year needs padded fields, or version 1.2.10 would be a date.
_NUMERIC = (
    r"(?P<{0}>\d\d?)[-/.] ?(?P<{1}>\d\d?)[-/.] ?(?P<year>\d\d\d\d)",
    r"(?P<{0}>\d\d?)/(?P<{1}>\d\d?)/(?P<year>\d\d)",
    r"(?P<{0}>\d\d)[-.](?P<{1}>\d\d)[-.](?P<year>\d\d)",
)


def read_times(text: pa.Array, first: str) -> Reading:
    """Read the texts; `first` is "day" or "month", for dates such as 01/02/2024. Nulls are gaps."""
    with suppress(pa.ArrowInvalid):
        text[:50].cast(pa.timestamp("us"))
        values = to_numpy(text.cast(pa.timestamp("us")).cast(pa.int64()), np.float64, np.nan)
        return _moments(text, values, np.zeros(len(text), bool))
    lower = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    values, zoned = np.full(len(text), np.nan), np.zeros(len(text), bool)
    order = ("day", "month") if first == "day" else ("month", "day")
    left = lower
    for date in (*_CLEAR, *(pattern.format(*order) for pattern in _NUMERIC)):
        found, parts = groups(left, rf"^{_WEEKDAY}{date}(?:(?:t|,? +){_CLOCK}{_ZONE})?$")
        if found.any():
            clock = _clock(parts)
            zones, index = distinct(parts["zone"])
            offsets = np.array([_offset(zone) for zone in zones.to_pylist()])[index]
            values[found] = _days(parts) * DAY + np.where(clock <= DAY, clock, np.nan) - offsets
            zoned[found] = ~among(parts["zone"], [""])
            left = without(left, found)
    return _spans(lower) if np.isnan(values).all() else _moments(text, values, zoned)


def looks_year_first(text: pa.Array) -> bool:
    """Whether dates such as 24-03-25 vary more in what would be their year than in their day."""
    pattern = r"^(?P<first>\d\d)[-/.](?:0?[1-9]|1[0-2])[-/.](?P<last>0[1-9]|[12]\d|3[01])\b"
    if not matches(text[:1], pattern).all():
        return False
    found, parts = groups(text, pattern)
    return bool(found.all()) and len(parts["last"].unique()) > len(parts["first"].unique()) + 2


def read_formatted(text: pa.Array, date_format: str) -> Reading:
    # Arrow's strptime rolls 30 February into March, so Python's reads each distinct text.
    written, index = distinct(text)
    values = np.full(len(written) + 1, np.nan)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    for at, value in enumerate(written.to_pylist()):
        with suppress(ValueError, re.error):
            moment = datetime.datetime.strptime(value, date_format)
            moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC)
            values[at] = (moment - epoch) // datetime.timedelta(microseconds=1)
    reading = _moments(text, values[index], np.full(len(text), "%z" in date_format))
    reading.spelling["format"] = date_format
    return reading


def _moments(text: pa.Array, values: np.ndarray, zoned: np.ndarray) -> Reading:
    known = ~np.isnan(values)
    # Times with and without a zone cannot be put in order, so the rarer sort is unreadable.
    has_zone = 2 * zoned[known].sum() > known.sum()
    known &= zoned == has_zone
    kind: Kind = "datetime" if has_zone or (values[known] % DAY).any() else "date"
    bad = ~known & flags(text.is_valid())
    return Reading(kind, np.where(known, values, np.nan), bad, timezone="UTC" if has_zone else None)


def _spans(text: pa.Array) -> Reading:
    found, parts = groups(text, rf"^(?:(?P<days>-?\d+) days?,? \+?)?{_CLOCK}$")
    values = np.full(len(text), np.nan)
    values[found] = _numbers(parts["days"]) * DAY + _clock(parts)
    elapsed = (values >= DAY).any() or matches(parts["days"], ".").any()
    return Reading("duration" if elapsed else "time", values, np.isnan(values) & flags(text.is_valid()))


def _numbers(digits: pa.Array) -> np.ndarray:
    return to_numpy(without(digits, among(digits, [""])).cast(pa.float64()), np.float64)


def _days(parts: dict[str, pa.Array]) -> np.ndarray:
    """Days since 1970; NaN for a date that does not exist."""
    year, day = _numbers(parts["year"]), _numbers(parts["day"])
    year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))  # As strptime does.
    names, index = distinct(parts["month"])
    month = np.array([_MONTH_NUMBERS.get(name, 0) for name in names.to_pylist()])[index]
    months = ((year - 1970) * 12 + month - 1).astype(np.int64)
    start, end = (m.astype("M8[M]").astype("M8[D]").astype(np.int64) for m in (months, months + 1))
    return np.where((month > 0) & (day >= 1) & (day <= end - start), start + day - 1, np.nan)


def _clock(parts: dict[str, pa.Array]) -> np.ndarray:
    hour, minute = _numbers(parts["hour"]), _numbers(parts["minute"])
    second = _numbers(pc.replace_substring(parts["second"], ",", "."))
    twelve = ~among(parts["half"], [""])
    valid = (minute < 60) & (second < 61) & ~(twelve & (hour > 12))
    hour = np.where(twelve, hour % 12 + 12 * among(parts["half"], ["p"]), hour)
    return np.where(valid, (hour * 60 + minute) * 60e6 + np.round(second * 1e6), np.nan)


def _offset(zone: str) -> float:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (-1 if "-" in zone else 1) * (int(digits[:2]) * 60 + int(digits[2:])) * 60e6
