"""The options that override what reading would otherwise decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from hornbeam.data.schema import Kind, did_you_mean

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the decision to the reader. Column names forgive case and spaces."""

    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    """The line that holds the column names, counting from 1; 0 if there is none."""
    sheet: str | int | None = None
    """A sheet's name, or its number counting from 1."""
    gaps: Sequence[str] | None = None
    """The texts that mean a missing value, in place of the usual ones. An empty cell always does."""
    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    """A `strptime` format, tried on each column before any other spelling."""
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    keep: Sequence[str] = ()
    """Columns to keep although they look like identifiers."""
    ignore: Sequence[str] = ()
    merge_case: bool = False
    """Make one level of those that differ only by case, letter width or a final stop."""
    keep_total: bool = False
    """Keep a last row that is labelled as a total."""

    def __post_init__(self) -> None:
        for name in ("gaps", "keep", "ignore"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, (getattr(self, name),))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise ValueError(
                    f"The separator option must be one ASCII character or 'tab', not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise ValueError(
                    f"The encoding {self.encoding!r} is unknown. Try utf-8, gbk, utf-16 or windows-1252."
                ) from None
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal option must be '.' or ',', not {self.decimal!r}.")
        if self.date_format and "%" not in self.date_format:
            raise ValueError(f"The date_format option is written like %d.%m.%Y, not like {self.date_format}.")
        if self.header_row is not None and self.header_row < 0:
            raise ValueError("The header_row option counts lines from 1; give 0 for a file with no header.")
        for name, kind in self.kinds.items():
            if kind not in get_args(Kind):
                raise ValueError(
                    f"Column {name!r} cannot be of kind {kind!r}; the kinds are "
                    f"{', '.join(get_args(Kind))}.{did_you_mean(kind, get_args(Kind))}"
                )
