"""The dynamic optimised Theta model."""

from statistics import NormalDist
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._frames import checks
from jts._kernels import windows
from jts._kernels.masks import count_true
from jts._record import Parameters, parameter
from jts._stats.classical import seasonal_pattern, without_pattern
from jts._types import Field, Regressors, Series
from jts.core.distributions import Normal
from jts.core.stepwise.model import LikelihoodModel

_SEASON_TEST = NormalDist().inv_cdf(0.95)  # The M3 competition's Theta entry tested the season at 10%.
_SMALLEST_FACTOR = 0.01  # Dividing by a seasonal factor below this would blow the noise up.
_MAX_SEASON = 1000  # The state holds a cycle, and a forecast its covariance.


class ThetaParams(Parameters):
    """The parameters of the Theta model. On the seasonally adjusted series, with e = y - mean:

        mean[t] = level + weight ((1 - alpha)^(t - 1) A + (1 - (1 - alpha)^t) B / alpha)
        level <- level + alpha (y - level)

    A and B are the intercept and slope of a line through the points before t. `weight` is 1 - 1 / theta: one
    half in the original method. e has the standard deviation `sigma`.
    """

    alpha: Field = parameter(low=0.1, high=0.99)
    weight: Field = parameter(low=0, high=1)
    initial_level: Field = parameter()
    sigma: Field = parameter(low=0)


class _State(NamedTuple):
    """`decay` is (1 - alpha)^seen. Levels are measured from `origin`, and `seasons` begins with the next."""

    level: Array
    average: Array
    slope: Array
    seen: Array
    decay: Array
    origin: Array
    is_multiplicative: Array
    seasons: Array


class Theta(LikelihoodModel[ThetaParams]):
    """The dynamic optimised Theta model of Fiorucci, Pellegrini, Louzada, Petropoulos and Koehler (2016).

    It is exponential smoothing with a drift, which is a share of the slope of a line through the past. If the
    autocorrelation at `season_length` is significant, a fixed seasonal pattern is taken out first:
    multiplicative for positive data, and else additive. See `ThetaParams` for the equations.
    """

    season_length: int = 1

    forecast_paths = None

    def __post_init__(self) -> None:
        period = checks.whole_number(self.season_length, "season_length", 1, _MAX_SEASON)
        object.__setattr__(self, "season_length", period)

    def starting_params(self, y: Series, exog: Regressors) -> ThetaParams:
        pattern, is_multiplicative = self._season(y)
        adjusted = without_pattern(pattern, y, is_multiplicative)
        spread = jnp.sqrt(jnp.nanmean(jnp.diff(adjusted) ** 2))
        return ThetaParams(0.5, 0.5, adjusted[0], jnp.where(spread > 0, spread, jnp.nanstd(y)))

    def first_state(self, params: ThetaParams, y: Series, exog: Regressors) -> _State:
        (seasons, is_multiplicative), zero = self._season(y), jnp.zeros((), y.dtype)
        origin = without_pattern(seasons[:1], y[:1], is_multiplicative)[0]
        return _State(
            params.initial_level - origin, zero, zero, zero, zero + 1, origin, is_multiplicative, seasons
        )

    def step(self, params: ThetaParams, state: _State, y: Array, exog: Array) -> tuple[Normal, _State]:
        level, average, slope, seen, decay, origin, is_multiplicative, seasons = state
        factor, shift = (
            jnp.where(is_multiplicative, 1 + seasons[0], 1),
            jnp.where(is_multiplicative, 0, seasons[0]),
        )
        following, intercept = decay * (1 - params.alpha), average - slope * (seen + 1) / 2
        mean = (
            origin
            + level
            + params.weight * (decay * intercept + (1 - following) * slope * (1 / params.alpha))
        )
        value = (y - shift) / factor - origin
        state = state._replace(
            level=level + params.alpha * (value - level),
            average=average + (value - average) / (seen + 1),
            slope=jnp.where(
                seen > 0, ((seen - 1) * slope + 6 * (value - average) / (seen + 1)) / (seen + 2), 0
            ),
            seen=seen + 1,
            decay=following,
            seasons=jnp.append(seasons[1:], seasons[0]),
        )
        return Normal(factor * mean + shift, factor * params.sigma), state

    def _season(self, y: Series) -> tuple[Array, Array]:
        """The pattern, which is zero unless significant, and whether it is multiplicative."""
        period, observed = self.season_length, ~jnp.isnan(y)
        if period == 1:
            return jnp.zeros(1, y.dtype), jnp.bool_(False)
        count, values = count_true(observed), jnp.where(observed, y, 0)
        sums = windows.lagged_products(jnp.where(observed, values - values.sum() / count, 0)[None], period)[
            :, 0, 0
        ]
        variance = (2 * (sums[:-1] ** 2).sum() - sums[0] ** 2) / count  # By Bartlett's formula.
        is_significant = (sums[-1] ** 2 > _SEASON_TEST**2 * variance) & (count >= 2 * period)
        is_positive = jnp.all(~observed | (values > 0))
        pattern = seasonal_pattern(period, y, is_positive)
        pattern = jnp.where(is_positive, jnp.maximum(pattern, _SMALLEST_FACTOR - 1), pattern)
        return jnp.where(is_significant, pattern, 0), is_positive
