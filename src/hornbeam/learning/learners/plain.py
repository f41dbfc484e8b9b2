"""scikit-learn's decision tree, as settings of the grower."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.learners.base import Extras, Learner
from hornbeam.learning.monotonic import directions_of, within_bounds
from hornbeam.learning.parameters import Rule, feature_count, seed_of, words
from hornbeam.learning.pruning.cost_complexity import WeakestLinks
from hornbeam.learning.rows import Rows
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

CLASS_CRITERIA = (words("gini", "entropy", "log_loss"),)
NUMBER_CRITERIA = (words("squared_error", "absolute_error", "poisson", "friedman_mse"),)


def links_by_mean_impurity(tree: Tree) -> WeakestLinks:
    """scikit-learn's α is per unit of the root's weight."""
    return WeakestLinks(tree, tree.impurity * (tree.weight / tree.weight[0]))


@dataclass(kw_only=True, eq=False, repr=False)
class PlainSettings(Learner):
    """The parameters that scikit-learn's trees and forests share."""

    takes_many_targets: ClassVar[bool] = True

    criterion: str = "gini"
    min_weight_fraction_leaf: float = 0.0
    max_features: Any = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None

    def growth(self, rows: Rows) -> Growth:
        n_columns = len(rows.schema.columns)
        max_features = feature_count(self.max_features, n_columns)
        return Growth(
            # Friedman's score ranks splits as squared error does.
            "squared_error" if self.criterion == "friedman_mse" else self.criterion,
            min_impurity_decrease=self.min_impurity_decrease,
            max_features=max_features if max_features < n_columns else None,
            draws_cuts=getattr(self, "splitter", "best") == "random",
            monotonic=directions_of(self.monotonic_cst, rows.schema),
            **self.size_limits(rows),
        )

    def finished(self, tree: Tree, growth: Growth) -> Tree:
        if growth.monotonic is not None:
            tree = within_bounds(tree, growth.monotonic, self.classifies)
        return links_by_mean_impurity(tree).pruned(self.ccp_alpha) if self.ccp_alpha else tree


@dataclass(kw_only=True, eq=False, repr=False)
class PlainTree(PlainSettings):
    splitter: str = "best"

    def learn_from(self, rows: Rows, extras: Extras) -> Model:
        growth = self.growth(rows)
        seed = seed_of(self.random_state) if growth.draws_cuts or growth.max_features else 0
        tree = self.finished(rows.grow(growth, seed, last_use=True), growth)
        return self.model_of(rows, [tree], growth.criterion)


@dataclass(kw_only=True, eq=False, repr=False)
class PlainClassification(PlainTree):
    estimator: ClassVar[str] = "DecisionTreeClassifier"
    classifies: ClassVar[bool] = True
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {"criterion": CLASS_CRITERIA}

    class_weight: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class PlainRegression(PlainTree):
    estimator: ClassVar[str] = "DecisionTreeRegressor"
    classifies: ClassVar[bool] = False
    own_rules: ClassVar[Mapping[str, tuple[Rule, ...]]] = {"criterion": NUMBER_CRITERIA}

    criterion: str = "squared_error"
