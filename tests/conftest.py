"""Settings for the whole suite."""

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """The references multiply small matrices, and BLAS threads left spinning would starve the kernels."""
    with threadpool_limits(1, user_api="blas"):
        yield
