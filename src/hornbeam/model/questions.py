"""The questions that nodes ask, as parallel arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from hornbeam.kernels.routing import NO_BRANCH, QuestionArrays


def take_runs(start: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For items grouped in runs by `start`: the new `start` of the chosen runs, and their items."""
    if start[-1] == 0:
        return np.zeros(len(runs) + 1, np.int64), np.empty(0, np.int64)
    lengths = start[runs + 1] - start[runs]
    new_start = run_starts(lengths)
    return new_start, np.repeat(start[runs] - new_start[:-1], lengths) + np.arange(new_start[-1])


def run_starts(lengths: np.ndarray) -> np.ndarray:
    start = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=start[1:])
    return start


@dataclass(frozen=True, eq=False)
class Questions:
    """A question on an ordered column has a threshold; one on a category lists levels and their branches."""

    column: np.ndarray
    """int32; -1 where there is no question."""
    threshold: np.ndarray
    """NaN for a category. Infinity parts the rows that have a value from those that do not."""
    lower: np.ndarray
    upper: np.ndarray
    """The node's training values on either side of the threshold."""
    others: np.ndarray
    """int32: the branch for values above the threshold, or for known levels that are not listed."""
    level_start: np.ndarray
    """int64: question i lists the levels level_start[i]:level_start[i + 1], in rising order of code."""
    level_code: np.ndarray
    level_branch: np.ndarray

    @classmethod
    def blank(cls, n_questions: int) -> Questions:
        return cls(
            np.full(n_questions, -1, np.int32),
            np.full(n_questions, np.nan),
            np.full(n_questions, np.nan),
            np.full(n_questions, np.nan),
            np.full(n_questions, NO_BRANCH, np.int32),
            np.zeros(n_questions + 1, np.int64),
            np.empty(0, np.int32),
            np.empty(0, np.int32),
        )

    @classmethod
    def joined(cls, parts: Sequence[Questions]) -> Questions:
        arrays = {f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)}
        arrays["level_start"] = run_starts(np.concatenate([np.diff(part.level_start) for part in parts]))
        return cls(**arrays)

    def __len__(self) -> int:
        return len(self.column)

    def take(self, chosen: np.ndarray, blank: np.ndarray | None = None) -> Questions:
        """The chosen questions, with no question in the places that the mask `blank` marks."""
        per_question = [a[chosen] for a in (self.column, self.threshold, self.lower, self.upper, self.others)]
        start = self.level_start
        if blank is not None:
            for array, nothing in zip(per_question, (-1, np.nan, np.nan, np.nan, NO_BRANCH), strict=True):
                array[blank] = nothing
            start, chosen = np.append(start, start[-1]), np.where(blank, len(self), chosen)
        start, levels = take_runs(start, chosen)
        column, threshold, lower, upper, others = per_question
        return Questions(
            column, threshold, lower, upper, others, start, self.level_code[levels], self.level_branch[levels]
        )

    def span(self, part: slice) -> Questions:
        """Some neighbouring questions, not copied."""
        start = self.level_start[part.start : part.stop + 1]
        levels = slice(start[0], start[-1])
        per_question = (a[part] for a in (self.column, self.threshold, self.lower, self.upper, self.others))
        return Questions(*per_question, start - start[0], self.level_code[levels], self.level_branch[levels])  # type: ignore[call-arg]

    def for_kernels(self) -> QuestionArrays:
        return QuestionArrays(
            column=self.column,
            threshold=self.threshold,
            others=self.others,
            level_start=self.level_start,
            level_code=self.level_code,
            level_branch=self.level_branch,
        )


NO_QUESTIONS = Questions.blank(0)
