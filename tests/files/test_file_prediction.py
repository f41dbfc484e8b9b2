"""A later file is read as the model's columns say, and predictions are written safely."""

import csv

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hornbeam.data.schema import Column, Target
from hornbeam.files import Coded, ReadOptions, read_batches, read_dataset, stored, write_csv

FIRST_OF_FEBRUARY = 1_706_745_600e6


@pytest.fixture
def later(save, plain):
    """Read a text against some columns, or against all but the last of a training text's."""

    def later(training, text, named=True, **options):
        columns = read_dataset(save(training)).frame.columns[:-1] if isinstance(training, str) else training
        found = {column.name: [] for column in columns}
        for batch in read_batches(save(text), columns, ReadOptions(**options), named=named):
            for name, values in plain(batch.frame).items():
                found[name] += values
        return found

    return later


def test_codes_keep_their_zeros_in_a_later_file(later):
    found = later("zip,y\n01234,a\n1234,b\n00501,a\n", "zip\n1234\n\n01234\n99999\n\n")
    assert found == {"zip": ["1234", None, "01234", "unseen"]}


def test_names_and_levels_forgive_case_and_spaces(later):
    training = "Tree Kind,age,y\nash,1,a\nelm,2,b\n"
    found = later(training, "Report\nextra,AGE,tree_kind\nx,3, Elm\nx,4,yew\nx,5,?\n")
    assert found == {"Tree Kind": ["elm", "unseen", None], "age": [3, 4, 5]}
    with pytest.raises(ValueError, match=r"no column 'age'\. Did you mean 'ages'"):
        later(training, "Tree Kind,ages\nash,1\n")
    with pytest.raises(ValueError, match="could be any of 'AGE', 'Age'"):
        later(training, "Tree Kind,AGE,Age\nash,1,2\n")
    with pytest.raises(ValueError, match="no column 'A'"):
        later([Column("a"), Column("A")], "a,b\n1,2\n")
    with pytest.raises(ValueError, match="no column 'age'"):
        later([Column("age")], "AGES\n1\n")
    with pytest.raises(ValueError, match="'old' on line 2"):
        later(training, "Tree Kind,age\nash,old\n")


def test_a_file_saved_in_another_way_is_right_or_refused(later):
    points, commas = "x,z,y\n1.5,2.5,a\n", "x;z;y\n1,5;2,5;a\n"
    assert later(points, "x;z\n1,5;1.234\n") == {"x": [1.5], "z": [1234]}
    assert later(commas, "x,z\n1.234,2\n")["x"] == [1.234]
    assert later(commas, "x;z\n1.234;1,234\n") == {"x": [1234], "z": [1.234]}
    assert later(commas, "x;z\n1.234;2.5\n")["x"] == [1.234]
    with pytest.raises(ValueError, match="decimal option"):
        later(points, "x;z\n1,234;2\n")
    assert later(points, "x;z\n1,234;2\n", decimal=",")["x"] == [1.234]


@pytest.mark.usefixtures("small_blocks")
def test_a_later_batch_that_contradicts_an_earlier_one_is_refused(later):
    with pytest.raises(ValueError, match="decimal option"):
        later("x;y\n1,5;a\n", "x;z\n" + "1.234;a\n" * 100 + "2.5;a\n")


def test_the_order_of_day_and_month_is_remembered(later):
    assert later("d,y\n25/03/2024,a\n", "d,z\n01/02/2024,a\n")["d"] == [FIRST_OF_FEBRUARY]
    assert later("d,y\n25/03/2024,a\n", "d,z\n2024-02-01,a\n")["d"] == [FIRST_OF_FEBRUARY]
    with pytest.raises(ValueError, match="day_first"):
        later("d,y\n2024-03-25,a\n", "d,z\n01/02/2024,a\n")
    with pytest.raises(ValueError, match="time zone"):
        later("d,y\n2024-03-25T10:00Z,a\n", "d,z\n2024-03-25 10:00,a\n")


def test_gaps_and_date_format_are_remembered(save, later):
    options = ReadOptions(gaps=["-9"], date_format="%Y%m%d")
    columns = read_dataset(save("x,d\n-9,20240325\n"), options).frame.columns
    assert later(columns, "x,d\n-9,20240201\n") == {"x": [None], "d": [FIRST_OF_FEBRUARY]}


