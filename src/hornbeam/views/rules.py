"""The table of rules: a row per leaf, counted on the training rows or on new ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.schema import Target
from hornbeam.data.table import Table
from hornbeam.data.targets import conform_targets, sample_weights
from hornbeam.model.descent import Arrivals, Batch
from hornbeam.model.model import Model
from hornbeam.views.conditions import Conditions
from hornbeam.views.excerpt import check_limit
from hornbeam.views.outcomes import boosted_score, centre_name, is_weighted
from hornbeam.views.rule_texts import rule_texts

_Z = 1.959963984540054  # For 95% intervals.

Columns = dict[str, np.ndarray]


class _Counts(NamedTuple):
    """For every node of the tree; only the leaves' entries are used."""

    n_rows: np.ndarray
    weight: np.ndarray


class _Rows(NamedTuple):
    """New rows, an entry for each leaf that each reaches."""

    leaves: np.ndarray
    weights: np.ndarray
    truth: np.ndarray | None


def rule_columns(
    model: Model,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    rate_of: Any = None,
    max_levels: int | None = None,
    max_rules: int | None = None,
) -> dict[str, list[Any]]:
    """The table as lists, in the order of the leaves. `max_rules` keeps those with the most rows."""
    tree = model.tree
    check_limit("max_levels", max_levels, 1)
    check_limit("max_rules", max_rules, 1)
    if X is None:
        if y is not None or sample_weight is not None:
            raise ValueError("y and sample_weight need their rows. Pass X too.")
        counts, rows, weighted = _Counts(tree.n_rows, tree.weight), None, is_weighted(model)
        conditions = Conditions(model)
    else:
        table = model.encode(X)
        arrivals, weights = _arrivals(model, table), sample_weights(sample_weight, table.n_rows)
        weighted = weights is not None
        rows = _Rows(
            arrivals.leaves,
            arrivals.shares if weights is None else arrivals.shares * weights[arrivals.rows],
            None
            if y is None or boosted_score(model)
            else conform_targets(y, table.n_rows, model.schema.targets)[arrivals.rows],
        )
        counts = _Counts(
            *(np.bincount(rows.leaves, w, tree.n_nodes) for w in (arrivals.shares, rows.weights))
        )
        conditions = Conditions(model, _values_at_nodes(model, table, arrivals))

    leaves = np.flatnonzero(tree.is_leaf)
    whole = (counts.n_rows == counts.n_rows.round()).all()
    with np.errstate(divide="ignore", invalid="ignore"):  # A leaf with no rows has no rate.
        columns = {"n": counts.n_rows.astype(np.int64) if whole else counts.n_rows}
        if weighted:
            columns["weight"] = counts.weight
        columns["share"] = counts.weight / counts.weight[leaves].sum()
        columns |= _target_columns(model, counts, rows, rate_of)
    if max_rules is not None:
        leaves = np.sort(leaves[np.argsort(-counts.n_rows[leaves], kind="stable")[:max_rules]])
    return {
        "leaf": leaves.tolist(),
        "rule": rule_texts(conditions, leaves.tolist(), max_levels),
        **{name: values[leaves].tolist() for name, values in columns.items()},
    }


