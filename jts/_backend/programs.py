"""Compiles a function of one series for a chunk of fixed shape, which serves any number of series."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.stages import Compiled, Lowered
from jax.tree_util import PyTreeDef
from threadpoolctl import LibController

from jts._backend import blas, interrupts, placement, platforms, releases, threads
from jts._backend.packing import Leaf, Packing
from jts._types import Tree

_SHORTEST_COMPILED = 32  # All shorter series share one program, since padding them costs next to nothing.
_FINELY_PADDED = 1 << 13  # From this length on, coarse padding would waste more time than compiling does.
_LONG_ROW = 384  # Longer rows get extra places, since a power of two would map them all to one cache set.
_EXTRA_PLACES = 8  # In float64 they move each row by one cache line.


class Job(NamedTuple):
    """A function of one series, and the types of the leaves of its arguments.

    `timed_results` is a prefix of the result's tree, true where time is the leading axis.
    """

    kernel: Callable
    tree: PyTreeDef
    leaves: tuple[Leaf, ...]
    dtype: np.dtype
    timed_results: Tree


class Limits(NamedTuple):
    """The most bytes and series in a chunk, and the most series that go through the kernel together."""

    bytes: int
    rows: int
    width: int


class Program(NamedTuple):
    """`call(wanted, *packed)` gives the packed results of `rows` series.

    It takes them in parts of `width`, and ends at the first whose flag in `wanted` is false. So it spends
    nothing on spare rows. One more flag, always false, follows that of the last part.
    """

    call: Callable
    rows: int
    width: int
    arguments: Packing
    results: Packing
    result_tree: PyTreeDef
    result_bytes: int
    blas: list[LibController]


def padded_length(length: int) -> int:
    """The next compiled length. There are two for each doubling of the length, or sixteen for long series."""
    if length == 1:
        return 1
    extra = _EXTRA_PLACES * (length > _LONG_ROW)
    leading_bits = 2 if length < _FINELY_PADDED else 5
    step = 1 << max((length - extra).bit_length() - leading_bits, 0)
    return max(-(-(length - extra) // step) * step, _SHORTEST_COMPILED) + extra


@functools.lru_cache(maxsize=512)
@interrupts.never_lost()
def compile_job(job: Job, limits: Limits, device: jax.Device, platform: platforms.Platform) -> Program:
    """Compiles ahead of time: once for all threads, and safe to call while a caller is tracing.

    A chunk has fewer rows than the limits allow if its compiled program would not fit the device.
    """
    with jax.enable_x64(job.dtype == np.float64), jax.disable_jit(False), jax.default_device(device):
        one = jax.jit(lambda *leaves: job.kernel(*jax.tree.unflatten(job.tree, leaves)))
        result = one.eval_shape(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in job.leaves))
        types, result_tree = jax.tree.flatten(result)
        timed = jax.tree.leaves(jax.tree.broadcast(job.timed_results, result))
        arguments = Packing(job.leaves)
        results = Packing([Leaf(x.shape, x.dtype, True, flag) for x, flag in zip(types, timed)])

        row_bytes = sum(x.size * x.dtype.itemsize for x in arguments.packed + results.packed if x.mapped)
        placement.require_host_memory(row_bytes)
        wanted = 1 << max(min(limits.bytes // max(row_bytes, 1), limits.rows), 1).bit_length() - 1

        @functools.cache
        def compiled(rows: int) -> Compiled:
            lowered = _lowered(one, arguments, results, rows, min(limits.width, rows))
            return interrupts.in_background(functools.partial(_compiled, lowered, job.dtype, limits, device))

        def bytes_for(rows: int) -> int:
            return sum(placement.footprint(compiled(rows))) + rows * row_bytes

        room = placement.free_bytes(device) // (1 if platform.side_by_side else threads.cores())
        rows = placement.most_that_fit(bytes_for, wanted, room)
        if device.platform == "cpu":
            placement.require_host_memory(bytes_for(rows))
        call, width = compiled(rows), min(limits.width, rows)
    result_bytes = sum(x.size * x.dtype.itemsize for x in results.packed)
    return Program(call, rows, width, arguments, results, result_tree, result_bytes, blas.loaded_libraries())


def _compiled(lowered: Lowered, dtype: np.dtype, limits: Limits, device: jax.Device) -> Compiled:
    with jax.enable_x64(dtype == np.float64), jax.default_device(device):  # Each thread has its own settings.
        if device.platform != "cpu":
            return lowered.compile()
        return releases.compile_for_cpu(lowered, beside_others=limits.rows > 1, slow=limits.width == 1)


def _lowered(one: Callable, arguments: Packing, results: Packing, rows: int, width: int) -> Lowered:
    inputs = [jax.ShapeDtypeStruct((rows if x.mapped else 1, *x.shape), x.dtype) for x in arguments.packed]
    part = functools.partial(_part, one, arguments, results, width)
    chunk = functools.partial(_chunk, part, arguments, results, rows, width)
    return jax.jit(chunk).lower(np.zeros(rows // width + 1, bool), *inputs)


def _part(one: Callable, arguments: Packing, results: Packing, width: int, *packed: Array) -> list[Array]:
    mapped = [leaf.mapped and width > 1 for leaf in arguments.leaves]
    leaves = [x if flag else x[0] for x, flag in zip(arguments.unpack(jnp, packed, width), mapped)]
    if width == 1:
        return results.pack(jnp, [x[None] for x in jax.tree.leaves(one(*leaves))])
    batched = jax.vmap(one, [0 if flag else None for flag in mapped], axis_size=width)
    return results.pack(jnp, jax.tree.leaves(batched(*leaves)))


def _chunk(
    part: Callable,
    arguments: Packing,
    results: Packing,
    rows: int,
    width: int,
    wanted: Array,
    *packed: Array,
) -> list[Array]:
    def goes_on(state: tuple[Array, list[Array]]) -> Array:
        return lax.dynamic_index_in_dim(wanted, state[0], keepdims=False)

    def fill(state: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
        index, outputs = state
        first, pairs = index * width, zip(packed, arguments.packed)
        found = part(*(lax.dynamic_slice_in_dim(x, first, width) if leaf.mapped else x for x, leaf in pairs))
        return index + 1, [lax.dynamic_update_slice_in_dim(*pair, first, 0) for pair in zip(outputs, found)]

    if width == rows:
        return part(*packed)
    outputs = [jnp.empty((rows, *leaf.shape), leaf.dtype) for leaf in results.packed]
    return lax.while_loop(goes_on, fill, (jnp.int32(0), outputs))[1]
