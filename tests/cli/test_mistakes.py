"""A user's mistake gets a message with the remedy, and harms no file and no terminal."""

import os
import re
import shlex
import sys

import pytest

from hornbeam.cli import run
from hornbeam.cli.commands import hornbeam

FIT, MODEL = "fit weather-nominal.csv", "weather.json weather-nominal.csv"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit wether-nominal.csv", "Did you mean 'weather-nominal.csv'"),
        ("fit 'none-*.csv'", "No file matches"),
        ("fit .", "is a folder"),
        (f"{FIT} ./weather-nominal.csv", "given twice"),
        (f"{FIT} fish.csv", "has no column"),
        (f"{FIT} --target paly", "Did you mean 'play'"),
        (f"{FIT} --ignore windy,outlok", "Did you mean 'outlook'"),
        (f"{FIT} --ignore outlook,temperature,humidity,windy", "no column besides 'play'"),
        (f"{FIT} --task regress", "holds text"),
        (f"{FIT} --weights windy", "does not hold numbers"),
        (f"{FIT} -t play --weights play", "cannot also be"),
        (f"{FIT} --set max_dept=3", "Did you mean 'max_depth'"),
        (f"{FIT} --max-depth 0", "'max_depth' parameter"),
        (f"{FIT} --set cv=[1,2]", "cv must"),
        (f"{FIT} --cost yes noo 2", "Did you mean 'no'"),
        (f"{FIT} --cost yes no 2 -a c45", "--cost needs --algorithm cart"),
        (f"{FIT} --folds 15", "more than the 14 rows"),
        (f"{FIT} --folds 3 --no-score", "Give one of them"),
        (f"{FIT} --test weather-nominal.csv", "must be different rows"),
        (f"{FIT} --plot tree.jpg", ".svg, .png or .pdf"),
        (f"{FIT} -a forest --plot tree.svg", "--member 0"),
        (f"{FIT} -a forest --steps", "one tree"),
        (f"{FIT} --kind windy=categry", "Did you mean 'category'"),
        (f"{FIT} --sheet 2", "--sheet does not apply"),
        (f"{FIT} --encoding hex", "is unknown"),
        (f"{FIT} --class-weight [1]", "list of dicts"),
        (f"{FIT} -o ''", "name is empty"),
        (f"{FIT} -o fish.csv", "like model.json"),
        (f"{FIT} -o tree.png", "use --plot"),
        (f"{FIT} --report page.pdf", "like report.html"),
        ("fit weather.json", "holds JSON"),
        ("export weather.json --to python -o fish.csv", "like model.py"),
        (f"predict {MODEL} -o other.json", "End its name in .csv"),
        ("show weather.json --report -", "like report.html"),
        (f"evaluate {MODEL} -t windy", "predicts from 'windy'"),
        ("fit missing.csv -o nowhere/m.json", "does not exist"),
        ("fit missing.csv -o same --report same", "the other output"),
        ("fit credit-g.csv -t credit_amount -a c45", "only classifies"),
        ("predict weather-nominal.csv weather.json", "not a Hornbeam model"),
        ("predict wether.json fish.csv", "Did you mean 'weather.json'"),
        ("predict weather.json fish.csv", "no column 'outlook'"),
        (f"predict {MODEL} -o out.xlsx", "End its name in .csv"),
        (f"predict {MODEL} --carry wind", "Did you mean 'windy'"),
        (f"explain {MODEL} --row 15", "only 14 rows"),
        ("show weather.json --node 99", "0 to 7"),
        ("show weather.json --member 1", "no member 1"),
        ("export weather.json --to dot --verify fish.csv", "cannot be verified"),
        ("export weather.json --to python --table t", "--to sql only"),
        ("export weather.json --to sql --dialect postgresql --verify fish.csv", "--connection"),
    ],
)
def test_the_message_names_the_remedy(command, weather, line, message):
    outcome = command(line, 1)
    assert message in outcome.err and not outcome.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fitt a.csv", "fit"),
        ("fit", "DATA"),
        ("export weather.json", "from: sql, python, onnx, dot"),
        (f"{FIT} --learning-rate 0.1", "--set NAME=VALUE"),
        (f"{FIT} --folds 1", "at least 2"),
        (f"{FIT} --targt play", "--target"),
        (f"{FIT} --set x", "NAME=VALUE"),
    ],
)
def test_a_wrong_usage_points_to_the_help(command, line, message):
    error = command(line, 2).err
    assert message in error and "--help" in error


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({"y": [1.5, "inf", 2.5]}, "", "has inf on line 3"),
        ({"y": ["", "", ""]}, "-t y", "No row of d.csv has a value"),
        ({"y": ["2024-01-13"] * 3}, "", "holds dates"),
        ({"w": [1, -2, 1], "y": "aba"}, "--weights w", "has -2 on line 3"),
        ({"w": [1, 1, ""], "y": "aba"}, "--weights w", "is empty on line 4"),
    ],
)
def test_a_bad_cell_is_named_by_its_line(command, write, columns, flags, message):
    write("d.csv", x=[0.5, 1.5, 2.5], **columns)
    assert message in command(f"fit d.csv {flags}", 1).err


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("line", "victim"),
    [
        (f"{FIT} -o", "weather-nominal.csv"),
        ("fit credit-g.csv --test fish.csv --report", "fish.csv"),
        (f"predict {MODEL} -o", "weather-nominal.csv"),
        (f"predict {MODEL} -o", "weather.json"),
        (f"evaluate {MODEL} --report", "weather.json"),
        ("show weather.json --report", "weather.json"),
        ("export weather.json --to sql --verify fish.csv -o", "fish.csv"),
    ],
)
def test_an_output_never_overwrites_an_input(command, weather, folder, line, victim, link):
    before = (folder / victim).read_bytes()
    if link:
        link(victim, "alias")
    assert "would overwrite" in command(f"{line} {'alias' if link else folder / victim}", 1).err
    assert (folder / victim).read_bytes() == before


