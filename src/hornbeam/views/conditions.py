"""The one description of what leads into each branch, which every view prints from.

A comparison is false for a missing value, and a level that the model never saw counts as missing.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import Enum
from heapq import nsmallest
from typing import NamedTuple

import numpy as np

from hornbeam.model.model import Model
from hornbeam.model.splits import Cut, Question, Split, split_at
from hornbeam.views import wording

_NO_LEVELS: frozenset[int] = frozenset()
_SHORT_LIST, _LONG_LIST = 6, 12


class Bound(NamedTuple):
    threshold: float
    text: str


class Condition(NamedTuple):
    """A set of one column's values. An ordered column lists no levels: it has its range, or no value."""

    column: int
    levels: frozenset[int] = _NO_LEVELS
    negated: bool = False
    """Whether the set holds the values other than `levels`."""
    above: Bound | None = None
    up_to: Bound | None = None
    gaps: bool = False

    def holds(self, value: float) -> bool:
        """For an encoded value: a number, a level's code, or NaN."""
        if value != value:
            return self.gaps
        return (
            (value in self.levels) != self.negated
            and (self.above is None or value > self.above.threshold)
            and (self.up_to is None or value <= self.up_to.threshold)
        )

    def __and__(self, other: Condition) -> Condition:
        if self.negated:
            levels = self.levels | other.levels if other.negated else other.levels - self.levels
        else:
            levels = self.levels - other.levels if other.negated else self.levels & other.levels
        above = max(self.above, other.above) if self.above and other.above else self.above or other.above
        up_to = min(self.up_to, other.up_to) if self.up_to and other.up_to else self.up_to or other.up_to
        negated = self.negated and other.negated
        if above and up_to and above.threshold >= up_to.threshold:
            negated = False
        return Condition(self.column, levels, negated, above, up_to, self.gaps and other.gaps)


class Answer(NamedTuple):
    """What one question says about one branch."""

    placed: Condition
    """The values that it sends down the branch."""
    unplaced: Condition
    """The values that it sends nowhere: gaps, and levels that no training row brought to the node."""

    @property
    def either(self) -> Condition:
        placed, unplaced = self
        if unplaced.negated:
            return Condition(placed.column, unplaced.levels - placed.levels, True, gaps=True)
        levels = placed.levels | unplaced.levels
        return Condition(placed.column, levels, placed.negated, placed.above, placed.up_to, True)


class Gaps(Enum):
    """Whether a branch takes the rows that neither the question nor a surrogate can place."""

    NO = "no"
    LEARNED = "learned"
    DEFAULT = "default"
    IN_PART = "in part"


class Branch(NamedTuple):
    child: int
    answer: Answer
    surrogates: tuple[Answer, ...]
    gaps: Gaps

    @property
    def column(self) -> int:
        return self.answer.placed.column

    @property
    def stated(self) -> Condition:
        """What an edge says: the question's answer, with gaps if training chose this side for them."""
        placed, unplaced = self.answer
        takes_the_rest = self.gaps in (Gaps.LEARNED, Gaps.DEFAULT) and not self.surrogates
        is_long = len(placed.levels) > _LONG_LIST and len(unplaced.levels) < 2 * len(placed.levels)
        if takes_the_rest and is_long:  # It may print as "not in", which must name no level that comes here.
            placed = self.answer.either._replace(gaps=False)
        only_gaps = self.gaps is not Gaps.NO and not placed.negated and not placed.levels
        if only_gaps or (self.gaps is Gaps.LEARNED and not self.surrogates):
            return placed._replace(gaps=True)
        return placed

    @property
    def is_fallback(self) -> bool:
        """Whether gaps may come here although `stated` is silent about them."""
        return self.gaps in (Gaps.LEARNED, Gaps.DEFAULT) and not self.stated.gaps


