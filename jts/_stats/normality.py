"""Jarque and Bera's test of normality."""

import math

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtr

from jts._backend.per_series import in_lockstep, per_series
from jts._stats import surfaces
from jts._stats.distributions import TestResult
from jts._stats.moments import standardize

FEWEST_POINTS = 5  # The response surface was fitted to samples of this size and larger.
_ENOUGH_POINTS = 30  # From here on, the chi-square distribution holds the level of a single series.


def non_normality(scores: Array, count: Array) -> Array:
    """n (S^2 + K^2 / 4) / 6 for each row of z-scores, from its skewness S and excess kurtosis K."""
    skewness, kurtosis = ((scores**order).sum(-1) / count for order in (3, 4))
    return count * (skewness**2 + (kurtosis - 3) ** 2 / 4) / 6


def normal_score(statistic: Array, n: Array, k: int) -> Array:
    """Wilson and Hilferty's cube root, of a sum of k statistics over its exact mean for normal data."""
    skewness = 6 * (n - 2) / ((n + 1) * (n + 3))
    kurtosis = (24 * n / (n + 3) * (n - 2) / (n + 5) * (n - 3) + 36) / (n + 1) ** 2
    ratio = statistic / (k * n * (skewness + kurtosis / 4) / 6)
    return 3 * math.sqrt(k) * (jnp.cbrt(ratio) - 1 + 1 / (9 * k))


def surface_variables(n: Array, k: int) -> list[Array]:
    return [lax.rsqrt(n / FEWEST_POINTS), jnp.full_like(n, k**-0.5)]


@in_lockstep
def small_sample_pvalue(k: int, statistic: Array, count: Array) -> Array:
    """For the sum of the statistics of k uncorrelated series of `count` points."""
    n, known = jnp.maximum(count, FEWEST_POINTS), statistic > 0
    score = normal_score(jnp.where(known, statistic, 1), n, k)
    pvalue = ndtr(-surfaces.to_limit("normality", score, surface_variables(n, k)))
    return jnp.where(known, pvalue, jnp.where(statistic == 0, 1, jnp.nan))


@per_series
def _jarque_bera_statistic(y: Array) -> tuple[Array, Array]:
    scores, valid = standardize(y)
    statistic = non_normality(scores.deviations, jnp.maximum(scores.nobs, 1))
    return jnp.where(valid, statistic, jnp.nan), scores.nobs


def jarque_bera(small_sample: bool, y: Array) -> TestResult:
    statistic, count = _jarque_bera_statistic(y)
    pvalue = jnp.exp(-statistic / 2)  # The tail of the chi-square distribution with two degrees of freedom.
    if small_sample:
        pvalue = jnp.where(count < _ENOUGH_POINTS, small_sample_pvalue(1, statistic, count), pvalue)
    return TestResult(statistic, pvalue, jnp.int32(2))
