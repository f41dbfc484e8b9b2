"""Many kinds of input and setting, each beside scikit-learn's nearest equal.

python benchmarks/wide.py [PATTERN ...]
"""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import sklearn.ensemble
import sklearn.tree
import tables
from racing import THREADS, duration, header, is_wanted, race, ratio, row, summary
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import hornbeam

N = 100_000
CLASSIFIER, REGRESSOR = "DecisionTreeClassifier", "DecisionTreeRegressor"


def numbers(n_classes, n_rows=N, n_columns=16):
    """Skewed columns, and a target that depends on some of them."""
    rng = np.random.default_rng(9)
    X = rng.lognormal(size=(n_rows, n_columns))
    signal = (
        np.log(X[:, 0] * X[:, 1]) + np.sin(2 * X[:, 2]) + (X[:, 3] > X[:, 4]) + rng.normal(size=n_rows) / 2
    )
    if n_classes == 0:
        return X, np.exp(signal / 3)
    return X, np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)


def changed(change, n_classes=2):
    X, y = numbers(n_classes)
    return change(X), y


def with_text(n_classes, n_levels=(3, 12, 50, 400), n_rows=N, library=pd):
    X, y = numbers(0, n_rows, 6)
    rng, columns = np.random.default_rng(1), {f"x{index}": values for index, values in enumerate(X.T)}
    for count in n_levels:
        codes = rng.integers(count, size=n_rows)
        columns[f"text{count}"] = np.array([f"level {code}" for code in range(count)])[codes]
        y = y + rng.normal(size=count)[codes] / 2
    return library.DataFrame(columns), pd.qcut(y, n_classes, labels=False) if n_classes else y


def in_order():
    X, y = numbers(0)
    return np.sort(X, axis=0), y[np.argsort(X[:, 0])]


