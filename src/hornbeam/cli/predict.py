"""`hornbeam predict`: a batch of rows in, a batch of answers out."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hornbeam.cli import paths, terminal
from hornbeam.cli.labelled import Unseen
from hornbeam.cli.loading import loaded, require_one_tree
from hornbeam.data.table import Frame
from hornbeam.files import Coded, ReadOptions, read_batches
from hornbeam.files.writer import Values, write_csv, write_json_lines
from hornbeam.model.model import Model
from hornbeam.system import progress
from hornbeam.views.wording import counted


def _answers(model: Model, frame: Frame, probabilities: bool, leaf: bool) -> dict[str, Values]:
    schema, estimates = model.schema, model.estimates(frame)
    suffixes = [f"_{target.name}" * (len(schema.targets) > 1) for target in schema.targets]
    predictions: list[Values] = list(estimates.T)
    if schema.is_classification:
        chosen = model.decisions(estimates).T
        predictions = [
            Coded(codes, target.labels) for codes, target in zip(chosen, schema.targets, strict=True)
        ]
    columns = {f"prediction{suffix}": values for suffix, values in zip(suffixes, predictions, strict=True)}
    if probabilities:
        names = [
            f"probability{suffix}_{label}"
            for suffix, target in zip(suffixes, schema.targets, strict=True)
            for label in target.labels.tolist()
        ]
        columns |= dict(zip(names, estimates.T, strict=True))
    if leaf:
        columns["leaf"] = model.leaves(frame)[:, 0]
    return columns


def _beside(carried: Mapping[str, Values], answers: dict[str, Values]) -> dict[str, Values]:
    """The answers keep their names, whatever the carried columns are called."""
    columns: dict[str, Values] = {}
    for name, values in carried.items():
        while name in answers or name in columns:
            name += "_input"
        columns[name] = values
    return columns | answers


def predict(
    model_path: str,
    data: Sequence[str],
    output: str | None,
    probabilities: bool,
    leaf: bool,
    carry: Sequence[str],
    member: int | None,
    as_json: bool,
    reading: Mapping[str, Any],
) -> None:
    data = paths.expanded(data)
    paths.check_outputs([output], [model_path, *data])
    paths.check_text_name(output, as_json)
    model, unseen = loaded(model_path, member), Unseen()
    schema, to_file = model.schema, output not in (None, "-")
    if probabilities and not schema.is_classification:
        raise ValueError(
            "The model predicts a number, so it has no probabilities. Leave out --probabilities."
        )
    if leaf:
        require_one_tree(model, "--leaf")

    def batches(notices: list[str]) -> Iterator[dict[str, Values]]:
        options, n_rows = ReadOptions(**reading), 0
        for batch in read_batches(
            data, schema.columns, options, named=schema.named, carry=carry, notices=notices
        ):
            unseen.count(batch.frame, batch.place)
            yield _beside(batch.carried, _answers(model, batch.frame, probabilities, leaf))
            n_rows += batch.frame.n_rows
            progress.report(counted(n_rows, "row"), 0, 0)

    with terminal.Notices() as notices:
        with terminal.working("Predicting", visible=to_file or not sys.stdout.isatty()):
            stream = batches(notices)
            first = next(stream, None)
            if first is None:
                nothing = Frame.of_row(schema.columns, np.zeros(len(schema.columns))).take(slice(0))
                first = _answers(model, nothing, probabilities, leaf)
                first = _beside(dict.fromkeys(carry, np.empty(0)), first)
            rows = (list(columns.values()) for part in ([first], stream) for columns in part)
            n_rows = (write_json_lines if as_json else write_csv)(output, list(first), rows)
        notices += unseen.notices()
        if to_file:
            notices.append(f"Wrote {counted(n_rows, 'prediction')} to {output}.")
