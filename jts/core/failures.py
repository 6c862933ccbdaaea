"""Tells the user of an eager call how many series failed, and why."""

import contextlib
import contextvars
import warnings
from collections.abc import Iterator

from jax import Array

from jts._execution.execute import is_concrete, namespace
from jts._optimize.status import Status, is_converged

_CAUSES = {
    Status.MAX_STEPS: "the optimiser stopped early",
    Status.DEGENERATE: "constant, collinear or exactly fitted data",
    Status.TOO_SHORT: "too few observations",
    Status.NON_FINITE: "an infinite value or undefined likelihood",
}

_SILENCED = contextvars.ContextVar("jts_failures_silenced", default=False)


class FitWarning(UserWarning):
    """Some series of an eager call failed; their `status` says why."""


def count_statuses(status: Array) -> dict[Status, int]:
    counts = {member: int((status == member.value).sum()) for member in Status}
    return {member: count for member, count in counts.items() if count}


def describe_statuses(status: Array) -> str:
    return ", ".join(f"{count:,} {member.name}" for member, count in count_statuses(status).items())


@contextlib.contextmanager
def reported_later() -> Iterator[None]:
    """Holds back the warnings of this thread alone; a filter of `warnings` would reach every thread."""
    token = _SILENCED.set(True)
    try:
        yield
    finally:
        _SILENCED.reset(token)


def warn_of_failures(status: Array, stacklevel: int) -> None:
    if _SILENCED.get() or not is_concrete(status):
        return
    if failed := status.size - int(namespace(status).count_nonzero(is_converged(status))):
        causes = [
            f"{n:,} {member.name} ({_CAUSES[member]})"
            for member, n in count_statuses(status).items()
            if member in _CAUSES
        ]
        message = f"{failed:,} of {status.size:,} series failed: {', '.join(causes)}. See `status`."
        warnings.warn(message, FitWarning, stacklevel=stacklevel)
