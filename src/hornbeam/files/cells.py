"""One column's cells, and what reading them as numbers or as times gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.schema import Kind
from hornbeam.files.arrays import among, as_text, distinct, sample, without
from hornbeam.files.source import quoted

SPACES = " \t\r\n\0\u00a0\u2009\u202f\u200b\u3000\ufeff"
TEXT_GAPS = ("", "?", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
GAP_WORDS = frozenset(
    spelled
    for word in ("NA", "N/A", "N.A.", "<NA>", "NaN", "NaT", "null", "None", "nil", "missing")
    for spelled in (word, word.lower(), word.upper(), word.title())
)
"""Gaps among numbers and times only: in a text column NA may be a region and None a choice."""
_GAP_SIGNS = ("-", "--", "–", "—", ".", "..")


@dataclass(frozen=True)
class Reading:
    """Some texts read as numbers or as times."""

    kind: Kind
    values: np.ndarray
    bad: np.ndarray
    """The texts that could not be read."""
    whole: bool = False
    timezone: str | None = None
    spelling: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Cells:
    name: str
    array: pa.Array
    gaps: Sequence[str] | None
    place: Callable[[int], str]
    delimited: bool
    """Whether the file is text, so that floats here were written with a decimal point."""

    @cached_property
    def _stored(self) -> tuple[pa.Array, np.ndarray | None]:
        try:
            text = as_text(self.array)
        except pa.ArrowException:
            raise ValueError(
                f"Column {self.name!r} holds {self.array.type} values, which a tree cannot use. "
                "Leave it out with the ignore option."
            ) from None
        probe = sample(text, 2000)
        # Hashing pays only where values repeat.
        values, index = distinct(text) if len(probe.unique()) < 0.9 * len(probe) else (text, None)
        return pc.utf8_trim(values, SPACES), index

    @property
    def texts(self) -> pa.Array:
        """The trimmed texts: one for each row, or fewer if rows repeat. `spread` maps them to rows."""
        return self._stored[0]

    def spread(self, per_text: np.ndarray) -> np.ndarray:
        index = self._stored[1]
        return per_text if index is None else per_text[index]

    @property
    def text_gaps(self) -> list[str]:
        return list(TEXT_GAPS) if self.gaps is None else ["", *(str(gap).strip() for gap in self.gaps)]

    @cached_property
    def is_gap(self) -> np.ndarray:
        """Which texts are gaps, if this is a column of numbers or times."""
        extra = [*GAP_WORDS, *_GAP_SIGNS] if self.gaps is None else []
        return among(self.texts, [*self.text_gaps, *extra])

    @cached_property
    def present(self) -> pa.Array:
        return without(self.texts, self.is_gap)

    def example(self, chosen: np.ndarray) -> str:
        """The first cell that holds one of the chosen texts, with its place."""
        return self._describe(int(np.argmax(self.spread(chosen))))

    def examples(self, chosen: np.ndarray) -> str:
        rows = np.flatnonzero(self.spread(chosen))
        more = f" and {len(rows) - 3:,} more" if len(rows) > 3 else ""
        return ", ".join(map(self._describe, rows[:3].tolist())) + more

    def _describe(self, row: int) -> str:
        return f"{quoted(as_text(self.array[row : row + 1])[0].as_py().strip(SPACES))} on {self.place(row)}"
