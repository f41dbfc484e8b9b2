"""Each way of sending rows down a tree, against a plain walk."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hornbeam


def walk(tree, values):
    node, questions = 0, tree.questions
    while tree.n_children[node]:
        value, listed = values[questions.column[node]], slice(*questions.level_start[node : node + 2])
        sides = dict(zip(questions.level_code[listed], questions.level_branch[listed], strict=True))
        branch = sides.get(value, questions.others[node]) if sides else int(value > questions.threshold[node])
        node = tree.children(node)[tree.gap_branch[node] if np.isnan(value) or branch < 0 else branch]
    return node


def assert_walked(forest, table, values):
    expected = [[walk(tree, row) for tree in forest.model_.trees] for row in values]
    np.testing.assert_array_equal(forest.apply(table), expected)


@pytest.mark.parametrize("max_depth", [3, None])
@pytest.mark.parametrize("n_levels", [7, 8, 70, 3000])
def test_levels_few_and_many(seed, n_levels, max_depth):
    rng = np.random.default_rng(seed)

    def table(n_rows, n_unseen):
        levels = pd.Series(rng.integers(n_levels + n_unseen, size=n_rows)).map("l{}".format)
        return pd.DataFrame({"x": rng.normal(size=n_rows), "level": levels}).mask(
            rng.random((n_rows, 2)) < 0.1
        )

    forest = hornbeam.RandomForestRegressor(2, max_depth=max_depth, random_state=0)
    forest.fit(table(3000, 0), rng.normal(size=3000))
    new = table(1100, 2)
    assert_walked(forest, new, forest.model_.encode(new).matrix())


@pytest.mark.parametrize("max_depth", [1, 4, None])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_layouts(seed, form, max_depth):
    rng = np.random.default_rng(seed)
    X = rng.choice([0, 0, 0, -2, -1, 1, 2, np.inf, np.nan], (600, 24))
    forest = hornbeam.RandomForestRegressor(13, max_depth=max_depth, random_state=0)
    forest.fit(X[:500], rng.normal(size=500))
    assert_walked(forest, form(X[500:]), X[500:])
