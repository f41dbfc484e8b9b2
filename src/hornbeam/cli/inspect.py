"""`hornbeam inspect`: how each column was read, and how much it alone says about the target."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hornbeam.cli import paths, terminal
from hornbeam.cli.labelled import as_target, read_whole, training_part
from hornbeam.data.schema import Column
from hornbeam.data.table import Frame
from hornbeam.learning.learners import C45, CARTRegression
from hornbeam.learning.learners.base import Extras
from hornbeam.views import wording
from hornbeam.views.working import split_columns

_MOST_LEVELS, _MOST_LEVELS_AS_DATA = 4, 100

Record = dict[str, Any]


def _described(column: Column, array: np.ndarray) -> Record:
    known = array[array >= 0] if column.is_category else array[~np.isnan(array)]
    values, counts = np.unique(known, return_counts=True)
    record: Record = {"column": column.name, "kind": column.kind, "gaps": len(array) - len(known)}
    record["distinct"] = len(values)
    if column.is_category:
        commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS_AS_DATA]
        record["levels"] = [{"level": column.levels[values[at]], "rows": counts.item(at)} for at in commonest]
    elif len(values):
        ends = values[[0, -1]].tolist()
        record["range"] = (
            ends if column.kind == "number" else [wording.value_text(column, end) for end in ends]
        )
    return record


def _gains(features: Frame, target: Frame) -> list[Record]:
    """For each column's best split: the textbooks' gain, or the share of the variance that it explains."""
    classifies = target.columns[0].is_category
    learner = C45(variant="textbook") if classifies else CARTRegression()
    learner.max_depth, learner.pruning = 1, None
    rows = learner.rows_of(features, target)
    model = learner.learn_from(rows, Extras())
    splits = terminal.records(split_columns(model, rows))
    if classifies:
        return [{name: split[name] for name in ("gain", "gain_ratio")} for split in splits]
    total = model.tree.impurity.item(0) * model.tree.weight.item(0)
    return [{"gain": split["fall"] / total if total else 0.0} for split in splits]


def _values_text(record: Record) -> str:
    if "range" in record:
        return " to ".join(
            end if isinstance(end, str) else wording.rounded(end, 6) for end in record["range"]
        )
    levels = record.get("levels", [])[:_MOST_LEVELS]
    texts = [f"{terminal.shortened(wording.level_text(e['level']), 20)} ({e['rows']:,})" for e in levels]
    return ", ".join(texts + ["…"] * (record["distinct"] > _MOST_LEVELS))


def _text(records: list[Record]) -> str:
    scores = [name for name in ("gain", "gain_ratio") if name in records[0]]
    rows = [
        [
            terminal.shortened(record["column"]),
            record["kind"],
            f"{record['gaps']:,}",
            f"{record['distinct']:,}",
            *("" if math.isnan(value := record.get(name, math.nan)) else f"{value:.3f}" for name in scores),
            _values_text(record),
        ]
        for record in records
    ]
    head = ["column", "kind", "gaps", "distinct", *(name.replace("_", " ") for name in scores), "values"]
    return terminal.table([head, *rows], left=(0, 1, len(head) - 1), indent=0)


def inspect(
    data: Sequence[str], target: str | None, task: str | None, as_json: bool, reading: Mapping[str, Any]
) -> None:
    data = paths.expanded(data)
    with terminal.Notices() as notices:
        dataset = read_whole(data, reading, [target], notices)
        frame, position = dataset.frame, dataset.protected[0]
        records = list(map(_described, frame.columns, frame.arrays))
        records.append(records.pop(position))
        name, meaning = frame.columns[position].name, ""
        try:
            features, vector, _ = training_part(dataset, paths.label(data), [])
            column, values = as_target(vector, task, False, notices)
        except ValueError as unsuitable:
            notices.append(f"No gains are shown. {unsuitable}")
        else:
            with terminal.working("Measuring"):
                gains = _gains(features, Frame((column,), [values])) if features.columns else []
            records[: len(gains)] = [record | gain for record, gain in zip(records, gains, strict=False)]
            unit = "in bits" if column.is_category else "as a share of its variance"
            meaning = (
                f"Gain is what one split on the column tells about {wording.printable(name)}, {unit}."
                * bool(gains)
            )
        if as_json:
            found = {"rows": frame.n_rows, "target": name, "columns": records}
            terminal.say_json(found | {"notices": terminal.in_flags(notices)})
            return
        size = f"{wording.counted(frame.n_rows, 'row')} and {wording.counted(len(records), 'column')}"
        terminal.say(
            f"{paths.label(data)}: {size}. The target is {wording.printable(name)}.", _text(records), meaning
        )
