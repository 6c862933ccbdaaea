"""Interrupts, forks and concurrent calls."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
import threadpoolctl

import jts
from jts._backend import blas
from jts._present.figures import styled

SCENES = [
    "fork_before_any_call",
    "interrupt_while_compiling",
    "interrupt_in_the_garbage_collector",
    "interrupt_a_panel",
    "choose_a_start_method",
    "fork_after_a_call",
]


@pytest.mark.skipif(os.name != "posix", reason="It needs signals and forks.")
@pytest.mark.slow
def test_a_process_survives_interrupts_and_ends_at_the_last():
    done = subprocess.run(
        [sys.executable, "-m", "tests.backend.process_worker", *SCENES, "end_beside_an_endless_series"],
        env=os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONUNBUFFERED": ""},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stdout.split() == [*SCENES, "exit_handler"], done.stderr
    assert done.stderr.endswith("KeyboardInterrupt\n")
    assert done.returncode == -signal.SIGINT


def counts(libraries):
    return [library.num_threads for library in libraries]


def test_overlapping_calls_leave_blas_as_it_was():
    def smooth(_):
        return jts.sma(np.ones((2000, 32)), 2, time_axis=1)

    smooth(0)
    libraries = blas.loaded_libraries()
    with threadpoolctl.threadpool_limits(3):
        before, first, second = counts(libraries), blas.one_thread(libraries[:1]), blas.one_thread(libraries)
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert counts(libraries) == [1] * len(libraries)
        assert counts(libraries) == before
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(smooth, range(32)))
        assert counts(libraries) == before


def test_overlapping_plots_leave_the_style_as_it_was():
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    @styled
    def plot(began, ends):
        began.set()
        ends.wait(0.3)

    with ThreadPoolExecutor(2) as pool:
        pool.submit(plot, first_began, second_began).add_done_callback(lambda _: first_ended.set())
        first_began.wait()
        pool.submit(plot, second_began, first_ended).result()
    assert matplotlib.rcParams["text.parse_math"]
