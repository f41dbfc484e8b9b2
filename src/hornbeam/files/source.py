"""What every format is read into: column names, and batches of cells whose kinds are still open."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hornbeam.data.schema import did_you_mean
from hornbeam.files.arrays import from_numpy


@dataclass(frozen=True)
class Rows:
    arrays: list[pa.Array]
    lines: np.ndarray
    """Each row's line or row number in the file, counting from 1."""

    def keep(self, wanted: np.ndarray) -> Rows:
        if wanted.all():
            return self
        mask = from_numpy(wanted)
        return Rows([array.filter(mask) for array in self.arrays], self.lines[wanted])


@dataclass
class Source:
    label: str
    names: list[str] = field(default_factory=list)
    batches: Iterator[Rows] = field(default_factory=lambda: iter(()))
    separator: str = ""
    """Empty for a format that is not delimited text."""
    unit: str = "row"
    has_header: bool = True
    unnamed: set[str] = field(default_factory=set)
    """The names that were made up for columns without one."""
    verbatim: set[str] = field(default_factory=set)
    """Columns whose text is needed. In the others, later batches may hold plain decimals already parsed."""
    notices: list[str] = field(default_factory=list)

    def place(self, line: int) -> str:
        return f"{self.unit} {line} of {self.label}"


def folded(name: str) -> str:
    """A name without the differences that matching forgives."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def candidates(wanted: str, names: Sequence[str]) -> list[int]:
    if wanted in names:
        return [names.index(wanted)]
    key = folded(wanted)
    return [position for position, name in enumerate(names) if folded(name) == key]


def find_column(wanted: str, names: Sequence[str], label: str) -> int:
    found = candidates(wanted, names)
    if len(found) > 1:
        raise ValueError(
            f"Column {wanted!r} could be any of {listed(names[at] for at in found)} in {label}. "
            "Spell the name exactly."
        )
    if not found:
        hint = did_you_mean(wanted, names) or f" Its columns are {listed(names, 8)}."
        raise ValueError(f"{label} has no column {wanted!r}.{hint}")
    return found[0]


def find_listed(wanted: Iterable[str], names: Sequence[str], label: str) -> list[int]:
    """Each entry is a column's name or, if no column has that name, several names between commas."""
    parts = [part for entry in wanted for part in ([entry] if candidates(entry, names) else entry.split(","))]
    return list(dict.fromkeys(find_column(part, names, label) for part in parts))


def quoted(text: object) -> str:
    return repr(text[:40] + "…" if isinstance(text, str) and len(text) > 40 else text)


def listed(values: Iterable[object], most: int = 4) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
