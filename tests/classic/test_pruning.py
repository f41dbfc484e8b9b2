"""Each pruning method against its definition, worked out slowly."""

from dataclasses import replace

import numpy as np
import pytest
from engine.brute_force import placed_by
from engine.problems import assert_same_tree, problem
from scipy.special import xlogy
from sklearn import tree as sklearn_trees
from sklearn.base import clone
from sklearn.model_selection import KFold

import hornbeam
from hornbeam import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier
from hornbeam.model.splits import split_at

COSTS = {(0, 1): 4.0, (0, 2): 2.0, (2, 1): 0.5}
COST_MATRIX = np.array([[0, 4, 2], [1, 0, 1], [1, 0.5, 0]])
LEARNERS = {
    "gini": CARTClassifier(shrinkage=0, risk="impurity"),
    "error": CARTClassifier(shrinkage=0, risk="error", missing="surrogate"),
    "costs": CARTClassifier(shrinkage=0, costs=COSTS),
    "squares": CARTRegressor(shrinkage=0),
    "absolute": CARTRegressor(shrinkage=0, criterion="absolute_error"),
    "id3": ID3Classifier(pruning="cost-complexity", risk="impurity", max_depth=4),
    "c45": C45Classifier(pruning="cost-complexity", risk="error"),
}
each_learner = pytest.mark.parametrize("kind", LEARNERS)


def table_for(seed, kind, n_rows=90, weights="whole"):
    criterion = "squared_error" if kind in ("squares", "absolute") else "gini"
    return problem(seed, (n_rows, [0, 6, -3, -4]), criterion, weights=weights, gaps=0.08, n_classes=3)


def fit(kind, data, **parameters):
    return clone(LEARNERS[kind]).set_params(**parameters).fit(data.table, data.y, data.weights)


def parts_at_nodes(tree, X, weights):
    """(nodes, rows): how much of each row's weight reaches each node."""
    parts = np.tile(np.ones(len(X)) if weights is None else weights, (tree.n_nodes, 1))
    for node in range(tree.n_nodes):
        if split := split_at(tree, node):
            branch = placed_by(split, X)
            shares = np.where(branch < 0, np.c_[list(split.shares)], branch == np.c_[: len(split.children)])
            parts[list(split.children)] = parts[node] * shares
    return parts


def risks_of(kind, tree, data):
    parts, y = parts_at_nodes(tree, data.X, data.weights), data.y
    totals = np.maximum(parts.sum(axis=1), 1e-300)
    if kind == "squares":
        return parts @ y**2 - (parts @ y) ** 2 / totals
    if kind == "absolute":
        return (parts @ np.abs(y[:, None] - y)).min(axis=1)
    counts = parts @ np.eye(3)[y]
    if kind == "gini":
        return totals - (counts**2).sum(axis=1) / totals
    if kind == "id3":
        return -xlogy(counts, counts / totals[:, None]).sum(axis=1) / np.log(2)
    return (counts @ (COST_MATRIX if kind == "costs" else 1 - np.eye(3))).min(axis=1)


def least_risk_by_size(tree, risks, node=0):
    """For each number of leaves, the least risk of any pruned subtree."""
    best = {0: 0.0}
    for child in tree.children(node):
        below, before, best = least_risk_by_size(tree, risks, child), best, {}
        for size, risk in before.items():
            for more, added in below.items():
                best[size + more] = min(best.get(size + more, np.inf), risk + added)
    return {**best, 1: risks[node]} if len(tree.children(node)) else {1: risks[node]}


def smallest_best_size(by_size, alpha):
    totals = {size: risk + alpha * size for size, risk in by_size.items()}
    return min(size for size, total in totals.items() if total <= min(totals.values()) + 1e-9)


