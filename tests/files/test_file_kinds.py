"""Each column gets the right kind and values, or a message."""

import datetime as dt

import pytest

from hornbeam.files import ReadOptions, read_dataset


def table(cells, separator=","):
    return f"x{separator}y\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


def moment(*parts):
    return (dt.datetime(*parts) - dt.datetime(1970, 1, 1)) // dt.timedelta(microseconds=1)


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.5", "?", "2.5"], ",", [1.5, None, 2.5]),
        (["1", "NA", "null", "-", "#DIV/0!"], ",", [1, None, None, None, None]),
        (["1,234", "12,000.50"], ",", [1234, 12000.5]),
        (["1,234", "12"], ",", [1234, 12]),
        (["1.234", "12"], ",", [1.234, 12]),
        (["1,5", "2,25"], ";", [1.5, 2.25]),
        (["1.234,5", "2.000"], ";", [1234.5, 2000]),
        (["0,125", "2,250"], ";", [0.125, 2.25]),
        (["1\u00a0234,5", "1 000"], ";", [1234.5, 1000]),
        (["1'234.5", "1,23,456"], ";", [1234.5, 123456]),
        (["(5.5)", "3-", "−2", " +4 ", "１２"], ",", [-5.5, -3, -2, 4, 12]),
        (["$1,200.50", "-$3", "($4)", "5"], ",", [1200.5, -3, -4, 5]),
        ([" $   1,200.50 ", " $  (4.00)", " $ -   "], ",", [1200.5, -4, 0]),
        ([" 1,50 € ", " -   € "], ";", [1.5, 0]),
        (["CHF 1'200.50", "CHF 3"], ";", [1200.5, 3]),
        (["1.200,50 kr.", "3 kr"], ";", [1200.5, 3]),
        (["1,5 €", "2 €"], ";", [1.5, 2]),
        (["12.3%", "7 %"], ",", [0.123, 0.07]),
        (["12 kg", "7.5 kg"], ",", [12, 7.5]),
        (["1e39", "-inf", "2e-9"], ",", [1e39, float("-inf"), 2e-9]),
        (["", "?"], ",", [None, None]),
    ],
)
def test_numbers(read, cells, separator, values):
    assert read(table(cells, separator))["x"] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "EU", "None"],
        ["01234", "1234", "00501"],
        ["yes", "no", "TRUE", "F"],
        ["2", "4", "more", "2", "4", "more"],
        ["12345678901234567890", "12345678901234567891"],
        ["1.2.10", "1.3.11"],
        ["1-5", "6-10"],
        ["it's", "a,b", "R&D <5", "纹理"],
    ],
)
def test_text_stays_as_written_with_sorted_levels(save, plain, cells):
    frame = read_dataset(save(table(cells))).frame
    assert plain(frame)["x"] == cells
    assert frame.columns[0].levels == tuple(sorted(set(cells)))
    assert frame.arrays[0].dtype == "int32"


def test_whole_means_written_as_integers(save):
    columns = read_dataset(save('a,b,c,d\n1,1.0,"1,000",1e3\n,2.0,7,2\n')).frame.columns
    assert [column.whole for column in columns] == [True, False, True, False]


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_an_open_decimal_mark_is_settled_by_the_file_or_the_user(read, cell):
    with pytest.raises(ValueError, match=f"'{cell}' on line 2 .* decimal option"):
        read(f"x;y\n{cell};a\n")
    assert read(f"x;y\n{cell};a\n", decimal=cell[1])["x"] == [1.234]
    assert read(f"x;y\n{cell};2{cell[1]}5\n")["x"] == [1.234]
    assert read(f"x;y\n{cell};2{',' if '.' in cell else '.'}5\n")["x"] == [1234]


@pytest.mark.parametrize("stray", ["tbd", "<0.5", "12%", "1,5"])
def test_stray_words_among_numbers_are_named(read, stray):
    cells = [f"{n}.5" for n in range(30)]
    cells[7] = stray
    with pytest.raises(ValueError, match=f"Column 'x' .* '{stray}' on line 9 of .* gaps option"):
        read(table(cells))
    assert read(table(cells), gaps=[stray])["x"][6:9] == [6.5, None, 8.5]
    assert read(table(cells), kinds={"X": "category"})["x"] == cells


