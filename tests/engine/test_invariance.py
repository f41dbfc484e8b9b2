"""What must not change a tree: threads, pauses, the form of the table, or the order of its rows."""

import numpy as np
import pytest
from engine.problems import TARGETS, assert_same_tree, each, plain_tree, problem
from scipy import sparse
from sklearn.base import clone

import hornbeam

LARGE = (6000, [0, 7, -5, 0, 3, -40, 200, 0, -300, 2, 30])
LARGE_NUMBERS = (6000, [0, 7, 5, 0, 3, 40, 200, 0] * 5)
WAYS_TO_GROW = {
    **{name: (plain_tree(criterion), criterion, more) for name, (criterion, more) in TARGETS.items()},
    "two-outputs": (plain_tree("squared_error"), "squared_error", {"n_outputs": 2}),
    "best-first": (plain_tree("gini", max_leaf_nodes=200), "gini", {}),
    "drawn-columns": (plain_tree("gini", max_features=2, random_state=0), "gini", {"n_classes": 3}),
    "drawn-cuts": (plain_tree("squared_error", splitter="random", random_state=0), "squared_error", {}),
    "surrogates": (hornbeam.CARTClassifier(missing="surrogate", pruning=None), "gini", {}),
    "cart": (hornbeam.CARTRegressor(cv=3), "squared_error", {}),
    "id3": (hornbeam.ID3Classifier(max_depth=2), "entropy", {"n_classes": 3}),
    "c45": (hornbeam.C45Classifier(), "entropy", {"n_classes": 3}),
}


def tree_of(estimator, X, y, weights=None, **parameters):
    return clone(estimator).set_params(**parameters).fit(X, y, weights).model_.tree


@each(WAYS_TO_GROW)
@pytest.mark.parametrize(("weights", "gaps"), [(None, 0), ("real", 0.05)])
def test_any_number_of_threads(seed, many_cores, target, weights, gaps):
    data = problem(seed, LARGE, target[1], weights=weights, gaps=gaps, **target[2])
    alone = tree_of(target[0], data.table, data.y, data.weights, n_jobs=1)
    assert alone.n_leaves > 3
    for n_jobs in (2, 3):
        assert_same_tree(alone, tree_of(target[0], data.table, data.y, data.weights, n_jobs=n_jobs))


@each({name: WAYS_TO_GROW[name] for name in ("gini-5", "squares", "best-first", "surrogates", "c45")})
def test_pausing_often_and_running_out_of_room(seed, many_cores, monkeypatch, target):
    """A very large table does both, and there the calling thread only watches."""
    data = problem(seed, LARGE, target[1], gaps=0.1, **target[2])
    expected = tree_of(target[0], data.table, data.y, n_jobs=1)
    monkeypatch.setattr("hornbeam.learning.growing.memory._FIRST_STORE_BYTES", 0)
    monkeypatch.setattr("hornbeam.learning.growing.grower._CELLS_PER_CALL", 5000)
    monkeypatch.setattr("hornbeam.learning.pruning.error_based._ROWS_PER_CALL", 500)
    assert_same_tree(expected, tree_of(target[0], data.table, data.y, n_jobs=2))
    monkeypatch.setattr("hornbeam.learning.growing.grower._CELLS_TO_WATCH", 0)
    assert_same_tree(expected, tree_of(target[0], data.table, data.y, n_jobs=2))


@each({name: way for name, way in WAYS_TO_GROW.items() if name not in ("id3", "absolute")})
def test_sparse_input_gives_the_dense_tree(seed, many_cores, target):
    data = problem(seed, LARGE_NUMBERS, target[1], zeros=0.85, **target[2])
    dense = tree_of(target[0], data.X, data.y, max_depth=8)
    assert dense.n_leaves > 3
    assert_same_tree(dense, tree_of(target[0], sparse.csc_array(data.X), data.y, max_depth=8, n_jobs=2), 1e-9)


@each(TARGETS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("max_features", [3, 20])
def test_sparse_columns_drawn_at_each_node(seed, many_cores, target, splitter, max_features):
    """Small nodes look up their rows in the fuller columns, and pick them out of the emptier ones."""
    data = problem(seed, (3000, LARGE_NUMBERS[1]), target[0], weights="whole", gaps=0.02, **target[1])
    data.X[np.random.default_rng(seed).random(data.X.shape) > np.geomspace(1, 0.002, 40)] = 0
    estimator = plain_tree(
        target[0], splitter=splitter, max_features=max_features, max_depth=12, random_state=0
    )
    dense = tree_of(estimator, data.X, data.y, data.weights)
    assert dense.n_leaves > 3
    assert_same_tree(
        dense, tree_of(estimator, sparse.csr_array(data.X), data.y, data.weights, n_jobs=2), 1e-9
    )


@each(TARGETS)
def test_whole_weights_are_repeated_rows(seed, target):
    data = problem(seed, "long", target[0], weights="whole", gaps=0.05, **target[1])
    repeats = np.repeat(np.arange(len(data.y)), data.weights.astype(int))
    weighted = tree_of(plain_tree(target[0]), data.table, data.y, data.weights)
    repeated = tree_of(plain_tree(target[0]), data.table.iloc[repeats], data.y[repeats])
    assert_same_tree(weighted, repeated, 1e-9, ignoring=["n_rows"])


@each(TARGETS)
def test_the_order_of_rows(seed, target):
    data = problem(seed, "long", target[0], weights="tenths", gaps=0.05, **target[1])
    order, estimator = np.random.default_rng(seed).permutation(len(data.y)), plain_tree(target[0])
    shuffled = tree_of(estimator, data.table.iloc[order], data.y[order], data.weights[order])
    assert_same_tree(tree_of(estimator, data.table, data.y, data.weights), shuffled, 1e-9)


@pytest.mark.parametrize("dtype", ["f4", "f2", ">f8", "g", "i8", "i2", "u1", "u8"])
def test_dtypes_and_layouts(seed, dtype):
    data = problem(seed, LARGE_NUMBERS, "gini")
    X = (data.X[:, :8] * 8 + 128 * (dtype[0] == "u")).clip(0 if dtype[0] == "u" else None, 255).astype(dtype)
    estimator = plain_tree("gini", max_depth=6)
    expected = clone(estimator).fit(X.astype(float), data.y)
    for table in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]):
        table.flags.writeable = False
        assert_same_tree(expected.model_.tree, tree_of(estimator, table, data.y))
        np.testing.assert_array_equal(expected.apply(table), expected.apply(X.astype(float)))
