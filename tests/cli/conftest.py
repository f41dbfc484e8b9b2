"""Commands are run in this process, in a scratch folder that holds the examples."""

import json
import shlex
import shutil
from typing import NamedTuple

import pytest
from reference_data import ROOT

from hornbeam.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for example in (ROOT / "examples").glob("*.csv"):
        shutil.copy(example, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(capsys):
    def call(line, status=0):
        capsys.readouterr()
        outcome = Outcome(run(shlex.split(line)), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return call


@pytest.fixture
def write(folder):
    def table(name, **columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        (folder / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")

    return table


@pytest.fixture
def weather(command):
    """Saves the textbook's tree as weather.json."""
    command("fit weather-nominal.csv --algorithm id3 --no-score -o weather.json")
