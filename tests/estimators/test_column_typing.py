"""What fuzz/column_typing.py found in columns of Python objects."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from hornbeam import DecisionTreeClassifier

NOON = dt.datetime(2025, 3, 3, 12)
LARGE = [2**53, 2**53 + 1]


def fit(cells, **parameters):
    return DecisionTreeClassifier(**parameters).fit({"x": cells}, np.arange(len(cells)))


@pytest.mark.parametrize(
    "cells",
    [
        [NOON, "n/a"],
        [NOON, NOON.replace(tzinfo=dt.UTC)],
        [NOON, dt.timedelta(1)],
        [1, np.timedelta64(3, "h")],
    ],
    ids=["text", "zone", "duration", "number"],
)
def test_times_mixed_with_anything_else_are_refused(cells):
    with pytest.raises(ValueError, match="Column 'x' mixes"):
        fit(cells)


def test_a_date_among_datetimes_is_its_midnight():
    assert fit([NOON, NOON.date()]).predict({"x": [NOON.replace(hour=1), NOON]}).tolist() == [1, 0]


@pytest.mark.parametrize("cells", [[10**400, 1], [10**400, 0.5], [10**400, None]], ids=range(3))
def test_an_integer_beyond_float64_is_named(cells):
    with pytest.raises(ValueError, match="Column 'x' holds a number beyond"):
        fit(cells)


def test_large_integers_stay_distinct_as_levels_or_are_refused():
    model = fit(LARGE, categorical_features=["x"])
    assert model.predict({"x": LARGE}).tolist() == model.predict({"x": np.array(LARGE)}).tolist() == [0, 1]
    with pytest.raises(ValueError, match="too large to tell apart"):
        model.predict({"x": pd.array([*LARGE, None], "Int64")})


def test_a_decimal_is_one_level_whatever_is_beside_it():
    cells = ["none", Decimal("0.1"), Decimal("0.2")]
    assert fit(cells).predict({"x": cells[1:]}).tolist() == [1, 2]


def test_one_row_does_not_take_a_time_for_a_number():
    model = fit([1.0, np.nan])
    assert model.predict_one([np.datetime64("NaT", "s")]) == 1
    with pytest.raises(ValueError, match="Column 'x'"):
        model.predict_one([np.datetime64(NOON)])


def test_intervals_are_levels_in_their_own_order():
    model = fit(pd.Series(pd.interval_range(8, 11)))
    assert model.model_.schema.columns[0].levels == ("(8, 9]", "(9, 10]", "(10, 11]")


@pytest.mark.parametrize(
    "y", [pd.cut([1, 2, 8, 9], 2), pd.Series([0, 0, 1, 1], dtype=object), np.array([b"a", b"a", b"b", b"b"])]
)
def test_score_takes_the_labels_that_fit_does(y):
    model = DecisionTreeClassifier().fit({"x": [1, 2, 3, 4]}, y)
    assert model.score({"x": [1, 2, 3, 1]}, y, sample_weight=[1, 1, 1, 2]) == 0.6


@pytest.mark.parametrize("later", [["True", "007"], [" TRUE", "7"]])
def test_a_column_of_respelled_levels_gets_a_warning(later):
    with pytest.warns(UserWarning, match="where training had"):
        fit(["TRUE", "07"]).predict({"x": later})
