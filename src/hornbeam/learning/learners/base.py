"""What all learners share: the checks, and the way from users' X and y to `Rows`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hornbeam.data.inputs import check_size, training_table
from hornbeam.data.schema import Schema, Target
from hornbeam.data.targets import apply_class_weight, conform_targets, sample_weights, training_targets
from hornbeam.learning import parameters
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.rows import Rows, RowsInMemory
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.system import progress, threads


class Extras(NamedTuple):
    """What a fit may be given besides its rows."""

    validation: Rows | None = None
    steps: Steps | None = None
    earlier: Model | None = None
    """The model that a warm start adds to."""


@dataclass(kw_only=True, eq=False, repr=False)
class Learner:
    estimator: ClassVar[str]
    classifies: ClassVar[bool]
    takes_many_targets: ClassVar[bool] = False
    takes_validation_rows: ClassVar[bool] = False
    whole_numbers_are_levels: ClassVar[bool] = False
    own_rules: ClassVar[Mapping[str, tuple[parameters.Rule, ...]]] = {}

    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: Any = 1
    categorical_features: Any = "from_dtype"
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameter_names()}

    def check_parameters(self) -> None:
        parameters.check(self.parameters(), self.estimator, self.own_rules)

    def check_targets(self, targets: tuple[Target, ...], encoded: np.ndarray) -> None:
        if self.classifies and encoded.min() < 0:
            raise ValueError("A warm start cannot add a class, but y has a new one. Set warm_start=False.")
        if len(targets) > 1 and not self.takes_many_targets:
            raise ValueError(
                f"y should be a 1d array: {self.estimator} predicts one target, not {len(targets)}."
            )

    def rows_of(self, X: Any, y: Any, sample_weight: Any = None, like: Model | None = None) -> RowsInMemory:
        """With `like`, the columns, levels and classes are that model's."""
        if like is None:
            table = training_table(X, self.categorical_features, self.whole_numbers_are_levels)
            targets, encoded = training_targets(y, table.n_rows, self.classifies)
        else:
            table, targets = like.encode(X), like.schema.targets
            check_size(table)
            encoded = conform_targets(y, table.n_rows, targets)
        self.check_targets(targets, encoded)
        weights = sample_weights(sample_weight, table.n_rows)
        weights = apply_class_weight(getattr(self, "class_weight", None), targets, encoded, weights)
        if getattr(self, "criterion", None) == "poisson":
            check_counts(encoded.min(), (encoded if weights is None else encoded[weights > 0]).max())
        schema = Schema(table.columns, targets, table.named) if like is None else like.schema
        return RowsInMemory(schema, table, encoded, weights, threads.thread_count(self.n_jobs))

    def validation_rows(self, schema: Schema, X_val: Any, y_val: Any) -> Rows | None:
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("Validation rows need both X_val and y_val.")
        rows = RowsInMemory.for_model(Model(schema, (), self.estimator, {}, ""), X_val, y_val)
        if rows.table.n_rows == 0:
            raise ValueError("X_val has no rows. Leave it out to have some training rows held out instead.")
        return rows

    def learn(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        steps: Steps | None = None,
        earlier: Model | None = None,
    ) -> Model:
        self.check_parameters()
        rows = self.rows_of(X, y, sample_weight, earlier)
        with self.showing_progress():
            return self.learn_from(
                rows, Extras(self.validation_rows(rows.schema, X_val, y_val), steps, earlier)
            )

    def showing_progress(self) -> Any:
        return progress.listening(progress.line_printer()) if self.verbose else nullcontext()

    def learn_from(self, rows: Rows, extras: Extras) -> Model:
        raise NotImplementedError

    def growth(self, rows: Rows) -> Growth:
        """The grower's settings for these rows."""
        raise NotImplementedError

    def size_limits(self, rows: Rows) -> dict[str, Any]:
        return {
            "max_depth": self.max_depth and int(self.max_depth),
            "max_leaves": self.max_leaf_nodes and int(self.max_leaf_nodes),
            "min_rows_split": parameters.count_of(self.min_samples_split, rows.size.n_rows, least=2),
            "min_rows_leaf": parameters.count_of(self.min_samples_leaf or 1, rows.size.n_rows),
            "min_weight_fraction": getattr(self, "min_weight_fraction_leaf", 0.0),
        }

    def model_of(self, rows: Rows, trees: list[Tree], criterion: str, **details: Any) -> Model:
        return Model(rows.schema, tuple(trees), self.estimator, self.parameters(), criterion, **details)


def check_counts(least: float, greatest_with_weight: float) -> None:
    if least < 0:
        raise ValueError("Some value(s) of y are negative, which Poisson regression cannot model.")
    if greatest_with_weight <= 0:
        raise ValueError("Sum of y is not positive, which Poisson regression needs it to be.")


def many_levels(schema: Schema, most: float) -> np.ndarray:
    return np.array([len(column.levels) > most for column in schema.columns])
