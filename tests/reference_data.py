"""Public data sets with J48's, Id3's and rpart's answers, kept in a folder beside the repository."""

import json
import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
REFERENCE = Path(os.environ.get("HORNBEAM_REFERENCE", ROOT.parent / "shared" / "reference"))


def path_to(name):
    if not (REFERENCE / name).exists():
        pytest.skip(f"the reference data is not at {REFERENCE}")
    return REFERENCE / name


@cache
def answers(name):
    return json.loads(path_to(f"{name}.json").read_text(encoding="utf-8"))


def names_in(folder):
    """For parametrising. Where the folder is absent, one name stands in and its test skips."""
    return sorted(path.stem for path in (REFERENCE / folder).glob("*.json")) or ["absent"]


def load(name):
    """(X, y), with levels and classes in their declared order."""
    if name in ("adult", "diamonds", "flights", "letter"):
        table = pd.read_parquet(path_to(f"large/{name}.parquet"))
    else:
        columns = answers("data/schema")[name]["columns"]
        dtypes = {c["name"]: pd.CategoricalDtype(c["levels"]) if "levels" in c else float for c in columns}
        table = pd.read_csv(path_to(f"data/{name}.csv"), dtype=dtypes, keep_default_na=False, na_values=[""])
    return table.iloc[:, :-1], table.iloc[:, -1]
