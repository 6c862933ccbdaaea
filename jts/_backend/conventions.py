"""The settings under which kernels are traced."""

import contextlib
import contextvars
from collections.abc import Iterator

import jax

_within_series = contextvars.ContextVar("within_series", default=False)


@contextlib.contextmanager
def conventions() -> Iterator[None]:
    """The kernels' own settings, whatever the caller's are; GPUs would default to TF32."""
    with (
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


@contextlib.contextmanager
def within_series() -> Iterator[None]:
    """`conventions` for the work of one series, inside which nothing needs mapping again."""
    token = _within_series.set(True)
    try:
        with conventions():
            yield
    finally:
        _within_series.reset(token)


def is_within_series() -> bool:
    return _within_series.get()
