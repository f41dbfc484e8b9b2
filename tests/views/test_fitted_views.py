"""The views as users reach them: on estimators that were really fitted."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from views.rule_reader import selects

import hornbeam
from hornbeam.views.report import evidence

TREES = [
    ("DecisionTreeClassifier", {"max_depth": 5}),
    ("DecisionTreeRegressor", {"max_depth": 5}),
    ("ID3Classifier", {"max_depth": 4}),
    ("C45Classifier", {}),
    ("CARTClassifier", {"costs": {(1, 0): 5, (0, 1): 1}}),
    ("CARTClassifier", {"missing": "surrogate", "pruning": None, "max_depth": 4}),
    ("CARTRegressor", {"categorical_split": "one-vs-rest"}),
]


def gappy(seed, n_rows=200):
    random = np.random.default_rng(seed)
    a, wood = random.normal(size=n_rows), random.choice(["ash", "elm", "oak", "yew", "fir"], n_rows)
    X = pd.DataFrame({"a": a, "b": a + random.normal(size=n_rows), "wood": wood})
    y = (a + np.isin(wood, ["ash", "yew"]) + random.normal(size=n_rows) / 2 > 0.5).astype(int)
    return X.mask(random.random(X.shape) < 0.1), y


@pytest.mark.parametrize(("name", "parameters"), TREES)
def test_every_view_agrees_with_the_fitted_tree(name, parameters):
    X, y = gappy(0)
    model = getattr(hornbeam, name)(**parameters).fit(X, y)
    rules = model.rules()
    assert len(rules) == model.get_n_leaves() == model.to_text().count("→")
    pd.testing.assert_frame_equal(rules, model.rules(X, y), atol=1e-6)

    new, _ = gappy(1, 60)
    rules = model.rules(new)
    for row, prediction in zip(new.to_dict("records"), model.predict(new), strict=True):
        reason = model.explain(row)
        plain = {column: None if pd.isna(value) else value for column, value in row.items()}
        selected = {rule.leaf for rule in rules.itertuples() if selects(rule.rule, plain) != "no"}
        assert (reason.prediction, set(reason.leaves)) == (prediction, selected)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "GradientBoostingRegressor"])
def test_an_ensemble_explains_and_reports_but_offers_a_member_to_draw(name, tmp_path):
    X, y = gappy(0)
    model = getattr(hornbeam, name)(n_estimators=5).fit(X, y)
    assert model.explain(X.iloc[3]).prediction == model.predict(X)[3]
    model.report(tmp_path / "report.html", X, y)
    assert "first of 5 trees" in (tmp_path / "report.html").read_text("utf-8")
    for view in (model.plot, model.rules, model.to_dot):
        with pytest.raises(ValueError, match="member"):
            view()


def test_a_notebook_shows_a_fitted_tree_as_its_picture():
    model = hornbeam.DecisionTreeClassifier(max_depth=2)
    assert "image/svg+xml" not in model._repr_mimebundle_()
    with pytest.raises(NotFittedError):
        model.plot()
    model.fit(*gappy(0))
    assert model._repr_mimebundle_()["image/svg+xml"] == model.plot().svg
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]


def test_a_boosted_tree_says_what_its_numbers_add_to_and_claims_no_means():
    X, y = gappy(0)
    member = hornbeam.GradientBoostingClassifier(n_estimators=1).fit(X, np.array(["no", "yes"])[y]).member(0)
    assert "[0] all rows: 0 (200 rows)" in member.to_text()
    assert "added to the log-odds of yes" in member.to_text()
    assert list(member.rules()) == ["leaf", "rule", "n", "share", "prediction"]


@pytest.mark.parametrize(
    ("parameters", "axis", "has_training_curve"),
    [
        ({}, "Brier score", True),
        ({"criterion": "entropy"}, "Brier score", False),
        ({"criterion": "entropy", "alpha": 1.0}, "entropy", True),
        ({"risk": "error"}, "error rate", True),
        ({"costs": {(1, 0): 5}}, "mean cost", True),
    ],
)
def test_the_pruning_curve_names_its_one_measure(parameters, axis, has_training_curve):
    chart = evidence.pruning(hornbeam.CARTClassifier(cv=3, **parameters).fit(*gappy(0)).model_)
    assert f">{axis}</text>" in chart
    assert (">training</text>" in chart) == has_training_curve


def test_an_edge_never_excludes_a_level_that_goes_down_it():
    kinds = [f"k{i:02}" for i in range(30)]
    X = pd.DataFrame({"kind": pd.Categorical(kinds[:20] * 2, kinds)})
    model = hornbeam.DecisionTreeClassifier().fit(X, X["kind"].isin(kinds[:2]))
    assert model.to_dict() == {"kind": {"in {k00, k01}": True, "not in {k00, k01}": False}}
