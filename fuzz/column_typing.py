"""Fuzz the typing of columns, in files and in memory: a column is either refused, or read one way always.

    python fuzz/column_typing.py -max_total_time=120

Needs atheris; the arguments are libFuzzer's. Findings are written to the current folder as crash-* files:
pass one as the argument to replay it, and make it a test.
"""

import csv
import datetime as dt
import sys
import tempfile
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import atheris
import numpy as np
import pandas as pd

# Numba cannot compile instrumented code, so only the modules that type columns are instrumented.
with atheris.instrument_imports(include=["hornbeam.data", "hornbeam.files"], exclude=["hornbeam.kernels"]):
    from hornbeam.data import conforming  # noqa: F401
    from hornbeam.files import read_batches, read_dataset

from hornbeam import DecisionTreeRegressor, load

PIECES = [
    *"0123456789.,-+/: %$€eETZ'()\"\n;_",
    *("", "00", "12", "31", "000", "2024", "1e400", "99999999999999999999", "NA", "nan", "inf", "?", "null"),
    *("2024-02-29", "0001-01-01", "9999-12-31", "03/04/2025", "12:30", "23:59:60", "+01:00", "PM", "Jan"),
    *("true", "no", "０", "−", "\u00a0", "\ufeff", "年", "月", "日", "ß", "\0"),
]
NOON = dt.datetime(2025, 3, 3, 12)
OBJECTS = [
    *(None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT"), Decimal("NaN"), True, False, np.True_),
    *(0, 1, -1, 2**53 + 1, 2**64, 10**400, 1.0, -0.0, 0.5, np.inf, np.float32(0.1), np.uint64(2**63)),
    *(Decimal("0.1"), Fraction(1, 3), 1j, "", "1", "a", "nan", "True", np.str_("b"), b"a", (1, 2), [1]),
    *(NOON, NOON.replace(tzinfo=dt.UTC), NOON.date(), NOON.time(), dt.datetime.min, dt.date.max),
    *(
        pd.Timestamp(NOON),
        np.datetime64(NOON),
        np.datetime64("2025-03"),
        dt.timedelta(1),
        pd.Timedelta(1, "s"),
    ),
    np.timedelta64(3, "h"),
]


def texts_from(source):
    """Cells that mostly share one pattern, as those of a real column do."""
    pattern = [source.PickValueInList(PIECES) for _ in range(source.ConsumeIntInRange(1, 7))]
    cells = []
    for _ in range(source.ConsumeIntInRange(1, 14)):
        pieces = list(pattern)
        pieces[source.ConsumeIntInRange(0, len(pieces) - 1)] = source.PickValueInList(PIECES)
        cells.append("".join(pieces))
    return cells


def check_file(source, path):
    """Reading the training file again, for prediction, gives the same values."""
    cells, separator = texts_from(source), source.PickValueInList([",", ";", "\t"])
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["x", "y"], *([cell, "a"] for cell in cells)])
    try:
        frame = read_dataset(path, protected=("x", "y")).frame
    except ValueError as refusal:
        assert type(refusal) is ValueError and any(
            word in str(refusal) for word in ("'x'", "'y'", path.name)
        ), cells
        return
    assert frame.n_rows == len(cells), cells
    again = [batch.frame.values(0) for batch in read_batches(path, frame.columns)]
    assert np.array_equal(np.concatenate(again), frame.values(0), equal_nan=True), cells


def check_objects(source, path):
    """A table, its rows one by one, and the saved model all give the same predictions."""
    cells = [source.PickValueInList(OBJECTS) for _ in range(source.ConsumeIntInRange(1, 4))]
    X = pd.DataFrame({"x": pd.Series(cells, dtype=object)}) if source.ConsumeBool() else {"x": cells}
    try:
        model = DecisionTreeRegressor().fit(X, np.arange(len(cells)))
    except (ValueError, TypeError) as refusal:
        assert "'x'" in str(refusal), cells
        return
    expected = model.predict(X).tolist()
    assert [model.predict_one({"x": cell}) for cell in cells] == expected, cells
    with suppress(ValueError):  # Alone, a cell may be of a kind that cannot be a level.
        assert [model.predict({"x": [cell]}).item() for cell in cells] == expected, cells
    model.to_text()
    model.save(path)
    assert load(path).predict(X).tolist() == expected, cells


def check(data, folder):
    source = atheris.FuzzedDataProvider(data)
    if source.ConsumeBool():
        check_file(source, folder / "data.csv")
    else:
        check_objects(source, folder / "model.json")


def main():
    DecisionTreeRegressor().fit([[0], [1]], [0, 1]).to_text()  # Compiles the kernels before the clock starts.
    with tempfile.TemporaryDirectory() as folder:
        arguments = [sys.argv[0], "-max_len=64", "-len_control=0", *sys.argv[1:]]
        atheris.Setup(arguments, lambda data: check(data, Path(folder)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
