import datetime as dt
import json
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arbitrary_models import COLUMNS, KINDS, chain, random_model, random_rows
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

import hornbeam
from hornbeam.data.schema import Column, Target
from hornbeam.model.file import load_model, save_model
from hornbeam.system import limits


def assert_same(first, second):
    """Equal in type, dtype and every bit."""
    assert type(first) is type(second)
    if is_dataclass(first):
        for field in fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, np.ndarray):
        assert (first.dtype, first.shape) == (second.dtype, second.shape)
        assert_same(first.tolist(), second.tolist())
    elif isinstance(first, dict):
        assert_same(list(first.items()), list(second.items()))
    elif isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        assert first == second if isinstance(first, set) else repr(first) == repr(second)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def reloaded(path):
    def save_and_load(model):
        save_model(model, path)
        json.loads(path.read_bytes(), parse_constant=pytest.fail)
        return load_model(path)

    return save_and_load


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_whole_and_saves_to_the_same_bytes(kind, reloaded, path):
    for seed in range(5):
        model = random_model(kind, seed)
        loaded, text = reloaded(model), path.read_bytes()
        assert_same(loaded, model)
        rows = random_rows(model.schema, 50, seed)
        assert_array_equal(loaded.estimates(rows), model.estimates(rows))
        save_model(loaded, path)
        assert path.read_bytes() == text


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("DecisionTreeClassifier", {"class_weight": {"bad": 0.3, "good": 2}, "ccp_alpha": 0.001}),
        ("DecisionTreeRegressor", {"criterion": "absolute_error", "max_leaf_nodes": 40}),
        ("ID3Classifier", {}),
        ("C45Classifier", {}),
        ("CARTClassifier", {"missing": "surrogate", "costs": {("bad", "good"): 5, ("good", "bad"): 1}}),
        ("CARTRegressor", {"categorical_split": "one-vs-rest"}),
        ("RandomForestClassifier", {"n_estimators": 3, "random_state": 0}),
        ("RandomForestRegressor", {"n_estimators": 3, "criterion": "poisson", "random_state": 0}),
        ("GradientBoostingClassifier", {"n_estimators": 3, "subsample": 0.5, "random_state": 0}),
        ("GradientBoostingRegressor", {"n_estimators": 3}),
    ],
)
def test_every_estimator_comes_back_whole(name, parameters, path):
    table = pd.read_csv(Path(__file__).parents[2] / "examples" / "credit-g.csv")
    y = table.pop("class" if name.endswith("Classifier") else "credit_amount")
    X = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    fitted = getattr(hornbeam, name)(**parameters).fit(X, y)
    fitted.save(path)
    loaded = hornbeam.load(path)
    assert_same(loaded.model_, fitted.model_)
    assert_same(loaded.get_params(), fitted.get_params())
    assert_array_equal(loaded.predict(X), fitted.predict(X))
    totals = loaded.expected_value_ + loaded.shap_values(X).sum(axis=1)
    np.testing.assert_allclose(totals, fitted.model_.scores(X).reshape(totals.shape), atol=1e-9)


def test_depth_4999(reloaded):
    model = chain(4999, 1)
    assert_same(reloaded(model), model)


@pytest.mark.parametrize(
    "numbers",
    [
        [0.0, -0.0, 1.0],
        [2.0**53, 2.0**63, -(2.0**64)],
        [5e-324, 1.7976931348623157e308, 0.1 + 0.2],
        np.random.default_rng(0).integers(0x7FF << 52, size=2000).view(np.float64),
    ],
)
def test_numbers_keep_every_bit(numbers, reloaded):
    model = chain(len(numbers) - 1, 1, leaf_values=numbers)
    model.tree.questions.threshold[0], model.tree.questions.lower[0] = -np.inf, -np.nan
    assert_same(reloaded(model), model)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array([0.5, np.inf]),
        np.array(["1", "NaN"]),
        np.array(["a", "b"], "U10"),
        np.array(["R&D <5", "纹理"], object),
        np.array([1, 2**70], object),
    ],
)
def test_labels_keep_their_types(classes, reloaded):
    model = random_model("two-way", 0)
    target = Target('the "class"', classes, (1, 0), 3, {"type": "text"})
    model = replace(model, schema=replace(model.schema, targets=(target,)))
    assert_same(reloaded(model), model)


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[D]", "S1", complex])
def test_labels_that_a_file_cannot_hold_stop_the_save(dtype, path):
    model = random_model("two-way", 0)
    target = Target("y", np.arange(2).astype(dtype), (0, 1), 2)
    with pytest.raises(ValueError, match="not all text or all numbers"):
        save_model(replace(model, schema=replace(model.schema, targets=(target,))), path)


