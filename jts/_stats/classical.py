"""The seasonal pattern of the classical decomposition."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._kernels import shifts, windows
from jts._types import Series


def cycle_weights(period: int, dtype: np.dtype) -> Array:
    """Those of a centred moving average over one cycle."""
    return jnp.asarray(np.convolve(np.ones(period), [1] if period % 2 else [0.5, 0.5]) / period, dtype)


def seasonal_pattern(period: int, y: Series, is_multiplicative: Array | bool) -> Array:
    """The mean deviation of each season from a centred moving average, beginning with that of `y[0]`.

    The deviations add up to zero. If multiplicative, they are shares of the average. Where no whole cycle
    surrounds a point, as near a gap, the series' mean stands in for the average, with a tiny weight.
    """
    observed = ~jnp.isnan(y)
    values, half = jnp.where(observed, y, 0), period // 2
    weights = cycle_weights(period, y.dtype)
    trend, coverage = (
        windows.weighted_sums(shifts.pad(x, 0, half), weights)[half:]
        for x in (values, observed.astype(y.dtype))
    )
    is_whole = coverage > 1 - 0.25 / period
    trend = jnp.where(is_whole, trend, values.sum() / jnp.maximum(observed.sum(), 1))
    deviations = (values - trend) / jnp.where(is_multiplicative & (trend > 0), trend, 1)
    trust = jnp.where(observed, jnp.where(is_whole, 1, jnp.finfo(y.dtype).eps ** 2), 0).astype(y.dtype)
    sums, counts = (
        shifts.pad(x, 0, -len(y) % period).reshape(-1, period).sum(0) for x in (trust * deviations, trust)
    )
    pattern = sums / jnp.where(counts > 0, counts, 1)
    return (pattern - pattern.mean()) / jnp.where(is_multiplicative, 1 + pattern.mean(), 1)


def without_pattern(pattern: Array, y: Series, is_multiplicative: Array | bool) -> Series:
    season = jnp.resize(pattern, y.shape)
    return jnp.where(is_multiplicative, y / jnp.where(is_multiplicative, 1 + season, 1), y - season)
