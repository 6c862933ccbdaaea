"""The KPSS test of stationarity."""

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import stretch
from jts._backend.per_series import per_series
from jts._kernels import recurrences, shifts, windows
from jts._kernels.masks import count_true
from jts._math.estimate import unless_failed
from jts._math.stats.detrending import residuals_of
from jts._math.stats.unit_root import UnitRootTest

# Kwiatkowski, Phillips, Schmidt and Shin (1992), table 1.
_LEVELS = (0.10, 0.05, 0.025, 0.01)
_CRITICAL = {"c": (0.347, 0.463, 0.574, 0.739), "ct": (0.119, 0.146, 0.176, 0.216)}


def critical_value(trend: str, level: float) -> float:
    return _CRITICAL[trend][_LEVELS.index(level)]


def kpss_statistic(trend: str, lags: Array | int | None, y: Array) -> tuple[Array, Array, Array, Array]:
    """The statistic, the lags of the long-run variance, n, and a status."""
    residuals, status = residuals_of(trend, y, jnp.zeros((len(y), 0), y.dtype))
    observed = ~jnp.isnan(residuals)
    residuals, count = jnp.where(observed, residuals, 0), count_true(observed)
    n = count.astype(y.dtype)
    order = jnp.minimum(_hobijn_lags(lax.stop_gradient(residuals), n) if lags is None else lags, count - 1)
    sums = recurrences.running_sums(residuals)
    # Bartlett's weighted autocovariances equal the mean square of moving sums, at any bandwidth.
    moving = sums - stretch(shifts.pad(sums, len(y), 0), len(y) - order - 1, len(y))
    past_the_end = jnp.where(jnp.arange(len(y)) >= len(y) - order - 1, sums, 0)
    long_run = (moving**2 + past_the_end**2).sum() / (n * (order + 1))
    statistic = jnp.where(observed, sums**2, 0).sum() / (n**2 * long_run)
    return statistic, order.astype(jnp.int32), count, status


def _hobijn_lags(residuals: Array, n: Array) -> Array:
    """The automatic bandwidth of Hobijn, Franses and Ooms (2004)."""
    lags = jnp.arange(int(len(residuals) ** (2 / 9)) + 1)
    sums = windows.lagged_products(residuals[None], len(lags) - 1)[:, 0, 0]
    sums = jnp.where(lags <= n ** (2 / 9), sums * jnp.where(lags > 0, 2, 1), 0)
    return jnp.minimum(1.1447 * (n * ((lags * sums).sum() / sums.sum()) ** 2) ** (1 / 3), n).astype(jnp.int32)


@per_series
def kpss(trend: str, lags: int | None, y: Array) -> UnitRootTest:
    statistic, *rest = unless_failed(lambda y: kpss_statistic(trend, lags, y), y)
    critical, levels = (jnp.array(x, y.dtype) for x in (_CRITICAL[trend], _LEVELS))
    beyond = (statistic < critical[0]) | (statistic > critical[-1])
    return UnitRootTest(statistic, jnp.interp(statistic, critical, levels), beyond, *rest)
