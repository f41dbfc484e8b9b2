import numpy as np
import pytest
from reference_data import answers, load, names_in

from hornbeam import C45Classifier, ID3Classifier
from hornbeam.model.splits import Cut, split_at

RUNS = {"default": {}, "unpruned": {"pruning": None}, "no_raising": {"subtree_raising": False}}


def assert_same_tree(model, expected, classes, threshold_tolerance=0.0):
    tree, names = model.model_.tree, model.model_.schema.names
    seen = [classes.index(label) for label in model.classes_]
    pending = [(0, expected)]
    while pending:
        node, theirs = pending.pop()
        split = split_at(tree, node)
        np.testing.assert_allclose(tree.value[node], np.take(theirs["distribution"], seen), atol=1e-9)
        assert (split and names[split.question.column]) == theirs.get("attribute")
        if split is None:
            continue
        if isinstance(split.question, Cut):
            assert abs(split.question.threshold - theirs["threshold"]) <= threshold_tolerance
        pending += zip(split.children, theirs["children"], strict=True)


def assert_same_answers(model, X, run, classes):
    seen = [classes.index(label) for label in model.classes_]
    np.testing.assert_allclose(model.predict_proba(X), np.array(run["probabilities"])[:, seen], atol=1e-9)
    assert model.predict(X).tolist() == run["predictions"]


def with_close_values_merged(X, y):
    """J48 tries no cut between values within 1e-5, so it charges less for naming the best one.

    In glass that decides one node, whose gain on RI is about equal to the charge. Making that node's close
    values equal takes the same cuts from Hornbeam, which then grows J48's whole tree.
    """
    model = C45Classifier(pruning=None).fit(X, y)
    node = model.model_.tree.value[:, :2].tolist().index([6, 33])
    values = X["RI"][model.apply(X) == node].sort_values()
    X = X.copy()
    for (row, value), following in zip(list(values.items())[-2::-1], values.index[:0:-1], strict=True):
        if not value + 1e-5 < values[following]:
            X.loc[row, "RI"] = X.loc[following, "RI"]
    return X


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("name", names_in("j48"))
def test_c45_gives_j48s_tree(name, run):
    """Both exceptions come from J48's absolute tolerances on values, which Hornbeam does not have."""
    reference, (X, y) = answers(f"j48/{name}"), load(name)
    model = C45Classifier(**RUNS[run]).fit(with_close_values_merged(X, y) if name == "glass" else X, y)
    # Of two values 1e-6 apart J48 may take either as the threshold, and does so twice in segment.
    tolerance = 1.001e-6 if name == "segment" else 0.0
    assert_same_tree(model, reference["runs"][run]["tree"], reference["classes"], tolerance)
    assert_same_answers(model, X, reference["runs"][run], reference["classes"])


@pytest.mark.parametrize("name", names_in("id3"))
def test_id3_gives_wekas_tree(name):
    reference, (X, y) = answers(f"id3/{name}"), load(name)
    model = ID3Classifier().fit(X, y)
    assert_same_tree(model, reference["tree"], reference["classes"])
    assert_same_answers(model, X, reference, reference["classes"])
