"""One table, saved in many ways, reads the same."""

import datetime as dt
import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hornbeam
from hornbeam.files import ReadOptions, read_dataset

CREDIT = Path(__file__).parents[2] / "examples" / "credit-g.csv"
TEXT = "色泽,密度,好瓜\n青绿,0.5,是\n乌黑,,否\n浅白,12.25,是\n"
VALUES = {"色泽": ["青绿", "乌黑", "浅白"], "密度": [0.5, None, 12.25], "好瓜": ["是", "否", "是"]}
SEMICOLONS = TEXT.replace(",", ";").replace(".", ",")
SAVED = {
    **{encoding: TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "gbk", "utf-16")},
    "gzip": gzip.compress(TEXT.encode("gbk")),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no final newline": TEXT.rstrip(),
    "tabs": TEXT.replace(",", "\t"),
    "pipes": TEXT.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Melons, by colour\n\n" + SEMICOLONS,
    "padded title": "Melons,,\nYear:,2024,\n,,\n" + TEXT,
    "spaces": TEXT.replace(",", " , "),
    "empty rows": TEXT.replace("\n", "\n\n,,\n  \n"),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "total": TEXT + "合计,12.75,\n",
    "total with more below": TEXT + "Total,12.75,\nAverage,0.5,\n\nSource: the market,,\n",
    "repeated header": TEXT.replace("乌黑", "色泽,密度,好瓜\n乌黑"),
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_text(read, way):
    assert read(SAVED[way]) == VALUES


def test_windows_1252(read):
    assert read("ville,prix\nOrléans,5 €\nBesançon,7 €\n".encode("cp1252")) == {
        "ville": ["Orléans", "Besançon"],
        "prix": [5, 7],
    }


def test_standard_input(monkeypatch, plain):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    assert plain(read_dataset("-").frame) == VALUES


def test_the_example_reads_the_same_in_every_format(tmp_path):
    table = pd.read_csv(CREDIT, keep_default_na=False).head(150)
    table.to_csv(tmp_path / "x[1].csv", index=False)
    table.to_csv(tmp_path / "indexed.csv.gz", sep=";", encoding="utf-16")
    table.to_excel(tmp_path / "book.xlsx", index=False, startrow=2, startcol=1)
    table.set_axis(table.index.astype(str)).to_parquet(tmp_path / "table.parquet")
    for path in tmp_path.iterdir():
        texts = dict.fromkeys(table.select_dtypes(exclude="number"), "category")
        pd.testing.assert_frame_equal(hornbeam.read_table(path), table.astype(texts))


def test_names_are_made_unique(read):
    assert list(read("a,a,,a_2, b  c \n1,2,3,4,5\n")) == ["a", "a_3", "column3", "a_2", "b c"]


def test_headers_are_told_from_data(read):
    assert read("5.1,a\n4.9,b\n") == {"column1": [5.1, 4.9], "column2": ["a", "b"]}
    assert read("low,no\nlow,yes\nhigh,no\n")["column1"] == ["low", "low", "high"]
    assert list(read("0,1,2\n5,7,1\n")) == ["0", "1", "2"]
    assert list(read("land,2023,2024\nx,5,7\n")) == ["land", "2023", "2024"]
    assert list(read("a,b\nc,d\n", header_row=0)) == ["column1", "column2"]
    assert read("a,b\n\nc,d\n1,2\n", header_row=3) == {"c": [1], "d": [2]}


def test_ragged_rows(save, plain, read):
    dataset = read_dataset(save("a,b,c\n1,2,3\n4,5\n6,7,8,\n"))
    assert plain(dataset.frame)["c"] == [3, None, 8]
    assert "line 3" in dataset.notices[0]
    with pytest.raises(ValueError, match="4 cells on line 3"):
        read("a,b,c\n1,2,3\n4,5,6,7\n8,9,1\n")
    with pytest.raises(ValueError, match="quotation mark on line 3"):
        read('a,b\n1,x\n2,"y\n3,z\n')
    assert read('a,b\n1,5" disk\n2,x\n')["b"] == ['5" disk', "x"]


@pytest.mark.usefixtures("small_blocks")
def test_rows_map_to_lines_across_blocks_and_files(save, plain):
    first = save("Title\na,b\n" + '1.5,"x\ny"\n\n' * 50)
    second = save("B,A\nz,2.5\n")
    dataset = read_dataset([first, second])
    assert plain(dataset.frame) == {"a": [1.5] * 50 + [2.5], "b": ["x\ny"] * 50 + ["z"]}
    assert [dataset.place(row) for row in range(50)] == [f"line {3 + 3 * n} of {first}" for n in range(50)]
    assert dataset.place(50) == f"line 2 of {second}"
    with pytest.raises(ValueError, match="same columns"):
        read_dataset([first, save("a,b,c\n1,2,3\n")])
    with pytest.raises(ValueError, match="separator"):
        read_dataset([first, save("a;b\n1,234;x\n")])


