"""Exports that give the model's own answers, and the check that they do."""

from __future__ import annotations

from collections.abc import Sequence

from hornbeam.model.model import Model

TARGETS = ("sql", "python", "onnx")


def export(
    model: Model,
    target: str,
    dialect: str = "duckdb",
    table: str | Sequence[str] = "data",
    keep: Sequence[str] = (),
) -> bytes:
    """The content of the export's file, which for SQL and Python is UTF-8 text. The options are for SQL."""
    if target == "sql":
        from hornbeam.exports.sql import to_sql

        return to_sql(model, dialect, table, keep).encode()
    if target == "python":
        from hornbeam.exports.python import to_python

        return to_python(model).encode()
    if target == "onnx":
        from hornbeam.exports.onnx import to_onnx

        return to_onnx(model).SerializeToString()
    raise ValueError(f"The target must be one of {', '.join(map(repr, TARGETS))}, but is {target!r}.")
