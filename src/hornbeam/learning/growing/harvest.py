"""The grower's store, turned into a `Tree` whose thresholds are values again."""

from __future__ import annotations

from typing import Any

import numpy as np

from hornbeam.kernels.growth import harvest as kernels
from hornbeam.kernels.growth import state
from hornbeam.learning.growing.objective import Objective
from hornbeam.learning.growing.ranked import Ranked
from hornbeam.learning.growing.settings import Growth
from hornbeam.model.questions import Questions, run_starts
from hornbeam.model.tree import Tree
from hornbeam.system import threads

_CUTS_PER_THREAD = 10_000


def thresholds_between(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    cuts = kernels.Gaps(lower=lower, upper=upper, threshold=np.empty(len(lower)))
    kernels.midpoints(cuts)
    return cuts.threshold


def cuts_between(
    ranked: Ranked, column: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, ...]:
    """(threshold, lower, upper) as a tree holds them. An upper value of NaN parts the gaps from the rest."""
    parts_gaps = np.isnan(upper)
    threshold = thresholds_between(lower, upper)
    lower[parts_gaps] = upper[parts_gaps] = np.inf
    if ranked.is_temporal.any():
        threshold = np.where(ranked.is_temporal[column], np.maximum(np.floor(threshold), lower), threshold)
    return threshold, lower, upper


def _cuts(ranked: Ranked, column: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    if ranked.bin_rows is not None:
        is_last, first_row, last_row = low + 1 >= ranked.ranks.n_values[column], *ranked.bin_rows
        low, high = last_row[column, low], np.where(is_last, -1, first_row[column, low + ~is_last])
    lower, upper = ranked.table.cells(low, column), ranked.table.cells(np.maximum(high, 0), column)
    upper[high < 0] = np.nan
    return cuts_between(ranked, column, lower, upper)


def _room_for(n_questions: int, n_levels: int) -> kernels.Asked:
    return kernels.Asked(
        counts=np.zeros(2, np.int64),
        column=np.empty(n_questions, np.int32),
        others=np.empty(n_questions, np.int32),
        level_start=np.zeros(n_questions + 1, np.int64),
        level_code=np.empty(n_levels, np.int32),
        level_branch=np.empty(n_levels, np.int32),
        cuts=np.empty((4, n_questions), np.int64),
    )


_NO_SURROGATES = _room_for(0, 0)


def _questions(ranked: Ranked, growth: Growth, asked: kernels.Asked, n_threads: int) -> Questions:
    n_questions, n_cuts = asked.counts.tolist()
    column, level_start = asked.column[:n_questions], asked.level_start[: n_questions + 1]
    codes, branches = asked.level_code[: level_start[-1]].copy(), asked.level_branch[: level_start[-1]].copy()
    if growth.categories == state.MULTIWAY:
        n_levels = np.append(ranked.ranks.n_values * ranked.ranks.is_category, 0)[column]
        level_start = run_starts(n_levels)
        codes = branches = (np.arange(level_start[-1]) - np.repeat(level_start[:-1], n_levels)).astype(
            np.int32
        )
    threshold, lower, upper = np.full((3, n_questions), np.nan)

    def fill(part: slice) -> None:
        asking, *cuts = asked.cuts[:, part]
        threshold[asking], lower[asking], upper[asking] = _cuts(ranked, *cuts)

    threads.parallel_map(
        fill, threads.spans(n_cuts, max(_CUTS_PER_THREAD, -(-n_cuts // n_threads))), n_threads
    )
    return Questions(
        column, threshold, lower, upper, asked.others[:n_questions], level_start, codes, branches
    )


def harvest(
    ranked: Ranked,
    objective: Objective,
    growth: Growth,
    store: state.Store,
    root: int,
    n_nodes: int,
    weight_scale: float,
    n_threads: int = 1,
) -> Tree:
    n_surrogates = n_nodes // 2 * state.MOST_SURROGATES * (growth.gaps == state.SURROGATE)
    made = kernels.Harvest(
        is_category=ranked.ranks.is_category,
        pending=np.empty(n_nodes, np.int32),
        n_children=np.empty(n_nodes, np.int32),
        questions=_room_for(n_nodes, len(store.level_code)),
        gap_branch=np.empty(n_nodes, np.int32),
        saw_gaps=np.empty(n_nodes, np.uint8),
        n_rows=np.empty(n_nodes),
        weight=np.empty(n_nodes),
        impurity=np.empty(n_nodes),
        value=np.empty((n_nodes, objective.width)),
        surrogates=_room_for(n_surrogates, len(store.level_code)) if n_surrogates else _NO_SURROGATES,
        surrogate_node=np.empty(n_surrogates, np.int32),
        agreement=np.empty(n_surrogates),
        weight_scale=weight_scale,
        impurity_scale=objective.impurity_scale,
        value_scale=weight_scale if objective.has_classes else objective.value_scale,
    )
    kernels.harvest(store, root, made)
    surrogates: dict[str, Any] = {}
    if n_surrogates := made.surrogates.counts[0]:
        surrogates = {
            "surrogates": _questions(ranked, growth, made.surrogates, n_threads),
            "surrogate_node": made.surrogate_node[:n_surrogates],
            "agreement": made.agreement[:n_surrogates],
        }
    questions = _questions(ranked, growth, made.questions, n_threads)
    statistics = (made.n_rows, made.weight, made.impurity, made.value)
    return Tree(
        made.n_children, questions, made.gap_branch, made.saw_gaps.view(bool), *statistics, **surrogates
    )