class Conditions:
    """A single tree's branches, and the words for them.

    `shown(node, column)` gives values that will be read beside a node's cut. The cut is then printed with
    enough digits to keep each of them on its own side.
    """

    def __init__(self, model: Model, shown: Callable[[int, int], np.ndarray] | None = None) -> None:
        self.tree, self.columns, self._shown = model.tree, model.schema.columns, shown

    def branches(self, node: int, max_surrogates: int | None = None) -> list[Branch]:
        split = split_at(self.tree, node)
        if split is None:
            return []
        answers = self._answers(node, split.question)
        surrogates = [self._answers(node, other.question) for other in split.surrogates[:max_surrogates]]
        return [
            Branch(child, answers[i], tuple([each[i] for each in surrogates]), _gaps(split, i))
            for i, child in enumerate(split.children)
        ]

    def _answers(self, node: int, question: Question) -> list[Answer]:
        column = question.column
        gaps = Condition(column, gaps=True)
        if isinstance(question, Cut):
            if question.threshold == math.inf:
                sides = [Condition(column, negated=True), Condition(column)]
            else:
                bound = self._bound(node, question)
                sides = [
                    Condition(column, _NO_LEVELS, True, *ends) for ends in ((None, bound), (bound, None))
                ]
            return [Answer(sides[question.below], gaps), Answer(sides[1 - question.below], gaps)]
        placed = [Condition(column, frozenset(group)) for group in question.groups]
        listed = _NO_LEVELS.union(*question.groups)
        if question.others is not None:
            placed[question.others] = Condition(column, listed - placed[question.others].levels, True)
        elif (n_levels := len(self.columns[column].levels)) > len(listed) + _LONG_LIST:
            gaps = Condition(column, listed, True, gaps=True)
        else:
            gaps = Condition(column, frozenset(range(n_levels)) - listed, gaps=True)
        return [Answer(condition, gaps) for condition in placed]

    def _bound(self, node: int, cut: Cut) -> Bound:
        column = self.columns[cut.column]
        value = wording.short_cut(column, cut.threshold, cut.lower, cut.upper)
        if self._shown is not None and value != cut.threshold:
            shown = self._shown(node, cut.column)
            lower = float(shown[shown <= cut.threshold].max(initial=cut.lower))
            upper = float(shown[shown > cut.threshold].min(initial=cut.upper))
            value = wording.short_cut(column, cut.threshold, lower, upper)
        return Bound(cut.threshold, wording.value_text(column, value))

    def name(self, column: int) -> str:
        return wording.name_text(self.columns[column].name)

    def n_levels(self, condition: Condition) -> int:
        """How many levels a condition on a category holds."""
        listed = len(condition.levels)
        return len(self.columns[condition.column].levels) - listed if condition.negated else listed

    def has_values(self, condition: Condition) -> bool:
        if self.columns[condition.column].is_category:
            return self.n_levels(condition) > 0
        return condition.negated

    def listing(self, condition: Condition) -> tuple[frozenset[int], bool]:
        """The codes to print, and whether they are the excluded ones: whichever is easier to read."""
        n_all, n_in = len(self.columns[condition.column].levels), self.n_levels(condition)
        n_out = n_all - n_in
        if condition.negated:
            negated = n_out < n_in and (n_out == 1 or n_in > _SHORT_LIST)
        else:
            negated = n_out < n_in and n_in > _LONG_LIST
        if negated == condition.negated:
            return condition.levels, negated
        return frozenset(range(n_all)) - condition.levels, negated

    def level_texts(self, column: int, codes: frozenset[int], most: int | None) -> list[str]:
        levels = self.columns[column].levels
        if most is None or len(codes) <= most + 1:
            return [wording.level_text(levels[code]) for code in sorted(codes)]
        first = [wording.level_text(levels[code]) for code in nsmallest(most, codes)]
        return [*first, f"… {len(codes) - most:,} more"]

    def has_every_value(self, condition: Condition) -> bool:
        column = self.columns[condition.column]
        if column.is_category:
            return self.n_levels(condition) == len(column.levels)
        return condition.negated and condition.above is None and condition.up_to is None

    def text(self, condition: Condition, max_levels: int | None = None) -> str:
        """Such as `30 < age ≤ 45`, `job in {clerk, cook} or missing`, or `age is missing`."""
        name = self.name(condition.column)
        if not self.has_values(condition):
            return f"{name} is missing" if condition.gaps else f"{name} in {{}}"
        if self.has_every_value(condition) and len(condition.levels) != 1:
            return f"{name} is anything" if condition.gaps else f"{name} is not missing"
        if condition.above and condition.up_to:
            test = f"{condition.above.text} < {name} ≤ {condition.up_to.text}"
        elif condition.above:
            test = f"{name} > {condition.above.text}"
        elif condition.up_to:
            test = f"{name} ≤ {condition.up_to.text}"
        else:
            codes, negated = self.listing(condition)
            levels = ", ".join(self.level_texts(condition.column, codes, max_levels))
            if len(codes) == 1:
                test = f"{name} {'≠' if negated else '='} {levels}"
            else:
                test = f"{name} {'not in' if negated else 'in'} {{{levels}}}"
        return f"{test} or missing" if condition.gaps else test

    def term(self, condition: Condition, max_levels: int | None = None) -> str:
        """The text, bracketed if it could not otherwise be joined to another with "and"."""
        text = self.text(condition, max_levels)
        return f"({text})" if condition.gaps and text.endswith(" or missing") else text


def _gaps(split: Split, branch: int) -> Gaps:
    if split.gap_branch is None:
        return Gaps.IN_PART if split.shares[branch] > 0 else Gaps.NO
    if split.gap_branch != branch:
        return Gaps.NO
    return Gaps.LEARNED if split.saw_gaps else Gaps.DEFAULT
