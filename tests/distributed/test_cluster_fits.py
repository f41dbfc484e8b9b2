"""A fit on a cluster gives the model that a fit in memory gives."""

import logging
import os
import signal

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from dask_tables import COLUMNS, assert_same_models, awkward_table, lazily
from sklearn.base import clone

from hornbeam import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from hornbeam.system import progress

pytestmark = pytest.mark.usefixtures("client")
TABLE = awkward_table()
RISING = {"a": 1, "b": -1, "skewed": 1}


def check(estimator, target, weight=None, ends=(500, 500), table=TABLE, columns=COLUMNS):
    def fitted(rows):
        return clone(estimator).fit(rows[columns], rows[target], weight and rows[weight]).model_

    expected = fitted(table)
    assert all(tree.n_nodes > 1 for tree in expected.trees)
    assert_same_models(fitted(lazily(table, ends)), expected)


CASES = {
    "gini": (DecisionTreeClassifier(), "two"),
    "entropy": (DecisionTreeClassifier(criterion="entropy", class_weight="balanced"), "many", "weight"),
    "squares": (DecisionTreeRegressor(min_samples_leaf=40), "number", "weight"),
    "poisson": (DecisionTreeRegressor(criterion="poisson", max_depth=5), "count"),
    "two targets": (DecisionTreeRegressor(max_depth=4), ["number", "count"]),
    "two labels": (DecisionTreeClassifier(max_depth=4), ["two", "many"]),
    "shares": (
        DecisionTreeRegressor(min_weight_fraction_leaf=0.02, min_impurity_decrease=0.004),
        "number",
        "weight",
    ),
    "best first": (DecisionTreeClassifier(max_leaf_nodes=9), "many"),
    "drawn columns": (DecisionTreeClassifier(max_features=2, random_state=1, max_depth=6), "two"),
    "monotonic": (DecisionTreeRegressor(monotonic_cst=RISING, max_depth=6), "number"),
    "monotonic classes": (DecisionTreeClassifier(monotonic_cst=RISING, max_depth=6), "two"),
    "errors": (CARTClassifier(criterion="error", pruning=None, max_depth=4), "many"),
    "one level": (CARTClassifier(categorical_split="one-vs-rest", alpha=2.0, max_depth=4), "many"),
    "id3": (ID3Classifier(max_depth=5), "many", "weight"),
    "textbook": (C45Classifier(variant="textbook", pruning=None, max_depth=5), "two"),
    "j48": (C45Classifier(subtree_raising=False, max_depth=6), "many"),
}


@pytest.mark.parametrize("name", CASES)
def test_each_setting_gives_the_tree_grown_in_memory(name, few_bins):
    check(*CASES[name])


SAMPLED = {
    "folds": (CARTClassifier(cv=3), "many", "weight"),
    "folds of numbers": (CARTRegressor(cv=2, alpha="1se"), "number"),
    "costs": (CARTClassifier(cv=2, costs={("yes", "no"): 4}), "two"),
    "held out": (CARTClassifier(pruning="reduced-error"), "many"),
    "forest": (
        RandomForestClassifier(n_estimators=2, class_weight="balanced_subsample", random_state=0),
        "many",
    ),
    "forest of numbers": (
        RandomForestRegressor(n_estimators=2, max_samples=0.9, random_state=0),
        "number",
        "weight",
    ),
}


@pytest.mark.parametrize("name", SAMPLED)
def test_folds_and_bootstraps_are_those_drawn_in_memory(name):
    with dask.config.set({"hornbeam.task-memory": "130kB"}):
        check(*SAMPLED[name])


@pytest.mark.parametrize("ends", [(), (0, 1, 1, 700, 1200), tuple(range(100, 1200, 110))], ids=len)
def test_the_partitioning_changes_nothing(ends):
    check(DecisionTreeClassifier(max_depth=3), "many", ends=ends)


