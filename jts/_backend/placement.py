"""Chooses the device for host data, and how many series fit on a device at once."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from jts._backend import platforms, threads

_COMPILATION_SECONDS = 120  # A GPU must save this much time, about twice what a fit takes to compile for it.
_CORES_A_GPU_IS_WORTH = 8  # This is a cautious figure, about half of the estimate for an H100.
# A narrower program must shrink memory below this share, or the search stops. Each try is a compilation, and
# some memory does not depend on the number of series.
_LEAST_SAVING = 0.99
_HOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


def platform_of(device: jax.Device) -> platforms.Platform:
    return platforms.selected() or (platforms.CPU if device.platform == "cpu" else platforms.ACCELERATOR)


def accelerator() -> platforms.Platform:
    """The choices for an accelerator, with a lower memory limit if JAX's default device is small."""
    usual, statistics = platforms.ACCELERATOR, jax.local_devices()[0].memory_stats()
    return usual._replace(memory=min(usual.memory, statistics["bytes_limit"] // 2)) if statistics else usual


def is_on_host(leaf: object) -> bool:
    """Whether NumPy can read an array without a transfer."""
    if isinstance(leaf, jax.core.Tracer):
        return False
    if not isinstance(leaf, jax.Array):
        return True
    device, *others = leaf.sharding.device_set
    return not others and not platform_of(device).side_by_side


def committed_device(leaves: Sequence[object]) -> jax.Device | None:
    """The device on which the user has put any of these, if there is one."""
    return next((next(iter(x.devices())) for x in leaves if isinstance(x, jax.Array) and x.committed), None)


def device_for_host_data(core_seconds: float) -> jax.Device:
    """The user's `jax.default_device`, or else the CPU, unless a GPU would finish this much work sooner."""
    if (chosen := jax.default_device.value) is not None:
        return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen
    default = jax.local_devices()[0]
    if default.platform == "cpu" or "cpu" not in (getattr(jax.config, "jax_platforms", None) or "cpu"):
        return default
    pays = core_seconds / threads.cores() > _COMPILATION_SECONDS + core_seconds / _CORES_A_GPU_IS_WORTH
    return default if pays else jax.local_devices(backend="cpu")[0]


def free_bytes(device: jax.Device) -> int:
    """The memory that a program may take on a device, with a tenth kept for fragmentation."""
    if statistics := device.memory_stats():
        return (statistics["bytes_limit"] - statistics["bytes_in_use"]) * 9 // 10
    return platform_of(device).memory


def require_host_memory(needed: int) -> None:
    """Refuses a call that cannot fit. The system might grant the memory, and then kill the process."""
    if needed > _HOST_BYTES:
        raise ValueError(
            f"This call needs {needed / 2**30:,.0f} GiB, and the limit is this machine's memory of "
            f"{_HOST_BYTES / 2**30:,.0f} GiB. Use fewer series, variables, steps, lags or paths."
        )


class Footprint(NamedTuple):
    """The bytes that running a compiled program takes, besides its arguments."""

    temporaries: int
    results: int


def footprint(compiled: Any) -> Footprint:
    analysis = compiled.memory_analysis()
    return Footprint(analysis.temp_size_in_bytes, analysis.output_size_in_bytes)


def most_that_fit(bytes_for: Callable[[int], int], count: int, room: int) -> int:
    """`count`, or else a power of two below it for which `bytes_for` is within `room` or stops falling."""
    before = math.inf
    while count > 1 and room < (needed := bytes_for(count)) < _LEAST_SAVING * before:
        count, before = 1 << max(count * room // needed, 1).bit_length() - 1, needed
    return count
