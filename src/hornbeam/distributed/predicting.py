"""Lazy answers for a Dask collection, partition by partition. Any scheduler will do."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np

from hornbeam.data.inputs import find_columns
from hornbeam.data.table import Frame
from hornbeam.data.targets import conform_targets, sample_weights
from hornbeam.distributed.partitions import in_whole_rows, is_array, naming_partition, partitions_of
from hornbeam.model.model import Model

Answer = Callable[[Model, Any], np.ndarray]


def _answer_block(X: Any, model: Model, answer: Answer, empty: np.ndarray) -> np.ndarray:
    return answer(model, X) if X.shape[0] else empty


def _labelled(values: np.ndarray, index: Any, names: list[Any]) -> Any:
    import pandas as pd

    if values.ndim == 1:
        return pd.Series(values, index, values.dtype, names[0])
    return pd.DataFrame(values, index, names, values.dtype)


def _answer_frame(X: Any, model: Model, answer: Answer, empty: np.ndarray, names: list[Any]) -> Any:
    return _labelled(_answer_block(X, model, answer, empty), X.index, names)


def _lazily(model: Model, X: Any, answer: Answer, names: list[Any]) -> Any:
    """An array for an array; for a data frame, a series or data frame with its index."""
    X, schema, shared = in_whole_rows(X), model.schema, dask.delayed(model, traverse=False)
    empty = answer(model, Frame.of_row(schema.columns, np.full(len(schema.columns), np.nan)))[:0]
    if is_array(X):
        model.encode(np.empty((0, X.shape[1])))
        work = partial(_answer_block, answer=answer, empty=empty)
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
        return X.map_blocks(work, shared, meta=empty, dtype=empty.dtype, **shape)
    if schema.named and any(isinstance(label, str) for label in X.columns):
        find_columns(schema.names, list(map(str, X.columns)))
    work = partial(_answer_frame, answer=answer, empty=empty, names=names)
    return X.map_partitions(work, shared, meta=_labelled(empty, X._meta.index, names), enforce_metadata=False)


def _predict(model: Model, X: Any) -> np.ndarray:
    return model.predict(X, 1)


def _estimate(part: slice, model: Model, X: Any) -> np.ndarray:
    return model.estimates(X, 1)[:, part]


def _find_leaves(model: Model, X: Any) -> np.ndarray:
    found = model.leaves(X, 1)
    return found if model.is_ensemble else found[:, 0]


def predictions(model: Model, X: Any) -> Any:
    targets = model.schema.targets
    return _lazily(model, X, _predict, [target.name for target in targets] if targets[1:] else ["prediction"])


def probabilities(model: Model, X: Any) -> list[Any]:
    """A collection for each target."""
    pairs = zip(model.schema.targets, model.schema.target_slices, strict=True)
    return [_lazily(model, X, partial(_estimate, part), target.labels.tolist()) for target, part in pairs]


def leaves(model: Model, X: Any) -> Any:
    return _lazily(model, X, _find_leaves, list(range(len(model.trees))) if model.is_ensemble else ["leaf"])


def _score_sums(model: Model, index: int, X: Any, y: Any, sample_weight: Any) -> np.ndarray | None:
    """For each target: the weight, the summed loss, and y's mean and sum of squares about it."""
    if X.shape[0] == len(y) == 0:
        return None
    with naming_partition(index):
        estimates = model.estimates(X, 1)
        truth = conform_targets(y, len(estimates), model.schema.targets)
        weights = sample_weights(sample_weight, len(truth), is_part=True)
    weights = np.ones(len(truth)) if weights is None else weights
    if not weights.any():
        return None
    if model.schema.is_classification:
        losses = (model.decisions(estimates) != truth).any(axis=1, keepdims=True)
    else:
        losses = (estimates - truth) ** 2
    mean = truth[0] + np.average(truth - truth[0], axis=0, weights=weights)
    return np.array(np.broadcast_arrays(weights.sum(), weights @ losses, mean, weights @ (truth - mean) ** 2))


def score(model: Model, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Accuracy or R², as scikit-learn defines them."""
    shared, partitions = dask.delayed(model, traverse=False), enumerate(partitions_of(X, y, sample_weight))
    found = dask.compute(*(dask.delayed(_score_sums)(shared, index, *parts) for index, parts in partitions))
    if all(sums is None for sums in found):
        raise ValueError("X has no rows with a weight above zero, so there is nothing to score.")
    weights, losses, means, squares = np.stack([sums for sums in found if sums is not None], axis=1)
    loss = losses.sum(axis=0)
    if model.schema.is_classification:
        return float(1 - loss[0] / weights[:, 0].sum())
    mean = means[0] + np.average(means - means[0], axis=0, weights=weights)
    spread = (squares + weights * (means - mean) ** 2).sum(axis=0)
    return float(np.mean(1 - np.divide(loss, spread, out=np.sign(loss), where=spread > 0)))