def test_another_unit_is_refused(later):
    assert later("p,y\n5%,a\n", "p\n12%\n")["p"] == later("p,y\n5%,a\n", "p\n0.12\n")["p"] == [0.12]
    for training, text in [("5%", "12"), ("5", "12%"), ("$5", "€5")]:
        with pytest.raises(ValueError, match="in training"):
            later(f"p,y\n{training},a\n", f"p\n{text}\n")


def test_levels_of_a_model_fitted_in_python(later):
    levels = {"i": (3, 1000), "f": (0.5, 2.0), "b": (False, True), "s": (" a", "A", 7)}
    columns = [Column(name, "category", values) for name, values in levels.items()]
    assert later(columns, "i;f;b;s\n3,0;0,5;TRUE;A\n1.000;2;0;7.0\nx;9;maybe;b\nNA;;NA;\n") == {
        "i": [3, 1000, "unseen", None],
        "f": [0.5, 2.0, "unseen", None],
        "b": [True, False, "unseen", None],
        "s": ["A", 7, "unseen", None],
    }


def test_columns_without_names_go_by_position(later):
    columns = [Column("x0"), Column("x1")]
    for text in ("a,b\n5,7\n", "5,7\n", "x1,x0\n7,5\n"):
        assert later(columns, text, named=False) == {"x0": [5], "x1": [7]}
    with pytest.raises(ValueError, match="exactly 2 columns"):
        later(columns, "a,b,c\n1,2,3\n", named=False)
    with pytest.raises(ValueError, match="no header"):
        later([Column("a"), Column("b")], "5,7\n")
    training = "p,1.5,a\nq,2.5,b\n"
    assert later(training, "q,?\n") == {"column1": ["q"], "column2": [None]}
    with pytest.raises(ValueError, match="training file had 3"):
        later(training, "7,q,1,a\n")


@pytest.mark.parametrize(
    ("classes", "cells", "expected"),
    [
        (["no", "yes"], "yes|?|maybe", [1, -1, -2]),
        ([0, 2], "2.0|NA|1", [1, -1, -2]),
        ([False, True], "true|F|1", [1, 0, 1]),
        (None, "1.5|2|3", [1.5, 2, 3]),
    ],
)
def test_target(save, classes, cells, expected):
    path = save("Y,x\n" + "".join(f"{cell},1\n" for cell in cells.split("|")))
    [batch] = read_batches(path, [Column("x")], target=Target("y", classes and np.array(classes)))
    assert batch.target.tolist() == expected
    assert batch.place(2) == f"line 4 of {path}"


@pytest.mark.usefixtures("small_blocks")
def test_batches_are_bounded_ordered_and_carry_text(save, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "BATCH_CELLS", 100)
    written = [f"{n}.50" for n in range(500)]
    pq.write_table(pa.table({"x": written, "z": np.arange(500) + 0.5}), tmp_path / "t.parquet")
    for path in (save("x,z\n" + "".join(f"{x},{x}\n" for x in written), "utf-16"), tmp_path / "t.parquet"):
        batches = list(read_batches(path, [Column("z"), Column("x")], carry=["X"]))
        assert max(batch.frame.n_rows for batch in batches) <= 50
        assert np.vstack([b.frame.matrix() for b in batches]).tolist() == [[n + 0.5] * 2 for n in range(500)]
        assert [cell for batch in batches for cell in batch.carried["x"].to_pylist()] == written


def test_text_cannot_become_a_formula(tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\tx", "＝1", "-1+cmd|x"]
    safe = ["-1.5", "+3", "-1,5", "-2e-3", "-", 'say "a,b"\n', "纹理", ""]
    cells = risky + safe
    batch = [pa.array(cells), np.array(cells), Coded(np.arange(len(cells)), cells)]
    assert write_csv(tmp_path / "out.csv", ["=a", "b", "c"], [batch]) == len(cells)
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=a", "b", "c"]
    assert rows == [[f"'{cell}"] * 3 for cell in risky] + [[cell] * 3 for cell in safe]


def test_numbers_are_written_exactly(capsysbinary):
    write_csv(None, ["p"], [{"p": np.array([-1.5, 0.1 + 0.2, np.nan])}, {"p": np.array([-7])}])
    assert capsysbinary.readouterr().out == b'p\n-1.5\n0.30000000000000004\n""\n-7\n'


def test_a_failure_leaves_the_old_file(save):
    def batches():
        yield [np.arange(3)]
        raise ValueError("late")

    path = save("old")
    with pytest.raises(ValueError, match="late"):
        write_csv(path, ["p"], batches())
    assert path.read_text() == "old"
