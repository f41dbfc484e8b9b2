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


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("name", names_in("j48"))
def test_c45_gives_j48s_tree(name, run):
    reference, (X, y) = answers(f"j48/{name}"), load(name)
    model = C45Classifier(**RUNS[run]).fit(X, y)
    assert_same_tree(model, reference["runs"][run]["tree"], reference["classes"])
    assert_same_answers(model, X, reference["runs"][run], reference["classes"])


@pytest.mark.parametrize("name", names_in("id3"))
def test_id3_gives_wekas_tree(name):
    reference, (X, y) = answers(f"id3/{name}"), load(name)
    model = ID3Classifier().fit(X, y)
    assert_same_tree(model, reference["tree"], reference["classes"])
    assert_same_answers(model, X, reference, reference["classes"])
