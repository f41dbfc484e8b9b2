"""At every node, the grower makes the split that trying them all would make."""

import os
import zlib

import numpy as np
import pytest
from engine.brute_force import Rules, check_tree
from engine.problems import CLASS_CRITERIA, problem
from scipy import sparse

import hornbeam

# Another value gives every test fresh data.
SALT = os.environ.get("HORNBEAM_TEST_SEED", "")

TARGETS = {
    "gini": ("gini", {}),
    "gini-5": ("gini", {"n_classes": 5}),
    "entropy": ("entropy", {}),
    "entropy-4": ("entropy", {"n_classes": 4}),
    "squares": ("squared_error", {}),
    "absolute": ("absolute_error", {}),
    "poisson": ("poisson", {}),
}
SEVERAL_OUTPUTS = {
    f"{name}-twice": (criterion, {**more, "n_outputs": 2}) for name, (criterion, more) in TARGETS.items()
}
CART_TARGETS = {**TARGETS, "error-3": ("error", {"n_classes": 3})}
DEPTHS = {"listed": 5, "mixed": 4, "threaded": 2, "repeated": 6}


def each(targets):
    return pytest.mark.parametrize("target", targets.values(), ids=targets)


@pytest.fixture
def seed(request):
    return zlib.crc32((request.node.name + SALT).encode())


def check_plain(data, criterion, X=None, settles_ties=True, **limits):
    kind = hornbeam.DecisionTreeClassifier if criterion in CLASS_CRITERIA else hornbeam.DecisionTreeRegressor
    fitted = kind(criterion=criterion, n_jobs=2, **limits)
    fitted.fit(data.table if X is None else X, data.y, data.weights)
    limits["max_depth"] = limits.get("max_depth") or np.inf
    rules = Rules(criterion, data.n_levels, settles_ties=settles_ties, **limits)
    return check_tree(fitted.model_, data.X, data.y, data.weights, rules)


@each(TARGETS)
@pytest.mark.parametrize("shape", ["tiny", "repeated", "listed", "mixed", "levels"])
@pytest.mark.parametrize(("weights", "gaps"), [(None, 0), ("whole", 0.15), ("tenths", 0)])
def test_plain_trees(seed, target, shape, weights, gaps):
    data = problem(seed, shape, target[0], weights=weights, gaps=gaps, **target[1])
    assert check_plain(data, target[0], max_depth=DEPTHS.get(shape))


@each(TARGETS)
def test_trees_grown_by_two_threads(seed, target):
    data = problem(seed, "threaded", target[0], gaps=0.05, **target[1])
    assert check_plain(data, target[0], max_depth=2)


@each(TARGETS)
def test_kept_lists_down_to_single_rows(seed, target):
    data = problem(seed, (270, [0, 5]), target[0], gaps=0.02, **target[1])
    assert check_plain(data, target[0])


@each(SEVERAL_OUTPUTS)
@pytest.mark.parametrize(("shape", "weights", "gaps"), [("mixed", None, 0.1), ("tiny", "real", 0)])
def test_several_outputs(seed, target, shape, weights, gaps):
    data = problem(seed, shape, target[0], weights=weights, gaps=gaps, **target[1])
    assert check_plain(data, target[0], max_depth=DEPTHS.get(shape))


@each(TARGETS)
@pytest.mark.parametrize("shape", ["repeated", "mixed"])
def test_very_uneven_weights(seed, target, shape):
    data = problem(seed, shape, target[0], weights="uneven", gaps=0.1, **target[1])
    assert check_plain(data, target[0], settles_ties=False, max_depth=3)


@each(TARGETS)
@pytest.mark.parametrize(
    "limits",
    [
        {"min_samples_leaf": 17},
        {"min_samples_split": 60, "min_samples_leaf": 4},
        {"min_weight_fraction_leaf": 0.07},
        {"min_impurity_decrease": 0.006, "max_depth": 4},
    ],
    ids=lambda limits: next(iter(limits)),
)
def test_size_limits(seed, target, limits):
    data = problem(seed, "mixed", target[0], weights="whole" if seed % 4 else None, gaps=0.1, **target[1])
    assert check_plain(data, target[0], **limits)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_ordering_many_levels_finds_the_best_subset(seed, criterion):
    data = problem(seed, (90, [-12, 3]), criterion, weights="real")
    assert check_plain(data, criterion, max_depth=3)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize(("weights", "gaps"), [(None, 0), ("real", 0.1)])
