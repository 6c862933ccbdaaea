"""Demand that is mostly zero."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._kernels import gaussian
from jts._record import Parameters, parameter
from jts._types import Field, Regressors, Series
from jts.core.stepwise.model import LikelihoodModel

_RAREST = 1e-3  # The chance stays this far from zero and one, so that no point is impossible.


class IntermittentParams(Parameters):
    """The parameters of intermittent demand. A point is positive with probability p, and then has mean z:

        p <- p + chance_rate ([y > 0] - p)
        z <- z + size_rate (y - z),    if y > 0

    A positive point is lognormal, and `sigma` is the standard deviation of its logarithm. The bounds keep the
    few demands of a short series from giving extreme estimates.
    """

    chance_rate: Field = parameter(low=0.125, high=0.2)
    size_rate: Field = parameter(low=0.3, high=0.5)
    sigma: Field = parameter(low=0.2, high=1.5)


class _State(NamedTuple):
    chance: Array
    size: Array


@dataclasses.dataclass(frozen=True)
class _ZeroOrLognormal:
    chance: Array
    size: Array
    sigma: Array

    @property
    def mean(self) -> Array:
        return self.chance * self.size

    @property
    def variance(self) -> Array:
        return self.mean * self.size * (jnp.exp(self.sigma**2) - self.chance)

    def log_prob(self, value: Array) -> Array:
        value_if_any, size = (
            jnp.where(value > 0, x, 1) for x in (value, jnp.where(self.size > 0, self.size, value))
        )
        score = jnp.log(value_if_any / size) / self.sigma + self.sigma / 2
        density = gaussian.log_density(score, 2 * jnp.log(self.sigma * value_if_any))
        chance = jnp.log(jnp.where(value > 0, self.chance, 1 - self.chance))
        return chance + jnp.where(value > 0, density, jnp.where(value < 0, jnp.nan, 0))

    def sample(self, key: Array) -> Array:
        """One uniform number decides both whether there is demand and how much."""
        share = jax.random.uniform(key, (), self.size.dtype, jnp.finfo(self.size.dtype).eps) / self.chance
        score = jax.scipy.special.ndtri(jnp.where(share < 1, share, 0.5))
        return jnp.where(share < 1, self.size * jnp.exp(self.sigma * (score - self.sigma / 2)), 0)


class Intermittent(LikelihoodModel[IntermittentParams]):
    """Smooths the chance of demand and its size apart, after Teunter, Syntetos and Babai (2011).

    No forecast, quantile or path is negative. The data must not be either, but need not be whole numbers. See
    `IntermittentParams` for the equations.
    """

    def starting_params(self, y: Series, exog: Regressors) -> IntermittentParams:
        return IntermittentParams(0.15, 0.4, 0.6)

    def first_state(self, params: IntermittentParams, y: Series, exog: Regressors) -> _State:
        """The whole series' chance, kept off zero and one by half a point of each kind, and its mean size."""
        n_points, n_demands = (x.sum(dtype=y.dtype) for x in (y >= 0, y > 0))
        return _State(
            (n_demands + 0.5) / (n_points + 1), jnp.where(y > 0, y, 0).sum() / jnp.maximum(n_demands, 1)
        )

    def step(
        self, params: IntermittentParams, state: _State, y: Array, exog: Array
    ) -> tuple[_ZeroOrLognormal, _State]:
        size = jnp.where(state.size > 0, state.size, y)  # The first demand ever sets the size.
        chance = state.chance + params.chance_rate * (jnp.where(y > 0, 1 - _RAREST, _RAREST) - state.chance)
        following = _State(chance, jnp.where(y > 0, size + params.size_rate * (y - size), state.size))
        return _ZeroOrLognormal(*state, params.sigma), following

    def step_through_gap(self, params: IntermittentParams, state: _State, exog: Array) -> _State:
        return state
