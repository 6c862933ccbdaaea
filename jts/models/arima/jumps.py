"""Keeps a jump at the end of a series from being projected as a trend.

A model answers a shock with its impulse response, which two differences or a root near the unit circle can
make dozens of times the shock. After a jump unlike the series' past, nothing in the data vouches for that.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jts._backend import loops
from jts._kernels import polynomials, shifts
from jts._types import Series
from jts.models.arima.spec import Factors, Spec

_HORIZON = 24  # The response is limited over this many steps, which cover most forecasts.
_RECENT = 6  # After this many points, the data has shown how a jump goes on.
# A jump is this many times the mean earlier bend, or about five standard deviations of normal data.
_UNUSUAL = 6
_MILD_RESPONSE = 2  # A response of this many times the shock does little harm, and is always allowed.
# A response that moves the forecast by less than this share of the series' range is also allowed.
_SHARE_OF_RANGE = 0.5


class _Past(NamedTuple):
    """A summary of a series up to some point.

    A bend is the absolute second difference: how far a point lies from the line through the two observed
    points before it.
    """

    level: Array
    slope: Array
    latest_bends: Array
    total_bend: Array
    n_bends: Array
    lowest: Array
    highest: Array


def allowed_response(y: Series) -> Array:
    """The largest multiple of a shock that a model of `y` may pass on; infinite if it ends in no jump."""
    past = _summarize(y)
    n_recent = jnp.minimum(_RECENT, past.n_bends // 3)
    recent = jnp.where(jnp.arange(_RECENT) < n_recent, past.latest_bends, 0)
    usual = (past.total_bend - recent.sum()) / (past.n_bends - n_recent)
    allowed = jnp.maximum(_SHARE_OF_RANGE * (past.highest - past.lowest) / recent.max(), _MILD_RESPONSE)
    return jnp.where(recent.max() > _UNUSUAL * jnp.maximum(usual, 0), allowed, jnp.inf)


def _summarize(y: Series) -> _Past:
    def step(carry: tuple[_Past, Array], x: Array) -> tuple[tuple[_Past, Array], None]:
        past, distance = carry
        bend = jnp.abs(x - past.level - past.slope * distance)
        known = jnp.isfinite(bend)
        now = _Past(
            x,
            (x - past.level) / distance,
            jnp.append(bend, past.latest_bends[:-1]),
            past.total_bend + jnp.where(known, bend, 0),
            past.n_bends + known,
            jnp.minimum(past.lowest, x),
            jnp.maximum(past.highest, x),
        )
        return optax.tree.where(jnp.isfinite(x), (now, jnp.ones_like(x)), (past, distance + 1)), None

    nan, zero, inf = (jnp.full((), x, y.dtype) for x in (jnp.nan, 0, jnp.inf))
    nothing = _Past(nan, nan, jnp.zeros(_RECENT, y.dtype), zero, zero, inf, -inf)
    return loops.scan(step, (nothing, zero), y)[0][0]


def largest_response(spec: Spec, factors: Factors, difference: Array) -> Array:
    """The peak of a model's impulse response within the horizon."""
    ar = polynomials.subtract_lags(shifts.resize(difference, _HORIZON), factors.ar)
    ar = polynomials.subtract_lags(ar, factors.seasonal_ar, spec.period)
    ma = shifts.resize(polynomials.monic(factors.ma), _HORIZON)
    ma = polynomials.subtract_lags(ma, -factors.seasonal_ma, spec.period)
    return jnp.abs(polynomials.divide(ma, ar)).max()


def most_differences(spec: Spec, allowed: Array, seasonal: Array) -> Array:
    """The largest d whose differences alone stay within the `allowed` response."""
    cycles = math.ceil(_HORIZON / max(spec.period, 1))
    once = jnp.where(seasonal, cycles, 1)
    return jnp.where(allowed >= once * _HORIZON, spec.d, allowed >= once).astype(jnp.int32)
