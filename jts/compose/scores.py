"""The losses of single forecast points. Each is NaN, with a derivative of zero, where an argument is."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts.compose import tables
from jts.core.forecast import PROBABILITIES, Forecast, quantiles_of


def _where_known(loss: Callable[..., Array], *arrays: Array) -> Array:
    xp = namespace(*arrays)
    arrays = xp.broadcast_arrays(*arrays)
    missing = functools.reduce(operator.or_, map(xp.isnan, arrays))
    return xp.where(missing, np.nan, loss(*(xp.where(missing, 0, x) for x in arrays)))


def average(losses: Array, axis: int | tuple[int, ...] = -1) -> Any:
    """The mean of those that are not NaN; NaN if there are none."""
    xp = namespace(losses)
    known = ~xp.isnan(losses)
    count = known.sum(axis).astype(losses.dtype)
    return xp.where(count > 0, xp.where(known, losses, 0).sum(axis) / xp.maximum(count, 1), np.nan)[()]


def errors(actual: Array, forecast: Array, power: int) -> Array:
    return _where_known(lambda y, f: abs(y - f) ** power, actual, forecast)


def naive_error(history: Array, period: int, power: int) -> Any:
    """The mean of `errors` for the forecast that repeats the last season; NaN if that is never wrong."""
    scale = average(errors(history[..., period:], history[..., :-period], power))
    return namespace(scale).where(scale > 0, scale, np.nan)[()]


def smape(actual: Array, forecast: Array) -> Array:
    return _where_known(
        lambda y, f: 200 * abs(y - f) / (abs(y) + abs(f) + ((y == 0) & (f == 0)).astype(y.dtype)),
        actual,
        forecast,
    )


def pinball(actual: Array, quantile: Array, probability: Any) -> Array:
    return _where_known(lambda y, q: (y - q) * (probability - (y < q).astype(y.dtype)), actual, quantile)


def interval_score(actual: Array, lower: Array, upper: Array, level: float) -> Array:
    tail = (1 - level) / 2
    return (pinball(actual, lower, tail) + pinball(actual, upper, 1 - tail)) / tail


def crps(actual: Array, forecast: Forecast) -> Array:
    table = quantiles_of(forecast)
    probabilities = namespace(table).broadcast_to(
        PROBABILITIES.astype(table.dtype), np.broadcast_shapes((*actual.shape, 1), table.shape)
    )
    return 2 * tables.average(pinball(actual[..., None], table, probabilities))
