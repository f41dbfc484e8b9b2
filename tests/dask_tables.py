"""Tables cut into Dask partitions, and the comparison of two fits."""

from dataclasses import fields
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd


def awkward_table(n_rows=1200, seed=0):
    """Gaps, ties, infinities, dates and categories. Only the last rows have "rare" and "z"."""
    rng = np.random.default_rng(seed)
    a, b, skewed = rng.normal(size=n_rows), rng.integers(0, 40, n_rows), rng.lognormal(0, 4, n_rows)
    colour, size = rng.integers(0, 5, n_rows), rng.integers(0, 14, n_rows)
    signal = a + np.sin(b / 4) + (colour % 2) + size % 3 / 2 + np.log(skewed) / 6
    table = pd.DataFrame(
        {
            "a": np.where(rng.random(n_rows) < 0.1, np.nan, a),
            "b": b.astype(float),
            "twin": -b.astype(float),
            "skewed": np.where(skewed > 1e3, np.inf, skewed),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * a + b).round(), "D"),
            "colour": np.array(["red", "green", "blue", "grey", None])[colour],
            "size": pd.Categorical.from_codes(size, [f"s{13 - code}" for code in range(15)]),
            "number": signal + rng.normal(size=n_rows),
            "count": rng.poisson(np.exp(signal / 2 - 1)).astype(float),
            "weight": rng.random(n_rows) * (rng.random(n_rows) < 0.9),
        }
    )
    table["two"] = np.where(table["number"] > 1, "yes", "no")
    table["many"] = np.array(list("dcba"))[np.digitize(table["number"], [0, 1, 2])]
    table.loc[n_rows - 30 :, "colour"] = "rare"
    table.loc[n_rows - 20 :, "many"] = "z"
    return table


COLUMNS = ["a", "b", "twin", "skewed", "day", "colour", "size"]


def lazily(table, ends):
    """A Dask data frame whose partitions end at the given rows, and at the last."""
    parts = [table.iloc[first:stop] for first, stop in pairwise([0, *ends, len(table)])]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, parts)), meta=table.iloc[:0], verify_meta=False)


def assert_same_trees(found, expected):
    """The same questions exactly, and the same statistics but for the order in which sums were rounded."""
    for item in fields(expected.questions):
        wanted = getattr(expected.questions, item.name)
        np.testing.assert_array_equal(getattr(found.questions, item.name), wanted, item.name, strict=True)
    for name in ("n_children", "gap_branch", "saw_gaps"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name, strict=True)
    for name in ("n_rows", "weight", "impurity", "value", "estimate"):
        if (wanted := getattr(expected, name)) is not None:
            margin = 1e-11 * np.abs(wanted).max()
            np.testing.assert_allclose(getattr(found, name), wanted, 1e-9, margin, err_msg=name, strict=True)


def assert_same_models(found, expected):
    assert found.schema.columns == expected.schema.columns
    for target, wanted in zip(found.schema.targets, expected.schema.targets, strict=True):
        np.testing.assert_equal(vars(target), vars(wanted))
    for tree, wanted in zip(found.trees, expected.trees, strict=True):
        assert_same_trees(tree, wanted)
    if expected.pruning is not None:
        assert_same_trees(found.pruning.grown, expected.pruning.grown)
        if expected.pruning.cv_error is not None:
            np.testing.assert_allclose(found.pruning.cv_error, expected.pruning.cv_error, 1e-9)
