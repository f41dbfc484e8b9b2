"""An edited tree holds the counts of the rows that now reach each node, and the original is untouched."""

import numpy as np
import pandas as pd
import pytest
from reference_data import ROOT

import hornbeam


@pytest.fixture(scope="module")
def credit():
    table = hornbeam.read_table(ROOT / "examples" / "credit-g.csv")
    return table.iloc[:, :-1], table.iloc[:, -1]


def assert_counts_are_the_rows(model, X, y, weights=None):
    tree, reaches = model.model_.tree, model.decision_path(X).toarray().T.astype(float)
    weights = np.ones(len(y)) if weights is None else weights
    assert np.array_equal(tree.n_rows, reaches.sum(axis=1))
    counts = (reaches * weights) @ (np.asarray(y)[:, None] == model.classes_)
    assert np.allclose(tree.value, counts)
    assert np.allclose(tree.impurity, 1 - ((counts / counts.sum(axis=1, keepdims=True)) ** 2).sum(axis=1))


def test_collapse_changes_only_the_rows_below_the_node(credit):
    X, y = credit
    model = hornbeam.CARTClassifier(max_depth=4, pruning=None).fit(X, y)
    before, below = model.predict_proba(X), model.decision_path(X).toarray()[:, 2] > 0
    smaller = model.collapse(2)
    after = smaller.predict_proba(X)
    assert np.array_equal(after[~below], before[~below])
    assert np.allclose(after[below, 0], (y[below] == "bad").mean())
    assert np.array_equal(model.predict_proba(X), before)
    assert_counts_are_the_rows(smaller, X, y)
    assert model.collapse(0).get_n_leaves() == 1


@pytest.mark.parametrize("grow", [False, True])
@pytest.mark.parametrize(("column", "split"), [("age", 30), ("housing", ["own", "rent"]), ("job", "skilled")])
def test_set_split_asks_what_it_was_told(credit, tmp_path, column, split, grow):
    X, y = credit
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = hornbeam.CARTClassifier(max_depth=3, pruning=None).fit(X, y, weights)
    edited = model.set_split(1, column, split, X, y, weights, grow=grow)
    paths = edited.decision_path(X).toarray() > 0
    goes_left = X[column] <= split if column == "age" else X[column].isin(np.atleast_1d(split))
    assert np.array_equal(paths[:, 2], paths[:, 1] & goes_left)
    assert np.allclose(edited.predict_proba(X)[~paths[:, 1]], model.predict_proba(X)[~paths[:, 1]])
    assert edited.get_n_leaves() == (8 if grow else 6)
    assert_counts_are_the_rows(edited, X, y, weights)
    edited.save(tmp_path / "edited.json")
    assert hornbeam.load(tmp_path / "edited.json").to_text() == edited.to_text()


@pytest.mark.parametrize(
    ("estimator", "parameters", "target"),
    [
        ("CARTClassifier", {"alpha": 3.0, "shrinkage": 10}, "class"),
        ("CARTClassifier", {"pruning": None, "max_depth": 4, "costs": {("bad", "good"): 5}}, "class"),
        ("CARTClassifier", {"pruning": None, "max_depth": 4, "missing": "surrogate"}, "class"),
        ("CARTRegressor", {"pruning": None, "min_samples_leaf": 0.05}, "credit_amount"),
        ("DecisionTreeClassifier", {"max_depth": 4, "class_weight": "balanced"}, "class"),
        ("ID3Classifier", {"max_depth": 2}, "class"),
        ("C45Classifier", {"max_depth": 3, "pruning": None, "variant": "textbook"}, "class"),
    ],
)
def test_setting_the_roots_own_split_and_growing_gives_the_tree_back(credit, estimator, parameters, target):
    table = pd.concat(credit, axis=1)
    X, y = table.drop(columns=target), table[target]
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    model = getattr(hornbeam, estimator)(**parameters).fit(X, y)
    again = model.set_split(0, model.model_.tree.questions.column[0], None, X, y, grow=True)
    assert again.get_n_leaves() == model.get_n_leaves()
    assert again.model_.tree.agreement == pytest.approx(model.model_.tree.agreement)
    assert np.allclose(again.model_.estimates(X), model.model_.estimates(X))


def test_gaps_take_the_better_side_of_a_given_split():
    X, y = np.array([[1], [2], [3], [8], [9], [np.nan]]), list("aaabbb")
    edited = hornbeam.CARTClassifier(pruning=None).fit(X, y).collapse(0).set_split(0, 0, 5, X, y)
    assert edited.predict([[np.nan], [5], [5.01]]).tolist() == ["b", "a", "b"]


def test_growing_again_keeps_the_limit_on_leaves(credit):
    model = hornbeam.DecisionTreeClassifier(max_leaf_nodes=9).fit(*credit)
    assert model.set_split(0, "age", 30, *credit, grow=True).get_n_leaves() == 9


@pytest.mark.parametrize(
    ("node", "column", "split", "message"),
    [
        (99, "age", 30, "99"),
        (0, "agee", 30, "Did you mean 'age'"),
        (0, "age", 500, "one side with no rows"),
        (0, "age", "old", "needs numbers"),
        (0, "housing", "owns", "Did you mean 'own'"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(credit, node, column, split, message):
    model = hornbeam.CARTClassifier(max_depth=1, pruning=None).fit(*credit)
    with pytest.raises(ValueError, match=message):
        model.set_split(node, column, split, *credit)


def test_prune_gives_what_a_fit_at_that_alpha_gives(credit):
    X, y = credit
    model = hornbeam.CARTClassifier(alpha=4.0).fit(X, y)
    for alpha in (2.0, 9.0):
        assert model.prune(alpha).to_text() == hornbeam.CARTClassifier(alpha=alpha).fit(X, y).to_text()
    sizes = model.pruning_table().leaves
    for most in (1, 6, 40):
        pruned = model.prune(n_leaves=most)
        assert pruned.get_n_leaves() == sizes[sizes <= most].max()
        assert_counts_are_the_rows(pruned, X, y)


def test_pruning_after_an_edit_keeps_the_edit(credit):
    X, y = credit
    edited = hornbeam.CARTClassifier(alpha=4.0).fit(X, y).set_split(0, "age", 30, X, y, grow=True)
    assert "[1] age ≤ 30" in edited.prune(n_leaves=edited.get_n_leaves() - 1).to_text()
