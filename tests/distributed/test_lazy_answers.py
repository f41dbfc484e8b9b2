"""Answers for a Dask collection are lazy, keep its partitions, and equal those for the table in memory."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask_tables import COLUMNS, awkward_table, lazily

import hornbeam as hb

TABLE = awkward_table(300).set_index(np.arange(300) * 2)
ENDS = [0, 120, 120, 200]


def never(*arguments, **options):
    raise AssertionError("Something was computed.")


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba", "apply"])
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_data_frame_keeps_its_partitions_and_index(method, client):
    model = hb.RandomForestClassifier(n_estimators=3, random_state=0).fit(TABLE[COLUMNS], TABLE["many"])
    with dask.config.set(scheduler=never):
        found = getattr(model, method)(lazily(TABLE, ENDS))
    parts = dask.compute(*found.to_delayed())
    assert list(map(len, parts)) == [0, 120, 0, 80, 100]
    assert [label for part in parts for label in part.index] == TABLE.index.tolist()
    np.testing.assert_array_equal(np.concatenate(parts), getattr(model, method)(TABLE))


@pytest.mark.parametrize("targets", ["two", ["two", "many"]])
def test_an_array_keeps_its_chunks(targets):
    X = TABLE[["a", "b", "skewed"]].to_numpy()
    model = hb.DecisionTreeClassifier(max_depth=3).fit(X, TABLE[targets])
    lazy = da.from_array(X, ((100, 0, 200), (2, 1)))
    for method in (model.predict, model.apply, model.predict_proba):
        with dask.config.set(scheduler=never):
            found, expected = method(lazy), method(X)
        for one, wanted in zip(found, expected, strict=True) if type(found) is list else [(found, expected)]:
            assert (one.chunks[0], one.shape) == ((100, 0, 200), wanted.shape)
            np.testing.assert_array_equal(one.compute(), wanted, strict=True)


@pytest.mark.parametrize(
    "estimator, target",
    [
        (hb.DecisionTreeClassifier(max_depth=2), "many"),
        (hb.DecisionTreeRegressor(max_depth=2), ["number", "count"]),
        (hb.GradientBoostingRegressor(n_estimators=3), "number"),
    ],
)
def test_scores_equal_scikit_learns(estimator, target):
    model, rows = estimator.fit(TABLE[COLUMNS], TABLE[target]), lazily(TABLE, ENDS)
    assert model.score(rows, rows[target]) == pytest.approx(model.score(TABLE, TABLE[target]), 1e-12)
    expected = model.score(TABLE, TABLE[target], TABLE["weight"])
    assert model.score(rows, rows[target], rows["weight"]) == pytest.approx(expected, 1e-12)


def test_a_missing_column_is_named_at_once():
    model = hb.DecisionTreeClassifier(max_depth=2).fit(TABLE[COLUMNS], TABLE["two"])
    with pytest.raises(ValueError, match="X lacks 'day'"):
        model.predict(lazily(TABLE.drop(columns="day"), ENDS))