@pytest.mark.usefixtures("small_blocks")
def test_late_surprises_in_a_long_file(read):
    start = "a,b\n" + "0.5,7\n" * 200
    found = read(start + "NA,1.5\n" + "0.5,7\n" * 50 + "null,7\n" + '"1,000",7\n')
    assert (found["a"][200], found["b"][200], found["a"][-2:]) == (None, 1.5, [None, 1000])
    assert read(start + "1.5,007\n")["b"][-2:] == ["7", "007"]
    assert len(read("a,b\n" + "0.5,0.5\n" * 200 + "NA,NA\n,\nTotal,100\n")["a"]) == 201
    assert set(read("a,b\n" + "0.50,x\n" * 200, kinds={"a": "category"})["a"]) == {"0.50"}
    with pytest.raises(ValueError, match="'oops' on line 202"):
        read(start + "oops,7\n")


def test_workbook_sheets_and_mixed_cells(tmp_path, plain):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("Data")
    sheet.append(["dose", "code", "day", "ok", "took"])
    sheet.append([1.234, "007", dt.date(1970, 1, 2), True, dt.timedelta(hours=25)])
    sheet.append(["2.125", 12, "1970-01-03", False, dt.timedelta(hours=1)])
    book.save(path := tmp_path / "book.xlsx")
    for options in (None, ReadOptions(sheet="data"), ReadOptions(sheet="2")):
        dataset = read_dataset(path, options)
        assert plain(dataset.frame) == {
            "dose": [1.234, 2.125],
            "code": ["007", "12"],
            "day": [86400e6, 2 * 86400e6],
            "ok": ["TRUE", "FALSE"],
            "took": [25 * 3600e6, 3600e6],
        }
    assert dataset.place(1) == f"row 3 of {path}"
    with pytest.raises(ValueError, match="Its sheets are 'Sheet', 'Data'"):
        read_dataset(path, ReadOptions(sheet="Dta"))


def test_parquet_keeps_its_types_and_declared_order(tmp_path):
    table = pd.DataFrame(
        {
            "size": pd.Categorical(["low", None, "high"], ["low", "mid", "high"]),
            "n": pd.array([1, None, 1], "Int64"),
            "at": pd.to_datetime(["2024-01-01", None, "2024-06-01"])
            .tz_localize("Europe/Paris")
            .as_unit("us"),
            "day": pd.array([dt.date(2024, 1, 1), None, dt.date(1960, 1, 1)], pd.ArrowDtype(pa.date32())),
            "clock": pd.array([dt.time(1), None, dt.time(2)], pd.ArrowDtype(pa.time64("us"))),
            "took": pd.to_timedelta([1, None, 2], "s").as_unit("us"),
            "x": [0.1, np.nan, np.inf],
        }
    )
    table.to_parquet(path := tmp_path / "typed.parquet")
    pd.testing.assert_frame_equal(hornbeam.read_table(path), table)
    pq.write_table(pa.table({"tags": [[1], [2]], "y": [True, False]}), path)
    with pytest.raises(ValueError, match=r"'tags' holds list.* ignore"):
        read_dataset(path)
    assert read_dataset(path, ReadOptions(ignore="tags")).frame.columns[0].levels == (False, True)


