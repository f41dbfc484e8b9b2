"""Run an export for real, and compare it with the model row by row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.table import Table
from hornbeam.exports import export
from hornbeam.exports.verifying import engines
from hornbeam.model.model import Model

ROUNDING = 1e-12
"""A sum may differ by this part of its largest term, since engines add in their own order."""


class Difference(NamedTuple):
    row: int
    """Counted from 0."""
    output: str
    expected: Any
    found: Any


class Verification(NamedTuple):
    engine: str
    n_rows: int
    differences: list[Difference]
    """In the order of the rows, with the first output that differs in each."""

    @property
    def passed(self) -> bool:
        return not self.differences

    def summary(self, most: int = 10) -> str:
        if self.passed:
            return f"{self.engine} agrees with the model on all {self.n_rows:,} rows."
        lines = [
            f"{self.engine} differs from the model on {len(self.differences):,} of {self.n_rows:,} rows:"
        ]
        lines += [
            f"  row {row}: {output} is {found!r}, but the model gives {expected!r}"
            for row, output, expected, found in self.differences[:most]
        ]
        return "\n".join(lines + ["  …"] * (len(self.differences) > most))


def verify(
    model: Model,
    target: str,
    data: Any,
    dialect: str = "duckdb",
    table: str | Sequence[str] = "data",
    connection: str | None = None,
    content: bytes | None = None,
) -> Verification:
    """Check every output of an export on `data`, which is a `Table` or anything that the model predicts on.

    `content` is what `export` returned for this dialect and table; by default the export is made afresh.
    PostgreSQL runs only on the server that `connection` names.
    """
    rows = model.encode(data)
    if rows.n_rows == 0:
        raise ValueError("There are no rows to verify the export on. Give data with at least one.")
    name = table if isinstance(table, str) else table[-1]
    if content is None or (target == "sql" and not isinstance(table, str) and len(table) > 1):
        content = export(model, target, dialect, name)  # The scratch table is in no schema of the user's.
    if target == "python":
        engine, found = "Python", engines.run_python(content.decode(), model, rows)
    elif target == "onnx":
        engine, found = "onnxruntime", engines.run_onnx(content, model, rows)
    elif dialect == "duckdb":
        engine, found = "DuckDB", engines.run_duckdb(content.decode(), name, model, rows)
    elif dialect == "sqlite":
        engine, found = "SQLite", engines.run_sqlite(content.decode(), name, model, rows)
    else:
        engine, found = "PostgreSQL", engines.run_postgresql(content.decode(), name, model, rows, connection)
    return Verification(engine, rows.n_rows, compare(model, rows, found))


def _expected(model: Model, rows: Table) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each output's name, its values, and how far rounding may move them."""
    schema, estimates = model.schema, model.estimates(rows)
    slack = np.zeros(schema.width)
    if model.is_ensemble or model.tree.blends:
        largest = np.max([np.abs(answers).max(axis=0) for answers in model.answers], axis=0)
        if model.baseline is not None:
            largest = np.maximum(largest, np.abs(model.baseline).max())
        slack += ROUNDING * np.maximum(largest, schema.is_classification)
    suffixes = [f" for {target.name!r}" * (len(schema.targets) > 1) for target in schema.targets]
    if schema.is_classification:
        for target, suffix, chosen in zip(
            schema.targets, suffixes, model.decisions(estimates).T, strict=True
        ):
            yield f"the prediction{suffix}", target.labels[chosen], 0.0
        names = [
            f"the probability of {label!r}{suffix}"
            for target, suffix in zip(schema.targets, suffixes, strict=True)
            for label in target.labels.tolist()
        ]
    else:
        names = [f"the prediction{suffix}" for suffix in suffixes]
    yield from zip(names, estimates.T, slack.tolist(), strict=True)
    if not model.is_ensemble:
        yield "the leaf", model.leaves(rows)[:, 0], 0.0


def compare(model: Model, rows: Table, found: engines.Outputs) -> list[Difference]:
    """`found` may end with further outputs, which are not the model's."""
    expected = list(_expected(model, rows))
    if len(found) < len(expected) or len(found[0]) != rows.n_rows:
        raise ValueError(
            f"The export gave {len(found)} outputs for {len(found[0]) if found else 0:,} rows, where the "
            f"model gives {len(expected)} for {rows.n_rows:,}. Export the model again."
        )
    differences: dict[int, Difference] = {}
    for (name, wanted, slack), given in zip(expected, found, strict=False):
        for row, (one, other) in enumerate(zip(wanted.tolist(), given, strict=True)):
            if one != other and not (slack and isinstance(other, float) and abs(one - other) <= slack):
                differences.setdefault(row, Difference(row, name, one, other))
    return sorted(differences.values())
