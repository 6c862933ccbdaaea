"""Runs JAX arrays where they lie: on an accelerator, or sharded over a mesh."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec


def is_on_one_cpu(leaf: Any) -> bool:
    """Whether NumPy can read a concrete array without a transfer."""
    if not isinstance(leaf, jax.Array):
        return True
    device, *others = leaf.sharding.device_set
    return not others and getattr(device, "platform", None) == "cpu"


def committed_device(leaves: Sequence[Any]) -> Any:
    """The device that results must go to, if the user put any argument on one."""
    return next((x.sharding for x in leaves if isinstance(x, jax.Array) and x.committed), None)


def run_in_place(function: Callable, trees: Sequence[Any], mapped: tuple[bool, ...]) -> Any:
    """Calls a batched function. If the series are sharded, each device loops over its own."""
    batched = jax.tree.leaves([tree for tree, flag in zip(trees, mapped) if flag])
    sharding = next(filter(None, map(_series_sharding, batched)), None)
    if sharding is None:
        return function(*trees)
    specs = tuple(sharding.spec if flag else PartitionSpec() for flag in mapped)
    placed = [
        jax.tree.map(functools.partial(_place, sharding=sharding.update(spec=spec)), tree)
        for tree, spec in zip(trees, specs)
    ]
    return _sharded(function, sharding, specs)(*placed)


def _series_sharding(leaf: Any) -> NamedSharding | None:
    """How the first axis is split. A tracer knows this only on a mesh with explicit axes."""
    if not isinstance(leaf, jax.Array):
        return None
    sharding = jax.typeof(leaf).sharding if isinstance(leaf, jax.core.Tracer) else leaf.sharding
    if isinstance(sharding, NamedSharding) and len(sharding.spec) and sharding.spec[0] is not None:
        return NamedSharding(sharding.mesh, PartitionSpec(sharding.spec[0]))
    return None


def _place(leaf: Any, sharding: NamedSharding) -> jax.Array:
    if isinstance(sharding.mesh, jax.sharding.AbstractMesh):
        return jax.sharding.reshard(leaf, sharding)
    return jax.device_put(leaf, sharding)


@functools.lru_cache(maxsize=128)
def _sharded(function: Callable, sharding: NamedSharding, specs: tuple[PartitionSpec, ...]) -> Callable:
    return jax.jit(
        jax.shard_map(function, mesh=sharding.mesh, in_specs=specs, out_specs=sharding.spec, check_vma=False)
    )
