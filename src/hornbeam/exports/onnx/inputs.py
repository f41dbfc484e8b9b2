"""The graph's inputs, brought to one matrix of numbers and level codes with NaN for gaps."""

from __future__ import annotations

import numpy as np

from hornbeam.data.schema import Column, Schema
from hornbeam.exports.conditions import level_type
from hornbeam.exports.onnx.graph import DOUBLE, STRING, Graph

_SINCE = {"time": "since midnight", "duration": "elapsed"}


def _is_text(column: Column) -> bool:
    return column.is_category and level_type(column) in ("text", "mixed") and bool(column.levels)


def takes_matrix(schema: Schema) -> bool:
    return not schema.named and not any(map(_is_text, schema.columns))


def input_names(schema: Schema) -> list[str]:
    return ["X"] if takes_matrix(schema) else schema.names


def _description(column: Column) -> str:
    if _is_text(column):
        return "Text. Anything but a known level is a gap."
    if column.kind in ("number", "category"):
        return "A number. NaN is a gap."
    return f"Microseconds {_SINCE.get(column.kind, 'since 1970-01-01')}. NaN is a gap."


def _coded(graph: Graph, values: str, column: Column) -> str:
    if level_type(column) == "mixed":
        raise ValueError(
            f"Column {column.name!r} has both text and numbers as levels, which no ONNX tensor can hold. "
            "Convert it to text and fit again."
        )
    if not _is_text(column) and any(float(level) != level for level in column.levels):
        raise ValueError(
            f"Column {column.name!r} has integer levels past 2**53, which an ONNX input of doubles cannot "
            "tell apart. Convert it to text and fit again."
        )
    return graph.op(
        "LabelEncoder",
        values,
        keys_tensor=np.array(column.levels, object if _is_text(column) else np.float64),
        values_tensor=np.arange(len(column.levels), dtype=np.float64),
        default_tensor=np.array([np.nan]),
    )


def encoded_matrix(graph: Graph, schema: Schema, used: list[int]) -> str:
    """A column for each of the `used` ones, in that order."""
    if takes_matrix(schema):
        matrix = graph.input("X", DOUBLE, len(schema.columns), "NaN is a gap.")
        if not any(schema.columns[position].is_category for position in used):
            return matrix if len(used) == len(schema.columns) else graph.columns(matrix, used or [0])
        vectors = {position: graph.columns(matrix, [position]) for position in used}
    else:
        if "" in schema.names:
            raise ValueError("An ONNX input needs a name, and a column has none. Name it and fit again.")
        vectors = {
            position: graph.input(
                column.name, STRING if _is_text(column) else DOUBLE, 1, _description(column)
            )
            for position, column in enumerate(schema.columns)
        }
        if not used:  # Only the number of rows matters.
            return graph.op("Expand", 0.0, graph.op("Shape", vectors[0]))
    columns = schema.columns
    return graph.beside(
        [_coded(graph, vectors[at], columns[at]) if columns[at].is_category else vectors[at] for at in used]
    )