def test_the_top_is_summed_and_the_rest_finished_on_workers(caplog):
    with caplog.at_level(logging.DEBUG, "hornbeam.distributed"):
        check(DecisionTreeRegressor(), "number")
    messages = [record.message for record in caplog.records if record.name == "hornbeam.distributed"]
    assert messages[:2] == ["Depth 0: summed 1 nodes", "Depth 1: summed 2 nodes"]
    assert messages[-1].startswith("Finished")


def test_a_table_that_fits_one_task_is_grown_there():
    with dask.config.set({"hornbeam.task-memory": None}):
        check(DecisionTreeClassifier(max_leaf_nodes=30), "many")


def test_a_partition_may_lack_values_or_weight():
    table = TABLE.astype({"colour": object})
    table.loc[:99, "colour"], table.loc[:99, "a"], table.loc[100:199, "weight"] = None, np.nan, 0.0
    check(CARTClassifier(cv=2, max_depth=2), "two", "weight", (100, 200), table)


def test_whole_numbers_become_levels_across_partitions():
    table = TABLE.assign(b=TABLE["b"].astype(int) // 8).sort_values("b", ascending=False)
    check(ID3Classifier(max_depth=2), "two", ends=(100, 600), table=table, columns=["b", "colour"])


def test_declared_orders_are_united_in_order_of_appearance():
    halves = [
        pd.DataFrame({name: pd.Categorical(values, list(dict.fromkeys(values))) for name in "xy"})
        for values in (["q", "m"] * 200, ["z", "a", "m"] * 100)
    ]
    rows = dask.dataframe.from_delayed(list(map(dask.delayed, halves)), verify_meta=False)
    model = DecisionTreeClassifier().fit(rows[["x"]], rows["y"]).model_
    whole = rows.compute()
    assert model.schema.columns[0].levels == ("q", "m", "z", "a")
    assert_same_models(model, DecisionTreeClassifier().fit(whole[["x"]], whole["y"]).model_)


@pytest.mark.parametrize("offset, scale", [(1e6, 1.0), (0.0, 1e-200)])
def test_arrays_with_no_signal_and_extreme_targets(offset, scale, few_bins):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(900, 3)).astype(np.float32), offset + scale * rng.normal(size=900)
    weights, estimator = rng.integers(0, 3, 900), DecisionTreeRegressor(max_depth=2)
    found = clone(estimator).fit(da.from_array(X, (400, 2)), da.from_array(y, 250), weights)
    assert_same_models(found.model_, estimator.fit(X, y, weights).model_)


def test_validation_rows_may_be_lazy_or_not():
    estimator, held = CARTClassifier(pruning="reduced-error", max_depth=3), awkward_table(300, seed=1)
    held.loc[:5, "many"] = "unseen"

    def fitted(rows, others):
        return clone(estimator).fit(rows[COLUMNS], rows["many"], X_val=others[COLUMNS], y_val=others["many"])

    for others in (held, lazily(held, [0, 100])):
        assert_same_models(fitted(lazily(TABLE, [600]), others).model_, fitted(TABLE, held).model_)


def test_a_killed_worker_changes_nothing(client):
    rows, estimator = lazily(TABLE, [200, 400, 600, 800, 1000]), DecisionTreeRegressor(max_depth=5)
    calm = clone(estimator).fit(rows[COLUMNS], rows["number"]).model_.tree
    pids, n_levels, killed = client.run(os.getpid), iter(range(100)), []

    def kill_at_second_level(task, done, total):
        if task.startswith("Summing") and next(n_levels) == 1:
            held = client.has_what()
            address = max(held, key=lambda worker: sum(str(key).startswith("encode") for key in held[worker]))
            os.kill(pids[address], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            killed.extend(held[address])

    with progress.listening(kill_at_second_level):
        model = clone(estimator).fit(rows[COLUMNS], rows["number"]).model_
    client.wait_for_workers(2, timeout=60)
    assert killed
    assert_same_models(model, estimator.fit(TABLE[COLUMNS], TABLE["number"]).model_)
    np.testing.assert_array_equal(model.tree.value, calm.value)
    np.testing.assert_array_equal(model.tree.impurity, calm.impurity)
