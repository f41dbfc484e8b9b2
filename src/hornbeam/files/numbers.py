"""Numbers as people write them: either decimal mark, grouped digits, signs, currencies and units."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.files.arrays import (
    among,
    distinct,
    flags,
    groups,
    literal,
    matches,
    text_bytes,
    to_numpy,
    translated,
    without,
)
from hornbeam.files.cells import Reading

PLAIN_GAPS = ["", "?", "NA"]
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_GROUPED = r"(?:[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"
_PLAIN = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?)"
_SIGN = r"[A-Z]{0,2}\p{Sc}"
# Before a number these need a space, since AUD001 is a label. The stop in "kr." may have been swapped.
_CODE = r"(?:USD|EUR|GBP|CHF|CNY|RMB|JPY|CAD|AUD|INR|(?:kr|Rs)[.,]?)"
_CURRENCY = f"(?:{_SIGN}|{_CODE}|元)"
_NUMBER = (
    rf"^(?P<open>[-+−–(]?)(?P<before>(?:{_SIGN}|{_CODE} )?) *(?P<sign>[-−(]?)"
    rf"(?P<digits>{_GROUPED}|{_PLAIN})(?P<after>(?: *(?:%|{_CURRENCY})| [\pL°][\pL/]*)?)(?P<close>[-)]?)$"
)


def read_numbers(text: pa.Array, mark: str) -> Reading:
    """Read the texts with the given decimal mark. Nulls are gaps."""
    if mark == ",":
        text = translated(text, _SWAP_MARKS)
    try:
        # A failing cast is slow, so a few cells go first.
        text[:50].cast(pa.float64())
        values = to_numpy(text.cast(pa.float64()), np.float64, np.nan)
    except pa.ArrowInvalid:
        return _read_decorated(text)
    return Reading("number", values, np.zeros(len(values), bool), _is_whole(values, text))


def _read_decorated(text: pa.Array) -> Reading:
    plain = text if text_bytes(text).isascii() else pc.utf8_normalize(text, "NFKC")
    # A spreadsheet's accounting format writes zero as a dash beside the currency sign.
    plain = pc.replace_substring_regex(plain, r"^(?:(\p{Sc}) *-|- +(\p{Sc}))$", r"\1\2 0")
    found, parts = groups(plain, _NUMBER)
    digits = pc.replace_substring_regex(parts["digits"], "[, '’]", "")
    numbers = to_numpy(digits.cast(pa.float64()), np.float64)
    signs = pc.binary_join_element_wise(parts["open"], parts["sign"], parts["close"], literal(""))
    negative = among(signs, ["-", "−", "–", "()"])
    good = negative | among(signs, ["", "+"])

    units = pc.binary_join_element_wise(parts["before"], parts["after"], literal(""))
    names, index = distinct(pc.utf8_trim(units, " .,"))
    unit = ""
    if len(names):
        # A currency sign may be left off, but 12 among percentages or kilograms could mean anything.
        money = matches(names, f"^{_CURRENCY}$")
        counts = np.bincount(index)
        usual = int(np.argmax(counts * money if money.any() else counts))
        unit = names[usual].as_py()
        good &= (index == usual) | (among(names, [""])[index] & money[usual])
    if unit == "%":
        # Shifting the exponent gives the float nearest to the fraction; dividing may miss it.
        scientific = matches(digits, "[a-zA-Z]")
        shifted = pc.binary_join_element_wise(without(digits, scientific), literal("e-2"), literal(""))
        numbers = np.where(scientific, numbers / 100, to_numpy(shifted.cast(pa.float64()), np.float64))

    values = np.full(len(text), np.nan)
    values[found] = np.where(good, np.where(negative, -numbers, numbers), np.nan)
    bad = np.isnan(values) & flags(text.is_valid())
    whole = unit != "%" and _is_whole(values, digits)
    return Reading("number", values, bad, whole, spelling={"unit": unit} if unit else {})


def _is_whole(values: np.ndarray, digits: pa.Array) -> bool:
    if (np.floor(values[:50]) < values[:50]).any() or np.isnan(values).all():
        return False
    return not text_bytes(digits.drop_null()).translate(None, b"0123456789+-")


def plain_floats(text: pa.Array) -> pa.Array:
    """Raises ArrowInvalid unless every cell is an undecorated number or one of the commonest gaps."""
    return without(text, among(text, PLAIN_GAPS)).cast(pa.float64())


def are_decimals(text: pa.Array) -> bool:
    """Whether the first cells are plain numbers, with a point that cannot be grouping thousands."""
    try:
        plain_floats(text[:500])
    except pa.ArrowInvalid:
        return False
    return bool(matches(text[:500], r"\.(\d\d?|\d{4,})$|^-?0\.\d").any())


def are_codes(text: pa.Array, reading: Reading) -> bool:
    """Whether whole numbers are really labels: they have leading zeros, or more digits than a float holds."""
    if not reading.whole:
        return False
    return bool((np.abs(reading.values) > 2**53).any() or matches(text, r"^0\d").any())
