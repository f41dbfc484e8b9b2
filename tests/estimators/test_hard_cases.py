"""Small inputs on which established tree libraries go wrong, put to every estimator."""

import pickle
import re
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas as pd
import pytest
from engine.problems import assert_same_tree, problem
from every_estimator import CLASSIFIERS, NAMES, REGRESSORS, answers_of, each_estimator, quick, unpruned

import hornbeam

NAN = np.nan
each_regressor = pytest.mark.parametrize("name", REGRESSORS)
each_that_learns_gaps = pytest.mark.parametrize(
    "name", [n for n in NAMES if not n.startswith(("ID3", "C45"))]
)


def table(x):
    return pd.DataFrame({"x": x})


def fit(name, x, y, weights=None, **parameters):
    return unpruned(name, **parameters).fit(table(x), y, weights)


def first_tree(fitted):
    return fitted.member(0) if hasattr(fitted, "member") else fitted


def assert_fits_exactly(fitted, x, y):
    np.testing.assert_allclose(fitted.predict(table(x)), y, atol=1e-12 * np.ptp(y))


def exported_predictions(fitted, x):
    module = {}
    exec(fitted.to_python(), module)
    rows = table(x)
    connection = duckdb.connect()
    connection.register("data", rows)
    in_sql = [row[0] for row in connection.sql(fitted.to_sql()).fetchall()]
    return [module["predict"](row) for row in rows.to_dict("records")], in_sql


@each_estimator
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([2e-9, 4e-9, 6e-9, 8e-9], [0, 0, 1, 1]),
        ([20250303, 20250304, 20250305, 20250306], [0, 1, 0, 1]),
        ([20250303.0, 20250304.0, 20250305.0, 20250306.0], [0, 1, 0, 1]),
        ([1e39, 2e39], [0, 1]),
        ([1.7e308, 1.79e308], [0, 1]),
        ([-np.inf, 0, np.inf], [0, 1, 0]),
        ([-np.inf, np.inf], [0, 1]),
        ([1.0, np.nextafter(1, 2), np.nextafter(np.nextafter(1, 2), 2)], [0, 1, 0]),
    ],
    ids=str,
)
def test_values_keep_their_precision(name, x, y):
    fitted = fit(name, x, y)
    assert_fits_exactly(fitted, x, y)
    assert first_tree(fitted).get_n_leaves() == 1 + np.count_nonzero(np.diff(y))


def test_c45_as_j48_has_no_tolerance_on_values_either():
    x, y = [2e-9, 4e-9, 6e-9, 8e-9], [0, 0, 1, 1]
    assert_fits_exactly(hornbeam.C45Classifier().fit(table(x), y), x, y)


@each_estimator
def test_datetimes_ten_seconds_apart(name):
    x, y = pd.date_range("2025-03-03 12:00", periods=4, freq="10s"), [0, 0, 1, 1]
    fitted = fit(name, x, y)
    assert_fits_exactly(fitted, x, y)
    assert re.search(r"2025-03-03[ T]12:00:1\d", first_tree(fitted).to_text())


@each_estimator
def test_a_value_at_the_threshold_goes_left(name):
    fitted = fit(name, [0.1, 0.2], [0, 1])
    threshold = first_tree(fitted).tree_.threshold[0]
    x = [np.nextafter(threshold, 0), threshold, np.nextafter(threshold, 1)]
    assert_fits_exactly(fitted, x, [0, 0, 1])
    np.testing.assert_allclose([fitted.predict_one([value]) for value in x], [0, 0, 1])
    np.testing.assert_allclose(exported_predictions(fitted, x), [[0, 0, 1]] * 2)


@each_estimator
@pytest.mark.parametrize("x", [[0.001, 0.003], [1e9 + 0.001, 1e9 + 0.003]])
def test_the_printed_cut_lies_between_the_values(name, x):
    printed = re.search(r"x (?:<=|≤) ([-+.,\de]+)", first_tree(fit(name, x, [0, 1])).to_text())[1]
    assert x[0] <= float(printed.replace(",", "")) < x[1]


@each_regressor
@pytest.mark.parametrize(("shift", "scale"), [(1e-9, 4e-9), (1e9, 1), (0, 1e-150), (0, 1e150)])
def test_shifting_or_scaling_y_changes_no_split(seed, name, shift, scale):
    assert first_tree(fit(name, [1, 2, 3, 4], shift + scale * np.array([0, 0, 1, 1]))).get_n_leaves() == 2
    data = problem(3 * seed + 1, "mixed", "squared_error")
    plain, moved = (
        first_tree(quick(name, max_depth=5).fit(data.table, y)).model_.tree
        for y in (data.y, shift + scale * data.y)
    )
    assert_same_tree(plain.questions, moved.questions)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_pruning_refuses_targets_whose_squares_are_out_of_range(scale):
    with pytest.raises(ValueError, match="Scale y"):
        hornbeam.CARTRegressor().fit(table([1, 2, 3, 4]), scale * np.array([0, 0, 1, 1]))


