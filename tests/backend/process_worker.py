"""Scenes for `test_process`, which need a process of their own. Each prints its name once it has passed."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jts
from jts._backend import interrupts, releases, threads
from jts._execution.execute import Operand, run

PANEL = np.arange(4000.0).reshape(-1, 2)


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def wait_until_idle():
    while interrupts.is_work_abandoned():
        time.sleep(0.01)


def total(row):
    return row.sum()


def totals(function=total):
    return run(function, (), Operand(PANEL, (len(PANEL),)), slow=True)


def fork_before_any_call():
    if not (child := os.fork()):
        os._exit(int(jts.stats.skewness([1.0, 2, 3]) != 0))
    assert os.waitpid(child, 0)[1] == 0


def interrupt_while_compiling():
    released, compile_for_cpu = threading.Event(), releases.compile_for_cpu

    def deaf(*args, **options):
        assert threading.current_thread() is not threading.main_thread()
        press_ctrl_c()
        released.wait()
        return compile_for_cpu(*args, **options)

    releases.compile_for_cpu = deaf
    with pytest.raises(KeyboardInterrupt):
        totals()
    releases.compile_for_cpu = compile_for_cpu
    assert_allclose(totals(), PANEL.sum(1))
    released.set()
    wait_until_idle()


def interrupt_in_the_garbage_collector():
    def collected(phase, info):
        gc.callbacks.remove(collected)
        raise KeyboardInterrupt

    def traced_for_ever(row):
        gc.callbacks.append(collected)
        while True:
            gc.collect(0)

    with pytest.raises(KeyboardInterrupt):
        totals(traced_for_ever)
    assert sys.unraisablehook is sys.__unraisablehook__


def spin(row):
    """Takes `row[0]` steps. The sum makes it large enough for XLA to run in a thread of its own."""
    start = 0.0, jnp.sin(row[0] * np.arange(5000)).sum()
    return jax.lax.while_loop(lambda x: x[0] < row[0], lambda x: (x[0] + 1, jnp.cos(x[1])), start)


def spin_until_interrupted(steps):
    def pressing(array, when_ready=interrupts.when_ready):
        if threading.current_thread() is threading.main_thread():
            threading.Timer(0.02, press_ctrl_c).start()
        return when_ready(array)

    with mock.patch.object(interrupts, "when_ready", pressing):
        run(spin, (), Operand(np.array(steps)[:, None], (len(steps),)), slow=True)


def interrupt_a_panel():
    with pytest.raises(KeyboardInterrupt):  # Each chunk begins with a slow series, and then has endless ones.
        spin_until_interrupted([3e7, *[np.inf] * 63] * 2 * threads.cores())
    assert_allclose(totals(), PANEL.sum(1))
    wait_until_idle()


def choose_a_start_method():
    multiprocessing.set_start_method("spawn")


def fork_after_a_call():
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        try:
            totals()
        except RuntimeError as error:
            os._exit("spawn" not in str(error))
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def end_beside_an_endless_series():
    atexit.register(print, "exit_handler")
    spin_until_interrupted([np.inf] * 100)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
    for name in sys.argv[1:]:
        globals()[name]()
        print(name)
