"""Sample autocorrelations and what follows from them. Sums are divided by n, never by n - lag."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._backend.loops import general_if
from jts._backend.per_series import per_series
from jts._kernels import shifts
from jts._kernels.elimination import solve_definite
from jts._kernels.floats import safe_divide, safe_sqrt
from jts._kernels.shifts import shift_left
from jts._optimize.status import blank_unless
from jts._record import Record, axes
from jts._stats import gaps
from jts._stats.moments import center, standardize
from jts._types import Field

# A partial autocorrelation to whose standard error gaps add more than this has a band that spans all
# possible values. It is set to zero, or its noise would swamp the lags after it.
_MOST_NOISE = 0.5


class Correlogram(Record):
    """Autocorrelations from lag 0, with the half-widths of their confidence bands.

    `acf_band` at lag h is Bartlett's, for an MA(h - 1) process; `pacf_band` is for an AR(h - 1).
    """

    acf: Field = axes("lag")
    pacf: Field = axes("lag")
    acf_band: Field = axes("lag")
    pacf_band: Field = axes("lag")


class YuleWalker(Record):
    """The AR coefficients and shock variance that reproduce the sample autocovariances."""

    one_row_per_series = True

    ar: Field = axes("order")
    sigma2: Field = axes()


class VectorYuleWalker(Record):
    """The VAR coefficients and shock covariance that reproduce the sample autocovariances."""

    one_row_per_series = True

    ar: Field = axes("order", "equation", "variable")
    cov: Field = axes("variable", "other")


class _Autocorrelations(NamedTuple):
    """Sample autocorrelations from lag 0, or those of white noise unless `valid`.

    Each is as precise as it would be in a complete series whose length is its entry of `sizes`.
    """

    values: Array
    sizes: Array
    span: Array
    gapped: Array | bool
    valid: Array


def _autocorrelations(lags: int, may_have_gaps: bool, y: Array) -> _Autocorrelations:
    scores, valid = standardize(y)
    rows, observed = scores.deviations[None], scores.observed[None]
    sums, sizes = (x[:, 0, 0] for x in gaps.restored_products(may_have_gaps, rows, observed, lags))
    values = jnp.where(valid, sums / jnp.where(valid, sums[0], 1), jnp.arange(lags + 1) == 0)
    span = jnp.maximum(gaps.span_of(scores.observed), 1).astype(y.dtype)
    return _Autocorrelations(values, sizes, span, gaps.has_gaps(may_have_gaps, observed), valid)


def partials_of(acf: Array) -> Array:
    """The partial autocorrelations from lag 0, by Schur's recursion."""

    def step(pair: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        gain, change = pair
        partial = change[0] / gain[0]
        return (gain - partial * change, shift_left(change - partial * gain)), partial

    return jnp.concatenate([acf[:1], lax.scan(step, (acf, shift_left(acf)), length=len(acf) - 1)[1]])


def _partials_with_gaps(sample: _Autocorrelations) -> tuple[Array, Array]:
    """Durbin and Levinson's recursion, for correlations that no process need have."""
    bound, first = 1 - 1 / sample.span, (jnp.arange(len(sample.values)) == 0).astype(sample.values.dtype)

    def step(carry: tuple, at_lag: tuple[Array, Array]) -> tuple[tuple, tuple[Array, Array]]:
        (forward, backward, recent, variance), (value, size) = carry, at_lag
        backward, recent = shifts.pad(backward, 1, -1), shifts.pad(recent, 1, -1)
        predicted = -(forward * recent).sum()
        # The filter that whitens the series amplifies the noise that gaps add to its correlations.
        gain = (1 - predicted**2) * (forward**2).sum() / variance
        noise = gain * (lax.rsqrt(size) - lax.rsqrt(sample.span))
        partial = jnp.where(noise > _MOST_NOISE, 0, jnp.clip((value - predicted) / variance, -bound, bound))
        filters = forward - partial * backward, backward - partial * forward
        recent += first * (predicted + partial * variance)
        return (*filters, recent, variance * (1 - partial**2)), (partial, noise)

    start, by_lag = (first, first, first, first[0]), (sample.values[1:], sample.sizes[1:])
    partials, noise = lax.scan(step, start, by_lag)[1]
    return jnp.concatenate([first[:1], partials]), shifts.pad(noise, 1, 0)


def _partials(sample: _Autocorrelations) -> tuple[Array, Array]:
    """The partial autocorrelations, and what gaps add to their standard errors."""
    return general_if(
        sample.gapped,
        lambda: _partials_with_gaps(sample),
        lambda: (partials_of(sample.values), jnp.zeros_like(sample.values)),
    )


@per_series
def acf(lags: int, may_have_gaps: bool, y: Array) -> Array:
    sample = _autocorrelations(lags, may_have_gaps, y)
    return jnp.where(sample.valid, sample.values, jnp.nan)


@per_series
def pacf(lags: int, may_have_gaps: bool, y: Array) -> Array:
    sample = _autocorrelations(lags, may_have_gaps, y)
    return jnp.where(sample.valid, _partials(sample)[0], jnp.nan)


@per_series
def correlogram(lags: int, may_have_gaps: bool, y: Array, quantile: Array) -> Correlogram:
    sample = _autocorrelations(lags, may_have_gaps, y)
    partials, noise = _partials(sample)
    earlier = shifts.lagged(jnp.cumsum(sample.values**2), 1, 1) - 1
    errors = jnp.sqrt(1 / sample.sizes + 2 * earlier / sample.span), lax.rsqrt(sample.span) + noise
    bands = (jnp.where(jnp.arange(lags + 1) > 0, quantile * error, 0) for error in errors)
    return blank_unless(sample.valid, Correlogram(sample.values, partials, *bands))


class _Autocovariances(NamedTuple):
    """`values` and `sizes` as for autocorrelations, (lags + 1, k, k); `valid` for each variable."""

    values: Array
    sizes: Array
    observed: Array
    valid: Array


def _autocovariances(lags: int, may_have_gaps: bool, y: Array) -> _Autocovariances:
    centered = jax.vmap(center)(y.T)
    rows = centered.deviations * lax.rsqrt(jnp.maximum(centered.nobs, 1))[:, None]
    values, sizes = gaps.restored_products(may_have_gaps, rows, centered.observed, lags)
    return _Autocovariances(values, sizes, centered.observed, centered.finite & (centered.nobs > 0))


@per_series
def autocovariance(lags: int, may_have_gaps: bool, y: Array) -> Array:
    values, _, _, valid = _autocovariances(lags, may_have_gaps, y)
    return jnp.where(valid[:, None] & valid, values, jnp.nan)


@per_series
def cross_correlation(lags: int, may_have_gaps: bool, y: Array) -> Array:
    values, _, _, valid = _autocovariances(lags, may_have_gaps, y)
    valid &= jnp.diagonal(values[0]) > 0
    std = jnp.sqrt(jnp.where(valid, jnp.diagonal(values[0]), 1))
    return safe_divide(values, std[:, None] * std, valid[:, None] & valid)


@per_series
def cross_correlation_band(lags: int, may_have_gaps: bool, y: Array, quantile: Array) -> Array:
    _, sizes, _, valid = _autocovariances(lags, may_have_gaps, y)
    return jnp.where(valid[:, None] & valid, quantile * lax.rsqrt(sizes), jnp.nan)


def _block_toeplitz(gamma: Array, size: int) -> Array:
    """The covariance of `size` consecutive rows, the latest first."""
    two_sided, k = jnp.concatenate([gamma[:0:-1].mT, gamma]), gamma.shape[1]
    blocks = two_sided[len(gamma) - 1 + np.arange(size) - np.arange(size)[:, None]]
    return blocks.transpose(0, 2, 1, 3).reshape(size * k, size * k)


def _made_definite(sample: _Autocovariances) -> Array:
    """Adds as much white noise as makes the autocovariances valid, which with gaps they need not be.

    The least eigenvalue of the correlations ends as far above zero as it was below, and above the error that
    gaps give the most precise of them.
    """
    gamma, variances = sample.values, jnp.diagonal(sample.values[0])
    std = jnp.sqrt(jnp.where(variances > 0, variances, 1))
    corr = gamma / (std[:, None] * std)[None]
    errors = (1 - corr**2) * safe_sqrt(1 / sample.sizes - 1 / gaps.span_of(sample.observed.any(0)))
    floor = errors.at[0].set(jnp.where(np.eye(len(std)), 1, errors[0])).min() * (gamma.size > 1)
    least = jnp.linalg.eigvalsh(_block_toeplitz(corr, len(corr)))[0]
    added = jnp.where(
        gaps.has_gaps(True, sample.observed), jnp.maximum(jnp.maximum(floor, -least) - least, 0), 0
    )
    return gamma.at[0].add(jnp.diag(added * variances)) / (1 + added)


def _solve_yule_walker(gamma: Array) -> tuple[Array, Array, Array]:
    """From autocovariances (p + 1, k, k): the coefficients, the shock covariance, and if they are unique."""
    p, k = len(gamma) - 1, gamma.shape[1]
    targets = gamma[1:].mT.reshape(p * k, k)
    solution, usable = solve_definite(_block_toeplitz(gamma, p), targets)
    return solution.reshape(p, k, k).mT, gamma[0] - targets.T @ solution, usable.all()


@per_series
def vector_yule_walker(order: int, may_have_gaps: bool, y: Array) -> VectorYuleWalker:
    sample = _autocovariances(order, may_have_gaps, y)
    gamma = general_if(
        gaps.has_gaps(may_have_gaps, sample.observed), lambda: _made_definite(sample), lambda: sample.values
    )
    *estimates, unique = _solve_yule_walker(gamma)
    return blank_unless(sample.valid.all() & unique, VectorYuleWalker(*estimates))


def yule_walker(order: int, may_have_gaps: bool, y: Array) -> YuleWalker:
    estimates = vector_yule_walker(order, may_have_gaps, y[:, None])
    return YuleWalker(estimates.ar[:, 0, 0], estimates.cov[0, 0])
