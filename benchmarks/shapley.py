"""Time SHAP values beside the shap package, on the same trees and one thread, and check that they agree.

python benchmarks/shapley.py
"""

import timeit
from functools import partial

import numpy as np
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import hornbeam
from hornbeam.views.shapley import shap_values


def seconds(call):
    """The best of five, each long enough to measure."""
    number = max(1, int(0.02 / timeit.timeit(call, number=1)))
    return min(timeit.repeat(call, number=number, repeat=5)) / number


def main():
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 20)).astype(np.float32)
    signals = X @ random.normal(size=(20, 100)) + random.normal(size=(len(X), 100))
    number, two, hundred = signals[:, 0], signals[:, 0] > 0, signals.argmax(axis=1)
    cases = [
        ("Regression, depth 3", DecisionTreeRegressor(max_depth=3), number, 20_000),
        ("Regression, depth 8", DecisionTreeRegressor(max_depth=8), number, 2000),
        ("Regression, unlimited", DecisionTreeRegressor(), number, 128),
        ("2 classes, unlimited", DecisionTreeClassifier(), two, 500),
        ("100 classes, depth 6", DecisionTreeClassifier(max_depth=6), hundred, 2000),
        ("100 classes, unlimited", DecisionTreeClassifier(), hundred, 128),
        ("50 targets, depth 10", DecisionTreeRegressor(max_depth=10), signals[:, :50], 256),
        ("Forest of 20, depth 10", RandomForestClassifier(20, max_depth=10), two, 128),
        ("Forest of 100, depth 3", RandomForestClassifier(max_depth=3), two, 2000),
        ("One row, depth 3", DecisionTreeRegressor(max_depth=3), number, 1),
        ("One row, unlimited", DecisionTreeRegressor(), number, 1),
    ]
    print("| Model | Leaves | Rows | shap, ms | Hornbeam, ms | Ratio |")
    print("|---|---|---|---|---|---|")
    for name, estimator, y, n_rows in cases:
        estimator.set_params(random_state=0).fit(X, y)
        model, rows = hornbeam.from_sklearn(estimator).model_, X[:n_rows]
        peer = partial(shap.TreeExplainer(estimator).shap_values, rows, check_additivity=False)
        np.testing.assert_allclose(shap_values(model, rows), peer(), rtol=0, atol=1e-7)
        theirs, ours = seconds(peer), seconds(partial(shap_values, model, rows, n_jobs=1))
        cells = [name, f"{sum(tree.n_leaves for tree in model.trees):,}", f"{n_rows:,}"]
        cells += [f"{1e3 * theirs:,.3f}", f"{1e3 * ours:,.3f}", f"{theirs / ours:.1f}×"]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
