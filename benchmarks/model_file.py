"""Time saving and loading large models, beside a pickle of the same scikit-learn model.

python benchmarks/model_file.py
"""

import pickle
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

import hornbeam
from hornbeam.model.file import load_model, save_model


def main():
    random = np.random.default_rng(0)
    X = random.normal(size=(100_000, 10))
    y = X.sum(axis=1) + random.normal(size=len(X))
    cases = {
        "Regression tree": DecisionTreeRegressor(random_state=0).fit(X, y),
        "Forest of 100, 2 classes": RandomForestClassifier(random_state=0).fit(X[:20_000], y[:20_000] > 0),
    }
    print("| Model | Leaves | File, MB | scikit-learn's pickle, MB | Save, s | Load, s |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        for name, estimator in cases.items():
            model = hornbeam.from_sklearn(estimator).model_
            calls = partial(save_model, model, path), partial(load_model, path)
            seconds = [f"{min(timeit.repeat(call, number=1, repeat=3)):.2f}" for call in calls]
            sizes = [f"{size / 1e6:.1f}" for size in (path.stat().st_size, len(pickle.dumps(estimator)))]
            n_leaves = sum(tree.n_leaves for tree in model.trees)
            print("|", " | ".join([name, f"{n_leaves:,}", *sizes, *seconds]), "|")


if __name__ == "__main__":
    main()
