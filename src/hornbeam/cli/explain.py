"""`hornbeam explain`: the reasons for one row's prediction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from hornbeam.cli import paths, terminal
from hornbeam.cli.loading import loaded, require_one_tree
from hornbeam.data.schema import Schema
from hornbeam.data.table import UNSEEN
from hornbeam.files import ReadOptions, read_batches
from hornbeam.views import reasons
from hornbeam.views.row import Encoded
from hornbeam.views.wording import counted


def _find(data: Sequence[str], schema: Schema, number: int, options: ReadOptions) -> tuple[Encoded, str]:
    """The row, and where it is."""
    n_before = 0
    for batch in read_batches(data, schema.columns, options, named=schema.named):
        at = number - 1 - n_before
        if at < batch.frame.n_rows:
            frame = batch.frame.take(slice(at, at + 1))
            unseen = {
                position: batch.text(at, position)
                for position, column in enumerate(schema.columns)
                if column.is_category and frame.arrays[position][0] == UNSEEN
            }
            return Encoded(frame.matrix()[0], unseen), batch.place(at)
        n_before += batch.frame.n_rows
    raise ValueError(f"There is no row {number:,} in {paths.label(data)}, only {counted(n_before, 'row')}.")


def explain(
    model_path: str,
    data: Sequence[str],
    row: int,
    plot: str | None,
    member: int | None,
    as_json: bool,
    reading: Mapping[str, Any],
) -> None:
    data = paths.expanded(data)
    paths.check_outputs([plot], [model_path, *data])
    paths.check_picture(plot)
    model = loaded(model_path, member)
    if plot is not None:
        require_one_tree(model, "--plot")
    with terminal.working("Reading"):
        found, place = _find(data, model.schema, row, ReadOptions(**reading))
    explanation = reasons.explain(model, found)
    if plot is not None:
        from hornbeam.views.picture import draw

        draw(model, highlight=found).save(plot)
    if as_json:
        terminal.say_json({"row": row, "place": place} | explanation.to_dict())
    else:
        terminal.say(f"Row {row:,} ({place})\n{explanation}")
    terminal.notify(*paths.written(plot))
