"""Gross outliers, which would hide a season or, after a seasonal difference, recur in every forecast cycle.

Each point is compared with the same season of the cycles beside it, as if each season were a random walk and
all had one drift. The fit treats outliers as missing. Its search fills them in, as gaps are slower to filter.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._backend.indexing import element
from jts._kernels.masks import after_last_true, count_true
from jts._stats import evidence
from jts._types import Regressors, Series
from jts.models.arima.sample import is_observed

MAX_OUTLIERS = 3  # More than a few are part of the process, as in intermittent demand.
_SCORE = 7  # An outlier is this many standard errors from what the cycles beside it suggest.
_CHANCE = 0.01  # In a short series the standard error is too uncertain for the score alone.
_STEPS_EACH = 4  # With fewer sound steps than this for each outlier, what is left may agree by construction.
_SIZE = 2.5  # One within this many standard deviations of the detrended series does little harm.


class _Comparison(NamedTuple):
    """Each point's `excess` over its neighbours and the `precision` of that; the squares of all steps."""

    excess: Array
    precision: Array
    squares: Array
    n_steps: Array


def find(period: int, max_outliers: int, y: Series) -> Array:
    """Drops the worst few points in turn, and marks them up to the last that stands out (Rosner 1983)."""
    observed = jnp.isfinite(y)

    def drop_worst(kept: Array, _: None) -> tuple[Array, tuple[Array, ...]]:
        excess, precision, squares, n_steps = _compare(period, kept, y)
        worst = jnp.argmax(jnp.where(kept, precision * excess**2, 0))
        line = evidence.fit_line(jnp.where(kept, y, jnp.nan))
        variance = line.about_line / line.nobs
        remaining = kept & (jnp.arange(len(y)) != worst)
        return remaining, (kept, element(excess, worst), squares, n_steps, variance)

    kept, excess, squares, n_steps, variance = lax.scan(drop_worst, observed, length=max_outliers + 1)[1]
    left, spare = squares[1:] / squares[:-1], n_steps[1:] - 1
    stands_out = (
        ((1 - left) * spare > _SCORE**2 * left)
        & (n_steps[0] * evidence.chance_of_fit(left, 1, spare) < _CHANCE)
        & (spare >= _STEPS_EACH * jnp.arange(1, max_outliers + 1, dtype=y.dtype))
        & (excess[:-1] ** 2 > _SIZE**2 * variance[1:])
    )
    return observed & ~element(kept, after_last_true(jnp.append(True, stands_out)) - 1)


def without_level_shift(observed: Array, outliers: Array) -> Array:
    """Unmarks two or more outliers that end the series, since they may be the start of a new level."""
    trailing = outliers & (jnp.arange(len(outliers)) >= after_last_true(observed & ~outliers))
    return outliers & ~(trailing & (count_true(trailing) > 1))


def filled(period: int, outliers: Array, y: Series, exog: Regressors) -> tuple[Array, Array]:
    """The data with each outlier taken from the cycles beside it. Regressors follow, to keep their effect."""
    if not period:
        return y, exog
    sound, rows = is_observed(y, exog) & ~outliers, jnp.concatenate([exog.T, y[None]])
    rows -= jnp.where(outliers, jax.vmap(lambda row: _compare(period, sound, row).excess)(rows), 0)
    return rows[-1], rows[:-1].T


def _compare(period: int, sound: Array, y: Series) -> _Comparison:
    """Compares every point with the nearest `sound` ones of its season."""
    values, is_sound = loops.in_blocks((jnp.where(jnp.isfinite(y), y, 0), sound), period)

    def step(last: tuple[Array, Array], cycle: tuple[Array, Array]) -> tuple[tuple, tuple[Array, Array]]:
        (value, distance), (x, counts) = last, cycle
        slope = (x - value) / distance
        return (jnp.where(counts, x, value), jnp.where(counts, 1, distance + 1)), (slope, 1 / distance)

    # One pass goes forward and back at once. Where there is no neighbour, the distance is infinite.
    both_ways = jax.tree.map(lambda x: jnp.stack([x, x[::-1]], 1), (values, is_sound))
    nothing = jnp.zeros((2, period), y.dtype)
    slopes, weights = lax.scan(step, (nothing, nothing + jnp.inf), both_ways)[1]
    (rise, fall), (before, after) = ((x[:, 0], x[::-1, 1]) for x in (slopes, weights))
    is_step = is_sound & (before > 0)
    n_steps, total = jnp.where(is_step, jnp.stack([jnp.ones_like(rise), rise]), 0).sum((1, 2))
    drift = total / jnp.maximum(n_steps, 1)
    rise, fall = jnp.where(before > 0, rise - drift, 0), jnp.where(after > 0, fall + drift, 0)
    excess = (rise + fall) / jnp.where(before + after > 0, before + after, 1)
    squares = jnp.where(is_step, rise**2 / before, 0).sum()
    excess, precision = loops.from_blocks((excess, before + after), len(y))
    return _Comparison(excess, precision, squares, n_steps)
