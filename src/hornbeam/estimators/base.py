"""What every estimator can do with the model that it holds."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metadata_routing import UNUSED

from hornbeam.data.inputs import check_size
from hornbeam.data.targets import conform_targets, sample_weights
from hornbeam.data.vectors import library_of
from hornbeam.estimators.exporting import ExportMethods
from hornbeam.estimators.viewing import ViewMethods
from hornbeam.learning.learners import Learner
from hornbeam.model.model import Model
from hornbeam.system.writing import PathLike


def dask_layer(X: Any) -> Any:
    """`hornbeam.distributed` if X is a Dask collection; otherwise None, and Dask is not imported."""
    if type(X) is np.ndarray or library_of(X) != "dask":
        return None
    from hornbeam import distributed

    return distributed


def _for_users(kind: type, names: Iterable[str]) -> list[str]:
    """The names, without those that a `Learner` has only in order to learn."""
    learners = [
        base for base in kind.__mro__ if issubclass(base, Learner) and not issubclass(base, Estimator)
    ]
    inner = {name for base in learners for name in vars(base) if not name.startswith("_")}
    return sorted(set(names) - inner.difference(*(base.parameter_names() for base in learners)))


class _Listed(ABCMeta):
    def __dir__(cls) -> list[str]:
        """What `help()` describes."""
        return _for_users(cls, super().__dir__())


class Estimator(ViewMethods, ExportMethods, BaseEstimator, metaclass=_Listed):
    """Each concrete estimator also inherits a `Learner`, which gives it its parameters."""

    __metadata_request__predict: ClassVar[dict[str, Any]] = {"check_input": UNUSED}

    model_: Model
    n_jobs: int | None

    def __dir__(self) -> list[str]:
        return _for_users(type(self), super().__dir__())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._learner.takes_many_targets
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = self._learner.takes_many_targets
        return tags

    @property
    def _learner(self) -> Learner:
        assert isinstance(self, Learner)
        return self

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call fit first."
            ) from None

    def _adopt(self, model: Model, **fitted: Any) -> Self:
        """Become fitted in one step, so that an interrupted fit leaves the estimator as it was."""
        parameters = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = parameters | {"model_": model} | fitted
        return self

    def _with(self, model: Model) -> Self:
        return type(self)(**self._learner.parameters())._adopt(model)

    def _learn(self, X: Any, y: Any, sample_weight: Any, **extras: Any) -> Model:
        if not self._learner.takes_many_targets and getattr(y, "shape", ())[1:] == (1,):
            import warnings

            from sklearn.exceptions import DataConversionWarning

            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3
            )
        if layer := dask_layer(X):
            return layer.learn(self._learner, X, y, sample_weight, **extras)
        return self._learner.learn(X, y, sample_weight, **extras)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._model.schema.named:
            raise AttributeError("feature_names_in_ exists only after fitting on named columns.")
        return np.array(self._model.schema.names, dtype=object)

    @property
    def n_outputs_(self) -> int:
        return len(self._model.schema.targets)

    @property
    def is_categorical_(self) -> np.ndarray | None:
        mask = np.array([column.is_category for column in self._model.schema.columns])
        return mask if mask.any() else None

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        return self._model.importances()

    def predict(self, X: Any, check_input: bool = True) -> Any:
        """Each row's class or value. Named columns are matched by name, and input is always checked."""
        if layer := dask_layer(X):
            return layer.predictions(self._model, X)
        return self._model.predict(X, self.n_jobs)

    def predict_one(self, row: Any) -> Any:
        """The prediction for a mapping or a sequence of values, at the least cost per call."""
        return self._model.predict_one(row)

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The leaf that each row reaches, in each tree of an ensemble. A blended row gives its heaviest."""
        if layer := dask_layer(X):
            return layer.leaves(self._model, X)
        leaves = self._model.leaves(X, self.n_jobs)
        return leaves if self._model.is_ensemble else leaves[:, 0]

    def shap_values(self, X: Any) -> np.ndarray:
        """Exact TreeSHAP: (rows, columns), or (rows, columns, classes)."""
        from hornbeam.views.shapley import shap_values

        return shap_values(self._model, X, self.n_jobs)

    @property
    def expected_value_(self) -> Any:
        """What a row's SHAP values are added to."""
        from hornbeam.views.shapley import expected_value

        return expected_value(self._model)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `hornbeam.load`."""
        from hornbeam.model.file import save_model

        save_model(self._model, path)


class Classifier(ClassifierMixin, Estimator):
    __metadata_request__predict_proba: ClassVar[dict[str, Any]] = {"check_input": UNUSED}

    def _per_target(self, values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else values

    @property
    def classes_(self) -> Any:
        return self._per_target([target.classes for target in self._model.schema.targets])

    @property
    def n_classes_(self) -> Any:
        return self._per_target([target.width for target in self._model.schema.targets])

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """(rows, classes) in the order of `classes_`; a list of such arrays if there are several targets."""
        if layer := dask_layer(X):
            return self._per_target(layer.probabilities(self._model, X))
        estimates = self._model.estimates(X, self.n_jobs)
        return self._per_target([estimates[:, part] for part in self._model.schema.target_slices])

    def predict_log_proba(self, X: Any) -> Any:
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in probabilities] if self.n_outputs_ > 1 else np.log(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are predicted rightly."""
        if layer := dask_layer(X):
            return layer.score(self._model, X, y, sample_weight)
        # scikit-learn's metric refuses labels that fit takes, such as the intervals of pandas.cut.
        model, table = self._model, self._model.encode(X)
        check_size(table)
        truth = conform_targets(y, table.n_rows, model.schema.targets)
        is_right = (model.decisions(model.estimates(table, self.n_jobs)) == truth).all(axis=1)
        return float(np.average(is_right, weights=sample_weights(sample_weight, table.n_rows)))


class Regressor(RegressorMixin, Estimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of y's variance that the predictions explain."""
        if layer := dask_layer(X):
            return layer.score(self._model, X, y, sample_weight)
        return super().score(X, y, sample_weight)
