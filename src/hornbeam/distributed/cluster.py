"""Rounds of work on the partitions.

Every task is a pure function, and results are merged in an order that depends on the partitions alone. So
Dask can redo whatever a dead worker held, and the sums come out the same to the last bit.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dask
from distributed import Client, Future, as_completed, get_client

from hornbeam.system import progress, threads

Result = TypeVar("Result")

_FAN_IN = 8
_BYTES_WORTH_SHARING = 1 << 18
# The share of a thread's memory that one task may take. Dask starts to spill at 0.6.
_TASK_SHARE = 0.25
_MEMORY_IF_UNLIMITED = 1 << 32


def _run(work: bytes, *arguments: Any) -> Any:
    return pickle.loads(work)(*arguments)


class Cluster:
    def __init__(self) -> None:
        try:
            self.client: Client = get_client()
        except ValueError:
            raise ValueError(
                "Fitting a Dask collection needs a cluster. Create a dask.distributed.Client first, or call "
                "compute() on data that fits in memory."
            ) from None
        self.client.wait_for_workers(1)
        workers = self.client.run_on_scheduler(_capacities)
        self.n_threads = sum(n_threads for n_threads, _ in workers)
        least = min((memory or _MEMORY_IF_UNLIMITED) / n_threads for n_threads, memory in workers)
        chosen = dask.config.get("hornbeam.task-memory", None)
        self.task_bytes = int(_TASK_SHARE * least) if chosen is None else dask.utils.parse_bytes(chosen)
        self.n_rounds = self.n_bytes_asked = 0

    def each(self, work: Callable[..., Any], *columns: Sequence[Any], priority: int = 0) -> list[Future]:
        """Start `work` on each row of the `columns`, which hold futures or small values."""
        packed, name = pickle.dumps(work), getattr(work, "func", work).__name__.strip("_")
        self.n_bytes_asked += len(packed)
        # Large work travels once to each worker. Dask would do that for a keyword argument, but under one
        # key for all calls, so that two folds could get each other's.
        is_large = len(packed) * (len(columns[0]) - 1) > _BYTES_WORTH_SHARING
        shared = self.client.submit(bytes, packed, pure=False, priority=1) if is_large else packed
        works = [shared] * len(columns[0])
        return self.client.map(_run, works, *columns, key=name, pure=False, priority=priority)

    def merged(self, futures: list[Future], merge: Callable[[list[Result]], Result]) -> Result:
        """Merge on the workers, a few at a time. This empties `futures`, so that each is freed once used."""
        while len(futures) > 1:
            groups = [futures[span] for span in threads.spans(len(futures), _FAN_IN)]
            futures[:] = self.each(merge, groups, priority=1)
            del groups
        return self.gathered(futures)[0]

    def gathered(self, futures: Sequence[Future]) -> list[Any]:
        threads.stop_if_cancelled()
        self.n_rounds += 1
        return self.client.gather(list(futures))

    def watched(self, futures: Sequence[Future], task: str) -> None:
        """Wait for the futures, reporting progress, and raise the first error among them."""
        progress.report(task, 0, len(futures))
        for done, future in enumerate(as_completed(futures, loop=self.client.loop), 1):
            threads.stop_if_cancelled()
            if future.status == "error":
                future.result()
            progress.report(task, done, len(futures))


def _capacities(dask_scheduler: Any) -> list[tuple[int, int]]:
    return [(worker.nthreads, worker.memory_limit) for worker in dask_scheduler.workers.values()]
