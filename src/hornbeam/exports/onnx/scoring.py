"""The whole graph: find leaves, add up their answers, and decide."""

from __future__ import annotations

import json
from functools import reduce

import numpy as np
import onnx

from hornbeam.exports.conditions import used_columns
from hornbeam.exports.onnx.branches import Cells, leaf_shares
from hornbeam.exports.onnx.ensemble import leaf_sums
from hornbeam.exports.onnx.graph import DOUBLE, INT64, Graph
from hornbeam.exports.onnx.inputs import encoded_matrix, input_names
from hornbeam.model.model import TIE, Model


def build(model: Model) -> onnx.ModelProto:
    schema, used = model.schema, used_columns(model)
    graph = Graph(input_names(schema))
    cells = Cells(graph, schema, encoded_matrix(graph, schema, used), {at: i for i, at in enumerate(used)})
    estimates, leaf = (_ensemble(cells, model), None) if model.is_ensemble else _one_tree(cells, model)
    metadata = {"columns": json.dumps(schema.names)}
    if schema.is_classification:
        predictions, element = _decided(graph, model, estimates)
        metadata["classes"] = json.dumps([target.labels.tolist() for target in schema.targets])
    else:
        predictions, element = estimates, DOUBLE
    if len(schema.targets) == 1:
        graph.output("prediction", graph.columns(predictions, 0), element)
    else:
        graph.output("prediction", predictions, element, len(schema.targets))
    if schema.is_classification:
        graph.output("probabilities", estimates, DOUBLE, schema.width)
    if leaf is not None:
        graph.output("leaf", leaf, INT64)
    return graph.finish(model.estimator, metadata)


def _leaf_ranks(cells: Cells, model: Model) -> list[str]:
    """For each tree, the position of each row's leaf among the tree's leaves."""
    ranks = [np.cumsum(tree.is_leaf) - 1.0 for tree in model.trees]
    found = cells.graph.op("Cast", leaf_sums(cells, model.trees, ranks, len(ranks)), to=INT64)
    return [cells.graph.columns(found, index) for index in range(len(ranks))]


def _one_tree(cells: Cells, model: Model) -> tuple[str, str]:
    op, tree = cells.graph.op, model.tree
    answers = model.answers[0][tree.is_leaf]
    if tree.blends:
        shares = leaf_shares(cells, tree)
        estimates = op("MatMul", shares, answers)
        rank = op("ArgMax", op("Round", op("Mul", shares, 1e12)), axis=1, keepdims=0)
    else:
        [rank] = _leaf_ranks(cells, model)
        estimates = op("Gather", answers, rank)
    return estimates, op("Gather", np.flatnonzero(tree.is_leaf).astype(np.int64), rank)


def _ensemble(cells: Cells, model: Model) -> str:
    if any(tree.blends for tree in model.trees):
        raise ValueError("ONNX cannot express an ensemble whose trees blend gaps. Export it to Python.")
    op = cells.graph.op
    if model.answers[0].shape[1] == 1:
        n_scores = 1 if model.baseline is None else len(model.baseline)
        scores = leaf_sums(cells, model.trees, model.answers, n_scores)
    else:  # A leaf of the operator holds only one number.
        parts = zip(model.trees, model.answers, _leaf_ranks(cells, model), strict=True)
        found = (op("Gather", answers[tree.is_leaf], rank) for tree, answers, rank in parts)
        scores = reduce(lambda total, answer: op("Add", total, answer), found)
    if model.baseline is None:
        return op("Div", scores, float(len(model.trees)))
    scores = op("Add", scores, model.baseline)
    if not model.schema.is_classification:
        return scores
    if len(model.baseline) < model.schema.width:
        scores = op("Pad", scores, np.array([0, 1, 0, 0], np.int64))
    return op("Softmax", scores, axis=1)


def _label_array(model: Model) -> np.ndarray:
    """The labels of all targets, side by side."""
    labels = [label for target in model.schema.targets for label in target.labels.tolist()]
    n_texts = sum(isinstance(label, str) for label in labels)
    if 0 < n_texts < len(labels):
        raise ValueError(
            "The targets mix text and numbers, which no ONNX tensor can hold. Make them all text."
        )
    return np.array(labels, object if n_texts else None)


def _decided(graph: Graph, model: Model, estimates: str) -> tuple[str, int]:
    """(rows, targets) of labels, and their ONNX type."""
    op, labels, predictions = graph.op, _label_array(model), []
    for target, part in zip(model.schema.targets, model.schema.target_slices, strict=True):
        order = list(target.tie_order)
        merits = graph.columns(estimates, np.add(order, part.start))
        if model.costs is not None:
            merits = op("MatMul", merits, (-model.costs / model.costs.max())[np.ix_(order, order)])
        bar = op("Sub", op("ReduceMax", merits, np.array([1], np.int64)), TIE)
        first = op("ArgMax", op("Cast", op("GreaterOrEqual", merits, bar), to=DOUBLE), axis=1)
        predictions.append(op("Gather", labels[part][order], first))
    return graph.beside(predictions), onnx.helper.np_dtype_to_tensor_dtype(labels.dtype)
