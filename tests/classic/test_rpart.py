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


def ties_with_rparts_choice(split, theirs, schema):
    return any(
        sides_in_rpart(split.question, rival, schema)
        and rival["improve"] == pytest.approx(theirs["split"]["improve"], rel=1e-12)
        for rival in theirs["competitors"]
    )


def has_surrogate_that_rpart_drops(split, theirs, schema):
    """rpart refuses a nominal surrogate with which fewer than two rows disagree."""
    kept = [surrogate["attribute"] for surrogate in theirs["surrogates"]]
    return any(
        not isinstance(question, Cut)
        and round((1 - agreement) * theirs["split"]["count"]) < 2
        and schema.names[question.column] not in kept
        for question, agreement in split.surrogates
    )


def differences(model, expected):
    """The rpart nodes at which the two trees part, each with the cause."""
    tree, schema, found, pending = model.model_.tree, model.model_.schema, {}, [(0, expected)]
    while pending:
        node, theirs = pending.pop()
        split = split_at(tree, node)
        if not split or "split" not in theirs:
            if split or "split" in theirs:
                found[theirs["id"]] = "unexplained size"
        elif not (sides := sides_in_rpart(split.question, theirs["split"], schema)):
            found[theirs["id"]] = (
                "tie" if ties_with_rparts_choice(split, theirs, schema) else "unexplained split"
            )
        elif tree.n_rows[split.children[0]] != theirs["children"][sides[0]]["n"]:
            is_dropped = has_surrogate_that_rpart_drops(split, theirs, schema)
            found[theirs["id"]] = "dropped surrogate" if is_dropped else "unexplained rows"
        else:
            pending += zip(split.children, (theirs["children"][side] for side in sides), strict=True)
    return found


EXCEPTIONS = {
    ("soybean", "default"): {29: "tie"},
    ("soybean", "information"): {8: "dropped surrogate", 11: "tie", 43: "tie"},
}


@pytest.mark.parametrize("run_name", ["default", "information"])
@pytest.mark.parametrize("name", names_in("rpart"))
def test_cart_gives_rparts_tree(name, run_name):
    runs, (X, y) = answers(f"rpart/{name}")["runs"], load(name)
    run, exceptions = runs.get(run_name, runs["default"]), EXCEPTIONS.get((name, run_name), {})
    model = fit_as_rpart(X, y, run)
    assert differences(model, run["tree"]) == exceptions
    # The children of rpart's node i are 2i and 2i + 1.
    is_compared = [
        not any(node >> steps in exceptions for steps in range(node.bit_length()))
        for node in run["predict_node"]
    ]
    # rpart predicts one row of soybean from another leaf than the one that it counted the row in.
    is_compared &= np.equal(run["training_node"], run["predict_node"])
    expected = np.array(run["predictions"])[is_compared].tolist()
    assert model.predict(X[is_compared]).tolist() == (
        expected if y.dtype == "category" else pytest.approx(expected)
    )
