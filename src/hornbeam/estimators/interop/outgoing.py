"""A model as a real scikit-learn tree or forest, where one can give the same answers."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
import sklearn.ensemble
import sklearn.tree

from hornbeam.estimators.interop.native import blank_nodes, narrowed, native_tree
from hornbeam.estimators.tree_arrays import TreeArrays
from hornbeam.exports.conditions import level_type
from hornbeam.model.model import TIE, Model

_CRITERIA = ("gini", "entropy", "squared_error", "absolute_error", "poisson")


def to_sklearn(model: Model) -> Any:
    _check_expressible(model)
    kind = "Classifier" if model.schema.is_classification else "Regressor"
    if not model.is_ensemble:
        return _fitted_tree(model, kind)
    forest = _described(getattr(sklearn.ensemble, "RandomForest" + kind), model)
    forest.estimators_ = [_fitted_tree(model.member(index), kind, True) for index in range(len(model.trees))]
    forest.n_estimators, forest.estimator_ = len(model.trees), forest.estimator
    return forest


def _refuse(reason: str, remedy: str = "Export it to SQL, Python or ONNX.") -> NoReturn:
    raise ValueError(f"No scikit-learn tree is equivalent to this model: {reason}. {remedy}")


def _check_expressible(model: Model) -> None:
    if model.baseline is not None:
        _refuse("it is boosted")
    for tree in model.trees:
        if tree.n_children.max() > 2:
            _refuse(f"it has a split with {tree.n_children.max()} branches", "Fit a CART tree.")
        if tree.blends:
            _refuse("it blends rows with missing values over all branches", "Fit a CART tree.")
        if len(tree.surrogates):
            _refuse("it has surrogate splits", "Fit it with missing='learned'.")
    for column in model.schema.columns:
        if column.kind != "number" and not (
            level_type(column) == "boolean" and column.levels == (False, True)
        ):
            what = "is a category" if column.is_category else f"holds {column.kind}s"
            _refuse(f"column {column.name!r} {what}", "Encode it as numbers and fit again.")
    orders = [target.tie_order for target in model.schema.targets]
    if model.is_ensemble and any(list(order) != sorted(order) for order in orders):
        _refuse(
            "it settles ties by the classes' declared order", "Declare them in sorted order and fit again."
        )


def _described(kind: type, model: Model) -> Any:
    """An estimator with every fitted attribute but its trees."""
    schema = model.schema
    estimator = kind(**({"criterion": model.criterion} if model.criterion in _CRITERIA else {}))
    estimator.n_features_in_, estimator.n_outputs_ = len(schema.columns), len(schema.targets)
    estimator.is_categorical_ = None
    if schema.named:
        estimator.feature_names_in_ = np.array(schema.names, object)
    if schema.is_classification:
        classes = [target.labels.copy() for target in schema.targets]
        estimator.classes_ = classes[0] if len(classes) == 1 else classes
        estimator.n_classes_ = len(classes[0]) if len(classes) == 1 else np.array(list(map(len, classes)))
    return estimator


def _fitted_tree(model: Model, kind: str, is_member: bool = False) -> Any:
    arrays, nodes = TreeArrays(model), blank_nodes(model.tree.n_nodes)
    nodes["left_child"], nodes["right_child"] = arrays.children_left, arrays.children_right
    for name in ("feature", "impurity", "n_node_samples", "weighted_n_node_samples", "missing_go_to_left"):
        nodes[name] = getattr(arrays, name)
    nodes["threshold"] = _thresholds(model, arrays.threshold)
    if "split_kind" in (nodes.dtype.names or ()):
        nodes["split_kind"] = np.where(model.tree.is_leaf, -1, 0)
    values = arrays.value if is_member or kind == "Regressor" else _with_ties_settled(model, arrays.value)
    estimator = _described(getattr(sklearn.tree, "DecisionTree" + kind), model)
    estimator.tree_ = native_tree(nodes, values, arrays.n_features, arrays.n_classes, arrays.max_depth)
    estimator.max_features_ = arrays.n_features
    if is_member:  # A forest hands its trees a plain array.
        vars(estimator).pop("feature_names_in_", None)
    return estimator


def _thresholds(model: Model, thresholds: np.ndarray) -> np.ndarray:
    """Thresholds that part the training rows as before, once scikit-learn has narrowed them to float32."""
    questions = model.tree.questions
    is_cut = np.isfinite(questions.threshold)
    lower, upper, near = narrowed(questions.lower), narrowed(questions.upper), narrowed(thresholds)
    for node in np.flatnonzero(is_cut & (lower == upper))[:1].tolist():
        _refuse(
            f"node {node} parts {questions.lower.item(node)!r} from {questions.upper.item(node)!r} in column "
            f"{model.schema.names[questions.column[node]]!r}, and scikit-learn narrows both to one float32",
            "Shift, scale or round the column, and fit again.",
        )
    # Data held as float32 needs no change. Float64 data at the threshold must still go left when rounded up.
    is_single = (lower == questions.lower) & (upper == questions.upper)
    with np.errstate(over="ignore"):
        raised = np.minimum(np.maximum(thresholds, near), np.nextafter(upper, np.float32(-np.inf)))
    return np.where(is_cut & ~is_single, raised, thresholds)


def _with_ties_settled(model: Model, values: np.ndarray) -> np.ndarray:
    """scikit-learn predicts the first greatest fraction, so lift the model's choice just above its equals."""
    values, nodes = values.copy(), np.arange(len(values))
    for output, chosen in enumerate(model.decisions(model.answers[0]).T):
        shares = values[:, output]
        best = shares.max(axis=1)
        is_tied = shares[nodes, chosen] >= best - TIE
        if not is_tied[model.tree.is_leaf].all():
            _refuse("its costs make a leaf predict a class that is not the likeliest")
        beaten = is_tied & (shares.argmax(axis=1) != chosen)
        shares[nodes[beaten], chosen[beaten]] = np.nextafter(best[beaten], np.inf)
    return values
