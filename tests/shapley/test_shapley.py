import math
import pickle
from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse
from arbitrary_models import KINDS, chain, random_model, random_rows
from numpy.testing import assert_allclose, assert_array_equal

from hornbeam.model.splits import Cut, split_at
from hornbeam.views import shapley
from hornbeam.views.shapley import expected_value, shap_values


def branch_taken(split, row):
    for question in (split.question, *(surrogate.question for surrogate in split.surrogates)):
        value = row[question.column]
        if math.isnan(value):
            continue
        if isinstance(question, Cut):
            return question.below if value <= question.threshold else 1 - question.below
        branch = next((b for b, group in enumerate(question.groups) if value in group), question.others)
        if branch is not None:
            return branch
    return split.gap_branch


def answer_knowing(known, row, splits, answers):
    """The definition: follow the row where the column is known, and the training weight elsewhere."""
    total, pending = 0.0, [(0, 1.0)]
    while pending:
        node, share = pending.pop()
        if (split := splits[node]) is None:
            total = total + share * answers[node]
        elif split.question.column in known and (branch := branch_taken(split, row)) is not None:
            pending.append((split.children[branch], share))
        else:
            parts = split.shares if any(split.shares) else [1 / len(split.children)] * len(split.children)
            pending += [(child, share * part) for child, part in zip(split.children, parts, strict=True)]
    return total


def brute_force(model, rows):
    n = rows.shape[1]
    subsets = [frozenset(subset) for size in range(n + 1) for subset in combinations(range(n), size)]
    per_tree = np.zeros((len(model.trees), *rows.shape, model.answers[0].shape[1]))
    for tree, answers, values in zip(model.trees, model.answers, per_tree, strict=True):
        splits = [split_at(tree, node) for node in range(tree.n_nodes)]
        for row, row_values in zip(rows, values, strict=True):
            worth = {known: answer_knowing(known, row, splits, answers) for known in subsets}
            for known in subsets:
                for column in set(range(n)) - known:
                    rise = worth[known | {column}] - worth[known]
                    row_values[column] += rise / (n * math.comb(n - 1, len(known)))
    if model.baseline is None:
        return per_tree.mean(axis=0)
    n_scores = len(model.baseline)
    return np.concatenate([per_tree[score::n_scores].sum(axis=0) for score in range(n_scores)], axis=2)


