"""Input past a stated limit, or that would lead a kernel astray, is refused before the work starts."""

import sys

import numpy as np
import pytest
from every_estimator import each_estimator, quick
from scipy import sparse
from sturdiness.processes import finish, start

from hornbeam.system import limits

UNDER_CAPS = """
import resource, sys
import numpy as np, pandas as pd
from scipy import sparse
import hornbeam

def blank(*shape):
    return np.broadcast_to(np.int8(0), shape)

def levels(count):
    return pd.DataFrame({"x": pd.Categorical.from_codes(np.arange(3000), pd.RangeIndex(count))})

def huge_file():
    with open(sys.argv[1], "wb") as file:
        file.truncate(2**32 + 1)
    return sys.argv[1]

tree = hornbeam.DecisionTreeClassifier(n_jobs=1).fit([[0], [1], [2]], [0, 1, 2])
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29, resource.getrlimit(resource.RLIMIT_AS)[1]))
seconds = int(resource.getrusage(resource.RUSAGE_SELF).ru_utime) + 20
resource.setrlimit(resource.RLIMIT_CPU, (seconds, resource.getrlimit(resource.RLIMIT_CPU)[1]))
for attempt in (
    lambda: tree.fit(blank(2**31, 1), blank(2**31)),
    lambda: tree.fit(sparse.coo_array((2**31, 1)), blank(2**31)),
    lambda: tree.fit(blank(2, 2**24 + 1), [0, 1]),
    lambda: tree.fit(blank(2, 2**24 + 1).view(bool), [0, 1]),
    lambda: tree.fit(sparse.csr_array((2, 2**40)), [0, 1]),
    lambda: tree.fit(levels(100_000_000), blank(3000)),
    lambda: tree.fit(blank(20_001, 1), np.arange(20_001)),
    lambda: tree.fit(levels(100_000), np.arange(3000)),
    lambda: hornbeam.load(huge_file()),
):
    try:
        attempt()
    except ValueError as refusal:
        print(refusal)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_under_a_cap_on_memory_and_time(tmp_path):
    refusals = finish(start(UNDER_CAPS, tmp_path / "model.json"))[0].splitlines()
    subjects = ["rows", "rows", "columns", "columns", "columns", "levels", "classes", "a class", "bytes"]
    for refusal, subject in zip(refusals, subjects, strict=True):
        assert f"{subject}; the limit is" in refusal


def test_a_tree_that_outgrows_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr("hornbeam.learning.growing.memory._FIRST_STORE_BYTES", 0)
    monkeypatch.setattr(limits, "TREE_NUMBERS", limits.TREE_NUMBERS._replace(most=20_000))
    with pytest.raises(ValueError, match="Set max_depth"):
        quick("DecisionTreeRegressor").fit(np.arange(5000)[:, None], np.arange(5000))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_a_sparse_matrix_with_an_index_out_of_range(layout, index):
    X, y = sparse.eye_array(4).asformat(layout), [0, 1, 0, 1]
    fitted = quick("DecisionTreeClassifier").fit(X, y)
    (X.col if layout == "coo" else X.indices)[2] = index
    for use in (fitted.predict, lambda X: fitted.fit(X, y)):
        with pytest.raises(ValueError, match="ind"):
            use(X)


@each_estimator
def test_too_few_columns_at_prediction(name):
    fitted = quick(name).fit(np.eye(4), [0, 1, 0, 1])
    for use in (fitted.predict, fitted.apply, fitted.decision_path, fitted.shap_values):
        for X in (np.eye(3), sparse.eye_array(3)):
            with pytest.raises(ValueError, match="expecting 4"):
                use(X)
    with pytest.raises(ValueError, match="needs 4"):
        fitted.predict_one([1, 2, 3])
