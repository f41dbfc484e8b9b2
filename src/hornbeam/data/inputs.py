"""Whatever a user passes as X, as a `Table`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hornbeam.data.schema import Column, did_you_mean
from hornbeam.data.table import Dense, Frame, Sparse, Table
from hornbeam.data.vectors import Vector, as_category, library_of, to_vector
from hornbeam.system import limits


@lru_cache(maxsize=4)
def _unnamed_numbers(n_columns: int, whole: bool) -> tuple[Column, ...]:
    return tuple(Column(f"x{position}", whole=whole) for position in range(n_columns))


def frame_of(vectors: Sequence[Vector], named: bool) -> Frame:
    return Frame(tuple(column for column, _ in vectors), [array for _, array in vectors], named)


def column_labels(X: Any) -> list[Any] | None:
    """The column labels of a data frame or a mapping of columns; None for anything else."""
    if isinstance(X, Mapping):
        return list(X)
    library = library_of(X)
    if library == "polars" and hasattr(X, "collect"):
        raise TypeError("X is a Polars LazyFrame. Call collect() on it first.")
    if library == "pyarrow" and hasattr(X, "column_names"):
        return list(X.column_names)
    if library == "pandas" and X.ndim == 2:
        return X.columns.tolist()
    return list(X.columns) if library == "polars" and hasattr(X, "columns") else None


def by_name(row: Any, wanted: Sequence[str]) -> Any:
    """A series, named tuple or NumPy record as a dict. A row that has no names is returned as it is."""
    if library_of(row) == "pandas" and hasattr(row, "keys"):
        labels = row.keys().tolist()
        is_named = any(isinstance(label, str) for label in labels)
    else:
        labels = getattr(row, "_fields", None) or getattr(getattr(row, "dtype", None), "names", None) or ()
        # A field cannot be called "credit amount", so those in the right places may be spelled otherwise.
        is_named = len(labels) != len(wanted) and len(labels) > 0
        is_named |= any(got != name and got in wanted for got, name in zip(labels, wanted, strict=False))
    return dict(zip(map(str, labels), row, strict=True)) if is_named else row


def _from_labelled(X: Any, labels: list[Any], wanted: Sequence[str] | None) -> Table:
    named = any(isinstance(label, str) for label in labels)
    names = [str(label) if named else f"x{position}" for position, label in enumerate(labels)]
    if len(set(names)) < len(names):
        for name, count in Counter(names).items():
            if count > 1 and (wanted is None or name in wanted):
                raise ValueError(f"X has {count} columns named {name!r}. Rename or drop all but one.")
    positions = range(len(names)) if wanted is None or not named else find_columns(wanted, names)
    if not positions:
        return Dense((), np.empty((len(X), 0)))
    if library_of(X) != "pandas":
        vectors = [to_vector(names[position], X[labels[position]]) for position in positions]
        if len({len(array) for _, array in vectors}) > 1:
            raise ValueError("The columns of X differ in length. Give each one value for every row.")
        return frame_of(vectors, named)
    if list(positions) != list(range(len(names))):
        X, names = X.iloc[:, list(positions)], [names[position] for position in positions]
    dtype, *others = X.dtypes.tolist()
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu" and others.count(dtype) == len(others):
        return Dense(tuple(Column(name, whole=dtype.kind != "f") for name in names), X.to_numpy(), named)
    return frame_of(
        [to_vector(name, series) for name, (_, series) in zip(names, X.items(), strict=True)], named
    )


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    positions = {name: position for position, name in enumerate(names)}
    absent = [name for name in wanted if name not in positions]
    if absent:
        hint = did_you_mean(absent[0], set(names) - set(wanted))
        listed = ", ".join(map(repr, absent[:5])) + (", …" if len(absent) > 5 else "")
        raise ValueError(f"X lacks {listed}, which the model was fitted with. Add or rename columns.{hint}")
    return [positions[name] for name in wanted]


def _from_sparse(X: Any) -> Sparse:
    _check_dimensions(X)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X has no order.")
    # Both SciPy and the kernels trust the indices, which only a new matrix has had checked.
    if X.format in ("csr", "csc", "bsr"):
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    elif X.format == "coo":
        X = type(X)((X.data, (X.row, X.col)), shape=X.shape)
    csr = X.tocsr()  # A new object in every case, so the user's keeps its own data.
    csr.data = csr.data.astype(np.float64, copy=False)
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return Sparse(_unnamed_numbers(csr.shape[1], False), csr)


def _check_dimensions(array: Any) -> None:
    if array.ndim != 2:
        raise ValueError(
            f"X must be a 2D table of rows and columns, but has shape {array.shape}. Reshape your data with "
            "reshape(-1, 1) if it is one column or reshape(1, -1) if it is one row, and give each row the "
            "same length."
        )
    limits.ROWS.check(array.shape[0], "X")
    limits.COLUMNS.check(array.shape[1], "X")


def _as_array(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float if X.dtype.kind in "fiu" else object), np.nan)
    if isinstance(X, list | tuple) and X and not isinstance(X[0], np.ndarray):
        # NumPy would turn the numbers of a mixed row into text, and its booleans into numbers.
        return np.array(X, dtype=object)
    return np.asarray(X)


def to_table(X: Any, wanted: Sequence[str] | None = None) -> Table:
    """Type each column by its dtype. If the columns have names, `wanted` picks and orders them."""
    if isinstance(X, Table):
        return X
    if type(X) is not np.ndarray:
        if library_of(X) == "dask":
            raise TypeError("This method does not take a Dask collection. Call compute() on it first.")
        if isinstance(X, list | tuple) and X and wanted and by_name(X[0], wanted) is not X[0]:
            X = [by_name(row, wanted) for row in X]
        if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
            X = {name: [row.get(name) for row in X] for name in dict.fromkeys(k for row in X for k in row)}
        if hasattr(X, "tocsr"):
            return _from_sparse(X)
        if (labels := column_labels(X)) is not None:
            return _from_labelled(X, labels, wanted)
        X = _as_array(X)
    if X.dtype.names:
        return to_table({name: X[name] for name in X.dtype.names}, wanted)
    _check_dimensions(X)
    if X.dtype.kind in "fiu" or X.shape[1] == 0:
        return Dense(_unnamed_numbers(X.shape[1], X.dtype.kind != "f"), X)
    return frame_of([to_vector(f"x{position}", X[:, position]) for position in range(X.shape[1])], False)


def vectors_of(table: Table) -> list[Vector]:
    if isinstance(table, Frame):
        return list(zip(table.columns, table.arrays, strict=True))
    if isinstance(table, Dense):
        return list(zip(table.columns, table.array.T, strict=True))
    raise ValueError("Categorical features are not supported with sparse inputs. Pass a dense table.")


def _chosen_positions(chosen: Any, table: Table) -> set[int]:
    names, items = (
        [column.name for column in table.columns],
        np.asarray(chosen, dtype=object).ravel().tolist(),
    )
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"categorical_features as a boolean mask must have shape ({len(names)},), one flag for each "
                f"column of X, but has {len(items)}."
            )
        return set(np.flatnonzero(items).tolist())
    for item in items:
        if isinstance(item, str):
            if item not in names:
                raise ValueError(
                    f"categorical_features names {item!r}, which X lacks.{did_you_mean(item, names)}"
                )
        elif not isinstance(item, int | np.integer):
            raise ValueError(
                f"categorical_features must be an array-like of bool, int or str, but holds {item!r}."
            )
        elif not 0 <= item < len(names):
            raise ValueError(
                f"categorical_features holds {item}, but a position must be in [0, n_features - 1], "
                f"and X has {len(names)} columns."
            )
    return {names.index(item) if isinstance(item, str) else int(item) for item in items}


def as_numbers(vector: Vector, remedy: str) -> Vector:
    """A category whose levels are all numbers, as those numbers."""
    column, codes = vector
    values = np.full(len(column.levels) + 2, np.nan)
    for code in np.unique(codes[codes >= 0]).tolist():
        try:
            values[code] = float(column.levels[code])
        except ValueError:
            row = int(np.argmax(codes == code))
            raise ValueError(
                f"Column {column.name!r} should hold numbers, but row {row} has {column.levels[code]!r}. "
                f"{remedy}"
            ) from None
    return Column(column.name), values[codes]


def check_size(table: Table) -> None:
    if table.n_rows == 0 or not table.columns:
        lacking = "sample" if table.n_rows == 0 else "feature"
        shape = (table.n_rows, len(table.columns))
        raise ValueError(f"X has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")
    limits.ROWS.check(table.n_rows, "X")
    limits.COLUMNS.check(len(table.columns), "X")


def training_table(X: Any, categorical_features: Any, whole_as_category: bool = False) -> Table:
    table = to_table(X)
    check_size(table)
    if isinstance(categorical_features, str):
        if not whole_as_category or not any(column.whole for column in table.columns):
            return table
        chosen = {i for i, column in enumerate(table.columns) if column.whole or column.is_category}
    else:
        chosen = set() if categorical_features is None else _chosen_positions(categorical_features, table)
    if not chosen and not isinstance(table, Frame):
        return table
    vectors = vectors_of(table)
    for position, vector in enumerate(vectors):
        if position in chosen:
            vectors[position] = as_category(vector)
        elif vector[0].is_category:
            vectors[position] = as_numbers(vector, "Add the column to categorical_features.")
    return frame_of(vectors, table.named)
