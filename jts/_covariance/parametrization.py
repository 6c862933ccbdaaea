"""One-to-one maps from real vectors to covariance and correlation matrices."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._covariance import limits
from jts._covariance.correlations import correlation_of
from jts._kernels.floats import epsilon

# These are powers of the dtype's largest number. The filter of a system multiplies covariances by each other,
# and its coefficients by ratios of standard deviations, so the range is narrower than for one series.
_VARIANCES = -0.28, 0.42
# The eigenvalues of a correlation matrix stay this many rounding units above zero, so that it can be
# factorised.
_LEAST_EIGENVALUE = 1000


def covariance_root(raw: Array, k: int) -> Array:
    """A Cholesky factor from k log variances and the entries below the diagonal of L in L D L'."""
    return _unit_lower(raw[k:], k) * jnp.exp(raw[:k] / 2)


def unconstrain_covariance(cov: Array) -> Array:
    """Inverts `covariance_root`."""
    root = jnp.linalg.cholesky(cov)
    return jnp.concatenate([2 * jnp.log(jnp.diagonal(root)), _below_diagonal(root / jnp.diagonal(root))])


def limited_covariance(raw: Array, coefficients: Array) -> Array:
    """The covariance of `covariance_root`, limited so that its likelihood can be evaluated.

    `coefficients` has a row for each equation.
    """
    k, effects = len(coefficients), limits.magnitudes(raw, _VARIANCES[1] / 2)
    deviations = jnp.exp(limits.log_variances(coefficients, *_VARIANCES).apply(raw[:k]) / 2)
    root = jnp.diag(deviations) + effects.apply(jnp.tril(_unit_lower(raw[k:], k), -1) * deviations)
    return root @ root.T * _shrinkage(root)


def unlimited_covariance(cov: Array, coefficients: Array) -> Array:
    """Inverts `limited_covariance`. Correlations beyond its reach are taken as they are."""
    widened = cov / _shrinkage(cov)
    reachable = (jnp.diagonal(jnp.linalg.cholesky(lax.stop_gradient(widened))) > 0).all()
    root = jnp.linalg.cholesky(jnp.where(reachable, widened, cov))
    log_variances = limits.log_variances(coefficients, *_VARIANCES).invert(2 * jnp.log(jnp.diagonal(root)))
    lower = limits.magnitudes(cov, _VARIANCES[1] / 2).invert(root) / jnp.diagonal(root)
    return jnp.concatenate([log_variances, _below_diagonal(lower)])


def _shrinkage(like: Array) -> Array:
    """Factors that keep the eigenvalues of a correlation matrix clear of its rounding errors."""
    off_diagonal = jnp.full_like(like, 1 - _LEAST_EIGENVALUE * epsilon(like))
    return jnp.where(jnp.eye(len(like), dtype=bool), 1, off_diagonal)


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
