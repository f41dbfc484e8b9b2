import numpy as np
import pytest
from reference_data import answers, load, names_in

from hornbeam import CARTClassifier, CARTRegressor
from hornbeam.model.splits import Cut, split_at


def fit_as_rpart(X, y, run):
    control = run["control"]
    settings = {
        "min_samples_split": control["minsplit"],
        "min_samples_leaf": control["minbucket"],
        "alpha": control["cp"] * run["tree"]["risk"],
        "risk": "error",
        "missing": "surrogate",
        "shrinkage": 0,
    }
    if control["method"] != "class":
        return CARTRegressor(**settings).fit(X, y)
    return CARTClassifier(criterion="gini" if control["split"] == "gini" else "entropy", **settings).fit(X, y)


def sides_in_rpart(question, theirs, schema):
    """For each of our branches, the side of rpart's split that holds it; None if the splits differ."""
    column = schema.columns[question.column]
    if column.name != theirs["attribute"]:
        return None
    if isinstance(question, Cut):
        flipped = question.below ^ (theirs["below"] == "right")
        return (flipped, 1 - flipped) if question.threshold == pytest.approx(theirs["threshold"]) else None
    groups = [{column.levels[code] for code in group} for group in question.groups]
    left, right = set(theirs["left"]), set(theirs["right"])
    return (0, 1) if groups == [left, right] else (1, 0) if groups == [right, left] else None


def differences(model, expected):
    """The rpart nodes at which the two trees part, with our node there."""
    tree, found, pending = model.model_.tree, {}, [(0, expected)]
    while pending:
        node, theirs = pending.pop()
        split = split_at(tree, node)
        sides = (
            split
            and "split" in theirs
            and sides_in_rpart(split.question, theirs["split"], model.model_.schema)
        )
        if tree.n_rows[node] != theirs["n"]:
            found[theirs["id"]] = "rows"
        elif sides:
            pending += [
                (child, theirs["children"][side]) for child, side in zip(split.children, sides, strict=True)
            ]
        elif split and "split" in theirs:
            found[theirs["id"]] = "split"
        elif split or "split" in theirs:
            found[theirs["id"]] = "pruning"
    return found


@pytest.mark.parametrize("run_name", ["default", "information"])
@pytest.mark.parametrize("name", names_in("rpart"))
def test_cart_gives_rparts_tree(name, run_name):
    runs, (X, y) = answers(f"rpart/{name}")["runs"], load(name)
    run = runs.get(run_name, runs["default"])
    model = fit_as_rpart(X, y, run)
    assert differences(model, run["tree"]) == {}
    expected = run["predictions"]
    assert model.predict(X).tolist() == (expected if y.dtype == "category" else pytest.approx(expected))
