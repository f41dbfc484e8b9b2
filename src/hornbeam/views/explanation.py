"""The answer to "why?" for one row, as data and as text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from hornbeam.views import wording
from hornbeam.views.excerpt import check_limit

_MAX_STEPS, _MAX_CONTRIBUTIONS = 60, 12

How = Literal["value", "surrogate", "learned", "default", "blended"]


@dataclass(frozen=True)
class Step:
    """A row's move from a node to one of its children."""

    node: int
    child: int
    column: str
    value: Any
    """The row's own value: None if it is missing, and text for a date, time or duration."""
    status: Literal["known", "missing", "unseen", "absent"]
    """An unseen level is new to the model; an absent one is new to this node."""
    condition: str
    how: How
    """What chose the branch: the value, a surrogate, the side learned for gaps, the default, or blending."""
    share: float
    """The part of the row that reaches the child."""
    reason: str
    outcome: str


@dataclass(frozen=True)
class Contribution:
    """How far the splits on one column moved an ensemble's answer along the row's paths."""

    column: str
    value: Any
    change: float
    reason: str


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it, or read its parts. A tree gives `steps` and `leaves`; an ensemble, `contributions`."""

    prediction: Any
    probabilities: dict[Any, float] | list[dict[Any, float]] | None
    summary: str
    start: str
    steps: list[Step]
    leaves: dict[int, float]
    """The row's share in each leaf that it reaches."""
    baseline: float | None
    contributions: list[Contribution]
    notes: list[str]

    def to_text(self, max_steps: int | None = _MAX_STEPS) -> str:
        check_limit("max_steps", max_steps, 2)
        lines = list(self._step_lines())
        if max_steps is not None and len(lines) > max_steps:
            head = max_steps // 2
            lines[head : head - max_steps] = [f"  … {wording.counted(len(lines) - max_steps, 'more step')}"]
        return "\n".join([self.summary, self.start, *lines, *self._contribution_lines(), *self.notes])

    def _step_lines(self) -> Iterator[str]:
        indents = {0: 1}
        for step in self.steps:
            indent = indents[step.node]
            indents[step.child] = min(indent + (step.how == "blended"), 20)
            yield f"{'  ' * indent}{step.reason} → [{step.child}] {step.outcome}"

    def _contribution_lines(self) -> list[str]:
        entries = [(part.change, part.reason) for part in self.contributions[:_MAX_CONTRIBUTIONS]]
        if rest := self.contributions[_MAX_CONTRIBUTIONS:]:
            entries.append((sum(part.change for part in rest), wording.counted(len(rest), "other column")))
        signed = ["+-"[change < 0] + wording.rounded(abs(change), 3) for change, _ in entries]
        width = max(map(len, signed), default=0)
        return [f"  {text:<{width}}  {reason}" for text, (_, reason) in zip(signed, entries, strict=True)]

    def to_dict(self) -> dict[str, Any]:
        """Plain data that strict JSON can hold."""
        return vars(self) | {
            "steps": [dict(vars(step)) for step in self.steps],
            "leaves": [{"leaf": leaf, "share": share} for leaf, share in self.leaves.items()],
            "contributions": [dict(vars(part)) for part in self.contributions],
        }

    def __str__(self) -> str:
        return self.to_text()

    __repr__ = __str__