def scattered(n_classes):
    X, y = numbers(n_classes, N // 2, 200)
    X[np.random.default_rng(2).random(X.shape) < 0.95] = 0
    return sparse.csr_matrix(X), y


def outputs():
    X, y = numbers(0)
    return X, np.column_stack([y, X[:, 5] * y, X[:, 6] - y])


def half_missing(X):
    return np.where(np.random.default_rng(3).random(X.shape) < 0.5, np.nan, X)


# name: (estimator, table, parameters)
FITS = {
    "100 rows": (CLASSIFIER, partial(numbers, 2, 100), {}),
    "100 rows, pandas with text": (CLASSIFIER, partial(with_text, 2, (3, 12), 100), {}),
    "10,000,000 × 8, depth 6": (CLASSIFIER, partial(numbers, 2, 10_000_000, 8), {"max_depth": 6}),
    "2,000 × 5,000": (CLASSIFIER, partial(numbers, 3, 2000, 5000), {}),
    "2 classes": (CLASSIFIER, partial(numbers, 2), {}),
    "1,000 classes": (CLASSIFIER, partial(numbers, 1000), {"max_depth": 12}),
    "100,000 levels": (REGRESSOR, partial(with_text, 0, (100_000,), 300_000), {}),
    "pandas with text, 2 classes": (CLASSIFIER, partial(with_text, 2), {}),
    "pandas with text, 5 classes": (CLASSIFIER, partial(with_text, 5), {}),
    "Polars with text, regression": (REGRESSOR, partial(with_text, 0, library=pl), {}),
    "Sparse, 2 classes": (CLASSIFIER, partial(scattered, 2), {}),
    "Sparse, regression": (REGRESSOR, partial(scattered, 0), {}),
    "Sparse text, depth 5": (CLASSIFIER, tables.text, {"max_depth": 5}),
    "Half missing": (CLASSIFIER, partial(changed, half_missing), {}),
    "Weights, 4 classes": (CLASSIFIER, partial(numbers, 4), {"class_weight": {0: 0.3, 1: 1.7}}),
    "Entropy": (CLASSIFIER, partial(numbers, 4), {"criterion": "entropy"}),
    "Entropy with weights": (
        CLASSIFIER,
        partial(numbers, 4),
        {"criterion": "entropy", "class_weight": {0: 0.3}},
    ),
    "Absolute error": (REGRESSOR, partial(numbers, 0), {"criterion": "absolute_error"}),
    "Poisson": (REGRESSOR, partial(numbers, 0), {"criterion": "poisson"}),
    "Three outputs": (REGRESSOR, outputs, {}),
    "max_leaf_nodes=1000": (REGRESSOR, partial(numbers, 0), {"max_leaf_nodes": 1000}),
    "max_depth=1": (CLASSIFIER, partial(numbers, 2), {"max_depth": 1}),
    "max_features=sqrt": (CLASSIFIER, partial(numbers, 2), {"max_features": "sqrt"}),
    "splitter=random": (CLASSIFIER, partial(numbers, 2), {"splitter": "random"}),
    "ccp_alpha": (REGRESSOR, partial(numbers, 0, N // 5), {"ccp_alpha": 1e-4}),
    "monotonic_cst": (REGRESSOR, partial(numbers, 0), {"monotonic_cst": [1, 1] + [0] * 14}),
    "Sorted columns": (REGRESSOR, in_order, {}),
    "Repeated values": (CLASSIFIER, partial(changed, lambda X: np.minimum(X, 4).round()), {}),
    "0/1 columns": (CLASSIFIER, partial(changed, lambda X: (X > 1).astype(np.uint8), 3), {}),
    "Forest, pandas with text": ("RandomForestClassifier", partial(with_text, 2), {"n_estimators": 20}),
    "Forest, sparse": ("RandomForestClassifier", tables.text, {"n_estimators": 20}),
    "Forest, 100 rows": ("RandomForestRegressor", partial(numbers, 0, 100), {}),
    "Boosting, pandas with text": ("GradientBoostingRegressor", partial(with_text, 0, (3, 12, 50)), {}),
    "Boosting, 100 rows": ("GradientBoostingClassifier", partial(numbers, 2, 100), {}),
}
METHODS = ("predict", "predict_proba", "apply", "decision_path", "score")


def pair(name, X, parameters):
    """scikit-learn is given the codes of text columns, as numbers, which is the least work for it."""
    ours = getattr(hornbeam, name)(n_jobs=THREADS, random_state=0, **parameters)
    if name.startswith("Gradient"):
        theirs = getattr(sklearn.ensemble, f"Hist{name}")(
            max_depth=3, min_samples_leaf=1, early_stopping=False
        )
    elif name.startswith("Random"):
        theirs = getattr(sklearn.ensemble, name)(n_jobs=THREADS, **parameters)
    else:
        theirs = getattr(sklearn.tree, name)(**parameters)
    if hasattr(X, "columns"):
        text = [column for column in X.columns if column.startswith("text")]
        theirs = make_pipeline(
            make_column_transformer((OrdinalEncoder(), text), remainder="passthrough"), theirs
        )
    return {"Hornbeam": ours, "scikit-learn": theirs}


def compare(name, calls, ratios):
    laps = race(name, calls)
    ratios.append(ratio(laps, "scikit-learn"))
    row(name, *(duration(lap.seconds) for lap in laps.values()), ratios[-1])


def fits():
    header("Fit", "Hornbeam", "scikit-learn", "Ratio")
    ratios = []
    for name in filter(is_wanted, FITS):
        estimator, make, parameters = FITS[name]
        X, y = make()
        compare(
            name,
            {key: partial(model.fit, X, y) for key, model in pair(estimator, X, parameters).items()},
            ratios,
        )
    X, y = numbers(3, 30_000)
    grid = {"max_depth": [4, 8, 16], "min_samples_leaf": [1, 20]}
    wrappers = {
        "In GridSearchCV, n_jobs=2": lambda tree: GridSearchCV(tree, grid, cv=3, n_jobs=THREADS),
        "In AdaBoost": lambda tree: sklearn.ensemble.AdaBoostClassifier(
            tree.set_params(max_depth=2), n_estimators=20
        ),
    }
    for name in filter(is_wanted, wrappers):
        trees = {
            "Hornbeam": hornbeam.DecisionTreeClassifier(),
            "scikit-learn": sklearn.tree.DecisionTreeClassifier(),
        }
        compare(name, {key: partial(wrappers[name](tree).fit, X, y) for key, tree in trees.items()}, ratios)
    summary("Fitting", ratios)


def methods():
    header("Method", "Hornbeam", "scikit-learn", "Ratio")
    ratios = []
    for case in (
        "100 rows",
        "2 classes",
        "Half missing",
        "pandas with text, 2 classes",
        "Sparse, 2 classes",
        "Sparse text, depth 5",
        "Forest, pandas with text",
        "Forest, sparse",
        "Boosting, pandas with text",
        "Boosting, 100 rows",
    ):
        if not is_wanted(f"Methods: {case}"):
            continue
        estimator, make, parameters = FITS[case]
        X, y = make()
        models = {key: model.fit(X, y) for key, model in pair(estimator, X, parameters).items()}
        for method in METHODS:
            if all(hasattr(model, method) for model in models.values()):
                arguments = (X, y) if method == "score" else (X,)
                compare(
                    f"{case}: {method}",
                    {key: partial(getattr(model, method), *arguments) for key, model in models.items()},
                    ratios,
                )
    summary("Methods", ratios)


_SCALING = """
import re, time, numpy as np, hornbeam
def peak(): return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
X = np.random.default_rng(0).random(({}, 10), np.float32)
y = X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).random(len(X), np.float32) > 1.25
tree = hornbeam.DecisionTreeClassifier(n_jobs=2, max_depth={}).fit(X[:9999], y[:9999])
open("/proc/self/clear_refs", "w").write("5")
before, start = peak(), time.perf_counter()
tree.fit(X, y)
print(time.perf_counter() - start, peak() - before)
"""


def scaling():
    header(
        "Rows × 10", "Depth", "Fit", "Against a tenth of the rows", "Memory", "Against a tenth of the rows"
    )
    for depth in (12, None):
        last = None
        for n_rows in (100_000, 1_000_000, 10_000_000):
            output = subprocess.check_output([sys.executable, "-c", _SCALING.format(n_rows, depth)])
            seconds, size = map(float, output.split())
            growth = (seconds / last[0], size / last[1]) if last else ("", "")
            row(
                f"{n_rows:,}",
                depth or "unlimited",
                duration(seconds),
                growth[0],
                f"{size / 1e6:,.0f} MB",
                growth[1],
            )
            last = seconds, size


if __name__ == "__main__":
    fits()
    methods()
    if is_wanted("Scaling"):
        scaling()
