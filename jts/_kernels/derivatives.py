"""Jacobians in forward mode, and a gate for gradients."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax


def push_forward(function: Callable, primals: tuple, tangents: tuple, has_aux: bool = False) -> tuple:
    """`jax.jvp` for many tangents, which lie along the leading axis."""

    def along(tangents: tuple) -> tuple:
        return jax.jvp(function, primals, tangents, has_aux=has_aux)

    return jax.vmap(along, out_axes=(None, 0, None)[: 2 + has_aux])(tangents)


def value_and_jacobian[Value](function: Callable[[Array], Value], x: Array) -> tuple[Value, Value]:
    """Forward mode along every coordinate of the vector `x`, which becomes the leading axis."""
    return push_forward(function, (x,), (jnp.eye(x.size, dtype=x.dtype),))


def jacobian_by_rows(function: Callable[[Array], Array], x: Array) -> Array:
    """Forward mode, one coordinate at a time, so that a Hessian needs only a gradient's memory."""
    return lax.map(lambda row: jax.jvp(function, (x,), (row,))[1], jnp.eye(x.size, dtype=x.dtype))


def gate_gradient[Tree](is_open: Array, tree: Tree) -> Tree:
    """The identity, whose derivative is exactly zero, even against NaN, unless `is_open`."""
    return jax.tree.map(lambda x: jnp.where(is_open, x, lax.stop_gradient(x)), tree)
