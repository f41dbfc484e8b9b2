"""Every figure and tree that the textbooks print, through the public API."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from reference_data import answers, load

from hornbeam import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier, measures

TREES = ["fish", "weather", "loan", "watermelon-2.0", "watermelon-3.0"]
STUMPS = ["lihang-example-8.2", "lihang-exercise-5.2"]


def example(name):
    book = answers("textbook")[name]
    return book, *load(book["dataset"])


def worked_out(figure, X, y):
    for column, level in figure.get("given", {}).items():
        X, y = X[X[column] == level], y[X[column] == level]
    column = figure.get("attribute", X.columns[0])
    x, known = X[column], X[column].notna()
    learner = CARTRegressor(pruning=None) if y.dtype == float else ID3Classifier()
    stump = learner.set_params(max_depth=1).fit(X[[column]], y)
    if x.dtype == float:
        x = x <= figure.get("threshold", stump.tree_.threshold[0])
    return {
        "entropy": lambda: measures.entropy(y),
        "gain": lambda: measures.information_gain(y, x),
        "split_info": lambda: measures.split_information(x),
        "gain_ratio": lambda: measures.gain_ratio(y, x),
        "gini_value_vs_rest": lambda: measures.gini(y, x == figure["value"]),
        "entropy_of_known_rows": lambda: measures.entropy(y[known]),
        "gain_on_known_rows": lambda: measures.information_gain(y[known], x[known]),
        "squared_error": lambda: measures.squared_error(y, x),
        "best_threshold": lambda: stump.tree_.threshold[0],
        "left_mean": lambda: stump.predict(X)[0],
        "right_mean": lambda: stump.predict(X)[-1],
    }[figure["quantity"]]()


@pytest.mark.parametrize("name", [*TREES, *STUMPS, "watermelon-2.0-alpha"])
def test_figures(name):
    book, X, y = example(name)
    for figure in book["figures"]:
        assert worked_out(figure, X, y) == pytest.approx(figure["exact"], abs=1e-12), figure


@pytest.mark.parametrize("name", [*TREES, "watermelon-2.0-alpha"])
def test_the_split_table_shows_the_figures(name):
    book, X, y = example(name)
    model = ID3Classifier().fit(X, y)
    for figure in book["figures"]:
        if figure["quantity"] in ("gain", "split_info", "gain_ratio"):
            node = 0
            for column, level in figure.get("given", {}).items():
                node = model.model_.tree.children(node)[X[column].cat.categories.get_loc(level)]
            shown = model.split_table(X, y, node).set_index("column")[figure["quantity"]]
            assert shown[figure["attribute"]] == pytest.approx(figure["exact"], abs=1e-12), figure


def nested(model):
    """`to_dict()`, with no spaces in its thresholds."""

    def respelt(node):
        if not isinstance(node, dict):
            return node
        return {key.replace(" ", "") if key[0] in "<>" else key: respelt(part) for key, part in node.items()}

    return respelt(model.to_dict())


@pytest.mark.parametrize("name", TREES)
def test_id3_grows_the_printed_tree(name):
    book, X, y = example(name)
    assert nested(ID3Classifier().fit(X, y)) == book["tree"]


@pytest.mark.parametrize(
    "model",
    [
        C45Classifier(variant="textbook", pruning=None),
        CARTClassifier(pruning=None, categorical_split="one-vs-rest"),
    ],
    ids=["gain-ratio", "gini"],
)
def test_the_loan_table_gives_one_tree_by_any_score(model):
    book, X, y = example("loan")
    assert nested(model.fit(X, y)) == book["tree"]


def test_fish_from_plain_lists():
    X = pd.DataFrame([[1, 1], [1, 1], [1, 0], [0, 1], [0, 1]], columns=["no surfacing", "flippers"])
    model = ID3Classifier().fit(X, ["yes", "yes", "no", "no", "no"])
    assert model.to_dict() == {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}
    assert model.predict_one([0, 1]) == "no"


@pytest.mark.parametrize(("min_gain", "n_leaves"), [(0.41, 3), (0.43, 1)])
def test_a_gain_below_epsilon_makes_a_leaf(min_gain, n_leaves):
    assert ID3Classifier(min_gain=min_gain).fit(*load("fish")).get_n_leaves() == n_leaves


def test_rows_with_gaps_are_shared_among_the_branches():
    book, X, y = example("watermelon-2.0-alpha")
    tree, root = ID3Classifier(max_depth=1).fit(X, y).tree_, book["root"]
    assert X.columns[tree.feature[0]] == root["attribute"]
    shares = [root["branch_shares"][level] for level in X[root["attribute"]].cat.categories]
    np.testing.assert_allclose(tree.weighted_n_node_samples[1:], [17 * float(Fraction(s)) for s in shares])


@pytest.mark.parametrize("order", ["with_tie_order", "with_column_order"])
def test_pruning_the_watermelon_tree(order):
    book, X, y = example("watermelon-2.0-pruning")
    X = X[book["tie_order"]] if order == "with_tie_order" else X
    training, held = (np.array(book[rows]) - 1 for rows in ("train_rows", "validation_rows"))
    rows, validation = (X.iloc[training], y.iloc[training]), {"X_val": X.iloc[held], "y_val": y.iloc[held]}
    models = {
        "unpruned": ID3Classifier().fit(*rows),
        "pre_pruned": ID3Classifier(min_validation_gain=0).fit(*rows, **validation),
        "post_pruned": ID3Classifier(pruning="reduced-error").fit(*rows, **validation),
    }
    for name, model in models.items():
        assert nested(model) == book[order][name]["tree"]
        assert model.score(*validation.values()) == book[order][name]["validation_correct"] / 7
    assert nested(models["unpruned"].prune(**validation)) == book[order]["post_pruned"]["tree"]
    models["single_leaf"] = models["unpruned"].collapse(0)
    for figure in book["figures"] if order == "with_tie_order" else ():
        assert 100 * models[figure["tree"]].score(*validation.values()) == pytest.approx(figure["exact"])
