"""A fitted scikit-learn tree or forest as a Hornbeam model with the same answers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from hornbeam.data.schema import Column, Schema, Target
from hornbeam.data.vectors import as_level, is_gap
from hornbeam.estimators.interop.native import blank_nodes, last_double_of, native_tree, single_at_most
from hornbeam.estimators.loading import wrap
from hornbeam.kernels.routing import NO_BRANCH
from hornbeam.learning.learners import LEARNERS
from hornbeam.model.model import TIE, Model, node_answers
from hornbeam.model.questions import Questions, run_starts
from hornbeam.model.tree import Tree

_CRITERIA = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def from_sklearn(estimator: Any) -> Any:
    """A fitted Hornbeam estimator that predicts as a scikit-learn tree, random forest or extra-trees does.

    scikit-learn narrows its input to float32. Each threshold is moved to the last float64 that it would
    send left, so the two agree on float64 input too. Nodes are renumbered in preorder.
    """
    return wrap(model_from_sklearn(estimator))


def model_from_sklearn(estimator: Any) -> Model:
    if isinstance(getattr(estimator, "model_", None), Model):
        return estimator.model_
    if isinstance(estimator, BaseDecisionTree):
        family = "DecisionTree"
    elif _is_forest(estimator):
        family = "RandomForest"
    else:
        raise TypeError(
            "from_sklearn takes a fitted scikit-learn decision tree, random forest or extra-trees, but got "
            f"{type(estimator).__name__}. From a pipeline or a search, pass the tree itself."
        )
    check_is_fitted(estimator)
    schema = _schema(estimator)
    members = [estimator] if family == "DecisionTree" else estimator.estimators_
    trees = tuple(_tree(member.tree_, schema, alone=family == "DecisionTree") for member in members)
    name = family + ("Classifier" if schema.is_classification else "Regressor")
    criterion = str(_CRITERIA.get(estimator.criterion, estimator.criterion))
    return Model(schema, trees, name, _parameters(estimator, name) | {"criterion": criterion}, criterion)


def _is_forest(estimator: Any) -> bool:
    from sklearn import ensemble

    kinds = ("RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor")
    return isinstance(estimator, tuple(getattr(ensemble, kind) for kind in kinds))


def _parameters(estimator: Any, name: str) -> dict[str, Any]:
    """Those that Hornbeam's estimator shares, except generators, which a model file cannot hold."""
    shared = LEARNERS[name].parameter_names()
    return {
        key: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        for key, value in estimator.get_params(deep=False).items()
        if key in shared and not isinstance(value, np.random.RandomState)
    }


def _schema(estimator: Any) -> Schema:
    given = getattr(estimator, "feature_names_in_", None)
    names = [f"x{position}" for position in range(estimator.n_features_in_)] if given is None else given
    columns = [Column(str(name)) for name in names]
    if (categorical := getattr(estimator, "is_categorical_", None)) is not None:
        # A forest's member has no encoder, and takes the codes themselves.
        encoder, counts = estimator._categorical_encoder, estimator._categorical_counts[categorical]
        found = map(range, counts) if encoder is None else encoder.categories_
        for position, values in zip(np.flatnonzero(categorical), found, strict=True):
            # None is a level to scikit-learn, and a gap to Hornbeam.
            if any(value is None for value in values):
                raise ValueError(
                    f"Column {names[position]!r} has None as a level, which is a gap to Hornbeam. "
                    "Replace it with NaN or with text, and fit again."
                )
            levels = tuple(as_level(value) for value in values if not is_gap(value))
            columns[position] = Column(columns[position].name, "category", levels)
    n_targets = estimator.n_outputs_
    targets = [Target("y" if n_targets == 1 else f"y{index}") for index in range(n_targets)]
    if is_classifier(estimator):
        classes = [estimator.classes_] if n_targets == 1 else estimator.classes_
        targets = [
            Target(target.name, np.array(labels), tuple(range(len(labels))), len(labels))
            for target, labels in zip(targets, classes, strict=True)
        ]
    return Schema(tuple(columns), tuple(targets), given is not None)


def _preorder(left: list[int], right: list[int]) -> list[int]:
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if left[node] >= 0:
            pending += [right[node], left[node]]
    return order


