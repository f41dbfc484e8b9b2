"""The working must give the textbooks' figures, and agree with the grower about each winner."""

import numpy as np
import pandas as pd
import pytest
from reference_data import ROOT, answers, load

import hornbeam
from hornbeam.learning.editing import collapse
from hornbeam.learning.learners import C45, ID3, CARTClassification, CARTRegression
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.surveying import training_rows
from hornbeam.views import working

UNPRUNED = {"pruning": None}


def table_at(model, X, y, node=0, columns=working.split_columns):
    return pd.DataFrame(columns(model, training_rows(model, X, y), node))


def example(name):
    table = hornbeam.read_table(ROOT / "examples" / f"{name}.csv")
    return table.iloc[:, :-1], table.iloc[:, -1]


def figure_from_the_working(figure, X, y):
    quantity, column = figure["quantity"], figure.get("attribute", X.columns[0])
    if quantity == "gini_value_vs_rest":
        model = CARTClassification(categorical_split="one-vs-rest", **UNPRUNED).learn(X, y)
        cuts = table_at(model, X, y, columns=working.every_cut_columns).set_index("split")
        return cuts.gini[f"{column} = {figure['value']}"]
    model = (CARTRegression(**UNPRUNED) if y.dtype == float else ID3()).learn(X, y)
    if quantity == "entropy":
        return model.tree.impurity[0]
    if quantity == "squared_error":
        cuts = table_at(model, X, y, columns=working.every_cut_columns).set_index("threshold")
        return cuts.squared_error[figure["threshold"]]
    node = 0
    if given := figure.get("given"):
        leaves = model.leaves(X[(X[list(given)] == pd.Series(given)).all(axis=1)])[:, 0]
        tree = model.tree
        node = next(n for n in tree.children(0) if n <= leaves.min() and leaves.max() < tree.end[n])
    row = table_at(model, X, y, node).set_index("column").loc[column]
    if quantity == "gain_on_known_rows":
        return row.gain / row.known_share
    if quantity == "entropy_of_known_rows":
        return row.known_entropy
    renamed = {"best_threshold": "threshold", "left_mean": "left_value", "right_mean": "right_value"}
    return row[renamed.get(quantity, quantity)]


@pytest.mark.parametrize(
    "name",
    [
        "fish",
        "weather",
        "loan",
        "lihang-example-8.2",
        "lihang-exercise-5.2",
        "watermelon-2.0",
        "watermelon-2.0-alpha",
        "watermelon-3.0",
    ],
)
def test_the_textbooks_figures_come_out(name):
    book = answers("textbook")[name]
    X, y = load(book["dataset"])
    for figure in book["figures"]:
        assert figure_from_the_working(figure, X, y) == pytest.approx(figure["exact"], abs=1e-9), figure


def test_split_table_of_the_weather_data():
    X, y = example("weather-nominal")
    table = hornbeam.ID3Classifier().fit(X, y).split_table(X, y)
    assert table.gain.round(3).tolist() == [0.247, 0.029, 0.152, 0.048]
    assert table.split[0] == "outlook = overcast | rainy | sunny"
    assert table.winner.tolist() == [True, False, False, False]
    assert not table.tied.any()


def test_ties_are_marked():
    X, y = load("watermelon-2.0")
    table = table_at(ID3().learn(X, y), X, y, node=1)
    assert table.column[table.tied].tolist() == ["根蒂", "脐部", "触感"]
    assert table.column[table.winner].tolist() == ["根蒂"]


