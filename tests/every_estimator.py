"""The ten estimators, in settings that suit small tests."""

import numpy as np
import pytest

import hornbeam

NAMES = [name for name in hornbeam.__all__ if name.endswith(("Classifier", "Regressor"))]
CLASSIFIERS = [name for name in NAMES if name.endswith("Classifier")]
REGRESSORS = [name for name in NAMES if name.endswith("Regressor")]

each_estimator = pytest.mark.parametrize("name", NAMES)

_QUICK = {
    "CART": {"cv": 3},
    "RandomForest": {"n_estimators": 5},
    "GradientBoosting": {"n_estimators": 8, "learning_rate": 0.5},
}
_UNPRUNED = {
    "C45": {"variant": "textbook", "pruning": None},
    "CART": {"pruning": None},
    "RandomForest": {"n_estimators": 1, "bootstrap": False, "max_features": None},
    "GradientBoosting": {"n_estimators": 1, "learning_rate": 1.0, "max_depth": None, "max_bins": None},
}


def _made(name, settings, parameters):
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    return getattr(hornbeam, name)(**{"random_state": 0, **settings.get(family, {}), **parameters})


def quick(name, **parameters):
    return _made(name, _QUICK, parameters)


def unpruned(name, **parameters):
    """One tree, grown on every row and column with no minimum size."""
    return _made(name, _UNPRUNED, parameters)


def target_for(name, signal):
    return (signal > np.median(signal)).astype(int) if name in CLASSIFIERS else signal


def answers_of(fitted, X):
    return fitted.predict_proba(X) if hasattr(fitted, "classes_") else fitted.predict(X)
