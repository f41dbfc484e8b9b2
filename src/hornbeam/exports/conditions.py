"""The routing rule as one self-contained condition per branch, which each exporter then spells.

Conditions take it that a level the model never saw has already been turned into a gap.
"""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from hornbeam.data.schema import Column
from hornbeam.model.model import Model
from hornbeam.model.splits import Cut, Question, Split, split_at
from hornbeam.model.tree import Tree


class Compare(NamedTuple):
    """`value > threshold` if `above`, else `value <= threshold`. In every test, `gap` is a gap's outcome."""

    column: int
    threshold: float
    above: bool
    gap: bool


class Member(NamedTuple):
    """The level is one of `codes`, or if `negated` is none of them."""

    column: int
    codes: tuple[int, ...]
    negated: bool
    gap: bool


class Presence(NamedTuple):
    """Every value has the outcome `value`."""

    column: int
    value: bool
    gap: bool


Test = Compare | Member | Presence


class Condition(NamedTuple):
    """The outcome of the first pair (applies, test) that applies; if none does, the outcome of `last`."""

    earlier: tuple[tuple[Test, Test], ...]
    last: Test


def _gives(question: Question, branch: int | None, fallback: int | None) -> Test:
    """Whether a question gives `branch`, when rows that it cannot place take `fallback`."""
    column, gap = question.column, branch == fallback
    if isinstance(question, Cut):
        if branch is None or question.threshold == math.inf:
            return Presence(column, branch == question.below, gap)
        return Compare(column, question.threshold, branch != question.below, gap)
    negated = branch == (fallback if question.others is None else question.others)
    if negated:
        codes = tuple(sorted(c for b, group in enumerate(question.groups) if b != branch for c in group))
    else:
        codes = () if branch is None or branch >= len(question.groups) else question.groups[branch]
    return Member(column, codes, negated, gap) if codes else Presence(column, negated, gap)


def opposite(test: Test) -> Test:
    if isinstance(test, Compare):
        return test._replace(above=not test.above, gap=not test.gap)
    if isinstance(test, Member):
        return test._replace(negated=not test.negated, gap=not test.gap)
    return test._replace(value=not test.value, gap=not test.gap)


def condition(split: Split, branch: int) -> Condition:
    """What holds of exactly the rows that take this branch whole."""
    *earlier, last = [split.question, *(surrogate.question for surrogate in split.surrogates)]
    pairs = tuple((opposite(_gives(asked, None, None)), _gives(asked, branch, None)) for asked in earlier)
    return Condition(pairs, _gives(last, branch, split.gap_branch))


def inner_nodes(tree: Tree) -> Iterator[tuple[int, Split]]:
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        split = split_at(tree, node)
        assert split is not None
        yield node, split


class Step(NamedTuple):
    """Part of an outline. A row that meets an "if" goes into its block, and ends at a leaf in there."""

    kind: Literal["if", "leaf", "end"]
    node: int
    condition: Condition | None = None


def _nesting(tree: Tree) -> list[int]:
    """Each node's Strahler number: how deep its blocks nest if the deepest child needs no block."""
    nesting, runner_up, parents = [0] * tree.n_nodes, [-1] * tree.n_nodes, tree.parent.tolist()
    deepest = [-1] * tree.n_nodes
    for node in range(tree.n_nodes - 1, -1, -1):
        nesting[node] = max(deepest[node], runner_up[node] + 1)
        if node:
            parent = parents[node]
            runner_up[parent] = max(runner_up[parent], min(deepest[parent], nesting[node]))
            deepest[parent] = max(deepest[parent], nesting[node])
    return nesting


def outline(tree: Tree) -> Iterator[Step]:
    """A tree that does not blend, as blocks that nest at most log2(leaves) deep, whatever its depth.

    At each node one child needs no block of its own: the rows that entered no other block are its rows.
    """
    nesting, pending = _nesting(tree), [Step("leaf", 0)]
    while pending:
        step = pending.pop()
        split = split_at(tree, step.node) if step.kind == "leaf" else None
        if split is None:
            yield step
            continue
        last = max(reversed(split.children), key=nesting.__getitem__)
        pending.append(Step("leaf", last))
        for branch, child in reversed(list(enumerate(split.children))):
            if child != last:
                pending += [
                    Step("end", child),
                    Step("leaf", child),
                    Step("if", child, condition(split, branch)),
                ]


def used_columns(model: Model) -> list[int]:
    asked = [part.column for tree in model.trees for part in (tree.questions, tree.surrogates)]
    return [column for column in np.unique(np.concatenate(asked)).tolist() if column >= 0]


def level_type(column: Column) -> Literal["text", "boolean", "integer", "real", "mixed"]:
    """The type of column that can hold all of a category's levels."""
    types = set(map(type, column.levels))
    if types <= {str}:
        return "text"
    if types == {bool}:
        return "boolean"
    if types == {int}:
        return "integer"
    return "real" if str not in types else "mixed"


def as_temporal(microseconds: float, column: Column) -> dt.datetime | dt.time | dt.timedelta:
    """The value that a temporal column holds as this number. A date is its midnight."""
    elapsed = dt.timedelta(microseconds=math.floor(microseconds))
    if column.kind == "duration":
        return elapsed
    moment = dt.datetime(1970, 1, 1, tzinfo=dt.UTC if column.timezone else None) + elapsed
    return moment.time() if column.kind == "time" else moment


def threshold_note(threshold: float, column: Column) -> str:
    """A temporal threshold in words, for a comment; empty for any other."""
    try:
        return "" if column.kind == "number" else str(as_temporal(threshold, column))
    except OverflowError:
        return ""
