"""Targets and sample weights, checked and encoded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from hornbeam.data.conforming import conform_vector
from hornbeam.data.inputs import as_numbers, column_labels, to_table, vectors_of
from hornbeam.data.schema import Column, Target
from hornbeam.data.table import UNSEEN, Frame
from hornbeam.data.vectors import Vector, library_of, to_vector
from hornbeam.system import limits

_GREATEST_TOTAL = 1e308


def _target_vectors(y: Any, n_rows: int | None) -> list[Vector]:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if hasattr(y, "tocsr"):
        raise TypeError("y is sparse, but dense data is required. Convert it with toarray().")
    if isinstance(y, Frame) or column_labels(y) is not None:
        vectors = vectors_of(to_table(y))
    elif library_of(y):
        name = getattr(y, "name", None)
        vectors = [to_vector(name if isinstance(name, str) and name else "y", y)]
    else:
        array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if array.ndim not in (1, 2) or array.shape[1:] == (0,):
            raise ValueError(
                f"y must have a value or a row of values for each row, but has shape {array.shape}."
            )
        columns = [array] if array.ndim == 1 else array.T
        vectors = [to_vector("y" if len(columns) == 1 else f"y{i}", v) for i, v in enumerate(columns)]
    n_rows = len(vectors[0][1]) if n_rows is None else n_rows
    if len(vectors[0][1]) != n_rows:
        raise ValueError(f"Number of labels={len(vectors[0][1])} does not match number of samples={n_rows}.")
    for column, array in vectors:
        gaps = array < 0 if column.is_category else np.isnan(array) if array.dtype.kind == "f" else None
        if gaps is not None and gaps.any():
            raise ValueError(
                f"Input y contains NaN: {np.count_nonzero(gaps):,} of {n_rows:,} values of {column.name!r} "
                f"are missing, the first in row {gaps.argmax()}. Leave those rows out."
            )
        if column.kind not in ("number", "category"):
            raise ValueError(
                f"The target {column.name!r} holds {column.kind}s. Convert it to numbers or text."
            )
        if array.dtype.kind == "f" and np.isinf(array).any():
            row = np.isinf(array).argmax()
            raise ValueError(
                f"Input y contains infinity, in row {row} of {column.name!r}. Leave such rows out."
            )
    return vectors


def _distinct_numbers(column: Column, array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = array.min().item(), array.max().item()
    if array.dtype.kind in "iu" and high - low < 1 << 16 and high < 2**63:
        offsets = np.subtract(array, low, dtype=np.int64)
        occurs = np.bincount(offsets) > 0
        classes = (occurs.nonzero()[0] + low).astype(array.dtype)
        return classes, offsets if occurs.all() else (np.cumsum(occurs) - 1)[offsets]
    classes = np.unique(array)
    if (classes != np.floor(classes)).any():
        raise ValueError(
            f"Unknown label type: continuous. {column.name!r} holds fractions, which a classifier cannot "
            "predict. Use a regressor, or turn the values into labels."
        )
    return classes.astype(np.int64) if column.whole and array.dtype.kind == "f" else classes, np.searchsorted(
        classes, array
    )


def _class_target(vector: Vector, text_dtype: Any) -> tuple[Target, np.ndarray]:
    column, array = vector
    if column.is_category:
        used = np.flatnonzero(np.bincount(array))
        labels = [column.levels[code] for code in used.tolist()]
        n_text = sum(isinstance(label, str) for label in labels)
        if 0 < n_text < len(labels):
            raise ValueError(
                f"Unknown label type: {column.name!r} mixes text and numbers. Use one or the other."
            )
        declared = np.array(labels, dtype=text_dtype if n_text else None)
        classes, tie_order = np.unique(declared, return_inverse=True)
        positions = np.zeros(len(column.levels), np.int32)
        positions[used] = tie_order
        codes, n_declared = positions.take(array), len(column.levels)
    else:
        classes, codes = _distinct_numbers(column, array)
        tie_order, n_declared = np.arange(len(classes)), len(classes)
    limits.CLASSES.check(len(classes), f"The target {column.name!r}")
    return Target(column.name, classes, tuple(tie_order.tolist()), n_declared, column.spelling), codes


def _numbers(vector: Vector) -> np.ndarray:
    return as_numbers(vector, "Use a classifier for labels.")[1] if vector[0].is_category else vector[1]


def _side_by_side(arrays: list[np.ndarray], dtype: Any) -> np.ndarray:
    joined = arrays[0][:, None] if len(arrays) == 1 else np.column_stack(arrays)
    return np.ascontiguousarray(joined, dtype)


def training_targets(y: Any, n_rows: int, classify: bool) -> tuple[tuple[Target, ...], np.ndarray]:
    """The targets, and a (rows, targets) array: int32 positions of classes, or float64 values."""
    vectors = _target_vectors(y, n_rows)
    if not classify:
        targets = tuple(Target(column.name, spelling=column.spelling) for column, _ in vectors)
        return targets, _side_by_side([_numbers(vector) for vector in vectors], np.float64)
    # Text labels keep the dtype that NumPy gives them.
    is_text = isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.dtype.kind == "U")
    encoded = [_class_target(vector, str if is_text else object) for vector in vectors]
    return tuple(target for target, _ in encoded), _side_by_side([codes for _, codes in encoded], np.int32)


def conform_targets(y: Any, n_rows: int | None, targets: tuple[Target, ...]) -> np.ndarray:
    """Targets of new rows, encoded as in training. A class that the model never saw is UNSEEN."""
    vectors = _target_vectors(y, n_rows)
    if len(vectors) != len(targets):
        raise ValueError(f"y has {len(vectors)} columns, but the model was fitted with {len(targets)}.")
    if targets[0].classes is None:
        return _side_by_side([_numbers(vector) for vector in vectors], np.float64)
    wanted = [Column(target.name, "category", tuple(target.labels.tolist())) for target in targets]
    codes = _side_by_side(list(map(conform_vector, vectors, wanted)), np.int32)
    return np.maximum(codes, UNSEEN)


def sample_weights(sample_weight: Any, n_rows: int, is_part: bool = False) -> np.ndarray | None:
    """Part of a table may have no weight at all."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}: give one for each row."
        )
    for fault, rows in (("NaN or infinite", ~np.isfinite(weights)), ("negative", weights < 0)):
        if rows.any():
            raise ValueError(
                f"sample_weight is {fault} in {np.count_nonzero(rows):,} rows, the first being row "
                f"{rows.argmax()}. Weights must be finite and at least 0."
            )
    if weights.max(initial=0) > 1e290 and (weights / _GREATEST_TOTAL).sum() > 1:
        raise ValueError(
            f"The values of sample_weight add up to more than {_GREATEST_TOTAL}. Scale them down."
        )
    if not (is_part or weights.any()):
        raise ValueError("Every sample_weight is zero. At least one weight must be a non-zero number.")
    return weights


