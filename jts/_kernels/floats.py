"""Floating-point arithmetic whose derivatives stay finite."""

import jax.numpy as jnp
from jax import Array


def epsilon(x: Array) -> float:
    """The rounding unit of the dtype of `x`."""
    return float(jnp.finfo(x.dtype).eps)


def safe_sqrt(x: Array) -> Array:
    """The square root, with value and derivative zero where `x` is not positive."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))


def safe_divide(numerator: Array, denominator: Array, valid: Array) -> Array:
    """The ratio where `valid`; elsewhere NaN, with derivative zero."""
    return jnp.where(valid, numerator / jnp.where(valid, denominator, 1), jnp.nan)
