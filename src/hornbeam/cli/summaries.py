"""A model's scores, importances, rules and pruning, as text and as data for JSON."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from hornbeam.cli import terminal
from hornbeam.model.model import Model
from hornbeam.views import wording
from hornbeam.views.scoring import Confusion, Measure, Scores, Trial, score

FEW_LEVELS = 6
_MOST_RULES, _MOST_LEVELS, _MOST_SIZES = 100, 30, 30
_MOST_CLASSES, _MOST_COLUMNS, _BAR = 10, 10, 24


def _figure(measure: Measure, value: float) -> str:
    if math.isnan(value):
        return "–"
    if measure.name == "accuracy":
        return wording.percent(value, 1)
    return f"{round(value, 3) + 0.0:.3f}" if measure.name in ("R²", "Brier") else wording.rounded(value)


def _share(part: float, whole: float) -> str:
    return wording.percent(part / whole) if whole else "–"


def _confusion_text(confusion: Confusion) -> str:
    counts, labels = confusion.counts, [terminal.shortened(label, 24) for label in confusion.labels]
    heads = labels
    if sum(map(len, labels)) > 60:  # Too wide to spell out twice.
        heads = [f"#{number}" for number in range(1, len(labels) + 1)]
        labels = [f"{head} {label}" for head, label in zip(heads, labels, strict=True)]
    rows = [
        [label, *map(wording.amount, row.tolist()), _share(row[at], row.sum())]
        for at, (label, row) in enumerate(zip(labels, counts, strict=True))
    ]
    precisions = [_share(counts[at, at], total) for at, total in enumerate(counts.sum(axis=0))]
    if confusion.pooled is not None:  # Mistakes among the pooled classes lie on the diagonal too.
        rows[confusion.pooled][-1] = precisions[confusion.pooled] = "–"
    return terminal.table([["actual ↓ predicted →", *heads, "recall"], *rows, ["precision", *precisions, ""]])


def _scores_text(model: Model, found: Scores, trial: Trial) -> str:
    subject = f" for {wording.printable(found.target)}" * (len(model.schema.targets) > 1)
    weighted = ", weighted" * (trial.weights is not None)
    heading = f"Score{subject} on {wording.counted(found.n_rows, 'row')} ({trial.method}{weighted})"
    rows = [
        [m.name, _figure(m, m.value), _figure(m, m.baseline), "" if m.higher_is_better else "lower is better"]
        for m in found.measures
    ]
    lines = [heading, terminal.table([["", "model", "no skill", ""], *rows], left=(0, 3))]
    if any(measure.name == "cost" for measure in found.measures):
        lines.append("  The model minimises cost, and gives up accuracy where that lowers it.")
    goal = found.measures[0] if model.costs is None else found.measures[1]
    if goal.value <= goal.baseline if goal.higher_is_better else goal.value >= goal.baseline:
        lines.append(f"  In {goal.name}, the model does no better than one answer for every row.")
    if found.n_unseen:
        lines.append(f"  Rows of a class that the model never saw count as wrong: {found.n_unseen:,}.")
    if found.confusion is not None:
        lines += ["", _confusion_text(found.confusion)]
    return "\n".join(lines)


def scores_text(model: Model, trial: Trial) -> str:
    scores = score(model, trial.estimates, trial.truth, trial.weights, _MOST_CLASSES)
    return "\n\n".join(_scores_text(model, found, trial) for found in scores)


def scores_data(model: Model, trial: Trial) -> list[dict[str, Any]]:
    """An entry for each target."""
    return [
        {
            "target": found.target,
            "method": trial.method,
            "rows": found.n_rows,
            "model": {_key(measure): measure.value for measure in found.measures},
            "no_skill": {_key(measure): measure.baseline for measure in found.measures},
            "confusion": found.confusion
            and {"labels": found.confusion.labels, "counts": found.confusion.counts},
        }
        for found in score(model, trial.estimates, trial.truth, trial.weights, max_classes=1000)
    ]


def _key(measure: Measure) -> str:
    return measure.name.lower().replace("²", "2")


def importances_data(model: Model) -> dict[str, float]:
    shares = model.importances()
    return {model.schema.names[at]: shares.item(at) for at in np.argsort(-shares, kind="stable")}


def importances_text(model: Model) -> str:
    used = [(name, share) for name, share in importances_data(model).items() if share > 0]
    if not used:
        return ""
    rows = [
        [terminal.shortened(name), wording.percent(share), "█" * round(_BAR * share / used[0][1])]
        for name, share in used[:_MOST_COLUMNS]
    ]
    if rest := used[_MOST_COLUMNS:]:
        rows.append([f"({len(rest):,} more)", wording.percent(sum(share for _, share in rest)), ""])
    return "Important columns (share of the fall in impurity)\n" + terminal.table(rows, left=(0, 2))


def model_data(model: Model) -> dict[str, Any]:
    size: dict[str, Any] = {"trees": len(model.trees)}
    if not model.is_ensemble:
        size |= {"leaves": model.tree.n_leaves, "depth": model.tree.depth.max()}
    return {
        "estimator": model.estimator,
        "task": "classify" if model.schema.is_classification else "regress",
        "targets": [target.name for target in model.schema.targets],
        "columns": {column.name: column.kind for column in model.schema.columns},
        **size,
        "importances": importances_data(model),
    }


def rule_limits(whole: bool) -> dict[str, Any]:
    return {} if whole else {"max_rules": _MOST_RULES, "max_levels": _MOST_LEVELS}


def _rule_cell(name: str, value: Any) -> str:
    if not isinstance(value, float):
        return f"{value:,}" if name == "n" else str(value)
    if math.isnan(value):
        return "–"
    if name == "share" or name.startswith(("rate", "probability")):
        return wording.percent(value, 1)
    return f"{value:.2f}" if name.startswith("lift") else wording.rounded(value)


def rules_text(model: Model, columns: dict[str, list[Any]]) -> str:
    """The rule comes last on its line, since it can be of any length."""
    names = [*(name for name in columns if name != "rule"), "rule"]
    rows = [[_rule_cell(name, record[name]) for name in names] for record in terminal.records(columns)]
    text = terminal.table([names, *rows], left=(len(names) - 1,), indent=0)
    if len(rows) < model.tree.n_leaves:
        text += f"\nThe {len(rows):,} largest of {model.tree.n_leaves:,} rules. --json gives them all."
    return text


def pruning_data(model: Model) -> list[dict[str, Any]]:
    from hornbeam.learning.pruning import pruning_columns

    return terminal.records({name: values.tolist() for name, values in pruning_columns(model).items()})


def pruning_text(model: Model, whole: bool = False) -> str:
    """The smallest tree comes first. A long table keeps the chosen size, and others in widening steps."""
    sizes = pruning_data(model)[::-1]
    names = [name for name in sizes[0] if name != "chosen" and not math.isnan(sizes[0][name])]
    spread = set(np.geomspace(1, len(sizes), _MOST_SIZES).round().tolist())
    whole = whole or len(sizes) <= _MOST_SIZES
    shown = [size for at, size in enumerate(sizes, 1) if whole or at in spread or size["chosen"]]
    rows = [[*(wording.rounded(size[name]) for name in names), "← chosen" * size["chosen"]] for size in shown]
    text = terminal.table([[*(name.replace("_", " ") for name in names), ""], *rows], left=())
    return text + f"\n  {len(shown):,} of {len(sizes):,} sizes are shown." * (len(shown) < len(sizes))
