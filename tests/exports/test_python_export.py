"""The exported module stands alone, and reads rows as the model does."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from exports.made_up import COLUMNS, random_model, stump

from hornbeam.data.schema import Column
from hornbeam.exports.python import to_python


def predictor(model):
    module = {}
    exec(to_python(model), module)
    return module["predict"]


def test_it_runs_with_no_packages(tmp_path):
    model, row = random_model(1, "blend"), dict.fromkeys(column.name for column in COLUMNS)
    script = tmp_path / "exported.py"
    script.write_text(to_python(model) + f"print(ascii(predict({row!r})))", encoding="utf-8")
    printed = subprocess.run([sys.executable, "-I", "-S", script], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == ascii(model.predict_one(row))


def test_a_small_tree_reads_as_one():
    source = to_python(stump([Column("age")], (0, 30.5, 1, {}), gap_branch=1))
    assert "    if row['age'] <= 30.5:\n        return 1  # 1.0\n    return 2  # 2.0\n" in source


@pytest.mark.parametrize(
    ("column", "question", "values"),
    [
        (Column("x"), (0, 0.1, 1, {}), [np.float32(0.1), 0.1, "0.2", np.int64(0), True, np.nan]),
        (Column("x", "category", ("a", "b")), (0, np.nan, -1, {1: 1}), [np.str_("b"), "c", np.nan]),
        (Column("x", "category", (1, 2)), (0, np.nan, -1, {1: 1}), [2.0, np.int8(2), 3]),
        (
            Column("x", "datetime"),
            (0, 1e6, 1, {}),
            [
                "1970-01-01T00:00:01.000001",
                dt.date(1970, 1, 2),
                np.datetime64(10**9 + 999, "ns"),
                pd.Timestamp(2e9),
            ],
        ),
        (
            Column("x", "datetime", timezone="Asia/Tokyo"),
            (0, 0.0, 1, {}),
            ["1970-01-01 08:00", "1970-01-01 10:00", pd.Timestamp(10**9, tz="UTC")],
        ),
        (Column("x", "time"), (0, 3600e6, 1, {}), ["01:00", dt.time(1, 0, 0, 1)]),
        (Column("x", "duration"), (0, 1e6, 1, {}), [np.timedelta64(2, "s"), pd.Timedelta("1s")]),
    ],
)
def test_values_of_any_library(column, question, values):
    model = stump([column], question)
    predict = predictor(model)
    for value in [*values, None, pd.NA, pd.NaT]:
        assert predict({"x": value}) == predict([value]) == model.predict_one({"x": value}), value


@pytest.mark.parametrize(
    ("column", "row"),
    [
        (Column("x"), {"y": 1}),
        (Column("x"), {"x": "tall"}),
        (Column("x", "category", ("1", "2")), {"x": 1}),
        (Column("x", "datetime"), {"x": dt.datetime(2020, 1, 1, tzinfo=dt.UTC)}),
        (Column("x", "date"), {"x": 5}),
    ],
)
def test_rows_that_the_model_refuses_are_refused(column, row):
    model = stump([column], (0, np.nan, 1, {0: 0}) if column.is_category else (0, 0.5, 1, {}))
    for predict in (model.predict_one, predictor(model)):
        with pytest.raises(ValueError, match="'x'"):
            predict(row)
