"""Random forests: many plain trees from one ranked table, each with a bootstrap as its weights."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from hornbeam.data.targets import apply_class_weight
from hornbeam.learning.growing.grower import Grower
from hornbeam.learning.growing.objective import Sample
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners.base import Extras
from hornbeam.learning.learners.plain import CLASS_CRITERIA, NUMBER_CRITERIA, PlainSettings
from hornbeam.learning.parameters import RULES, Rule, is_int, seed_of, words
from hornbeam.learning.rows import Rows, RowsInMemory
from hornbeam.model.descent import Batch
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.system import threads

_ROWS_PER_BLOCK = 1 << 16


def bootstrap(seed: int, n_rows: int, n_draws: int, wanted: slice) -> np.ndarray:
    """How often each of the wanted rows is drawn. Blocks draw apart, so a part costs only its size."""
    blocks = threads.spans(n_rows, _ROWS_PER_BLOCK)
    shares = [(block.stop - block.start) / n_rows for block in blocks]
    draws = np.random.default_rng(seed).multinomial(n_draws, shares) if len(blocks) > 1 else [n_draws]
    first, counts = wanted.start // _ROWS_PER_BLOCK, [np.empty(0, np.int64)]
    for index in range(first, -(-wanted.stop // _ROWS_PER_BLOCK)):
        size = blocks[index].stop - blocks[index].start
        drawn = np.random.default_rng([seed, index + 1]).integers(size, size=draws[index], dtype=np.uint32)
        counts.append(np.bincount(drawn, minlength=size))
    return np.concatenate(counts)[wanted.start - first * _ROWS_PER_BLOCK :][: wanted.stop - wanted.start]


@dataclass(kw_only=True, eq=False, repr=False)
class Forest(PlainSettings):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    oob_score: Any = False
    max_samples: Any = None
    warm_start: bool = False

    def check_parameters(self) -> None:
        super().check_parameters()
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError(f"{'oob_score' if self.oob_score else 'max_samples'} needs bootstrap=True.")

    def growth(self, rows: Rows) -> Growth:
        return replace(super().growth(rows), shuffles_columns=True)

    def n_draws(self, n_rows: int) -> int:
        if self.max_samples is None or is_int(self.max_samples):
            return int(self.max_samples or n_rows)
        return max(round(n_rows * self.max_samples), 1)

    def seeds(self, earlier: Model | None) -> list[int]:
        """One for each tree, fixed before any thread starts."""
        kept = [] if earlier is None else list(earlier.notes["seeds"])
        if len(kept) > self.n_estimators:
            raise ValueError(
                f"n_estimators={self.n_estimators} is below the {len(kept)} trees of the warm start."
            )
        fresh = np.random.default_rng(seed_of(self.random_state)).integers(2**53, size=self.n_estimators)
        return kept + fresh.tolist()[len(kept) :]

    def tree_weights(self, rows: RowsInMemory, seed: int) -> np.ndarray | None:
        if not self.bootstrap:
            return rows.weights
        n_used = rows.size.n_rows
        weights = bootstrap(seed, n_used, self.n_draws(n_used), slice(0, n_used))
        if rows.weights is not None:
            weights, counts = rows.all_weights.copy(), weights
            weights[rows.used] *= counts
        if getattr(self, "class_weight", None) == "balanced_subsample":
            return apply_class_weight("balanced", rows.schema.targets, rows.y, weights.astype(np.float64))
        return weights

    def learn_from(self, rows: Rows, extras: Extras) -> Model:
        assert isinstance(rows, RowsInMemory)
        growth, seeds, own = self.growth(rows), self.seeds(extras.earlier), threading.local()
        kept = [] if extras.earlier is None else list(extras.earlier.trees)
        ranked, objective = rows.ranked(), rows.objective(growth.criterion)

        def grow(seed: int) -> Tree:
            if not hasattr(own, "grower"):
                own.grower = Grower(ranked, objective, growth, rows.n_threads // len(seeds))
            sample = Sample.of(rows.table.n_rows, self.tree_weights(rows, seed))
            return self.finished(own.grower.grow(sample, seed), growth)

        trees = kept + threads.parallel_map(grow, seeds[len(kept) :], rows.n_threads, "Growing the forest")
        return self.model_of(rows, trees, growth.criterion, notes={"seeds": seeds})

    def out_of_bag(self, model: Model, rows: RowsInMemory) -> np.ndarray:
        """Each row's estimate by the trees that did not draw it; NaN if they all did."""
        totals, n_trees = np.zeros((rows.table.n_rows, model.schema.width)), np.zeros(rows.table.n_rows)

        def answer(index: int) -> tuple[np.ndarray, np.ndarray]:
            unused = np.flatnonzero(np.equal(self.tree_weights(rows, model.notes["seeds"][index]), 0))  # type: ignore[arg-type]
            answers = np.zeros((len(unused), model.schema.width))
            Batch.of(rows.matrix[unused]).add_answers(model.trees[index], model.answers[index], answers)
            return unused, answers

        for some in threads.spans(len(model.trees), 4 * rows.n_threads):
            for unused, answers in threads.parallel_map(answer, range(some.start, some.stop), rows.n_threads):
                totals[unused] += answers
                n_trees[unused] += 1
        return totals / np.where(n_trees > 0, n_trees, np.nan)[:, None]


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassification(Forest):
    estimator: ClassVar[str] = "RandomForestClassifier"
    classifies: ClassVar[bool] = True
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {
        "criterion": CLASS_CRITERIA,
        "class_weight": (*RULES["class_weight"], words("balanced_subsample")),
    }

    max_features: Any = "sqrt"
    class_weight: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegression(Forest):
    estimator: ClassVar[str] = "RandomForestRegressor"
    classifies: ClassVar[bool] = False
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {"criterion": NUMBER_CRITERIA}

    criterion: str = "squared_error"
    max_features: Any = 1.0
