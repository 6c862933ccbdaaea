"""What differs between a CPU and an accelerator, and which of the two is being compiled for.

A CPU takes one series at a time, so its loops stop as soon as that series allows. An accelerator takes
all series side by side. There a loop of unknown length waits for the host at every iteration, and the
cost of a step is the memory that it moves. Kernels read the fields of `current()` and name no platform.
"""

import contextlib
import contextvars
import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax

# Up to this many lanes times squared state size, a filter leaves an accelerator mostly idle.
_IDLE_ENTRIES = 1 << 14
_SHORTEST_PARALLEL = 256  # A shorter series has too few steps to repay the extra work of parallelism in time.
_STRETCH_MULTIPLE = 8  # Stretches are a multiple of the steps that `entries` takes in one iteration.


class Platform(NamedTuple):
    """The choices that suit one kind of device.

    Attributes:
        side_by_side: Whether series share their loops, which must then have a fixed length.
        lanes: How many series do so; None if only the running program will know.
        stores_passes: Whether a pass over a series is cheaper to store than to fuse with its readers.
        taps_at_once: The most terms of a weighted window that one pass adds up.
        window_radix: The most terms of a plain window that one pass adds up.
        has_batched_eig: Whether eigenvalues of many matrices cost no round trip for each.
        memory: The bytes that a call may take, where the device does not say or is not yet known.
    """

    side_by_side: bool
    lanes: int | None
    stores_passes: bool
    taps_at_once: int
    window_radix: int
    has_batched_eig: bool
    memory: int = 16 << 30

    def stretch_length(self, length: int, state_size: int) -> int:
        """How many points a filter takes in sequence; fewer than `length` if it is to be parallel in time.

        That does several times the work, which pays only while the lanes leave the device mostly idle.
        """
        is_idle = self.side_by_side and self.lanes and self.lanes * state_size**2 <= _IDLE_ENTRIES
        if is_idle and length >= _SHORTEST_PARALLEL:
            return _STRETCH_MULTIPLE * math.ceil(math.sqrt(length) / _STRETCH_MULTIPLE)
        return length


CPU = Platform(False, lanes=1, stores_passes=True, taps_at_once=8, window_radix=2, has_batched_eig=True)
ACCELERATOR = Platform(
    True, lanes=None, stores_passes=False, taps_at_once=128, window_radix=64, has_batched_eig=False
)

_current: contextvars.ContextVar[Platform | None] = contextvars.ContextVar("current", default=None)
_selected: contextvars.ContextVar[Platform | None] = contextvars.ContextVar("selected", default=None)


def current() -> Platform:
    """The platform for which the work of a series is being traced."""
    return _current.get() or CPU


def selected() -> Platform | None:
    """The platform that `select` has put in place of the device's own."""
    return _selected.get()


def stored(x: jax.Array) -> jax.Array:
    """Keeps XLA from computing `x` again for each of its readers, where that is the dearer way."""
    return jax.lax.optimization_barrier(x) if current().stores_passes else x


@contextlib.contextmanager
def select(platform: Platform) -> Iterator[None]:
    """Compiles a platform's programs for whatever device is there, as tests of an accelerator need."""
    with _holding(_selected, platform), _jit_key()(platform):
        yield


@functools.cache
def _jit_key() -> Callable[[Platform], contextlib.AbstractContextManager]:
    """A part of `jit`'s cache key. It is made on demand, since a new key empties JAX's caches."""
    return jax.make_user_context()


@contextlib.contextmanager
def conventions() -> Iterator[None]:
    """The kernels' own settings, whatever the caller's are; GPUs would default to TF32."""
    with (
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def unchecked() -> contextlib.AbstractContextManager:
    """Suspends `jax_debug_nans` and `jax_debug_infs`, since NaN means missing and roots may be infinite."""
    is_checking = jax.debug_nans.value or jax.debug_infs.value
    return _without_checks() if is_checking else contextlib.nullcontext()


@contextlib.contextmanager
def _without_checks() -> Iterator[None]:
    with jax.debug_nans(False), jax.debug_infs(False):
        yield


@contextlib.contextmanager
def within_series(platform: Platform) -> Iterator[None]:
    """`conventions` for the work of one series, inside which nothing needs mapping again."""
    with _holding(_current, platform), conventions():
        yield


def is_within_series() -> bool:
    return _current.get() is not None


@contextlib.contextmanager
def _holding[T](variable: contextvars.ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