def test_arff(save, plain):
    frame = read_dataset(
        save(
            "% A comment\n@relation r\n@attribute 'the size' {low, mid, high}\n@attribute\tn\tinteger\n"
            '@attribute day date "yyyy-MM-dd"\n@attribute y {1,0}\n'
            "@data\nhigh,1.5,1970-01-02,0\n?,?,?,1\n"
        )
    ).frame
    assert plain(frame) == {
        "the size": ["high", None],
        "n": [1.5, None],
        "day": [86400e6, None],
        "y": ["0", "1"],
    }
    assert (frame.columns[0].levels, frame.columns[3].levels) == (("low", "mid", "high"), ("1", "0"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "no rows"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "gzip"),
        (b"PK\x03\x04 not a workbook", "workbook"),
        (b"PAR1\x15 not Parquet", "Parquet"),
        (b"@relation r\n@attribute a {x}\n@data\ny\n", "ARFF"),
        (b'[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]', "holds JSON"),
        (b"<html>\n<table><tr><td>1,5</td></tr>\n</table>", "HTML"),
        (b"By Ann, Sales\na,b\n" + b"x,1.5\nx,2.5\n" * 3, "header_row"),
        (bytes(range(256)) * 4, "not a CSV"),
        (b"a,b\n" + b"1,x\n" * 300_000 + b"2,\xe9\n", "encoding option"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_a_message(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_missing_file_gets_a_suggestion(save):
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'sales\.csv'"):
        read_dataset(save(TEXT, name="sales.csv").with_name("sale.csv"))


def test_reading_and_writing_do_not_import_pandas(tmp_path, save):
    table = pd.DataFrame(
        {"d": [dt.date(2024, 1, 1), None], "c": pd.Categorical(["a", "b"]), "n": [1.5, None]}
    )
    table.to_parquet(tmp_path / "t.parquet")
    table.to_excel(tmp_path / "t.xlsx", index=False)
    paths = [tmp_path / "t.parquet", tmp_path / "t.xlsx", save("a;b;c\n1,5 €;13.01.2024;é\n;;É\n")]
    paths.append(save("@relation r\n@attribute a {x}\n@attribute b real\n@data\nx,1\n?,?\n"))
    script = """
import sys
from hornbeam.files import *
for path in sys.argv[1:]:
    columns = read_dataset(path).frame.columns
    batches = read_batches(path, columns, carry=[columns[0].name])
    write_csv(None, ["a", "b"], ([*batch.carried.values(), batch.frame.arrays[1]] for batch in batches))
assert not {"pandas", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, *paths], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("a;b;c\n" + "1,5;-2,5;3,5 €\n" * 20, [1.5, -2.5, 3.5]),
        ("a, kg;b, m;c\n" + "1,5;2,5;x\n" * 20, [1.5, 2.5, "x"]),
        ("1,5;2,5;x\n" * 20, [1.5, 2.5, "x"]),
        ("Title\na\tb\n" + "1,5\t2,5\n\n" * 20, [1.5, 2.5]),
        ("a\tb\n" + "1,5\tx, y, z\n" * 20, [1.5, "x, y, z"]),
        ("a;b\n" + "Lee, Ann, Dr;1,5\n" * 20, ["Lee, Ann, Dr", 1.5]),
        ("a,b,c\n" + "1,2,x;y;z;w\n" * 20, [1, 2, "x;y;z;w"]),
        ("a,b,c\n" + "1|2|3|4,5,6\n" * 20, ["1|2|3|4", 5, 6]),
        ("a,b\n" + "'tis,1\nx,2\n" * 5, ["'tis", 1]),
        ("a,b\n" + "'90s,1\npop,2\nrockin',3\n" * 5, ["'90s", 1]),
        ("a,b\n" + "'x, y',1\n" * 5, ["x, y", 1]),
        ("a,b\n" + '"x\\"y",1\n' * 5, ['x"y', 1]),
        ("a,b\n" + '"C:\\",1\n' * 5, ["C:\\", 1]),
        ("a,b\n" + '1, "x, y"\n' * 5, [1, "x, y"]),
    ],
    ids=range(14),
)
def test_separators_and_quotes_inside_cells(read, text, first):
    assert [values[0] for values in read(text).values()] == first


def test_numbers_typed_as_text_in_a_workbook_are_not_guessed(tmp_path, plain):
    table = pd.DataFrame({"dose": ["1,5", "2"], "count": ["1.200", "3"], "stored": [1.234, 2]})
    table.to_excel(path := tmp_path / "book.xlsx", index=False)
    with pytest.raises(ValueError, match=r"'1\.200' on row 2 .* could be 1\.2 or 1200"):
        read_dataset(path)
    found = plain(read_dataset(path, ReadOptions(decimal=",")).frame)
    assert found == {"dose": [1.5, 2], "count": [1200, 3], "stored": [1.234, 2]}


@pytest.mark.parametrize(("cell", "value"), [("£7.50", 7.5), ("½ inch", "½ inch"), ("Umeå", "Umeå")])
def test_western_text_with_few_accents(read, cell, value):
    assert read(("item,result\n" + f"{cell},yes\n{cell},no\n" * 20).encode("cp1252"))["item"][0] == value


def test_a_named_index_does_not_become_the_target(tmp_path):
    table = pd.DataFrame({"year": [2020, 2020], "x": [1.5, 2.5], "y": ["a", "b"]})
    table.set_index("year").to_parquet(tmp_path / "t.parquet")
    assert list(hornbeam.read_table(tmp_path / "t.parquet")) == ["year", "x", "y"]


def test_an_open_file_gets_a_message():
    with pytest.raises(TypeError, match="not an open file"):
        hornbeam.read_table(io.StringIO(TEXT))


def test_a_hidden_sheet_is_passed_over_and_formulas_without_values_are_noticed(tmp_path):
    book = openpyxl.Workbook()
    for sheet, name in ((book.active, "old"), (book.create_sheet(), "new")):
        for row in ([name, "double", "y"], [1.5, "=A2*2", "a"], [2.5, "=A3*2", "b"]):
            sheet.append(row)
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "t.xlsx")
    table = hornbeam.read_table(tmp_path / "t.xlsx")
    assert "new" in table and "Found no values in 'double'." in table.attrs["notices"]
