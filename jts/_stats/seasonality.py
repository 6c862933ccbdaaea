"""How much of a series' variation is seasonal."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._kernels import shifts, windows
from jts._stats.moments import center

_CYCLES = 11  # The seasonal pattern is averaged over this many cycles.
_PASSES = 2  # As in STL. One more finds the trend that goes with the last pattern.
_RIDGE = 1e-4  # This keeps the slope defined, so that a lone point gets a flat line.


def seasonal_strength(period: int, y: Array) -> tuple[Array, Array]:
    """1 - var(remainder) / var(remainder + season), after Wang, Smith and Hyndman (2006), and the season.

    The decomposition alternates two local regressions, as STL does (Cleveland et al. 1990).
    """
    y, observed, *_ = center(y)
    present = observed.astype(y.dtype)

    def refine(seasons: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        season = seasons[1]
        detrended = y - present * local_line(y - season, present, period)
        refined = present * by_season(detrended, present, period)
        return (season, refined - present * local_line(refined, present, period)), detrended

    (season, _), trials = lax.scan(refine, (jnp.zeros_like(y),) * 2, length=_PASSES + 1)
    return 1 - ((trials[-1] - season) ** 2).sum() / (trials[-1] ** 2).sum(), season


def _tricube(half_width: int) -> tuple[np.ndarray, np.ndarray]:
    distance = np.arange(-half_width, half_width + 1) / (half_width + 0.5)
    return distance, (1 - np.abs(distance) ** 3) ** 3


def _local_sums(x: Array, half_width: int, n_powers: int) -> Array:
    """Rows of weighted sums around each point, of `x` times the first powers of the distance."""
    distance, kernel = _tricube(half_width)
    weights = jnp.asarray(kernel * distance ** np.arange(n_powers)[:, None], x.dtype)
    return jax.vmap(windows.weighted_sums, (None, 0))(shifts.pad(x, 0, half_width), weights)[:, half_width:]


def local_line(x: Array, present: Array, period: int) -> Array:
    """The trend beside a season of this `period`. `x` has been multiplied by the weights `present`."""
    half_width = math.ceil(1.5 * period / (1 - 1.5 / _CYCLES)) // 2  # This is STL's default for the trend.
    (s0, s1, s2), (t0, t1) = _local_sums(present, half_width, 3), _local_sums(x, half_width, 2)
    s2 += _RIDGE * s0
    return (s2 * t0 - s1 * t1) / jnp.where(s0 > 0, s0 * s2 - s1**2, 1)


def by_season(x: Array, present: Array, period: int) -> Array:
    """The local mean over the same season of nearby cycles, with weights as in `local_line`."""

    def sums(x: Array) -> Array:
        lags = range(-(_CYCLES // 2), _CYCLES // 2 + 1)
        padded = shifts.pad(x, _CYCLES * period, _CYCLES * period)
        shifted = (padded[(_CYCLES + lag) * period :][: len(x)] for lag in lags)
        weights = _tricube(_CYCLES // 2 + 2)[1][2:-2]
        return sum((float(w) * part for w, part in zip(weights, shifted)), jnp.zeros_like(x))

    total = sums(present)
    return sums(x) / jnp.where(total > 0, total, 1)
