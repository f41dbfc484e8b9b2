"""From the grower's store to a tree's arrays, in preorder, which no thread count can change."""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.state import Store
from hornbeam.kernels.runtime import F64, I32, I64, U8, Struct, inline, kernel

_POWERS_OF_TEN = tuple(10.0**power for power in range(23))


class Asked(Struct):
    """Questions. Those on ordered columns are listed again in `cuts`, to be given their thresholds."""

    counts: I64  # Of questions and of cuts.
    column: I32
    others: I32
    level_start: I64
    level_code: I32
    level_branch: I32
    cuts: I64  # Four rows: the question, its column, and its node's `low` and `high`.


class Harvest(Struct):
    is_category: U8
    pending: I32
    n_children: I32
    questions: Asked
    gap_branch: I32
    saw_gaps: U8
    n_rows: F64
    weight: F64
    impurity: F64
    value: F64
    surrogates: Asked
    surrogate_node: I32
    agreement: F64
    weight_scale: float
    impurity_scale: float
    value_scale: float


@inline
def _add_question(asked: Asked, store: Store, node: Any, is_category: Any) -> None:
    index, cut, room = asked.counts[0], asked.counts[1], len(asked.column)
    asked.column[index], asked.others[index], level = node.column, node.others, asked.level_start[index]
    for offset in range(node.n_levels):
        asked.level_code[level + offset] = store.level_code[node.first_level + offset]
        asked.level_branch[level + offset] = store.level_branch[node.first_level + offset]
    asked.level_start[index + 1] = level + node.n_levels
    asked.cuts[cut], asked.cuts[room + cut] = index, node.column
    asked.cuts[2 * room + cut], asked.cuts[3 * room + cut] = node.low, node.high
    asked.counts[0] += 1
    asked.counts[1] += (node.column >= 0) & (is_category[max(node.column, 0)] == 0)


@kernel
def harvest(store: Store, root: int, tree: Harvest) -> None:
    width, n_pending = len(tree.value) // len(tree.weight), 1
    tree.pending[0] = root
    for index in range(len(tree.weight)):
        n_pending -= 1
        source = tree.pending[n_pending]
        node = store.nodes[source]
        for child in range(node.first_child + node.n_children - 1, node.first_child - 1, -1):
            tree.pending[n_pending] = child
            n_pending += 1
        _add_question(tree.questions, store, node, tree.is_category)
        for surrogate in range(node.first_surrogate, node.first_surrogate + node.n_surrogates):
            place = tree.surrogates.counts[0]
            tree.surrogate_node[place], tree.agreement[place] = index, min(store.nodes[surrogate].weight, 1.0)
            _add_question(tree.surrogates, store, store.nodes[surrogate], tree.is_category)
        tree.n_children[index], tree.gap_branch[index], tree.saw_gaps[index] = (
            node.n_children,
            node.gap_branch,
            node.saw_gaps,
        )
        tree.n_rows[index], tree.weight[index] = node.n_rows, node.weight * tree.weight_scale
        tree.impurity[index] = node.loss / node.weight * tree.impurity_scale if node.loss > 0.0 else 0.0
        for slot in range(width):
            tree.value[index * width + slot] = store.values[source * width + slot] * tree.value_scale


class Gaps(Struct):
    lower: F64
    upper: F64
    threshold: F64


@inline
def _tidied(value: float) -> float:
    """Rounded to 15 digits, so that the middle of 0.36 and 0.403 is 0.3815 and not a neighbour of it."""
    if not 1e-7 < abs(value) < 1e14:
        return value
    scale = _POWERS_OF_TEN[14 - math.floor(math.log10(abs(value)))]
    return math.floor(value * scale + 0.5) / scale


@kernel
def midpoints(cuts: Gaps) -> None:
    """A threshold in [lower, upper), half way if it can be. With no upper value it is infinite."""
    for index in range(len(cuts.threshold)):
        lower, upper = cuts.lower[index], cuts.upper[index]
        middle = lower / 2.0 + upper / 2.0
        tidy = _tidied(middle)
        if math.isnan(upper):
            cuts.threshold[index] = math.inf
        elif lower < tidy < upper:
            cuts.threshold[index] = tidy
        else:
            cuts.threshold[index] = middle if lower <= middle < upper else lower
