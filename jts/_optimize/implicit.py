"""Derivatives of a minimum by the data, from the implicit function theorem."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jts._backend.platforms import conventions
from jts._backend.rules import sparse_jvp
from jts._kernels.elimination import inverse_where


def follow_minimum[Data](
    gradient: Callable[[Array, Data], Array],
    hessian: Callable[[Array, Data], Array],
    x: Array,
    data: Data,
    free: Array | None = None,
) -> Array:
    """Returns the minimiser `x`, with the derivative that keeps `gradient(x, data)` at zero.

    That derivative is dx = -hessian^-1 (d gradient / d data). Coordinates that are not `free` stay
    where they are, as do those along which the loss is flat, so the derivative is always finite.
    """

    @jax.custom_jvp
    def minimum(x: Array, data: Data, free: Array) -> Array:
        return x

    @conventions()
    def derivative(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
        x, data, free = minimum(*primals), *primals[1:]
        inverse, _ = inverse_where(free, hessian(x, data))
        _, drift = sparse_jvp(lambda data: gradient(x, data), (data,), (tangents[1],))
        return x, -(inverse * drift).sum(1)

    if not x.size:
        return x
    minimum.defjvp(derivative, symbolic_zeros=True)
    return minimum(x, data, jnp.ones(x.shape, bool) if free is None else free)
