"""From the grower's store to a tree's arrays, in preorder, which no thread count can change."""

from __future__ import annotations

import math

from hornbeam.kernels.growth.state import Store
from hornbeam.kernels.runtime import F64, I32, U8, Struct, inline, kernel

_POWERS_OF_TEN = tuple(10.0**power for power in range(23))


class Harvest(Struct):
    source: I32
    pending: I32
    n_children: I32
    column: I32
    others: I32
    gap_branch: I32
    saw_gaps: U8
    n_rows: F64
    weight: F64
    impurity: F64
    value: F64
    weight_scale: float
    impurity_scale: float
    value_scale: float


@kernel
def harvest(store: Store, tree: Harvest) -> None:
    width, n_pending = len(tree.value) // len(tree.source), 1
    tree.pending[0] = 0
    for index in range(len(tree.source)):
        n_pending -= 1
        tree.source[index] = source = tree.pending[n_pending]
        node = store.nodes[source]
        for child in range(node.first_child + node.n_children - 1, node.first_child - 1, -1):
            tree.pending[n_pending] = child
            n_pending += 1
        tree.n_children[index], tree.column[index], tree.others[index] = (
            node.n_children,
            node.column,
            node.others,
        )
        tree.gap_branch[index], tree.saw_gaps[index] = node.gap_branch, node.saw_gaps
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
