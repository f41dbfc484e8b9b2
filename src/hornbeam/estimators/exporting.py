"""The export methods of a fitted estimator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hornbeam.model.model import Model


class ExportMethods:
    """Each export gives the model's own answers, or raises a ValueError that says why it cannot."""

    model_: Model

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # plot_tree and export_text ask isinstance(). A virtual subclass passes, and inherits no code.
        if cls.__name__ in ("DecisionTreeClassifier", "DecisionTreeRegressor"):
            import sklearn.tree

            getattr(sklearn.tree, cls.__name__).register(cls)

    def _compute_partial_dependence_recursion(self, grid: np.ndarray, target_features: Any) -> np.ndarray:
        """What `sklearn.inspection.partial_dependence` calls on anything that passes for its own tree."""
        from hornbeam.estimators.tree_arrays import partial_dependence

        return partial_dependence(self.model_, grid, target_features)

    def to_sql(
        self, dialect: str = "duckdb", table: str | Sequence[str] = "data", keep: Sequence[str] = ()
    ) -> str:
        """A SELECT of `prediction`, the probabilities and (for one tree) `leaf`, for each row of `table`.

        `dialect` is "duckdb", "sqlite" or "postgresql". `table` is a name, or its parts such as
        ("sales", "orders"). The columns named in `keep`, such as a key, are passed through at the end.
        """
        from hornbeam.exports.sql import to_sql

        check_is_fitted(self)
        return to_sql(self.model_, dialect, table, keep)

    def to_python(self) -> str:
        """The source of a module that defines `predict(row: dict)` and needs only the standard library."""
        from hornbeam.exports.python import to_python

        check_is_fitted(self)
        return to_python(self.model_)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` in double precision, whose first output is the prediction.

        Its input is one float64 matrix if the model was fitted on a numeric array, else one per column.
        """
        from hornbeam.exports.onnx import to_onnx

        check_is_fitted(self)
        return to_onnx(self.model_)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn tree or forest with this model's answers, such as shap and dtreeviz take.

        scikit-learn narrows input to float32, so a value that rounds as a threshold does can go astray.
        """
        from hornbeam.estimators.interop import to_sklearn

        check_is_fitted(self)
        return to_sklearn(self.model_)
