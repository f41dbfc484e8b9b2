"""Writing batches of columns as CSV that is safe to open in a spreadsheet, or as lines of JSON."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.files.arrays import as_text, from_numpy, literal, matches, text_bytes, texts, without
from hornbeam.system.writing import PathLike, replacing

_FORMULA = r"^(?:[\t\r]|[\s\pZ]*[-=+@＝＋－＠].)"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SIGNED_NUMBER = r"^ *[-+](?:\p{Sc}?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?|inf) *$"


class Coded(NamedTuple):
    """A column given as positions in `labels`; a negative one is an empty cell."""

    codes: np.ndarray
    labels: Sequence[Any] | np.ndarray


Values: TypeAlias = Coded | np.ndarray | pa.Array


def write_csv(
    path: PathLike | None, names: Sequence[str], batches: Iterable[Sequence[Values] | Mapping[str, Values]]
) -> int:
    """Write a header and the batches as UTF-8, and return the number of rows.

    A batch has a column for each name, in order or by name. With None or "-" for `path` the rows go to
    standard output; a file appears only once every batch is written.
    """
    n_rows = 0
    with opened(path) as write:
        # Held back until the first batch is ready, so that a failure to read prints nothing.
        header = _lines([_escaped(texts([name])) for name in names])
        for batch in batches:
            columns = [batch[name] for name in names] if isinstance(batch, Mapping) else batch
            cells = [_cells(column) for column in columns]
            write(header + _lines(cells))
            header = b""
            n_rows += len(cells[0])
        write(header)
    return n_rows


def write_json_lines(path: PathLike | None, names: Sequence[str], batches: Iterable[Sequence[Values]]) -> int:
    """As `write_csv`, but with a JSON object for each row."""
    n_rows = 0
    with opened(path) as write:
        for batch in batches:
            rows = [dict(zip(names, row, strict=True)) for row in zip(*map(_plain, batch), strict=True)]
            write("".join(json.dumps(row) + "\n" for row in rows).encode())
            n_rows += len(rows)
    return n_rows


def _plain(values: Values) -> list[Any]:
    if isinstance(values, Coded):
        return np.array([*np.asarray(values.labels).tolist(), None], object)[
            np.maximum(values.codes, -1)
        ].tolist()
    if isinstance(values, np.ndarray):
        return [None if isinstance(v, float) and not math.isfinite(v) else v for v in values.tolist()]
    return as_text(values).to_pylist()


@contextmanager
def opened(path: PathLike | None) -> Iterator[Callable[[bytes], object]]:
    """Yields a function that writes to the file or, for None or "-", to standard output."""
    if path is not None and path != "-":
        with replacing(path) as scratch, scratch.open("wb") as file:
            yield file.write
        return
    sys.stdout.flush()
    yield _show if sys.stdout.isatty() else sys.stdout.buffer.write
    sys.stdout.flush()


def _show(content: bytes) -> None:
    """A terminal would obey the control characters in users' text, so there they are spelt out."""
    sys.stdout.write(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], content.decode()))


def _cells(values: Values) -> pa.Array:
    if isinstance(values, Coded):
        labels = _escaped(texts([*map(str, values.labels), ""]))
        return labels.take(from_numpy(np.where(values.codes < 0, len(labels) - 1, values.codes)))
    if not isinstance(values, np.ndarray):
        return _escaped(as_text(values))
    if values.dtype.kind in "iuf":
        return as_text(without(from_numpy(values), np.isnan(values)))
    return _escaped(texts("" if value is None else str(value) for value in values.tolist()))


def _escaped(text: pa.Array) -> pa.Array:
    risky = matches(text, "(?s)" + _FORMULA)
    if risky.any():
        risky &= ~matches(text, _SIGNED_NUMBER)
        text = pc.if_else(from_numpy(risky), _join([literal("'"), text]), text)
    # Semicolons and tabs too, since some spreadsheets would start a new cell there.
    special = matches(text, '[",;\t\r\n]')
    if special.any():
        wrapped = _join([literal('"'), pc.replace_substring(text, '"', '""'), literal('"')])
        text = pc.if_else(from_numpy(special), wrapped, text)
    return text


def _lines(cells: list[pa.Array]) -> bytes:
    rows = _join(cells, ",")
    if len(cells) == 1:  # Readers skip an empty line.
        rows = pc.if_else(pc.equal(rows, literal("")), literal('""'), rows)
    return text_bytes(_join([rows, literal("\n")]))


def _join(parts: list[Any], between: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, literal(between))