def test_columns_keep_their_kinds_levels_and_spellings(reloaded):
    columns = (
        Column(
            "it's\n纹理", "category", ("a,b", "", "Infinity", "$float", "1", 1, 2.0, -np.inf, 10**30, False)
        ),
        Column("no levels", "category"),
        Column("when", "datetime", timezone="Europe/Paris", spelling={"format": "%d/%m/%Y", "$": "€"}),
        *(Column(kind, kind) for kind in ("date", "time", "duration")),
    )
    model = random_model("numbers", 0)
    model = replace(model, schema=replace(model.schema, columns=COLUMNS + columns))
    assert_same(reloaded(model), model)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 1.0, "1", 2**80, np.inf, np.nan, "NaN"],
        {0: 1, 1.5: 2, True: 3, None: 4, "0": 5},
        {("bad", "good"): 5, (np.int64(1), (2,)): 0.5},
        [{"a": 1}, {np.str_("a"): np.float32(0.1)}],
        {"$tuple": [1]},
        ((), [], {}, {"b", "a", 3}),
        [np.bool_(True), np.uint8(3), np.float16(0.1), np.float64(-np.inf), np.str_("")],
        np.array([[1.5, np.nan], [np.inf, -0.0]], np.float32),
        [(np.arange(3), np.array([True, False]))],
        np.array(["age", 3, None, (1, 2)], object),
        np.empty((0, 3), np.int16),
        np.array(4),
    ],
)
def test_parameters_and_notes_come_back_as_given(value, reloaded):
    model = replace(chain(1, 1), parameters={"given": value}, notes={"found": value})
    assert_same(reloaded(model), model)


def test_what_is_not_data_becomes_none_and_other_sequences_become_plain(reloaded):
    folds, loop = (pair for pair in [([0], [1])]), [1]
    loop.append(loop)
    objects = [np.random.RandomState(0), np.random.default_rng(0), KFold(), folds, len, np.ndarray, dt.UTC]
    given = {"objects": objects, "loop": loop, "range": range(2), "index": pd.Index(["a"], dtype=object)}
    expected = {"objects": [None] * 7, "loop": [1, None], "range": [0, 1], "index": np.array(["a"], object)}
    assert_same(reloaded(replace(chain(1, 1), parameters=given)).parameters, expected)
    assert next(folds) == ([0], [1])


def test_a_file_may_be_reformatted(path):
    model = replace(random_model("shrunk", 0), notes={"a": 1e-7, "纹理": 1e22})
    save_model(model, path)
    text = json.dumps(json.loads(path.read_bytes()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_same(load_model(path), model)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    save_model(chain(1, 1), path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"Cannot save.*criterion 'luck'"):
        save_model(replace(chain(2, 1), criterion="luck"), path)

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        save_model(chain(2, 1), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_the_size_limit_holds_both_ways(path, monkeypatch):
    save_model(chain(1, 1), path)
    monkeypatch.setattr(limits, "MODEL_FILE_BYTES", limits.MODEL_FILE_BYTES._replace(most=100))
    with pytest.raises(ValueError, match="the limit is 100"):
        load_model(path)
    with pytest.raises(ValueError, match="the limit is 100"):
        save_model(chain(1, 1), path)
