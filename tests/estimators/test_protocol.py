"""All ten estimators follow scikit-learn's protocol, and work inside its tools."""

import copy
import pickle
import pydoc
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.tree
from every_estimator import NAMES, answers_of, each_estimator, quick, target_for
from scipy import sparse
from sklearn import ensemble, inspection
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import hornbeam

WEIGHTS_AS_REPEATS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


@each_estimator
def test_scikit_learns_checks(name):
    # A bootstrap draws a weighted row whole, and its repeats one by one.
    excused = dict.fromkeys(WEIGHTS_AS_REPEATS if "Forest" in name else [], "bootstrap")
    results = check_estimator(quick(name), expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.fixture
def numbers():
    X = np.random.default_rng(0).normal(size=(150, 3)).round(1)
    return X, X[:, 0] + X[:, 1] ** 2


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    columns = {
        "size": [
            None if gap else x
            for x, gap in zip(rng.normal(size=120).tolist(), rng.random(120) < 0.1, strict=True)
        ],
        "wood": rng.choice(["elm", "ash", "yew", None], 120).tolist(),
        "dry": (rng.random(120) < 0.5).tolist(),
    }
    table = pd.DataFrame(columns)
    return columns, (table["size"].fillna(1) + 2 * (table.wood == "elm") + table.dry).to_numpy()


@each_estimator
def test_in_a_pipeline_in_a_grid_search(name, numbers):
    X, y = numbers[0], target_for(name, numbers[1])
    depth = f"{name.lower()}__max_depth"
    search = GridSearchCV(
        make_pipeline(StandardScaler(), quick(name)), {depth: [1, 5]}, cv=3, error_score="raise"
    )
    assert search.fit(X, y).best_params_ == {depth: 5}


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith(("Random", "Gradient"))])
@pytest.mark.parametrize("wrapper", ["AdaBoost", "Bagging"])
def test_as_the_member_of_an_ensemble(name, wrapper, numbers):
    X, y = numbers[0], target_for(name, numbers[1])
    member = quick(name, max_depth=2)
    kind = getattr(ensemble, wrapper + ("Classifier" if is_classifier(member) else "Regressor"))
    together = kind(member, n_estimators=12, random_state=0).fit(X, y)
    assert len(together.estimators_) > 3
    assert together.score(X, y) > member.fit(X, y).score(X, y) - 0.02 * (wrapper == "Bagging")


@each_estimator
def test_partial_dependence(name, numbers):
    fitted = quick(name).fit(numbers[0], target_for(name, numbers[1]))
    curve = inspection.partial_dependence(fitted, numbers[0], [0], grid_resolution=3)["average"][0]
    assert curve[0] < curve[-1]


@each_estimator
def test_copies_answer_alike_and_clones_are_unfitted(name, mixed, tmp_path):
    X, y = pd.DataFrame(mixed[0]), target_for(name, mixed[1])
    fitted = quick(name).fit(X, y)
    expected = answers_of(fitted, X)
    getattr(fitted, "estimators_", None), getattr(fitted, "tree_", None)  # Cached parts are copied too.
    joblib.dump(fitted, tmp_path / "model.pkl")
    fitted.save(tmp_path / "model.json")
    for other in (
        pickle.loads(pickle.dumps(fitted)),
        copy.deepcopy(fitted),
        joblib.load(tmp_path / "model.pkl", mmap_mode="r"),
        hornbeam.load(tmp_path / "model.json"),
        clone(fitted).fit(X, y),
    ):
        assert other.get_params() == fitted.get_params()
        np.testing.assert_array_equal(answers_of(other, X), expected)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


@each_estimator
def test_every_library_of_tables_gives_one_model(name, mixed):
    columns, y = mixed[0], target_for(name, mixed[1])
    frame, rows = pd.DataFrame(columns), [list(row) for row in zip(*columns.values(), strict=True)]
    forms = [
        (frame.astype({"wood": "category"}), pd.Series(y)),
        (frame.astype(object), y.tolist()),
        (frame.convert_dtypes(), pd.Series(y).convert_dtypes()),
        (frame.convert_dtypes(dtype_backend="pyarrow"), y),
        (pl.DataFrame(columns), pl.Series(y)),
        (pl.DataFrame(columns).cast({"wood": pl.Categorical}), y),
        (pl.DataFrame({key: pl.Series(cells, dtype=pl.Object) for key, cells in columns.items()}), y),
        (pa.table(columns), pa.array(y)),
        (
            pa.concat_tables([pa.table(columns)[:50], pa.table(columns)[50:]]),
            pa.chunked_array([y[:9], y[9:]]),
        ),
        (rows, y),
        (np.array(rows, object), y),
    ]
    first = quick(name).fit(frame, y)
    expected = answers_of(first, frame)
    assert first.score(frame, y) > 0.8
    for X, target in forms:
        np.testing.assert_array_equal(answers_of(first, X), expected)
        np.testing.assert_array_equal(answers_of(quick(name).fit(X, target), frame), expected)
    assert [first.predict_one(row) for row in rows] == first.predict(frame).tolist()


@each_estimator
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input_gives_the_dense_model(name, layout, numbers):
    X = np.where(np.abs(numbers[0]) > 0.6, numbers[0], 0.0)
    y, stored = target_for(name, numbers[1]), layout(X)
    expected = answers_of(quick(name).fit(X, y), X)
    np.testing.assert_allclose(answers_of(quick(name).fit(stored, y), stored), expected, atol=1e-12)


@each_estimator
def test_sparse_input_is_never_made_dense(name):
    n_rows = 20_000
    X = sparse.hstack([(np.arange(n_rows) % 2.0)[:, None], sparse.eye_array(n_rows)], "csr")
    y, estimator = np.arange(n_rows) % 2, quick(name, max_depth=1, n_jobs=1)
    clone(estimator).fit(X[:9, :9], y[:9]).predict(X[:9, :9])  # Loads the kernels.
    tracemalloc.start()
    try:
        estimator.fit(X, y).predict(X)
        assert tracemalloc.get_traced_memory()[1] < n_rows * n_rows / 8
    finally:
        tracemalloc.stop()


@each_estimator
def test_a_bad_value_of_any_parameter_is_named(name, numbers):
    for parameter in quick(name).get_params():
        with pytest.raises(ValueError, match=f"The '{parameter}' parameter of {name} must be"):
            quick(name, **{parameter: "nonsense"}).fit(numbers[0], target_for(name, numbers[1]))


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith(("Decision", "Random"))])
def test_drop_ins_have_scikit_learns_parameters_and_defaults(name):
    theirs = getattr(ensemble if "Forest" in name else sklearn.tree, name)().get_params()
    theirs.pop("categorical_features", None)
    assert theirs.items() <= getattr(hornbeam, name)().get_params().items()


@each_estimator
def test_help_lists_only_what_users_need(name):
    estimator = quick(name)
    for listed in (dir(estimator), pydoc.plaintext.document(type(estimator))):
        assert "predict_one" in listed and "max_depth" in listed
        assert "learn_from" not in listed and "own_rules" not in listed
