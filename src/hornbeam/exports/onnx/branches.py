"""The routing rule in tensor operations, for the splits that the tree operator cannot express."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.exports.conditions import inner_nodes
from hornbeam.exports.onnx.graph import DOUBLE, INT64, Graph
from hornbeam.model.splits import Cut, Grouping, Question, Split
from hornbeam.model.tree import Tree

Chain = tuple[Question, ...]
"""A split's question, then its surrogates."""


class Cells(NamedTuple):
    """The encoded matrix, and where in it each used column is."""

    graph: Graph
    schema: Schema
    matrix: str
    slots: dict[int, int]


def chain_of(split: Split) -> Chain:
    return (split.question, *(surrogate.question for surrogate in split.surrogates))


def _values(cells: Cells, questions: Sequence[Question]) -> str:
    return cells.graph.columns(cells.matrix, [cells.slots[question.column] for question in questions])


def _cut_branches(cells: Cells, cuts: Sequence[Cut]) -> str:
    op, values = cells.graph.op, _values(cells, cuts)
    below = np.array([cut.below for cut in cuts], np.float64)
    sides = op("Where", op("LessOrEqual", values, [cut.threshold for cut in cuts]), below, 1 - below)
    return op("Where", op("IsNaN", values), values, sides)


def _grouping_branches(cells: Cells, groupings: Sequence[Grouping]) -> str:
    op, values, tables = cells.graph.op, _values(cells, groupings), []
    for grouping in groupings:
        n_levels = len(cells.schema.columns[grouping.column].levels)
        table = np.full(1 + n_levels, np.nan if grouping.others is None else float(grouping.others))
        table[0] = np.nan  # For gaps.
        for branch, codes in enumerate(grouping.groups):
            table[1:][list(codes)] = branch
        tables.append(table)
    starts = np.cumsum([1] + [len(table) for table in tables[:-1]])
    offsets = op("Cast", op("Where", op("IsNaN", values), -1.0, values), to=INT64)
    return op("Gather", np.concatenate(tables), op("Add", offsets, starts))


def branches(cells: Cells, chains: Sequence[Chain]) -> str:
    """(rows, chains): the branch given by each chain's first question that can answer, or else NaN."""
    graph, asked = cells.graph, dict.fromkeys(question for chain in chains for question in chain)
    cuts = [question for question in asked if isinstance(question, Cut)]
    groupings = [question for question in asked if isinstance(question, Grouping)]
    parts = [_cut_branches(cells, cuts)] if cuts else []
    answers = graph.beside(parts + ([_grouping_branches(cells, groupings)] if groupings else []))
    slots = {question: slot for slot, question in enumerate([*cuts, *groupings])}
    chosen = graph.columns(answers, [slots[chain[0]] for chain in chains])
    for rank in range(1, max(map(len, chains))):
        following = graph.columns(answers, [slots[chain[min(rank, len(chain) - 1)]] for chain in chains])
        chosen = graph.op("Where", graph.op("IsNaN", chosen), following, chosen)
    return chosen


def leaf_shares(cells: Cells, tree: Tree) -> str:
    """(rows, leaves): the part of each row that reaches each leaf of a tree that blends."""
    graph, op, n_nodes = cells.graph, cells.graph.op, tree.n_nodes
    chains: list[Chain] = []
    asker, branch_to, if_gap = np.zeros(n_nodes, int), np.zeros(n_nodes), np.zeros(n_nodes)
    for _, split in inner_nodes(tree):
        children = list(split.children)
        asker[children], branch_to[children] = len(chains), range(len(children))
        if_gap[children] = (
            split.shares if split.gap_branch is None else branch_to[children] == split.gap_branch
        )
        chains.append(chain_of(split))
    chosen = graph.columns(branches(cells, chains), asker)
    shares = op("Where", op("IsNaN", chosen), if_gap, op("Cast", op("Equal", chosen, branch_to), to=DOUBLE))
    shares = op("Where", np.arange(n_nodes) == 0, 1.0, shares)
    # Each pass doubles the stretch of its path that a node's share has been multiplied over.
    ancestor = np.maximum(tree.parent, 0)
    while ancestor.any():
        shares, ancestor = op("Mul", shares, graph.columns(shares, ancestor)), ancestor[ancestor]
    return graph.columns(shares, np.flatnonzero(tree.is_leaf))