@pytest.mark.parametrize("name", ["weather-numeric", "labor", "glass", "breast-cancer"])
@pytest.mark.parametrize(
    "learner",
    [
        C45(**UNPRUNED),
        C45(variant="textbook", **UNPRUNED),
        CARTClassification(min_samples_leaf=5, **UNPRUNED),
        CARTClassification(missing="surrogate", **UNPRUNED),
    ],
    ids=["j48", "textbook", "cart", "surrogates"],
)
def test_the_scores_explain_the_growers_choice(name, learner):
    """With a node cut back to a leaf, the table has only its own scores to name the winner by."""
    X, y = load(name)
    model = learner.learn(X, y)
    tree, rows = model.tree, training_rows(model, X, y)
    for node in np.flatnonzero(~tree.is_leaf)[:12].tolist():
        table = working.split_columns(collapse(model, node), rows, node)
        assert table["winner"].index(True) == tree.questions.column[node]


def test_j48_says_why_the_greatest_ratio_lost():
    X, y = load("weather-numeric")
    table = table_at(C45().learn(X, y), X, y).set_index("column")
    assert table.winner["outlook"]
    humidity = table.loc["humidity"]
    assert humidity.corrected_gain == pytest.approx(humidity.gain - np.log2(7) / 14)
    assert "log2(7 cuts)/14" in humidity.note and "no gain left" in humidity.note
    assert "below the average" in table.note["windy"]


def test_validation_accuracy_at_each_step_is_the_books():
    book = answers("textbook")["watermelon-2.0-pruning"]
    X, y = load("watermelon-2.0")
    X, train, held = (
        X[book["tie_order"]],
        np.array(book["train_rows"]) - 1,
        np.array(book["validation_rows"]) - 1,
    )

    def percents(method, **parameters):
        steps = Steps()
        ID3(**parameters).learn(X.iloc[train], y.iloc[train], None, X.iloc[held], y.iloc[held], steps)
        table = pd.DataFrame(working.decision_columns(steps, method))
        table[["split", "leaf"]] = (100 - 100 * table[["tree_with_split", "tree_with_leaf"]] / 7).round(1)
        return table

    after = percents("reduced-error", pruning="reduced-error").query("action == 'collapse'")
    assert after[["split", "leaf"]].values.tolist() == [[42.9, 57.1], [57.1, 71.4]]
    before = percents("pre-pruning", min_validation_gain=0.0)
    assert before[["leaf", "split"]].values.tolist() == [[42.9, 71.4], [71.4, 57.1], [71.4, 71.4]]


def test_a_link_is_cut_exactly_when_that_lowers_the_penalised_loss():
    steps = Steps()
    model = CARTClassification(alpha=3.0).learn(*example("credit-g"), steps=steps)
    table = pd.DataFrame(working.decision_columns(steps, "cost-complexity", 3.0))
    assert ((table.action == "collapse") == (table.after <= table.before + 1e-9)).all()
    assert np.allclose(table.alpha, (table.as_leaf - table.as_subtree) / (table.leaves - 1))
    assert (table.leaves - 1)[table.action == "keep"].sum() + 1 == model.tree.n_leaves
    some = pd.DataFrame(working.decision_columns(steps, "cost-complexity", 3.0, most=10))
    assert set(some.action) == {"collapse", "keep"}
    assert some.equals(table[table.node.isin(some.node)].reset_index(drop=True))


@pytest.mark.parametrize(
    ("learner", "x", "y", "reason"),
    [
        (ID3(), [0, 1, 2, 3], "aaaa", "same value"),
        (ID3(), [0, 0, 0, 0], "abab", "No column"),
        (ID3(min_gain=0.9), [0, 0, 1, 1], "aaab", "min_gain"),
        (ID3(min_samples_split=9), [0, 0, 1, 1], "aabb", "min_samples_split"),
        (C45(), [0, 1, 1], "abb", "ruled out"),
        (CARTClassification(alpha=9.0), [0, 0, 1, 1], "aabb", "α = 9"),
        (CARTClassification(), list(range(20)), "ab" * 10, "cross-validation"),
    ],
)
def test_a_single_leaf_has_its_reason(learner, x, y, reason):
    X, y = np.array(x)[:, None], list(y)
    model = learner.learn(X, y)
    assert model.tree.n_leaves == 1
    assert reason in working.why_one_leaf(model, training_rows(model, X, y))
