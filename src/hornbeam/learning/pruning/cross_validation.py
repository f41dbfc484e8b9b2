"""The size and shrinkage of a tree, chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hornbeam.learning.pruning.cost_complexity import WeakestLinks
from hornbeam.learning.rows import Rows
from hornbeam.learning.validation import Judge, Visit, shrunk
from hornbeam.model.model import node_answers
from hornbeam.system import threads

Fold = Callable[[], tuple[Rows, Rows]]

# Shrinkage strengths, in rows.
STRENGTHS = (0.0, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
# Few rows give noisy curves but cheap trees, and many rows the reverse: (most rows, folds, repeats).
_PLANS = ((2_000, 10, 3), (50_000, 10, 1), (500_000, 5, 1))
_FOLDS_OF_MOST_ROWS = 3
# Shrinkage makes extra leaves nearly harmless, so the very least error can take a hundred times as many.
_NEGLIGIBLE = 0.002


def folds_for(rows: Rows, cv: Any, seed: int) -> Sequence[Fold]:
    n_rows = rows.size.n_rows
    if cv is None:
        n_folds, n_repeats = next(
            (plan[1:] for plan in _PLANS if n_rows <= plan[0]), (_FOLDS_OF_MOST_ROWS, 1)
        )
    elif isinstance(cv, int | np.integer):
        n_folds, n_repeats = int(cv), 1
    else:
        return rows.given_folds(cv)
    if n_rows <= n_folds:
        n_folds, n_repeats = n_rows, 1
    return [
        partial(rows.fold, i, n_folds, seed + repeat) for repeat in range(n_repeats) for i in range(n_folds)
    ]


class Curves(NamedTuple):
    """Mean held-out losses, as (strengths, subtrees)."""

    error: np.ndarray
    standard_error: np.ndarray
    smooth_error: np.ndarray
    """The Brier score where `error` counts mistakes, which shrinkage barely moves; otherwise the same."""


def _sums_along(
    first_cut: np.ndarray, n_alphas: int, judge: Judge, strengths: Sequence[float], unit: float, visit: Visit
) -> np.ndarray:
    """For each strength and α: the summed loss, squared loss and smooth loss of the tree pruned there."""
    tree, plain = visit.tree, node_answers(visit.tree, judge.counts_classes) / unit
    visit = visit._replace(truth=visit.truth / unit)
    # A node is a leaf from its own first cut until its parent's.
    last_cut = np.append(n_alphas, first_cut[tree.parent[1:]])
    nodes = np.flatnonzero(first_cut < last_cut)
    firsts, lasts = first_cut[nodes], last_cut[nodes]

    def along(losses: np.ndarray) -> np.ndarray:
        losses = losses[nodes]
        return np.cumsum(
            np.bincount(firsts, losses, n_alphas + 1) - np.bincount(lasts, losses, n_alphas + 1)
        )[:-1]

    sums = np.empty((3, len(strengths), n_alphas))
    for index, strength in enumerate(strengths):
        answers = shrunk(tree, plain, strength)
        sums[0, index], sums[1, index] = map(along, visit.node_losses(judge, answers))
        is_rough = judge.measure == "cost" and len(strengths) > 1
        sums[2, index] = (
            along(visit.node_losses(judge._replace(measure="brier"), answers)[0])
            if is_rough
            else sums[0, index]
        )
    return sums


def cross_validate(
    rows: Rows,
    folds: Sequence[Fold],
    grow: Callable[[Rows], WeakestLinks],
    alphas: np.ndarray,
    judge: Judge,
    strengths: Sequence[float],
    unit: float,
) -> Curves | None:
    """Score the subtree for each of `alphas`. Returns None if no fold has rows on both sides.

    Targets are measured in `unit`, which keeps the squares of their losses within float64.
    """
    total_weight = rows.size.weight

    def run(fold: Fold) -> tuple[np.ndarray | float, float]:
        rest, held = fold()
        if rest.size.n_rows == 0 or held.size.n_rows == 0:
            return 0.0, 0.0
        links = grow(rest)
        first_cut = links.first_cut(alphas * (rest.size.weight / total_weight))
        return held.summed_over(
            links.tree, partial(_sums_along, first_cut, len(alphas), judge, strengths, unit)
        ), held.size.weight

    results = threads.parallel_map(run, folds, rows.n_threads, "Cross-validating")
    held_weight = sum(weight for _, weight in results)
    if held_weight == 0:
        return None
    error, squares, smooth_error = np.maximum(sum(sums for sums, _ in results) / held_weight, 0.0)  # type: ignore[misc]
    # Repeats reuse the rows, so they do not make the estimate that much surer.
    n_cases = min(held_weight, total_weight) / rows.size.row_weight
    standard_error = np.sqrt(np.maximum(squares - error**2, 0.0) / n_cases)
    scale = unit * unit if judge.measure == "squared" else unit
    return Curves(error * scale, standard_error * scale, smooth_error * scale)


def typical_alphas(alphas: np.ndarray) -> np.ndarray:
    """The geometric middle of the range of α in which each subtree is the best."""
    return np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)


def choose_subtree(error: np.ndarray, standard_error: np.ndarray, rule: str) -> int:
    """The smallest subtree whose error is the least or, by the other rules, near enough to it."""
    best = np.flatnonzero(error <= error.min() + 1e-12 * error.max())[-1]
    leeway = {"cv": 0.0, "auto": _NEGLIGIBLE * error[best], "1se": standard_error[best]}[rule]
    return int(np.flatnonzero(error <= error[best] + leeway + 1e-12 * error.max())[-1])
