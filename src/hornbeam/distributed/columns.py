"""What is found out once about the columns, for all the trees and folds of a fit."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from hornbeam.distributed.binning import GAP_KEY, Probe, keys_of, values_of
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.encoding import Encoded, Part
from hornbeam.kernels.summing import SUM

_SAMPLED_VALUES = 8192
_COARSE_BINS = 255
_MOST_CROWDING = 6  # How many times the rows of a quantile bin one of equal width may hold.


def _has_gaps(part: Part) -> bool:
    return any(np.isnan(values).any() for values in part.matrix.T)


def _distinct_keys(columns: list[int], step: int, most: int, part: Part) -> list[np.ndarray]:
    return [np.unique(keys_of(part.matrix[::step, column]))[:most] for column in columns]


def _unite(most: int, found: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.unique(np.concatenate(keys))[:most] for keys in zip(*found, strict=True)]


def _summing(column: int, first_key: np.ndarray, origin: float = 0.0, scale: float = 0.0) -> Probe:
    return Probe(column, first_key, np.full(len(first_key), SUM, np.int8), origin=origin, scale=scale)


def _even_bins(column: int, n_values: int, origin: float, scale: float) -> Probe:
    return _summing(column, np.zeros(n_values + 1, np.int64), origin, scale)


def _coarse_bins(column: int, keys: np.ndarray) -> Probe:
    """Bins of equal width are quicker to fill, but a skewed column needs quantiles."""
    keys = keys[keys != GAP_KEY]
    if len(keys) > _COARSE_BINS:
        values = values_of(keys)
        with np.errstate(all="ignore"):
            scale = 2 * _COARSE_BINS / (values[-1] - values[0])
            _, sizes = np.unique(np.floor((values - values[0]) * scale), return_counts=True)
        if 0 < scale < np.inf and sizes.max() * _COARSE_BINS < _MOST_CROWDING * len(keys):
            return _even_bins(column, 2 * _COARSE_BINS, values[0], scale)
        # Bins are narrow at the ends, where a few rows are enough to make a large gain possible.
        quantiles = (1 - np.cos(np.linspace(0, np.pi, _COARSE_BINS, endpoint=False))) / 2
        keys = keys[(quantiles * len(keys)).astype(np.int64)]
    return _summing(column, np.unique(np.r_[-GAP_KEY, keys[1:], GAP_KEY]))


class Columns:
    def __init__(self, cluster: Cluster, data: Encoded) -> None:
        self._cluster, self._data = cluster, data
        self._ordered = [at for at, column in enumerate(data.schema.columns) if not column.is_category]

    @cached_property
    def has_gaps(self) -> bool:
        return any(self._cluster.gathered(self._cluster.each(_has_gaps, self._data.parts)))

    def _distinct(self, step: int, most: int) -> dict[int, np.ndarray]:
        found = self._cluster.each(partial(_distinct_keys, self._ordered, step, most), self._data.parts)
        return dict(zip(self._ordered, self._cluster.merged(found, partial(_unite, most)), strict=True))

    def with_more_values_than(self, most: int) -> list[str]:
        names, found = self._data.schema.names, self._distinct(1, most + 1)
        return [names[at] for at, keys in found.items() if np.count_nonzero(keys != GAP_KEY) > most]

    @cached_property
    def first_probes(self) -> list[Probe]:
        """Each column's coarsest bins. They steer the search, but cannot change its result."""
        sampled = self._distinct(max(1, self._data.n_rows // _SAMPLED_VALUES), self._data.n_rows)
        return [
            _even_bins(at, len(column.levels), 0.0, 1.0)
            if column.is_category
            else _coarse_bins(at, sampled[at])
            for at, column in enumerate(self._data.schema.columns)
        ]
