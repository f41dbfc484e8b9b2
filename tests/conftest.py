"""Settings for the whole suite."""

import os
import zlib

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """The references multiply small matrices, and BLAS threads left spinning would starve the kernels."""
    with threadpool_limits(1, user_api="blas"):
        yield


@pytest.fixture
def seed(request):
    """One for each test. Setting HORNBEAM_TEST_SEED gives them all fresh data."""
    return zlib.crc32((request.node.name + os.environ.get("HORNBEAM_TEST_SEED", "")).encode())


@pytest.fixture
def many_cores(monkeypatch):
    """Lets `n_jobs` start more threads than this machine has cores."""
    monkeypatch.setattr("hornbeam.system.threads._cores", lambda: 8)
