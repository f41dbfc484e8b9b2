"""Run scikit-learn's own installed tree tests with Hornbeam's estimators swapped in.

    python scripts/sklearn_suite.py [pytest arguments]

It succeeds if at least 85% of the tests that reach the estimators pass, and every other one is accounted
for below. docs/scikit-learn.md describes the differences. The list is for scikit-learn 1.10.
"""

import sys
from collections import Counter
from pathlib import Path

import pytest
import sklearn.ensemble
import sklearn.tree

import hornbeam
from hornbeam.learning.learners import Learner

LEAST_SHARE = 0.85
SWAPS = {
    sklearn.tree: ("DecisionTreeClassifier", "DecisionTreeRegressor", "export_text"),
    sklearn.ensemble: ("RandomForestClassifier", "RandomForestRegressor"),
}
# A heading of docs/scikit-learn.md, and the tests that fail for that reason.
DIFFERENCES = {
    "Ties": "test_export_text test_export_text_feature_class_names_array_support",
    "Precision": """test_almost_constant_feature test_big_input
        test_min_weight_fraction_leaf_on_sparse_input""",
    "Input that scikit-learn refuses": """test_error test_huge_allocations test_missing_value_errors
        test_fit_categorical_with_absolute_error test_predict_sparse_int64_indices_raises
        test_decision_tree_best_splitter_rejects_categorical_limits test_friedman_mse_deprecation""",
    "Categories": "test_random_categorical_split_unbiased_public_api",
    "Errors": "test_export_text_errors test_sample_weight_invalid test_no_sparse_with_categorical",
    "Private parts": """test_split_impurity test_build_pruned_tree_py test_build_pruned_tree_infinite_loop
        test_fit_categorical_raw_labels_are_reencoded test_fit_categorical_missing_values
        test_categorical_preprocessor_preserves_feature_order test_categorical_features_mixed_containers
        test_random_splitter_high_cardinality_categorical""",
}
REASONS = {test: reason for reason, tests in DIFFERENCES.items() for test in tests.split()}


class Tally:
    """A pytest plugin that keeps the outcomes of the tests that use one of Hornbeam's estimators."""

    def __init__(self):
        self.is_reached, self.n_passed, self.failures = False, 0, []

    def pytest_configure(self):
        for module, names in SWAPS.items():
            for name in names:
                setattr(module, name, getattr(hornbeam, name))

    @pytest.fixture(autouse=True)
    def _watch(self, monkeypatch):
        def look_up(estimator, name):
            self.is_reached = True
            return object.__getattribute__(estimator, name)

        self.is_reached = False
        monkeypatch.setattr(Learner, "__getattribute__", look_up, raising=False)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and self.is_reached and report.passed:
            self.n_passed += 1
        elif report.failed:
            self.failures.append(report.nodeid.partition("::")[2].partition("[")[0])


def main():
    tally, folder = Tally(), Path(sklearn.tree.__file__).parent / "tests"
    arguments = [str(folder), "-q", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
    arguments += ["-p", "sklearn.conftest"]
    status = pytest.main([*arguments, *sys.argv[1:]], plugins=[tally])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        return status
    n_reached = tally.n_passed + len(tally.failures)
    share = tally.n_passed / max(n_reached, 1)
    print(f"{tally.n_passed} of the {n_reached} tests that reach Hornbeam pass ({share:.1%}).")
    for reason, count in Counter(
        REASONS.get(test, f"UNEXPLAINED: {test}") for test in tally.failures
    ).items():
        print(f"{count:5}  {reason}")
    return int(share < LEAST_SHARE or not REASONS.keys() >= set(tally.failures))


if __name__ == "__main__":
    sys.exit(main())
