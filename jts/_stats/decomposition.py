"""A series as a trend, one or more seasons, and a remainder, with little weight on outliers.

It alternates local regressions and then reweighs the points, as STL does (Cleveland et al. 1990), and takes
several seasons in turn, as MSTL does (Bandara, Hyndman and Bergmeir 2021).
"""

import dataclasses

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels import shifts, windows
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import first_true
from jts._record import Record, axes
from jts._stats import seasonality
from jts._stats.classical import cycle_weights
from jts._stats.moments import center
from jts._types import Field, Series

_PASSES = 3
_ROBUST_PASSES = 6  # Each reweighs the points, and the weights of gross outliers settle in about four.
_CUTOFF = 6  # A remainder of this many times the median one gets a quarter of the weight.


class Decomposition(Record):
    """`trend + seasonal + remainder` is the series. The first two also fill its gaps.

    `seasons` is an array with a last axis for the part of `seasonal` that belongs to each period.
    """

    trend: Field = axes("time")
    seasonal: Field = axes("time")
    remainder: Field = axes("time")
    seasons: Field = dataclasses.field(metadata={"axes": None})


@per_series
def decompose(periods: tuple[int, ...], is_robust: bool, y: Series) -> Decomposition:
    is_finite = ~jnp.isinf(y).any()
    y = gate_gradient(is_finite, y)
    deviations, observed, *_ = center(y)
    present = observed.astype(y.dtype)

    def refine(
        carry: tuple[Array, list[Array], Array], _: None
    ) -> tuple[tuple[Array, list[Array], Array], None]:
        trend, seasons, weights = carry
        for index, period in enumerate(periods):
            others = sum(seasons[:index] + seasons[index + 1 :], trend)
            seasons[index] = _season(deviations - others, weights, period)
        adjusted = deviations - sum(seasons)
        trend = seasonality.local_line(weights * adjusted, weights, max(periods))
        return (trend, seasons, _robust_weights(adjusted - trend, observed) if is_robust else weights), None

    first = seasonality.local_line(deviations, present, max(periods)), [0 * present for _ in periods], present
    (trend, seasons, _), _ = lax.scan(refine, first, length=_ROBUST_PASSES if is_robust else _PASSES)
    inside = is_finite & (jnp.arange(len(y)) >= first_true(observed))
    level = jnp.where(observed, y, 0).sum() / present.sum()
    trend, *seasons = (jnp.where(inside, x, jnp.nan) for x in (trend + level, *seasons))
    seasonal = sum(seasons[1:], seasons[0])
    return Decomposition(trend, seasonal, y - trend - seasonal, jnp.stack(seasons, 1))


def _season(detrended: Array, weights: Array, period: int) -> Array:
    """Each season's local mean, less that of the cycle around it, which reaches beyond the ends."""
    half, length = period // 2, len(detrended)
    values, weights = (shifts.pad(x, half, half) for x in (weights * detrended, weights))
    pattern = seasonality.by_season(values, weights, period)
    level = windows.weighted_sums(pattern, cycle_weights(period, pattern.dtype))[2 * half :]
    return pattern[half:][:length] - level


def _robust_weights(remainder: Array, observed: Array) -> Array:
    """Those of Geman and McClure. They never reach zero, so an outlier ranks below those it disturbed."""
    limits, sizes = jnp.finfo(remainder.dtype), jnp.where(observed, jnp.abs(remainder), jnp.nan)
    shares = jnp.where(observed, remainder, 0) / jnp.maximum(
        _CUTOFF * jnp.nanmedian(sizes), limits.tiny**0.25
    )
    return jnp.where(observed, jnp.maximum((1 + shares**2) ** -2, limits.eps), 0)
