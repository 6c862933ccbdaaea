"""Two scans that skip the first `start` steps: a fast one, and one for reverse mode."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._kernels.linalg import element, with_element

Step = Callable[[Any, Any], tuple[Any, Any]]

_LARGEST_TAPED_CARRY = 32


def scan_from(step: Step, carry: Any, xs: Any, start: Array) -> tuple[Any, Any]:
    """`lax.scan` over `xs[start:]`. Earlier outputs are zero and cost nothing."""

    def body(t: Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
        carry, output = step(state[0], jax.tree.map(lambda x: element(x, t), xs))
        return carry, jax.tree.map(lambda ys, y: with_element(ys, t, y), state[1], output)

    length = len(jax.tree.leaves(xs)[0])
    output = jax.eval_shape(step, carry, jax.tree.map(lambda x: x[0], xs))[1]
    outputs = jax.tree.map(lambda y: jnp.zeros((length, *y.shape), y.dtype), output)
    return lax.fori_loop(start, length, body, (carry, outputs))


def reversible_scan_from(step: Step, carry: Any, xs: Any, start: Array) -> tuple[Any, Any]:
    """`scan_from` with a fixed length. Reverse mode keeps O(sqrt(length)) copies of a large carry."""

    def masked(carry: Any, inputs: tuple[Array, Any]) -> tuple[Any, Any]:
        stepped, output = step(carry, inputs[1])
        kept = carry, jax.tree.map(jnp.zeros_like, output)
        return jax.tree.map(lambda new, old: jnp.where(inputs[0], new, old), (stepped, output), kept)

    length = len(jax.tree.leaves(xs)[0])
    inputs = jnp.arange(length) >= start, xs
    if sum(leaf.size for leaf in jax.tree.leaves(carry)) <= _LARGEST_TAPED_CARRY:
        return lax.scan(masked, carry, inputs)

    @jax.checkpoint
    def run_block(carry: Any, block: tuple[Array, Any]) -> tuple[Any, Any]:
        def run() -> tuple[Any, Any]:
            return lax.scan(masked, carry, block)

        idle = jax.tree.map(lambda y: jnp.zeros(y.shape, y.dtype), jax.eval_shape(run)[1])
        return lax.cond(block[0][-1], run, lambda: (carry, idle))

    width = math.isqrt(length)
    extra = -length % width

    def in_blocks(x: Array) -> Array:
        front = jnp.zeros((extra, *x.shape[1:]), x.dtype)
        return jnp.concatenate([front, x]).reshape(-1, width, *x.shape[1:])

    carry, outputs = lax.scan(run_block, carry, jax.tree.map(in_blocks, inputs))
    return carry, jax.tree.map(lambda y: y.reshape(-1, *y.shape[2:])[extra:], outputs)
