"""Best-first growth, and what is left to chance."""

import numpy as np
import pytest
from engine.problems import TARGETS, assert_same_tree, each, plain_tree, problem
from scipy import stats

import hornbeam


def greedy_part(tree, n_leaves):
    """Open the leaf that gains most, for as long as there is room for its branches."""
    loss = tree.impurity * tree.weight
    gains = loss - np.bincount(tree.parent[1:], loss[1:], tree.n_nodes)
    is_cut, waiting, count = np.ones(tree.n_nodes, bool), [0], 1
    while waiting := [node for node in waiting if not tree.is_leaf[node]]:
        waiting.remove(node := max(waiting, key=gains.item))
        if count + tree.n_children[node] - 1 <= n_leaves:
            is_cut[node], count = False, count + tree.n_children[node] - 1
            waiting += tree.children(node).tolist()
    return tree.collapsed(is_cut)


@each(TARGETS)
@pytest.mark.parametrize("n_leaves", [2, 7, 40])
def test_best_first_opens_the_leaves_that_gain_most(seed, target, n_leaves):
    data = problem(seed, "long", target[0], weights="real", gaps=0.05, **target[1])
    whole, part = (
        plain_tree(target[0], max_depth=7, max_leaf_nodes=most).fit(data.table, data.y, data.weights)
        for most in (None, n_leaves)
    )
    assert part.get_n_leaves() == n_leaves
    assert_same_tree(part.model_.tree, greedy_part(whole.model_.tree, n_leaves), rtol=1e-9)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_best_first_passes_over_a_split_with_too_many_branches(seed, gaps):
    data = problem(seed, (900, [-3, -5, 0, -4]), "entropy", weights="real", gaps=gaps)
    whole, part = (
        hornbeam.ID3Classifier(max_depth=4, max_leaf_nodes=most).fit(data.table, data.y, data.weights)
        for most in (None, 14)
    )
    assert 10 < part.get_n_leaves() <= 14
    if not gaps:  # With gaps, a split gains less than the fall in its branches' entropy.
        assert_same_tree(part.model_.tree, greedy_part(whole.model_.tree, 14), rtol=1e-9)


def stumps(X, y, count, **parameters):
    for seed in range(count):
        yield plain_tree("squared_error", max_depth=1, random_state=seed, **parameters).fit(X, y).tree_


def test_the_best_of_columns_drawn_without_replacement_wins():
    y = np.arange(40.0)
    X = np.column_stack([y >= cut for cut in (20, 14, 9, 5, 2)]).astype(float)
    wins = np.bincount([tree.feature[0] for tree in stumps(X, y, 300, max_features=2)], minlength=5)
    assert wins[4] == 0
    assert stats.chisquare(wins[:4], [120, 90, 60, 30]).pvalue > 1e-3


def test_a_drawn_cut_is_uniform_over_values_and_not_over_rows():
    x = np.linspace(0, 1, 400) ** 3
    cuts = [tree.threshold[0] for tree in stumps(x[:, None], x, 200, splitter="random")]
    assert stats.kstest(cuts, "uniform").pvalue > 1e-3


def test_drawn_cuts_respect_the_least_leaf_size(seed):
    data = problem(seed, "mixed", "gini", gaps=0.1)
    fitted = plain_tree("gini", splitter="random", min_samples_leaf=9, random_state=0).fit(data.table, data.y)
    assert fitted.get_n_leaves() > 5
    assert np.unique(fitted.apply(data.table), return_counts=True)[1].min() >= 9


@each({name: TARGETS[name] for name in ("gini", "squares", "absolute", "poisson")})
@pytest.mark.parametrize("more", [{}, {"max_leaf_nodes": 60}, {"splitter": "random"}], ids=str)
def test_constrained_answers_never_turn_back_even_after_pruning(seed, target, more):
    data = problem(seed, (600, [0, 9, -4, 0]), target[0], gaps=0.05)
    fitted = plain_tree(target[0], monotonic_cst={"c0": 1, "c1": -1}, random_state=0, **more)
    fitted.fit(data.table, data.y)
    for model in (fitted, fitted.prune(n_leaves=25)):
        for name, sign in fitted.monotonic_cst.items():
            tables = [data.table.assign(**{name: value}) for value in np.linspace(-4, 4, 9)]
            answers = [model.model_.estimates(table)[:, -1] for table in tables]
            assert (sign * np.diff(answers, axis=0) >= -1e-12).all()