def test_a_failure_in_a_later_file_leaves_the_old_output(command, weather, folder):
    (folder / "out.csv").write_text("old")
    before = set(folder.iterdir())
    command(f"predict {MODEL} fish.csv -o out.csv", 1)
    assert (folder / "out.csv").read_text() == "old" and set(folder.iterdir()) == before


def test_control_characters_never_reach_a_terminal(command, write, monkeypatch, capsys):
    red, title = "\x1b[31mred", "x\x9b2J\x07"
    write("d.csv", **{f"name{red}": [red, title] * 30, f"y{title}": [title, red] * 30})
    command("fit d.csv -o m.json --no-score")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for line in [
        "fit d.csv --steps",
        "fit d.csv --json",
        "fit d.csv -t nothing",
        f"fit {red}.csv",
        f"fit d.csv --{red}",
        "inspect d.csv",
        "show m.json --rules",
        f"predict m.json d.csv -p --carry name{red}",
        "evaluate m.json d.csv",
        "explain m.json d.csv --row 1",
        "export m.json --to sql",
    ]:
        run(shlex.split(line))
        shown = "".join(capsys.readouterr())
        assert "31mred" in shown and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", shown), line


@pytest.mark.parametrize("name", hornbeam.commands)
def test_each_help_has_examples_that_parse(command, name):
    examples = re.findall(rf"^ +hornbeam {name} (.*)", command(f"{name} --help").out, re.M)
    assert examples
    for example in examples:
        hornbeam.commands[name].make_context(name, shlex.split(example))


def test_a_fit_that_fails_saves_no_model(command, folder):
    command(f"{FIT} --member 3 -o model.json", 1)
    assert not (folder / "model.json").exists()


def test_answers_in_other_words_are_matched_or_refused(command, write):
    for name, words in {"flags": ["FALSE", "TRUE"], "digits": [0, 1], "words": ["lost", "won"]}.items():
        write(f"{name}.csv", x=[1.5, 2.5] * 5, y=words * 5)
    command("fit flags.csv --no-score -o model.json")
    assert "100.0%" in command("evaluate model.json digits.csv").out
    assert "one of the model's classes" in command("evaluate model.json words.csv", 1).err
