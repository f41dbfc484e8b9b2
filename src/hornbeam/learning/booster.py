"""The rounds of boosting: derivatives of the loss at the training rows' scores, and a tree for each score."""

from __future__ import annotations

import numpy as np

from hornbeam.kernels.growth import state
from hornbeam.learning import newton
from hornbeam.learning.growing.grove import Grove, branches_of
from hornbeam.learning.growing.objective import NO_FLOATS, NO_INTEGERS, Objective, power_of_two_above
from hornbeam.learning.growing.ranked import Ranked
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.rows import RowsInMemory
from hornbeam.model.descent import Batch
from hornbeam.model.tree import Tree
from hornbeam.system import threads

_CELLS_PER_CHUNK = 1 << 15


class Booster:
    """Every one of the rows must have a weight above zero."""

    def __init__(
        self,
        rows: RowsInMemory,
        ranked: Ranked,
        growth: Growth,
        baseline: np.ndarray,
        rate: float,
        subsample: float,
    ) -> None:
        self._rows, self._l2, self._rate, self._subsample = rows, growth.l2, rate, subsample
        n_rows, n_scores, weights = rows.table.n_rows, len(baseline), rows.sample.weights
        self._y, self._unit = rows.y[:, 0], 1.0
        self._scores = np.repeat(baseline[:, None], n_rows, axis=1)
        self._gradients, self._hessians = np.empty((2, n_scores, n_rows))
        self._samples = [rows.sample._replace(weights=hessians) for hessians in self._hessians]
        if not rows.schema.is_classification:  # Scores are kept as scaled distances from the mean.
            self._unit = power_of_two_above(np.abs(self._y - baseline[0]).max())
            self._y, self._scores[:], self._samples = (self._y - baseline[0]) / self._unit, 0.0, [rows.sample]
        self._noise = np.empty((n_scores, 1))
        self._objectives = [
            Objective(
                state.SumWorker,
                1,
                2,
                gradients,
                NO_INTEGERS,
                boost=state.Boost(
                    noise=noise,
                    rate=float(rate),
                    scores=scores if subsample == 1 else NO_FLOATS,
                    weights=NO_FLOATS if weights is None else weights,
                ),
                impurity_scale=self._unit * self._unit,
            )
            for gradients, noise, scores in zip(self._gradients, self._noise, self._scores, strict=True)
        ]
        n_groves = min(rows.n_threads, n_scores)
        self._groves = [
            Grove(ranked, self._objectives[0], growth, rows.n_threads // n_scores) for _ in range(n_groves)
        ]
        self._chunks = threads.spans(n_rows, max(_CELLS_PER_CHUNK // n_scores, 1024))
        self._everyone = Batch.of(rows.matrix) if subsample < 1 else None
        self._trees: list[Tree] = []
        self._n_waiting = 0

    def _derive(self, chunk: slice) -> np.ndarray:
        """Returns the sums of squared gradients and of hessians."""
        weights, gradients, hessians = (
            self._rows.sample.weights,
            self._gradients[:, chunk],
            self._hessians[:, chunk],
        )
        weights = None if weights is None else weights[chunk]
        newton.derivatives(self._scores[:, chunk], self._y[chunk], weights, gradients, hessians)
        if self._rows.schema.is_classification:
            curvature = hessians.sum(axis=1)
        else:
            curvature = np.array([gradients.size if weights is None else weights.sum()])
        return np.array([np.einsum("kr,kr->k", gradients, gradients), curvature])

    def add_round(self, seed: int) -> None:
        rows, chosen, n_groves = self._rows, None, len(self._groves)
        n_threads = rows.n_threads if len(self._chunks) > 3 else 1
        squares, curvatures = sum(threads.parallel_map(self._derive, self._chunks, n_threads))  # type: ignore[misc]
        self._noise[:, 0] = squares / curvatures
        if self._everyone is not None:
            drawn = np.flatnonzero(np.random.default_rng(seed).random(rows.table.n_rows) < self._subsample)
            chosen = drawn if len(drawn) else None

        def tend(grove: int) -> None:
            for score in range(grove, len(self._scores), n_groves):
                self._groves[grove].add(
                    self._objectives[score], self._samples[score]._replace(rows=chosen), seed + score
                )

        threads.parallel_map(tend, range(n_groves), n_groves)
        self._n_waiting += len(self._scores)
        if self._everyone is not None:  # The rows that were not drawn have yet to find their leaves.
            for tree, scores in zip(self.trees()[-len(self._scores) :], self._scores, strict=True):
                self._everyone.add_answers(tree, tree.value / self._unit, scores[:, None])

    def trees(self) -> list[Tree]:
        """All so far, round by round."""
        if self._n_waiting:
            scale, n_scores = self._rows.sample.scale, len(self._scores)
            grown = [
                iter(
                    branches_of(
                        newton.as_steps(grove.harvest(scale), self._l2, self._rate, scale, self._unit)
                    )
                )
                for grove in self._groves
            ]
            self._trees += [next(grown[index % n_scores % len(grown)]) for index in range(self._n_waiting)]
            self._n_waiting = 0
        return self._trees
