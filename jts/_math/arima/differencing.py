"""Chooses the differences (d, D) of one series by tests."""

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels import shifts
from jts._kernels.masks import count_true
from jts._math.arima.spec import Spec
from jts._math.stats import detrending, kpss, seasonality
from jts._optimize.status import is_ok

_STRONG_SEASON = 0.64


@per_series
def choose_differences(spec: Spec, y: Array, exog: Array) -> Array:
    """(d, D): a seasonal difference for a strong season, then ordinary ones until KPSS accepts."""
    if exog.shape[1]:
        y, _ = detrending.residuals_of("c", y, exog)
    seasonal = jnp.int32(0)
    if spec.D:
        strong = seasonality.seasonal_strength(spec.period, y) > _STRONG_SEASON
        seasonal += strong & (count_true(jnp.isfinite(y)) > 2 * spec.period)
        y = jnp.where(seasonal, y - shifts.lagged(y, spec.period), y)

    def difference_if_needed(y: Array, _: None) -> tuple[Array, Array]:
        lags = (4 * (count_true(jnp.isfinite(y)).astype(y.dtype) / 100) ** 0.25 + 1e-4).astype(jnp.int32)
        statistic, _lags, _count, status = kpss.kpss_statistic("c", lags, y)
        needed = is_ok(status) & (statistic > kpss.critical_value("c", 0.05))
        return jnp.where(needed, y - shifts.lagged(y, 1), y), needed

    return jnp.stack([count_true(lax.scan(difference_if_needed, y, length=spec.d)[1]), seasonal])
