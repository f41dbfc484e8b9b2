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


def _ranges(first: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    start = run_starts(lengths)
    return start, np.repeat(first - start[:-1], lengths) + np.arange(start[-1])


def thresholds_between(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    cuts = kernels.Gaps(lower=lower, upper=upper, threshold=np.empty(len(lower)))
    kernels.midpoints(cuts)
    return cuts.threshold


def _cuts(ranked: Ranked, low: np.ndarray, high: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, ...]:
    if ranked.bin_rows is not None:
        is_last, first_row, last_row = low + 1 >= ranked.ranks.n_values[column], *ranked.bin_rows
        low, high = last_row[column, low], np.where(is_last, -1, first_row[column, low + ~is_last])
    lower, upper = ranked.table.cells(low, column), ranked.table.cells(np.maximum(high, 0), column)
    upper[high < 0] = np.nan
    return cuts_between(ranked, column, lower, upper)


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


def _questions(
    ranked: Ranked,
    growth: Growth,
    store: state.Store,
    source: np.ndarray,
    column: np.ndarray,
    others: np.ndarray,
) -> Questions:
    nodes, is_category = store.nodes, ranked.ranks.is_category
    asking = np.flatnonzero(column >= 0)
    level_start, codes, branches = (
        np.zeros(len(source) + 1, np.int64),
        np.empty(0, np.int32),
        np.empty(0, np.int32),
    )
    if is_category.any():
        by_level = is_category[column[asking]] > 0
        grouping, asking, n_levels = asking[by_level], asking[~by_level], np.zeros(len(source), np.int64)
        if growth.categories == state.MULTIWAY:
            n_levels[grouping] = ranked.ranks.n_values[column[grouping]]
            level_start, levels = _ranges(np.zeros_like(n_levels), n_levels)
            codes = branches = levels.astype(np.int32)
        else:
            n_levels[grouping] = nodes["n_levels"][source[grouping]]
            _, levels = _ranges(nodes["first_level"][source[grouping]], n_levels[grouping])
            level_start, codes = run_starts(n_levels), store.level_code[levels]
            branches = store.level_branch[levels].astype(np.int32)
    threshold, lower, upper = np.full((3, len(source)), np.nan)
    asked = source[asking]
    threshold[asking], lower[asking], upper[asking] = _cuts(
        ranked, nodes["low"][asked], nodes["high"][asked], column[asking]
    )
    return Questions(column, threshold, lower, upper, others, level_start, codes, branches)


def harvest(
    ranked: Ranked,
    objective: Objective,
    growth: Growth,
    store: state.Store,
    n_nodes: int,
    weight_scale: float,
) -> tuple[Tree, np.ndarray]:
    """The tree, and where in the store each of its nodes is."""
    made = kernels.Harvest(
        source=np.empty(n_nodes, np.int32),
        pending=np.empty(n_nodes, np.int32),
        n_children=np.empty(n_nodes, np.int32),
        column=np.empty(n_nodes, np.int32),
        others=np.empty(n_nodes, np.int32),
        gap_branch=np.empty(n_nodes, np.int32),
        saw_gaps=np.empty(n_nodes, np.uint8),
        n_rows=np.empty(n_nodes),
        weight=np.empty(n_nodes),
        impurity=np.empty(n_nodes),
        value=np.empty((n_nodes, objective.width)),
        weight_scale=weight_scale,
        impurity_scale=objective.impurity_scale,
        value_scale=weight_scale if objective.has_classes else objective.value_scale,
    )
    kernels.harvest(store, made)
    surrogates: dict[str, Any] = {}
    if growth.gaps == state.SURROGATE:
        nodes = store.nodes
        counts = nodes["n_surrogates"][made.source]
        _, source = _ranges(nodes["first_surrogate"][made.source], counts)
        column, others = nodes["column"][source], nodes["others"][source].astype(np.int32)
        surrogates = {
            "surrogates": _questions(ranked, growth, store, source, column, others),
            "surrogate_node": np.repeat(np.arange(n_nodes, dtype=np.int32), counts),
            "agreement": np.minimum(nodes["weight"][source], 1.0),
        }
    questions = _questions(ranked, growth, store, made.source, made.column, made.others)
    statistics = (made.n_rows, made.weight, made.impurity, made.value)
    return Tree(
        made.n_children, questions, made.gap_branch, made.saw_gaps.view(bool), *statistics, **surrogates
    ), made.source