@each_regressor
def test_a_constant_target_gives_one_leaf_with_no_impurity(name):
    fitted = fit(name, np.arange(10), [1234.567] * 10)
    assert first_tree(fitted).tree_.impurity.tolist() == [0]
    assert fitted.predict_one([3]) == pytest.approx(1234.567, rel=1e-15)


@pytest.mark.parametrize("name", [name for name in NAMES if "Forest" not in name])
def test_the_first_column_wins_a_tie_whatever_the_seed(name):
    for random_state in range(6):
        fitted = unpruned(name, random_state=random_state, n_jobs=1 + random_state % 2)
        assert first_tree(fitted.fit([[0.0, 0.0], [1.0, 1.0]], [0, 1])).tree_.feature[0] == 0


@each_estimator
@pytest.mark.parametrize("weights", [1, 0.1, 1e300, 1e-300, [0.3, 0.1, 0.7, 0.1, 0.3]], ids=str)
def test_rounding_does_not_settle_ties(name, weights):
    fitted = fit(name, np.arange(5.0), [1, 0, 0, 0, 1], np.ones(5) * weights, max_depth=1)
    assert first_tree(fitted).tree_.threshold[0] == 0.5


@each_estimator
@pytest.mark.parametrize("setting", [unpruned, quick])
def test_whole_weights_are_repeats_and_weight_zero_is_absence(seed, name, setting):
    data = problem(seed, (700, [0, 7, -4]), "gini", weights="whole", gaps=0.05)
    # Bootstraps and folds take a weighted row whole, so there only weight 0 can be compared.
    weights = (
        np.sign(data.weights) if setting is quick and name.startswith(("CART", "Random")) else data.weights
    )
    repeats = np.repeat(np.arange(700), weights.astype(int))
    weighted = setting(name).fit(data.table, data.y, weights)
    repeated = setting(name).fit(data.table.iloc[repeats], data.y[repeats])
    np.testing.assert_allclose(answers_of(weighted, data.table), answers_of(repeated, data.table), atol=1e-9)


@each_estimator
def test_weights_that_sum_to_one(seed, name):
    data = problem(seed, "mixed", "gini", gaps=0.05)
    plain, scaled = (
        quick(name).fit(data.table, data.y, weights) for weights in (None, np.full(340, 1 / 340))
    )
    assert first_tree(scaled).get_n_leaves() > 1
    np.testing.assert_allclose(answers_of(scaled, data.table), answers_of(plain, data.table), atol=1e-9)


@each_estimator
@pytest.mark.parametrize(
    ("weights", "cause"),
    [([1, -1], "negative.*row 1"), ([NAN, 1], "NaN.*row 0"), ([0, 0], "zero"), ([1e308, 1e308], "add up")],
)
def test_bad_weights_are_named(name, weights, cause):
    with pytest.raises(ValueError, match=cause):
        fit(name, [0, 1], [0, 1], weights)


@each_that_learns_gaps
def test_being_missing_is_a_split(name):
    x, y = [3, 8, NAN, NAN], [0, 0, 1, 1]
    fitted = fit(name, x, y)
    assert_fits_exactly(fitted, [*x, 1e300, np.inf], [*y, 0, 0])
    assert "x is missing" in first_tree(fitted).to_text()


@each_that_learns_gaps
def test_the_side_that_gaps_take_is_printed_and_exported(name):
    x, conditions = [1, 2, 8, 9, NAN], []
    for y in ([0, 0, 1, 1, 0], [0, 0, 1, 1, 1]):
        fitted = fit(name, x, y)
        assert_fits_exactly(fitted, x, y)
        np.testing.assert_allclose(exported_predictions(fitted, x), [y, y], atol=1e-12)
        conditions.append(set(first_tree(fitted).rules().rule))
    assert not conditions[0] & conditions[1]


@each_estimator
@pytest.mark.parametrize("setting", [unpruned, quick])
@pytest.mark.parametrize(
    ("x", "y"),
    [([NAN] * 4, [1, 1, 1, 1]), ([None] * 4, [1, 1, 1, 1]), ([1, 2, 3], [7, 7, 7]), ([1], [7]), (["a"], [7])],
    ids=str,
)
def test_no_values_one_class_or_one_row(name, setting, x, y):
    assert_fits_exactly(setting(name).fit(table(x), y), x, y)


@each_estimator
@pytest.mark.parametrize("empty", [NAN, None, pd.Categorical([None] * 40, ["a"])], ids=type)
def test_a_column_with_no_values_is_passed_over(name, empty):
    X, y = pd.DataFrame({"empty": empty, "x": np.arange(40.0)}), np.arange(40) // 20
    assert quick(name).fit(X, y).feature_importances_.tolist() == [0, 1]