@each_learner
def test_the_sequence_holds_the_best_subtree_for_every_alpha(seed, kind):
    data = table_for(seed, kind)
    grown, fitted = fit(kind, data, pruning=None).model_.tree, fit(kind, data, alpha=0)
    by_size, table = least_risk_by_size(grown, risks_of(kind, grown, data)), fitted.pruning_table()
    assert len(table) > 3 and table.alpha[0] == 0 and table.leaves.iloc[-1] == 1
    np.testing.assert_allclose(table.cp, table.alpha / by_size[1])
    for index, row in enumerate(table.itertuples()):
        assert row.leaves == smallest_best_size(by_size, row.alpha)
        assert row.training_error * data.weights.sum() == pytest.approx(by_size[row.leaves], abs=1e-9)
        if index:
            assert table.leaves[index - 1] == smallest_best_size(by_size, row.alpha * (1 - 1e-5))
        refitted = fit(kind, data, alpha=row.alpha)
        assert refitted.get_n_leaves() == row.leaves
        assert refitted.pruning_table().chosen.to_numpy().nonzero()[0] == [index]
        for way in ({"alpha": row.alpha}, {"cp": row.cp}, {"n_leaves": row.leaves}):
            assert_same_tree(fitted.prune(n_leaves=1).prune(**way).model_.tree, refitted.model_.tree)


def row_losses(kind, fitted, X, y):
    if kind in ("gini", "id3"):
        return ((fitted.predict_proba(X) - np.eye(3)[y]) ** 2).sum(axis=1)
    if kind in ("squares", "absolute"):
        return np.abs(fitted.predict(X) - y) ** (2 if kind == "squares" else 1)
    return (COST_MATRIX if kind == "costs" else 1 - np.eye(3))[y, fitted.predict(X)]


@each_learner
def test_cross_validation_equals_refitting_for_every_fold_and_alpha(seed, kind):
    data, folds = table_for(seed, kind), KFold(3, shuffle=True, random_state=0)
    if kind in ("id3", "c45"):  # A row that is shared out is judged in parts, at each leaf that it reaches.
        data.X = np.nan_to_num(data.X)
    table = fit(kind, data, alpha="cv", cv=folds).pruning_table()
    X, y, weights, alphas = data.table, data.y, data.weights, table.alpha.to_numpy()
    losses = np.empty((len(table), len(y)))
    for index, alpha in enumerate([*np.sqrt(alphas[:-1] * alphas[1:]), np.inf]):
        for rest, held in folds.split(X):
            learner = clone(LEARNERS[kind]).set_params(alpha=alpha * weights[rest].sum() / weights.sum())
            learner.fit(X, y, weights * np.isin(np.arange(len(y)), rest))
            losses[index, held] = row_losses(kind, learner, X.iloc[held], y[held])
    errors = losses @ weights / weights.sum()
    spread = np.sqrt((losses - errors[:, None]) ** 2 @ weights) / weights.sum()
    np.testing.assert_allclose(table.cv_error, errors)
    np.testing.assert_allclose(table.cv_standard_error, spread, atol=1e-7)
    least = np.flatnonzero(errors <= errors.min() + 1e-12)[-1]
    assert table.chosen[least]
    near = table.leaves[errors <= errors[least] + spread[least]].min()
    assert fit(kind, data, alpha="1se", cv=folds).get_n_leaves() == near
    assert fit(kind, data, alpha="cv", cv=folds).prune("1se").get_n_leaves() == near


@pytest.mark.parametrize("y", [[0], [0, 1], [0, 0, 1], [0] * 30 + [1], [0, 1, 2, 3, 4]], ids=len)
@pytest.mark.parametrize("kind", [CARTClassifier, CARTRegressor])
def test_cross_validation_on_tiny_sets_and_rare_classes(kind, y):
    X = np.arange(len(y), dtype=float)[:, None]
    fitted = kind().fit(X, y)
    assert np.isfinite(fitted.predict(X)).all() and fitted.pruning_table().chosen.sum() == 1
    assert_same_tree(fitted.model_.tree, kind().fit(X, y).model_.tree)


@pytest.mark.parametrize("kind", ["gini", "squares"])
def test_shrinkage_follows_its_formula(seed, kind):
    fitted = fit(kind, table_for(seed, kind), alpha=0.5, shrinkage=7)
    tree = fitted.model_.tree
    plain = tree.value / (tree.weight[:, None] if kind == "gini" else 1)
    expected = plain.copy()
    for node, parent in list(enumerate(tree.parent))[1:]:
        expected[node] = expected[parent] + (plain[node] - plain[parent]) / (1 + 7 / tree.weight[parent])
    np.testing.assert_allclose(fitted.tree_.value[:, 0], expected, atol=1e-12)


