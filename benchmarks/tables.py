"""The tables that the benchmarks fit."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

REFERENCE = Path(os.environ.get("HORNBEAM_REFERENCE", Path(__file__).parents[2] / "shared" / "reference"))
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
LARGE = {"adult": True, "letter": True, "diamonds": False, "flights": False}  # Whether each has classes.


def continuous(n_rows, n_classes, n_columns=None, seed=0, dtype=np.float32):
    """Zero classes means regression."""
    if n_classes == 0:
        X, y = make_friedman1(n_rows, n_columns or 20, noise=1.0, random_state=seed)
    else:
        n_columns = n_columns or 28
        X, y = make_classification(
            n_rows,
            n_columns,
            n_informative=min(n_columns // 2, 20),
            n_redundant=0,
            n_classes=n_classes,
            flip_y=0.05,
            random_state=seed,
        )
    return np.ascontiguousarray(X, dtype), y


def large(name):
    table = pd.read_parquet(REFERENCE / "large" / f"{name}.parquet")
    return table.iloc[:, :-1], table.iloc[:, -1]


def coded(X, y):
    """Text as the numbers of its sorted levels, so that every program has the same work."""

    def numbers(column):
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy()
        codes = column.astype("category").cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes) if (codes < 0).any() else codes.astype(int)

    return np.column_stack([numbers(X[name]) for name in X]).astype(np.float32), numbers(y)


def fashion():
    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    return read("images-idx3", 16).reshape(-1, 784).astype(np.float32), read("labels-idx1", 8).astype(int)


def text(n_rows=10_000, n_words=30_000, n_classes=20, seed=0):
    """Tf-idf weights of made-up documents: words follow Zipf's law, and each class favours some."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    rows = np.repeat(np.arange(n_rows), rng.integers(40, 200, n_rows))
    words = (n_words ** rng.random(len(rows))).astype(int) - 1
    topics = rng.integers(50, n_words, (n_classes, 300))
    is_topical = rng.random(len(rows)) < 0.08
    words[is_topical] = topics[y[rows[is_topical]], (300 ** rng.random(is_topical.sum())).astype(int) - 1]
    from sklearn.feature_extraction.text import TfidfTransformer

    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, words)), (n_rows, n_words))
    return TfidfTransformer().fit_transform(counts).astype(np.float32), y
