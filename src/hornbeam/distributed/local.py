"""A cluster of processes on this machine, which no other machine can reach."""

from __future__ import annotations

import logging
from typing import Any

from distributed import LocalCluster

_LOOPBACK = "127.0.0.1"


def local_cluster(n_workers: int, **worker_options: Any) -> LocalCluster:
    """Workers of one thread each. By default they share the machine's memory equally."""
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=None,
        # Even with no dashboard the scheduler serves its health over HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
        silence_logs=logging.ERROR,
        **worker_options,
    )
