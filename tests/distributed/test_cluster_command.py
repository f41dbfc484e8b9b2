"""`hornbeam fit` on a cluster prints and saves what it does in memory."""

import shlex

import numpy as np
import psutil
import pytest
from dask_tables import COLUMNS, assert_same_models, awkward_table

from hornbeam.cli import run
from hornbeam.model.file import load_model


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        capsys.readouterr()
        found, printed = run(shlex.split(line)), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return call


def write(table, suffix):
    for index, rows in enumerate(np.array_split(np.arange(len(table)), 3)):
        part = table.iloc[rows]
        (part.to_csv if suffix == "csv" else part.to_parquet)(f"part{index}.{suffix}", index=False)


@pytest.mark.parametrize(
    "suffix, options",
    [
        ("parquet", "--target many --weights weight --class-weight balanced --folds 2 --set cv=2"),
        ("csv", "--target grade --ignore many,weight -a forest --n-estimators 2 --no-score"),
    ],
)
def test_joining_a_cluster_gives_the_same_result(suffix, options, command, address):
    table = awkward_table(450)
    # The first files alone would make the target a matter of two classes.
    grade = np.where(table.index < 300, table["count"] > 0, table["count"] + table["b"]).astype(int)
    table = table[[*COLUMNS, "many", "weight"]].assign(grade=grade, counter=np.arange(450))
    table.loc[200, "many"] = None
    write(table.drop(columns="grade" if suffix == "parquet" else "skewed"), suffix)
    line = f"fit part*.{suffix} {options} --max-depth 3"
    expected = command(f"{line} -o here.json")
    found = command(f"{line} -o there.json --scheduler {address}")
    assert found.out == expected.out
    assert "Reading the files: 100%" in found.err
    assert_same_models(load_model("there.json"), load_model("here.json"))


def test_workers_starts_a_cluster_on_loopback_and_stops_it(command, monkeypatch):
    from hornbeam.cli import cluster

    write(awkward_table(90)[["a", "b", "two"]], "parquet")
    me, pose, seen = psutil.Process(), cluster._problem, []
    before = me.children()

    def look(*arguments):
        started = [child for child in me.children() if child not in before]
        sockets = [s for process in (me, *started) for s in process.net_connections() if s.status == "LISTEN"]
        seen.extend([[p for p in started if "spawn_main" in " ".join(p.cmdline())], sockets])
        return pose(*arguments)

    monkeypatch.setattr(cluster, "_problem", look)
    line = "fit part*.parquet --pruning none --no-score"
    assert command(f"{line} --workers 1").out == command(line).out
    (worker,), sockets = seen
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    assert not worker.is_running()


@pytest.mark.parametrize(
    "options, message",
    [
        ("--workers 2 --scheduler 127.0.0.1:1", "Give one of them"),
        ("--workers 2 --steps", "--steps needs all the rows in one place"),
        ("--workers 2 -a c45", "subtree_raising"),
    ],
)
def test_refusals_come_before_any_cluster(options, message, command, monkeypatch):
    monkeypatch.setattr("hornbeam.cli.cluster.local_cluster", pytest.fail)
    monkeypatch.setattr("hornbeam.cli.cluster.Client", pytest.fail)
    write(awkward_table(30)[["a", "two"]], "csv")
    assert message in command(f"fit part*.csv {options}", status=1).err


def test_files_that_disagree_are_named(command, tmp_path, address):
    for name, days in (("one", ("13/01/2024", "14/01/2024")), ("two", ("01/13/2024", "01/14/2024"))):
        (tmp_path / f"{name}.csv").write_text(f"day,y\n{days[0]},a\n{days[1]},b\n")
    error = command(f"fit one.csv two.csv --scheduler {address}", status=1).err
    assert "two.csv and" in error
    assert "write 'day' in different ways" in error
