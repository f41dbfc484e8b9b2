"""The methods that only make sense for a single tree."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from hornbeam.estimators.base import Estimator
from hornbeam.estimators.tree_arrays import TreeArrays
from hornbeam.learning import editing, pruning

if TYPE_CHECKING:
    import pandas as pd


class OneTreeMethods(Estimator):
    """An ensemble has these too, so that calling one says to choose a member."""

    def _check_fits_target(self) -> None:
        from hornbeam.views.outcomes import check_fits_target

        check_fits_target(self._model)

    def get_depth(self) -> int:
        """The number of splits on the longest path."""
        return int(self._model.tree.depth.max())

    def get_n_leaves(self) -> int:
        """The number of leaves, counting any that no training row reached."""
        return self._model.tree.n_leaves

    def pruning_table(self) -> pd.DataFrame:
        """A row for each subtree of the weakest-link sequence, from the largest to the root alone."""
        import pandas as pd

        return pd.DataFrame(pruning.pruning_columns(self._model))

    def split_table(self, X: Any, y: Any, node: int = 0, sample_weight: Any = None) -> pd.DataFrame:
        """Each column's best split among the rows of X that reach `node`, with its scores."""
        import pandas as pd

        from hornbeam.learning.surveying import training_rows
        from hornbeam.views.working import split_columns

        self._check_fits_target()
        return pd.DataFrame(split_columns(self._model, training_rows(self._model, X, y, sample_weight), node))

    def prune(
        self,
        alpha: float | str | None = None,
        *,
        cp: float | None = None,
        n_leaves: int | None = None,
        confidence: float | None = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """A new model of another size, with no refit.

        `alpha` (a number, "cv" or "1se"), `cp` and `n_leaves` (at most) pick a row of `pruning_table()`.
        `confidence` prunes by C4.5's error estimate, and `X_val` with `y_val` by reduced error.
        """
        if y_val is not None:
            self._check_fits_target()
        return self._with(pruning.prune_model(self._model, alpha, cp, n_leaves, confidence, X_val, y_val))

    def collapse(self, node: int) -> Self:
        """A new model in which `node` is a leaf."""
        return self._with(editing.collapse(self._model, node))

    def set_split(
        self,
        node: int,
        column: str | int,
        split: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        grow: bool = False,
    ) -> Self:
        """A new model in which `node` asks about `column`, with every count made afresh from X and y.

        `split` is a threshold, the level or levels that go left, or None for the column's best split.
        The new branches are leaves or, with `grow`, grown and pruned as the model was.
        """
        self._check_fits_target()
        return self._with(editing.set_split(self._model, node, column, split, X, y, sample_weight, grow))


class OneTree(OneTreeMethods):
    @cached_property
    def tree_(self) -> TreeArrays:
        """The tree in scikit-learn's arrays."""
        return TreeArrays(self._model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "tree_"}

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows by nodes, with ones along each row's path."""
        return self.tree_.decision_path(X)
