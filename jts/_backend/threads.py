"""Shares tasks among the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_POOL = ThreadPoolExecutor(os.cpu_count(), "jts")  # Starting a thread costs as much as a small panel.


def cores() -> int:
    """The number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def share_out(tasks: Sequence[Any], work: Callable[[Iterable[Any]], None], workers: int) -> None:
    """Calls `work` in several threads, this one among them, with one queue of tasks."""
    # Tasks that run at once lie far apart, so that threads do not wait for the same fresh page.
    run = -(-len(tasks) // workers)
    queue = iter([task for offset in range(run) for task in tasks[offset::run]])
    stopped = threading.Event()

    def drain() -> None:
        try:
            work(task for task in queue if not stopped.is_set())
        except BaseException:  # An interrupt must not wait for the rest of the panel.
            stopped.set()
            raise

    helpers = [_POOL.submit(drain) for _ in range(workers - 1)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():  # One that has not begun, as in a busy pool, has nothing left to do.
                helper.result()
