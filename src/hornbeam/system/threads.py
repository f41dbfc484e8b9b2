"""Python threads that run GIL-free kernels. Unlike a Numba threading layer, they survive a fork."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

from hornbeam.system import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256
_job = threading.local()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="hornbeam")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _cores() -> int:
    joblib = sys.modules.get("joblib")  # It knows about containers' quotas, but is slow to import.
    if joblib is not None:
        return int(joblib.cpu_count())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is None:
        # joblib and Dask set this in their workers, to each one's share of the machine.
        share = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = min(int(share), _cores()) if share.isdecimal() else _cores()
    elif n_jobs < 0:
        n_jobs += _cores() + 1
    return max(1, min(n_jobs, _cores(), _MOST_THREADS))


def stop_if_cancelled() -> None:
    """Call between bounded pieces of work, so that Ctrl-C or an error in one thread stops them all."""
    for event in getattr(_job, "cancellations", ()):
        if event.is_set():
            raise CancelledError


def start(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    return _pool().submit(function, *arguments)


def have_finished(futures: Sequence[Future[Any]], seconds: float) -> bool:
    return not wait(futures, seconds).not_done


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int, task: str | None = None
) -> list[Result]:
    """Apply `function` to each item, on the calling thread and up to `n_threads - 1` others."""
    results: list[Any] = [None] * len(items)
    positions = iter(range(len(items)))
    inherited = getattr(_job, "cancellations", ())

    def work() -> None:
        for position in positions:
            stop_if_cancelled()
            if task is None:
                results[position] = function(items[position])
                continue
            progress.report(task, position, len(items))
            with progress.listening(None):
                results[position] = function(items[position])

    def work_until(cancelled: threading.Event, is_caller: bool) -> None:
        _job.cancellations = (*inherited, cancelled)
        try:
            work()
        except CancelledError:
            if not cancelled.is_set():
                raise
        except BaseException:
            cancelled.set()
            raise
        finally:
            _job.cancellations = inherited if is_caller else ()

    if min(n_threads, len(items)) <= 1:
        work()
    else:
        cancelled = threading.Event()
        others = [start(work_until, cancelled, False) for _ in range(min(n_threads, len(items)) - 1)]
        try:
            work_until(cancelled, True)
            for other in others:
                if not other.cancel():
                    other.result()
        finally:
            cancelled.set()
    if task is not None:
        progress.report(task, 1, 1)
    return results


def spans(length: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, length)) for first in range(0, length, size)]
