import numpy as np
import pytest
from engine.brute_force import Rules, left_sides
from engine.problems import assert_same_tree, problem
from every_estimator import answers_of, quick
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import ensemble, metrics
from sklearn.datasets import make_classification, make_friedman1
from threadpoolctl import threadpool_limits

import hornbeam

each_loss = pytest.mark.parametrize("n_classes", [0, 2, 3], ids=["squares", "two-classes", "three-classes"])


def table_for(seed, n_classes, shape="mixed", **more):
    return problem(seed, shape, "gini" if n_classes else "squared_error", n_classes=n_classes, **more)


def booster(n_classes, **parameters):
    return quick("GradientBoosting" + ("Classifier" if n_classes else "Regressor"), **parameters)


def newton_steps(data, gradients, hessians, l2, depth, n_leaves, least):
    """Each row's step, from a tree grown best first by trying every split."""

    def best_split(rows, level):
        sides = [left_sides(x, c in data.n_levels, Rules("")) for c, x in enumerate(data.X[rows].T)]
        left, g, h = np.vstack(sides), gradients[rows], hessians[rows]
        gains = sum((part @ g) ** 2 / (part @ h + l2 + 1e-300) for part in (left, ~left))
        gains -= g.sum() ** 2 / (h.sum() + l2)
        gains[np.minimum(left.sum(axis=1), (~left).sum(axis=1)) < least] = 0
        best = np.argmax(gains >= gains.max() - 1e-10)
        return gains[best] * (level < depth), rows, level, left[best]

    leaves, steps = [best_split(np.arange(len(gradients)), 0)], np.empty(len(gradients))
    while len(leaves) < n_leaves and max(gains := [leaf[0] for leaf in leaves]) > 1e-9:
        _, rows, level, left = leaves.pop(np.argmax(gains))
        leaves += [best_split(rows[part], level + 1) for part in (left, ~left)]
    for _, rows, _, _ in leaves:
        steps[rows] = gradients[rows].sum() / (hessians[rows].sum() + l2)
    return steps


def plain_newton_boosting(data, n_classes, n_rounds, rate, *limits):
    """Yields the training rows' probabilities, or predictions, after each round."""
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    truth = np.eye(n_classes)[data.y].T[n_classes == 2 :] if n_classes else data.y[None]
    mean = truth @ weights / weights.sum()
    start = {0: lambda: mean, 2: lambda: np.log(mean / (1 - mean)), 3: lambda: np.log(mean)}[n_classes]()
    link = {0: np.copy, 2: expit, 3: lambda scores: softmax(scores, axis=0)}[n_classes]
    scores = np.repeat(start[:, None], len(weights), axis=1)
    for _ in range(n_rounds):
        for score, wanted, answers in zip(scores, truth, link(scores), strict=True):
            hessians = weights * answers * (1 - answers) if n_classes else weights
            score += rate * newton_steps(data, weights * (wanted - answers), hessians, *limits)
        yield link(scores)


@each_loss
@pytest.mark.parametrize(
    ("shape", "max_bins"),
    [((330, [0, 9, 3]), None), ((500, [4, 60, 200, 7, 2]), 255), ((300, [9, -4, 30]), 255)],
    ids=["exact", "binned", "levels"],
)
@pytest.mark.parametrize(
    ("weights", "gaps", "l2", "depth", "n_leaves"),
    [(None, 0, 0.0, 3, None), ("real", 0.1, 2.0, 3, None), ("real", 0.1, 0.0, None, 7)],
)
def test_every_round_equals_a_plain_newton_booster(
    seed, n_classes, shape, max_bins, weights, gaps, l2, depth, n_leaves
):
    data = table_for(seed - seed % 3, n_classes, shape, weights=weights, gaps=gaps)
    if data.n_levels:  # With a penalty, the best subset need not be a cut of the levels' order.
        l2 = 0.0
    fitted = booster(n_classes, n_estimators=4, max_bins=max_bins, l2_regularization=l2)
    fitted.set_params(max_depth=depth, max_leaf_nodes=n_leaves).fit(data.table, data.y, data.weights)
    stages = list((fitted.staged_predict_proba if n_classes else fitted.staged_predict)(data.table))
    expected = plain_newton_boosting(data, n_classes, 4, 0.5, l2, depth or np.inf, n_leaves or np.inf, 1)
    for ours, theirs in zip(stages, expected, strict=True):
        np.testing.assert_allclose(np.atleast_2d(ours.T)[-len(theirs) :], theirs, atol=1e-9)
    np.testing.assert_allclose(stages[-1], answers_of(fitted, data.table), atol=1e-12)
    np.testing.assert_array_equal(list(fitted.staged_predict(data.table))[-1], fitted.predict(data.table))


@each_loss
def test_the_loss_is_that_of_scikit_learns_histogram_booster(n_classes):
    if n_classes:
        X, y = make_classification(
            12_000, 10, n_informative=6, n_classes=n_classes, flip_y=0.1, random_state=0
        )
    else:
        X, y = make_friedman1(12_000, noise=2, random_state=0)
    shared = {"max_depth": None, "max_leaf_nodes": 15, "min_samples_leaf": 20, "learning_rate": 0.15}
    kind = ensemble.HistGradientBoostingClassifier if n_classes else ensemble.HistGradientBoostingRegressor
    with threadpool_limits(1):
        ours, theirs = (
            (metrics.log_loss if n_classes else metrics.mean_squared_error)(
                y[6000:], answers_of(model.fit(X[:6000], y[:6000]), X[6000:])
            )
            for model in (booster(n_classes, n_estimators=30, **shared), kind(max_iter=30, **shared))
        )
    assert ours == pytest.approx(theirs, rel=0.015)


