"""The recursion that all forms of exponential smoothing share, and where their searches begin."""

import abc
import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._record import Parameters, parameter
from jts._stats.classical import seasonal_pattern, without_pattern
from jts._types import Field, Regressors, Series
from jts.core.distributions import Normal
from jts.core.series_fit import SeriesFit
from jts.core.stepwise import bounds
from jts.core.stepwise.model import StepwiseModel

MAX_SEASON = 168

_FIRST_POINTS = 10  # A line through these gives the first level and trend, as in Hyndman and others (2008).
_FIRST_SHARE = 0.1  # Of their ranges, for beta and gamma, whose estimates are usually small.
_FIRST_DAMPING = 0.95


class ETSParams(Parameters):
    """The parameters of exponential smoothing. With b = level + phi trend, and e = y - mean:

        mean = b + season          or b (1 + season)
        level <- b + alpha e       or b + alpha e / (1 + season)
        trend <- phi trend + beta e    or phi trend + beta e / (1 + season)
        season <- season + gamma e     or season + gamma e / b

    The right-hand forms are for a multiplicative season. e has the standard deviation `sigma` or, if the
    error is multiplicative, `sigma` times the mean. `beta` lies below `alpha`, and `gamma` below 1 - `alpha`.
    `initial_season` begins with the season of the first observation, and omits the last, which makes the sum
    zero.
    """

    alpha: Field = parameter(low=0, high=1)
    beta: Field = parameter(low=0, high=1)
    gamma: Field = parameter(low=0, high=1)
    phi: Field = parameter(low=0.8, high=0.98)
    initial_level: Field = parameter()
    initial_trend: Field = parameter()
    initial_season: Field = parameter("season")
    sigma: Field = parameter(low=0)


class State(NamedTuple):
    """`seasons` begins with that of the next point."""

    level: Array
    trend: Array
    seasons: Array


class Multiplicative(NamedTuple):
    """Whether the error is, and whether the season is."""

    error: Array | bool
    season: Array | bool


class Smoothing[P: ETSParams, FitType: SeriesFit](StepwiseModel[P, FitType]):
    forecast_paths = None

    @abc.abstractmethod
    def _multiplicative(self, params: P) -> Multiplicative: ...

    def first_state(self, params: P, y: Series, exog: Regressors) -> State:
        seasons = jnp.append(params.initial_season, -params.initial_season.sum())
        return State(params.initial_level, params.initial_trend, seasons)

    def step(self, params: P, state: State, y: Array, exog: Array) -> tuple[Normal, State]:
        multiplicative, season, trend = (
            self._multiplicative(params),
            state.seasons[0],
            params.phi * state.trend,
        )
        base = state.level + trend
        factor, size = (jnp.where(multiplicative.season, x, 1) for x in (1 + season, base))
        mean = base + size * season
        error = y - mean
        adjusted = error * (1 / factor)
        seasons = jnp.append(state.seasons[1:], season + params.gamma * error * (1 / size))
        following = State(base + params.alpha * adjusted, trend + params.beta * adjusted, seasons)
        return Normal(mean, params.sigma * jnp.where(multiplicative.error, jnp.abs(mean), 1)), following

    def from_raw(self, raw: P) -> P:
        shares = bounds.constrained(raw)
        return dataclasses.replace(
            shares, beta=shares.alpha * shares.beta, gamma=(1 - shares.alpha) * shares.gamma
        )

    def to_raw(self, params: P) -> P:
        beta, gamma = (
            jnp.minimum(x, 1) for x in (params.beta / params.alpha, params.gamma / (1 - params.alpha))
        )
        return bounds.unconstrained(dataclasses.replace(params, beta=beta, gamma=gamma))


def rough_estimates(
    period: int, y: Series, multiplicative: Multiplicative, constants: dict[str, float], alpha: float
) -> dict[str, Array | float]:
    """The fields of a start. They hold NaN if a multiplicative form meets data that is not positive."""
    has_season = period > 1 and "gamma" not in constants
    pattern = _pattern(period, y, multiplicative.season) if has_season else jnp.zeros(period, y.dtype)
    level, trend, spread, relative_spread = _line_and_spread(
        "beta" not in constants, without_pattern(pattern, y, multiplicative.season)
    )
    is_valid = (jnp.nanmin(y) > 0) | (not any(multiplicative))
    fields = {
        "alpha": alpha,
        "beta": _FIRST_SHARE * alpha,
        "gamma": _FIRST_SHARE * (1 - alpha),
        "phi": _FIRST_DAMPING,
        "initial_level": jnp.where(is_valid, level, jnp.nan),
        "initial_trend": trend,
        "initial_season": pattern[:-1],
        "sigma": relative_spread if multiplicative.error else spread,
    }
    return fields | {name: jnp.full(jnp.shape(fields[name]), x, y.dtype) for name, x in constants.items()}


# Many candidates share these, and a jitted function is traced once.
_pattern = jax.jit(seasonal_pattern, static_argnums=0)


@partial(jax.jit, static_argnums=0)
def _line_and_spread(has_trend: bool, y: Series) -> tuple[Array, Array, Array, Array]:
    """The level and trend before the first point, and the size of the changes, plain and as a share."""
    first = y[:_FIRST_POINTS]
    time = jnp.where(jnp.isnan(first), jnp.nan, jnp.arange(1, len(first) + 1, dtype=y.dtype))
    offsets = time - jnp.nanmean(time)
    trend = has_trend * jnp.nan_to_num(jnp.nansum(offsets * first) / jnp.nansum(offsets**2))
    spread = jnp.sqrt(jnp.nanmean(jnp.diff(y) ** 2))
    spread = jnp.where(spread > 0, spread, jnp.nanstd(y))
    return jnp.nanmean(first) - trend * jnp.nanmean(time), trend, spread, spread / jnp.nanmean(y)
