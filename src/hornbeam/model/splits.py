"""A node's split as a small object. Views and exports read these, not the tree's arrays.

The routing rule, which every export must reproduce: ask the split's question; if it gives no branch, ask
each surrogate in turn; if none does, take `gap_branch`. A level that the model never saw is a gap.
"""

from __future__ import annotations

from typing import NamedTuple

from hornbeam.kernels.routing import BLEND, NO_BRANCH
from hornbeam.model.questions import Questions
from hornbeam.model.tree import Tree


class Cut(NamedTuple):
    """`value <= threshold` takes branch `below`, and greater values the other one. A gap gives no branch."""

    column: int
    threshold: float
    lower: float
    upper: float
    """Every number in [lower, upper) parts the node's training rows as the threshold does."""
    below: int
    """Always 0, except in a surrogate."""


class Grouping(NamedTuple):
    """Each listed level takes its branch. A gap gives no branch."""

    column: int
    groups: tuple[tuple[int, ...], ...]
    """The level codes listed for each branch, rising."""
    others: int | None
    """The branch of the column's other levels, or None if they give no branch."""


Question = Cut | Grouping


class Surrogate(NamedTuple):
    question: Question
    agreement: float


class Split(NamedTuple):
    question: Question
    children: tuple[int, ...]
    shares: tuple[float, ...]
    """Each child's part of the node's training weight."""
    surrogates: tuple[Surrogate, ...]
    gap_branch: int | None
    """None blends: the answer is the sum of each child's answer times its share."""
    saw_gaps: bool
    """False if `gap_branch` is only a default, since no training row here lacked the column."""


def _question(questions: Questions, index: int, n_branches: int) -> Question:
    column, others = questions.column.item(index), questions.others.item(index)
    first, last = questions.level_start.item(index), questions.level_start.item(index + 1)
    if first == last:
        lower, upper = questions.lower.item(index), questions.upper.item(index)
        return Cut(column, questions.threshold.item(index), lower, upper, 1 - others)
    groups: list[list[int]] = [[] for _ in range(n_branches)]
    codes, branches = questions.level_code[first:last].tolist(), questions.level_branch[first:last].tolist()
    for code, branch in zip(codes, branches, strict=True):
        groups[branch].append(code)
    return Grouping(column, tuple(map(tuple, groups)), None if others == NO_BRANCH else others)


def split_at(tree: Tree, node: int) -> Split | None:
    """The split of a node, or None at a leaf."""
    if tree.n_children.item(node) == 0:
        return None
    children = tuple(tree.children(node).tolist())
    weight, gap_branch = tree.weight.item(node), tree.gap_branch.item(node)
    surrogates = range(tree.surrogate_start.item(node), tree.surrogate_start.item(node + 1))
    return Split(
        _question(tree.questions, node, len(children)),
        children,
        tuple(tree.weight.item(child) / weight if weight else 0.0 for child in children),
        tuple(Surrogate(_question(tree.surrogates, s, 2), tree.agreement.item(s)) for s in surrogates),
        None if gap_branch == BLEND else gap_branch,
        tree.saw_gaps.item(node),
    )