def assert_adds_up(model, X, tolerance=1e-12):
    totals = shap_values(model, X).sum(axis=1) + expected_value(model)
    assert_allclose(totals, model.scores(X).reshape(totals.shape), rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_values_are_the_shapley_values(kind):
    for seed in range(15):
        model = random_model(kind, seed)
        rows = random_rows(model.schema, 6, seed)
        expected = brute_force(model, rows.array)
        assert_allclose(shap_values(model, rows).reshape(expected.shape), expected, rtol=0, atol=1e-13)
        assert_adds_up(model, random_rows(model.schema, 150, seed))


@pytest.mark.parametrize(
    ("kind", "outputs"),
    {
        **dict.fromkeys(["numbers", "boosting", "two-way"], ()),
        **dict.fromkeys(["classes", "forest", "softmax"], (4,)),
        "targets": (2,),
        "labels": (5,),
    }.items(),
)
@pytest.mark.parametrize("n_rows", [0, 1, 3])
def test_shapes_are_those_of_the_shap_package(kind, outputs, n_rows):
    model = random_model(kind, 0)
    assert shap_values(model, random_rows(model.schema, n_rows, 0)).shape == (n_rows, 5, *outputs)
    assert np.shape(expected_value(model)) == outputs


def test_a_lone_leaf_credits_nothing():
    model = chain(0, 2, leaf_values=[7.0])
    assert_array_equal(shap_values(model, np.ones((2, 2))), np.zeros((2, 2)))
    assert expected_value(model) == 7.0


def test_columns_match_by_name_and_an_unseen_level_is_a_gap():
    model = random_model("classes", 1)
    table = {"grade": [2, 2], "wood": ["fir", None], "c": [0.5, 0.5], "b": [1, 1], "a": [-2.0, -2.0]}
    expected = brute_force(model, np.array([[-2, 1, 0.5, np.nan, 1]] * 2))
    assert_allclose(shap_values(model, table), expected, atol=1e-13)


@pytest.mark.parametrize(
    "form",
    [scipy.sparse.csr_array, scipy.sparse.csc_matrix, np.asfortranarray, np.float32, np.ndarray.tolist],
)
def test_every_form_of_input_gives_the_same_values(form):
    model, X = chain(12, 4), np.random.default_rng(0).integers(4, size=(100, 4)).astype(float)
    assert_array_equal(shap_values(model, form(X)), shap_values(model, X))


def test_threads_blocks_and_pauses_do_not_change_a_bit(monkeypatch):
    model = random_model("forest", 3)
    rows = random_rows(model.schema, 333, 0)
    expected = shap_values(model, rows, n_jobs=1)
    assert_array_equal(shap_values(model, rows.take(slice(70, 71))), expected[70:71])
    for name, value in {"_VISITS_PER_THREAD": 0, "_OPERATIONS_PER_CALL": 1, "_LANES": 7}.items():
        monkeypatch.setattr(shapley, name, value)
        assert_array_equal(shap_values(model, rows, n_jobs=2), expected)


def test_long_work_can_be_stopped_within_one_block(monkeypatch):
    chances = iter([None])

    def stop_at_the_second_chance():
        if next(chances, True):
            raise CancelledError

    monkeypatch.setattr(shapley.threads, "parallel_map", lambda work, items, _: list(map(work, items)))
    monkeypatch.setattr(shapley.threads, "stop_if_cancelled", stop_at_the_second_chance)
    with pytest.raises(CancelledError):
        shap_values(chain(20_000, 32), np.zeros((64, 32)), n_jobs=1)


def test_depth_4999_on_few_columns():
    model, rows = chain(4999, 2), np.array([[0.0, 0.0], [1200, 2400], [3000, 3000]])
    assert_allclose(shap_values(model, rows), brute_force(model, rows)[:, :, 0], rtol=0, atol=1e-12)


@pytest.mark.parametrize("n_columns", [40, 101, 1000])
def test_a_path_through_many_columns_keeps_its_accuracy(n_columns):
    # One leaf is worth 1, and each split halves the weight. By symmetry the columns share its rise equally.
    weights = 0.5 ** np.r_[1 : n_columns + 1, n_columns]
    model = chain(n_columns, n_columns, weights, np.arange(n_columns + 1) == n_columns)
    assert_allclose(shap_values(model, np.ones((1, n_columns))), (1 - weights[-1]) / n_columns, rtol=1e-10)
    random = np.random.default_rng(0)
    model = chain(2 * n_columns, n_columns, leaf_values=random.normal(size=2 * n_columns + 1))
    assert_adds_up(model, np.where(random.random((4, n_columns)) < 1 / n_columns, 0.0, 2.0), 1e-10)


def test_weights_of_very_different_sizes():
    model = chain(6, 3, leaf_weights=[1e300, 1e150, 1.0, 0.0, 1e-150, 1e-300, 1e-300])
    rows = np.random.default_rng(0).integers(3, size=(40, 3)).astype(float)
    assert_allclose(shap_values(model, rows), brute_force(model, rows)[:, :, 0], rtol=0, atol=1e-14)


def test_shifting_the_target_changes_nothing():
    model, X = chain(30, 5), np.random.default_rng(0).integers(7, size=(20, 5))
    shifted = replace(model, trees=(replace(model.tree, value=model.tree.value + 1e15),))
    assert_array_equal(shap_values(shifted, X), shap_values(model, X))


def test_an_explained_model_still_pickles():
    model, X = chain(5, 2), np.ones((1, 2))
    values = shap_values(model, X)
    assert_array_equal(shap_values(pickle.loads(pickle.dumps(model)), X), values)