def test_bins_hold_like_shares_of_the_rows():
    x = np.exp(np.linspace(0, 9, 1000))[:, None]
    predicted = booster(0, max_bins=10, max_depth=None).fit(x, np.arange(1000)).predict(x)
    assert np.unique(predicted, return_counts=True)[1].tolist() == [100] * 10


@each_loss
@pytest.mark.parametrize("more", [{}, {"subsample": 0.6, "max_features": 3}, {"max_bins": None}], ids=str)
def test_one_model_on_any_number_of_threads(seed, many_cores, n_classes, more):
    data = table_for(seed, n_classes, (12_000, [0, 7, -5, 0, 3, -300, 40, 0]), weights="real", gaps=0.05)
    alone, *others = (
        booster(n_classes, n_estimators=3, max_depth=5, n_jobs=n_jobs, **more).fit(
            data.table, data.y, data.weights
        )
        for n_jobs in (1, 2, 7)
    )
    for other in others:
        for pair in zip(alone.model_.trees, other.model_.trees, strict=True):
            assert_same_tree(*pair)


@each_loss
def test_sparse_input_gives_the_exact_dense_model(seed, n_classes):
    data = table_for(seed, n_classes, (900, [0, 5, 0, 30, 2]), weights="whole", gaps=0.02, zeros=0.7)
    dense, thin = (
        answers_of(booster(n_classes, max_bins=None, subsample=0.8).fit(X, data.y, data.weights), X)
        for X in (data.X, sparse.csr_array(data.X))
    )
    np.testing.assert_allclose(thin, dense, atol=1e-9)


def test_sampling_uses_part_of_the_rows_and_columns_but_moves_every_score(seed):
    data = table_for(seed, 0, "long")
    fitted = booster(0, n_estimators=25, subsample=0.5, max_features=1, learning_rate=0.3).fit(
        data.table, data.y
    )
    trees = [member.tree_ for member in fitted.estimators_[:, 0]]
    np.testing.assert_allclose([tree.n_node_samples[0] for tree in trees], 1750, atol=150)
    assert len({tree.feature[0] for tree in trees}) > 3
    assert fitted.score(data.table, data.y) > 0.15 and abs(np.mean(fitted.predict(data.table) - data.y)) < 0.1


@each_loss
def test_early_stopping_follows_the_validation_loss(seed, n_classes):
    data = table_for(seed, n_classes, (500, [0, 0, 9]))
    X, y, X_val, y_val = data.X[:300], data.y[:300], data.X[300:], data.y[300:]
    endless = booster(n_classes, n_estimators=60).fit(X, y)
    stages = (endless.staged_predict_proba if n_classes else endless.staged_predict)(X_val)
    losses = [
        (metrics.log_loss if n_classes else metrics.mean_squared_error)(y_val, stage) for stage in stages
    ]
    expected = next(done for done in range(4, 60) if min(losses[done - 3 : done]) > losses[done - 4])
    stopped = booster(n_classes, n_estimators=60, n_iter_no_change=3, tol=0).fit(
        X, y, X_val=X_val, y_val=y_val
    )
    assert stopped.estimators_.shape == (stopped.n_estimators_, 3 if n_classes == 3 else 1)
    assert stopped.n_estimators_ == expected
    by_itself = booster(n_classes, n_estimators=300, n_iter_no_change=3).fit(X, y)
    assert by_itself.n_estimators_ < 300 and by_itself.member(0).tree_.n_node_samples[0] == 270


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_stay_finite(n_classes):
    X, y = np.arange(60.0)[:, None], np.arange(60) * n_classes // 60
    fitted = hornbeam.GradientBoostingClassifier(n_estimators=150, learning_rate=1.0).fit(X, y)
    assert (
        np.isfinite(fitted.decision_function(X)).all()
        and fitted.predict_proba(X)[np.arange(60), y].min() > 0.999
    )


def test_class_weights_are_sample_weights(seed):
    data = table_for(seed, 3)
    by_class = booster(3, class_weight={0: 5, 2: 0}).fit(data.table, data.y)
    by_row = booster(3).fit(data.table, data.y, np.array([5, 1, 0])[data.y])
    np.testing.assert_array_equal(by_class.predict_proba(data.table), by_row.predict_proba(data.table))
    assert 2 not in by_class.predict(data.table)


@pytest.mark.parametrize(("n_classes", "y"), [(0, [1, 1, 5, 5]), (2, list("aabb"))])
def test_a_member_is_not_measured_against_the_target(tmp_path, n_classes, y):
    X = [[1], [2], [3], [4]]
    member = booster(n_classes).fit(X, y).member(1)
    for call in (
        lambda: member.split_table(X, y),
        lambda: member.set_split(0, 0, 1.5, X, y),
        lambda: member.prune(X_val=X, y_val=y),
        lambda: member.report(tmp_path / "report.html", X, y),
    ):
        with pytest.raises(ValueError, match="only adds a step"):
            call()
    assert member.rules(X, y)["n"].sum() == 4
