"""Whole-process times of `hornbeam fit`, beside a script that uses pandas and one scikit-learn tree.

python benchmarks/command_line.py [--rows 1000 1000000] [--repeats 5]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

HORNBEAM = [sys.executable, "-m", "hornbeam"]
SCRIPT = """
import sys
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

table = pd.read_csv(sys.argv[1])
DecisionTreeClassifier().fit(pd.get_dummies(table.iloc[:, :-1]), table.iloc[:, -1])
"""
EXAMPLE = Path(__file__).parent.parent / "examples" / "credit-g.csv"
MOST_ROWS_TO_REPEAT = 100_000


def seconds(*commands: list, repeats: int) -> list[float]:
    """The best time of each command. They take turns, so that a busy moment slows them alike."""

    def once(command: list) -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    return list(map(min, zip(*([*map(once, commands)] for _ in range(repeats)), strict=True)))


def write_table(path: Path, n_rows: int) -> Path:
    X, y = make_classification(n_rows, 28, n_informative=14, flip_y=0.05, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format="%.6f")
    return path


def warm_up(bytecode: Path, table: Path) -> None:
    """Compile the kernels, and both sides' bytecode: without it, imports are several times slower."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(bytecode)
    fits = [[*HORNBEAM, "fit", path] for path in (EXAMPLE, table)]
    seconds(*fits, [sys.executable, "-c", SCRIPT, EXAMPLE], repeats=1)


def compare(name: str, path: Path, model: Path, repeats: int) -> None:
    fit = [*HORNBEAM, "fit", path, "-o", model]
    script = [sys.executable, "-c", SCRIPT, path]
    scored, unscored, peer = seconds(fit, [*fit, "--no-score"], script, repeats=repeats)
    print(f"| {name} | {scored:.2f} | {unscored:.2f} | {peer:.2f} | {peer / scored:.2f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model, table = Path(name, "model.json"), Path(name, "table.csv")
        warm_up(Path(name, "bytecode"), write_table(table, 30_000))
        (helping,) = seconds([*HORNBEAM, "--help"], repeats=arguments.repeats)
        print(f"--help: {helping:.2f} s\n")
        print("| Table | hornbeam fit (s) | with --no-score (s) | pandas + scikit-learn (s) | Speed-up |")
        print("|---|---|---|---|---|")
        compare("credit-g", EXAMPLE, model, arguments.repeats)
        for n_rows in arguments.rows:
            repeats = arguments.repeats if n_rows <= MOST_ROWS_TO_REPEAT else 1
            compare(f"{n_rows:,} × 28", write_table(table, n_rows), model, repeats)


if __name__ == "__main__":
    main()
