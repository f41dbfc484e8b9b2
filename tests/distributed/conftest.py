"""One cluster of worker processes, on loopback, for all the tests in this folder."""

import pytest

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def _cluster():
    from hornbeam.distributed.local import local_cluster

    with (
        local_cluster(2, memory_limit="2GB") as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(_cluster):
    """A task gets room for about 200 rows, so the top levels of each tree are grown from sums."""
    with _cluster.as_current(), dask.config.set({"scheduler": _cluster, "hornbeam.task-memory": "60kB"}):
        yield _cluster


@pytest.fixture
def few_bins(monkeypatch):
    """Bins so coarse that small tables need every kind of refinement."""
    from hornbeam.distributed import columns, narrowing

    monkeypatch.setattr(columns, "_COARSE_BINS", 12)
    monkeypatch.setattr(narrowing, "LISTED_ROWS", 150)
    monkeypatch.setattr(narrowing, "FINER_BINS", 200)
