"""The report's sections on how good the model is and how it was made."""

from __future__ import annotations

from typing import Any

import numpy as np

from hornbeam.data.table import Table
from hornbeam.data.targets import conform_targets
from hornbeam.model.model import Model
from hornbeam.views import wording
from hornbeam.views.report import charts
from hornbeam.views.report.elements import cell, note, number_cell, table
from hornbeam.views.scoring import Confusion, Measure, Scores, Trial, score

_MAX_IMPORTANCES, _MAX_SETTING_LETTERS = 30, 300
_MEANINGS = {
    "accuracy": "share of rows predicted correctly; higher is better",
    "cost": "mean cost of a row's prediction; lower is better",
    "Brier": "squared error of the probabilities; lower is better",
    "R²": "share of the variance explained; higher is better",
    "RMSE": "root of the mean squared error; lower is better",
    "MAE": "mean absolute error; lower is better",
}
_IMPURITIES = {
    "gini": "Brier score",  # On the training rows, the two are the same.
    "error": "error rate",
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
    "poisson": "half the mean Poisson deviance",
}


def scores(model: Model, rows: Table | None, y: Any, sample_weight: Any) -> str:
    if rows is None or y is None:
        return _training_scores(model)
    truth, estimates = conform_targets(y, rows.n_rows, model.schema.targets), model.estimates(rows)
    weighted = ", weighted" * (sample_weight is not None)
    caption = note(
        f"On the {wording.counted(rows.n_rows, 'row')} given to this report{weighted}.",
        "If the model was fitted to them, expect it to do worse on new rows.",
    )
    return caption + _each_target(model, estimates, truth, sample_weight)


def trial_scores(model: Model, trial: Trial) -> str:
    rows, method = wording.counted(len(trial.truth), "row"), wording.printable(trial.method)
    caption = note(
        f"On {rows} that the fit had not seen ({method}{', weighted' * (trial.weights is not None)})."
    )
    return caption + _each_target(model, trial.estimates, trial.truth, trial.weights)


def _each_target(model: Model, estimates: np.ndarray, truth: np.ndarray, sample_weight: Any) -> str:
    parts = []
    for index, found in enumerate(score(model, estimates, truth, sample_weight)):
        if len(model.schema.targets) > 1:
            parts.append(cell(found.target, "h3"))
        parts.append(_score_tables(found))
        if found.confusion is None:
            weights = np.broadcast_to(
                np.asarray(1 if sample_weight is None else sample_weight, float), len(truth)
            )
            parts.append(charts.residuals(estimates[:, index], truth[:, index], weights, found.target))
    return "".join(parts)


def _training_scores(model: Model) -> str:
    """A single classifier's leaves hold enough to score it on its training rows."""
    advice = "Pass rows and their targets, as in report(path, X, y), to see scores on them."
    if model.is_ensemble or len(model.schema.targets) > 1 or not model.schema.is_classification:
        return note(advice)
    tree = model.tree
    if tree.blends and (tree.n_rows != tree.n_rows.round()).any():
        return note(advice)
    leaves, classes = np.nonzero((tree.value > 0) & tree.is_leaf[:, None])
    (found,) = score(model, model.answers[0][leaves], classes[:, None], tree.value[leaves, classes])
    return note("On the training rows, by weight, which flatters the model.", advice) + _score_tables(found)


def _score_tables(found: Scores) -> str:
    def figures(measure: Measure) -> list[str]:
        values = (measure.value, measure.baseline)
        if measure.name == "accuracy":
            return [number_cell(wording.percent(value, 1), value) for value in values]
        return [number_cell(wording.rounded(value), value) for value in values]

    rows = ([cell(m.name, "th"), *figures(m), cell(_MEANINGS[m.name])] for m in found.measures)
    parts = [
        table(["", "model", "no skill", ""], rows, "measures"),
        note("No skill: the best single answer for all rows."),
    ]
    if any(measure.name == "cost" for measure in found.measures):
        parts.append(note("This model minimises cost, and gives up accuracy where that lowers it."))
    if found.confusion is not None:
        parts.append(_confusion(found.confusion))
    if found.n_unseen:
        parts.append(note(f"Rows of a class that the model never saw count as wrong: {found.n_unseen:,}."))
    return "".join(parts)


