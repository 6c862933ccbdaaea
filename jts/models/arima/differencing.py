"""Chooses the differences (d, D) of one series by tests."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._backend.per_series import per_series
from jts._kernels import shifts
from jts._kernels.masks import after_last_true, count_true, first_true
from jts._optimize.status import is_ok
from jts._stats import detrending, evidence, kpss, seasonality
from jts._stats.moments import center
from jts._types import Regressors, Series
from jts.models.arima import jumps, outliers
from jts.models.arima.spec import Spec

_STRONG_SEASON = 0.64  # The threshold of R's forecast package.
_STRONG_LINE = 0.8  # A persistent but stationary series seldom lies this close to a line.
# Limits on `evidence.chance_of_fit`. White noise passes them about once in 50, 200 and 20 times at worst.
_LINE_CHANCE, _FIXED_CHANCE, _EVOLVING_CHANCE = 0.1, 0.03, 0.3
_FEWEST_ON_LINE = 4  # Three small counts often lie exactly on a line, so a trend needs more points.
_FEWEST_FOR_KPSS = 11  # On fewer points it accepts any line, and rejects only a zigzag.
_FEWEST_CYCLES = 1.7  # A season needs two cycles, less a few missing points at the ends.
_CYCLES_TO_WAIT = 10  # A season that is missing for this long, such as a weekend, is not expected to come.
_KPSS_LEVEL = 0.05  # This is the level that R's forecast package uses.
_ROUNDING_SLACK = 1e-4  # This keeps rounding error from dropping a whole number of lags to the one below.


class Diagnosis(NamedTuple):
    """What the tests tell the search: (d, D), the points to leave out, and `jumps.allowed_response`.

    A series `has_season` without a seasonal difference if part of its cycle was never observed.
    """

    differences: Array
    has_season: Array
    outliers: Array
    allowed_response: Array


@per_series
def choose_differences(
    spec: Spec, y: Series, exog: Regressors, *, max_outliers: int = outliers.MAX_OUTLIERS
) -> Diagnosis:
    """A seasonal difference for a strong season, then ordinary ones until no trend is left."""
    if exog.shape[1]:
        y, _ = detrending.residuals_of("c", y, exog)
    has_season = seasonal = jnp.bool_(False)
    left_out, adjusted = jnp.zeros(len(y), bool), y
    if spec.D:
        observed, suspects = jnp.isfinite(y), outliers.find(spec.period, max_outliers, y)
        has_season, season = _find_season(spec.period, observed, jnp.where(suspects, jnp.nan, y))
        seasonal = has_season & _is_complete(spec.period, observed)
        left_out = seasonal & outliers.without_level_shift(observed, suspects)
        y = jnp.where(left_out, jnp.nan, y)
        adjusted = jnp.where(has_season, y - season, y)
        y = jnp.where(seasonal, y - shifts.lagged(y, spec.period), adjusted)
    allowed = jumps.allowed_response(adjusted)
    ordinary = jnp.minimum(_ordinary_differences(spec.d, y), jumps.most_differences(spec, allowed, seasonal))
    return Diagnosis(jnp.stack([ordinary, seasonal.astype(jnp.int32)]), has_season, left_out, allowed)


def _find_season(period: int, observed: Array, y: Series) -> tuple[Array, Array]:
    """Whether there is a season that is strong and beyond chance, and an estimate of it.

    Either an evolving season or a fixed one can pass the test. The estimate is the evolving one.
    """
    count, (strength, season) = count_true(jnp.isfinite(y)), seasonality.seasonal_strength(period, y)
    # The pattern takes a degree of freedom for each season, and the trend about one for each cycle.
    spare = (count.astype(y.dtype) - period) * (1 - 1 / period) - 1
    chance = evidence.chance_of_fit(1 - strength, period - 1, spare)
    evolves = (strength > _STRONG_SEASON) & (chance < _EVOLVING_CHANCE) & (count > 2 * period)
    fixed = evidence.of_fixed_season(period, jnp.where(jnp.isfinite(y), center(y).deviations, jnp.nan))
    repeats = (fixed.explained > _STRONG_SEASON) & (fixed.chance < _FIXED_CHANCE)
    return evolves | (repeats & (_span(observed) >= _FEWEST_CYCLES * period)), season


def _is_complete(period: int, observed: Array) -> Array:
    """Whether every season that is expected to come has been observed.

    After a seasonal difference, a season that was never observed would have no forecast.
    """
    return loops.in_blocks(observed, period).any(0).all() | (_span(observed) >= _CYCLES_TO_WAIT * period)


def _span(observed: Array) -> Array:
    return after_last_true(observed) - first_true(observed)


def _ordinary_differences(most: int, y: Series) -> Array:
    """As many as KPSS asks for, and more if that would leave a plain line."""

    def test(y: Series, _: None) -> tuple[Array, tuple[Array, Array]]:
        return y - shifts.lagged(y, 1), (_fails_kpss(y), _is_line(y))

    fails, is_line = (jnp.append(x, False) for x in lax.scan(test, y, length=most)[1])
    return jnp.maximum(first_true(~(fails | is_line)), after_last_true(is_line))


def _fails_kpss(y: Series) -> Array:
    count = count_true(jnp.isfinite(y))
    lags = (4 * (count.astype(y.dtype) / 100) ** 0.25 + _ROUNDING_SLACK).astype(jnp.int32)
    statistic, _lags, _count, status = kpss.kpss_statistic("c", lags, y)
    return is_ok(status) & (statistic > kpss.critical_value("c", _KPSS_LEVEL)) & (count >= _FEWEST_FOR_KPSS)


def _is_line(y: Series) -> Array:
    line = evidence.fit_line(y)
    explained, chance = evidence.of_line(line)
    return (explained > _STRONG_LINE) & (chance < _LINE_CHANCE) & (line.nobs >= _FEWEST_ON_LINE)
