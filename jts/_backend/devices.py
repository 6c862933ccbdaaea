"""Runs JAX arrays where they lie: on an accelerator, or sharded over a mesh."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from jts._backend import placement
from jts._backend.rules import restrict
from jts._backend.side_by_side import in_slices
from jts._types import AnyArray, Tree


def run_in_place(function: Callable, trees: Sequence[Tree], mapped: tuple[bool, ...]) -> Tree:
    """Calls a batched function. If the series are sharded, each device loops over its own."""
    batched = jax.tree.leaves([tree for tree, flag in zip(trees, mapped) if flag])
    sharding = next(filter(None, map(_series_sharding, batched)), None)
    if sharding is None:
        return _within_memory(function, trees, mapped)
    specs = tuple(sharding.spec if flag else PartitionSpec() for flag in mapped)
    placed = [
        jax.tree.map(functools.partial(_place, sharding=sharding.update(spec=spec)), tree)
        for tree, spec in zip(trees, specs)
    ]
    return _sharded(function, sharding, specs)(*placed)


def _within_memory(function: Callable, trees: Sequence[Tree], mapped: tuple[bool, ...]) -> Tree:
    """Takes the first batch axis in slices if the compiled program needs more memory than is free."""
    arrays = [leaf for leaf in jax.tree.leaves(trees) if isinstance(leaf, jax.Array)]
    if not any(mapped) or any(isinstance(x, jax.core.Tracer) or len(x.devices()) > 1 for x in arrays):
        return function(*trees)
    count = len(jax.tree.leaves([tree for tree, flag in zip(trees, mapped) if flag])[0])
    types, structure = jax.tree.flatten(jax.tree.map(jax.typeof, trees))

    def at_width(width: int) -> Any:
        return function if width == count else _sliced(function, mapped, width)

    def footprint(width: int) -> placement.Footprint:
        known = _footprints(function, structure, *types)
        if width not in known:
            known[width] = placement.footprint(at_width(width).lower(*trees).compile())
        return known[width]

    device = placement.committed_device(arrays) or next(iter(arrays[0].devices()))
    room = placement.free_bytes(device) - footprint(count).results
    if room <= 0:  # No slice would help, and JAX will say that the results do not fit.
        return function(*trees)
    return at_width(placement.most_that_fit(lambda n: footprint(n).temporaries, count, room))(*trees)


@functools.lru_cache(maxsize=512)
def _footprints(*key: Hashable) -> dict[int, placement.Footprint]:
    """A mutable cache, for one function and its argument types, of the footprint at each width."""
    return {}


@functools.lru_cache(maxsize=128)
def _sliced(function: Callable, mapped: tuple[bool, ...], width: int) -> Callable:
    return jax.jit(lambda *trees: in_slices(*restrict(function, trees, mapped), width))


def _series_sharding(leaf: AnyArray) -> NamedSharding | None:
    """How the first axis is split. A tracer knows this only on a mesh with explicit axes."""
    if not isinstance(leaf, jax.Array):
        return None
    sharding = jax.typeof(leaf).sharding if isinstance(leaf, jax.core.Tracer) else leaf.sharding
    if isinstance(sharding, NamedSharding) and len(sharding.spec) and sharding.spec[0] is not None:
        return NamedSharding(sharding.mesh, PartitionSpec(sharding.spec[0]))
    return None


def _place(leaf: AnyArray, sharding: NamedSharding) -> jax.Array:
    if isinstance(sharding.mesh, jax.sharding.AbstractMesh):
        return jax.sharding.reshard(leaf, sharding)
    return jax.device_put(leaf, sharding)


@functools.lru_cache(maxsize=128)
def _sharded(function: Callable, sharding: NamedSharding, specs: tuple[PartitionSpec, ...]) -> Callable:
    return jax.jit(
        jax.shard_map(function, mesh=sharding.mesh, in_specs=specs, out_specs=sharding.spec, check_vma=False)
    )
