"""Moves between Arrow and NumPy through buffers.

Arrow's own conversions (`pa.array`, `pa.scalar`, `to_numpy`, a Python value passed to a compute function)
import pandas, which takes longer than reading a small file.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def texts(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(TEXT, len(encoded), buffers)


def literal(value: str) -> pa.Scalar:
    return texts([value])[0]


def from_numpy(values: np.ndarray) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)])


def to_numpy(array: pa.Array, dtype: Any, fill: float = 0) -> np.ndarray:
    """The values, with `fill` for nulls. They may share the array's memory."""
    if not len(array):
        return np.empty(0, dtype)
    array = pc.cast(array, pa.from_numpy_dtype(dtype), safe=False)
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    if array.null_count or not values.flags.writeable:
        values = values.copy()
    if array.null_count:
        values[flags(array.is_null())] = fill
    return values


def flags(array: pa.Array) -> np.ndarray:
    return to_numpy(array, np.uint8).view(bool)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, pattern))


def among(text: pa.Array, values: Iterable[str]) -> np.ndarray:
    return flags(pc.is_in(text, value_set=texts(values)))


def without(array: pa.Array, unwanted: np.ndarray) -> pa.Array:
    """The array with nulls in place of the unwanted cells."""
    if not unwanted.any():
        return array
    return pc.if_else(from_numpy(unwanted), pa.nulls(1, array.type)[0], array)


def as_text(array: pa.Array) -> pa.Array:
    """Cells of any plain type as text, with empty text for nulls."""
    text = array.cast(TEXT)
    return pc.coalesce(text, literal("")) if text.null_count else text


def text_bytes(text: pa.Array) -> bytes:
    """The UTF-8 of all cells, end to end."""
    if not len(text):
        return b""
    _, offsets, data = text.buffers()
    start, stop = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)[[0, -1]].tolist()
    return data[start:stop].to_pybytes() if stop > start else b""


def translated(text: pa.Array, table: bytes) -> pa.Array:
    validity, offsets, data = text.buffers()
    if data is None:
        return text
    buffers = [validity, offsets, pa.py_buffer(data.to_pybytes().translate(table))]
    return pa.Array.from_buffers(TEXT, len(text), buffers, offset=text.offset)


def sample(array: pa.Array, size: int) -> pa.Array:
    """At most `size` cells, evenly spread."""
    if len(array) <= size:
        return array
    return array.take(from_numpy(np.linspace(0, len(array) - 1, size).astype(np.int64)))


def distinct(array: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values, and each cell's position among them (-1 for null)."""
    encoded = array.dictionary_encode()
    return encoded.dictionary, to_numpy(encoded.indices, np.int32, -1)


def groups(text: pa.Array, pattern: str) -> tuple[np.ndarray, dict[str, pa.Array]]:
    """Which cells match, and the text of each named group in those that do."""
    found = pc.extract_regex(text, pattern)
    kept = found.drop_null()
    return flags(found.is_valid()), {part.name: kept.field(part.name) for part in kept.type}
