"""Shares tasks among the cores."""

import functools
import os
import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

from jts._backend import interrupts

_requests: queue.SimpleQueue[tuple[Future, Callable[[], None]]] = queue.SimpleQueue()
_helpers: list[threading.Thread] = []  # They are kept, since starting one costs as much as a small panel.
_has_run = _lacks_threads = False


def cores() -> int:
    """The number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def share_out[Task](tasks: Sequence[Task], work: Callable[[Iterable[Task]], None], workers: int) -> None:
    """Calls `work` in several threads, this one among them, with one queue of tasks.

    After an error or an interrupt it does not wait for the others, which the caller must tell to stop.
    """
    # Tasks that run at once lie far apart, so that threads do not wait for the same fresh page.
    run = -(-len(tasks) // workers)
    drain = functools.partial(work, iter([task for offset in range(run) for task in tasks[offset::run]]))
    shares: list[Future] = [Future() for _ in range(workers - 1)]
    try:
        _start_helpers(len(shares))
        for share in shares:
            _requests.put((share, drain))
        drain()
        for share in shares:
            if not share.cancel():  # One that has not begun, as in a busy pool, has nothing left to do.
                interrupts.result_of(share)
    except BaseException:
        interrupts.abandon(shares)
        raise


def require_own_threads() -> None:
    """Refuses to run in a fork of a process that has started XLA's threads, since a fork lacks them."""
    global _has_run
    if _lacks_threads:
        raise RuntimeError(
            "This process is a fork of one that has already run jts, and JAX would hang in it. Start worker "
            'processes with multiprocessing.get_context("spawn").'
        )
    _has_run = True


def _start_helpers(count: int) -> None:
    """Starts helpers until there are `count`. A standard pool would make the exit wait for their series."""
    while len(_helpers) < count:
        helper = threading.Thread(target=_serve, name="jts", daemon=True)
        helper.start()
        _helpers.append(helper)


def _serve() -> None:
    while True:
        interrupts.fulfil(*_requests.get())


def _note_fork() -> None:
    global _lacks_threads
    _lacks_threads = _has_run


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
