import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from readerlab import api
from readerlab.analysis.observers import ChannelizedHotelling, make_channels
from readerlab.analysis.observers.inner_products import inner_products
from readerlab.core.errors import InputError
from readerlab.core.threads import as_on_a_worker, share_out, with_own_threads


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_work_takes_the_threads_of_linear_algebra_and_gives_them_back():
    meeting = threading.Barrier(2, timeout=30)

    def meet(piece):
        meeting.wait()
        return piece, blas_threads()

    with threadpool_limits(2):
        assert with_own_threads(share_out)(meet, "ab") == [("a", {1}), ("b", {1})]
        assert blas_threads() == {2}


@pytest.fixture
def two_blas_threads():
    """They are set from a thread that ends, since a limit held by a live one can stop others from changing it."""

    def set_threads(count):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, count, "blas").result()

    before = max(blas_threads())
    set_threads(2)
    yield
    set_threads(before)


@pytest.mark.parametrize("limited", [with_own_threads, as_on_a_worker()])
def test_a_call_that_outlasts_another_threads_leaves_blas_as_it_was(limited, two_blas_threads):
    second_began, first_ended = threading.Event(), threading.Event()

    @limited
    def second():
        second_began.set()
        first_ended.wait(30)

    @with_own_threads
    def first(pool):
        pool.submit(second)
        assert second_began.wait(30)

    with ThreadPoolExecutor(1) as pool:
        first(pool)
        first_ended.set()
    assert blas_threads() == {2}


def test_a_call_on_one_thread_does_not_stop_a_later_one_on_another_from_lowering_blas(two_blas_threads):
    assert with_own_threads(blas_threads)() == {1}
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(with_own_threads(blas_threads)).result() == {1}
    assert blas_threads() == {2}


def test_a_limit_of_one_thread_is_kept():
    with threadpool_limits(1):
        threads = with_own_threads(share_out)(lambda _: threading.get_ident(), range(4))
    assert set(threads) == {threading.get_ident()}


def test_pieces_that_themselves_share_out_all_end():
    def row(first):
        return share_out(lambda second: first * second, range(5))

    with threadpool_limits(2):
        table = with_own_threads(share_out)(row, range(5))
    np.testing.assert_array_equal(table, np.outer(range(5), range(5)))


@pytest.mark.parametrize("zero_at", [0, 3, 7])
def test_an_error_in_any_piece_reaches_the_caller(zero_at):
    with threadpool_limits(2), pytest.raises(ZeroDivisionError):
        with_own_threads(share_out)(lambda piece: 1 / (piece - zero_at), range(8))


def meet_on_two_threads():
    meeting = threading.Barrier(2, timeout=30)
    with threadpool_limits(2):
        with_own_threads(share_out)(lambda _: meeting.wait(), "ab")


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="This system can't fork.")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_process_has_threads_of_its_own():
    meet_on_two_threads()
    child = multiprocessing.get_context("fork").Process(target=meet_on_two_threads)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_thread_that_outlives_the_main_one_gets_its_work_done():
    script = """
import threading
from readerlab.core import threads
def late():
    threading.main_thread().join()
    threads._thread_count.set(2)
    print(threads.share_out(abs, [-1, -2]))
threading.Thread(target=late).start()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[1, 2]\n"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="This system has no timer signals.")
def test_threads_still_work_after_ctrl_c_at_any_moment():
    script = """
import random, signal, threading
from readerlab.core import threads
threads._thread_count.set(2)
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
for _ in range(1000):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 1e-3))
        while True:
            threads.share_out(abs, range(8))
    except KeyboardInterrupt:
        pass
meeting = threading.Barrier(2)
threads.share_out(lambda _: meeting.wait(), "ab")
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


def test_a_signal_is_found_off_centre_while_another_thread_fits_the_middle():
    labels = np.arange(400) % 2
    rows, columns = np.ogrid[:65, :65]
    blob = np.exp(-((rows - 15) ** 2 + (columns - 44) ** 2) / (2 * 2.0**2))
    images = np.random.default_rng(0).normal(size=(400, 65, 65)) + labels[:, None, None] * blob
    with threadpool_limits(1):
        alone = ChannelizedHotelling("dense-dog").fit(images, labels)
    with threadpool_limits(2):
        shared = ChannelizedHotelling("dense-dog").fit(images, labels)
    assert shared.centre_ == (15, 44)
    np.testing.assert_array_equal(shared.template_, alone.template_)


def test_a_large_sample_with_no_signal_to_find_is_refused():
    images = np.random.default_rng(0).normal(size=(400, 65, 65))
    with threadpool_limits(2), pytest.raises(InputError, match="signal"):
        ChannelizedHotelling("dense-dog").fit(images, np.zeros(400))


@pytest.mark.parametrize("family", ["dense-dog", "gabor"])
def test_shared_products_are_the_plain_ones_with_the_same_bits_on_any_threads(family):
    images, channels = np.random.default_rng(0).normal(size=(1001, 65, 65)), make_channels(family, (65, 65))
    with threadpool_limits(1):
        alone = inner_products(images, channels)
    with threadpool_limits(2):
        shared = with_own_threads(inner_products)(images, channels)
    np.testing.assert_array_equal(shared, alone)
    np.testing.assert_allclose(shared, np.einsum("irc,krc->ik", images, channels), atol=1e-12)


def test_an_infinite_pixel_on_another_thread_is_refused_without_a_warning():
    images = np.random.default_rng(0).normal(size=(1000, 65, 65))
    images[-1, 0, 0], images[-1, -1, -1] = np.inf, -np.inf
    with threadpool_limits(2), pytest.raises(InputError, match="NaN"):
        ChannelizedHotelling("dense-dog").fit(images, np.arange(1000) % 2)


def test_slow_backgrounds_are_the_same_on_any_threads():
    protocol = {"image": {"size": 16}, "background": {"kind": "clustered-lumpy", "clusters": 5}, "signal": {"sigma": 2}}
    with threadpool_limits(1):
        alone = api.generate(protocol, start=3, stop=12).images
    with threadpool_limits(2):
        shared = api.generate(protocol, start=3, stop=12).images
    np.testing.assert_array_equal(shared, alone)
    assert len(np.unique(shared[:, :, 0, 0])) == 18
