"""ID3, C4.5 and CART, as settings of the grower."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from hornbeam.data.schema import did_you_mean
from hornbeam.kernels.growth import state
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners.base import many_levels
from hornbeam.learning.learners.pruned import PrunedTree, case_weight
from hornbeam.learning.parameters import RULES, Rule, count_of, or_none, words
from hornbeam.learning.pruning.cost_complexity import cost_factors
from hornbeam.learning.pruning.cross_validation import STRENGTHS
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.pruning.error_based import useless_subtrees
from hornbeam.learning.rows import Rows, with_training_thresholds
from hornbeam.model.tree import Tree

MANY_LEVELS = 32
# With alpha="auto", a node that holds less than this fraction of the rows is not split.
_FINEST_DIVISION = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class PrunedClassification(PrunedTree):
    classifies: ClassVar[bool] = True

    confidence: float = 0.25
    subtree_raising: bool = True
    class_weight: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class ID3(PrunedClassification):
    estimator: ClassVar[str] = "ID3Classifier"
    whole_numbers_are_levels: ClassVar[bool] = True

    def growth(self, rows: Rows) -> Growth:
        # Shared-out rows never run out, so a node must hold more than one row's worth of them.
        lightest = min(rows.size.lightest, 1.0) if rows.has_gaps else 0.0
        return Growth(
            "entropy",
            gaps=state.FRACTION,
            categories=state.MULTIWAY,
            min_gain=self.min_gain,
            min_weight_split=lightest * (1 + 1e-9),
            min_weight_cut=lightest * (0.5 - 1e-9),
            **self.size_limits(rows),
        )


@dataclass(kw_only=True, eq=False, repr=False)
class C45(ID3):
    estimator: ClassVar[str] = "C45Classifier"
    whole_numbers_are_levels: ClassVar[bool] = False
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {"min_samples_leaf": or_none("min_samples_leaf")}

    variant: str = "j48"
    pruning: str | None = "error-based"
    min_samples_leaf: Any = None

    def growth(self, rows: Rows) -> Growth:
        growth = replace(super().growth(rows), choice=state.GREATEST_RATIO)
        if self.variant == "textbook":
            return growth
        unit = case_weight(rows)
        n_cases = rows.size.weight / unit
        is_many = many_levels(rows.schema, 0.3 * n_cases - 1e-6)
        return replace(
            growth,
            choice=state.J48_RATIO,
            min_rows_leaf=1,
            min_weight_leaf=unit * count_of(self.min_samples_leaf or 2, round(n_cases)),
            weight_unit=unit,
            many_levels=None if is_many.all() else is_many,
        )

    def grown(self, rows: Rows, growth: Growth, steps: Steps | None = None, is_fold: bool = False) -> Tree:
        tree = rows.grow(growth)
        if self.variant == "textbook":
            return tree
        if steps is None:
            return with_training_thresholds(
                tree.collapsed(useless_subtrees(tree, growth.weight_unit, None)), rows
            )
        steps.grown = tree = with_training_thresholds(tree, rows)
        return steps.collapse(tree, useless_subtrees(tree, growth.weight_unit, steps))


@dataclass(kw_only=True, eq=False, repr=False)
class CART(PrunedTree):
    criterion: str = "gini"
    alpha: Any = "auto"
    pruning: str | None = "cost-complexity"
    missing: str = "learned"
    categorical_split: str = "subset"
    shrinkage: Any = "cv"

    def growth(self, rows: Rows) -> Growth:
        is_auto, limits = self.cross_validates and self.alpha == "auto", self.size_limits(rows)
        if is_auto:
            limits["min_rows_split"] = max(limits["min_rows_split"], rows.size.n_rows // _FINEST_DIVISION)
        is_discounted = many_levels(rows.schema, 2 if is_auto else MANY_LEVELS)
        return Growth(
            self.criterion,
            gaps=state.SURROGATE if self.missing == "surrogate" else state.LEARNED,
            categories=state.SUBSET if self.categorical_split == "subset" else state.ONE_VS_REST,
            min_gain=self.min_gain,
            exact_subsets=False,
            many_levels=is_discounted if self.categorical_split == "subset" else None,
            **limits,
        )

    def strengths(self, rows: Rows) -> Sequence[float]:
        if self.shrinkage != "cv":
            return (float(self.shrinkage),)
        # Shrinkage is chosen along with α. A tree whose size is set by hand keeps its plain estimates.
        return [strength * rows.size.row_weight for strength in STRENGTHS] if self.cross_validates else (0.0,)

    def grown(self, rows: Rows, growth: Growth, steps: Steps | None = None, is_fold: bool = False) -> Tree:
        if is_fold and not rows.has_gaps and not any(column.is_category for column in rows.schema.columns):
            growth = replace(growth, gaps=state.LEARNED)  # No held-out row could need a surrogate.
        costs = self.cost_matrix(rows)
        if costs is None:
            return rows.grow(growth)
        # The costs choose the splits, and then the true weights are counted into them.
        costly = rows.reweighted(cost_factors(costs))
        return rows.recounted((costly if costly.size.n_rows else rows).grow(growth), growth.criterion)


@dataclass(kw_only=True, eq=False, repr=False)
class CARTClassification(CART, PrunedClassification):
    estimator: ClassVar[str] = "CARTClassifier"
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {"criterion": (words("gini", "entropy", "error"),)}

    costs: Any = None

    def cost_matrix(self, rows: Rows) -> np.ndarray | None:
        """A mistake that `costs` does not name costs 1."""
        if not self.costs:
            return None
        labels = rows.schema.targets[0].labels.tolist()
        matrix = 1.0 - np.eye(len(labels))
        for pair, cost in self.costs.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise ValueError(f"costs has the key {pair!r}. Each key must be a pair: (actual, predicted).")
            for label in pair:
                if label not in labels:
                    hint = did_you_mean(label, map(str, labels))
                    raise ValueError(f"costs names {label!r}, but the classes are {labels[:20]}.{hint}")
            if not isinstance(cost, Real) or not 0 <= float(cost) < np.inf:
                raise ValueError(
                    f"costs gives {pair!r} the cost {cost!r}. Each must be finite and at least 0."
                )
            matrix[labels.index(pair[0]), labels.index(pair[1])] = cost
        if not matrix.any():
            raise ValueError("costs makes every mistake free. Give at least one a cost above 0.")
        return matrix if len(labels) > 1 else None


@dataclass(kw_only=True, eq=False, repr=False)
class CARTRegression(CART):
    estimator: ClassVar[str] = "CARTRegressor"
    classifies: ClassVar[bool] = False
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {
        "criterion": (words("squared_error", "absolute_error", "poisson"),),
        "pruning": (RULES["pruning"][0], words("cost-complexity", "reduced-error")),
    }

    criterion: str = "squared_error"
