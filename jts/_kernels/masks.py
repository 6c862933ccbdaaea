"""Counts and positions in masks, in int32 whatever the x64 setting."""

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels.products import combine


def first_true(mask: Array) -> Array:
    """The index of the first true entry, or the length if there is none."""
    return jnp.where(mask, jnp.arange(len(mask), dtype=jnp.int32), len(mask)).min()


def after_last_true(mask: Array) -> Array:
    """One more than the index of the last true entry, or zero if there is none."""
    return jnp.where(mask, jnp.arange(1, len(mask) + 1, dtype=jnp.int32), 0).max()


def count_true(mask: Array) -> Array:
    """The number of true entries."""
    return mask.sum(dtype=jnp.int32)


def is_free_of_infinities(y: Array, exog: Array) -> Array:
    return ~(jnp.isinf(y).any() | jnp.isinf(exog).any())


def best_index(criteria: Array) -> Array:
    """The position of the lowest finite criterion along the first axis; -1 if none is finite."""
    finite = jnp.isfinite(criteria)
    return jnp.where(finite.any(0), jnp.argmin(jnp.where(finite, criteria, jnp.inf), 0), -1)


def complete_columns(rows: Array) -> Array:
    """`isfinite(rows).all(0)` by way of the means, which vectorises."""
    return jnp.isfinite(combine(jnp.full(len(rows), 1 / len(rows), rows.dtype), lax.stop_gradient(rows)))
