"""Python and NumPy values as strict JSON, with their types kept (see docs/model-file.md)."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import msgspec
import numpy as np

Number = float | Literal["NaN", "Infinity", "-Infinity"]

_DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|object|U[0-9]{1,9}")
_ITEM_TYPES: dict[str, Any] = {"b": bool, "i": int, "u": int, "f": float, "U": str, "O": Any}
_MOST_PADDING = 256
_MOST_CHARACTERS = 1 << 26


def spell_number(number: float) -> Any:
    return float(number) if math.isfinite(number) else json.dumps(float(number))


def spell_numbers(array: np.ndarray) -> list[Any]:
    """A flat list, without decimal points if all are whole. NumPy reads it back exactly."""
    array = array.ravel()
    if array.dtype.kind != "f":
        return array.tolist()
    if (np.abs(array) < 2**53).all():
        whole = array.astype(np.int64)
        is_whole = (whole == array).all() and not np.signbit(array[whole == 0]).any()
        return (whole if is_whole else array).tolist()
    spelt = array.astype(object)
    spelt[np.isnan(array)], spelt[array == np.inf], spelt[array == -np.inf] = "NaN", "Infinity", "-Infinity"
    return spelt.tolist()


def spell(value: Any, within: tuple[int, ...] = ()) -> Any:
    """JSON for a value. What is not data, or contains itself, becomes None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if id(value) in within:
        return None
    within = (*within, id(value))
    if hasattr(value, "__array__") and not isinstance(value, type):
        return _spell_array(value, within)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, Real | Decimal):
        return float(value) if math.isfinite(value) else {"$float": spell_number(float(value))}
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: spell(item, within) for key, item in value.items()}
        return {"$dict": [[spell(key, within), spell(item, within)] for key, item in value.items()]}
    if not isinstance(value, list | range | tuple | set | frozenset):
        return None
    items = [spell(item, within) for item in value]
    if isinstance(value, set | frozenset):
        return {"$set": sorted(items, key=repr)}
    return {"$tuple": items} if isinstance(value, tuple) else items


def _spell_array(value: Any, within: tuple[int, ...]) -> Any:
    try:
        array, is_scalar = np.asarray(value), isinstance(value, np.generic)
    except (TypeError, ValueError):
        return None
    if array.dtype.kind == "f" and array.itemsize > 8:  # Its meaning differs between machines.
        array = array.astype(np.float64)
    elif array.dtype.kind == "T":
        array = array.astype(object)
    dtype = f"U{array.itemsize // 4}" if array.dtype.kind == "U" else array.dtype.name
    if not _DTYPES.fullmatch(dtype):
        return None
    items = array.ravel().tolist()
    if array.dtype.kind in "fO":
        items = [spell(item, within) for item in items]
    return {"$scalar": [dtype, items[0]]} if is_scalar else {"$array": [dtype, list(array.shape), items]}


def read(spelt: Any) -> Any:
    """The value that `spell` wrote. Raises ValueError, TypeError or ArithmeticError for anything else."""
    if isinstance(spelt, list):
        return [read(item) for item in spelt]
    if not isinstance(spelt, dict):
        return spelt
    if not any(key.startswith("$") for key in spelt):
        return {key: read(item) for key, item in spelt.items()}
    match list(spelt.items()):
        case [("$float", "NaN" | "Infinity" | "-Infinity" as name)]:
            return float(name)
        case [("$tuple", list(items))]:
            return tuple(read(items))
        case [("$set", list(items))]:
            return set(read(items))
        case [("$dict", list(pairs))]:
            return dict(read(pairs))
        case [("$scalar", [str(dtype), item])] if dtype != "object":
            return _read_array(dtype, [item])[0]
        case [("$array", [str(dtype), list(shape), list(items)])]:
            return _read_array(dtype, items).reshape(shape)
    raise ValueError(f"{spelt!r:.60} is not a known spelling of a value")


def _read_array(name: str, items: list[Any]) -> np.ndarray:
    if not _DTYPES.fullmatch(name):
        raise ValueError(f"{name!r:.60} is not a known dtype")
    dtype = np.dtype(name)
    items = msgspec.convert(read(items), list[_ITEM_TYPES[dtype.kind]])  # type: ignore[name-defined,valid-type]
    if dtype.kind == "U":  # NumPy pads text, so a small file could otherwise ask for any amount of memory.
        width = max(1, min(dtype.itemsize // 4, _MOST_PADDING), *map(len, items))
        if width * len(items) > _MOST_CHARACTERS:
            raise ValueError(f"an array of text needs more than {_MOST_CHARACTERS:,} characters")
        dtype = np.dtype(f"U{width}")
    with np.errstate(over="raise"):
        return np.fromiter(items, dtype, len(items))