def apply_class_weight(
    class_weight: Any, targets: tuple[Target, ...], y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced_subsample"):
        return weights
    totals = [np.bincount(codes, weights, target.width) for target, codes in zip(targets, y.T, strict=True)]
    combined = scaled_by_class(class_weight_factors(class_weight, targets, totals), y, weights)
    if not combined.any():
        raise ValueError("class_weight gives every row a weight of zero. Give some class a weight above 0.")
    return combined


def scaled_by_class(factors: list[np.ndarray], y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    combined = np.ones(len(y)) if weights is None else weights.astype(np.float64)
    for target_factors, codes in zip(factors, y.T, strict=True):
        combined *= target_factors[codes]
    return combined


def class_weight_factors(
    class_weight: Any, targets: tuple[Target, ...], totals: list[np.ndarray]
) -> list[np.ndarray]:
    per_target = class_weight if isinstance(class_weight, list) else [class_weight]
    if isinstance(class_weight, str):
        per_target *= len(targets)
    if len(per_target) != len(targets):
        raise ValueError(
            "For multi-output, number of elements in class_weight should match number of outputs: "
            f"give a list of {len(targets)} dicts."
        )
    return list(map(class_factors, per_target, targets, totals))


def class_factors(given: Any, target: Target, totals: np.ndarray) -> np.ndarray:
    """Each class's weight, from "balanced" or a mapping; `totals` is the sample weight in each class."""
    if not isinstance(given, Mapping):
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    labels = target.labels.tolist()
    strangers = [label for label in given if label not in labels]
    if strangers and not all(label in given for label in labels):
        raise ValueError(f"class_weight names {strangers[0]!r}, but the classes are {labels[:20]}.")
    factors = np.array([given.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must hold finite weights of at least 0, but is {given!r}.")
    return factors
