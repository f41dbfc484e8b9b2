"""Where the table lies in a grid of text that a person laid out: its header, and rows that are not data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.files.arrays import TEXT, flags, from_numpy, literal
from hornbeam.files.options import ReadOptions
from hornbeam.files.source import Rows, Source, counted, folded, quoted

HEAD_ROWS = 100
_NUMERIC = re.compile(r"[-+−(]?[$€£¥]?\.?\d[\d.,/: -]*([eE][-+]?\d+)?%?\)?")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totaal|totale|合计|总计|合計|總計)\s*[:：]?", re.I)
# What may follow a total, besides notes.
_SUMMARY = re.compile(r"(average|avg|mean|median|count|min(imum)?|max(imum)?|平均值?)\s*[:：]?", re.I)
_FOOT_ROWS = 8


@dataclass(frozen=True)
class Expected:
    """What a model knows of the header before the file is opened."""

    names: Sequence[str] = ()
    headerless: bool = False


def find_header(
    source: Source, head: list[list[str]], lines: Sequence[int], options: ReadOptions, expected: Expected
) -> int:
    """Name the source's columns from the first rows, and return the position of the first row of data."""
    head = [[cell.strip() for cell in row] for row in head]
    filled = [at for at, row in enumerate(head) if any(row)]
    if not filled:
        raise ValueError(f"{source.label} is empty.")
    if options.header_row == 0:
        top, source.has_header = filled[0], False
    elif options.header_row is not None:
        named = [at for at in filled if lines[at] == options.header_row]
        if not named:
            raise ValueError(f"There are no names on {source.place(options.header_row)}. Check header_row.")
        top = named[0]
    else:
        position, source.has_header = _guess([head[at] for at in filled], expected)
        top = filled[position]
        if position:
            source.notices.append(
                f"Skipped the text above {source.place(lines[top])} as a title (header_row overrides)."
            )
        if not source.has_header and not expected.headerless:
            source.notices.append(
                f"{source.label} seems to have no header, so its columns are column1, column2, … "
                "(header_row overrides)."
            )
    name_columns(source, head[top] if source.has_header else [""] * len(head[top]))
    return top + source.has_header


