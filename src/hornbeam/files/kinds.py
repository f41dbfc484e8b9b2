"""Deciding each column's kind from its cells, once for all formats."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hornbeam.data.schema import Column, Kind
from hornbeam.data.vectors import is_blank_vector
from hornbeam.files.arrays import among, from_numpy
from hornbeam.files.cells import GAP_WORDS, Cells, Reading
from hornbeam.files.conventions import (
    NOUNS,
    Attempt,
    Conventions,
    attempt_format,
    attempt_kind,
    attempt_numbers,
    attempt_stored,
    attempt_times,
    unreadable,
)
from hornbeam.files.levels import declared_levels, sorted_levels, text_codes
from hornbeam.files.numbers import PLAIN_GAPS, are_codes
from hornbeam.files.options import ReadOptions
from hornbeam.files.source import listed
from hornbeam.files.times import looks_year_first
from hornbeam.system.limits import LEVELS

# In fewer rows than this, a true category may well have no repeats.
_IDENTIFIER_ROWS = 10
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|key|no\.?|nr\.?|#|row([\W_]?(no|num|number|names?))?"
    r"|unnamed: 0)|.*[a-z](Id|ID)|.*(编号|序号)"
)


@dataclass(frozen=True)
class Decided:
    column: Column
    array: np.ndarray

    @property
    def is_empty(self) -> bool:
        """As is a column of formulas that no spreadsheet has yet worked out."""
        return not self.column.is_category and is_blank_vector((self.column, self.array))


def examine(
    cells: Cells, kind: Kind | None, droppable: bool, options: ReadOptions, notices: list[str]
) -> Attempt | Decided | None:
    """A finished category, numbers or times that await the file's conventions, or None for an identifier."""
    if kind not in (None, "category"):
        assert kind is not None
        forced = attempt_kind(cells, kind, options, options.date_format)
        if forced.best.bad.any():
            raise unreadable(forced, kind, "" if kind == "number" else ", or set the date_format option")
        return forced
    if declared := declared_levels(cells):
        return Decided(Column(cells.name, "category", declared[0]), declared[1])
    if kind is None and (attempt := _numbers_or_times(cells, options, notices)):
        return attempt
    values, codes = text_codes(cells)
    n_present = int((codes >= 0).sum())
    enough = n_present >= _IDENTIFIER_ROWS or (n_present > 2 and _IDENTIFIER_NAME.fullmatch(cells.name))
    if droppable and enough and len(values) > 0.95 * n_present and 2 * n_present > len(codes):
        return None
    LEVELS.check(len(values), f"Column {cells.name!r}")
    if cells.gaps is None:
        words = [word for word in _chosen(values, among(values, GAP_WORDS)) if word.lower() != "none"]
        if words:
            notices.append(f"In {cells.name!r}, {listed(words)} is a level, not a gap (gaps overrides).")
    levels, codes = sorted_levels(cells.name, values, codes, options.merge_case, notices)
    return Decided(Column(cells.name, "category", levels), codes)


def _numbers_or_times(cells: Cells, options: ReadOptions, notices: list[str]) -> Attempt | None:
    if stored := attempt_stored(cells):
        return stored
    if cells.is_gap.all():
        return attempt_numbers(cells, options) if among(cells.texts, cells.text_gaps).all() else None
    attempt = (
        attempt_format(cells, options.date_format, 0.9)
        or attempt_numbers(cells, options, 0.4)
        or attempt_times(cells, options, 0.4)
    )
    if attempt is None or (attempt.topic == "decimal" and are_codes(cells.present, attempt.best)):
        return None
    if attempt.topic == "first" and options.day_first is None and looks_year_first(cells.present.drop_null()):
        raise ValueError(
            f"In column {cells.name!r}, {cells.example(~cells.is_gap)} could have the year first or last. "
            "Set the date_format option, such as %y-%m-%d, or the day_first option if the year is last."
        )
    if not attempt.best.bad.any():
        return attempt
    reading = attempt.best
    good = ~np.isnan(reading.values)
    n_good, n_bad = (int(cells.spread(chosen).sum()) for chosen in (good, reading.bad))
    n_values = len(np.unique(reading.values[good]))
    words = cells.texts.filter(from_numpy(reading.bad)).unique()
    n_words = len(words)
    # 2, 4, "more" is a category, and so are ticket numbers of which a quarter have letters.
    if (
        (n_values > 10 and (n_words <= 5 or n_good >= 9 * n_bad))
        or (n_words == n_bad and n_good >= 4 * n_bad)
        or (not reading.whole and n_values > 1 and n_words <= 5 and n_good >= 2 * n_bad)
        or _only_spelled_otherwise(replace(cells, array=words), reading, options)
    ):
        raise unreadable(attempt, reading.kind, ", or make the column a category with the kinds option")
    if n_good > n_bad:
        notices.append(
            f"Read {cells.name!r} as a category, since not every cell is a {NOUNS[reading.kind]}: "
            f"{cells.example(reading.bad)}."
        )
    return None


def _only_spelled_otherwise(strays: Cells, reading: Reading, options: ReadOptions) -> bool:
    """Whether the strays are values of the same kind, as when day and month change places midway."""
    other = attempt_kind(strays, reading.kind, options, None).best
    return not other.bad.any() and "unit" not in {**other.spelling, **reading.spelling}


def finish(attempt: Attempt, kind: Kind | None, conventions: Conventions) -> Decided:
    cells, reading = attempt.cells, conventions.settle(attempt, {})
    if unit := reading.spelling.get("unit"):
        how = "as fractions: 50% is 0.5" if unit == "%" else f"as numbers, without the {unit!r}"
        conventions.notices.append(f"Read {cells.name!r} {how}.")
    if not attempt.stored and cells.gaps is None:
        markers = [marker for marker in _chosen(cells.texts, cells.is_gap) if marker not in PLAIN_GAPS]
        if markers:
            conventions.notices.append(
                f"In {cells.name!r}, took {listed(markers)} for gaps (gaps overrides)."
            )
    column = Column(cells.name, kind or reading.kind, (), reading.whole, reading.timezone, reading.spelling)
    return Decided(column, attempt.rows(reading))


def numbers_rows(decided: Decided, unnamed: bool) -> bool:
    """Whether a column of whole numbers only counts the rows or labels them."""
    column, values = decided.column, decided.array
    if not column.whole or len(values) < 3:
        return False
    if unnamed or _IDENTIFIER_NAME.fullmatch(column.name):
        return len(np.unique(values)) == len(values)
    return len(values) >= _IDENTIFIER_ROWS and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _chosen(text: pa.Array, wanted: np.ndarray) -> list[str]:
    return text.filter(from_numpy(wanted)).unique().to_pylist() if wanted.any() else []
