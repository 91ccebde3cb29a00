from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rglm import binomial, glm, load_data
from rglm.threads import serial_blas


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def in_another_thread(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


@pytest.fixture
def two_threads():
    """Set from a thread that ends, since threadpoolctl lets only one living thread control OpenBLAS."""
    limits = in_another_thread(threadpool_limits, 2, "blas")
    if blas_threads() != {2}:
        pytest.skip("This BLAS has no limit for the whole process.")
    yield
    in_another_thread(limits.restore_original_limits)


@pytest.mark.usefixtures("two_threads")
def test_blas_is_restored_by_the_last_caller_out_and_not_the_first():
    entered, may_leave = Event(), Event()

    def outstay():
        with serial_blas():
            entered.set()
            may_leave.wait(10)

    with ThreadPoolExecutor(1) as pool:
        with serial_blas():
            assert blas_threads() == {1}
            pool.submit(outstay)
            entered.wait(10)
        while_one_stays = blas_threads()
        may_leave.set()
    assert while_one_stays == {1}
    assert blas_threads() == {2}


@pytest.mark.usefixtures("two_threads")
def test_a_later_caller_that_leaves_first_keeps_the_limit():
    with serial_blas():
        in_another_thread(glm, "y ~ smoking", binomial, load_data("ihd"))
        assert blas_threads() == {1}
    assert blas_threads() == {2}


@pytest.mark.usefixtures("two_threads")
def test_other_threads_can_limit_blas_after_a_fit():
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    glm("y ~ smoking", binomial, load_data("ihd"))
    assert in_another_thread(limited) == {1}
