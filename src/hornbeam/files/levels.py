"""Category columns: finding the levels of a training file, and matching a later file against them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.schema import Level
from hornbeam.data.table import GAP, UNSEEN
from hornbeam.files.arrays import among, as_text, distinct, from_numpy, text_bytes, texts, to_numpy, without
from hornbeam.files.cells import GAP_WORDS, SPACES, Cells
from hornbeam.files.source import listed

_TRUTH_WORDS = {"true": ("1", "t", "yes", "y"), "false": ("0", "f", "no", "n")}


def text_codes(cells: Cells) -> tuple[pa.Array, np.ndarray]:
    """A text column's distinct values in order of appearance, and each row's position among them."""
    text = without(cells.texts, among(cells.texts, cells.text_gaps))
    values, index = distinct(text)
    if not text_bytes(values).isascii():
        values, merged = distinct(texts(unicodedata.normalize("NFC", value) for value in values.to_pylist()))
        index = _recoded(index, merged)
    return values, cells.spread(index)


def sorted_levels(
    name: str, values: pa.Array, codes: np.ndarray, merge_case: bool, notices: list[str]
) -> tuple[tuple[Level, ...], np.ndarray]:
    lowered, family = distinct(pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(values, "NFKC")), ".。"))
    if len(lowered) < len(values) and merge_case:
        by_use = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
        commonest = by_use[np.unique(family[by_use], return_index=True)[1]]
        values, codes = values.take(from_numpy(commonest)), _recoded(codes, family)
    elif len(lowered) < len(values):
        twins = np.flatnonzero(family == np.argmax(np.bincount(family)))
        notices.append(
            f"In {name!r}, {listed(values[int(at)].as_py() for at in twins)} are different levels "
            "(merge_case joins them)."
        )
    order = pc.sort_indices(values)
    return tuple(values.take(order).to_pylist()), _recoded(codes, np.argsort(to_numpy(order, np.int64)))


def declared_levels(cells: Cells) -> tuple[tuple[Level, ...], np.ndarray] | None:
    """The levels and codes of a column that the file itself declares to be a category."""
    array = cells.array
    if pa.types.is_boolean(array.type):
        return (False, True), to_numpy(array, np.int32, GAP)
    if not pa.types.is_dictionary(array.type):
        return None
    written = as_text(array.dictionary)
    values, index = distinct(without(written, among(written, ["", *map(str, cells.gaps or ())])))
    return tuple(values.to_pylist()), _recoded(to_numpy(array.indices, np.int32, GAP), index)


def _recoded(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.append(new, GAP).astype(np.int32)[codes]


class Matcher:
    """Finds a model's levels in text: exactly, or else forgiving what only one level could mean."""

    def __init__(self, levels: Sequence[Level]) -> None:
        self.exact = {str(level): code for code, level in enumerate(levels)}
        self.loose: dict[str, int] = {}
        is_flag = all(str(level).lower() in _TRUTH_WORDS for level in levels)
        for code, level in enumerate(levels):
            loose = _loose(str(level))
            for key in (loose, *(_TRUTH_WORDS[loose] if is_flag else ())):
                self.loose[key] = UNSEEN if key in self.loose else code

    def codes(self, cells: Cells) -> np.ndarray:
        written, index = distinct(as_text(cells.array))
        gaps = set(cells.text_gaps)
        words = GAP_WORDS if cells.gaps is None else frozenset()

        def code(text: str) -> int:
            for form in (text, text.strip(SPACES)):
                if form in self.exact:
                    return self.exact[form]
            if form in gaps:
                return GAP
            return self.loose.get(_loose(form), GAP if form in words else UNSEEN)

        return np.array([code(text) for text in written.to_pylist()], np.int32)[index]


def number_codes(values: np.ndarray, levels: Sequence[Level]) -> np.ndarray:
    known = np.array(levels, np.float64)
    order = np.argsort(known)
    nearest = order[np.searchsorted(known, values, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[nearest] == values, nearest, np.where(np.isnan(values), GAP, UNSEEN)).astype(
        np.int32
    )


def _loose(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".。")
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", plain)
