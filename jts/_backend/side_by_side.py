"""Maps the program of one series over a batch on an accelerator, in slices if it would not fit."""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

from jts._backend import platforms
from jts._backend.rewriting import array_type
from jts._backend.rules import restrict
from jts._types import Tree

_VIEWS = ("broadcast_in_dim", "reshape", "slice", "squeeze")  # These operations take no memory of their own.

Levels = tuple[tuple[bool, ...], ...]  # For each vmap, outermost first: the arguments that it maps.


def run(platform: platforms.Platform, program: Callable, levels: Levels, *args: Array) -> Sequence[Array]:
    """Nested maps become a single one, in which any series can take any lane."""
    batch, mapped = batch_shape(levels, args), [any(flags) for flags in zip(*levels)]
    if math.prod(batch) == 1:  # Axes of length one would keep XLA from fusing.
        alone = [x.reshape(x.shape[sum(flags[i] for flags in levels) :]) for i, x in enumerate(args)]
        with platforms.within_series(platform._replace(lanes=1)):
            return [jnp.reshape(x, (*batch, *jnp.shape(x))) for x in program(*alone)]
    function, rows = restrict(program, args, mapped)
    rows = tuple(_flattened(x, batch, flags) for x, flags in zip(rows, filter(any, zip(*levels))))
    return [x.reshape(*batch, *x.shape[1:]) for x in _within_memory(platform, function, rows)]


def batch_shape(levels: Levels, args: Sequence[Array | jax.core.ShapedArray]) -> tuple[int, ...]:
    firsts = [mapped.index(True) for mapped in levels]
    return tuple(args[i].shape[sum(outer[i] for outer in levels[:depth])] for depth, i in enumerate(firsts))


def _flattened(x: Array, batch: tuple[int, ...], flags: tuple[bool, ...]) -> Array:
    own = x.shape[sum(flags) :]
    x = jnp.expand_dims(x, [depth for depth, flag in enumerate(flags) if not flag])
    return jnp.broadcast_to(x, (*batch, *own)).reshape(math.prod(batch), *own)


def _within_memory(platform: platforms.Platform, function: Callable, rows: tuple[Array, ...]) -> list[Array]:
    count = rows[0].shape[0]

    def batched(*rows: Array) -> list[Array]:
        with platforms.within_series(platform._replace(lanes=_known(rows[0].shape[0]))):
            return jax.vmap(function)(*rows)

    whole = jax.make_jaxpr(batched)(*rows)
    parts = min(-(-_peak_bytes(whole.jaxpr) // platform.memory), count) if _known(count) else 1
    if parts <= 1:
        return jax.core.eval_jaxpr(whole.jaxpr, whole.consts, *rows)
    return in_slices(batched, rows, -(-count // parts))


def in_slices(batched: Callable, args: tuple, width: int) -> Tree:
    """Calls a batched function on `width` series at a time, and writes its results in place."""
    count, batched = len(jax.tree.leaves(args)[0]), jax.jit(batched)  # `jit` saves a second trace.

    def part(first: Array | int) -> Tree:
        return batched(*jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, first, width), args))

    def fill(index: Array, outputs: Tree) -> Tree:
        first = jnp.minimum(index * width, count - width)  # The last slice overlaps the one before.
        return jax.tree.map(
            lambda x, y: lax.dynamic_update_slice_in_dim(x, y, first, 0), outputs, part(first)
        )

    blank = jax.tree.map(lambda x: jnp.zeros((count, *x.shape[1:]), x.dtype), jax.eval_shape(part, 0))
    return lax.fori_loop(0, -(-count // width), fill, blank)


def _known(size: object) -> int | None:
    """The size, unless it is a symbol of `jax.export`."""
    return size if isinstance(size, int) else None


def _peak_bytes(jaxpr: core.Jaxpr) -> int:
    """The most bytes of temporaries that would be alive at once if XLA fused no arithmetic."""
    results = {x for x in jaxpr.outvars if isinstance(x, core.Var)}
    views = (eqn for eqn in jaxpr.eqns if eqn.primitive.name in _VIEWS)
    free = results | {*jaxpr.invars, *jaxpr.constvars, *(eqn.outvars[0] for eqn in views)}
    alive: dict[core.Var, int] = {}
    peak = 0
    for equation in reversed(jaxpr.eqns):
        read = (x for x in equation.invars if isinstance(x, core.Var) and x not in free)
        alive.update((x, array_type(x).size * array_type(x).dtype.itemsize) for x in read)
        inner = max(map(_peak_bytes, core.jaxprs_in_params(equation.params)), default=0)
        peak = max(peak, sum(alive.values()) + inner)
        for variable in equation.outvars:
            alive.pop(variable, None)
    return peak
