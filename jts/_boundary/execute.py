"""The one way in: runs a function of one series on whatever the user passed."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jts._boundary import chunks, devices


class Operand(NamedTuple):
    """A pytree whose leaves start with the axes `batch`.

    In a `timed` operand time comes next. The function must then treat leading NaN as padding, since
    the boundary may add some to reuse a compiled length.
    """

    tree: Any
    batch: tuple[int, ...] = ()
    timed: bool = False


@dataclasses.dataclass(frozen=True)
class Bound:
    """`functools.partial` that compares by value, so that compiled code is found again."""

    function: Callable
    static: tuple[Hashable, ...]

    def __call__(self, *args: Any) -> Any:
        return self.function(*self.static, *args)


def run(
    function: Callable,
    static: tuple[Hashable, ...],
    *operands: Operand,
    timed_results: Any = False,
    progress: bool = False,
) -> Any:
    """Maps `function(*static, *trees)` over the operands' batch axes, which broadcast.

    JAX data gives JAX arrays under JAX's dtype rules. Host data gives NumPy arrays of its own
    precision, whatever `jax_enable_x64` says.

    Args:
        function: The work of one series.
        static: Its hashable leading arguments.
        *operands: Its other arguments. The timed ones, if any, are the data.
        timed_results: A prefix of the result's tree, true where time is the leading axis.
        progress: Whether to show a progress bar if the work takes long.
    """
    batch = common_batch(operands)
    leaves = jax.tree.leaves([operand.tree for operand in operands])
    data = jax.tree.leaves([operand.tree for operand in operands if operand.timed])
    data = data or [leaf for leaf in leaves if _is_real(leaf)]
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
    gives_jax = traced or any(isinstance(leaf, jax.Array) for leaf in data)
    dtype = _jax_dtype(leaves) if gives_jax else data[0].dtype
    trees = [_broadcast(operand, batch) for operand in operands]
    mapped = tuple(bool(operand.batch) for operand in operands)
    kernel = Bound(function, static)
    if traced or (gives_jax and not all(map(devices.is_on_one_cpu, leaves))):
        return devices.run_in_place(_mapped(kernel, mapped, len(batch), dtype), trees, mapped)
    timed = tuple(operand.timed for operand in operands)
    job = chunks.Job(kernel, mapped, timed, dtype, timed_results)
    results = chunks.run(job, jax.tree.map(np.asarray, trees), batch, progress)
    if gives_jax:
        return jax.device_put(results, devices.committed_device(leaves))
    return jax.tree.map(lambda x: x[()] if x.ndim == 0 else x, results)


def common_batch(operands: Sequence[Operand]) -> tuple[int, ...]:
    shapes = {operand.batch for operand in operands} - {()}
    if len(shapes) < 2:
        return next(iter(shapes), ())
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"The arguments hold different numbers of series: their batch shapes are {sorted(shapes)}. "
            "Give each either one entry per series or a single one for all."
        ) from None


def is_concrete(tree: Any) -> bool:
    """Whether the values are known now, as they are outside `jit`, `vmap` and `grad`."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any argument is a JAX array, else `numpy`."""
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def _is_real(leaf: Any) -> bool:
    return leaf.dtype.kind == "f"


def _jax_dtype(leaves: Sequence[Any]) -> np.dtype:
    real = [leaf for leaf in leaves if isinstance(leaf, jax.Array) and _is_real(leaf)]
    strong = [leaf.dtype for leaf in real if not jax.typeof(leaf).weak_type]
    return max(strong, key=lambda dtype: dtype.itemsize, default=jnp.result_type(float))


def _broadcast(operand: Operand, batch: tuple[int, ...]) -> Any:
    if operand.batch in ((), batch):
        return operand.tree
    depth = len(operand.batch)
    return jax.tree.map(lambda x: namespace(x).broadcast_to(x, batch + x.shape[depth:]), operand.tree)


@functools.lru_cache(maxsize=512)
def _mapped(kernel: Bound, mapped: tuple[bool, ...], depth: int, dtype: np.dtype) -> Callable:
    def function(*trees: Any) -> Any:
        return kernel(*jax.tree.map(lambda x: x.astype(dtype) if _is_real(x) else x, trees))

    for _ in range(depth):
        function = jax.vmap(function, tuple(0 if flag else None for flag in mapped))
    return jax.jit(function)
