"""One-to-one maps from real vectors to covariance and correlation matrices."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._backend.per_series import per_series
from jts._math.covariance.correlations import correlation_of


def covariance_root(raw: Array, k: int) -> Array:
    """A Cholesky factor from k log variances and the entries below the diagonal of L in L D L'."""
    return _unit_lower(raw[k:], k) * jnp.exp(raw[:k] / 2)


def unconstrain_covariance(cov: Array) -> Array:
    """Inverts `covariance_root`."""
    root = jnp.linalg.cholesky(cov)
    return jnp.concatenate([2 * jnp.log(jnp.diagonal(root)), _below_diagonal(root / jnp.diagonal(root))])


@per_series
def constrain_correlation(size: int, raw: Array) -> Array:
    lower = _unit_lower(raw, size)
    return correlation_of(lower @ lower.T)


@per_series
def unconstrain_correlation(correlation: Array) -> Array:
    lower = jnp.linalg.cholesky(correlation)
    return _below_diagonal(lower / jnp.diagonal(lower)[:, None])


def _unit_lower(entries: Array, size: int) -> Array:
    """The lower triangular matrix with a unit diagonal and `entries` below it, row by row."""
    source = np.zeros((size, size), int)
    source[np.tril_indices(size, -1)] = np.arange(2, len(entries) + 2)
    return jnp.concatenate([jnp.arange(2, dtype=entries.dtype), entries])[source + np.eye(size, dtype=int)]


def _below_diagonal(matrix: Array) -> Array:
    """Inverts `_unit_lower`."""
    return matrix[np.tril_indices(len(matrix), -1)]
