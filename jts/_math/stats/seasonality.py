"""How much of a series' variation is seasonal."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._kernels import shifts, windows
from jts._math.stats.moments import center

_CYCLES = 11  # The seasonal pattern is averaged over this many cycles.


def seasonal_strength(period: int, y: Array) -> Array:
    """1 - var(remainder) / var(remainder + season), after Wang, Smith and Hyndman (2006).

    The decomposition alternates two local regressions, as STL does (Cleveland et al. 1990).
    """
    y, observed, *_ = center(y)
    present = observed.astype(y.dtype)
    half_width = math.ceil(1.5 * period / (1 - 1.5 / _CYCLES)) // 2
    detrended = y - present * _local_line(y, present, half_width)
    for _ in range(2):
        season = present * _by_season(detrended, present, period)
        season -= present * _local_line(season, present, half_width)
        detrended = y - present * _local_line(y - season, present, half_width)
    return 1 - ((detrended - season) ** 2).sum() / (detrended**2).sum()


def _tricube(half_width: int) -> tuple[np.ndarray, np.ndarray]:
    distance = np.arange(-half_width, half_width + 1) / (half_width + 0.5)
    return distance, (1 - np.abs(distance) ** 3) ** 3


def _centered_sums(x: Array, weights: np.ndarray) -> Array:
    lead = len(weights) // 2
    return windows.weighted_sums(shifts.pad(x, 0, lead), jnp.asarray(weights, x.dtype))[lead:]


def _local_line(x: Array, present: Array, half_width: int) -> Array:
    distance, kernel = _tricube(half_width)
    s0, s1, s2 = (_centered_sums(present, kernel * distance**power) for power in range(3))
    t0, t1 = (_centered_sums(x, kernel * distance**power) for power in range(2))
    s2 += 1e-4 * s0  # A lone point then gets a flat line.
    return jnp.where(s0 > 0, (s2 * t0 - s1 * t1) / (s0 * s2 - s1**2), 0)


def _by_season(x: Array, present: Array, period: int) -> Array:
    def sums(x: Array) -> Array:
        lags = range(-(_CYCLES // 2), _CYCLES // 2 + 1)
        padded = shifts.pad(x, _CYCLES * period, _CYCLES * period)
        shifted = (padded[(_CYCLES + lag) * period :][: len(x)] for lag in lags)
        weights = _tricube(_CYCLES // 2 + 2)[1][2:-2]
        return sum((float(w) * part for w, part in zip(weights, shifted)), jnp.zeros_like(x))

    return jnp.where(present > 0, sums(x) / sums(present), 0)