def _guess(rows: list[list[str]], expected: Expected) -> tuple[int, bool]:
    """The table's first row, and whether it holds names."""
    wanted = set(map(folded, expected.names))
    if wanted:
        hits = []
        for row in rows:
            hits.append(len(wanted.intersection(map(folded, row))))
            if hits[-1] == len(wanted):
                break
        if 2 * max(hits) > len(wanted):
            return hits.index(max(hits)), True
    extents = [max(at for at, cell in enumerate(row) if cell) + 1 for row in rows]
    usual = Counter(extents[len(extents) // 3 :])
    width = max(usual, key=lambda extent: (usual[extent], extent))
    top = 0
    for at, row in enumerate(rows):
        n_filled = sum(map(bool, row))
        reaches = extents[at] >= width or (n_filled > 2 and 3 * n_filled > 2 * width)
        is_comment = row[0].startswith("# ") and len(row) != len(rows[-1])
        if reaches and (2 * n_filled >= width or at == 0) and not is_comment:
            top = at
            break
    return top, not (expected.headerless or _is_data(rows[top], rows[top + 1 :]))


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    numbers = [cell for cell in row if _NUMERIC.fullmatch(cell)]
    steps = {int(b) - int(a) if (a + b).isdecimal() else None for a, b in pairwise(numbers)}
    if steps == {1} and (len(numbers) > 2 or len(numbers[0]) == 4 or row == ["0", "1"]):
        return False  # Columns called 0, 1, 2 or 2023, 2024.
    below = [other for other in below if other != row] or below
    n_numeric = n_recurring = 0
    for at, cell in enumerate(row):
        column = [other[at] for other in below if at < len(other) and other[at]]
        if 2 * sum(bool(_NUMERIC.fullmatch(other)) for other in column) > len(column):
            if _NUMERIC.fullmatch(cell):
                n_numeric += 1
            elif cell not in ("", "?", "NA"):
                return False
        n_recurring += cell in column
    return n_numeric > 0 or n_recurring == len(row) > 1 or len(numbers) == len(row)


def name_columns(source: Source, header: Sequence[str]) -> None:
    """Give every column a name of its own."""
    written = [" ".join(name.split()) for name in header]
    taken, seen = set(written), set()
    for position, given in enumerate(written):
        name = given
        if not given or given in seen:
            name = stem = given or f"column{position + 1}"
            copy = 1
            while name in taken:
                copy += 1
                name = f"{stem}_{copy}"
            if given:
                source.notices.append(f"The name {given!r} is repeated: column {position + 1} is {name!r}.")
            else:
                source.unnamed.add(name)
        taken.add(name)
        seen.add(given)
        source.names.append(name)


def data_rows(source: Source, batches: Iterator[Rows], options: ReadOptions) -> Iterator[Rows]:
    """The batches without empty rows, repeats of the header, and a total at the foot."""
    held = None
    n_empty = n_headers = 0
    for rows in batches:
        # In a table of one column an empty row is a missing value, and dropping it would shift the rest.
        if len(rows.arrays) > 1:
            empty = empty_rows(rows)
            header = _rows_reading(rows, ["" if name in source.unnamed else name for name in source.names])
            n_empty += int(empty.sum())
            n_headers += int((header & ~empty).sum())
            rows = rows.keep(~(empty | header))
        if len(rows.lines):
            if held is not None:
                yield held
            held = rows
    if n_empty:
        source.notices.append(f"Skipped {counted(n_empty, 'empty row')} in {source.label}.")
    if n_headers:
        source.notices.append(f"Skipped {counted(n_headers, 'repeat')} of the header in {source.label}.")
    if held is not None:
        held = _without_foot(source, held, options)
        if len(held.lines):
            yield held


def empty_rows(rows: Rows) -> np.ndarray:
    return _rows_reading(rows, [""] * len(rows.arrays))


def _cells_reading(cells: pa.Array, text: str) -> np.ndarray:
    if cells.type != TEXT:
        return flags(cells.is_null()) & (not text)
    return flags(pc.equal(pc.utf8_trim_whitespace(cells), literal(text)))


def _rows_reading(rows: Rows, wanted: list[str]) -> np.ndarray:
    found = np.arange(len(rows.lines))
    for array, text in zip(rows.arrays, wanted, strict=True):
        cells = array if len(found) == len(array) else array.take(from_numpy(found))
        found = found[_cells_reading(cells, text)]
        if not len(found):
            break
    mask = np.zeros(len(rows.lines), bool)
    mask[found] = True
    return mask


def _without_foot(source: Source, rows: Rows, options: ReadOptions) -> Rows:
    order = np.arange(len(rows.lines))
    if len(rows.arrays) == 1:
        return rows.keep(order <= order[~empty_rows(rows)].max(initial=-1))
    for row in () if options.keep_total else order[: -_FOOT_ROWS - 1 : -1].tolist():
        cells = [(array, array[row].as_py().strip()) for array in rows.arrays if array.type == TEXT]
        words = [(array, cell) for array, cell in cells if cell and not _NUMERIC.fullmatch(cell)]
        if len(words) != 1 or rows.lines[row] < 4:
            break
        [(column, label)] = words
        if _is_total(column, label):
            below = f", and {counted(len(order) - row - 1, 'row')} below it" * (row < len(order) - 1)
            source.notices.append(
                f"Left out {source.place(rows.lines[row])}, which is labelled {quoted(label)}{below} "
                "(keep_total keeps it)."
            )
            return rows.keep(order < row)
        is_note = sum(array[row].as_py() not in (None, "") for array in rows.arrays) == 1
        if not (is_note or _SUMMARY.fullmatch(label)):
            break
    return rows


def _is_total(column: pa.Array, label: str) -> bool:
    return bool(_TOTAL.fullmatch(label)) and _cells_reading(column, label).sum() == 1
