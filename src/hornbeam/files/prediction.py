"""Reading files in batches as a model's columns describe them, with no fresh guess at any kind."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hornbeam.data.schema import Column, Target, did_you_mean
from hornbeam.data.table import UNSEEN, Frame
from hornbeam.files.arrays import as_text
from hornbeam.files.cells import Cells, Reading
from hornbeam.files.conventions import Attempt, Conventions, attempt_kind, unreadable
from hornbeam.files.layout import Expected
from hornbeam.files.levels import Matcher, number_codes
from hornbeam.files.opening import Paths, open_source, path_list
from hornbeam.files.options import ReadOptions
from hornbeam.files.source import Rows, Source, candidates, counted, find_column, find_listed, listed


@dataclass(frozen=True, eq=False)
class Batch:
    frame: Frame
    """Exactly the model's columns."""
    target: np.ndarray | None
    """Positions in the target's classes, GAP or UNSEEN; for regression, numbers or NaN."""
    carried: dict[str, pa.Array]
    """The text of the carried columns, under the file's names for them."""
    source: Source
    lines: np.ndarray
    cells: list[pa.Array]
    """What the file holds for each of the model's columns."""

    def text(self, row: int, column: int) -> str:
        return str(as_text(self.cells[column].slice(row, 1))[0].as_py()).strip()

    def place(self, row: int) -> str:
        return self.source.place(self.lines[row])


def read_batches(
    paths: Paths,
    columns: Sequence[Column],
    options: ReadOptions | None = None,
    *,
    named: bool = True,
    target: Target | None = None,
    carry: Sequence[str] = (),
    notices: list[str] | None = None,
) -> Iterator[Batch]:
    """Yield the rows of the files in order, a bounded number at a time.

    A model that is not `named` takes the file's columns by position. Notices are added to `notices` as
    each file ends. A file with no rows yields no batch.
    """
    options = options or ReadOptions()
    wanted = list(columns)
    if target is not None:
        labels = () if target.classes is None else tuple(target.classes.tolist())
        wanted.append(
            Column(target.name, "category" if labels else "number", labels, spelling=target.spelling)
        )
    widths = json.loads(wanted[0].spelling.get("widths", "[]"))
    expected = Expected([column.name for column in columns], headerless=bool(widths))
    for path in path_list(paths):
        with open_source(path, options, expected) as source:
            carried = find_listed(carry, source.names, source.label)
            if named or all(column.name in source.names for column in columns):
                positions = _by_name(source, wanted, widths)
            else:
                positions = _by_position(source, len(columns), target, carried)
            numbers = {
                at
                for at, column in zip(positions, wanted, strict=True)
                if column.kind == "number" and "gaps" not in column.spelling
            }.difference(carried)
            source.verbatim = {name for at, name in enumerate(source.names) if at not in numbers}
            reader = _Reader(source, wanted, positions, options)
            for rows in source.batches:
                arrays = reader.read(rows)
                yield Batch(
                    Frame(tuple(columns), arrays[: len(columns)], named),
                    None if target is None else arrays[-1],
                    {source.names[at]: as_text(rows.arrays[at]) for at in carried},
                    source,
                    rows.lines,
                    [rows.arrays[at] for at in positions],
                )
        if notices is not None:
            notices += source.notices


def _by_name(source: Source, wanted: list[Column], widths: list[int]) -> list[int]:
    if not source.has_header and not widths:
        raise ValueError(
            f"{source.label} seems to have no header, and the model finds its columns by name. "
            "Add a line of names, or set the header_row option."
        )
    if not source.has_header and len(source.names) not in widths:
        raise ValueError(
            f"{source.label} has {counted(len(source.names), 'column')} and no header, "
            f"but the training file had {widths[0]}. Give it the same columns."
        )
    # A column that one name matches exactly is not on offer to another.
    exact = {name: at for at, name in enumerate(source.names)}
    claimed = {column.name for column in wanted}
    spare = [name for name in source.names if name not in claimed]
    positions = []
    for column in wanted:
        name = column.name
        if name not in exact:
            offered = spare or [other for other in source.names if not candidates(name, [other])]
            if not candidates(name, offered):
                hint = did_you_mean(name, spare) or f" Its columns are {listed(source.names, 8)}."
                raise ValueError(f"{source.label} has no column {name!r}.{hint}")
            name = offered[find_column(name, offered, source.label)]
        positions.append(exact[name])
    position, uses = Counter(positions).most_common(1)[0]
    if uses > 1:
        raise ValueError(
            f"Column {source.names[position]!r} of {source.label} could be more than one of the model's "
            "columns. Spell the names exactly."
        )
    return positions


