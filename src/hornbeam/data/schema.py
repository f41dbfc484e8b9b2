"""The description of the columns and targets that travels with a model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

Kind = Literal["number", "category", "datetime", "date", "time", "duration"]
Level = str | int | float | bool

# Held as float64 microseconds: since 1970-01-01 (UTC if zoned), since midnight, or elapsed.
TEMPORAL_KINDS = ("datetime", "date", "time", "duration")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: tuple[Level, ...] = ()
    """A category's values; a value's code is its position here."""
    whole: bool = False
    """A number column that was stored as integers."""
    timezone: str | None = None
    spelling: Mapping[str, str] = field(default_factory=dict)
    """How the training file wrote this column, so that later files are read without a fresh guess."""

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @cached_property
    def codes(self) -> dict[Level, int]:
        return {level: code for code, level in enumerate(self.levels)}


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    classes: np.ndarray | None = None
    """The labels that occur, sorted; None for regression."""
    tie_order: tuple[int, ...] = ()
    """Positions in `classes`, in the declared order that settles ties."""
    n_declared: int = 0
    """The number of classes, counting declared ones that never occur."""
    spelling: Mapping[str, str] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def labels(self) -> np.ndarray:
        """The classes of a target that must have them."""
        if self.classes is None:
            raise ValueError(f"The target {self.name!r} is a number, so it has no classes.")
        return self.classes


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    targets: tuple[Target, ...]
    named: bool
    """Whether the columns came with names. Unnamed ones are called x0, x1, … and match by position."""

    @property
    def is_classification(self) -> bool:
        return self.targets[0].classes is not None

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    @cached_property
    def target_slices(self) -> list[slice]:
        """Where each target sits in a node's row of values."""
        slices, start = [], 0
        for target in self.targets:
            slices.append(slice(start, start + target.width))
            start += target.width
        return slices

    @property
    def width(self) -> int:
        return self.target_slices[-1].stop

    @cached_property
    def of_scores(self) -> Schema:
        """The schema of a boosted tree, which predicts a number whatever the target is."""
        return Schema(self.columns, (Target("score"),), self.named)

    def position(self, column: str | int) -> int:
        """The position of a column given by name or by position."""
        if isinstance(column, int | np.integer) and 0 <= column < len(self.columns):
            return int(column)
        if column not in self.names:
            raise ValueError(f"The model has no column {column!r}.{did_you_mean(column, self.names)}")
        return self.names.index(str(column))


def did_you_mean(wanted: object, names: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest name; empty if none is near."""
    import difflib

    by_folded = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(str(wanted).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""
