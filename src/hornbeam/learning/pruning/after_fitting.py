"""The pruning table of a fitted tree, and other sizes of it, with no refit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.learning.parameters import check
from hornbeam.learning.pruning.cost_complexity import WeakestLinks, node_risks
from hornbeam.learning.pruning.cross_validation import choose_subtree
from hornbeam.learning.pruning.error_based import prune_by_errors
from hornbeam.learning.pruning.on_validation_rows import reduce_errors
from hornbeam.learning.rows import RowsInMemory
from hornbeam.learning.validation import Judge, shrunk
from hornbeam.model.model import Model, Pruning, node_answers
from hornbeam.model.tree import Tree


def with_estimates(model: Model, tree: Tree) -> Model:
    """The model with another tree, shrunk as the model is."""
    if model.shrinkage:
        plain = node_answers(replace(tree, estimate=None), model.schema.is_classification)
        tree = replace(tree, estimate=shrunk(tree, plain, model.shrinkage))
    return replace(model, trees=(tree,))


def _links(model: Model) -> tuple[WeakestLinks, Pruning]:
    record = model.pruning or Pruning(model.tree, model.parameters.get("risk") or "impurity", 0.0)
    risks = node_risks(
        record.grown, record.risk, model.criterion, model.schema.is_classification, model.costs
    )
    return WeakestLinks(record.grown, risks), record


def pruning_columns(model: Model) -> dict[str, np.ndarray]:
    """A row for each subtree of the weakest-link sequence, largest first. Errors are per unit of weight."""
    links, record = _links(model)
    alphas, n_leaves, risks = links.sequence
    unknown = np.full(len(alphas), np.nan)
    is_validated = record.cv_error is not None and len(record.cv_error) == len(alphas)
    return {
        "alpha": alphas,
        "cp": alphas / (risks[-1] or 1.0),
        "leaves": n_leaves,
        "training_error": risks / links.tree.weight[0],
        "cv_error": np.array(record.cv_error) if is_validated else unknown,
        "cv_standard_error": np.array(record.cv_standard_error) if is_validated else unknown,
        "chosen": n_leaves == model.tree.n_leaves,
    }


def _alpha_for(model: Model, alpha: Any, cp: float | None, n_leaves: int | None) -> float:
    if alpha is not None and not isinstance(alpha, str):
        return float(alpha)
    table = pruning_columns(model)
    if cp is not None:
        return cp * table["training_error"][-1] * model.tree.weight[0]
    if n_leaves is not None:
        return table["alpha"][np.argmax(table["leaves"] <= n_leaves)]
    if np.isnan(table["cv_error"]).any():
        raise ValueError(f'alpha={alpha!r} needs a model that was cross-validated. Fit it with alpha="cv".')
    return table["alpha"][choose_subtree(table["cv_error"], table["cv_standard_error"], str(alpha))]


def prune_model(
    model: Model,
    alpha: float | str | None = None,
    cp: float | None = None,
    n_leaves: int | None = None,
    confidence: float | None = None,
    X_val: Any = None,
    y_val: Any = None,
) -> Model:
    """Prune in one way, starting from the tree as it was grown if the model still has it."""
    given = {"alpha": alpha, "cp": cp, "n_leaves": n_leaves, "confidence": confidence, "X_val": X_val}
    given = {name: value for name, value in given.items() if value is not None}
    if len(given) != 1:
        raise ValueError("Give prune() exactly one of alpha, cp, n_leaves, confidence, or X_val with y_val.")
    links, record = _links(model)
    if X_val is None:
        check(given, "prune()")
    if confidence is None and X_val is None:
        alpha = float(_alpha_for(model, alpha, cp, n_leaves))
        return with_estimates(
            replace(model, pruning=replace(record, alpha=alpha), notes={"alpha": alpha}), links.pruned(alpha)
        )
    if len(model.schema.targets) > 1 or (confidence is not None and not model.schema.is_classification):
        raise ValueError(
            f"Pruning by {next(iter(given))} does not suit this model. Use alpha, cp or n_leaves."
        )
    model = replace(model, pruning=record)
    if confidence is not None:
        unit = min(1.0, record.grown.weight[0] / record.grown.n_rows[0])
        return with_estimates(
            model, prune_by_errors(record.grown, model.criterion, confidence, unit, None, None)
        )
    judge = Judge.of(model.schema, model.criterion, model.costs, counts_errors=True)
    grown = with_estimates(model, record.grown).tree
    return with_estimates(
        model, reduce_errors(grown, RowsInMemory.for_model(model, X_val, y_val), judge, None)
    )
