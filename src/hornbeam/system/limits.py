"""The stated limits (see docs/limits.md), each checked before the work that it bounds."""

from __future__ import annotations

from typing import NamedTuple


class Limit(NamedTuple):
    most: int
    what: str
    remedy: str

    def check(self, count: int, subject: str) -> None:
        if count > self.most:
            raise ValueError(
                f"{subject} has {count:,} {self.what}; the limit is {self.most:,}. {self.remedy}"
            )


ROWS = Limit(2**31 - 1, "rows", "Fit a sample, or pass a Dask collection.")
COLUMNS = Limit(2**24, "columns", "Drop the columns that are empty or rare.")
LEVELS = Limit(10_000_000, "levels", "Drop the column, or group its rare levels.")
CLASSES = Limit(20_000, "classes", "Use a regressor for a numeric target, or group the rare classes.")
LEVEL_CLASS_PAIRS = Limit(2**28, "pairs of a level and a class", "Group the rare levels or classes.")
TREE_NUMBERS = Limit(
    2**31, "numbers to hold", "Set max_depth, max_leaf_nodes or min_samples_leaf to grow a smaller tree."
)
MODEL_FILE_BYTES = Limit(2**32, "bytes", "Save a smaller model: prune it, or use fewer trees.")
