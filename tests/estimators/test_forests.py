import numpy as np
import pandas as pd
import pytest
from engine.brute_force import Rules, check_tree
from engine.problems import assert_same_tree, problem
from every_estimator import answers_of, quick
from sklearn import ensemble, metrics
from sklearn.datasets import make_classification, make_friedman1

import hornbeam

each_forest = pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])


def table_for(seed, name, shape="mixed", **more):
    return problem(seed, shape, "gini" if "Classifier" in name else "squared_error", gaps=0.05, **more)


def draws_of(n_rows, **parameters):
    """(trees, rows). The seed fixes the draws, and with a class for each row the roots show them."""
    shown = quick("RandomForestClassifier", max_depth=1, **parameters).fit(
        np.zeros((n_rows, 1)), np.arange(n_rows)
    )
    return np.array([tree.value[0] for tree in shown.model_.trees])


@each_forest
def test_scores_are_scikit_learns_within_seed_noise(name):
    if "Classifier" in name:
        X, y = make_classification(2500, 16, n_informative=6, n_classes=3, random_state=0)
    else:
        X, y = make_friedman1(2500, noise=1, random_state=0)

    def trials(library):
        forests = [
            getattr(library, name)(n_estimators=20, random_state=seed).fit(X[:400], y[:400])
            for seed in range(6)
        ]
        sizes = [np.mean([tree.get_n_leaves() for tree in forest]) for forest in forests]
        return np.c_[
            [f.score(X[400:], y[400:]) for f in forests], sizes, [f.feature_importances_ for f in forests]
        ]

    ours, theirs = trials(hornbeam), trials(ensemble)
    noise = np.sqrt((ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / 6)
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 4.5 * noise).all()


@each_forest
@pytest.mark.parametrize("weights", [None, "real"])
def test_each_tree_is_exact_on_its_bootstrap_and_the_forest_is_their_mean(seed, name, weights):
    data = table_for(seed, name, weights=weights)
    forest = quick(name, n_estimators=3, max_features=2, max_depth=4).fit(data.table, data.y, data.weights)
    rules = Rules(forest.criterion, data.n_levels, max_depth=4, draws_columns=True)
    for member, draws in zip(forest.estimators_, draws_of(340, n_estimators=3), strict=True):
        assert check_tree(member.model_, data.X, data.y, draws * (data.weights if weights else 1), rules)
    each_answer = [answers_of(member, data.table) for member in forest]
    np.testing.assert_allclose(answers_of(forest, data.table), np.mean(each_answer, axis=0))
    paths, starts = forest.decision_path(data.table)
    assert paths.toarray()[np.c_[:340], forest.apply(data.table) + starts[:-1]].all()


@pytest.mark.parametrize(("max_samples", "n_draws"), [(None, 200), (0.25, 50), (30, 30)])
def test_draws_are_with_replacement(max_samples, n_draws):
    draws = draws_of(200, n_estimators=60, max_samples=max_samples)
    assert (draws.sum(axis=1) == n_draws).all() and draws.any(axis=0).all()
    assert (draws == 0).mean() == pytest.approx((1 - 1 / 200) ** n_draws, abs=0.015)


def test_a_long_table_is_drawn_from_evenly():
    parts = np.arange(150_000) // 10_000
    tree = (
        quick("RandomForestClassifier", n_estimators=1).fit(np.zeros((len(parts), 1)), parts).model_.trees[0]
    )
    assert tree.weight[0] == 150_000 and tree.n_rows[0] == pytest.approx(150_000 * (1 - np.exp(-1)), rel=0.01)
    np.testing.assert_allclose(tree.value[0], 10_000, atol=450)


@each_forest
def test_out_of_bag_answers_come_from_the_trees_that_missed_the_row(seed, name):
    data = table_for(seed, name)
    forest = quick(name, n_estimators=30, oob_score=True).fit(data.table, data.y)
    is_out = draws_of(340, n_estimators=30) == 0
    each_answer = np.array([answers_of(member, data.table).T for member in forest])
    expected = np.einsum("t...r,tr->r...", each_answer, is_out / is_out.sum(axis=0))
    if "Classifier" in name:
        np.testing.assert_allclose(forest.oob_decision_function_, expected)
        assert forest.oob_score_ == np.mean((expected[:, 1] > 0.5 + 1e-9) == data.y)
    else:
        np.testing.assert_allclose(forest.oob_prediction_, expected, atol=1e-12)
        assert forest.oob_score_ == pytest.approx(metrics.r2_score(data.y, expected))
    assert not hasattr(forest.set_params(oob_score=False).fit(data.table, data.y), "oob_score_")


