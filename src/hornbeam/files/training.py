"""Reading one or more files whole, for training."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.schema import Column
from hornbeam.data.table import Frame
from hornbeam.files.arrays import TEXT, among
from hornbeam.files.cells import Cells
from hornbeam.files.conventions import Attempt, Conventions
from hornbeam.files.kinds import Decided, examine, finish, numbers_rows
from hornbeam.files.layout import Expected
from hornbeam.files.numbers import plain_floats
from hornbeam.files.opening import Paths, open_source, path_list
from hornbeam.files.options import ReadOptions
from hornbeam.files.source import Source, candidates, find_column, find_listed, listed
from hornbeam.system.threads import thread_count

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    frame: Frame
    """Every column that was kept, the protected ones included, in the file's order."""
    protected: tuple[int, ...]
    """The positions in `frame` of the protected columns, in the order asked for."""
    notices: list[str]
    place: Callable[[int], str]
    """Where a row of `frame` is, as in "line 12 of data.csv"."""


@dataclass(frozen=True)
class _Part:
    source: Source
    chunks: dict[str, list[pa.Array]]
    lines: np.ndarray


def read_dataset(
    paths: Paths, options: ReadOptions | None = None, protected: Sequence[str | None] = (None,)
) -> Dataset:
    """Read files with the same columns as one table; "-" is standard input.

    `protected` names the columns that are never left out as identifiers, such as the target and the
    weights. None among them stands for the last column that is neither ignored nor named there.
    """
    options = options or ReadOptions()
    parts = [_read_part(path, options) for path in path_list(paths)]
    first, chunks = parts[0].source, _joined(parts)
    notices = [notice for part in parts for notice in part.source.notices]
    place = _placer([part.source for part in parts], [part.lines for part in parts])
    names, delimited = list(chunks), bool(first.separator)

    def named(wanted: str) -> str:
        return names[find_column(wanted, names, first.label)]

    ignored, wanted = (
        {names[at] for at in find_listed(given, names, first.label)}
        for given in (options.ignore, options.keep)
    )
    kinds = {named(name): kind for name, kind in options.kinds.items()}
    guarded = [None if name is None else named(name) for name in protected]
    if clash := ignored.intersection(guarded):
        raise ValueError(f"Column {listed(clash)} is needed, so it cannot be in the ignore option.")
    free = [name for name in names if name not in ignored and name not in guarded]
    if not free and (None in guarded or not guarded):
        raise ValueError(f"No column of {first.label} is left to read. Ignore fewer.")
    guarded = [name or free[-1] for name in guarded]
    kept = {*guarded, *kinds, *wanted}

    def look(name: str) -> tuple[Attempt | Decided | None, list[str]]:
        said: list[str] = []
        cells = Cells(name, _one_array(chunks.pop(name), delimited), options.gaps, place, delimited)
        return examine(cells, kinds.get(name), name not in kept, options, said), said

    used = [name for name in names if name not in ignored]
    with ThreadPoolExecutor(min(8, thread_count(None))) as pool:
        looks = list(pool.map(look, used))
    conventions = Conventions(first.separator, notices)
    for found, said in looks:
        notices += said
        if isinstance(found, Attempt):
            conventions.observe(found, {})
    decided = {
        name: finish(found, kinds.get(name), conventions) if isinstance(found, Attempt) else found
        for name, (found, _) in zip(used, looks, strict=True)
        if found is not None
    }
    counters = [
        name
        for name, found in decided.items()
        if name not in kept and numbers_rows(found, first.has_header and name in first.unnamed)
    ]
    if decided.keys() - {*counters, *guarded}:  # Alone, x = 1, 2, 3, … is the thing to learn from.
        decided = {name: found for name, found in decided.items() if name not in counters}
    notices += [
        f"Left out {name!r} as an identifier: its values do not repeat (keep overrides)."
        for name in used
        if name not in decided
    ]
    if empty := [name for name, found in decided.items() if name not in guarded and found.is_empty]:
        notices.append(f"Found no values in {listed(empty)}.")
    if commas := [name for name, found in decided.items() if found.column.spelling.get("decimal") == ","]:
        notices.append(f"Read {listed(commas)} with a decimal comma.")

    shared = {} if options.gaps is None else {"gaps": json.dumps(list(map(str, options.gaps)))}
    if not first.has_header:
        # A later file may lack the target; anywhere but at the end, that would shift the other columns.
        filled = first.names.index(names[-1]) + 1  # Empty columns were dropped, but they have their places.
        shared["widths"] = json.dumps([len(first.names), filled, filled - (names[-1] in guarded)])
    columns = tuple(
        replace(found.column, spelling={**found.column.spelling, **shared}) for found in decided.values()
    )
    frame = Frame(columns, [found.array for found in decided.values()])
    return Dataset(frame, tuple(list(decided).index(str(name)) for name in guarded), notices, place)


