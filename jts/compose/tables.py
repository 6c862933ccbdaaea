"""Arithmetic on tables of quantiles, whose last axis follows `PROBABILITIES`."""

from typing import Any

import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts.core.forecast import PROBABILITIES

MEDIAN = len(PROBABILITIES) // 2

_EDGES = np.concatenate([[0], (PROBABILITIES[1:] + PROBABILITIES[:-1]) / 2, [1]])


def average(table: Array) -> Array:
    """The mean of a function of the forecast point, from its values at the quantiles."""
    return table @ np.diff(_EDGES).astype(table.dtype)


def root(x: Array) -> Any:
    """The square root, with a derivative of zero at zero."""
    xp = namespace(x)
    return xp.where(x == 0, 0, xp.sqrt(xp.where(x == 0, 1, x)))[()]


def deviation(table: Array) -> Array:
    """The standard deviation, a little short where the tails are heavy."""
    return root(average((table - average(table)[..., None]) ** 2))


def aligned(constants: np.ndarray, table: Array) -> Array:
    """A number for each quantile, in the dtype of the table and with as many axes."""
    return namespace(table).asarray(constants, table.dtype).reshape((1,) * (table.ndim - 1) + (-1,))


def transported(paths: Array, source: Array, target: Array) -> Array:
    """Moves each draw from its quantile in one forecast to the same in another, which keeps their dependence.

    `paths` is (..., paths, steps), and the tables are (..., steps, quantiles).
    """
    xp = namespace(paths, source, target)
    draws = xp.swapaxes(paths, -1, -2)
    below = sum(draws > source[..., knot, None] for knot in range(1, source.shape[-1] - 1))
    (left, right), (lower, upper) = (
        [xp.take_along_axis(x, below + step, -1) for step in (0, 1)] for x in (source, target)
    )
    share = xp.where(right > left, (draws - left) / xp.where(right > left, right - left, 1), 0)
    return xp.swapaxes(lower + share * (upper - lower), -1, -2)
