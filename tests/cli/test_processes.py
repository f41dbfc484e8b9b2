"""What only a real process shows: imports, pipes, signals and terminals."""

import os
import select
import signal
import subprocess
import sys

import numpy as np
import pytest

HORNBEAM = [sys.executable, "-m", "hornbeam"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")


def run(line, *python_flags, **options):
    arguments = [sys.executable, *python_flags, "-m", "hornbeam", *line.split()]
    return subprocess.run(arguments, capture_output=True, encoding="utf-8", timeout=300, **options)


def imported(process):
    assert process.returncode == 0, process.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    assert not imported(run("fit --help", "-X", "importtime")) & {"numpy", "numba", "pyarrow", "rich"}


@pytest.mark.parametrize(
    "line",
    [
        "fit weather-nominal.csv --steps -o m.json --plot t.svg --report r.html",
        "predict weather.json weather-nominal.csv --carry windy -p",
        "evaluate weather.json weather-nominal.csv --rules",
        "show weather.json --rules --pruning",
        "explain weather.json weather-nominal.csv --row 1",
        "export weather.json --to sql --dialect sqlite --verify weather-nominal.csv",
        "inspect weather-nominal.csv",
    ],
    ids=lambda line: line.split()[0],
)
def test_each_command_runs_without_pandas_or_scikit_learn(weather, line):
    process = run(line, "-X", "importtime")
    modules = imported(process)
    assert process.stdout and "numpy" in modules and not modules & {"pandas", "sklearn"}


def test_a_pipe_in_and_out_under_an_ascii_locale():
    settings = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    process = run("fit - -a id3", input="纹理,好瓜\n" + "清晰,是\n模糊,否\n" * 5, env=settings)
    assert "纹理 = 清晰 → 是" in process.stdout and "\x1b" not in process.stderr


def test_a_mistake_has_no_traceback():
    process = run("fit credit-g.csv --target clas")
    assert process.returncode == 1
    assert process.stderr == "Error: credit-g.csv has no column 'clas'. Did you mean 'class'?\n"


@posix
def test_a_closed_pipe_is_quiet_and_loses_no_file(folder):
    reading, writing = os.pipe()
    os.close(reading)
    line = [*HORNBEAM, "fit", "weather-nominal.csv", "-a", "id3", "-o", "m.json"]
    process = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE, timeout=300)
    os.close(writing)
    assert process.returncode == 141 and b"Error" not in process.stderr
    assert (folder / "m.json").exists()


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_prediction_leaves_no_partial_file(weather, folder, number):
    os.mkfifo("slow.csv")
    before = set(folder.iterdir())
    line = [*HORNBEAM, "predict", "weather.json", "weather-nominal.csv", "slow.csv", "-o", "out.csv"]
    # The pipe opens only once the first file's predictions have been written.
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process, open("slow.csv", "w"):
        assert len(set(folder.iterdir()) - before) == 1
        process.send_signal(number)
        assert process.communicate(timeout=60)[1].endswith(b"Interrupted.\n")
    assert process.returncode == 128 + number and set(folder.iterdir()) == before


@posix
def test_a_long_fit_shows_progress_on_a_terminal_and_stops_at_ctrl_c(write, folder):
    rng = np.random.default_rng(0)
    write("d.csv", x=rng.random(5000), y=rng.choice(["a", "b"], 5000))
    line = [*HORNBEAM, "fit", "d.csv", "-a", "boosting", "--n-estimators", "1000000", "-o", "m.json"]
    screen, terminal = os.openpty()
    process, shown = subprocess.Popen(line, stderr=terminal, env=os.environ | {"TERM": "xterm"}), b""
    try:
        for awaited in (b"Boosting", b"Interrupted."):
            while awaited not in shown:
                assert select.select([screen], [], [], 120)[0], shown
                shown += os.read(screen, 4096)
            if awaited == b"Boosting":
                process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)
    assert b"Traceback" not in shown and not (folder / "m.json").exists()
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l"), "the cursor is left hidden"
