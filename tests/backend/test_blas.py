from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from hybridbayes.backend.blas import serial_blas


def limits():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}


def limits_under(n):
    with threadpool_limits(n, user_api="blas"):
        return limits()


@pytest.mark.skipif(limits() <= {1}, reason="BLAS has no limit to lower")
def test_overlapping_fits_leave_the_limits_as_they_were():
    before, first, second = limits(), serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        a.submit(first.__enter__).result()
        b.submit(second.__enter__).result()
        a.submit(first.__exit__, None, None, None).result()
        assert b.submit(limits).result() == {1}
        b.submit(second.__exit__, None, None, None).result()
        assert limits() == before
        assert limits_under(1) == {1}  # neither thread has kept control
