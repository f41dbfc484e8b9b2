"""The impurity formulas, shared by the grower and by `hornbeam.measures`.

A set of rows with weight w and class weights s has loss `offset − merit`, where the offset adds up over
rows. A split's gain is therefore its children's merit less the parent's.
"""

from __future__ import annotations

import math
from typing import Any

from hornbeam.kernels.growth.state import ENTROPY, ERROR, POISSON, SQUARES
from hornbeam.kernels.runtime import F64, Struct, inline, kernel


@inline
def xlogx(x: float, table: Any) -> float:
    if len(table):
        return table[int(x)]
    return x * math.log(x) if x > 0.0 else 0.0


@inline
def add_term(criterion: int, terms: float, slot: float, weight: float, table: Any) -> float:
    if criterion == SQUARES:
        return terms + slot * slot
    if criterion == ENTROPY:
        return terms + xlogx(slot, table)
    if criterion == ERROR:
        return max(terms, slot)
    return terms + slot * math.log(slot / weight) if slot > 0.0 else terms


@inline
def merit(criterion: int, terms: float, weight: float, n_outputs: int, table: Any) -> float:
    if criterion == SQUARES:
        return terms / weight
    if criterion == ERROR or criterion == POISSON:  # noqa: SIM109
        return terms
    return terms - n_outputs * xlogx(weight, table)


@inline
def class_loss(criterion: int, counts: Any, weight: float, n_outputs: int, table: Any) -> float:
    """Weight times Gini, entropy in nats, or classification error."""
    terms = 0.0
    for slot in range(len(counts)):
        terms = add_term(criterion, terms, counts[slot], weight, table)
    offset = 0.0 if criterion == ENTROPY else n_outputs * weight
    return max(offset - merit(criterion, terms, weight, n_outputs, table), 0.0)


class Counts(Struct):
    counts: F64
    weights: F64
    losses: F64
    no_table: F64


@kernel
def class_losses(criterion: int, n_outputs: int, sets: Counts) -> None:
    width = len(sets.counts) // len(sets.losses)
    for index in range(len(sets.losses)):
        counts, weight = sets.counts[index * width : (index + 1) * width], sets.weights[index]
        sets.losses[index] = (
            class_loss(criterion, counts, weight, n_outputs, sets.no_table) if weight > 0 else 0.0
        )
