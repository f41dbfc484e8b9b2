"""Run an export in its real engine.

Each engine returns a list of values for each output: the predictions, the probabilities, then the leaf.
"""

from __future__ import annotations

import datetime as dt
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from hornbeam.data.schema import Column
from hornbeam.data.table import Table
from hornbeam.exports.conditions import level_type, used_columns
from hornbeam.exports.optional import require
from hornbeam.exports.sql.dialects import DIALECTS
from hornbeam.exports.verifying.rows import plain_values
from hornbeam.model.model import Model

Outputs = list[list[Any]]

_TYPES = {
    "number": "DOUBLE PRECISION",
    "real": "DOUBLE PRECISION",
    "integer": "BIGINT",
    "boolean": "BOOLEAN",
    "text": "TEXT",
    "time": "TIME",
    "duration": "INTERVAL",
}
_ONNX_CELLS_PER_RUN = 1 << 22


def _by_output(rows: list[Any]) -> Outputs:
    return [list(values) for values in zip(*rows, strict=True)]


def _used_values(model: Model, table: Table) -> dict[str, list[Any]]:
    """Only the columns that the model asks about, since a database's table can only be so wide."""
    names = model.schema.names
    return {names[at]: plain_values(table, at) for at in used_columns(model)} or {
        "none": [0.0] * table.n_rows
    }


def _sql_type(column: Column, values: list[Any]) -> str:
    if column.kind in ("date", "datetime"):
        if not any(isinstance(value, dt.datetime) for value in values):
            return "DATE"
        return "TIMESTAMP WITH TIME ZONE" if column.timezone else "TIMESTAMP"
    return _TYPES[level_type(column) if column.is_category else column.kind]


def _declarations(model: Model, values: dict[str, list[Any]], dialect: str) -> str:
    columns = {model.schema.names[at]: model.schema.columns[at] for at in used_columns(model)}
    return ", ".join(
        f"{DIALECTS[dialect].name(name)} {_sql_type(columns.get(name, Column(name)), cells)}"
        for name, cells in values.items()
    )


@contextmanager
def _reporting(engine: str, errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise ValueError(f"{engine} could not run the export: {str(error)[:500]}") from error


def run_duckdb(query: str, name: str, model: Model, table: Table) -> Outputs:
    import pyarrow as pa

    duckdb = require("duckdb", "Verifying SQL for DuckDB", "duckdb")
    values, quoted = _used_values(model, table), DIALECTS["duckdb"].name(name)
    settings = {"autoinstall_known_extensions": False, "temp_directory": ""}
    with _reporting("DuckDB", duckdb.Error), duckdb.connect(config=settings) as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(f"CREATE TABLE {quoted} ({_declarations(model, values, 'duckdb')})")
        source = "_" * (len(name) + 1)  # Any name but the table's.
        database.register(source, pa.table(list(values.values()), [f"c{i}" for i in range(len(values))]))
        database.execute(f"INSERT INTO {quoted} SELECT * FROM {source}")
        return _by_output(database.execute(query).fetchall())


def _for_sqlite(value: Any) -> Any:
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    return str(value) if isinstance(value, dt.date | dt.time) else value


def run_sqlite(query: str, name: str, model: Model, table: Table) -> Outputs:
    values, quote = _used_values(model, table), DIALECTS["sqlite"].name
    rows = zip(*(map(_for_sqlite, cells) for cells in values.values()), strict=True)
    with _reporting("SQLite", sqlite3.Error), closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quote(name)} ({', '.join(map(quote, values))})")
        database.executemany(f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * len(values))})", rows)
        return _by_output(database.execute(query).fetchall())


def run_postgresql(query: str, name: str, model: Model, table: Table, connection: str | None) -> Outputs:
    """The rows go to a temporary table, in a transaction that is rolled back."""
    if not connection or not connection.strip():
        raise ValueError(
            "Verifying SQL for PostgreSQL needs a server. Give its connection string, such as "
            "postgresql://user@host/database."
        )
    psycopg = require("psycopg", "Verifying SQL for PostgreSQL", "psycopg[binary]")
    values, quoted = _used_values(model, table), DIALECTS["postgresql"].name(name)
    with (
        _reporting("PostgreSQL", psycopg.Error),
        closing(psycopg.connect(connection, client_encoding="utf8")) as server,
    ):
        # Compiling a long CASE takes far longer than running it, and a parallel scan would reorder the rows.
        server.execute(
            "SET LOCAL jit = off; SET LOCAL extra_float_digits = 3; SET LOCAL search_path = pg_temp"
        )
        server.execute(f"CREATE TEMPORARY TABLE {quoted} ({_declarations(model, values, 'postgresql')})")
        with server.cursor().copy(f"COPY pg_temp.{quoted} FROM STDIN") as copy:
            for row in zip(*values.values(), strict=True):
                copy.write_row(row)
        return _by_output(server.execute(query).fetchall())


def run_python(source: str, model: Model, table: Table) -> Outputs:
    module: dict[str, Any] = {}
    exec(compile(source, "<export>", "exec"), module)
    values, alone, rows = _used_values(model, table), len(model.schema.targets) == 1, []
    for cells in zip(*values.values(), strict=True):
        row = dict(zip(values, cells, strict=True))
        found = [module["predict"](row)] if alone else module["predict"](row)
        if model.schema.is_classification:
            for probabilities in [module["predict_proba"](row)] if alone else module["predict_proba"](row):
                found += probabilities.values()
        rows.append(found if model.is_ensemble else [*found, module["leaf"](row)])
    return _by_output(rows)


def _onnx_input(table: Table, position: int, is_text: bool) -> np.ndarray:
    column = table.columns[position]
    if not column.is_category:
        return table.values(position)[:, None]
    values = plain_values(table, position)
    if not is_text:
        return np.array(values, np.float64)[:, None]
    gap = "" if "" not in column.codes else max(map(str, column.levels)) + "?"
    return np.array([gap if value is None else str(value) for value in values], object)[:, None]


def run_onnx(content: bytes, model: Model, table: Table) -> Outputs:
    from hornbeam.exports.onnx.inputs import takes_matrix

    runtime = require("onnxruntime", "Verifying ONNX", "onnxruntime")
    with _reporting("onnxruntime", Exception):  # Its errors share no narrower class.
        session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    inputs, rows = session.get_inputs(), []
    width = max(len(table.columns), len(model.trees), model.trees[0].n_nodes)
    size = max(1, _ONNX_CELLS_PER_RUN // width)
    for start in range(0, table.n_rows, size):
        part = table.take(slice(start, start + size))
        if takes_matrix(model.schema):
            feed = {"X": np.hstack([_onnx_input(part, at, False) for at in range(len(part.columns))])}
        else:
            feed = {item.name: _onnx_input(part, at, "string" in item.type) for at, item in enumerate(inputs)}
        rows += np.column_stack([output.astype(object) for output in session.run(None, feed)]).tolist()
    return _by_output(rows)
