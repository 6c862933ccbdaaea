"""Keeps BLAS to one thread while chunks run on every core, where its own would only compete."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders: set[object] = set()
_counts_before: dict[str, tuple[Any, int]] = {}


def loaded_libraries() -> list[Any]:
    """Those with one count for the whole process. OpenMP's is for each thread, and XLA's never read ours."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if getattr(library, "threading_layer", None) != "openmp"]


@contextlib.contextmanager
def one_thread(libraries: Sequence[Any]) -> Iterator[None]:
    """Calls may overlap in any order: the first notes each count, and the last puts it back."""
    holder = object()
    try:
        with _lock:
            _holders.add(holder)
            for library in libraries:
                if library.filepath not in _counts_before:
                    _counts_before[library.filepath] = library, library.num_threads
                    library.set_num_threads(1)
        yield
    finally:
        with _lock:
            _holders.discard(holder)
            while _counts_before and not _holders:
                library, count = _counts_before.popitem()[1]
                library.set_num_threads(count)
