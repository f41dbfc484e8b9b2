"""What cannot be fitted on a cluster is refused by name, and bad rows by partition."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_tables import COLUMNS, awkward_table, lazily
from sklearn.model_selection import KFold

import hornbeam as hb
from hornbeam.distributed import fitting

TABLE = awkward_table(200)


def unreadable():
    raise AssertionError("A refusal must come before any row is read.")


@pytest.mark.parametrize(
    "estimator, name",
    [
        (hb.CARTRegressor(criterion="absolute_error"), "absolute_error"),
        (hb.DecisionTreeRegressor(splitter="random"), "splitter"),
        (hb.CARTClassifier(missing="surrogate"), "surrogate"),
        (hb.C45Classifier(), "subtree_raising"),
        (hb.CARTRegressor(cv=KFold()), "cv"),
        (hb.RandomForestRegressor(oob_score=True), "oob_score"),
        (hb.GradientBoostingRegressor(), "GradientBoostingRegressor"),
    ],
)
def test_settings_are_refused_up_front(estimator, name):
    X = da.from_delayed(dask.delayed(unreadable)(), (4, 2), float)
    with pytest.raises(ValueError, match=f"{name}.* cannot be fitted on a Dask collection"):
        estimator.fit(X, X[:, 0])


def test_a_fit_asks_for_a_client():
    with pytest.raises(ValueError, match=r"Create a dask\.distributed\.Client"):
        hb.DecisionTreeRegressor().fit(da.ones((4, 2)), da.ones(4))


def test_j48_names_a_column_with_too_many_values(client, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_J48_VALUES", 120)
    rows = lazily(TABLE, [100])
    with pytest.raises(ValueError, match=r"variant.*'a' has more than 120"):
        hb.C45Classifier(subtree_raising=False).fit(rows[COLUMNS], rows["two"])


def test_bad_rows_are_named_with_their_partition(client):
    table = TABLE.copy()
    table.loc[153, "number"] = np.nan
    rows = lazily(table, [50, 150])
    with pytest.raises(ValueError, match=r"In partition 2: Input y contains NaN.* row 3"):
        hb.DecisionTreeRegressor().fit(rows[COLUMNS], rows["number"])


def test_tables_that_cannot_be_fitted(client):
    rows, estimator = lazily(TABLE, [100]), hb.DecisionTreeRegressor()
    X, y = rows[COLUMNS], rows["count"]
    halves = [pd.DataFrame({"x": values, "y": [1, 2]}) for values in ([1.5, 2.5], ["p", "q"])]
    mixed = dd.from_delayed(list(map(dask.delayed, halves)), verify_meta=False)
    for arguments, message in [
        ((X[y < 0], y[y < 0]), "0 sample"),
        ((X, y, 0 * y), "Every sample_weight is zero"),
        ((X, lazily(TABLE, [])["count"]), "X has 2 partitions and y has 1"),
        ((X, lazily(TABLE, [90])["count"]), "In partition .*does not match"),
        ((X, np.ones(7)), "y has 7 rows, but X has 200"),
        ((mixed[["x"]], mixed["y"]), "'x' is a number in one partition and a category in another"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.fit(*arguments)
    with pytest.raises(ValueError, match="negative"):
        hb.DecisionTreeRegressor(criterion="poisson").fit(X, y - 1)
