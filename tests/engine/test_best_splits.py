"""At every node, the grower makes the split that trying them all would make."""

import numpy as np
import pytest
from engine.brute_force import Rules, check_tree
from engine.problems import CART_TARGETS, CLASS_CRITERIA, SEVERAL_OUTPUTS, TARGETS, each, plain_tree, problem
from scipy import sparse

import hornbeam

DEPTHS = {"listed": 5, "mixed": 4, "threaded": 2, "repeated": 6}


def check_plain(data, criterion, X=None, settles_ties=True, **limits):
    fitted = plain_tree(criterion, n_jobs=2, **limits)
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
@pytest.mark.parametrize(("weights", "gaps"), [(None, 0), ("real", 0.05)])
def test_thousands_of_rows(seed, target, weights, gaps):
    data = problem(seed, "long", target[0], weights=weights, gaps=gaps, **target[1])
    if target[0] == "absolute_error":  # The reference tries every value of y as the median.
        data.y = np.round(data.y * 4)
    assert check_plain(data, target[0], max_depth=3)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("weights", [None, "real"])
def test_more_classes_than_a_small_node_holds(seed, criterion, weights):
    data = problem(seed, (300, [0, 6, 40, -4]), criterion, weights=weights, gaps=0.05, n_classes=70)
    assert check_plain(data, criterion, max_depth=5)


@each(TARGETS)
@pytest.mark.parametrize("max_features", [1, 4], ids=["sorted-in-each-node", "kept-lists"])
@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
def test_a_drawn_column_gets_its_best_split(seed, target, max_features, is_sparse):
    shape = (330, [0, 5, 0, 30, 2, 3 if is_sparse else -4])
    weights = "whole" if seed % 4 < 2 else None
    data = problem(seed, shape, target[0], weights=weights, gaps=0.03, zeros=0.6 * is_sparse, **target[1])
    fitted = plain_tree(target[0], max_features=max_features, max_depth=4, random_state=seed)
    fitted.fit(sparse.csr_array(data.X) if is_sparse else data.table, data.y, data.weights)
    rules = Rules(target[0], data.n_levels, max_depth=4, draws_columns=True)
    assert check_tree(fitted.model_, data.X, data.y, data.weights, rules)


@each({name: target for name, target in TARGETS.items() if name != "poisson"})
@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
def test_drawn_cuts_route_rows_as_counted_and_go_on_until_pure(seed, target, is_sparse):
    shape = (60, [0, 5, 3 if is_sparse else -5])
    data = problem(seed, shape, target[0], weights="whole", gaps=0.1, zeros=0.5 * is_sparse, **target[1])
    fitted = plain_tree(target[0], splitter="random", random_state=seed)
    fitted.fit(sparse.csc_array(data.X) if is_sparse else data.table, data.y, data.weights)
    rules = Rules(target[0], data.n_levels, draws_columns=True, draws_cuts=True)
    assert check_tree(fitted.model_, data.X, data.y, data.weights, rules)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("n_rows", [40, 300])
def test_values_that_differ_only_in_their_last_bits(seed, criterion, n_rows):
    data = problem(seed, (n_rows, [0, 0, 0]), criterion, gaps=0.05)
    order = np.where(np.isnan(data.X), np.nan, data.X.argsort(axis=0).argsort(axis=0))
    data.X = [1.0, -1e300, 0.0] + order * [2.0**-52, np.spacing(1e300), 5e-324]
    data.X[:3] = [[-np.inf], [np.inf], [-0.0]]
    assert check_plain(data, criterion, max_depth=5)


@each(TARGETS)
def test_kept_lists_down_to_single_rows(seed, target):
    data = problem(seed, (270, [0, 5]), target[0], gaps=0.02, **target[1])
    assert check_plain(data, target[0])


@each({name: TARGETS[name] for name in ("gini", "gini-5", "entropy", "squares")})
@pytest.mark.parametrize("weights", [None, "whole", "tenths"])
def test_small_nodes_with_many_columns_that_tie(seed, target, weights):
    rng = np.random.default_rng(seed)
    for trial in range(4):
        shape = (rng.integers(8, 70), rng.choice([0, 0, 2, 3, 9, -2, -4], rng.integers(7, 20)).tolist())
        data = problem(seed + trial, shape, target[0], weights=weights, gaps=0.1 * (trial > 1), **target[1])
        check_plain(data, target[0], min_samples_leaf=rng.choice([1, 1, 2, 4]))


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


@pytest.mark.parametrize("weights", [None, "real"])
def test_only_the_best_five_surrogates_are_kept(seed, weights):
    data = problem(seed, (400, [0, 0, 0, 9, 9, 0, 0, 0, -4]), "gini", weights=weights, gaps=0.1)
    data.X[:, 1:8] += 2 * np.nan_to_num(data.X[:, :1]).round() * [1, -1, 2, -2, 1, -1, 1]
    fitted = hornbeam.CARTClassifier(pruning=None, missing="surrogate", max_depth=3)
    model = fitted.fit(data.table, data.y, data.weights).model_
    assert np.bincount(model.tree.surrogate_node).max() == 5
    check_tree(
        model, data.X, data.y, data.weights, Rules("gini", data.n_levels, gaps="surrogate", max_depth=3)
    )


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