def _level_branches(node: np.ndarray, n_levels: int) -> np.ndarray:
    """Each level's branch, asked of a copy of the node, since the split may be a bit set or a hash."""
    stump = blank_nodes(3)
    stump[0] = node
    stump["left_child"], stump["right_child"], stump["feature"] = (1, -1, -1), (2, -1, -1), 0
    tree = native_tree(stump, np.zeros((3, 1, 1)), 1, np.ones(1), 1)
    return tree.apply(np.arange(n_levels, dtype=np.float32)[:, None]) - 1


def _questions(nodes: np.ndarray, schema: Schema) -> Questions:
    inner = nodes["left_child"] >= 0
    n_levels = (
        np.array([len(column.levels) for column in schema.columns])[np.maximum(nodes["feature"], 0)] * inner
    )
    is_cut = inner & (n_levels == 0)
    given = np.where(is_cut, nodes["threshold"], np.nan)
    last_left = single_at_most(given)
    threshold = last_double_of(last_left)
    # The training values are gone. None narrowed to a threshold that is itself a float32, so 0.8 can be
    # printed for 0.800000012; otherwise only numbers that part all float32 values alike can be.
    with np.errstate(over="ignore"):
        first_alike = np.nextafter(last_double_of(np.nextafter(last_left, np.float32(-np.inf))), np.inf)
    lower = np.where((last_left == given) & np.isfinite(given) & (given != 0), first_alike, last_left)
    listed = [_level_branches(nodes[node], n_levels[node]) for node in np.flatnonzero(n_levels)]
    nothing = [np.empty(0, np.int32)]
    return Questions(
        column=np.where(inner, nodes["feature"], -1).astype(np.int32),
        threshold=threshold,
        lower=lower,
        upper=np.nextafter(threshold, np.inf),
        others=np.where(is_cut, 1, NO_BRANCH).astype(np.int32),
        level_start=run_starts(n_levels),
        level_code=np.concatenate(nothing + [np.arange(len(branches)) for branches in listed]).astype(
            np.int32
        ),
        level_branch=np.concatenate(nothing + listed).astype(np.int32),
    )


def _tree(native: Any, schema: Schema, alone: bool) -> Tree:
    order = _preorder(native.children_left.tolist(), native.children_right.tolist())
    nodes = native.__getstate__()["nodes"][order]
    inner, gaps_left = nodes["left_child"] >= 0, nodes["missing_go_to_left"] != 0
    weight = nodes["weighted_n_node_samples"].copy()
    padded = native.value[order]
    answers = np.hstack([padded[:, index, : target.width] for index, target in enumerate(schema.targets)])
    value = answers
    if schema.is_classification:
        value = answers * weight[:, None]
        value = np.where(np.isclose(value, np.rint(value), rtol=1e-14, atol=0), np.rint(value), value)
    # Where it saw no gap, scikit-learn sends one to the larger child.
    larger_left = native.n_node_samples[nodes["left_child"]] > native.n_node_samples[nodes["right_child"]]
    tree = Tree(
        n_children=2 * inner.astype(np.int32),
        questions=_questions(nodes, schema),
        gap_branch=(inner & ~gaps_left).astype(np.int32),
        saw_gaps=inner & ((gaps_left != larger_left) | (nodes["threshold"] == np.inf)),
        n_rows=nodes["n_node_samples"].astype(np.float64),
        weight=weight,
        impurity=np.maximum(nodes["impurity"], 0),
        value=value,
    )
    if schema.is_classification and alone:
        answers = _untied(answers, schema)
    return (
        tree
        if np.array_equal(node_answers(tree, schema.is_classification), answers)
        else replace(tree, estimate=answers)
    )


def _untied(answers: np.ndarray, schema: Schema) -> np.ndarray:
    """scikit-learn lets rounding choose between classes. Widen such a lead until Hornbeam's rule sees it."""
    answers = answers.copy()
    for part in schema.target_slices:
        shares = answers[:, part]
        best = shares.argmax(axis=1)
        rivals = (shares >= shares.max(axis=1, keepdims=True) - TIE) & (
            np.arange(shares.shape[1]) < best[:, None]
        )
        shares -= rivals * (0.51 * TIE)
        shares[np.arange(len(shares)), best] += rivals.sum(axis=1) * (0.51 * TIE)
    return answers
