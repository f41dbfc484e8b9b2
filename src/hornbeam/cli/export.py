"""`hornbeam export`: a model in another language, written only if it passes the check that was asked for."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hornbeam import exports
from hornbeam.cli import paths, terminal
from hornbeam.cli.loading import loaded, require_one_tree
from hornbeam.data.table import Frame
from hornbeam.exports import verifying
from hornbeam.files import ReadOptions, read_batches
from hornbeam.files.writer import opened
from hornbeam.model.model import Model
from hornbeam.views.wording import counted

_MOST_DIFFERENCES = 10


def export(
    model_path: str,
    form: str,
    output: str | None,
    verify: str | None,
    dialect: str | None,
    table: str | None,
    schema: str | None,
    carry: Sequence[str],
    connection: str | None,
    member: int | None,
    reading: Mapping[str, Any],
) -> None:
    data = [] if verify is None else paths.expanded([verify])
    paths.check_outputs([output], [model_path, *data])
    paths.check_export_name(output, form)
    if form != "sql" and any((dialect, table, schema, carry, connection)):
        raise ValueError("--dialect, --table, --schema, --carry and --connection are for --to sql only.")
    if form == "dot" and data:
        raise ValueError(
            "Graphviz source makes no predictions, so it cannot be verified. Leave out --verify."
        )
    if dialect == "postgresql" and data and connection is None:
        raise ValueError("Verifying PostgreSQL needs a server. Name it with --connection.")
    if form == "onnx" and output in (None, "-") and sys.stdout.isatty():
        raise ValueError("ONNX is not text. Name a file for it: -o model.onnx.")
    model, dialect = loaded(model_path, member), dialect or "duckdb"
    name = [*filter(None, [schema]), table or "data"]
    if form == "dot":
        from hornbeam.views.picture import to_dot

        require_one_tree(model, "--to dot")
        content = to_dot(model).encode()
    else:
        content = exports.export(model, form, dialect, name, carry)
    with terminal.Notices() as notices:
        if data:
            # The scratch table has only the model's columns, so SQL that selects others is made afresh.
            options = dialect, name, connection, None if carry else content
            with terminal.working("Verifying"):
                _verify(
                    model, data, reading, lambda rows: verifying.verify(model, form, rows, *options), notices
                )
        with opened(output) as write:
            write(content)
        notices += paths.written(output)


def _verify(
    model: Model,
    data: Sequence[str],
    reading: Mapping[str, Any],
    check: Callable[[Frame], verifying.Verification],
    notices: list[str],
) -> None:
    schema, engine, n_rows, n_different, examples = model.schema, "", 0, 0, []
    for batch in read_batches(
        data, schema.columns, ReadOptions(**reading), named=schema.named, notices=notices
    ):
        engine, n_checked, differences = check(batch.frame)
        n_rows, n_different = n_rows + n_checked, n_different + len(differences)
        examples += [
            f"\n  {batch.place(row)}: {output} is {found!r}, but the model gives {expected!r}"
            for row, output, expected, found in differences[:_MOST_DIFFERENCES]
        ]
    if n_rows == 0:
        raise ValueError(f"{paths.label(data)} has no rows to verify the export on.")
    if n_different:
        raise ValueError(
            f"{engine} differs from the model on {n_different:,} of {counted(n_rows, 'row')}, so nothing was "
            f"written:{''.join(examples[:_MOST_DIFFERENCES])}"
        )
    notices.append(f"{engine} agrees with the model on every row ({n_rows:,}).")