@pytest.mark.parametrize("signs", [[1, -1, 0], [0, 1, 1]], ids=["opposed", "alike"])
def test_monotonic_constraints(seed, criterion, weights, gaps, signs):
    data = problem(seed, (300, [0, 9, 30]), criterion, weights=weights, gaps=gaps)
    check_plain(data, criterion, monotonic_cst=signs, max_depth=5)


@each({**TARGETS, "squares-twice": SEVERAL_OUTPUTS["squares-twice"]})
@pytest.mark.parametrize(
    ("layout", "weights", "gaps", "leaf"),
    [("csr", None, 0, 1), ("csc", "real", 0, 3), ("csr", "whole", 0.05, 1)],
)
def test_sparse_input_with_negative_values_and_stored_zeros(seed, target, layout, weights, gaps, leaf):
    data = problem(
        seed, (90, [0, 5, 2, 9, 0, 3]), target[0], weights=weights, gaps=gaps, zeros=0.7, **target[1]
    )
    rows, columns = np.nonzero((data.X != 0) | (np.random.default_rng(seed).random(data.X.shape) < 0.1))
    X = sparse.coo_array((data.X[rows, columns], (rows, columns)), data.X.shape).asformat(layout)
    assert (X.data == 0).any() and (X.data < 0).any()
    assert check_plain(data, target[0], X, max_depth=6, min_samples_leaf=leaf)


@each(CART_TARGETS)
@pytest.mark.parametrize(
    ("categories", "gaps", "shape"),
    [
        ("one-vs-rest", "learned", "levels"),
        ("one-vs-rest", "surrogate", "levels"),
        ("subset", "surrogate", "mixed"),
        ("subset", "learned", "levels"),
    ],
)
def test_cart(seed, target, categories, gaps, shape):
    criterion, depth = target[0], DEPTHS.get(shape, 5)
    data = problem(seed, shape, criterion, weights="whole" if seed % 4 else None, gaps=0.15, **target[1])
    kind = hornbeam.CARTClassifier if criterion in CLASS_CRITERIA else hornbeam.CARTRegressor
    fitted = kind(criterion=criterion, pruning=None, categorical_split=categories, missing=gaps)
    fitted.set_params(max_depth=depth, min_samples_leaf=1)
    data.y = data.y + (criterion == "poisson")  # CART tries only cuts of the levels' order, allowed or not.
    fitted.fit(data.table, data.y, data.weights)
    rules = Rules(criterion, data.n_levels, categories, gaps, max_depth=depth)
    assert check_tree(fitted.model_, data.X, data.y, data.weights, rules)


@pytest.mark.parametrize("by_ratio", [False, True], ids=["id3", "c45"])
@pytest.mark.parametrize("shape", ["tiny", "levels", "mixed", "listed"])
@pytest.mark.parametrize(("weights", "gaps"), [(None, 0), (None, 0.2), ("whole", 0.1)])
def test_a_branch_for_each_level_and_rows_shared_out(seed, by_ratio, shape, weights, gaps):
    data = problem(seed, shape, "entropy", weights=weights, gaps=gaps, n_classes=3)
    fitted = hornbeam.C45Classifier(variant="textbook") if by_ratio else hornbeam.ID3Classifier()
    fitted.set_params(pruning=None, max_depth=4).fit(data.table, data.y, data.weights)
    rules = Rules("entropy", data.n_levels, "multiway", "shared", by_ratio, max_depth=4)
    if np.isnan(data.X[slice(None) if weights is None else data.weights > 0]).any():
        rules.min_weight_cut, rules.min_weight_split = 0.5, 1 + 1e-9
    assert check_tree(fitted.model_, data.X, data.y, data.weights, rules)


def test_the_check_refuses_a_worse_split_and_a_tie_settled_the_other_way():
    X, y = np.array([[0.0, 0], [1, 1], [2, 2], [3, 3]]), np.array([0, 0, 1, 1])
    for seen, limits in [(X * [0, 1], {}), (np.minimum(X, [1, 0]), {"max_depth": 1})]:
        model = hornbeam.DecisionTreeClassifier(**limits).fit(seen, y).model_
        with pytest.raises(AssertionError, match="node 0"):
            check_tree(model, X, y, None, Rules("gini", **limits))
