"""Runs a function of one series on whatever the user passed. Every public computation goes through here."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jts._backend import chunks, devices, placement, platforms, threads
from jts._backend.packing import Leaf
from jts._backend.programs import Job, padded_length
from jts._types import AnyArray, Namespace, Tree


class Operand(NamedTuple):
    """A pytree whose leaves start with the axes `batch`.

    In a `timed` operand time comes next. The function must then treat leading NaN as padding, since
    `run` may add some to reuse a compiled length.
    """

    tree: Tree
    batch: tuple[int, ...] = ()
    timed: bool = False


@dataclasses.dataclass(frozen=True)
class Bound:
    """`functools.partial` that compares by value, so that compiled code is found again."""

    function: Callable
    static: tuple[Hashable, ...]

    def __post_init__(self) -> None:
        if inspect.ismethod(self.function):  # A method compares its object by identity, and not by value.
            object.__setattr__(self, "static", (self.function.__self__, *self.static))
            object.__setattr__(self, "function", self.function.__func__)

    def __call__(self, *args: Tree) -> Tree:
        with platforms.conventions():
            return self.function(*self.static, *args)


def run(
    function: Callable,
    static: tuple[Hashable, ...],
    *operands: Operand,
    timed_results: Tree = False,
    slow: bool = False,
    seconds_per_value: float = 0.0,
    into: np.ndarray | None = None,
) -> Tree:
    """Maps `function(*static, *trees)` over the operands' batch axes, which broadcast.

    JAX data gives JAX arrays under JAX's dtype rules. Host data gives NumPy arrays of its own
    precision, whatever `jax_enable_x64` says.

    Args:
        function: The work of one series.
        static: Its hashable leading arguments.
        *operands: Its other arguments. The timed ones, if any, are the data.
        timed_results: A prefix of the result's tree, true where time is the leading axis.
        slow: Whether a series takes far longer than copying it. A CPU then shares out even a few, and
            shows a progress bar after a while.
        seconds_per_value: Roughly the least that a CPU core takes for each value of the data. Host data goes
            to a GPU only if this makes the job a long one.
        into: For host data, the memory for the first result, which must be large.
    """
    threads.require_own_threads()
    batch, kernel = common_batch(operands), Bound(function, static)
    trees = [_broadcast(operand, batch) for operand in operands]
    tree: Any
    leaves, tree = jax.tree.flatten(trees)
    owners = [operand for operand, part in zip(operands, tree.children()) for _ in range(part.num_leaves)]
    data = [x for x, owner in zip(leaves, owners) if owner.timed] or [x for x in leaves if _is_real(x)]
    in_jax = [leaf for leaf in leaves if isinstance(leaf, jax.Array)]
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in in_jax)
    gives_jax = traced or any(isinstance(leaf, jax.Array) for leaf in data)
    dtype = _jax_dtype(in_jax) if gives_jax else data[0].dtype
    if traced or (gives_jax and not all(map(placement.is_on_host, in_jax))):
        mapped = tuple(bool(operand.batch) for operand in operands)
        with platforms.unchecked():
            return devices.run_in_place(_mapped(kernel, mapped, len(batch), dtype), trees, mapped)

    arrays, types, padding = _on_host(leaves, owners, batch, dtype)
    job = Job(kernel, tree, types, dtype, timed_results)
    committed = placement.committed_device(in_jax) if gives_jax else None
    device = committed or placement.device_for_host_data(seconds_per_value * data[0].size)
    rows, result_tree = chunks.run(job, device, arrays, math.prod(batch), padding, slow, into)
    results = [np.ascontiguousarray(x).reshape(batch + x.shape[1:]) if batch else x[0] for x in rows]
    if gives_jax:
        results = jax.device_put(results, committed)
    return jax.tree.unflatten(result_tree, results)


def _on_host(
    leaves: Sequence[AnyArray], owners: Sequence[Operand], batch: tuple[int, ...], dtype: np.dtype
) -> tuple[list[np.ndarray], tuple[Leaf, ...], int]:
    """The leaves with one leading axis of series, their compiled types, and the padding in time."""
    arrays, types, padding = [], [], 0
    for leaf, owner in zip(leaves, owners):
        shape = leaf.shape[len(batch) :] if owner.batch else leaf.shape
        arrays.append(np.asarray(leaf).reshape(math.prod(batch) if owner.batch else 1, *shape))
        if owner.timed:
            padding = padded_length(shape[0]) - shape[0]
            shape = (shape[0] + padding, *shape[1:])
        # A lone series counts as a batch of one, so that it can use the program of a panel.
        mapped = 0 not in shape and bool(owner.batch or not batch)
        types.append(Leaf(shape, dtype if _is_real(leaf) else leaf.dtype, mapped, owner.timed))
    return arrays, tuple(types), padding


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


def is_concrete(tree: Tree) -> bool:
    """Whether the values are known now, as they are outside `jit`, `vmap` and `grad`."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def namespace(*arrays: object) -> Namespace:
    """`jax.numpy` if any argument is a JAX array, else `numpy`."""
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def _is_real(leaf: AnyArray) -> bool:
    return leaf.dtype.kind == "f"


def _jax_dtype(arrays: Sequence[jax.Array]) -> np.dtype:
    strong = [x.dtype for x in arrays if _is_real(x) and not jax.typeof(x).weak_type]
    return max(strong, key=lambda dtype: dtype.itemsize, default=jnp.result_type(float))


def _broadcast(operand: Operand, batch: tuple[int, ...]) -> Tree:
    if operand.batch in ((), batch):
        return operand.tree
    depth = len(operand.batch)
    return jax.tree.map(lambda x: namespace(x).broadcast_to(x, batch + x.shape[depth:]), operand.tree)


@functools.lru_cache(maxsize=512)
def _mapped(kernel: Bound, mapped: tuple[bool, ...], depth: int, dtype: np.dtype) -> Callable:
    def function(*trees: Tree) -> Tree:
        return kernel(*jax.tree.map(lambda x: x.astype(dtype) if _is_real(x) else x, trees))

    for _ in range(depth):
        function = jax.vmap(function, tuple(0 if flag else None for flag in mapped))
    return jax.jit(function)


def like(reference: AnyArray, array: AnyArray) -> Any:
    """`array` with the dtype of `reference` and, unless it is traced, in the same library."""
    if isinstance(array, jax.core.Tracer):
        return array
    return namespace(reference).asarray(array, reference.dtype)
