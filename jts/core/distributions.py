"""Distributions for the next point of a `LikelihoodModel`."""

import dataclasses
import math
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from jts._kernels import gaussian

# From here on, a difference of log gammas loses more digits than its asymptotic series leaves out.
_MANY_DEGREES = 40


class Distribution(Protocol):
    """What the engine asks of the distribution of one number. Those of numpyro qualify.

    A symmetric one may add `deviation(u, v)`, a draw less the mean from two uniform numbers. Forecasts
    then use evenly spread, mirrored paths, and are more exact.
    """

    @property
    def mean(self) -> Array: ...

    @property
    def variance(self) -> Array: ...

    def log_prob(self, value: Array, /) -> Array: ...

    def sample(self, key: Array, /) -> Array: ...


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Normal:
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    loc: Array
    scale: Array | float

    @property
    def mean(self) -> Array:
        return self.loc

    @property
    def variance(self) -> Array:
        return jnp.square(self.scale)

    def log_prob(self, value: Array) -> Array:
        return gaussian.log_density((value - self.loc) * (1 / self.scale), 2 * jnp.log(self.scale))

    def sample(self, key: Array) -> Array:
        return self.loc + self.deviation(*_two_uniforms(key, self.loc, self.scale))

    def fisher_factors(self) -> Array:
        """Numbers whose slopes have Fisher's information as their outer products."""
        return jnp.stack(
            [self.loc * (1 / jax.lax.stop_gradient(self.scale)), math.sqrt(2) * jnp.log(self.scale)]
        )

    def deviation(self, u: Array, v: Array) -> Array:
        """By the method of Box and Muller (1958)."""
        return self.scale * jnp.sqrt(-2 * jnp.log1p(-u)) * jnp.cos(math.pi * v)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class StudentT:
    """`loc` plus `scale` times Student's t with `df` degrees of freedom."""

    df: Array | float
    loc: Array
    scale: Array | float

    @property
    def mean(self) -> Array:
        return self.loc

    @property
    def variance(self) -> Array:
        return self.scale**2 * jnp.where(self.df > 2, 1 + 2 / jnp.where(self.df > 2, self.df - 2, 1), jnp.inf)

    def log_prob(self, value: Array) -> Array:
        df = jnp.asarray(self.df, jnp.result_type(value))
        constant = _log_peak_ratio(df) - math.log(2 * math.pi) / 2 - jnp.log(self.scale)
        return constant - (df + 1) / 2 * jnp.log1p(((value - self.loc) * (1 / self.scale)) ** 2 * (1 / df))

    def sample(self, key: Array) -> Array:
        return self.loc + self.deviation(*_two_uniforms(key, self.loc, self.scale))

    def deviation(self, u: Array, v: Array) -> Array:
        """By Bailey's (1994) polar method, which has no loop and is smooth in `df`."""
        tail = jnp.maximum(-2 * jnp.log1p(-u), jnp.finfo(u.dtype).eps)
        return self.scale * jnp.sqrt(self.df * jnp.expm1(tail / self.df)) * jnp.cos(math.pi * v)


def _two_uniforms(key: Array, *like: Array | float) -> Array:
    return jax.random.uniform(key, (2,), jnp.result_type(*like, float))


def _log_peak_ratio(df: Array) -> Array:
    """The logarithm of Student's density at zero over the normal's."""
    half, inverse = jnp.minimum(df, _MANY_DEGREES) / 2, 1 / jnp.maximum(df, _MANY_DEGREES)
    series = inverse * (-1 / 4 + inverse**2 * (1 / 24 - inverse**2 / 20))
    return jnp.where(df > _MANY_DEGREES, series, gammaln(half + 0.5) - gammaln(half) - jnp.log(half) / 2)
