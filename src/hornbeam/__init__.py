"""Exact, fast decision trees: ID3, C4.5 and CART, with pruning, pictures and exports."""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use: importing scikit-learn takes longer than a whole command-line fit.
_HOMES = {
    "C45Classifier": "hornbeam.estimators.trees",
    "CARTClassifier": "hornbeam.estimators.trees",
    "CARTRegressor": "hornbeam.estimators.trees",
    "DecisionTreeClassifier": "hornbeam.estimators.trees",
    "DecisionTreeRegressor": "hornbeam.estimators.trees",
    "ID3Classifier": "hornbeam.estimators.trees",
    "GradientBoostingClassifier": "hornbeam.estimators.ensembles",
    "GradientBoostingRegressor": "hornbeam.estimators.ensembles",
    "RandomForestClassifier": "hornbeam.estimators.ensembles",
    "RandomForestRegressor": "hornbeam.estimators.ensembles",
    "export_text": "hornbeam.estimators.interop",
    "from_sklearn": "hornbeam.estimators.interop",
    "load": "hornbeam.estimators.loading",
    "read_table": "hornbeam.files",
}
__all__ = [*_HOMES, "measures"]


def __getattr__(name: str) -> Any:
    if name == "measures":
        return import_module("hornbeam.measures")
    if name not in _HOMES:
        raise AttributeError(f"module 'hornbeam' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