def test_gaps_option_replaces_the_usual_markers(read):
    found = read("x,y\n-999,?\n1,NA\n", gaps=["-999", "NA"])
    assert found == {"x": [None, 1], "y": ["?", None]}


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        *(
            (cell, "date", moment(2024, 3, 25))
            for cell in [
                "2024-03-25",
                "2024/3/25",
                "25.03.2024",
                "3/25/24",
                "25-Mar-24",
                "March 25th, 2024",
                "2024年3月25日",
            ]
        ),
        ("2024-03-25 13:05:10.5", "datetime", moment(2024, 3, 25, 13, 5, 10, 500_000)),
        ("3/25/2024 12:05 AM", "datetime", moment(2024, 3, 25, 0, 5)),
        ("2024-03-25T13:05:00-05:30", "datetime", moment(2024, 3, 25, 18, 35)),
        ("1:05 pm", "time", (13 * 60 + 5) * 60e6),
        ("26:00:00", "duration", 26 * 3600e6),
        ("-1 days +23:00:00", "duration", -3600e6),
    ],
)
def test_times(save, plain, cell, kind, value):
    frame = read_dataset(save(table([cell, "NA"]))).frame
    assert (frame.columns[0].kind, plain(frame)["x"]) == (kind, [value, None])
    assert frame.columns[0].timezone == ("UTC" if "T" in cell else None)


def test_an_open_day_and_month_gets_a_message(read):
    text = table(["01/02/2024", "03/04/2024"])
    with pytest.raises(ValueError, match=r"'01/02/2024' on line 2 .* day_first"):
        read(text)
    assert read(text, day_first=True)["x"][0] == moment(2024, 2, 1)
    assert read(text, day_first=False)["x"][0] == moment(2024, 1, 2)
    assert read(text, date_format="%d/%m/%Y")["x"][0] == moment(2024, 2, 1)
    assert read(table(["01/02/2024", "13/04/2024"]))["x"][0] == moment(2024, 2, 1)


def test_a_short_year_that_may_come_first_gets_a_message(read):
    text = table([f"24-03-{day:02}" for day in range(1, 20)] + ["NA"])
    with pytest.raises(ValueError, match=r"'24-03-01' on line 2 .* could have the year first"):
        read(text)
    assert read(text, date_format="%y-%m-%d")["x"][1] == moment(2024, 3, 2)
    assert read(text, day_first=True)["x"][1] == moment(2002, 3, 24)
    assert read(table([f"{day:02}-03-24" for day in range(1, 20)]))["x"][1] == moment(2024, 3, 2)


def test_a_date_that_does_not_exist_is_named(read):
    with pytest.raises(ValueError, match="'2023-02-30' on line 12"):
        read(table([f"2023-02-{day}" for day in range(10, 20)] + ["2023-02-30"]))


def test_dates_written_in_both_orders_get_a_message(read):
    with pytest.raises(ValueError, match="written one way"):
        read(table(["13/01/2024", "01/14/2024", "15/01/2024", "01/16/2024"]))


def test_identifiers_are_left_out_unless_kept_or_protected(save):
    rows = "".join(f"{n + 1},{n * 7 + 100},name{n},{n * n},t{n}\n" for n in range(12))
    path = save("n,user_id,name,x,y\n" + rows)
    dataset = read_dataset(path)
    assert [column.name for column in dataset.frame.columns] == ["x", "y"]
    assert sum("identifier" in notice for notice in dataset.notices) == 3
    dataset = read_dataset(path, ReadOptions(keep=["N"], ignore=["x"]), protected=["Name"])
    assert [column.name for column in dataset.frame.columns] == ["n", "name"]
    assert dataset.protected == (1,)


def test_a_counter_that_is_the_only_input_is_kept(read):
    assert list(read(table(range(20)))) == ["x", "y"]


def test_spaces_never_make_a_level_and_case_does_with_a_notice(save, read):
    text = table(["Yes", "yes ", " yes", "e\u0301", "é"])
    assert read(text)["x"] == ["Yes", "yes", "yes", "é", "é"]
    assert "merge_case" in read_dataset(save(text)).notices[0]
    assert read(text, merge_case=True)["x"][:3] == ["yes"] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["amont"]}, "Did you mean 'amount'"),
        ({"kinds": {"amount": "numbr"}}, "Did you mean 'number'"),
        ({"kinds": {"y": "number"}}, "'a' on line 2"),
        ({"kinds": {"amount": "date"}}, "date_format"),
        ({"decimal": ";"}, "decimal"),
        ({"separator": "::"}, "separator"),
        ({"encoding": "klingon"}, "encoding"),
        ({"header_row": 9}, "header_row"),
        ({"sheet": 1}, "not a workbook"),
    ],
)
def test_a_mistaken_option_is_named(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("amount,y\n1,a\n", **options)


def test_a_half_of_the_day_may_have_stops(read):
    assert read(table(["1:05 p.m.", "12:00 a. m."]))["x"] == [(13 * 60 + 5) * 60e6, 0]


def test_a_date_format_with_no_field_is_refused(read):
    with pytest.raises(ValueError, match="written like %d"):
        read(table(["20240131"]), date_format="YYYYMMDD")
