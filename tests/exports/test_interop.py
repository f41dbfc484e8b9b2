"""Trees to and from scikit-learn, with scikit-learn as the witness."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble as their_forests
import sklearn.tree as theirs
from exports.made_up import chain, stump
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import NotFittedError

import hornbeam
from hornbeam.data.schema import Column
from hornbeam.estimators.interop import to_sklearn
from hornbeam.estimators.tree_arrays import TreeArrays
from hornbeam.kernels.routing import BLEND

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4)) * [1, 1e-3, 1e6, 1]
X[:, 3] = X[:, 3].round(1)
VALUES = X[:, 0] + X[:, 3] + RANDOM.normal(size=300)
LABELS = np.array(["a", "b", "c"])[np.digitize(VALUES, [-1, 1])]
X[RANDOM.random(X.shape) < [0.2, 0.1, 0, 0]] = np.nan

FITS = {
    "classifier": lambda: theirs.DecisionTreeClassifier(random_state=0).fit(X, LABELS),
    "best first": lambda: theirs.DecisionTreeRegressor(max_leaf_nodes=30, random_state=0).fit(X, VALUES),
    "weights": lambda: theirs.DecisionTreeClassifier(min_samples_leaf=4, random_state=0).fit(
        X, LABELS, np.resize([0.1, 0.2, 0.3], 300)
    ),
    "two labels": lambda: theirs.DecisionTreeClassifier(max_depth=5, random_state=0).fit(
        X, np.column_stack([VALUES > 0, np.digitize(VALUES, [-1, 1])])
    ),
    "two values": lambda: theirs.ExtraTreeRegressor(random_state=0).fit(
        X, np.column_stack([VALUES, -VALUES])
    ),
    "forest": lambda: their_forests.RandomForestClassifier(7, random_state=0).fit(X, LABELS),
    "extra trees": lambda: their_forests.ExtraTreesRegressor(3, max_depth=6, random_state=0).fit(X, VALUES),
}


def rows_on_the_edges(model):
    """Training rows, each moved to a threshold or to one of its float64 and float32 neighbours."""
    rows = [X]
    for tree in model.trees:
        cuts = np.flatnonzero(np.isfinite(tree.questions.threshold))
        column, at = tree.questions.column[cuts], tree.questions.threshold[cuts]
        near = [
            np.nextafter(at.astype(kind), kind(side))
            for kind in (np.float32, float)
            for side in (-1e30, 1e30)
        ]
        for values in (at, at.astype(np.float32), *near) * 10:
            moved = X[RANDOM.integers(len(X), size=len(cuts))]
            moved[np.arange(len(cuts)), column] = values
            rows.append(moved)
    return np.vstack(rows)


def assert_same_answers(one, other, rows):
    np.testing.assert_array_equal(one.predict(rows), other.predict(rows))
    if hasattr(one, "predict_proba"):
        first, second = (np.hstack(estimator.predict_proba(rows)) for estimator in (one, other))
        np.testing.assert_allclose(first, second, rtol=0, atol=2e-9)


@pytest.mark.parametrize("name", FITS)
def test_there_and_back_on_float64_input(name):
    original = FITS[name]()
    brought = hornbeam.from_sklearn(original)
    rows = rows_on_the_edges(brought.model_)
    assert_same_answers(original, brought, rows)
    assert_same_answers(original, pickle.loads(pickle.dumps(brought.to_sklearn())), rows)
    np.testing.assert_allclose(brought.feature_importances_, original.feature_importances_, atol=1e-12)


@pytest.mark.skipif(
    "categorical_features" not in theirs.DecisionTreeRegressor().get_params(),
    reason="needs scikit-learn 1.10",
)
@pytest.mark.parametrize(
    "kind", [theirs.DecisionTreeRegressor, theirs.ExtraTreeRegressor, their_forests.RandomForestRegressor]
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # From their own fit.
def test_categories_come_from_sklearn(kind):
    frame = pd.DataFrame({"x": X[:, 0], "tree": pd.Categorical(RANDOM.choice([*"zyxwvuts", None], 300))})
    original = kind(categorical_features="from_dtype", max_depth=6, random_state=0).fit(frame, VALUES)
    later = frame.assign(tree=pd.Categorical(RANDOM.choice([*"stuvwxyz", "new", None], 300)))
    assert_same_answers(original, hornbeam.from_sklearn(original), later)


def test_an_imported_tree_saves_and_loads(tmp_path):
    original = theirs.ExtraTreeClassifier(criterion="log_loss", random_state=np.random.RandomState(0)).fit(
        X, LABELS
    )
    hornbeam.from_sklearn(original).save(tmp_path / "model.json")
    assert_same_answers(original, hornbeam.load(tmp_path / "model.json"), X)


def test_from_sklearn_says_what_it_takes():
    with pytest.raises(NotFittedError):
        hornbeam.from_sklearn(theirs.DecisionTreeClassifier())
    with pytest.raises(TypeError, match="GradientBoostingRegressor"):
        hornbeam.from_sklearn(their_forests.GradientBoostingRegressor())


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("DecisionTreeClassifier", LABELS),
        ("CARTClassifier", pd.Series(pd.Categorical(LABELS, ["c", "a", "b"]))),
        ("CARTRegressor", VALUES),
        ("RandomForestRegressor", VALUES),
    ],
)
def test_to_sklearn(name, target):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(flag=VALUES + RANDOM.normal(size=300) > 0)
    fitted = getattr(hornbeam, name)().fit(frame, target)
    converted = fitted.to_sklearn()
    assert type(converted).__module__.startswith("sklearn.")
    assert_same_answers(fitted, converted, frame)


def test_a_value_at_the_threshold_still_goes_left():
    fitted = hornbeam.DecisionTreeClassifier().fit([[1.9], [3.0]], [0, 1])
    assert_same_answers(fitted, fitted.to_sklearn(), np.array([[fitted.tree_.threshold[0]], [2.4500005]]))


def test_a_tie_goes_to_the_declared_class():
    fitted = hornbeam.DecisionTreeClassifier().fit(
        [[0], [0]], pd.Series(pd.Categorical(["a", "b"], ["b", "a"]))
    )
    assert fitted.to_sklearn().predict([[0]]).tolist() == ["b"]


def test_shap_takes_the_converted_tree():
    shap = pytest.importorskip("shap")
    rows, target = load_diabetes(return_X_y=True)
    fitted = hornbeam.CARTRegressor().fit(rows, target)
    explainer = shap.TreeExplainer(fitted.to_sklearn())
    np.testing.assert_allclose(
        explainer.shap_values(rows).sum(axis=1) + explainer.expected_value, fitted.predict(rows)
    )


def test_to_sklearn_refuses_what_would_differ():
    number, category = [Column("x")], [Column("x", "category", ("a", "b", "c"))]
    refused = {
        "blends": stump(number, (0, 0.5, 1, {}), gap_branch=BLEND),
        "3 branches": stump(category, (0, np.nan, -1, {0: 0, 1: 1, 2: 2}), 3),
        "is a category": stump(category, (0, np.nan, 1, {0: 0})),
        "holds dates": stump([Column("x", "date")], (0, 0.0, 1, {})),
        "boosted": replace(stump(number, (0, 0.5, 1, {})), baseline=np.zeros(1)),
        "one float32": hornbeam.DecisionTreeClassifier().fit([[20250303], [20250304]], [0, 1]).model_,
    }
    for reason, model in refused.items():
        with pytest.raises(ValueError, match=reason):
            to_sklearn(model)


@pytest.mark.parametrize("name", ["classifier", "two labels", "two values"])
def test_tree_arrays_match_scikit_learns(name):
    original = FITS[name]()
    ours, native = pickle.loads(pickle.dumps(hornbeam.from_sklearn(original).tree_)), original.tree_
    attributes = "node_count max_depth n_leaves n_features n_outputs n_classes max_n_classes children_left"
    attributes += " children_right feature value impurity n_node_samples weighted_n_node_samples"
    for attribute in attributes.split():
        np.testing.assert_allclose(
            getattr(ours, attribute), getattr(native, attribute), atol=1e-12, err_msg=attribute
        )
    inner, rows = native.children_left >= 0, X.astype(np.float32)
    np.testing.assert_allclose(ours.threshold, native.threshold, rtol=2e-7, atol=1e-40)
    np.testing.assert_array_equal(ours.missing_go_to_left[inner], native.missing_go_to_left[inner])
    np.testing.assert_array_equal(ours.apply(rows), native.apply(rows))
    np.testing.assert_array_equal(ours.predict(rows), native.predict(rows))
    rows = np.nan_to_num(rows)  # Older versions of their decision_path ignore the side for gaps.
    np.testing.assert_array_equal(ours.decision_path(rows).toarray(), native.decision_path(rows).toarray())
    np.testing.assert_array_equal(ours.compute_node_depths(), native.compute_node_depths())
    np.testing.assert_allclose(
        ours.compute_feature_importances(False), native.compute_feature_importances(False)
    )


def test_false_is_on_the_left_whichever_branch_it_takes():
    arrays = TreeArrays(stump([Column("x", "category", (False, True))], (0, np.nan, 1, {1: 0})))
    assert (arrays.threshold[0], arrays.children_left[0], arrays.missing_go_to_left[0]) == (0.5, 2, 0)


def test_a_multiway_tree_has_no_left_and_right():
    arrays = TreeArrays(stump([Column("x", "category", (1, 2, 3))], (0, np.nan, -1, {0: 0, 1: 1, 2: 2}), 3))
    assert arrays.n_leaves == 3
    with pytest.raises(AttributeError, match="node 0 has 3 branches"):
        _ = arrays.children_left


def twins(kind):
    rows, target = (load_iris if kind == "Classifier" else load_diabetes)(return_X_y=True)
    rows = (rows[:, [0, 2]] * 1000).round() * 2
    fit = [
        getattr(home, "DecisionTree" + kind)(max_depth=3, min_samples_leaf=9) for home in (hornbeam, theirs)
    ]
    return rows, *(estimator.fit(rows, target) for estimator in fit)


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_scikit_learns_own_tools_take_the_drop_ins(kind):
    from sklearn.inspection import partial_dependence

    rows, ours, original = twins(kind)
    assert theirs.export_graphviz(ours, filled=True) == theirs.export_graphviz(original, filled=True)
    np.testing.assert_allclose(*(partial_dependence(fit, rows, [0])["average"] for fit in (ours, original)))
    figure = pytest.importorskip("matplotlib.figure")
    drawn = [theirs.plot_tree(fit, filled=True, ax=figure_axes(figure)) for fit in (ours, original)]
    assert [box.get_text() for box in drawn[0]] == [box.get_text() for box in drawn[1]]


def figure_axes(figure):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    return FigureCanvasAgg(figure.Figure()).figure.add_subplot()


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 1, "spacing": 1},
        {"decimals": 1, "show_weights": True, "feature_names": ["p", "q"], "class_names": ["a", "b", "c"]},
    ],
)
def test_export_text_is_scikit_learns(kind, options):
    _, ours, original = twins(kind)
    assert hornbeam.export_text(ours, **options) == theirs.export_text(original, **options)


def test_export_text_beyond_scikit_learn():
    from hornbeam.estimators.loading import wrap

    assert "<= 0.002\n" in hornbeam.export_text(
        hornbeam.DecisionTreeClassifier().fit([[0.001], [0.003]], [0, 1])
    )
    assert hornbeam.export_text(wrap(chain(4999)), max_depth=None, spacing=1).count("value") == 5000
    grouped = stump([Column("c", "category", tuple("pqrs"))], (0, np.nan, 2, {0: 0, 1: 1, 2: 1}), 3)
    assert hornbeam.export_text(wrap(grouped)).splitlines()[::2] == [
        "|--- c = p",
        "|--- c in {q, r}",
        "|--- c not in {p, q, r}",
    ]
