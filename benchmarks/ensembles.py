"""Forests beside scikit-learn's and oneDAL's; boosting beside HistGradientBoosting and LightGBM.

python benchmarks/ensembles.py [PATTERN ...]
"""

from functools import partial

import lightgbm
import numpy as np
import sklearn.ensemble
import sklearnex.ensemble
import tables
from racing import THREADS, duration, header, is_wanted, race, ratio, row, summary, timed
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

import hornbeam

N_TREES = 20
TABLES = {
    **{
        name: (lambda name=name: tables.coded(*tables.large(name)), classifies)
        for name, classifies in tables.LARGE.items()
    },
    "500,000 × 28, 2 classes": (partial(tables.continuous, 625_000, 2), True),
    "500,000 × 20, regression": (partial(tables.continuous, 625_000, 0), False),
}


def problems(method):
    for name, (make, classifies) in TABLES.items():
        if is_wanted(f"{method} {name}"):
            yield (
                name,
                "Classifier" if classifies else "Regressor",
                *train_test_split(*make(), test_size=0.2, random_state=0),
            )


def fit(make, X, y):
    return make().fit(X, y)


def forests():
    header(
        f"Forest of {N_TREES}",
        "Fit",
        "scikit-learn's",
        "oneDAL's",
        "Predict",
        "scikit-learn's",
        "Test score: ours, scikit-learn's, oneDAL's",
    )
    makers, ratios = (
        {"Hornbeam": hornbeam, "scikit-learn": sklearn.ensemble, "oneDAL": sklearnex.ensemble},
        [],
    )
    for name, kind, X, X_test, y, y_test in problems("Forest"):
        fits = {
            program: partial(
                fit,
                partial(getattr(module, f"RandomForest{kind}"), N_TREES, n_jobs=THREADS, random_state=0),
                X,
                y,
            )
            for program, module in makers.items()
        }

        def judge(forest, X_test=X_test, y_test=y_test):
            return forest.score(X_test, y_test), timed(partial(forest.predict, X_test)).seconds

        laps = race(f"Forest {name}", fits, judge)
        scores, predicting = zip(*(lap.outcome for lap in laps.values()), strict=True)
        ratios.append(ratio(laps, "scikit-learn"))
        fitting = (duration(laps["Hornbeam"].seconds), ratios[-1], ratio(laps, "oneDAL"))
        row(
            name,
            *fitting,
            duration(predicting[0]),
            predicting[1] / predicting[0],
            ", ".join(f"{s:.4f}" for s in scores),
        )
    summary("Fitting, against scikit-learn", ratios)


def boosters(kind, depth, leaves):
    """100 rounds at a rate of 0.1, with 255 bins, 20 rows to a leaf and an L2 penalty of 1."""
    shared = {"max_depth": depth, "max_leaf_nodes": leaves, "min_samples_leaf": 20, "l2_regularization": 1.0}
    light = {"max_depth": depth or -1, "num_leaves": leaves or 2**depth, "reg_lambda": 1.0, "verbose": -1}
    return {
        "Hornbeam": partial(getattr(hornbeam, f"GradientBoosting{kind}"), n_jobs=THREADS, **shared),
        "HistGradientBoosting": partial(
            getattr(sklearn.ensemble, f"HistGradientBoosting{kind}"), early_stopping=False, **shared
        ),
        "LightGBM": partial(getattr(lightgbm, f"LGBM{kind}"), n_jobs=THREADS, **light),
    }


def test_loss(X, y, model):
    return (
        log_loss(y, model.predict_proba(X))
        if hasattr(model, "classes_")
        else mean_squared_error(y, model.predict(X))
    )


def boosting():
    header("Boosting", "Fit", "HistGradientBoosting's", "LightGBM's", "Test loss against theirs")
    ratios = []
    for name, kind, X, X_test, y, y_test in problems("Boosting"):
        for shape, depth, leaves in (("depth 3", 3, None), ("31 leaves", None, 31)):
            fits = {
                program: partial(fit, make, X, y) for program, make in boosters(kind, depth, leaves).items()
            }
            laps = race(f"Boosting {name}, {shape}", fits, partial(test_loss, X_test, y_test))
            ours, *theirs = np.array([lap.outcome for lap in laps.values()])
            ratios.append(ratio(laps, "HistGradientBoosting", "LightGBM"))
            times = (
                duration(laps["Hornbeam"].seconds),
                ratio(laps, "HistGradientBoosting"),
                ratio(laps, "LightGBM"),
            )
            row(f"{name}, {shape}", *times, ", ".join(f"{ours / loss - 1:+.1%}" for loss in theirs))
    summary("Against the faster of the two", ratios)


if __name__ == "__main__":
    forests()
    boosting()
