"""Ljung and Box's test that a series has no autocorrelation."""

import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import windows
from jts._stats import gaps
from jts._stats.distributions import TestResult, gamma_tail
from jts._stats.moments import standardize

# On complete data the chi-square distribution holds its level up to this many lags for each point.
_FEW_LAGS = 0.22
# Squared autocorrelations are correlated, which adds about this times lags / (n + lags) to the statistic's
# variance, as a share of the chi-square's.
_EXCESS_VARIANCE = 1.5


@per_series
def _ljung_box_statistic(lags: int, may_have_gaps: bool, y: Array) -> tuple[Array, Array, Array, Array]:
    """The statistic, the lags at which any pair is observed, n, and the span of the series."""
    scores, valid = standardize(y)
    sums = windows.lagged_products(scores.deviations[None], lags)[1:, 0, 0]
    pairs = gaps.pairs_at_lags(may_have_gaps, scores.observed.astype(y.dtype), lags)[1:]
    count = jnp.maximum(scores.nobs, 1)
    statistic = (1 + 2 / count) * (sums**2 / jnp.maximum(pairs, 1)).sum()
    tested = (pairs > 0).sum(dtype=jnp.int32)
    return jnp.where(valid, statistic, jnp.nan), tested, count, gaps.span_of(scores.observed).astype(y.dtype)


def ljung_box(lags: int, small_sample: bool, may_have_gaps: bool, y: Array, fitted: Array) -> TestResult:
    statistic, tested, count, span = _ljung_box_statistic(lags, may_have_gaps, y)
    df = tested - fitted
    mean, share = df.astype(y.dtype), tested / jnp.maximum(span, 1)
    is_corrected = small_sample & ((share > _FEW_LAGS) | (count < span))
    variance = 2 * mean * (1 + jnp.where(is_corrected, _EXCESS_VARIANCE * share / (1 + share), 0))
    statistic = jnp.where(df > 0, statistic, jnp.nan)
    return TestResult(statistic, gamma_tail(statistic, mean, variance), df.astype(jnp.int32))
