"""The query on tables as users have them, and what it refuses."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from exports.made_up import chain, edge_rows, full_tree, random_model, stump

from hornbeam.data.schema import Column, Target
from hornbeam.exports.sql import to_sql
from hornbeam.exports.sql.dialects import DIALECTS, LargeSQLite
from hornbeam.exports.verifying import verify
from hornbeam.kernels.routing import BLEND


@pytest.fixture(params=list(DIALECTS))
def database(request):
    """A dialect, and a connection to an empty database of it."""
    if request.param == "postgresql":
        address = request.getfixturevalue("postgresql")
        connection = pytest.importorskip("psycopg").connect(address)  # Closed with no commit.
    else:
        connection = duckdb.connect() if request.param == "duckdb" else sqlite3.connect(":memory:")
    with closing(connection):
        yield request.param, connection


def leaves(database, model, declared, values):
    dialect, connection = database
    connection.execute("DROP TABLE IF EXISTS data")
    connection.execute(f"CREATE TABLE data (x {declared})")
    connection.execute("INSERT INTO data VALUES " + ", ".join(f"({value})" for value in values))
    return [row[-1] for row in connection.execute(to_sql(model, dialect)).fetchall()]


def test_doubles_are_written_to_the_last_bit(database):
    dialect, connection = database
    random = np.random.default_rng(0)
    bits = random.integers(0, 2**63, 1500).view(np.float64)
    numbers = [
        *bits[np.isfinite(bits)],
        *random.normal(size=1500),
        *random.normal(size=1000).round(3),
        5e-324,
    ]
    for spelling in [DIALECTS[dialect], *[LargeSQLite()] * (dialect == "sqlite")]:
        rows = ", ".join(f"({spelling.as_double(spelling.number(float(number)))})" for number in numbers)
        assert [found for (found,) in connection.execute(f"VALUES {rows}").fetchall()] == numbers


def test_nan_is_a_gap_like_null(database):
    nan = "''" if database[0] == "sqlite" else "'NaN'"
    model = stump([Column("x")], (0, 0.5, 1, {}))
    assert leaves(database, model, "DOUBLE PRECISION", [nan, "NULL", 1]) == [1, 1, 2]


def test_narrow_and_whole_columns_are_compared_as_doubles(database):
    model = stump([Column("x")], (0, 0.1, 1, {}))
    assert leaves(database, model, "DECIMAL(6, 2)", ["0.10", "0.11"]) == [1, 2]
    assert leaves(database, model, "INTEGER", [0, 1]) == [1, 2]
    if database[0] != "sqlite":
        assert leaves(database, model, "REAL", ["0.1"]) == [model.leaves(np.float32([[0.1]])).item()] == [2]
    assert leaves(database, stump([Column("x")], (0, 2.0**53, 1, {})), "BIGINT", [2**53 + 1, 2**53 + 2]) == [
        1,
        2,
    ]


@pytest.mark.parametrize(("declared", "values"), [("BIGINT", [0, 1]), ("TEXT", ["'False'", "'true'"])])
def test_booleans_held_in_other_types(database, declared, values):
    model = stump([Column("x", "category", (False, True))], (0, np.nan, -1, {0: 1, 1: 2}), 3)
    assert leaves(database, model, declared, [*values, "NULL"]) == [2, 3, 1]


def test_whole_levels_held_in_other_types(database):
    model = stump([Column("x", "category", tuple(range(6)))], (0, np.nan, -1, {2: 1, 3: 2}), 3)
    for declared in ["DOUBLE PRECISION", *["TEXT"] * (database[0] == "sqlite")]:
        assert leaves(database, model, declared, [2, 3, 2.5, "NULL"]) == [2, 3, 1, 1]


def test_a_zoned_time_is_an_instant(database):
    model = stump([Column("x", "datetime", timezone="UTC")], (0, 59_999_600.0, 1, {}))
    values = [
        "'1970-01-01 02:00:59.9996+02:00'",
        "'1970-01-01T00:00:59.999601Z'",
        "'1970-01-01 02:00:00+02:00'",
    ]
    assert leaves(database, model, "TIMESTAMPTZ", values) == [1, 2, 1]


def test_a_collation_does_not_merge_levels(database):
    declared = "TEXT" if database[0] == "postgresql" else "TEXT COLLATE NOCASE"
    model = stump([Column("x", "category", ("a", "B"))], (0, np.nan, -1, {0: 1, 1: 2}), 3)
    assert leaves(database, model, declared, ["'a'", "'A'", "'b'", "'B'"]) == [2, 1, 1, 3]


def test_an_absent_column_is_an_error(database):
    with pytest.raises(Exception, match="absent"):
        leaves(database, stump([Column("absent")], (0, 0.5, 1, {})), "REAL", [1])


@pytest.mark.parametrize("gap_branch", [0, BLEND])
def test_names_of_outputs_and_kept_columns(database, gap_branch):
    dialect, connection = database
    model = stump([Column("x")], (0, 0.5, 1, {}), gap_branch=gap_branch)
    target = Target("y", np.array(["no", "yes"]), (0, 1), 2)
    tree = replace(model.tree, value=np.array([[1.0, 1], [1, 0], [0, 1]]))
    model = replace(model, schema=replace(model.schema, targets=(target,)), trees=(tree,))
    connection.execute("CREATE TABLE data (id INTEGER, x REAL, prediction TEXT)")
    connection.execute("INSERT INTO data VALUES (7, 1, 'old'), (3, 0, 'older')")
    cursor = connection.execute(to_sql(model, dialect, keep=["id", "prediction"]))
    names = [column[0] for column in cursor.description]
    assert names == ["prediction", "probability_no", "probability_yes", "leaf", "id", "data_prediction"]
    assert cursor.fetchall() == [("yes", 0, 1, 2, 7, "old"), ("no", 1, 0, 1, 3, "older")]


def test_duckdb_keeps_the_order_of_many_rows():
    column = Column("c", "category", tuple("abcdefghijkl"))
    model = stump([column], (0, np.nan, 1, dict.fromkeys(range(6), 0)))
    result = verify(model, "sql", edge_rows(model, 260_000))
    assert result.passed, result.summary()


def test_the_deepest_nesting_that_sqlite_takes_and_the_first_that_it_cannot():
    model = replace(full_tree(14), estimator="RandomForestRegressor")
    assert verify(model, "sql", edge_rows(model, 50), "sqlite").passed
    with pytest.raises(ValueError, match="more than 14 deep, the limit of SQLite"):
        to_sql(full_tree(15), "sqlite")


def test_blending_is_linear_in_size():
    small, large = (len(to_sql(chain(depth, gap_branch=BLEND))) for depth in (200, 800))
    assert large < 4.5 * small


def test_names_that_a_database_confuses_are_refused():
    model = stump([Column("age"), Column("Age")], (0, 0.5, 1, {}))
    for dialect in ("duckdb", "sqlite"):
        with pytest.raises(ValueError, match="'Age' and 'age'"):
            to_sql(model, dialect)
    assert '"age"' in to_sql(model, "postgresql")
    with pytest.raises(ValueError, match="same one"):
        to_sql(stump([Column("x" * 63 + "a"), Column("x" * 63 + "b")], (0, 0.5, 1, {})), "postgresql")


def test_too_many_classes_names_the_limit():
    model = stump([Column("x")], (0, 0.5, 1, {}))
    target = Target("y", np.arange(1700), tuple(range(1700)), 1700)
    tree = replace(model.tree, value=np.ones((3, 1700)))
    with pytest.raises(ValueError, match="limit is 1,664"):
        to_sql(replace(model, schema=replace(model.schema, targets=(target,)), trees=(tree,)), "postgresql")


def test_bad_arguments():
    model = random_model(0, "binary")
    with pytest.raises(ValueError, match="dialect must be one of"):
        to_sql(model, "oracle")
    with pytest.raises(ValueError, match="as a name"):
        to_sql(model, table="")
    with pytest.raises(ValueError, match="connection string"):
        verify(model, "sql", edge_rows(model), "postgresql")
    with pytest.raises(ValueError, match="no rows"):
        verify(model, "sql", edge_rows(model).take(slice(0, 0)))


@pytest.mark.parametrize("levels", [("FALSE", "TRUE"), ("no", "yes")])
def test_words_that_the_database_loaded_as_booleans(database, levels):
    model = stump([Column("x", "category", levels)], (0, np.nan, -1, {0: 1, 1: 2}), 3)
    assert leaves(database, model, "BOOLEAN", ["FALSE", "TRUE", "NULL"]) == [2, 3, 1]
    assert leaves(database, model, "TEXT", [*map(repr, levels), "'true'", "'1'"]) == [2, 3, 1, 1]
