"""A row that carries names is matched by them, whatever holds it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hornbeam import DecisionTreeRegressor

X = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [9.0, 8, 7, 6]})
Y = [10, 20, 30, 40]
ROWS = {
    "tuples": lambda table: list(table.itertuples(index=False)),
    "indexed tuples": lambda table: list(table.itertuples()),
    "records": lambda table: list(table.to_records(index=False)),
    "series": lambda table: [row for _, row in table.iterrows()],
}


def answers(model, rows):
    module = {}
    exec(model.to_python(), module)
    ways = model.predict_one, module["predict"], lambda row: model.explain(row).prediction
    return [model.predict(rows).tolist(), *([way(row) for row in rows] for way in ways)]


@pytest.mark.parametrize("kind", ROWS)
def test_reordered_rows(kind):
    assert answers(DecisionTreeRegressor().fit(X, Y), ROWS[kind](X[["b", "a"]])) == [Y] * 4


def test_fields_that_could_not_keep_their_names_go_by_position():
    table = X.rename(columns={"a": "credit amount"})
    assert answers(DecisionTreeRegressor().fit(table, Y), ROWS["tuples"](table)) == [Y] * 4


def test_periods_are_their_first_moments():
    table = pd.DataFrame({"month": pd.period_range("2024-01", periods=4, freq="M")})
    assert answers(DecisionTreeRegressor().fit(table, Y), table.to_dict("records")) == [Y] * 4


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_a_table_of_one_row(convert):
    assert DecisionTreeRegressor().fit(X, Y).predict_one(convert(X[["b", "a"]][1:2])) == 20
    assert DecisionTreeRegressor().fit(X.to_numpy(), Y).predict_one(convert(X[1:2])) == 20


@pytest.mark.parametrize("labels", [[0, 1], [2024, "b"]])
def test_labels_that_are_numbers(labels):
    table = X.set_axis(labels, axis=1)
    model = DecisionTreeRegressor().fit(table, Y)
    assert model.predict_one(table.iloc[1]) == model.predict_one(table.iloc[1].to_dict()) == 20


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("predict_one", pd.Series({"b": 9.0, "A": 1.0}), "Did you mean 'A'"),
        ("predict_one", X[:2], "has 2 rows"),
        ("explain", np.int64(3), "such as X.iloc"),
        ("predict", {"a": 1.0, "b": 9.0}, "For one row"),
    ],
)
def test_what_is_not_a_row_gets_a_message(method, given, message):
    with pytest.raises(ValueError, match=message):
        getattr(DecisionTreeRegressor().fit(X, Y), method)(given)
