"""Numbers, dates, names and levels as the views print them."""

from __future__ import annotations

import datetime as dt
import math
import re
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from hornbeam.data.schema import Column

_EXACT_DIGITS, _FEWEST_DIGITS = 10, 6
_SECOND = 10**6
_DAY = 86_400 * _SECOND

# Controls, line breaks, direction overrides, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CONFUSING_NAME = re.compile(r'[,;{}"]|^\s|\s$|^$|\s(and|or|[<>=≤≥])\s')
_CONFUSING_LEVEL = re.compile(r'[,;{}\[\]"]|^[\s(<>=≤≥…]|[\s*]$|^$|\s(and|or)\s|^missing$|^[^(]*\)')


def printable(text: object) -> str:
    """Users' text on one line, with invisible characters spelt out as Python would."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def _quoted_if(confusing: re.Pattern[str], text: Any) -> str:
    if isinstance(text, str) and confusing.search(text):
        text = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return printable(text)


def level_text(level: Any) -> str:
    """A level, in quotes if it could be mistaken for part of the condition around it."""
    return _quoted_if(_CONFUSING_LEVEL, level)


@lru_cache(maxsize=4096)
def name_text(name: str) -> str:
    """A column's name, likewise."""
    return _quoted_if(_CONFUSING_NAME, name)


def exact_number(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def rounded(number: float, digits: int = 4) -> str:
    """For reading: `digits` significant digits, but never fewer than the whole part has."""
    if not 1e-4 <= abs(number) < 1e15:
        return f"{number + 0.0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(number))))
    text = f"{number:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def digits_to_tell_apart(numbers: np.ndarray) -> int:
    """Enough significant digits for numbers that may lie close together, far from zero."""
    spread, size = float(np.ptp(numbers)), float(np.abs(numbers).max())
    if not 0 < spread < math.inf:
        return 6
    return min(15, max(4, 3 + math.ceil(math.log10(size / spread))))


def percent(share: float, decimals: int = 0) -> str:
    """Never rounds to none or to all."""
    step = 10.0**-decimals
    if 1e-12 < share < step / 200:
        return f"<{step:g}%"
    if 1e-12 < 1 - share <= step / 200:
        return f">{100 - step:g}%"
    return f"{100 * share:.{decimals}f}%"


def amount(count: float) -> str:
    """A count, which is fractional where rows were blended or weighted."""
    return f"{count:,.0f}" if count == int(count) and count < 1e15 else rounded(count, 3 + (count >= 100))


def counted(count: float, singular: str, plural: str | None = None) -> str:
    text = amount(count)
    return f"{text} {singular if text == '1' else plural or singular + 's'}"


def value_text(column: Column, value: float) -> str:
    """A value of an ordered column, exactly."""
    if column.kind == "number" or not abs(value) < 2**63:
        return exact_number(value)
    ticks = int(value)
    if column.kind == "duration":
        return "-" * (ticks < 0) + str(dt.timedelta(microseconds=abs(ticks)))
    if column.timezone is not None:
        return _zoned(ticks, column.timezone)
    moment = str(np.datetime64(ticks, "us")).removesuffix(".000000")
    day, time = moment.split("T")
    if column.kind == "time":
        return time
    return day if column.kind == "date" and ticks % _DAY == 0 else f"{day} {time}"


def _zoned(ticks: int, timezone: str) -> str:
    moment = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(microseconds=ticks)
    try:
        return moment.astimezone(ZoneInfo(timezone)).isoformat(" ")
    except (KeyError, ValueError, OSError):  # A fixed offset, or a zone that this machine lacks.
        return moment.isoformat(" ")


def short_cut(column: Column, threshold: float, lower: float, upper: float) -> float:
    """The value to print for a threshold: a short one in [lower, upper), so that it parts rows alike."""
    if not math.isfinite(threshold):
        return threshold
    if column.kind != "number":
        units = (_DAY, _SECOND, 1000) if column.kind == "date" else (_SECOND, 1000)
        floors = (threshold // unit * unit for unit in units)
        return next((floor for floor in floors if lower <= floor), threshold // 1)
    if float(f"{threshold:.{_EXACT_DIGITS}g}") == threshold:
        return threshold
    for digits in range(_FEWEST_DIGITS, 17):
        if lower <= (candidate := float(f"{threshold:.{digits}g}")) < upper:
            return candidate
    return threshold
