"""Grow, prune, shrink: the course that ID3, C4.5 and CART all follow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hornbeam.learning.growing.objective import power_of_two_above
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners.base import Extras, Learner
from hornbeam.learning.parameters import seed_of
from hornbeam.learning.pruning import cross_validation, error_based, on_validation_rows
from hornbeam.learning.pruning.after_fitting import with_estimates
from hornbeam.learning.pruning.cost_complexity import WeakestLinks, node_risks
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.rows import Rows, RowsInMemory
from hornbeam.learning.validation import Judge
from hornbeam.model.model import Model, Pruning
from hornbeam.model.tree import Tree


def case_weight(rows: Rows) -> float:
    """The weight that C4.5 counts as one case: 1, unless rows weigh less on average, as AdaBoost's do."""
    return min(1.0, rows.size.weight / rows.size.n_rows)


def _unit_of_targets(tree: Tree) -> float:
    spread = float(np.ptp(tree.value))
    if spread and not (tree.impurity[0] > 0 and np.isfinite(tree.impurity[0] * tree.weight[0])):
        raise ValueError(
            f"y spans {spread:.0e}, so its total loss is beyond float64. Scale y or the weights."
        )
    return power_of_two_above(spread)


@dataclass(kw_only=True, eq=False, repr=False)
class PrunedTree(Learner):
    takes_validation_rows: ClassVar[bool] = True

    pruning: str | None = None
    alpha: Any = "cv"
    risk: str | None = None
    cv: Any = None
    min_weight_fraction_leaf: float = 0.0
    min_gain: float = 0.0
    min_validation_gain: float | None = None
    validation_fraction: float = 0.25
    random_state: Any = 0

    def cost_matrix(self, rows: Rows) -> np.ndarray | None:
        return None

    def strengths(self, rows: Rows) -> Sequence[float]:
        """The shrinkage strengths to choose from."""
        return (0.0,)

    def grown(self, rows: Rows, growth: Growth, steps: Steps | None = None, is_fold: bool = False) -> Tree:
        return rows.grow(growth)

    def risk_for(self, rows: Rows) -> str:
        return self.risk or ("impurity" if self.cost_matrix(rows) is None else "error")

    @property
    def cross_validates(self) -> bool:
        return self.pruning == "cost-complexity" and isinstance(self.alpha, str)

    def learn_from(self, rows: Rows, extras: Extras) -> Model:
        validation, steps, seed = extras.validation, extras.steps, seed_of(self.random_state)
        validates = self.pruning == "reduced-error" or self.min_validation_gain is not None
        if validation is not None and not validates:
            raise ValueError(
                'Nothing would use the validation rows. Set pruning="reduced-error" or min_validation_gain, '
                "or leave them out."
            )
        if validates and validation is None:
            rest, held = rows.held_out(self.validation_fraction, seed)
            if rest.size.n_rows == 0 or held.size.n_rows == 0:
                raise ValueError(
                    f"{rows.size.n_rows} sample(s) are too few to hold out {self.validation_fraction:.0%} "
                    "for validation. Change validation_fraction, or give X_val and y_val."
                )
            rows, validation = rest, held
        if steps is not None and isinstance(rows, RowsInMemory):
            steps.weights = rows.all_weights
        return self._fit(rows, self.growth(rows), validation, seed, steps)

    def _fit(
        self, rows: Rows, growth: Growth, validation: Rows | None, seed: int, steps: Steps | None
    ) -> Model:
        costs, criterion = self.cost_matrix(rows), growth.criterion
        judge = Judge.of(rows.schema, criterion, costs, counts_errors=True)
        tree = self.grown(rows, growth, steps)
        if steps is not None and steps.grown is None:
            steps.grown = tree
        if validation is not None and self.min_validation_gain is not None:
            is_cut = on_validation_rows.cuts_before(tree, validation, judge, self.min_validation_gain, steps)
            tree = tree.collapsed(is_cut) if steps is None else steps.collapse(tree, is_cut)
        model = self.model_of(rows, [tree], criterion, costs=costs)
        strengths = self.strengths(rows)
        if self.pruning == "cost-complexity":
            model = self._by_cost_complexity(model, rows, growth, strengths, seed, steps)
            tree = model.tree
        else:
            model = replace(model, shrinkage=strengths[0])
        if self.pruning == "reduced-error" and validation is not None:
            tree = on_validation_rows.reduce_errors(
                with_estimates(model, tree).tree, validation, judge, steps
            )
        elif self.pruning == "error-based":
            raising_rows = rows if getattr(self, "subtree_raising", False) else None
            if raising_rows is not None and not isinstance(raising_rows, RowsInMemory):
                raise ValueError(
                    "subtree_raising needs all the rows in one place. Set subtree_raising=False."
                )
            confidence = getattr(self, "confidence", 0.25)
            tree = error_based.prune_by_errors(
                tree, criterion, confidence, case_weight(rows), raising_rows, steps
            )
        return with_estimates(model, tree)

    def _by_cost_complexity(
        self,
        model: Model,
        rows: Rows,
        growth: Growth,
        strengths: Sequence[float],
        seed: int,
        steps: Steps | None,
    ) -> Model:
        risk, costs, criterion = self.risk_for(rows), model.costs, growth.criterion

        def links_of(tree: Tree) -> WeakestLinks:
            return WeakestLinks(tree, node_risks(tree, risk, criterion, self.classifies, costs))

        links, curves, strength = links_of(model.tree), None, 0
        unit = 1.0 if self.classifies else _unit_of_targets(model.tree)
        record = Pruning(links.tree, risk, 0.0 if self.cross_validates else float(self.alpha))
        if self.cross_validates:
            alphas = links.sequence[0]
            curves = cross_validation.cross_validate(
                rows,
                cross_validation.folds_for(rows, self.cv, seed),
                lambda rest: links_of(self.grown(rest, growth, is_fold=True)),
                cross_validation.typical_alphas(alphas),
                Judge.of(rows.schema, criterion, costs, counts_errors=risk == "error"),
                strengths,
                unit,
            )
        if curves is not None:
            strength = int(curves.smooth_error.min(axis=1).argmin())
            errors, standard_errors = curves.error[strength].copy(), curves.standard_error[strength].copy()
            chosen = cross_validation.choose_subtree(errors, standard_errors, self.alpha)
            record = Pruning(links.tree, risk, float(alphas[chosen]), errors, standard_errors)
        if steps is not None:
            steps.extend(links.decisions(record.alpha))
        notes = {"alpha": record.alpha}
        pruned = links.pruned(record.alpha)
        return replace(model, trees=(pruned,), shrinkage=strengths[strength], pruning=record, notes=notes)
