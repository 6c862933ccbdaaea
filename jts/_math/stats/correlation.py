"""Sample autocorrelations and what follows from them. Sums are divided by n, never by n - lag."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels import shifts, windows
from jts._kernels.linalg import safe_divide, solve_definite
from jts._kernels.shifts import advance
from jts._math.estimate import blank_unless
from jts._math.stats.distributions import TestResult, chi_square_test
from jts._math.stats.moments import center, standardize
from jts._record import Record, axes, record


@record
class Correlogram(Record):
    """Autocorrelations from lag 0, with the half-widths of their confidence bands.

    `acf_band` at lag h is Bartlett's, for an MA(h - 1) process; `pacf_band` is for an AR(h - 1).
    """

    acf: Array = axes("lag")
    pacf: Array = axes("lag")
    acf_band: Array = axes("lag")
    pacf_band: Array = axes("lag")


@record
class YuleWalker(Record):
    """The AR coefficients and shock variance that reproduce the sample autocovariances."""

    _one_row_per_series = True

    ar: Array = axes("order")
    sigma2: Array = axes()


@record
class VectorYuleWalker(Record):
    """The VAR coefficients and shock covariance that reproduce the sample autocovariances."""

    _one_row_per_series = True

    ar: Array = axes("order", "equation", "variable")
    cov: Array = axes("variable", "other")


def _autocorrelations(lags: int, y: Array) -> tuple[Array, Array, Array]:
    """The autocorrelations (white noise's if there are none), n, and whether they exist."""
    scores, valid = standardize(y)
    sums = windows.lagged_products(scores.deviations[None], lags)[:, 0, 0]
    values = jnp.where(valid, sums / jnp.where(valid, sums[0], 1), jnp.arange(lags + 1) == 0)
    return values, scores.nobs, valid


def partials_of(acf: Array) -> Array:
    """Schur's recursion, from lag 0."""

    def step(pair: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        gain, change = pair
        partial = change[0] / gain[0]
        return (gain - partial * change, advance(change - partial * gain)), partial

    return jnp.concatenate([acf[:1], lax.scan(step, (acf, advance(acf)), length=len(acf) - 1)[1]])


@per_series
def acf(lags: int, y: Array) -> Array:
    values, _, valid = _autocorrelations(lags, y)
    return jnp.where(valid, values, jnp.nan)


@per_series
def pacf(lags: int, y: Array) -> Array:
    values, _, valid = _autocorrelations(lags, y)
    return jnp.where(valid, partials_of(values), jnp.nan)


@per_series
def correlogram(lags: int, y: Array, quantile: Array) -> Correlogram:
    values, count, valid = _autocorrelations(lags, y)
    white = jnp.where(jnp.arange(lags + 1) > 0, quantile * lax.rsqrt(jnp.maximum(count, 1)), 0)
    inflation = jnp.sqrt(2 * shifts.lagged(jnp.cumsum(values**2), 1, 1) - 1)
    return blank_unless(valid, Correlogram(values, partials_of(values), white * inflation, white))


@per_series
def _ljung_box_statistic(lags: int, y: Array) -> Array:
    values, count, valid = _autocorrelations(lags, y)
    terms = values[1:] ** 2 / jnp.maximum(count - jnp.arange(1, lags + 1), 1)
    return jnp.where(valid & (count > lags), count * (count + 2) * terms.sum(), jnp.nan)


def ljung_box(lags: int, y: Array, fitted: Array) -> TestResult:
    return chi_square_test(_ljung_box_statistic(lags, y), lags - fitted)


def _autocovariances(lags: int, y: Array) -> tuple[Array, Array]:
    """Dividing each variable by the root of its own n keeps the sequence positive semidefinite."""
    centered = jax.vmap(center)(y.T)
    rows = centered.deviations * lax.rsqrt(jnp.maximum(centered.nobs, 1))[:, None]
    return windows.lagged_products(rows, lags), centered.finite & (centered.nobs > 0)


@per_series
def autocovariance(lags: int, y: Array) -> Array:
    values, valid = _autocovariances(lags, y)
    return jnp.where(valid[:, None] & valid, values, jnp.nan)


@per_series
def cross_correlation(lags: int, y: Array) -> Array:
    values, valid = _autocovariances(lags, y)
    valid &= jnp.diagonal(values[0]) > 0
    std = jnp.sqrt(jnp.where(valid, jnp.diagonal(values[0]), 1))
    return safe_divide(values, std[:, None] * std, valid[:, None] & valid)


def _solve_yule_walker(gamma: Array) -> tuple[Array, Array, Array]:
    """From autocovariances (p + 1, k, k): the coefficients, the shock covariance, and if unique."""
    p, k = len(gamma) - 1, gamma.shape[1]
    two_sided = jnp.concatenate([gamma[:0:-1].mT, gamma])
    toeplitz = two_sided[p + np.arange(p) - np.arange(p)[:, None]].transpose(0, 2, 1, 3).reshape(p * k, p * k)
    targets = gamma[1:].mT.reshape(p * k, k)
    solution, usable = solve_definite(toeplitz, targets)
    return solution.reshape(p, k, k).mT, gamma[0] - targets.T @ solution, usable.all()


@per_series
def vector_yule_walker(order: int, y: Array) -> VectorYuleWalker:
    gamma, valid = _autocovariances(order, y)
    *estimates, unique = _solve_yule_walker(gamma)
    return blank_unless(valid.all() & unique, VectorYuleWalker(*estimates))


def yule_walker(order: int, y: Array) -> YuleWalker:
    estimates = vector_yule_walker(order, y[:, None])
    return YuleWalker(estimates.ar[:, 0, 0], estimates.cov[0, 0])
