"""Lets Ctrl-C end a call at once, although XLA can stop neither a compilation nor a series.

Such work is left to end by itself in a daemon thread.
"""

import _thread
import atexit
import concurrent.futures
import contextlib
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future

import jax

_WAKING_SECONDS = 0.1  # Not every way of interrupting Python wakes a thread that waits for a lock.
_GRACE_SECONDS = 0.3  # The last series of most panels end within this time, which allows an ordinary exit.

_abandoned: set[Future] = set()


def in_background[T](function: Callable[[], T]) -> T:
    """Calls `function` in a new thread, which an interrupt abandons."""
    future: Future[T] = Future()
    try:
        _start(future, function)
        return result_of(future)
    except BaseException:
        abandon([future])
        raise


def fulfil[T](future: Future[T], function: Callable[[], T]) -> None:
    """Gives the future the outcome of `function`, unless it has been cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)


def result_of[T](future: Future[T]) -> T:
    while not future.done():
        with contextlib.suppress(TimeoutError):
            future.exception(_WAKING_SECONDS)
    return future.result()


def when_ready(array: jax.Array) -> jax.Array:
    """Waits for a running program. NumPy would wait too, but would not respond to Ctrl-C."""
    try:
        return array.block_until_ready()
    except BaseException:
        _start(watcher := Future[jax.Array](), array.block_until_ready)
        _remember(watcher)
        raise


def abandon(futures: Iterable[Future]) -> None:
    """Cancels those that have not begun, and leaves the others to end by themselves."""
    for future in futures:
        if not future.cancel():
            _remember(future)


def is_work_abandoned() -> bool:
    return bool(_abandoned)


@contextlib.contextmanager
def never_lost() -> Iterator[None]:
    """Repeats an interrupt that lands where Python ignores exceptions.

    Tracing spends a good part of its time collecting garbage, and JAX has a callback there.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = sys.unraisablehook

    def repeat(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(_WAKING_SECONDS, _thread.interrupt_main).start()
        else:
            usual(unraisable)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = usual


def _start[T](future: Future[T], function: Callable[[], T]) -> None:
    threading.Thread(target=fulfil, args=(future, function), name="jts", daemon=True).start()


def _remember(future: Future) -> None:
    _abandoned.add(future)
    future.add_done_callback(_abandoned.discard)


@atexit.register
def _before_exit() -> None:
    """XLA crashes if the interpreter is taken down around it, so the exit waits for abandoned work.

    A script that Ctrl-C has ended does not wait, and neither does one that gets another meanwhile.
    """
    was_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    with contextlib.suppress(KeyboardInterrupt):
        concurrent.futures.wait(_abandoned.copy(), _GRACE_SECONDS if was_interrupted else None)
    if not all(future.done() for future in _abandoned.copy()):
        atexit.register(id, _EndBySignal())  # Python lets go of this once every exit handler has run.


class _EndBySignal:
    """Ends the process as Python does after Ctrl-C, with files flushed but no module torn down."""

    def __del__(self) -> None:
        for each in gc.get_objects():
            if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                with contextlib.suppress(OSError, ValueError):
                    each.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        os._exit(128 + signal.SIGINT)  # The first process of a container cannot signal itself.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandoned.clear)
