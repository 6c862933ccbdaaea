"""Moments of one series."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import element
from jts._backend.per_series import per_series
from jts._kernels.floats import safe_divide, safe_sqrt
from jts._kernels.masks import count_true, first_true


class Centered(NamedTuple):
    """A series less its mean, zero where missing. `finite` is false if it held an infinity."""

    deviations: Array
    observed: Array
    nobs: Array
    finite: Array


def center(y: Array) -> Centered:
    """Measures from the first point before averaging, so that a constant becomes exactly zero."""
    observed = jnp.isfinite(y)
    count = count_true(observed).astype(y.dtype)
    first = lax.stop_gradient(element(y, first_true(observed)))
    shifted = jnp.where(observed, y - first, 0)
    deviations = jnp.where(observed, shifted - shifted.sum() / jnp.maximum(count, 1), 0)
    return Centered(deviations, observed, count, ~jnp.isinf(y).any())


def standardize(y: Array, ddof: int = 0) -> tuple[Centered, Array]:
    """The z-scores, zero where missing, and whether they exist."""
    centered = center(y)
    std = safe_sqrt((centered.deviations**2).sum() / jnp.maximum(centered.nobs - ddof, 1))
    valid = centered.finite & (std > 0) & (centered.nobs > ddof)
    return centered._replace(deviations=centered.deviations / jnp.where(valid, std, 1)), valid


@per_series
def zscore(ddof: int, y: Array) -> Array:
    scores, valid = standardize(y, ddof)
    return jnp.where(valid & scores.observed, scores.deviations, jnp.nan)


@per_series
def standardized_moment(order: int, less: float, y: Array) -> Array:
    scores, valid = standardize(y)
    return safe_divide((scores.deviations**order).sum(), scores.nobs, valid) - less
