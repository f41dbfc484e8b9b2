"""Fits that share a process, follow a fork, or are interrupted."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from engine.problems import problem
from every_estimator import answers_of, each_estimator, quick, unpruned

from hornbeam.system import threads

KINDS = ["DecisionTreeRegressor", "CARTClassifier", "RandomForestClassifier", "GradientBoostingClassifier"]


@pytest.fixture(scope="module")
def data():
    return problem(0, (4000, [0, 7, -5, 0, 3, 40, 0, 0]), "gini", gaps=0.05)


def test_fits_and_predictions_on_several_threads_at_once(data, many_cores):
    X = data.table

    def fit(name):
        return quick(name, n_jobs=2).fit(X, data.y)

    expected = [answers_of(fit(name), X) for name in KINDS]
    with ThreadPoolExecutor(6) as pool:
        fitted = list(pool.map(fit, KINDS * 2))
        # Four threads start on each model at once, so they race to fill its caches.
        answers = pool.map(lambda index: answers_of(fitted[index // 4], X), range(4 * len(fitted)))
        for index, answer in enumerate(answers):
            np.testing.assert_array_equal(answer, expected[index // 4 % len(KINDS)])


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_child_process_fits_after_its_parent_has(data, method):
    estimators = [quick(name, n_jobs=2).fit(data.table, data.y) for name in KINDS]
    with multiprocessing.get_context(method).Pool(1) as pool:
        for estimator in estimators:
            refitted = pool.apply_async(estimator.fit, (data.table, data.y)).get(timeout=240)
            np.testing.assert_array_equal(answers_of(refitted, data.table), answers_of(estimator, data.table))


def test_workers_of_joblib_take_only_their_share_of_the_cores(many_cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [threads.thread_count(n_jobs) for n_jobs in (None, 3, -1, -2, 100)] == [2, 3, 8, 7, 8]


def is_any_thread_at_work():
    frames = [frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident()]
    return any(frame.f_globals["__name__"].startswith("hornbeam.") for frame in frames)


@contextmanager
def ctrl_c_after(seconds):
    """A second press follows much later, so that a fit that ignores the first fails and does not hang."""
    first, second = (threading.Timer(s, os.kill, (os.getpid(), signal.SIGINT)) for s in (seconds, 60))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # Hypothesis hooks the collector, and Python drops an exception that arises in such a hook.
    try:
        second.start()
        first.start()
        yield
        assert second.is_alive()
    finally:
        first.cancel()
        second.cancel()
        gc.enable()
        signal.signal(signal.SIGINT, handler)


@pytest.mark.skipif(os.name == "nt", reason="a process cannot send itself Ctrl-C")
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("DecisionTreeClassifier", {"n_jobs": 1}),
        ("DecisionTreeRegressor", {"n_jobs": 2, "criterion": "absolute_error"}),
        ("CARTClassifier", {"n_jobs": 2, "pruning": "cost-complexity", "max_depth": 3, "cv": 100_000}),
        ("ID3Classifier", {"n_jobs": 2}),
        ("RandomForestRegressor", {"n_jobs": 2, "n_estimators": 4}),
        ("GradientBoostingClassifier", {"n_jobs": 2, "n_estimators": 100_000, "max_depth": 3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ctrl_c_stops_every_thread_and_leaves_the_estimator_as_it_was(name, parameters):
    # Each split peels off one row, so this fit would run for many minutes.
    X, y = np.arange(400_000.0)[:, None].repeat(2, axis=1), np.arange(400_000) % 2
    estimator = unpruned(name, **parameters)
    estimator.set_params(**{"n_estimators": 1} if "Boosting" in name else {}).fit(X[:300], y[:300])
    before = estimator.model_
    with ctrl_c_after(0.4), pytest.raises(KeyboardInterrupt):
        estimator.set_params(**parameters).fit(X, y)
    assert estimator.model_ is before
    for _ in range(400):
        if not is_any_thread_at_work():
            break
        time.sleep(0.05)
    assert not is_any_thread_at_work()


@each_estimator
def test_verbose_shows_progress(name, data, capsys):
    quick(name, verbose=1).fit(data.table, data.y)
    shown = capsys.readouterr()
    assert "100%" in shown.err and not shown.out