def _read_part(path: str, options: ReadOptions) -> _Part:
    with open_source(path, options, Expected()) as source:
        source.verbatim = {
            source.names[at] for name in options.kinds for at in candidates(name, source.names)
        }
        batches = list(source.batches)
    if not batches:
        raise ValueError(f"{source.label} has column names but no rows.")
    chunks = {name: [rows.arrays[at] for rows in batches] for at, name in enumerate(source.names)}
    # A separator at the end of each line, or a margin in a sheet, is not a column.
    for name in source.unnamed:
        if all(c.type == TEXT and among(pc.utf8_trim_whitespace(c), [""]).all() for c in chunks[name]):
            del chunks[name]
    return _Part(source, chunks, np.concatenate([rows.lines for rows in batches]))


def _joined(parts: list[_Part]) -> dict[str, list[pa.Array]]:
    first, chunks = parts[0].source, parts[0].chunks
    for part in parts[1:]:
        label, names = part.source.label, list(part.chunks)
        if part.source.separator != first.separator:
            raise ValueError(
                f"{label} and {first.label} differ in format or separator, so they may write numbers "
                "differently. Save them in the same way."
            )
        found = [names[find_column(name, names, label)] for name in chunks]
        if sorted(found) != sorted(names):
            raise ValueError(
                f"{label} has the columns {listed(names, 12)}, but {first.label} has {listed(chunks, 12)}. "
                "Files read together need the same columns."
            )
        for arrays, name in zip(chunks.values(), found, strict=True):
            arrays += part.chunks.pop(name)
    return chunks


def _one_array(chunks: list[pa.Array], delimited: bool) -> pa.Array:
    if delimited and any(chunk.type != TEXT for chunk in chunks):
        with suppress(pa.ArrowInvalid):
            chunks = [plain_floats(chunk) if chunk.type == TEXT else chunk for chunk in chunks]
    if len({chunk.type for chunk in chunks}) > 1:
        chunks = [chunk.cast(TEXT) for chunk in chunks]
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def _placer(sources: list[Source], lines: list[np.ndarray]) -> Callable[[int], str]:
    def place(row: int) -> str:
        for source, numbers in zip(sources, lines, strict=True):
            if row < len(numbers):
                return source.place(numbers[row])
            row -= len(numbers)
        raise IndexError("The table has no such row.")

    return place


def read_table(path: Paths, *, target: str | None = None, **options: Any) -> pd.DataFrame:
    """Read a CSV, Excel, Parquet or ARFF file, or several, as the command line does.

    The options are the fields of `ReadOptions`. `target`, by default the last column, is never left out as
    an identifier. What was assumed or left out is listed in the result's `attrs["notices"]`.
    """
    import pandas as pd

    dataset = read_dataset(path, ReadOptions(**options), [target])
    pairs = zip(dataset.frame.columns, dataset.frame.arrays, strict=True)
    table = pd.DataFrame({column.name: _series(column, array) for column, array in pairs}, copy=False)
    table.attrs["notices"] = dataset.notices
    return table


def _series(column: Column, array: np.ndarray) -> Any:
    import pandas as pd

    if column.is_category:
        return pd.Categorical.from_codes(array, list(column.levels))
    if column.kind == "number" and not (column.whole and not (np.abs(array) >= 2**63).any()):
        return array
    gaps = np.isnan(array)
    integers = np.where(gaps, 0, array).astype(np.int64)
    if column.kind == "number":
        return pd.arrays.IntegerArray(integers, gaps) if gaps.any() else integers
    stored = {"duration": pa.duration("us"), "time": pa.time64("us")}.get(
        column.kind, pa.timestamp("us", column.timezone)
    )
    times = pa.array(integers, mask=gaps).cast(stored)
    if column.kind in ("datetime", "duration"):
        return times.to_pandas()
    # NumPy has no type for a date or a time of day alone.
    return pd.arrays.ArrowExtensionArray(
        times.cast(pa.date32(), safe=False) if column.kind == "date" else times
    )