def validation_losses(kind, grown, held):
    parts, answers = parts_at_nodes(grown.model_.tree, held.X, None), grown.model_.node_predictions[:, None]
    if kind in ("squares", "absolute"):
        return (parts * np.abs(answers - held.y) ** (2 if kind == "squares" else 1)).sum(axis=1)
    return (parts * (COST_MATRIX if kind == "costs" else 1 - np.eye(3))[held.y, answers]).sum(axis=1)


def grown_and_validated(seed, kind, **parameters):
    both = table_for(seed, kind, 220, None)
    data, held = (replace(both, X=both.X[rows], y=both.y[rows]) for rows in (slice(150), slice(150, None)))
    grown, learner = fit(kind, data, pruning=None), clone(LEARNERS[kind]).set_params(**parameters)
    learner.fit(data.table, data.y, X_val=held.table, y_val=held.y)
    return grown.model_.tree, validation_losses(kind, grown, held), learner.model_.tree


@each_learner
def test_reduced_error_cuts_where_a_leaf_is_strictly_better(seed, kind):
    tree, losses, pruned = grown_and_validated(seed, kind, pruning="reduced-error")
    is_cut = np.zeros(tree.n_nodes, bool)
    for node in np.flatnonzero(~tree.is_leaf)[::-1]:
        below = losses[tree.children(node)].sum()
        is_cut[node], losses[node] = losses[node] < below - 1e-9, min(losses[node], below)
    assert is_cut.any()
    assert_same_tree(pruned, tree.collapsed(is_cut))


@each_learner
@pytest.mark.parametrize("least", [0, 0.02])
def test_pre_pruning_splits_only_where_the_validation_score_rises(seed, kind, least):
    tree, losses, pruned = grown_and_validated(seed, kind, pruning=None, min_validation_gain=least)
    gains = np.array([losses[node] - losses[tree.children(node)].sum() for node in range(tree.n_nodes)])
    whole = losses[0] if kind in ("squares", "absolute") else 70
    assert_same_tree(pruned, tree.collapsed(gains / whole <= least + 1e-9))


def test_rows_held_out_for_validation_are_not_grown_on(seed):
    data = table_for(seed, "gini", 200, None)
    fitted = fit("gini", data, pruning="reduced-error", validation_fraction=0.3)
    assert fitted.tree_.n_node_samples[0] == 140
    np.testing.assert_allclose(fitted.tree_.value[0, 0], np.bincount(data.y) / 200, atol=0.01)


@pytest.mark.parametrize("kind", ["gini", "id3", "c45"])
def test_error_based_pruning_suits_every_classifier(seed, kind):
    data = table_for(seed, kind, 400, None)
    grown, cut = fit(kind, data, pruning=None), fit(kind, data, pruning="error-based", subtree_raising=False)
    assert 1 < cut.get_n_leaves() < grown.get_n_leaves()
    assert_same_tree(cut.model_.tree, grown.prune(confidence=0.25).model_.tree)
    raised = fit(kind, data, pruning="error-based").model_.tree
    np.testing.assert_allclose(
        raised.value, parts_at_nodes(raised, data.X, None) @ np.eye(3)[data.y], atol=1e-9
    )


def test_costs_move_splits_and_decisions_but_not_probabilities(seed):
    data = table_for(seed, "costs", 300)
    fitted = fit("costs", data, pruning=None, max_depth=3)
    weighted = fit(
        "gini", data, pruning=None, max_depth=3, class_weight=dict(enumerate(COST_MATRIX.sum(axis=1)))
    )
    tree = fitted.model_.tree
    assert_same_tree(tree.questions, weighted.model_.tree.questions)
    np.testing.assert_allclose(tree.value, parts_at_nodes(tree, data.X, data.weights) @ np.eye(3)[data.y])
    expected_costs, decided = fitted.predict_proba(data.table) @ COST_MATRIX, fitted.predict(data.table)
    np.testing.assert_allclose(expected_costs[np.arange(300), decided], expected_costs.min(axis=1))


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_pruning_path_is_scikit_learns(seed, name):
    rng = np.random.default_rng(seed)
    X, weights = rng.permutation(900).reshape(-1, 3), rng.integers(1, 2**14, 300)
    y = rng.integers(3, size=300) if "Classifier" in name else rng.normal(size=300)
    ours, theirs = (
        getattr(library, name)(min_samples_leaf=4).cost_complexity_pruning_path(X, y, weights)
        for library in (hornbeam, sklearn_trees)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)
