"""Dask collections as matching lists of partitions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import dask
import numpy as np

from hornbeam.data.vectors import library_of

Partition = tuple[Any, Any, Any]
"""X, y and the weights, as delayed values or futures."""


def is_array(collection: Any) -> bool:
    return hasattr(collection, "chunks") and not hasattr(collection, "divisions")


def in_whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must be a 2D table of rows and columns, but has {X.ndim} dimension(s).")
    return X.rechunk({1: -1}) if is_array(X) and X.numblocks[1] > 1 else X


def _blocks(collection: Any) -> list[Any]:
    # Optimised apart, X and y could be cut in different places, or shuffled twice into different orders.
    blocks = collection.to_delayed(optimize_graph=False)
    return blocks.ravel().tolist() if is_array(collection) else blocks


def _lengths(X: Any) -> tuple[int, ...]:
    if is_array(X) and not np.isnan(X.shape[0]):
        return X.chunks[0]
    return dask.compute(*map(dask.delayed(len), _blocks(X)))


def _cut_like(X: Any, values: Any, name: str) -> list[Any]:
    is_lazy = library_of(values) == "dask"
    if not is_lazy and (values is None or np.ndim(values) == 0):
        return [values] * X.npartitions
    if is_lazy and is_array(values) and values.ndim == 2:
        values = in_whole_rows(values)
    if is_lazy and not (is_array(values) and not np.isnan(values.shape[0])):
        if values.npartitions != X.npartitions:
            raise ValueError(
                f"X has {X.npartitions} partitions and {name} has {values.npartitions}. Take both from one "
                "data frame, or partition them alike."
            )
        return _blocks(values)
    lengths = _lengths(X)
    if len(values) != sum(lengths):
        raise ValueError(f"{name} has {len(values):,} rows, but X has {sum(lengths):,}.")
    if is_lazy and values.chunks[0] == lengths:
        return _blocks(values)
    parts = [getattr(values, "iloc", values)[a:b] for a, b in pairwise(np.cumsum([0, *lengths]).tolist())]
    if is_lazy:
        return [_blocks(part.rechunk(-1))[0] for part in parts]
    return [dask.delayed(part, traverse=False) for part in parts]


def partitions_of(X: Any, y: Any, sample_weight: Any) -> list[Partition]:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    X = in_whole_rows(X)
    others = _cut_like(X, y, "y"), _cut_like(X, sample_weight, "sample_weight")
    return list(zip(_blocks(X), *others, strict=True))


@contextmanager
def naming_partition(index: int) -> Iterator[None]:
    """Messages number the rows within their partition, so say which it is."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In partition {index}: {error}") from None