def test_an_out_of_bag_metric_is_given_the_labels(seed):
    data = table_for(seed, "Classifier")
    y = np.array(["no", "yes"])[data.y]

    def recall(truth, predicted):
        return metrics.recall_score(truth, predicted, pos_label="yes")

    forest = quick("RandomForestClassifier", n_estimators=30, oob_score=recall).fit(data.table, y)
    assert forest.oob_score_ == np.mean(forest.oob_decision_function_[y == "yes", 1] > 0.5 + 1e-9)


@each_forest
def test_rows_of_weight_zero_are_absent_from_the_out_of_bag_score(seed, name):
    data, is_kept = table_for(seed, name), np.arange(340) % 3 > 0
    forest = quick(name, n_estimators=30, oob_score=True)
    expected = forest.fit(data.table[is_kept], data.y[is_kept]).oob_score_
    assert forest.fit(data.table, data.y, is_kept).oob_score_ == pytest.approx(expected)


@each_forest
def test_too_few_trees_for_out_of_bag_scores_warn(seed, name):
    data = table_for(seed, name, n_outputs=2, n_classes=3)
    with pytest.warns(UserWarning, match="Raise n_estimators"):
        forest = quick(name, n_estimators=2, oob_score=True).fit(data.table, data.y)
    assert np.isfinite(forest.oob_score_)
    assert "Regressor" in name or forest.oob_decision_function_.shape == (340, 3, 2)


@each_forest
def test_a_warm_start_gives_the_forest_grown_at_once(seed, name):
    data = table_for(seed, name)
    forest = quick(name, n_estimators=2, warm_start=True).fit(data.table, data.y)
    first = forest.model_.trees[0]
    assert len(forest.set_params(n_estimators=5).fit(data.table, data.y).estimators_) == 5
    assert forest.model_.trees[0] is first
    np.testing.assert_array_equal(
        answers_of(forest, data.table), answers_of(quick(name).fit(data.table, data.y), data.table)
    )
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.fit(data.table, data.y)
    with pytest.raises(ValueError, match="n_estimators=3"):
        forest.set_params(n_estimators=3).fit(data.table, data.y)


def test_a_warm_start_on_other_rows_keeps_the_meaning_of_levels_and_classes():
    X, y = pd.DataFrame({"wood": ["ash", "elm", "yew"] * 9}), np.array(["a", "e", "y"] * 9)
    forest = quick("RandomForestClassifier", n_estimators=2, warm_start=True, bootstrap=False).fit(X, y)
    forest.set_params(n_estimators=4).fit(X[y != "a"], y[y != "a"])
    np.testing.assert_array_equal(forest.predict_proba(X[1:3]), [[0, 1, 0], [0, 0, 1]])
    forest.set_params(n_estimators=6)
    with pytest.raises(ValueError, match="cannot add a class"):
        forest.fit(X, ["a", "e", "new"] * 9)
    with pytest.raises(ValueError, match="lacks 'wood'"):
        forest.fit(X.rename(columns={"wood": "tree"}), y)


@each_forest
@pytest.mark.parametrize("n_estimators", [1, 7])
def test_a_seed_gives_one_forest_on_any_number_of_threads(seed, many_cores, name, n_estimators):
    data = table_for(seed, name, "long", weights="real")
    alone, *others = (
        quick(name, n_estimators=n_estimators, n_jobs=n_jobs).fit(data.table, data.y, data.weights)
        for n_jobs in (1, 2, 3)
    )
    for other in others:
        for pair in zip(alone.model_.trees, other.model_.trees, strict=True):
            assert_same_tree(*pair)
        np.testing.assert_array_equal(answers_of(other, data.table), answers_of(alone, data.table))


def test_balanced_subsample_balances_every_tree():
    X, y = np.arange(100.0)[:, None], np.arange(100) < 15
    forest = quick("RandomForestClassifier", class_weight="balanced_subsample").fit(X, y)
    np.testing.assert_allclose([member.tree_.value[0, 0] for member in forest], 0.5)


def test_a_bootstrap_that_draws_only_weightless_classes_is_no_error():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 0, 0, 1]
    forest = quick("RandomForestClassifier", n_estimators=20, class_weight={0: 0, 1: 1}).fit(X, y)
    assert forest.predict(X).tolist() == [1] * 6


@pytest.mark.parametrize("more", [{}, {"max_samples": 7}, {"bootstrap": False}, {"class_weight": {3: 0}}])
def test_the_samples_are_the_rows_that_the_trees_drew(more):
    weights = np.arange(12) % 5 > 0
    forest = hornbeam.RandomForestClassifier(3, **more).fit(np.zeros((12, 1)), np.arange(12), weights)
    assert len(forest.estimators_samples_) == 3
    for tree, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        assert tree.predict_proba([[0]])[0] == pytest.approx(np.bincount(rows, minlength=12) / len(rows))
