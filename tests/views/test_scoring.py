import numpy as np
import pytest
from arbitrary_models import random_model, random_rows
from sklearn import metrics
from views.handmade import shoppers

from hornbeam.data.targets import conform_targets
from hornbeam.views.scoring import score

WEIGHTS = np.random.default_rng(0).random(200)


def by_name(scores):
    return {measure.name: (measure.value, measure.baseline) for measure in scores.measures}


def score_rows(model, X, y, weights=None, max_classes=30):
    estimates = model.estimates(X)
    return score(
        model, estimates, conform_targets(y, len(estimates), model.schema.targets), weights, max_classes
    )


def test_class_scores_match_scikit_learn():
    model, y = random_model("classes", 1), np.random.default_rng(1).integers(4, size=200)
    X = random_rows(model.schema, 200, 1)
    (scores,) = score_rows(model, X, y, WEIGHTS)
    prior, truth = np.bincount(y, WEIGHTS) / WEIGHTS.sum(), np.eye(4)[y]
    accuracy = metrics.accuracy_score(y, model.predict(X), sample_weight=WEIGHTS)
    briers = [
        np.average(((p - truth) ** 2).sum(axis=1), weights=WEIGHTS) for p in (model.estimates(X), prior)
    ]
    assert by_name(scores)["accuracy"] == pytest.approx((accuracy, prior.max()))
    assert by_name(scores)["Brier"] == pytest.approx(briers)
    matrix = metrics.confusion_matrix(y, model.predict(X), sample_weight=WEIGHTS)
    assert scores.confusion.counts == pytest.approx(matrix)
    lumped = score_rows(model, X, y, WEIGHTS, max_classes=3)[0].confusion
    assert lumped.labels[-1] == "(2 others)"
    assert lumped.counts.sum() == pytest.approx(WEIGHTS.sum())


def test_number_scores_match_scikit_learn_for_each_target():
    model, y = random_model("targets", 2), np.random.default_rng(2).normal(size=(200, 2))
    X = random_rows(model.schema, 200, 2)
    for scores, actual, predicted in zip(
        score_rows(model, X, y, WEIGHTS), y.T, model.predict(X).T, strict=True
    ):
        rivals = (metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error)
        expected = [rival(actual, predicted, sample_weight=WEIGHTS) for rival in rivals]
        assert [measure.value for measure in scores.measures] == pytest.approx(expected)
        best_constant = min(np.average(abs(actual - value), weights=WEIGHTS) for value in actual)
        assert by_name(scores)["MAE"][1] == pytest.approx(best_constant)


def test_costs_and_unseen_classes():
    model = shoppers(costs=np.array([[0, 1], [5, 0]]))
    X = [[20, "cook", 0], [20, "cook", 0], [40, "cook", 0], [40, "cook", 0]]
    (scores,) = score_rows(model, X, ["no", "yes", "no", "maybe"])
    assert by_name(scores)["cost"] == pytest.approx(((0 + 5 + 1 + 1) / 4, 3 / 4))
    assert (scores.n_unseen, scores.confusion.labels) == (1, ["no", "yes", "(unseen)"])
    assert scores.confusion.counts.tolist() == [[1, 1, 0], [1, 0, 0], [0, 1, 0]]