def _by_position(source: Source, n_columns: int, target: Target | None, carried: list[int]) -> list[int]:
    positions = list(range(len(source.names)))
    n_wanted = n_columns + (target is not None)
    if len(positions) > n_wanted:
        positions = [at for at in positions if at not in carried]
    if len(positions) != n_wanted:
        raise ValueError(
            f"The model was fitted without column names, so it needs exactly {counted(n_columns, 'column')} "
            f"in order{' and the target' if target else ''}; {source.label} has {len(positions)}."
        )
    if target is not None:
        for at in candidates(target.name, [source.names[at] for at in positions])[:1]:
            positions.append(positions.pop(at))
    return positions


class _Reader:
    """Turns one file's batches into arrays for the model's columns."""

    def __init__(self, source: Source, columns: list[Column], positions: list[int], options: ReadOptions):
        self.source, self.columns, self.positions, self.options = source, columns, positions, options
        self.conventions = Conventions(source.separator, source.notices)
        self.matchers = {
            at: Matcher(column.levels)
            for at, column in enumerate(columns)
            if column.is_category and not _has_number_levels(column)
        }

    def read(self, rows: Rows) -> list[np.ndarray]:
        def place(row: int) -> str:
            return self.source.place(rows.lines[row])

        found: list[Attempt | np.ndarray] = []
        for at, (column, position) in enumerate(zip(self.columns, self.positions, strict=True)):
            gaps = self.options.gaps
            if gaps is None:
                gaps = json.loads(column.spelling.get("gaps", "null"))
            cells = Cells(column.name, rows.arrays[position], gaps, place, bool(self.source.separator))
            if at in self.matchers:
                found.append(self.matchers[at].codes(cells))
                continue
            kind = "number" if column.is_category else column.kind
            date_format = self.options.date_format or column.spelling.get("format")
            attempt = attempt_kind(cells, kind, self.options, date_format)
            if attempt.best.bad.any() and not column.is_category:
                raise unreadable(attempt, kind, "")
            self.conventions.observe(attempt, column.spelling)
            found.append(attempt)
        return [
            self._finish(column, item) if isinstance(item, Attempt) else item
            for column, item in zip(self.columns, found, strict=True)
        ]

    def _finish(self, column: Column, attempt: Attempt) -> np.ndarray:
        reading = self.conventions.settle(attempt, column.spelling)
        values = attempt.rows(reading)
        if column.is_category:
            codes = number_codes(values, column.levels)
            if reading.bad.any():
                codes[attempt.cells.spread(reading.bad)] = UNSEEN
            return codes
        if not np.isnan(values).all():
            self._check_measure(column, attempt.cells, reading)
        return values

    def _check_measure(self, column: Column, cells: Cells, reading: Reading) -> None:
        """Refuse values that read well but may not mean what the training file's did."""
        trained, unit = column.spelling.get("unit", ""), reading.spelling.get("unit", "")
        # Bare numbers for a model trained on percentages must be fractions: 12 may well mean 12%.
        bare = trained == "%" and not unit and self.source.separator and (np.abs(reading.values) > 1).any()
        other = unit and unit != trained and (trained or unit == "%")
        if (bare or other) and not candidates(column.name, list(self.options.kinds)):
            problem = f"was written {f'in {trained!r}' if trained else 'without a unit'} in training"
            remedy = "Write it in the same way, or accept it by making it a number with the kinds option."
        elif (reading.timezone is None) != (column.timezone is None):
            problem = f"had {'a' if column.timezone else 'no'} time zone in training"
            remedy = "Write it in the same way."
        else:
            return
        raise ValueError(
            f"Column {column.name!r} {problem}, but has {cells.example(~cells.is_gap)}. {remedy}"
        )


def _has_number_levels(column: Column) -> bool:
    """Whether the levels are numbers that a float tells apart, and so are matched by value."""
    return bool(column.levels) and all(
        not isinstance(level, str | bool | np.bool_) and abs(level) <= 2**53 for level in column.levels
    )
