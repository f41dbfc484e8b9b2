"""CSV and its relatives, read in blocks as text. chardet names the encoding and DuckDB the dialect."""

from __future__ import annotations

import codecs
import csv
import io
import os
import re
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import IO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hornbeam.files.arrays import TEXT, texts, to_numpy
from hornbeam.files.layout import HEAD_ROWS, Expected, data_rows, empty_rows, find_header
from hornbeam.files.numbers import PLAIN_GAPS, are_decimals
from hornbeam.files.options import ReadOptions
from hornbeam.files.source import Rows, Source, counted
from hornbeam.system.threads import thread_count

BLOCK_CHARACTERS = 2**22
_LONGEST_CELL = 2**24
_ENCODING_BYTES = 2**20
_OTHER_TEXT = r'(?i)\s*((\[\s*)?\{\s*"[^"\n]*"\s*:|<(\?xml|!doctype|html|table)\b)'
_DECIMAL_COMMA = re.compile(r"((?:^|[;\t|])[^,;\t|\w]*\d[\d. \xa0]*),(?=\d+[^,;\t|\w]*(?:[;\t|]|$))")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    escape: str | None = None

    def records(self, text: str, first_line: int, source: Source) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line on which it starts, however many cells it has."""
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        reader = csv.reader(
            io.StringIO(text),
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=text.count(self.quote) % 2 == 1,
        )
        line = first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error:
            raise ValueError(
                f"A quotation mark on {source.place(line)} is not closed. Close it or remove it."
            ) from None


def decoded(source: Source, stream: IO[bytes], options: ReadOptions) -> TextIO:
    encoding = options.encoding
    if encoding is None:
        start = stream.read(_ENCODING_BYTES)
        stream.seek(0)
        encoding = "utf-8"
        if not start.isascii() or b"\0" in start:  # Plain ASCII is not worth loading chardet's models.
            import chardet

            encoding = chardet.detect(
                start,
                encoding_era=chardet.EncodingEra.MODERN_WEB,
                max_bytes=len(start),
                prefer_superset=True,
                exclude_encodings=["cp1250", "iso8859-2"],  # They win ties with 1252, and turn £ into Ł.
            )["encoding"]
            if encoding is None:
                raise ValueError(
                    f"{source.label} is not a CSV, Excel, Parquet or ARFF file. "
                    "If it is text, set the encoding option."
                )
            if not codecs.lookup(encoding).name.startswith("utf"):
                source.notices.append(f"Read {source.label} as {encoding} text (encoding overrides).")
    return io.TextIOWrapper(stream, encoding=encoding)


def read_delimited(source: Source, text: TextIO, options: ReadOptions, expected: Expected) -> None:
    source.unit = "line"
    block = _next_block(text).removeprefix("\ufeff")
    if re.match(_OTHER_TEXT, block) and options.separator is None:
        raise ValueError(f"{source.label} holds JSON, HTML or XML, not a table. Save it as CSV or .xlsx.")
    line, separator = 1, options.separator
    if declared := re.match(r'"?sep=([ -~\t])"?\n', block):  # Excel's own way to name the separator.
        block, line, separator = block[declared.end() :], 2, separator or declared[1]
    dialect = _dialect(list(islice(io.StringIO(block[: 2**18]), 2 * HEAD_ROWS)), separator)
    source.separator = dialect.separator
    head = list(islice(dialect.records(block, line, source), HEAD_ROWS + (options.header_row or 0)))
    lines = [start for start, _ in head]
    top = find_header(source, [cells for _, cells in head], lines, options, expected)
    if top < len(head):
        block = block.split("\n", lines[top] - line)[-1]
        source.batches = data_rows(
            source, _batches(source, dialect, block, lines[top], text, options), options
        )


def _dialect(lines: list[str], separator: str | None) -> Dialect:
    # DuckDB would take decimal commas for separators, and be led astray by titles and empty lines.
    lines = [_DECIMAL_COMMA.sub(r"\1.", line) if re.search(r"[;\t|]", line) else line for line in lines]
    uses = {mark: sum(mark in line for line in lines) for mark in separator or ",;\t|"}
    most = max(uses.values())
    possible = [mark for mark in uses if 2 * uses[mark] >= most]
    sample = "".join(line for line in lines if any(mark in line for mark in possible))
    if not sample or (len(possible) == 1 and not re.search(r"""\\"|(^|[,;\t|])'""", sample, re.M)):
        return Dialect(possible[0])  # Nothing to choose, and starting DuckDB doubles a small file's cost.
    import duckdb

    separator = possible[0] if len(possible) == 1 else None
    settings = "all_varchar=true, ignore_errors=true, comment=''"
    if separator:
        settings += f", delim=chr({ord(separator)})"
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "sample.csv")
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.write(sample)
        path = path.replace("'", "''")
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
            try:
                query = f"SELECT Delimiter, Quote, Escape FROM sniff_csv('{path}', {settings})"
                [(found, quote, escape)] = connection.execute(query).fetchall()
            except duckdb.Error:
                raise ValueError("The file's separator is not clear. Set the separator option.") from None
    # Apostrophes that happen to open one cell and close a later one would swallow the rows between.
    is_single = quote == "'" and not any(line.replace("\\'", "").count("'") % 2 for line in lines[:-1])
    return Dialect(found, "'" if is_single else '"', "\\" if escape == "\\" else None)


