"""A learner with its rows: the fit, and a test of it on rows that none of its choices has seen."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hornbeam.cli.labelled import Labelled
from hornbeam.learning.learners.base import Extras, Learner
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.rows import Rows, RowsInMemory
from hornbeam.model.model import Model
from hornbeam.system import threads
from hornbeam.views.scoring import Trial

STAGE = "Scoring"
# (Most rows, folds.) With more rows than any of these, one part is enough to score on.
_PLANS = ((300, 10), (20_000, 5))
_HELD_OUT, _MOST_HELD_OUT = 0.2, 200_000
_FEWEST_ROWS = 5


@dataclass
class Problem:
    learner: Learner
    rows: Rows
    weights: np.ndarray | None = None
    """The user's own weights, which scores count. Those of `rows` include the class weights."""
    validation: Rows | None = None

    def learn(self, rows: Rows, steps: Steps | None = None) -> Model:
        return self.learner.learn_from(rows, Extras(self.validation, steps))

    def labelled(self, part: Rows) -> Labelled:
        """A part of the rows, to be scored on."""
        assert isinstance(part, RowsInMemory)
        used = slice(None) if part.weights is None else part.used
        return Labelled(
            part.table.take(used), part.y[used], None if self.weights is None else self.weights[used]
        )

    def trial(self, n_folds: int | None, seed: int) -> Trial | None:
        """Repeat the whole fit, pruning and all, without the rows that it is then scored on."""
        n_rows = self.rows.size.n_rows
        if n_folds is not None and n_folds > n_rows:
            raise ValueError(f"--folds {n_folds:,} is more than the {n_rows:,} rows. Give fewer.")
        if n_folds is None and n_rows < _FEWEST_ROWS:
            return None
        n_folds = n_folds or next((min(folds, n_rows) for most, folds in _PLANS if n_rows <= most), None)
        seed += 1_000  # Not the folds that the model's own pruning uses.
        if n_folds is None:
            rest, held = self.rows.held_out(min(_HELD_OUT, _MOST_HELD_OUT / n_rows), seed)
            return self.tried_on(rest, held, "held out from a second fit")
        method = f"{n_folds}-fold cross-validation"
        parts = threads.parallel_map(
            lambda index: self.tried_on(*self.rows.fold(index, n_folds, seed), method),
            range(n_folds),
            self.rows.n_threads,
            STAGE,
        )
        return Trial.joined(parts)

    def tried_on(self, rest: Rows, held: Rows, method: str) -> Trial:
        return tried(self.learn(rest), self.labelled(held), method, held.n_threads)


def tried(model: Model, rows: Labelled, method: str, n_threads: int | None = None) -> Trial:
    return Trial(method, model.estimates(rows.table, n_threads), rows.truth, rows.weights)
