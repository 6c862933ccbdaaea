"""Correlated normal draws."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._covariance.factors import whiten
from jts._kernels.normal import box_muller
from jts._kernels.products import combine


def correlated_normal(
    shape: tuple[int, ...], match_moments: bool, key: Array, factor: Array, mean: Array, std: Array
) -> Array:
    """mean + std * (factor z) for standard normal z."""
    count, size = math.prod(shape), len(factor)
    draws = jax.random.normal(key, (*shape, size), factor.dtype).reshape(count, size)
    if match_moments:
        draws = _whitened(draws)
    mixed = jnp.matmul(draws, (std[:, None] * factor).T, precision="highest")
    return (mean[None] + mixed).reshape(*shape, size)


@per_series
def correlated_block(count: int, key: Array, factor: Array, mean: Array, std: Array) -> Array:
    """An even `count` of `correlated_normal` draws: one cache-sized piece of a large sample."""
    draws = box_muller(key, count * len(factor) // 2, factor.dtype).reshape(len(factor), count)
    return mean + combine(std[:, None] * factor, draws).T


@per_series
def _whitened(draws: Array) -> Array:
    """The draws, moved to a sample mean of zero and a sample covariance of the identity."""
    for _ in range(2):  # A second pass removes what rounding leaves of an ill-conditioned first.
        draws -= draws.mean(0)
        draws = whiten(draws.T, draws.T @ draws / (len(draws) - 1)).T
    return draws
