"""The formats that store a type with their cells: workbooks, Parquet and ARFF."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from typing import IO, Any, TextIO

import numpy as np
import pyarrow as pa

from hornbeam.files.arrays import from_numpy, texts, without
from hornbeam.files.layout import HEAD_ROWS, Expected, data_rows, find_header, name_columns
from hornbeam.files.options import ReadOptions
from hornbeam.files.source import Rows, Source, candidates, listed

BATCH_CELLS = 2**21


def read_workbook(source: Source, stream: IO[bytes], options: ReadOptions, expected: Expected) -> None:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(stream)
        grid = _sheet(source, book, options.sheet).to_python(skip_empty_area=False)
    except python_calamine.CalamineError as error:
        raise ValueError(
            f"Cannot read {source.label} as a workbook ({error}). Save it again, or unpack it if it is a zip."
        ) from None
    # One column may hold cells of several types, so all go the way of a CSV file's.
    mark = options.decimal or "."
    rows = [[_cell_text(cell, mark) for cell in row] for row in grid]
    head = rows[: HEAD_ROWS + (options.header_row or 0)]
    top = find_header(source, head, range(1, len(head) + 1), options, expected)
    if top < len(rows):
        arrays = [texts(column) for column in zip(*rows[top:], strict=True)]
        source.batches = data_rows(source, iter([Rows(arrays, np.arange(top, len(rows)) + 1)]), options)


def _sheet(source: Source, book: Any, wanted: str | int | None) -> Any:
    names = book.sheet_names
    if wanted is not None:
        found = candidates(wanted, names) if isinstance(wanted, str) else []
        if not found and str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            found = [int(wanted) - 1]
        if not found:
            raise ValueError(f"{source.label} has no sheet {wanted!r}. Its sheets are {listed(names, 12)}.")
        return book.get_sheet_by_index(found[0], load_merged_cells=False)
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    # A cover sheet of notes often comes first, and a hidden one is not what the user is looking at.
    hidden = {about.name for about in book.sheets_metadata if "Hidden" in str(about.visible)}
    sheets.sort(key=lambda sheet: sheet.name in hidden)
    chosen = next((sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1), sheets[0])
    if sum(sheet.height > 0 for sheet in sheets) > 1:
        source.notices.append(f"Read the sheet {chosen.name!r}, of {listed(names)} (sheet overrides).")
    return chosen


def _cell_text(cell: Any, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.timedelta):
        return f"{cell.days} days {datetime.timedelta(0, cell.seconds, cell.microseconds)}"
    return str(cell)


def read_parquet(source: Source, stream: IO[bytes]) -> None:
    import pyarrow.parquet

    def damaged(error: Exception) -> ValueError:
        return ValueError(f"Cannot read {source.label} as Parquet: {error}")

    try:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**16)
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    # pandas stores its index after the columns, where it would pass for the target.
    stored = file.schema_arrow.names
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    kept = [at for at, name in enumerate(stored) if not re.fullmatch(r"__index_level_\d+__", name)]
    kept.sort(key=lambda at: stored[at] not in index)
    name_columns(source, [stored[at] for at in kept])

    def batches() -> Iterator[Rows]:
        start = 1
        try:
            for batch in file.iter_batches(max(1, BATCH_CELLS // max(1, len(stored))), use_threads=False):
                yield Rows([batch.column(at) for at in kept], start + np.arange(batch.num_rows))
                start += batch.num_rows
        except (pa.ArrowException, OSError) as error:
            raise damaged(error) from None

    source.batches = batches()


def read_arff(source: Source, text: TextIO) -> None:
    import arff

    # liac-arff refuses date attributes and truncates a fraction in an integer one.
    head, *data = re.split(r"(?im)^(?=[ \t]*@data\b)", text.read().removeprefix("\ufeff"), maxsplit=1)
    attribute = r"""(?im)^([ \t]*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)"""
    head = re.sub(attribute + r"date\b.*", r"\1string", head)
    head = re.sub(attribute + r"integer\b.*", r"\1numeric", head)
    try:
        parsed = arff.loads("".join([head.replace("\t", " "), *data]))
    except arff.ArffException as error:
        raise ValueError(f"Cannot read {source.label} as ARFF: {error}") from None
    source.unit = "data row"
    name_columns(source, [name for name, _ in parsed["attributes"]])
    if parsed["data"]:
        columns = zip(parsed["attributes"], zip(*parsed["data"], strict=True), strict=True)
        arrays = [_arff_array(declared, cells) for (_, declared), cells in columns]
        source.batches = iter([Rows(arrays, np.arange(len(parsed["data"])) + 1)])


def _arff_array(declared: str | list[str], cells: tuple[Any, ...]) -> pa.Array:
    if isinstance(declared, list):
        positions = {level: code for code, level in enumerate(declared)}
        codes = np.array([positions.get(cell, -1) for cell in cells], np.int32)
        return pa.DictionaryArray.from_arrays(without(from_numpy(codes), codes < 0), texts(declared))
    if declared == "STRING":
        return texts(cell or "" for cell in cells)
    values = np.array(cells, np.float64)
    numbers = without(from_numpy(values), np.isnan(values))
    known = values[~np.isnan(values)]
    whole = ((known == np.floor(known)) & (np.abs(known) < 2**53)).all()
    return numbers.cast(pa.int64()) if whole else numbers
