"""The settings of the one grower. ID3, C4.5, CART and the ensembles differ only in these."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hornbeam.kernels.growth import state


@dataclass(frozen=True, eq=False)
class Growth:
    criterion: str
    gaps: int = state.LEARNED
    categories: int = state.SUBSET
    choice: int = state.GREATEST_GAIN
    max_depth: int | None = None
    max_leaves: int | None = None
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    min_weight_fraction: float = 0.0
    min_weight_split: float = 0.0
    min_weight_leaf: float = 0.0
    min_weight_cut: float = 0.0
    """Like `min_weight_leaf`, but for ordered columns alone."""
    weight_unit: float = 1.0
    """The weight that C4.5 counts as one case."""
    min_impurity_decrease: float = 0.0
    min_gain: float = 0.0
    l2: float = 0.0
    max_features: int | None = None
    shuffles_columns: bool = False
    """Ties go to a random column. That keeps a forest's trees apart."""
    draws_cuts: bool = False
    exact_subsets: bool = True
    """Otherwise only cuts of the levels' order are tried, even where a size limit rules out the best."""
    monotonic: np.ndarray | None = None
    many_levels: np.ndarray | None = None
    """A mask of the columns whose gain is discounted or, in C4.5, left out of the average."""
