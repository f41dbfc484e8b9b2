"""`hornbeam fit --steps`: the working, laid out to be checked against a textbook line by line."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.cli import summaries, terminal
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.rows import RowsInMemory
from hornbeam.model.model import Model
from hornbeam.views import wording, working
from hornbeam.views.conditions import Conditions
from hornbeam.views.text import to_text

Record = dict[str, Any]

_MOST_SPLITS, _MOST_DECISIONS, _MOST_COLUMNS, _MOST_CLASSES = 25, 40, 30, 12
_FEW_ROWS, _FEW_CUTS = 30, 40
_WORDS = ("split", "note", "action")
_METHODS = {
    "training-error": "Splits that correct no training error are dropped. The figures are training errors.",
    "pre-pruning": "Pre-pruning, from the root down. The figures are validation {loss}.",
    "reduced-error": "Reduced-error pruning, from the leaves up. The figures are validation {loss}.",
    "error-based": "Error-based pruning, from the leaves up. The figures are C4.5's estimated errors.",
    "cost-complexity": (
        "Cost-complexity pruning at α = {alpha}, the weakest link first. The figures are {risk}.\n"
        "A link's alpha = (as leaf − as subtree) / (leaves − 1); before and after add α × leaves."
    ),
}


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value + 0.0:.4f}" if value == 0 or 1e-4 <= abs(value) < 1e6 else wording.rounded(value)


def _table(records: list[Record], names: list[str]) -> str:
    rows = [[_cell(record[name]) for name in names] for record in records]
    if "action" in names and all(cell.endswith(".0000") for row in rows for cell in row if "." in cell):
        rows = [[cell.removesuffix(".0000") for cell in row] for row in rows]  # Counts of errors.
    kept = [at for at in range(len(names)) if any(row[at] for row in rows)]
    head = [names[at].replace("_", " ") * (names[at] != "note") for at in kept]
    left = [position for position, at in enumerate(kept) if names[at] in _WORDS]
    return terminal.table([head, *([row[at] for at in kept] for row in rows)], left)


class Working:
    def __init__(self, model: Model, rows: RowsInMemory, steps: Steps) -> None:
        assert steps.grown is not None
        self._model, self._steps, self._tree = model, steps, steps.grown
        self._grown = replace(model, trees=(steps.grown,), shrinkage=0.0, pruning=None)
        self._rows = rows if steps.weights is None else rows.weighted(steps.weights)
        self._n_held_out = rows.size.n_rows - self._rows.size.n_rows
        self._alpha = model.notes.get("alpha", 0.0)
        self._inner = np.flatnonzero(~self._tree.is_leaf) if self._tree.n_nodes > 1 else np.zeros(1, np.intp)
        nearest = np.argsort(self._tree.depth[self._inner], kind="stable")[:_MOST_SPLITS]
        self._nodes: list[int] = np.sort(self._inner[nearest]).tolist()
        self._methods = list(dict.fromkeys(decision.method for decision in steps.decisions))

    def data(self) -> Record:
        return {
            "nodes": [
                {"node": node, "rule": self._rule(node), "splits": self._splits(node)} for node in self._nodes
            ],
            "pruning": {method: self._decisions(method) for method in self._methods},
        }

    def text(self) -> str:
        parts = list(map(self._node_text, self._nodes))
        if self._n_held_out:
            held_out = wording.counted(self._n_held_out, "row")
            parts.insert(0, f"Held out {held_out} for validation (--validation overrides).")
        if len(self._nodes) < len(self._inner):
            parts.append(f"Those are the {len(self._nodes)} of {len(self._inner):,} splits nearest the root.")
        if self._tree.n_nodes != self._model.tree.n_nodes:
            outline = to_text(self._grown, max_lines=2 * _MOST_SPLITS + 1, max_levels=summaries.FEW_LEVELS)
            parts += [f"As grown, with the node numbers used here:\n{outline}"]
        if self._model.pruning is not None and self._model.pruning.cv_error is not None:
            parts.append(f"Cross-validation chooses α:\n{summaries.pruning_text(self._model)}")
        return "\n\n".join([*parts, *map(self._pruning_text, self._methods)])

    def _rule(self, node: int) -> str:
        conditions, path = Conditions(self._grown), []
        while node:
            node, child = self._tree.parent.item(node), node
            (branch,) = (branch for branch in conditions.branches(node) if branch.child == child)
            path.append(conditions.text(branch.stated, summaries.FEW_LEVELS))
        return " and ".join(reversed(path)) or "all rows"

    def _splits(self, node: int) -> list[Record]:
        return terminal.records(working.split_columns(self._grown, self._rows, node))

    def _decisions(self, method: str) -> list[Record]:
        return terminal.records(working.decision_columns(self._steps, method, self._alpha, _MOST_DECISIONS))

    def _heading(self, node: int) -> str:
        tree, target, criterion = self._tree, self._model.schema.targets[0], self._model.criterion
        rows, impurity = wording.counted(tree.n_rows.item(node), "row"), tree.impurity.item(node)
        if target.classes is None:
            centre = "median" if criterion == "absolute_error" else "mean"
            loss = _cell(impurity * tree.weight.item(node))
            figures = (
                f"{centre} {_cell(tree.value.item(node, 0))}, total {criterion.replace('_', ' ')} {loss}"
            )
        else:
            present = [at for at in target.tie_order if tree.value[node, at]]
            counts = [
                f"{wording.printable(target.labels[at])} {wording.amount(tree.value.item(node, at))}"
                for at in present[:_MOST_CLASSES]
            ]
            figures = (
                f"{', '.join(counts + ['…'] * (len(present) > len(counts)))}; {criterion} {_cell(impurity)}"
            )
        return f"Node {node}: {self._rule(node)}\n  {rows}: {figures}"

    def _scores(self, records: list[Record]) -> list[str]:
        """The figures that this algorithm goes by."""
        model = self._model
        if not model.schema.is_classification:
            names = ["left_value", "right_value", working.loss_name(model), "fall"]
        elif model.estimator.startswith("C45"):
            names = ["gain", "split_info", "gain_ratio"]
            if any(record.get("corrected_gain", record["gain"]) != record["gain"] for record in records):
                names += ["corrected_gain", "corrected_ratio"]
        else:
            names = ["gain", "split_info", "gain_ratio", "gini"] + ["error"] * (model.criterion == "error")
        return ["known_share"] * any(record["known_share"] < 1 for record in records) + names

    def _node_text(self, node: int) -> str:
        records = self._splits(node)
        n_columns, strength = len(records), "gain" if self._model.schema.is_classification else "fall"
        if n_columns > _MOST_COLUMNS:
            records = sorted(records, key=lambda r: (not r["winner"], -r[strength]))[:_MOST_COLUMNS]
        for record in records:
            marks = ["best" if self._tree.is_leaf[node] else "chosen"] * record["winner"] + ["tied"] * record[
                "tied"
            ]
            record["split"] = terminal.shortened(record["split"] or record["column"], 50)
            record["note"] = "← " * record["winner"] + "; ".join(filter(None, [*marks, record["note"]]))
        lines = [self._heading(node), _table(records, ["split", *self._scores(records), "note"])]
        if n_columns > len(records):
            lines.append(f"  … and {wording.counted(n_columns - len(records), 'column')} with less gain")
        if node == 0 and self._rows.size.n_rows <= _FEW_ROWS:
            cuts = terminal.records(working.every_cut_columns(self._grown, self._rows))
            if 0 < len(cuts) <= _FEW_CUTS:
                lines += ["  Every candidate:", _table(cuts, ["split", *self._scores(cuts)])]
        return "\n".join(lines)

    def _pruning_text(self, method: str) -> str:
        model, records = self._model, self._decisions(method)
        loss = "errors" if model.costs is None else "costs"
        if not model.schema.is_classification:
            loss = "absolute errors" if model.criterion == "absolute_error" else "squared errors"
        counts_errors = model.pruning is not None and model.pruning.risk == "error"
        risk = loss if counts_errors else f"rows × {model.criterion.replace('_', ' ')}"
        heading = _METHODS[method].format(loss=loss, risk=risk, alpha=wording.rounded(self._alpha, 6))
        n_made = sum(decision.method == method for decision in self._steps.decisions)
        cut = f"\n  {len(records)} of {n_made:,} decisions are shown." * (len(records) < n_made)
        return f"{heading}\n{_table(records, list(records[0]))}{cut}"
