"""Functions that are copied into exported modules, and so may use only the standard library."""

from __future__ import annotations

import datetime
import math
import zoneinfo
from typing import Any


def _plain(value: Any) -> Any:
    """A value from NumPy or pandas as an ordinary one, with None for every kind of gap."""
    if hasattr(value, "dtype") and hasattr(value, "item"):
        value = (value.astype(value.dtype.kind + "8[us]") if value.dtype.kind in "Mm" else value).item()
    return None if type(value).__name__ == "NAType" or value != value else value


def _number(value: Any) -> float:
    return math.nan if value is None else float(value)


def _level(value: Any, levels: set, types: tuple) -> Any:
    """A level that the model never saw is a gap."""
    if value is None or value in levels:
        return value
    if not isinstance(value, (str, int, float)):
        value = str(value)
    if not isinstance(value, types):
        raise TypeError(f"its levels are like {min(levels)!r}")
    return value if value in levels else None


def _microseconds(value: Any, kind: str, zone: str | None) -> float:
    """Since 1970 (in UTC, if the column has a time zone), since midnight, or elapsed."""
    if value is None:
        return math.nan
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if zone else None)
    if kind == "time":
        value = datetime.time.fromisoformat(value) if isinstance(value, str) else value
        value = datetime.datetime.combine(epoch, value, None) - epoch
    elif kind != "duration":
        value = getattr(value, "start_time", value)  # A pandas Period.
        if isinstance(value, str):
            value = datetime.datetime.fromisoformat(value)
            if zone and value.tzinfo is None:
                value = value.replace(tzinfo=zoneinfo.ZoneInfo(zone))
        elif not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        value = value - epoch
    return float(value // datetime.timedelta(microseconds=1))


def _read(row: Any, names: list, readers: dict) -> dict:
    """The values that the trees ask about. A gap is NaN in an ordered column and None in a category."""
    fields = getattr(row, "_fields", None) or getattr(getattr(row, "dtype", None), "names", None) or ()
    in_place = all(field == name or field not in names for field, name in zip(fields, names, strict=False))
    if fields and not (in_place and len(fields) == len(names)):  # A named tuple, or a NumPy record.
        row = dict(zip(fields, row, strict=True))
    if not hasattr(row, "keys"):
        if len(row) != len(names):
            raise ValueError(f"The row has {len(row)} values, but the model needs {len(names)}.")
        row = {name: row[position] for position, name in enumerate(names)}
    values = {}
    for name, (read, *settings) in readers.items():
        if name not in row:
            raise ValueError(f"The row lacks {name!r}. Give None for a missing value.")
        try:
            values[name] = read(_plain(row[name]), *settings)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {name!r} cannot take {row[name]!r}: {error}") from None
    return values


def _arrivals(row: dict, nodes: dict, weights: list, blends: dict) -> list:
    """The leaves that a row reaches, each with its share of the row."""
    found, pending = [], [(0, 1.0)]
    while pending:
        node, share = pending.pop()
        if node not in nodes:
            found.append((node, share))
        elif (child := nodes[node](row)) is not None:
            pending.append((child, share))
        else:
            pending += [(child, share * weights[child] / weights[node]) for child in reversed(blends[node])]
    return found


def _blend(arrivals: list, answers: dict) -> list:
    blended = [0.0] * len(answers[arrivals[0][0]])
    for leaf, share in arrivals:
        for slot, value in enumerate(answers[leaf]):
            blended[slot] += share * value
    return blended


def _softmax(scores: list) -> list:
    top = max(scores)
    odds = [math.exp(score - top) for score in scores]
    total = sum(odds)
    return [odd / total for odd in odds]


def _decide(probabilities: list, tie_order: list, tie: float, gains: list | None) -> int:
    """The position of the first class in `tie_order` whose merit is within `tie` of the best."""
    merits = probabilities
    if gains is not None:
        merits = [sum(probabilities[actual] * gain for actual, gain in enumerate(row)) for row in gains]
    bar = max(merits) - tie
    return next(position for position in tie_order if merits[position] >= bar)
