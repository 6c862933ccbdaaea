"""Smooth, one-to-one limits that keep raw parameters where the dtype can evaluate a likelihood.

Each map is the identity up to a knee, so an ordinary raw vector means the same in every precision.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._kernels.floats import epsilon

_LOG_BEND = 2  # A log variance starts to bend this far from its bound.


class Limit(NamedTuple):
    """An increasing map that is the identity up to `knee`, and then approaches `bound` like 1 / x."""

    knee: Array | float
    bound: Array | float

    def apply(self, x: Array) -> Array:
        width = self.bound - self.knee
        excess = jnp.clip(x - self.knee, 0, width / epsilon(x)) / width
        bent = excess / (0.5 + jnp.sqrt(0.25 + excess**2))
        return jnp.where(x > self.knee, self.knee + width * bent, x)

    def invert(self, y: Array) -> Array:
        """Inverts `apply`. A value at or beyond the bound gets a large but finite result."""
        width = self.bound - self.knee
        bent = jnp.clip((y - self.knee) / width, 0, 1 - epsilon(y))
        return jnp.where(y > self.knee, self.knee + width * bent / ((1 - bent) * (1 + bent)), y)


class Range(NamedTuple):
    """A limit on x, and one on -x."""

    above: Limit
    below: Limit

    def apply(self, x: Array) -> Array:
        return -self.below.apply(-self.above.apply(x))

    def invert(self, y: Array) -> Array:
        return self.above.invert(-self.below.invert(-y))


def magnitudes(like: Array, power: float) -> Range:
    """Keeps numbers below this power of the dtype's largest."""
    bound = float(jnp.finfo(like.dtype).max) ** power
    return Range(Limit(bound / 2, bound), Limit(bound / 2, bound))


def log_variances(coefficients: Array, lowest: float, highest: float) -> Range:
    """Keeps the variance of each equation between these powers of the dtype's largest number.

    It also stays above the rounding error of the equation's `coefficients`, which lie along the last axis.
    The derivative by a variance, which is the sum of squared errors over its square, then cannot overflow.
    """
    largest = float(jnp.finfo(coefficients.dtype).max)
    ceiling = highest * math.log(largest)
    depth = -jnp.log(largest**lowest + ((epsilon(coefficients) * coefficients) ** 2).sum(-1))
    return Range(Limit(ceiling - _LOG_BEND, ceiling), Limit(depth - _LOG_BEND, depth))


class Inflation(NamedTuple):
    """Limits the product of the factors by which the lags of an autoregression multiply its variance.

    A lag is a raw matrix x, whose factor is at most 1 + |x x'|. A single number stands for the partial
    correlation x / sqrt(1 + x^2). The logarithms of the factors are all shrunk alike: their sum starts to
    bend at the share `knee` of the dtype's digits, and stays below the share `bound`.
    """

    knee: Array | float
    bound: Array | float

    def apply(self, *groups: Array) -> list[Array]:
        """Each group holds lags: (p,) or (p, k, k)."""
        groups = tuple(jnp.clip(x, -1 / epsilon(x), 1 / epsilon(x)) for x in groups)
        logs = _log_factors(groups)
        return _rescaled(groups, logs, logs * self._limit(logs).apply(logs.sum()) / logs.sum())

    def invert(self, *groups: Array) -> list[Array]:
        """Inverts `apply`. Beyond the limit, the largest lags shrink until a gradient can move them again."""
        logs = _log_factors(groups)
        limit = self._limit(logs)

        def grown(logs: Array) -> Array:
            return logs * limit.invert(logs.sum()) / logs.sum()

        reachable = (grown(logs) < -2 * math.log(epsilon(logs))).all()
        lowered = jnp.minimum(logs, _level_for_sum(logs, (limit.knee + limit.bound) / 2))
        return _rescaled(groups, logs, grown(jnp.where(reachable, logs, lowered)))

    def _limit(self, like: Array) -> Limit:
        digits = -math.log(epsilon(like))
        return Limit(self.knee * digits, self.bound * digits)


def _log_factors(groups: Sequence[Array]) -> Array:
    """The logarithm of each lag's factor. It is never quite zero, so that ratios of them are defined."""

    def fourth_powers(x: Array) -> Array:
        return x**4 if x.ndim == 1 else ((x[:, :, None] * x[:, None]).sum(3) ** 2).sum((1, 2))

    powers = jnp.concatenate([fourth_powers(x) for x in groups])
    return jnp.log1p(jnp.sqrt(powers + epsilon(powers) ** 2))


def _rescaled(groups: Sequence[Array], logs: Array, wanted: Array) -> list[Array]:
    ratios = jnp.sqrt(jnp.expm1(wanted)) * lax.rsqrt(jnp.expm1(logs))
    parts = jnp.split(ratios, np.cumsum([len(x) for x in groups[:-1]], dtype=int))
    return [(x.T * part).T for x, part in zip(groups, parts)]


def _level_for_sum(x: Array, total: Array | float) -> Array:
    """The level at which to cut off the entries of `x` so that they add up to at most `total`."""
    lower = x < x[:, None]
    return ((total - (lower * x).sum(1)) / (~lower).sum(1).astype(x.dtype)).max(initial=0)
