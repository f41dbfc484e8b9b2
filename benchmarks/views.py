"""Time every view of very large trees.

python benchmarks/views.py [leaves]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import hornbeam


def table(n_rows):
    """Numbers, categories and gaps, with a target that is mostly noise, so that trees grow large."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(n_rows, 8)), columns=[f"number {i}" for i in range(8)])
    y = X["number 0"] + random.normal(size=n_rows) * 3
    for n_levels in (5, 40):
        levels = [f"level {i}" for i in range(n_levels)]
        X[f"category {n_levels}"] = pd.Categorical.from_codes(random.integers(n_levels, size=n_rows), levels)
    return X.mask(random.random(X.shape) < 0.01), y


def views_of(model, X, y, folder):
    row = X.iloc[0]
    return {
        "to_text": model.to_text,
        "to_dict": model.to_dict,
        "to_dot": model.to_dot,
        "plot, SVG": lambda: model.plot(folder / "tree.svg"),
        "plot, PNG with a path": lambda: model.plot(folder / "tree.png", highlight=row),
        "rules": model.rules,
        "rules(X, y)": lambda: model.rules(X, y),
        "explain": lambda: str(model.explain(row)),
        "shap_values, 100 rows": lambda: model.shap_values(X[:100]),
        "split_table": lambda: model.split_table(X, y),
        "pruning_table": model.pruning_table,
        "report(X, y)": lambda: model.report(folder / "report.html", X, y),
    }


def timings(n_leaves):
    X, number = table(5 * n_leaves)
    label = pd.qcut(number, 3, labels=["low", "middle", "high"])
    size = {"max_leaf_nodes": n_leaves, "pruning": None}
    cases = {
        "CART, classes": (hornbeam.CARTClassifier(**size), label),
        "CART, numbers, surrogates": (hornbeam.CARTRegressor(missing="surrogate", **size), number),
        "ID3": (hornbeam.ID3Classifier(**size), label),
    }
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (model, y) in cases.items():
            column = columns[f"{name}: {model.fit(X, y).get_n_leaves():,} leaves"] = {}
            for view, call in views_of(model, X, y, Path(folder)).items():
                start = time.perf_counter()
                call()
                column[view] = time.perf_counter() - start
    return pd.DataFrame(columns)


def main():
    timings(50)  # Compiles and imports.
    seconds = timings(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    print("| Seconds |", " | ".join(seconds.columns), "|")
    print("|---" * (1 + len(seconds.columns)) + "|")
    for view, row in seconds.iterrows():
        print(f"| {view} |", " | ".join(f"{value:.2f}" for value in row), "|")


if __name__ == "__main__":
    main()
