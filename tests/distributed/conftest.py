"""One cluster of worker processes, on loopback, for all the tests in this folder."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path

import dask
import pytest
from distributed import Client

from hornbeam.distributed import columns, narrowing, shuffling
from hornbeam.distributed.local import local_cluster

_running = ExitStack()


@cache
def _shared_client():
    _running.callback(_shared_client.cache_clear)
    cluster = _running.enter_context(local_cluster(2, memory_limit="2GB"))
    client = Client(cluster, set_as_default=False)
    _running.callback(client.close)
    return client


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """A fixture cannot be scoped to a folder that is no package, and idle workers would slow later tests."""
    if nextitem is None or nextitem.path.parent != Path(__file__).parent:
        _running.close()


def pytest_unconfigure():
    _running.close()


@pytest.fixture
def address():
    return _shared_client().scheduler.address


@pytest.fixture
def client():
    """A task gets room for about 200 rows, so the top levels of each tree are grown from sums."""
    with _shared_client().as_current(), dask.config.set({"hornbeam.task-memory": "60kB"}):
        yield _shared_client()


@pytest.fixture
def few_bins(monkeypatch):
    """Bins so coarse that small tables need every kind of refinement, and a shuffle in stages."""
    monkeypatch.setattr(columns, "_COARSE_BINS", 12)
    monkeypatch.setattr(narrowing, "LISTED_ROWS", 150)
    monkeypatch.setattr(narrowing, "FINER_BINS", 200)
    monkeypatch.setattr(shuffling, "FAN_OUT", 3)
