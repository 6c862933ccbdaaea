"""The KPSS test of stationarity."""

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import stretch
from jts._backend.per_series import per_series
from jts._kernels import recurrences, shifts, windows
from jts._kernels.masks import count_true
from jts._optimize.status import unless_failed
from jts._stats import gaps, surfaces
from jts._stats.detrending import residuals_of
from jts._stats.unit_root import FEWEST_POINTS, POINTS_PER_LAG, UnitRootTest

# Kwiatkowski, Phillips, Schmidt and Shin (1992), table 1.
LEVELS = (0.10, 0.05, 0.025, 0.01)
_CRITICAL = {"c": (0.347, 0.463, 0.574, 0.739), "ct": (0.119, 0.146, 0.176, 0.216)}

WIDEST = 0.6  # The surfaces reach up to this many lags for each point.

# The test allows for the autocorrelation of an AR(1). A random walk would pass for a persistent one, and the
# test would have no power. So the slope stays below 1 - _MARGIN / sqrt(n), or _MODEST_SLOPE if that is more.
_MARGIN = 4
_MODEST_SLOPE = 0.3
_LEAST_SLOPE = 1e-3  # A negative slope only makes the test cautious. At zero, the power has no derivative.


def critical_value(trend: str, level: float) -> float:
    return _CRITICAL[trend][LEVELS.index(level)]


def kpss_statistic(trend: str, lags: Array | int | None, y: Array) -> tuple[Array, Array, Array, Array]:
    """The statistic, the lags of the long-run variance, n, and a status."""
    residuals, status = residuals_of(trend, y, jnp.zeros((len(y), 0), y.dtype))
    return *_statistic(lags, len(y), residuals), status


def _statistic(lags: Array | int | None, most: Array | int, residuals: Array) -> tuple[Array, Array, Array]:
    length, observed = len(residuals), ~jnp.isnan(residuals)
    residuals, count = jnp.where(observed, residuals, 0), count_true(observed)
    n = count.astype(residuals.dtype)
    order = jnp.minimum(_hobijn_lags(lax.stop_gradient(residuals), n), most) if lags is None else lags
    order = jnp.minimum(order, count - 1)
    sums = recurrences.running_sums(residuals)
    # Bartlett's weighted autocovariances equal the mean square of moving sums, at any bandwidth.
    moving = sums - stretch(shifts.pad(sums, length, 0), length - order - 1, length)
    past_the_end = jnp.where(jnp.arange(length) >= length - order - 1, sums, 0)
    long_run = (moving**2 + past_the_end**2).sum() / (n * (order + 1))
    statistic = jnp.where(observed, sums**2, 0).sum() / (n**2 * long_run)
    return statistic, order.astype(jnp.int32), count


def _hobijn_lags(residuals: Array, n: Array) -> Array:
    """The automatic bandwidth of Hobijn, Franses and Ooms (2004)."""
    lags = jnp.arange(int(len(residuals) ** (2 / 9)) + 1)
    sums = windows.lagged_products(residuals[None], len(lags) - 1)[:, 0, 0]
    sums = jnp.where(lags <= n ** (2 / 9), sums * jnp.where(lags > 0, 2, 1), 0)
    return jnp.minimum(1.1447 * (n * ((lags * sums).sum() / sums.sum()) ** 2) ** (1 / 3), n).astype(jnp.int32)


def _share_of_variance(trend: str, lags: Array, residuals: Array) -> Array:
    """The share of an AR(1)'s long-run variance that Bartlett's weights catch, at the series' own slope."""
    observed = ~jnp.isnan(residuals)
    n = count_true(observed).astype(residuals.dtype)
    sums = windows.lagged_products(jnp.where(observed, residuals, 0)[None], 1)[:, 0, 0]
    slope, terms = sums[1] / sums[0], len(trend)
    slope += (terms + (3 + terms) * slope) / n  # Its bias, to first order.
    slope = jnp.clip(slope, _LEAST_SLOPE, jnp.maximum(_MODEST_SLOPE, 1 - _MARGIN / jnp.sqrt(n)))
    width = (lags + 1).astype(n.dtype)
    return 1 - 2 * slope * (1 - slope**width) / (width * (1 - slope**2))


@per_series
def measure(
    trend: str, lags: Array | int | None, small_sample: bool, may_have_gaps: bool, y: Array
) -> tuple[Array, ...]:
    """The statistic, the value that its p-value is of, the lags, n, and a status."""

    def compute(y: Array) -> tuple[Array, ...]:
        residuals, status = residuals_of(trend, y, jnp.zeros((len(y), 0), y.dtype))
        if not small_sample:
            statistic, *sizes = _statistic(lags, len(y), residuals)
            return statistic, statistic, *sizes, status
        residuals = gaps.close_gaps(may_have_gaps, residuals)
        most = count_true(~jnp.isnan(residuals)) // POINTS_PER_LAG
        statistic, order, count = _statistic(lags, most, residuals)
        share = _share_of_variance(trend, order, residuals) if lags is None else 1
        return statistic, statistic * share, order, count, status

    return unless_failed(compute, y)


def surface_variables(lags: Array | int, n: Array) -> list[Array]:
    return [FEWEST_POINTS / jnp.maximum(n, FEWEST_POINTS), jnp.minimum(lags / jnp.maximum(n, 1), WIDEST)]


def kpss(trend: str, lags: int | None, small_sample: bool, may_have_gaps: bool, y: Array) -> UnitRootTest:
    statistic, value, order, count, status = measure(trend, lags, small_sample, may_have_gaps, y)
    if small_sample:
        name = f"kpss {trend} {'chosen' if lags is None else 'given'}"
        value = surfaces.to_limit(name, value, surface_variables(order, count.astype(y.dtype)))
    critical, levels = (jnp.array(x, y.dtype) for x in (_CRITICAL[trend], LEVELS))
    beyond = (value < critical[0]) | (value > critical[-1])
    return UnitRootTest(statistic, jnp.interp(value, critical, levels), beyond, order, count, status)
