"""One tree, beside scikit-learn, YDF, XGBoost, LightGBM and oneDAL.

python benchmarks/trees.py [PATTERN ...]

An exact peer's tree must have Hornbeam's training error to within ties; a binned one's must come close.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import lightgbm
import numpy as np
import sklearn.tree
import sklearnex.ensemble
import tables
import xgboost
import ydf
from racing import THREADS, duration, header, is_wanted, race, ratio, row, summary
from sklearn.datasets import load_iris

import hornbeam

OTHERS = ("YDF", "XGBoost", "LightGBM", "oneDAL")


def kind_of(classifies):
    return "Classifier" if classifies else "Regressor"


def our_tree(classifies, depth=None):
    return getattr(hornbeam, f"DecisionTree{kind_of(classifies)}")(max_depth=depth, n_jobs=THREADS)


def their_tree(classifies, depth=None):
    return getattr(sklearn.tree, f"DecisionTree{kind_of(classifies)}")(max_depth=depth, random_state=0)


def other_fits(X, y, n_classes, depth):
    """Each call fits one full tree and returns a function that predicts X."""
    columns = {f"x{index}": values for index, values in enumerate(np.asfortranarray(X).T)}
    booster = {
        "n_estimators": 1,
        "learning_rate": 1,
        "reg_lambda": 0,
        "min_child_weight": 0,
        "n_jobs": THREADS,
    }

    def with_ydf():
        task = ydf.Task.CLASSIFICATION if n_classes else ydf.Task.REGRESSION
        learner = ydf.CartLearner(
            "y",
            task,
            max_depth=depth + 1 if depth else -1,
            min_examples=1,
            validation_ratio=0.0,
            num_threads=THREADS,
        )
        model = learner.train(columns | {"y": y}, verbose=0)
        # Its fast engine refuses the largest trees.
        predict = partial(model.predict_class if n_classes else model.predict, columns, use_slow_engine=True)
        return lambda: predict().astype(float)

    def fitted(model):
        return partial(model.fit(X, y).predict, X)

    forest = getattr(sklearnex.ensemble, f"RandomForest{kind_of(n_classes)}")
    fits = {
        "YDF": with_ydf,
        "oneDAL": lambda: fitted(
            forest(1, bootstrap=False, max_features=None, max_depth=depth, n_jobs=THREADS)
        ),
    }
    if n_classes <= 2:  # With more classes, the boosters grow a tree for each.
        fits["XGBoost"] = lambda: fitted(
            xgboost.XGBRegressor(tree_method="exact", max_depth=depth or 200, **booster)
        )
        leaves = {"num_leaves": 2**depth if depth else 20_000, "min_child_samples": 1, "verbose": -1}
        fits["LightGBM"] = lambda: fitted(lightgbm.LGBMRegressor(max_depth=depth or -1, **leaves, **booster))
    return fits


def race_fits(name, X, y, classifies, depth=None, others=()):
    def training_score(predict):
        found = predict()
        return np.mean(np.round(found) == y) if classifies else 1 - np.mean((found - y) ** 2) / np.var(y)

    fits = {
        "Hornbeam": lambda: partial(our_tree(classifies, depth).fit(X, y).predict, X),
        "scikit-learn": lambda: partial(their_tree(classifies, depth).fit(X, y).predict, X),
        **dict(others),
    }
    laps = race(name, fits, training_score)
    for program, lap in laps.items():
        leeway = 1e-3 if program in ("scikit-learn", "XGBoost") else 0.06
        if abs(lap.outcome - laps["Hornbeam"].outcome) > leeway:
            raise SystemExit(f"{name}: {program} did other work than Hornbeam: {laps}")
    return laps


def headline():
    header("Fit", "Hornbeam", "scikit-learn", "Ratio", "Fastest other", "Ratio")
    ratios, other_ratios = [], []
    for n_rows in (100_000, 1_000_000):
        for n_classes, task in ((2, "2 classes"), (10, "10 classes"), (0, "regression")):
            for depth in (8, None):
                name = f"{n_rows:,} × {28 if n_classes else 20}, {task}, depth {depth or 'unlimited'}"
                if is_wanted(name):
                    X, y = tables.continuous(n_rows, n_classes)
                    laps = race_fits(name, X, y, n_classes > 0, depth, other_fits(X, y, n_classes, depth))
                    best = min((p for p in OTHERS if p in laps), key=lambda p: laps[p].seconds)
                    ratios.append(ratio(laps, "scikit-learn"))
                    other_ratios.append(ratio(laps, best))
                    times = [duration(laps[p].seconds) for p in ("Hornbeam", "scikit-learn", best)]
                    row(name, *times[:2], ratios[-1], f"{best}, {times[2]}", other_ratios[-1])
    for name in filter(is_wanted, [*tables.LARGE, "Fashion-MNIST"]):
        X, y = tables.coded(*tables.large(name)) if name in tables.LARGE else tables.fashion()
        laps = race_fits(name, X, y, tables.LARGE.get(name, True))
        ratios.append(ratio(laps, "scikit-learn"))
        row(
            f"{name}, {len(X):,} × {X.shape[1]}",
            *(duration(lap.seconds) for lap in laps.values()),
            ratios[-1],
            "",
            "",
        )
    summary("Against scikit-learn", ratios)
    summary("Against the fastest other", other_ratios)


def report(name, laps):
    row(name, *(duration(lap.seconds) for lap in laps.values()), ratio(laps, "scikit-learn"))


def other_work():
    header("Work", "Hornbeam", "scikit-learn", "Ratio")
    small = {
        "Fit 1,000 × 28": partial(tables.continuous, 1000, 2),
        "Fit iris": partial(load_iris, return_X_y=True),
        "Fit sparse text, 10,000 × 30,000": tables.text,
    }
    for name in filter(is_wanted, small):
        report(name, race_fits(name, *small[name](), classifies=True))
    for n_classes, depth in ((2, 8), (2, None), (0, None)) if is_wanted("Predict") else ():
        X, y = tables.continuous(300_000, n_classes)
        ours, theirs = (
            tree(n_classes, depth).fit(X[:100_000], y[:100_000]) for tree in (our_tree, their_tree)
        )
        new, tree = X[100_000:], f"{ours.get_n_leaves():,} leaves"
        batches = {"Hornbeam": partial(ours.predict, new), "scikit-learn": partial(theirs.predict, new)}
        report(name := f"Predict 200,000 rows, {tree}", race(name, batches))
        ones = {
            "Hornbeam": partial(ours.predict_one, new[0].tolist()),
            "scikit-learn": partial(theirs.predict, new[:1]),
        }
        report(name := f"Predict one row, {tree}", race(name, ones))


_MEMORY = """
import dataclasses, re, numpy as np, hornbeam
def peak(): return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
X = np.random.default_rng(0).random((1_000_000, 28), np.float32)
y = X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).random(len(X)) > 1.25
hornbeam.DecisionTreeClassifier().fit(X[:999], y[:999])
before = peak()
tree = hornbeam.DecisionTreeClassifier(n_jobs=2).fit(X, y).model_.tree
kept = sum(getattr(array, "nbytes", 0) for part in (tree, tree.questions) for array in vars(part).values())
used = (peak() - before - kept) / X.size
print(f"Peak memory beyond the input and the tree, 1,000,000 × 28: {used:.1f} bytes a cell.")
"""
_FIRST_FIT = """
import time, numpy as np, hornbeam
tree, X = hornbeam.DecisionTreeClassifier(), np.random.default_rng(0).random((1000, 5))
start = time.perf_counter()
tree.fit(X, np.arange(1000) % {})
print(f"{} fit, {} classes: {{time.perf_counter() - start:.2f}} s.")
"""


def fresh_processes():
    print(flush=True)
    if is_wanted("Memory"):
        subprocess.run([sys.executable, "-c", _MEMORY], check=True)
    for n_classes in (2, 3) if is_wanted("First") else ():
        with tempfile.TemporaryDirectory() as cache:
            for which in ("The first ever", "The next process's first"):
                script = _FIRST_FIT.format(n_classes, which, n_classes)
                subprocess.run(
                    [sys.executable, "-c", script], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
                )


if __name__ == "__main__":
    headline()
    other_work()
    fresh_processes()
