"""The arithmetic of Newton boosting: losses, their derivatives, and a grown tree turned into a step."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hornbeam.model.tree import Tree

_LEAST_HESSIAN = 1e-16


def baseline_of(totals: np.ndarray) -> np.ndarray:
    """The scores that give the classes' shares: one log-odds for two classes, else a log for each."""
    logs = np.log(np.maximum(totals / totals.sum(), 1e-15))
    return logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()


def _probabilities(scores: np.ndarray, out: np.ndarray) -> np.ndarray:
    if len(scores) == 1:
        with np.errstate(over="ignore"):
            np.exp(np.negative(scores, out=out), out=out)
        return np.reciprocal(np.add(out, 1.0, out=out), out=out)
    np.exp(np.subtract(scores, scores.max(axis=0), out=out), out=out)
    return np.multiply(out, 1.0 / out.sum(axis=0), out=out)


def derivatives(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None, gradients: np.ndarray, hessians: np.ndarray
) -> None:
    """Fill in minus the gradient, and the hessian, as (scores, rows).

    Integer `y` means log loss. The hessians of squared error are the weights, and are left alone.
    """
    if y.dtype.kind == "f":
        np.subtract(y, scores, out=gradients)
    else:
        chances = _probabilities(scores, gradients)
        np.multiply(np.subtract(1.0, chances, out=hessians), chances, out=hessians)
        hessians += _LEAST_HESSIAN
        np.subtract(y == np.arange(len(scores) == 1, max(len(scores), 2))[:, None], chances, out=gradients)
        if weights is not None:
            hessians *= weights
    if weights is not None:
        gradients *= weights


def row_losses(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "f":
        return (y - scores[0]) ** 2
    chances = _probabilities(scores, np.empty_like(scores))
    chances = np.vstack([1.0 - chances, chances]) if len(scores) == 1 else chances
    return -np.log(np.maximum(np.where(y >= 0, chances[np.maximum(y, 0), np.arange(len(y))], 0.0), 1e-15))


def as_steps(grown: Tree, l2: float, rate: float, weight_scale: float, unit: float) -> Tree:
    """From sums of gradients and hessians to Newton steps. Impurity becomes the gain still to come."""
    sums = grown.value[:, 0] * (weight_scale * unit)
    weight = grown.subtree_sums(np.where(grown.is_leaf, grown.value[:, 1], 0.0)) * weight_scale
    steps = sums / (grown.weight + l2)
    merits = steps * sums
    to_come = np.maximum(grown.subtree_sums(merits * grown.is_leaf) - merits, 0.0)
    return replace(grown, weight=weight, impurity=to_come / weight, value=rate * steps[:, None])
