"""Keeps BLAS to one thread while chunks run on every core, where its own would only compete."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_holders: set[object] = set()
_counts_before: dict[str, tuple[LibController, int]] = {}


def loaded_libraries() -> list[LibController]:
    """The loaded BLAS libraries that have one thread count for the whole process.

    OpenMP keeps a count for each thread, so setting ours would have no effect on XLA's threads.
    """
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if getattr(library, "threading_layer", None) != "openmp"]


@contextlib.contextmanager
def one_thread(libraries: Sequence[LibController]) -> Iterator[None]:
    """Limits the libraries to one thread.

    Calls may overlap in any order: the first to enter notes each count, and the last to leave restores it.
    """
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