def _confusion(confusion: Confusion) -> str:
    rows = []
    for actual, (label, counts) in enumerate(zip(confusion.labels, confusion.counts, strict=True)):
        total, cells = counts.sum(), [cell(label, "th")]
        for predicted, count in enumerate(counts.tolist()):
            colour = "0,114,178" if predicted == actual else "230,159,0"
            shade = f' style="background:rgba({colour},{0.08 + 0.37 * count / total:.2f})"' if count else ""
            cells.append(f'<td class="number{" zero" * (not count)}"{shade}>{wording.amount(count)}</td>')
        rows.append([*cells, number_cell(wording.amount(total), total)])
    kind = "confusion many" if len(rows) > 6 else "confusion"
    return "<h3>Confusion matrix</h3>" + table(["actual ↓ predicted →", *confusion.labels, "all"], rows, kind)


def pruning(model: Model) -> str:
    from hornbeam.learning.pruning import pruning_columns

    columns = pruning_columns(model)
    if len(columns["leaves"]) < 2:
        return note("There is no smaller tree with a different error to compare this one with.")
    sentences = ["The error of each subtree that weakest-link pruning offers."]
    measure, held_out_measure = _pruning_measures(model)
    curves = {"training": columns["training_error"]}
    if np.isnan(columns["cv_error"]).all():
        sentences.append("The size was not cross-validated, and training error alone favours large trees.")
    else:
        sentences.append("The band is one standard error on either side of the cross-validated error.")
        # Curves of different measures cannot share an axis.
        curves = (curves if measure == held_out_measure else {}) | {"cross-validated": columns["cv_error"]}
        measure = held_out_measure
    if model.shrinkage and "training" in curves:
        sentences.append("Training error is measured before smoothing.")
    return note(*sentences) + charts.pruning_curve(
        columns["leaves"], curves, columns["cv_standard_error"], measure, model.tree.n_leaves
    )


def _pruning_measures(model: Model) -> tuple[str, str]:
    """What the pruning table's training errors and cross-validated errors are."""
    impurity = _IMPURITIES.get(model.criterion, "entropy")
    if not model.schema.is_classification:
        return impurity, _IMPURITIES["squared_error"] if model.criterion == "poisson" else impurity
    if (model.pruning.risk if model.pruning else model.parameters.get("risk")) == "error":
        return ("error rate" if model.costs is None else "mean cost",) * 2
    return impurity if model.costs is None else "impurity, weighted by cost", _IMPURITIES["gini"]


def importances(model: Model) -> str:
    shares = model.importances()
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist()
    if not used:
        return note("No split lowers the impurity.")
    rows = [
        [
            cell(model.schema.names[column], "th"),
            number_cell(wording.percent(shares[column], 1), shares[column]),
            f'<td><div class="bar" style="width:{100 * shares[column] / shares.max():.1f}%"></div></td>',
        ]
        for column in used[:_MAX_IMPORTANCES]
    ]
    sentences = ["Each column's share of the fall in training impurity. It favours many-valued columns."]
    if rest := used[_MAX_IMPORTANCES:]:
        sentences.append(f"The other {len(rest):,} used share {wording.percent(shares[rest].sum(), 1)}.")
    if len(used) < len(shares):
        sentences.append(f"{len(shares) - len(used):,} of {len(shares):,} columns have no share.")
    return note(*sentences) + table(["column", "share", ""], rows, "importances")


def settings(model: Model) -> str:
    def listed(name: str, entries: Any) -> str:
        rows = [[cell(key, "th"), cell(_shortened(repr(value)))] for key, value in entries.items()]
        return f"<details><summary>{name}</summary>{table(['name', 'value'], rows, 'settings')}</details>"

    groups = {"Parameters": model.parameters, "Found by the fit": model.notes}
    return "".join(listed(name, entries) for name, entries in groups.items() if entries)


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_SETTING_LETTERS else text[:_MAX_SETTING_LETTERS] + "…"
