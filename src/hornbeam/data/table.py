"""Tables as the engine reads them: every cell a number, a level's code, or a gap."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.schema import Column

GAP = -1
UNSEEN = -2
"""Codes in a category array. A level that the model never saw is routed as a gap, but can be counted."""


class Table(ABC):
    columns: tuple[Column, ...]
    named: bool

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @abstractmethod
    def take(self, rows: np.ndarray | slice) -> Table: ...

    @abstractmethod
    def values(self, position: int) -> np.ndarray:
        """One column as float64, with NaN for gaps and unseen levels."""

    @abstractmethod
    def matrix(self) -> Any:
        """All cells as a float matrix with NaN for gaps; CSR if the table is sparse."""

    @abstractmethod
    def cells(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The float64 values at the given pairs of row and column."""


@dataclass(frozen=True, eq=False)
class Frame(Table):
    """An array per column: integer codes for categories, any numeric dtype for the other kinds."""

    columns: tuple[Column, ...]
    arrays: Sequence[np.ndarray]
    named: bool = True

    @classmethod
    def of_row(cls, columns: tuple[Column, ...], values: np.ndarray) -> Frame:
        """The frame of one encoded row."""
        codes = np.where(np.abs(values) < 2**31, values, GAP).astype(np.int32)
        return cls(columns, [(codes if c.is_category else values)[i : i + 1] for i, c in enumerate(columns)])

    @property
    def n_rows(self) -> int:
        return len(self.arrays[0])

    def take(self, rows: np.ndarray | slice) -> Frame:
        return Frame(self.columns, [array[rows] for array in self.arrays], self.named)

    def select(self, positions: Sequence[int]) -> Frame:
        columns = tuple(self.columns[position] for position in positions)
        return Frame(columns, [self.arrays[position] for position in positions], self.named)

    def values(self, position: int) -> np.ndarray:
        array = self.arrays[position]
        if self.columns[position].is_category:
            return np.where(array < 0, np.nan, array)
        return array.astype(np.float64, copy=False)

    def matrix(self) -> np.ndarray:
        matrix = np.empty((self.n_rows, len(self.columns)), order="F")
        for position in range(len(self.columns)):
            matrix[:, position] = self.values(position)
        return matrix

    def cells(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        found = np.empty(len(rows))
        order = np.argsort(positions.astype(np.min_scalar_type(len(self.columns))), kind="stable")
        ends = np.cumsum(np.bincount(positions))
        start = 0
        for position, end in enumerate(ends.tolist()):
            if end > start:
                wanted = order[start:end]
                found[wanted] = self.arrays[position][rows[wanted]]
            start = end
        return found


@dataclass(frozen=True, eq=False)
class Dense(Table):
    """A two-dimensional numeric array, used where it lies."""

    columns: tuple[Column, ...]
    array: np.ndarray
    named: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.array)

    def take(self, rows: np.ndarray | slice) -> Dense:
        return Dense(self.columns, self.array[rows], self.named)

    def values(self, position: int) -> np.ndarray:
        return self.array[:, position].astype(np.float64, copy=False)

    def matrix(self) -> np.ndarray:
        return self.array if self.array.dtype == np.float32 else self.array.astype(np.float64, copy=False)

    def cells(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return self.array[rows, positions].astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Sparse(Table):
    """A float64 CSR matrix with sorted indices and no duplicates."""

    columns: tuple[Column, ...]
    csr: Any
    named: bool = False

    @property
    def n_rows(self) -> int:
        return int(self.csr.shape[0])

    def take(self, rows: np.ndarray | slice) -> Sparse:
        return Sparse(self.columns, self.csr[rows], self.named)

    def values(self, position: int) -> np.ndarray:
        return self.csr[:, [position]].toarray().ravel()

    def matrix(self) -> Any:
        return self.csr

    def cells(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return np.asarray(self.csr[rows, positions]).ravel() if len(rows) else np.empty(0)
