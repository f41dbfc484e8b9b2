"""Forests and boosted trees."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn import metrics

from hornbeam.data.targets import apply_class_weight, conform_targets, sample_weights
from hornbeam.estimators.base import Classifier, Regressor, dask_layer
from hornbeam.estimators.describing import with_parameters
from hornbeam.estimators.one_tree import OneTreeMethods
from hornbeam.estimators.tree_arrays import TreeArrays, by_output
from hornbeam.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from hornbeam.learning.learners import boosting, forest, learner_of
from hornbeam.model.descent import Batch
from hornbeam.model.model import Model


class _Ensemble(OneTreeMethods):
    def member(self, index: int) -> DecisionTreeClassifier | DecisionTreeRegressor:
        """One of the trees, to draw or read. A boosted tree predicts its own part of a score."""
        model = self._model.member(index)
        kind = DecisionTreeClassifier if model.schema.is_classification else DecisionTreeRegressor
        return kind(**model.parameters)._adopt(model)

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """The trees' paths side by side, and the column at which each tree starts."""
        from scipy.sparse import hstack

        model, table = self._model, self._model.encode(X)
        paths = [TreeArrays(model.member(index)).decision_path(table) for index in range(len(model.trees))]
        return hstack(paths).tocsr(), np.cumsum([0, *(tree.n_nodes for tree in model.trees)])


class _Forest(_Ensemble):
    warm_start: bool
    oob_score: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. X is an array, a sparse matrix or a table, which may hold text and gaps."""
        earlier = getattr(self, "model_", None) if self.warm_start else None
        model = self._learn(X, y, sample_weight, earlier=earlier)
        if earlier is not None and len(earlier.trees) == len(model.trees):
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, UserWarning, stacklevel=2)
        fitted = {} if dask_layer(X) else {"_urn_": self._urn(model, y, sample_weight)}
        if self.oob_score:
            name = "oob_decision_function_" if model.schema.is_classification else "oob_prediction_"
            fitted[name], score = self._out_of_bag(model, X, y, sample_weight)
            model = replace(model, notes={**model.notes, "oob_score": score})
        return self._adopt(model, **fitted)

    def _urn(self, model: Model, y: Any, sample_weight: Any) -> Any:
        """The rows that can be drawn, which are those with weight."""
        targets, class_weight = model.schema.targets, getattr(self, "class_weight", None)
        truth = conform_targets(y, None, targets)
        weights = apply_class_weight(class_weight, targets, truth, sample_weights(sample_weight, len(truth)))
        return range(len(truth)) if weights is None or weights.all() else np.flatnonzero(weights)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """For each tree, the positions of the rows that it drew, with repeats. Drawn again on each use."""
        grower, seeds = learner_of(self._model), self._model.notes.get("seeds", ())
        if not hasattr(self, "_urn_"):
            raise AttributeError("estimators_samples_ needs a fit in memory, and is not saved with a model.")
        assert isinstance(grower, forest.Forest)
        rows, n_rows = np.asarray(self._urn_), len(self._urn_)
        if not grower.bootstrap:
            return [rows for _ in seeds]
        n_draws = grower.n_draws(n_rows)
        return [rows.repeat(forest.bootstrap(seed, n_rows, n_draws, slice(0, n_rows))) for seed in seeds]

    def _out_of_bag(self, model: Model, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, float]:
        assert isinstance(self, forest.Forest)
        rows, schema = self.rows_of(X, y, sample_weight, like=model), model.schema
        estimates = self.out_of_bag(model, rows)
        scored = rows.used[~np.isnan(estimates[rows.used, 0])]
        if n_unscored := len(rows.used) - len(scored):
            message = f"{n_unscored} rows are in every tree's sample, so they have no OOB score."
            warnings.warn(f"{message} Raise n_estimators.", UserWarning, stacklevel=3)
        default = metrics.accuracy_score if schema.is_classification else metrics.r2_score
        metric, truth = self.oob_score if callable(self.oob_score) else default, rows.y[scored]
        predicted = model.predictions(estimates[scored])
        if schema.is_classification:
            truth = model.labels_at(truth)
        if len(schema.targets) > 1 and metric is metrics.accuracy_score:
            score = float((truth == predicted).all(axis=1).mean())  # The metric takes only two classes.
        else:
            score = float(metric(truth.reshape(predicted.shape), predicted)) if len(scored) else np.nan
        if not schema.is_classification:
            return model.predictions(estimates), score
        return estimates if len(schema.targets) == 1 else by_output(schema, estimates).swapaxes(1, 2), score

    @property
    def oob_score_(self) -> float:
        """The accuracy or R² of each row's prediction by the trees that did not draw it."""
        if "oob_score" not in self._model.notes:
            raise AttributeError("oob_score_ exists only after fitting with oob_score=True.")
        return float(self._model.notes["oob_score"])

    @cached_property
    def estimators_(self) -> list[Any]:
        return [self.member(index) for index in range(len(self._model.trees))]

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Any:
        return self.estimators_[index]


@with_parameters
class RandomForestClassifier(Classifier, _Forest, forest.ForestClassification):
    """scikit-learn's random forest classifier, with its parameters and defaults."""


@with_parameters
class RandomForestRegressor(Regressor, _Forest, forest.ForestRegression):
    """scikit-learn's random forest regressor, with its parameters and defaults."""


class _Boosted(_Ensemble):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Validation rows serve early stopping, which `n_iter_no_change` turns on."""
        return self._adopt(self._learn(X, y, sample_weight, X_val=X_val, y_val=y_val))

    @property
    def _baseline(self) -> np.ndarray:
        assert self._model.baseline is not None
        return self._model.baseline

    @property
    def n_estimators_(self) -> int:
        """The number of rounds, after any early stop."""
        return len(self._model.trees) // len(self._baseline)

    @cached_property
    def estimators_(self) -> np.ndarray:
        """(rounds, scores)."""
        members = np.empty(len(self._model.trees), object)
        members[:] = [self.member(index) for index in range(len(members))]
        return members.reshape(self.n_estimators_, -1)

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        batch, n_scores = Batch.of(self._model.encode(X).matrix()), len(self._baseline)
        scores = np.tile(self._baseline, (batch.n_rows, 1))
        for index, (tree, answers) in enumerate(zip(self._model.trees, self._model.answers, strict=True)):
            batch.add_answers(tree, answers, scores, index % n_scores)
            if (index + 1) % n_scores == 0:
                yield scores.copy()

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        return (self._model.predictions(self._model.link(scores)) for scores in self._staged_scores(X))


@with_parameters
class GradientBoostingClassifier(Classifier, _Boosted, boosting.BoostingClassification):
    """Newton boosting of shallow trees on the log loss."""

    def _as_decision(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of the second class or, with more classes, a score for each."""
        return self._as_decision(self._model.scores(X, self.n_jobs))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._as_decision, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        return map(self._model.link, self._staged_scores(X))


@with_parameters
class GradientBoostingRegressor(Regressor, _Boosted, boosting.BoostingRegression):
    """Boosting of shallow trees on the squared error."""
