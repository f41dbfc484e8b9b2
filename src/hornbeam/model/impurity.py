"""Impurities of sets of class weights, in the units that users know."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hornbeam.kernels import formulas
from hornbeam.kernels.growth import state

CRITERIA = {
    "gini": state.SQUARES,
    "entropy": state.ENTROPY,
    "log_loss": state.ENTROPY,
    "error": state.ERROR,
    "squared_error": state.SQUARES,
    "absolute_error": state.ABSOLUTE,
    "poisson": state.POISSON,
}
NATS_PER_BIT = math.log(2.0)


def class_impurity(criterion: str, counts: np.ndarray, n_outputs: int = 1) -> np.ndarray:
    """Gini, entropy in bits or classification error for each row of `counts`; 0 for an empty row."""
    weights = counts.sum(axis=1) / n_outputs
    shares = np.ascontiguousarray(counts / np.where(weights > 0, weights, 1.0)[:, None], np.float64)
    sets = formulas.Counts(
        counts=shares,
        weights=(weights > 0).astype(np.float64),
        losses=np.empty(len(counts)),
        no_table=np.empty(0),
    )
    formulas.class_losses(CRITERIA[criterion], n_outputs, sets)
    return sets.losses / (n_outputs * (NATS_PER_BIT if CRITERIA[criterion] == state.ENTROPY else 1.0))


class ClassSplit(NamedTuple):
    counts: np.ndarray
    """(branches, classes), of the rows that have a branch."""
    gap_weight: float = 0.0

    def impurity_after(self, criterion: str) -> float:
        weights = self.counts.sum(axis=1)
        return (
            float(weights @ class_impurity(criterion, self.counts) / weights.sum()) if weights.any() else 0.0
        )

    def gain(self, criterion: str) -> float:
        known = self.counts.sum(axis=0, keepdims=True)
        fall = class_impurity(criterion, known)[0] - self.impurity_after(criterion)
        return float(max(fall, 0.0) * known.sum() / (known.sum() + self.gap_weight))

    @property
    def split_information(self) -> float:
        return float(class_impurity("entropy", np.append(self.counts.sum(axis=1), self.gap_weight)[None])[0])

    @property
    def gain_ratio(self) -> float:
        return self.gain("entropy") / self.split_information if self.split_information else 0.0
