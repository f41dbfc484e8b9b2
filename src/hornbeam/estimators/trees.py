"""The single-tree estimators."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.describing import with_parameters
from hornbeam.estimators.one_tree import OneTree
from hornbeam.learning.learners import classic, plain
from hornbeam.learning.parameters import feature_count


class _DropIn(OneTree):
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. X is an array, a sparse matrix or a table, which may hold text and gaps."""
        return self._adopt(self._learn(X, y, sample_weight))

    @property
    def max_features_(self) -> int:
        return feature_count(self._model.parameters.get("max_features"), self.n_features_in_)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which each link is cut, and the leaves' total `impurities` after it."""
        grown = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).model_.tree
        alphas, _, impurities = plain.links_by_mean_impurity(grown).path
        return Bunch(ccp_alphas=alphas, impurities=impurities)


@with_parameters
class DecisionTreeClassifier(Classifier, _DropIn, plain.PlainClassification):
    """scikit-learn's classification tree, with its parameters and defaults."""


@with_parameters
class DecisionTreeRegressor(Regressor, _DropIn, plain.PlainRegression):
    """scikit-learn's regression tree, with its parameters and defaults."""


class _Classic(OneTree):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Grow and prune the tree. X is an array, a sparse matrix or a table, which may hold text and gaps.

        `X_val` and `y_val` serve `pruning="reduced-error"` and `min_validation_gain`.
        """
        return self._adopt(self._learn(X, y, sample_weight, X_val=X_val, y_val=y_val))

    @property
    def alpha_(self) -> float | None:
        """The α that the tree is pruned at, if it is pruned by cost-complexity."""
        return self._model.notes.get("alpha")

    @property
    def shrinkage_(self) -> float:
        """The strength of shrinkage that was used."""
        return self._model.shrinkage


@with_parameters
class ID3Classifier(Classifier, _Classic, classic.ID3):
    """Quinlan's ID3: the greatest information gain, a branch for each level, and no pruning unless asked."""


@with_parameters
class C45Classifier(Classifier, _Classic, classic.C45):
    """Quinlan's C4.5, as Weka's J48 runs it: gain ratio, shared-out gaps and error-based pruning."""


@with_parameters
class CARTClassifier(Classifier, _Classic, classic.CARTClassification):
    """The recommended classifier: Breiman's CART, sized and smoothed by built-in cross-validation."""


@with_parameters
class CARTRegressor(Regressor, _Classic, classic.CARTRegression):
    """The recommended regressor: Breiman's CART, sized and smoothed by built-in cross-validation."""
