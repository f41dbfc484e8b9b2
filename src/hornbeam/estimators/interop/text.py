"""A tree in the layout of `sklearn.tree.export_text`."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hornbeam.data.schema import Column
from hornbeam.estimators.interop.incoming import model_from_sklearn
from hornbeam.exports.conditions import threshold_note
from hornbeam.model.model import Model
from hornbeam.model.splits import Cut, Split, split_at


def export_text(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """The rules of a fitted tree, with scikit-learn's arguments and layout.

    It also takes categories, dates and multiway splits. A threshold gets more than `decimals` places where
    fewer would carry it across a training value.
    """
    depth_shown = 2**31 if max_depth is None else max_depth
    for name, value, least in (
        ("max_depth", depth_shown, 0),
        ("spacing", spacing, 1),
        ("decimals", decimals, 0),
    ):
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, but is {value!r}.")
    check_is_fitted(decision_tree)
    if not hasattr(decision_tree, "model_") and getattr(decision_tree, "is_categorical_", None) is None:
        import sklearn.tree

        options = {"feature_names": feature_names, "class_names": class_names, "show_weights": show_weights}
        return sklearn.tree.export_text(
            decision_tree, max_depth=depth_shown, spacing=spacing, decimals=decimals, **options
        )
    model = model_from_sklearn(decision_tree)
    tree, names = model.tree, _column_names(model, feature_names)
    labels = _labels(model, class_names)
    lines: list[str] = []
    pending: list[tuple[int, str]] = [(0, "")]
    while pending:
        node, heading = pending.pop()
        lines += [heading] * bool(heading)
        depth, split = tree.depth.item(node), split_at(tree, node)
        indent = ("|" + " " * spacing) * depth + "|" + "-" * spacing
        if split is None:
            lines.append(f"{indent} {_leaf(model, node, labels, decimals, show_weights)}")
        elif depth > depth_shown:
            lines.append(
                f"{indent} truncated branch of depth {tree.depth[node : tree.end[node]].max() - depth + 1}"
            )
        else:
            column = split.question.column
            tests = _tests(split, model.schema.columns[column], decimals)
            pending += reversed(
                [
                    (child, f"{indent} {names[column]} {test}")
                    for child, test in zip(split.children, tests, strict=True)
                ]
            )
    return "\n".join(lines) + "\n"


def _column_names(model: Model, given: Sequence[str] | None) -> Sequence[str]:
    schema = model.schema
    if given is None:
        return schema.names if schema.named else [f"feature_{index}" for index in range(len(schema.columns))]
    if len(given) != len(schema.columns):
        raise ValueError(f"feature_names must contain {len(schema.columns)} elements, got {len(given)}.")
    return list(given)


def _labels(model: Model, class_names: Sequence[str] | None) -> list[Any]:
    """What each node predicts."""
    if class_names is None or not model.schema.is_classification:
        return model.node_predictions.tolist()
    if len(model.schema.targets) > 1 or len(class_names) != model.schema.width:
        raise ValueError(
            f"class_names must name each class of one target. It has {len(class_names)} items, and the "
            f"tree was fitted with {model.schema.width} classes."
        )
    return np.asarray(class_names, object)[model.decisions(model.answers[0])[:, 0]].tolist()


def _leaf(model: Model, node: int, labels: list[Any], decimals: int, show_weights: bool) -> str:
    def listed(numbers: np.ndarray) -> str:
        return f"[{', '.join(f'{number:.{decimals}f}' for number in numbers)}]"

    if not model.schema.is_classification:
        return f"value: {listed(model.answers[0][node])}"
    return f"weights: {listed(model.tree.value[node])} " * show_weights + f"class: {labels[node]}"


def _tests(split: Split, column: Column, decimals: int) -> list[str]:
    question = split.question
    if isinstance(question, Cut):
        if question.threshold == np.inf:
            return ["is not missing", "is missing"]
        cut = threshold_note(question.threshold, column) or _rounded(question, decimals)
        return [f"<= {cut}", f">  {cut}"]
    tests = []
    for branch, codes in enumerate(question.groups):
        if negated := branch == question.others:
            codes = tuple(sorted(code for group in question.groups if group is not codes for code in group))
        levels = ", ".join(str(column.levels[code]) for code in codes)
        if len(codes) == 1:
            tests.append(f"{'!=' if negated else '='} {levels}")
        else:
            tests.append(f"{'not ' * negated}in {{{levels}}}" if codes else f"is {'not ' * negated}missing")
    return tests


def _rounded(cut: Cut, decimals: int) -> str:
    texts = (f"{cut.threshold:.{places}f}" for places in range(decimals, decimals + 18))
    return next((text for text in texts if cut.lower <= float(text) < cut.upper), repr(cut.threshold))
