"""One row whose way through a model is to be shown."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from hornbeam.data.conforming import encode_row, row_values
from hornbeam.data.table import Frame
from hornbeam.data.vectors import as_level, is_gap
from hornbeam.model.descent import Batch
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.views import wording
from hornbeam.views.conditions import Conditions


class Encoded(NamedTuple):
    """A row that has already been read by the model's columns."""

    values: np.ndarray
    unseen: dict[int, str]
    """The text of each level that the model never saw, by its column's position."""


class Row:
    """One row, as the user gave it and as the model reads it."""

    def __init__(self, model: Model, row: Any) -> None:
        self._columns = model.schema.columns
        if isinstance(row, Encoded):
            self.given: list[Any] = [row.unseen.get(column) for column in range(len(self._columns))]
            self.encoded = row.values
        else:
            self.given = list(row_values(row, model.schema))
            self.encoded = encode_row(self.given, model.schema)
        self._batch = Batch.of(self.encoded[None, :])

    def shares(self, tree: Tree) -> np.ndarray:
        """The part of the row that reaches each node."""
        arrivals = self._batch.arrivals(tree)
        return tree.subtree_sums(np.bincount(arrivals.leaves, arrivals.shares, tree.n_nodes))

    def estimate(self, model: Model) -> np.ndarray:
        return model.estimates(Frame.of_row(self._columns, self.encoded), 1)[0]

    def conditions(self, model: Model) -> Conditions:
        return Conditions(model, lambda _, column: self.encoded[column : column + 1])

    def status(self, column: int) -> Literal["known", "missing", "unseen"]:
        if not math.isnan(self.encoded[column]):
            return "known"
        return "unseen" if self._columns[column].is_category and not is_gap(self.given[column]) else "missing"

    def value(self, column: int) -> Any:
        described, encoded = self._columns[column], self.encoded.item(column)
        if self.status(column) != "known":
            return None if self.status(column) == "missing" else as_level(self.given[column])
        if described.is_category:
            return described.levels[int(encoded)]
        is_plain = described.kind == "number" and math.isfinite(encoded)
        return encoded if is_plain else wording.value_text(described, encoded)

    def text(self, column: int) -> str:
        """Such as `age = 31`, or `age is missing`."""
        described, status = self._columns[column], self.status(column)
        name = wording.name_text(described.name)
        if status == "missing":
            return f"{name} is missing"
        if not described.is_category:
            return f"{name} = {wording.value_text(described, self.encoded.item(column))}"
        unseen = " (never seen in training, so treated as missing)" * (status == "unseen")
        return f"{name} = {wording.level_text(self.value(column))}{unseen}"
