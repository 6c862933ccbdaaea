"""Gaussian likelihoods from standardised innovations and a log determinant."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._kernels.derivatives import (
    is_perturbed,
    jacobian_by_rows,
    sparse_jvp,
    value_and_jacobian,
    with_reference,
)
from jts._kernels.linalg import inner_products
from jts._kernels.per_series import per_series

Innovations = tuple[Array, Array]
Scalar = Callable[[Array, Any], Array]


def sum_of_squares(errors: Array) -> Array:
    """`errors @ errors`."""
    return inner_products(errors[None], errors[None])[0, 0]


def log_likelihood(innovations: Innovations, count: Array, variance: Array | float = 1.0) -> Array:
    """The log density of `count` points whose covariance is `variance` times the filter's."""
    errors, log_det = innovations
    constant = count * (math.log(2 * math.pi) + jnp.log(variance))
    return -(constant + log_det + sum_of_squares(errors) / variance) / 2


def profile_loss(innovations: Innovations, count: Array) -> Array:
    """Minus the log-likelihood at the best overall variance, up to a constant."""
    errors, log_det = innovations
    return (count * jnp.log(sum_of_squares(errors) / count) + log_det) / 2


def gauss_newton(
    innovations: Callable[[Array], Innovations], x: Array, count: Array
) -> tuple[Array, Array, Array]:
    """`profile_loss` at `x`, its gradient and its Gauss-Newton curvature, in one forward pass.

    The loss is a monotone function of the sum of squares of errors * exp(log_det / (2 count)).
    """
    (errors, log_det), (slopes, log_det_slopes) = value_and_jacobian(innovations, x)
    rows = jnp.concatenate([errors[None], slopes])
    products = inner_products(rows, rows)
    variance = products[0, 0] / count
    fit, spread = products[0, 1:] / variance, log_det_slopes / (2 * count)
    cross = (fit + count * spread / 2)[:, None] * spread
    curvature = products[1:, 1:] / variance + cross + cross.T
    return (count * jnp.log(variance) + log_det) / 2, fit + count * spread, curvature


class Objective(NamedTuple):
    """One scalar function of a short vector and of data, in two implementations.

    `fast` allows forward mode only, which is the cheaper way to differentiate by a short vector.
    `plain` allows every transformation, and gives the derivatives by the data in O(T).
    """

    fast: Scalar
    plain: Scalar

    def __call__(self, x: Array, data: Any) -> Array:
        function = jax.custom_jvp(lambda x, data: per_series(self.fast)(x, data))
        function.defjvp(self._jvp, symbolic_zeros=True)
        return function(x, data)

    def value_and_gradient(self, x: Array, data: Any) -> tuple[Array, Array]:
        """The value, and the gradient by `x`."""
        either = with_reference(self._forward, jax.value_and_grad(self.plain))
        return per_series(either)(x, data)

    def gradient(self, x: Array, data: Any) -> Array:
        """The gradient by `x`."""
        return self.value_and_gradient(x, data)[1]

    def hessian(self, x: Array, data: Any) -> Array:
        """The second derivatives by `x`."""

        def fast(x: Array, data: Any) -> Array:
            return jacobian_by_rows(lambda x: self._forward(x, data)[1], x)

        return per_series(with_reference(fast, jax.hessian(self.plain)))(x, data)

    def _forward(self, x: Array, data: Any) -> tuple[Array, Array]:
        return value_and_jacobian(lambda x: self.fast(x, data), x)

    def _jvp(self, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
        if is_perturbed(tangents[1]):
            return sparse_jvp(per_series(self.plain), primals, tangents)
        value, gradient = self.value_and_gradient(*primals)
        return value, (gradient * tangents[0]).sum()
