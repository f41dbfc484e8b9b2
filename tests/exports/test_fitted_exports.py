"""Each algorithm's real trees, exported and run."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from exports.made_up import edge_rows
from sklearn.exceptions import NotFittedError

import hornbeam

FITS = [
    ("ID3Classifier", {}),
    ("C45Classifier", {}),
    ("CARTClassifier", {"costs": {("no", "it's"): 5}}),
    ("CARTClassifier", {"missing": "surrogate", "pruning": None, "max_depth": 5}),
    ("CARTRegressor", {"categorical_split": "one-vs-rest"}),
    ("DecisionTreeRegressor", {}),
    ("RandomForestClassifier", {"n_estimators": 5, "random_state": 0}),
    ("GradientBoostingClassifier", {"n_estimators": 5, "min_samples_leaf": 5}),
    ("GradientBoostingRegressor", {"n_estimators": 5, "min_samples_leaf": 5}),
]


@cache
def fitted(index):
    random, n = np.random.default_rng(index), 300
    signal = random.normal(size=n)

    def noisy():
        return signal + random.normal(size=n)

    frame = pd.DataFrame(
        {
            "prediction": np.where(random.random(n) < 0.03, np.inf, noisy()),
            'a "b"': noisy().astype(np.float32),
            "纹理": np.array(["it's", "a,b", "R&D <5", "纹理", "z"])[np.digitize(noisy(), [-1, 0, 0.5, 1])],
            "flag": pd.array(noisy() > 0, "boolean"),
            "when": pd.to_datetime((noisy() * 1e14).astype(np.int64), unit="us", utc=True).tz_convert(
                "Asia/Tokyo"
            ),
            "wait": pd.to_timedelta((noisy() * 1e9).astype(np.int64), unit="us"),
        }
    )
    frame = frame.mask(random.random(frame.shape) < 0.1)
    name, options = FITS[index]
    target = (
        signal if "Regressor" in name else np.array(["no", "it's", "yes"])[np.digitize(signal, [-0.5, 0.5])]
    )
    return getattr(hornbeam, name)(**options).fit(frame, target), frame


@pytest.mark.parametrize("index", range(len(FITS)), ids=[name for name, _ in FITS])
def test_every_algorithm(engine, index):
    estimator, frame = fitted(index)
    engine.check(estimator.model_, frame)
    engine.check(estimator.model_, edge_rows(estimator.model_))


@pytest.mark.parametrize("index", [1, 3], ids=["blending", "surrogates"])
def test_the_methods_on_the_users_own_frame(index):
    import duckdb

    estimator, frame = fitted(index)
    expected, module = estimator.predict(frame).tolist(), {}
    with duckdb.connect() as database:
        database.register("data", frame)
        assert [row[0] for row in database.execute(estimator.to_sql()).fetchall()] == expected
    exec(estimator.to_python(), module)
    assert [module["predict"](row) for row in frame.to_dict("records")] == expected


@pytest.mark.parametrize("method", ["to_sql", "to_python", "to_onnx", "to_sklearn"])
def test_an_unfitted_estimator_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(hornbeam.DecisionTreeClassifier(), method)()
