"""What `hornbeam fit` was asked for, and the learner that this describes."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hornbeam.data.schema import Column, Level, did_you_mean
from hornbeam.files.source import candidates, listed
from hornbeam.learning.learners import LEARNERS, Learner

_ESTIMATORS = {
    "cart": "CART",
    "c45": "C45",
    "id3": "ID3",
    "forest": "RandomForest",
    "boosting": "GradientBoosting",
}
_WORDS = {"none": None, "null": None, "true": True, "false": False}
# Parameters that only Python can make use of.
_NOT_SETTABLE = ("verbose", "warm_start", "oob_score")


@dataclass(frozen=True, kw_only=True)
class Request:
    data: Sequence[str]
    reading: Mapping[str, Any]
    target: str | None = None
    task: str | None = None
    algorithm: str = "cart"
    parameters: Mapping[str, str] = field(default_factory=dict)
    costs: Sequence[tuple[str, str, float]] = ()
    weights: str | None = None
    seed: int = 0
    threads: int | None = None
    workers: int | None = None
    scheduler: str | None = None
    validation: str | None = None
    test: str | None = None
    folds: int | None = None
    no_score: bool = False
    output: str | None = None
    plot: str | None = None
    report: str | None = None
    member: int | None = None
    steps: bool = False
    as_json: bool = False

    @property
    def is_ensemble(self) -> bool:
        return self.algorithm in ("forest", "boosting")

    @property
    def protected(self) -> list[str | None]:
        """The target, then any weights."""
        return [self.target] + [self.weights] * (self.weights is not None)

    @property
    def asked_task(self) -> str | None:
        is_numeric = self.parameters.get("criterion") in ("squared_error", "absolute_error", "poisson")
        return self.task or ("regress" if is_numeric else None)

    @property
    def needs_classes(self) -> bool:
        return self.algorithm in ("c45", "id3") or bool(self.costs) or "class_weight" in self.parameters

    def learner(self, target: Column) -> Learner:
        """A classifier if the target is a category, and otherwise a regressor."""
        kind = self._learner_type(target.is_category)
        values: dict[str, Any] = {"random_state": self.seed, "n_jobs": self.threads} | self._values(kind)
        if self.costs:
            values["costs"] = {
                (_level(actual, target), _level(predicted, target)): cost
                for actual, predicted, cost in self.costs
            }
        if isinstance(weights := values.get("class_weight"), dict):
            values["class_weight"] = {_level(str(label), target): weights[label] for label in weights}
        if self.validation is not None:
            values = self._use_of_validation_rows(values) | values
        learner = kind(**values)
        learner.check_parameters()
        return learner

    def draft_learner(self) -> Learner:
        """Checks the parameters' names with no data. A classifier takes all that its regressor does."""
        kind = self._learner_type(self.task != "regress")
        return kind(**self._values(kind))

    def _learner_type(self, classifies: bool) -> type[Learner]:
        name = _ESTIMATORS[self.algorithm] + ("Classifier" if classifies else "Regressor")
        if name not in LEARNERS:
            raise ValueError(f"--algorithm {self.algorithm} only classifies. Use cart to predict a number.")
        if self.costs and name != "CARTClassifier":
            raise ValueError("--cost needs --algorithm cart, and a target with classes.")
        return LEARNERS[name]

    def _values(self, kind: type[Learner]) -> dict[str, Any]:
        known = sorted(set(kind.parameter_names()).difference(_NOT_SETTABLE))
        values = {name.strip().replace("-", "_"): _value(text) for name, text in self.parameters.items()}
        for name in values.keys() - known:
            raise ValueError(
                f"{kind.estimator} has no parameter {name!r}.{did_you_mean(name, known)} "
                f"It has {', '.join(known)}."
            )
        return values

    def _use_of_validation_rows(self, values: Mapping[str, Any]) -> dict[str, Any]:
        if self.algorithm == "boosting":
            return {"n_iter_no_change": 10}
        return {} if "min_validation_gain" in values else {"pruning": "reduced-error"}


def _value(text: str) -> Any:
    """A Python literal, or else a word."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return _WORDS.get(text.strip().lower(), text.strip())


def _level(text: str, target: Column) -> Level:
    names = list(map(str, target.levels))
    found = candidates(text, names)
    if len(found) != 1:
        hint = did_you_mean(text, names) or f" Its classes are {listed(names, 10)}."
        raise ValueError(f"{target.name!r} has no class {text!r}.{hint}")
    return target.levels[found[0]]
