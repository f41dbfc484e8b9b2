"""How well a model's answers match the truth, beside what no skill would score."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.schema import Target
from hornbeam.data.targets import sample_weights
from hornbeam.model.model import Model
from hornbeam.views import wording


class Measure(NamedTuple):
    name: str
    value: float
    baseline: float
    """The score of the best constant answer on the same rows."""
    higher_is_better: bool


class Confusion(NamedTuple):
    labels: list[str]
    counts: np.ndarray
    """counts[actual, predicted]: rows, or their weight."""
    pooled: int | None = None
    """The position that the rarest classes share, if there are too many to show."""


class Scores(NamedTuple):
    target: str
    n_rows: int
    measures: list[Measure]
    confusion: Confusion | None = None
    n_unseen: int = 0
    """Rows whose class the model never saw. They count as wrong, at the prediction's greatest cost."""


class Trial(NamedTuple):
    """Answers beside the truth, for rows that played no part in the fit that gave them."""

    method: str
    """How the rows were kept apart, such as "5-fold cross-validation"."""
    estimates: np.ndarray
    truth: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def joined(cls, parts: list[Trial]) -> Trial:
        _, estimates, truth, weights = zip(*parts, strict=True)
        all_weights = None if weights[0] is None else np.concatenate(weights)
        return cls(parts[0].method, np.concatenate(estimates), np.concatenate(truth), all_weights)


def score(
    model: Model, estimates: np.ndarray, truth: np.ndarray, sample_weight: Any = None, max_classes: int = 30
) -> list[Scores]:
    """The scores of each target, from `Model.estimates` and `conform_targets`.

    A confusion matrix has at most `max_classes` classes: the rarest share one row and column.
    """
    if len(truth) == 0:
        raise ValueError("There are no rows to score. Pass at least one.")
    weights = sample_weights(sample_weight, len(truth))
    weights = np.ones(len(truth)) if weights is None else weights
    schema, shares = model.schema, weights / weights.sum()
    if not schema.is_classification:
        return [
            Scores(target.name, len(truth), _number_measures(estimates[:, i], truth[:, i], shares))
            for i, target in enumerate(schema.targets)
        ]
    scores, decisions = [], model.decisions(estimates)
    for i, (target, part) in enumerate(zip(schema.targets, schema.target_slices, strict=True)):
        unseen = truth[:, i] < 0
        actual = np.where(unseen, target.width, truth[:, i])
        measures = _class_measures(estimates[:, part], decisions[:, i], actual, shares, model.costs)
        confusion = _confusion(target, actual, decisions[:, i], weights, max_classes)
        scores.append(Scores(target.name, len(truth), measures, confusion, int(unseen.sum())))
    return scores


def _class_measures(
    chances: np.ndarray, decided: np.ndarray, actual: np.ndarray, shares: np.ndarray, costs: np.ndarray | None
) -> list[Measure]:
    """In `actual`, one past the last class stands for a class that the model never saw."""
    width = chances.shape[1]
    prior = np.bincount(actual, shares, width + 1)
    accuracy = np.average(decided == actual, weights=shares)
    measures = [Measure("accuracy", float(accuracy), float(prior[:width].max()), True)]
    if costs is not None:
        costs = np.vstack([costs, costs.max(axis=0)])
        measures.append(
            Measure("cost", float(shares @ costs[actual, decided]), float((prior @ costs).min()), False)
        )
    of_actual = np.where(actual < width, chances[np.arange(len(actual)), np.minimum(actual, width - 1)], 0)
    brier = shares @ (np.einsum("ij,ij->i", chances, chances) - 2 * of_actual + 1)
    return [*measures, Measure("Brier", max(float(brier), 0.0), max(float(1 - prior @ prior), 0.0), False)]


def _confusion(
    target: Target, actual: np.ndarray, decided: np.ndarray, weights: np.ndarray, max_classes: int
) -> Confusion:
    kept = np.array(target.tie_order)
    if len(kept) > max_classes:
        frequent = np.argsort(-np.bincount(actual, weights, target.width + 1)[kept], kind="stable")
        kept = kept[np.sort(frequent[: max_classes - 1])]
    labels = [wording.printable(label) for label in target.labels[kept].tolist()]
    position = np.full(target.width + 1, len(kept))
    position[kept] = np.arange(len(kept))
    if len(kept) < target.width:
        labels.append(f"({target.width - len(kept):,} others)")
    if (actual == target.width).any():
        position[-1] = len(labels)
        labels.append("(unseen)")
    size = len(labels)
    counts = np.bincount(position[actual] * size + position[decided], weights, size * size)
    return Confusion(labels, counts.reshape(size, size), len(kept) if len(kept) < target.width else None)


def _number_measures(predicted: np.ndarray, actual: np.ndarray, shares: np.ndarray) -> list[Measure]:
    deviations = actual - actual[shares.argmax()]  # Exactly zero for a constant target.
    error, spread = (
        _root_mean_square(d, shares) for d in (actual - predicted, deviations - shares @ deviations)
    )
    median = np.quantile(actual, 0.5, weights=shares, method="inverted_cdf")
    return [
        Measure("R²", 1 - (error / spread) ** 2 if spread else math.nan, 0.0, True),
        Measure("RMSE", error, spread, False),
        Measure("MAE", float(shares @ abs(actual - predicted)), float(shares @ abs(actual - median)), False),
    ]


def _root_mean_square(values: np.ndarray, shares: np.ndarray) -> float:
    scale = float(np.abs(values).max()) or 1.0
    return scale * math.sqrt(shares @ (values / scale) ** 2)
