"""The methods that show a fitted estimator. Each imports its view, so that fitting never pays for one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

if TYPE_CHECKING:
    import pandas as pd

    from hornbeam.model.model import Model
    from hornbeam.system.writing import PathLike
    from hornbeam.views.explanation import Explanation
    from hornbeam.views.picture import Picture


class ViewMethods:
    """List this before `BaseEstimator` among the bases, or notebooks will show scikit-learn's diagram."""

    model_: Model

    def _model_to_view(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def to_text(self, *, max_depth: int | None = None, max_lines: int | None = None, node: int = 0) -> str:
        """The tree below `node` as an outline. Under a limit, the splits that matter most are kept."""
        from hornbeam.views.text import to_text

        return to_text(self._model_to_view(), max_depth=max_depth, max_lines=max_lines, node=node)

    def to_dict(self) -> Any:
        """The tree as the textbooks nest it: `{column: {branch: subtree or prediction}}`."""
        from hornbeam.views.text import to_dict

        return to_dict(self._model_to_view())

    def to_dot(
        self,
        *,
        max_leaves: int | None = None,
        max_depth: int | None = None,
        node: int = 0,
        highlight: Any = None,
        title: str | None = None,
    ) -> str:
        """Graphviz source for the whole tree. The options are those of `plot`."""
        from hornbeam.views.picture import to_dot

        model = self._model_to_view()
        return to_dot(
            model, max_leaves=max_leaves, max_depth=max_depth, node=node, highlight=highlight, title=title
        )

    def plot(
        self,
        path: PathLike | None = None,
        *,
        max_leaves: int | None = None,
        max_depth: int | None = None,
        node: int = 0,
        highlight: Any = None,
        title: str | None = None,
    ) -> Picture | None:
        """Draw the tree to an .svg, .png or .pdf file or, with no path, as a picture that notebooks show.

        A large tree is cut to a readable size, unless `max_leaves` or `max_depth` sets another. `node` is
        drawn at the top, and `highlight` is a row whose path is marked.
        """
        from hornbeam.views.picture import plot

        model = self._model_to_view()
        return plot(
            model,
            path,
            max_leaves=max_leaves,
            max_depth=max_depth,
            node=node,
            highlight=highlight,
            title=title,
        )

    def report(
        self,
        path: PathLike,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        title: str | None = None,
    ) -> None:
        """Write one offline HTML page about the model, with its scores on the rows `X` and `y`."""
        from hornbeam.views.report import write_report

        write_report(self._model_to_view(), path, X, y, sample_weight, title=title)

    def rules(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        rate_of: Any = None,
        max_levels: int | None = None,
    ) -> pd.DataFrame:
        """A row per leaf, counted on the training rows or, if they are given, on `X` and `y`.

        `rate` is the share of the leaf's predicted class, or of the class `rate_of`. `max_levels` is the
        longest list of levels that a rule spells out.
        """
        import pandas as pd

        from hornbeam.views.rules import rule_columns

        model = self._model_to_view()
        return pd.DataFrame(rule_columns(model, X, y, sample_weight, rate_of=rate_of, max_levels=max_levels))

    def explain(self, row: Any) -> Explanation:
        """Why a row (a mapping, a sequence or a table of one row) gets its answer. Print the result."""
        from hornbeam.views.reasons import explain

        return explain(self._model_to_view(), row)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        model = getattr(self, "model_", None)
        if model is None or model.is_ensemble or get_config()["display"] != "diagram":
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        from hornbeam.views.picture import draw

        return {"text/plain": repr(self), **draw(model)._repr_mimebundle_()}