def _arrivals(model: Model, table: Table) -> Arrivals:
    """Sorted by leaf, so that the entries below any node are adjacent."""
    parts = [Arrivals(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]

    def work(batch: Batch, span: slice) -> None:
        found = batch.arrivals(model.tree)
        parts.append(found._replace(rows=found.rows + span.start))

    model.in_batches(table, work, 1)
    joined = Arrivals(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(joined.leaves, kind="stable")
    return Arrivals(*(array[order] for array in joined))


def _values_at_nodes(model: Model, table: Table, arrivals: Arrivals) -> Callable[[int, int], np.ndarray]:
    starts = np.searchsorted(arrivals.leaves, np.arange(model.tree.n_nodes + 1))
    values = cache(table.values)
    return lambda node, column: values(column)[arrivals.rows[starts[node] : starts[model.tree.end[node]]]]


def _target_columns(model: Model, counts: _Counts, rows: _Rows | None, rate_of: Any) -> Columns:
    targets = model.schema.targets
    columns: Columns = {}
    if rate_of is not None and not model.schema.is_classification:
        raise ValueError("rate_of names a class, but this model predicts a number. Leave it out.")
    for index, target in enumerate(targets):
        if model.schema.is_classification:
            own = _class_columns(model, index, counts, rows, rate_of)
        else:
            own = _number_columns(model, index, counts, rows)
        suffix = f"_{target.name}" if len(targets) > 1 else ""
        columns |= {name + suffix: values for name, values in own.items()}
    return columns


def _class_position(target: Target, label: Any) -> int:
    labels = target.labels.tolist()
    if label not in labels:
        raise ValueError(f"rate_of is {label!r}, but the classes of {target.name!r} are {labels[:20]}.")
    return labels.index(label)


def _class_columns(model: Model, index: int, counts: _Counts, rows: _Rows | None, rate_of: Any) -> Columns:
    tree, target, part = model.tree, model.schema.targets[index], model.schema.target_slices[index]
    nodes, decided = np.arange(tree.n_nodes), model.decisions(model.answers[0])[:, index]
    counted = decided if rate_of is None else np.full(tree.n_nodes, _class_position(target, rate_of))
    columns = {
        "prediction": target.labels[decided],
        "probability": model.answers[0][nodes, part.start + counted],
    }
    if rows is None:
        hits, overall = tree.value[nodes, part.start + counted], tree.value[0, part] / tree.weight[0]
    elif rows.truth is None:
        return columns
    else:
        truth = rows.truth[:, index]
        hits = np.bincount(rows.leaves, rows.weights * (truth == counted[rows.leaves]), tree.n_nodes)
        known = truth >= 0
        overall = np.bincount(truth[known], rows.weights[known], target.width) / rows.weights.sum()
    rate = np.minimum(hits / counts.weight, 1)
    low, high = _wilson(rate, counts.n_rows)
    return columns | {"rate": rate, "rate_low": low, "rate_high": high, "lift": rate / overall[counted]}


def _wilson(rate: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = (n * rate + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * np.sqrt(n * rate * (1 - rate) + _Z**2 / 4) / (n + _Z**2)
    return np.clip(centre - reach, 0, rate), np.clip(centre + reach, rate, 1)


def _number_columns(model: Model, index: int, counts: _Counts, rows: _Rows | None) -> Columns:
    from scipy.special import stdtrit

    tree, columns = model.tree, {"prediction": model.answers[0][:, index]}
    if boosted_score(model):
        return columns
    if rows is None:
        name, overall = centre_name(model), tree.value[0, index]
        centre = np.where(tree.weight > 0, tree.value[:, index], np.nan)
        keeps_variance = model.criterion in ("squared_error", "friedman_mse") and model.schema.width == 1
        variance = np.maximum(tree.impurity, 0) if keeps_variance else np.full(tree.n_nodes, np.nan)
    elif rows.truth is None:
        return columns
    else:
        truth = rows.truth[:, index]
        name, overall = "mean", (rows.weights * truth).sum() / rows.weights.sum()
        centre = np.bincount(rows.leaves, rows.weights * truth, tree.n_nodes) / counts.weight
        squares = rows.weights * (truth - centre[rows.leaves]) ** 2
        variance = np.bincount(rows.leaves, squares, tree.n_nodes) / counts.weight
    freedom = np.where(counts.n_rows >= 2, counts.n_rows - 1, np.nan)
    distinct, positions = np.unique(freedom, return_inverse=True)
    reach = stdtrit(distinct, 0.975)[positions] * np.sqrt(variance / freedom)
    lift = centre / overall if overall > 0 else np.full(tree.n_nodes, np.nan)
    return columns | {
        name: centre,
        f"{name}_low": centre - reach,
        f"{name}_high": centre + reach,
        "lift": lift,
    }