def _next_block(text: TextIO, quote: str = '"') -> str:
    """Whole lines, extended so as not to end inside a quoted cell."""
    parts = [text.read(BLOCK_CHARACTERS), text.readline()]
    n_quotes = sum(part.count(quote) for part in parts if quote in part)
    extra = 0
    while n_quotes % 2 and extra < _LONGEST_CELL and (more := text.readline()):
        parts.append(more)
        n_quotes += more.count(quote)
        extra += len(more)
    return "".join(parts)


def _batches(
    source: Source, dialect: Dialect, block: str, line: int, text: TextIO, options: ReadOptions
) -> Iterator[Rows]:
    """The first block as text, which shows the columns that can skip that step; the rest on threads."""
    short: list[int] = []

    def parse(block: str, line: int, decimals: Sequence[str]) -> Rows:
        rows = _even_rows(source, dialect, block, line, decimals) if decimals else None
        if rows is None or empty_rows(rows).any():  # Parsed, a row of NA looks empty too.
            rows = _even_rows(source, dialect, block, line, ())
        return rows or _uneven_rows(source, dialect, block, line, short)

    first = parse(block, line, ())
    yield first
    line += block.count("\n")
    decimals: list[str] | None = None
    waiting: deque[Future[Rows]] = deque()
    n_threads = min(8, thread_count(None))
    with ThreadPoolExecutor(n_threads) as pool:
        while block := _next_block(text, dialect.quote):
            if decimals is None:
                usual = options.gaps is None and options.decimal != "," and not options.date_format
                columns = zip(source.names, first.arrays, strict=True) if usual else ()
                decimals = [
                    name for name, cells in columns if name not in source.verbatim and are_decimals(cells)
                ]
            waiting.append(pool.submit(parse, block, line, decimals))
            line += block.count("\n")
            if len(waiting) > n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    if short:
        source.notices.append(
            f"Filled the end of {counted(len(short), 'short row')} with gaps, "
            f"starting at {source.place(min(short))}."
        )


def _even_rows(
    source: Source, dialect: Dialect, block: str, line: int, decimals: Sequence[str]
) -> Rows | None:
    """The block as Arrow reads it; None if a decimal is not plain, or the rows need evening out."""
    quotes = dialect.quote in block
    if quotes and (block.count(dialect.quote) % 2 or f"{dialect.separator} {dialect.quote}" in block):
        return None
    if dialect.separator == " ":
        return None
    data = block.encode()
    types = dict.fromkeys(source.names, TEXT) | dict.fromkeys(decimals, pa.float64())
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=source.names, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote,
                escape_char=dialect.escape or False,
                newlines_in_values=quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=PLAIN_GAPS, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    arrays = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
    lines = line + np.arange(table.num_rows)
    if quotes and block.count("\n", 0, -1) >= table.num_rows:
        breaks = [pc.count_substring(array, "\n") for array in arrays if array.type == TEXT]
        inner = np.sum([to_numpy(counts, np.int64) for counts in breaks], axis=0)
        lines += np.cumsum(inner) - inner
    return Rows(arrays, lines)


def _uneven_rows(source: Source, dialect: Dialect, block: str, line: int, short: list[int]) -> Rows:
    width = len(source.names)
    lines, rows = [], []
    for start, cells in dialect.records(block, line, source):
        if "".join(cells[width:]).strip():
            raise ValueError(
                f"There are {len(cells)} cells on {source.place(start)}, but the table has "
                f"{counted(width, 'column')}. Put quotation marks round a cell that contains "
                f"{dialect.separator!r}, or set the separator or header_row option."
            )
        if len(cells) < width and "".join(cells).strip():
            short.append(start)
        lines.append(start)
        rows.append(cells[:width] + [""] * (width - len(cells)))
    return Rows([texts(column) for column in zip(*rows, strict=True)], np.array(lines))
