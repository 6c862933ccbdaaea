"""Runs a random function of one series, so that each series of a batch draws from its own stream."""

import math
from collections.abc import Callable, Hashable

import jax
import jax.numpy as jnp
import numpy as np

from jts._execution.execute import Bound, Operand, common_batch, run
from jts._types import Tree


def run_random(
    function: Callable,
    static: tuple,
    key: jax.Array,
    *operands: Operand,
    copies: int | None = None,
    slow: bool = False,
) -> Tree:
    """`run` for `function(*static, key, *trees)`; `copies` adds a last batch axis of independent calls."""
    typed = isinstance(key, jax.Array) and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    if not typed and getattr(key, "dtype", None) != np.uint32:
        raise TypeError(f"`key` must be a JAX random key, such as jax.random.key(0); got {key!r}.")
    bits = jax.random.key_data(key) if typed else key
    operands = (Operand(bits, bits.shape[:-1]), *operands)
    batch = common_batch(operands)
    if copies is not None:
        batch, operands = (*batch, copies), tuple(map(_with_last_batch_axis, operands))
    keys, *others = operands
    xp = jnp if jax.export.is_symbolic_dim(math.prod(batch)) else np
    streams = None if batch == keys.batch else xp.arange(math.prod(batch), dtype=np.uint32).reshape(batch)
    implementation = jax.random.key_impl(key) if typed else None
    static = Bound(function, static), implementation
    return run(_with_key, static, keys, Operand(streams, batch), *others, slow=slow)


def _with_last_batch_axis(operand: Operand) -> Operand:
    if not operand.batch:
        return operand
    widened = jax.tree.map(lambda x: x[(slice(None),) * len(operand.batch) + (None,)], operand.tree)
    return operand._replace(tree=widened, batch=(*operand.batch, 1))


def _with_key(
    function: Bound, implementation: Hashable, bits: jax.Array, stream: jax.Array | None, *trees: Tree
) -> Tree:
    key = jax.random.wrap_key_data(bits, impl=implementation)
    return function(key if stream is None else jax.random.fold_in(key, stream), *trees)