@each_estimator
def test_missing_targets_are_counted(name):
    with pytest.raises(ValueError, match=r"2 of 4 values .* are missing"):
        fit(name, [1, 2, 3, 4], [0, None, 1, NAN])


@each_estimator
def test_an_unseen_level_is_a_gap(name):
    fitted = fit(name, ["ash", "ash", "ash", "elm", "elm", None], [0, 0, 0, 1, 1, 1])
    unseen, missing = answers_of(fitted, table(["yew", None]))
    np.testing.assert_array_equal(unseen, missing)
    assert re.search("yew.*missing", str(fitted.explain({"x": "yew"})), re.DOTALL)


@each_estimator
def test_levels_and_columns_are_matched_by_name(seed, name):
    data = problem(seed, "mixed", "gini", gaps=0.05)
    X = data.table
    fitted = quick(name).fit(X, data.y)
    other = X.assign(
        c3=X.c3.cat.reorder_categories(X.c3.cat.categories[::-1]), c5=X.c5.astype(object), more="?"
    )
    np.testing.assert_array_equal(answers_of(fitted, other.iloc[:, ::-1]), answers_of(fitted, X))


@each_estimator
def test_levels_with_punctuation_and_other_scripts(name, tmp_path):
    x, y = ["it's", "a,b", "R&D <5", "纹理"], [0, 1, 0, 1]
    fit(name, x, y).save(tmp_path / "model.json")
    loaded = hornbeam.load(tmp_path / "model.json")
    assert_fits_exactly(loaded, x, y)
    np.testing.assert_allclose(exported_predictions(loaded, x), [y, y], atol=1e-12)
    first_tree(loaded).plot(tmp_path / "tree.svg")
    drawn = "".join(ElementTree.parse(tmp_path / "tree.svg").getroot().itertext())
    assert all(level in drawn for level in x)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(("n_levels", "n_classes"), [(10_000, 2), (10_000, 3), (40, 3), (1000, 1000)])
def test_many_levels_and_classes(name, n_levels, n_classes):
    codes = np.repeat(np.arange(n_levels), 3)
    x, y = pd.Categorical(codes), np.random.default_rng(0).permutation(n_levels)[codes] % n_classes
    fitted = fit(name, x, y, max_depth=2)
    assert fitted.predict_proba(table(x)).shape == (len(x), n_classes)
    assert n_classes > 3 or fitted.score(table(x), y) == 1


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_every_alpha_on_the_path_can_be_fitted(name):
    x, y = [0] * 5 + [1] * 10, [0, 0, 1, 1, 1] * 3
    for alpha in unpruned(name).cost_complexity_pruning_path(table(x), y).ccp_alphas:
        assert alpha >= 0 and fit(name, x, y, ccp_alpha=alpha).get_n_leaves() <= 2


@pytest.mark.parametrize("name", ["ID3Classifier", "C45Classifier", "CARTClassifier", "CARTRegressor"])
def test_every_alpha_in_the_table_can_be_fitted(name):
    x, y = [0] * 5 + [1] * 10, [0, 0, 1, 1, 1] * 3
    for alpha in fit(name, x, y).pruning_table().alpha:
        assert alpha >= 0 and fit(name, x, y, pruning="cost-complexity", alpha=alpha).get_n_leaves() == 1


@pytest.mark.parametrize("name", [name for name in NAMES if "Boosting" not in name])
def test_leaves_that_predict_one_class_are_kept(name):
    fitted = fit(name, [0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 0, 1])
    np.testing.assert_allclose(answers_of(fitted, table([0, 1])).reshape(2, -1)[:, -1], [0, 1 / 3])


@pytest.mark.parametrize("name", ["ID3Classifier", "C45Classifier", "CARTClassifier", "CARTRegressor"])
def test_a_subtree_that_no_validation_row_reaches_is_kept(name):
    x, y = np.arange(8.0), [0, 0, 0, 0, 0, 1, 0, 1]
    pruned = unpruned(name, pruning="reduced-error").fit(table(x), y, X_val=table([0.0]), y_val=[0])
    assert_fits_exactly(pruned, x, y)


@pytest.mark.parametrize("name", NAMES)
def test_a_very_deep_tree(name, tmp_path):
    n_rows = 5000 if name in ("DecisionTreeClassifier", "CARTRegressor") else 1200
    x, y = np.arange(n_rows, dtype=float), np.arange(n_rows) % 2
    fitted = fit(name, x, y)
    tree = first_tree(fitted)
    assert tree.get_depth() == n_rows - 1
    assert tree.to_text() and tree.decision_path(table(x[-3:])).nnz > n_rows
    fitted.save(tmp_path / "model.json")
    for copy in (pickle.loads(pickle.dumps(fitted)), hornbeam.load(tmp_path / "model.json")):
        assert_fits_exactly(copy, x, y)
    module = {}
    exec(fitted.to_python(), module)
    assert module["predict"]({"x": x[-1]}) == pytest.approx(1)
