"""Gaussian likelihoods from standardised innovations and a log determinant."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jts._kernels.derivatives import value_and_jacobian
from jts._kernels.linalg import inner_products

Innovations = tuple[Array, Array]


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
