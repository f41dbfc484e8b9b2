"""Where no two splits tie, the trees are scikit-learn's. These tables are too long for brute force."""

import numpy as np
import pytest
from engine.problems import SEVERAL_OUTPUTS, TARGETS, each, plain_tree, problem
from sklearn import tree as sklearn_trees


def fit_both(seed, n_rows, criterion, more, gaps=0.0, **limits):
    """Varied weights break ties. Being whole, like the values, they suffer no rounding in scikit-learn."""
    data = problem(seed, (n_rows, [0, 0, 12, 0, 150, 0]), criterion, weights="real", gaps=gaps, **more)
    data.weights = np.round(data.weights * 2**14)
    X, y = np.round(data.X * 2**14), data.y
    y = y + np.random.default_rng(seed).random(y.shape) if y.dtype.kind == "f" else y
    ours = plain_tree(criterion, **limits).fit(X, y, data.weights)
    theirs = getattr(sklearn_trees, type(ours).__name__)(criterion=criterion, random_state=0, **limits)
    return ours, theirs.fit(X, y, data.weights), X


def assert_same_leaves(ours, theirs, X):
    """Two columns can still part a node's rows alike, so leaves are compared by the rows that they hold."""
    pairs = np.unique(np.column_stack([ours.apply(X), theirs.apply(X)]), axis=0)
    assert len(pairs) == ours.get_n_leaves() == theirs.get_n_leaves() > 3
    answer = "predict_proba" if hasattr(ours, "classes_") else "predict"
    np.testing.assert_allclose(np.hstack(getattr(ours, answer)(X)), np.hstack(getattr(theirs, answer)(X)))


# Absolute error is flat around its best cut, so it always ties.
SMOOTH = {name: target for name, target in {**TARGETS, **SEVERAL_OUTPUTS}.items() if "absolute" not in name}


@each(SMOOTH)
def test_deep_trees(seed, target):
    assert_same_leaves(*fit_both(seed, 5000, *target, min_samples_leaf=3))


@each({name: TARGETS[name] for name in ("gini", "entropy-4", "squares")})
def test_more_rows_than_sixteen_bits_can_count(seed, target):
    ours, theirs, X = fit_both(seed, 70_000, *target, gaps=0.02, max_depth=4)
    assert_same_leaves(ours, theirs, X)
    for name in ("children_left", "children_right", "feature", "threshold", "n_node_samples"):
        np.testing.assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name), name)
    for name in ("value", "impurity", "weighted_n_node_samples"):
        np.testing.assert_allclose(getattr(ours.tree_, name), getattr(theirs.tree_, name), 1e-7, 1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    rows = X[:500]
    # In scikit-learn 1.6, decision_path disagrees with its own apply on rows with gaps.
    if not theirs.decision_path(rows)[np.arange(len(rows)), theirs.apply(rows)].all():
        rows = np.nan_to_num(rows)
    assert (ours.decision_path(rows) != theirs.decision_path(rows)).nnz == 0


@each({name: TARGETS[name] for name in ("gini", "entropy", "squares", "poisson")})
@pytest.mark.parametrize(
    "limits",
    [
        {"max_leaf_nodes": 30},
        {"min_samples_split": 0.05, "min_samples_leaf": 0.01},
        {"min_weight_fraction_leaf": 0.02},
        {"min_impurity_decrease": 0.001},
        {"ccp_alpha": 0.002, "min_samples_leaf": 5},
        {"monotonic_cst": [1, -1, 0, 0, 1, 0], "max_depth": 5, "min_samples_leaf": 5},
    ],
    ids=lambda limits: next(iter(limits)),
)
def test_limits(seed, target, limits):
    assert_same_leaves(*fit_both(seed, 1500, *target, **limits))
