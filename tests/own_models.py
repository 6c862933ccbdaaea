"""Models written as a user would write them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

import jts


class LevelParams(jts.Parameters):
    gain: jax.Array = jts.parameter(low=0, high=1)
    scale: jax.Array = jts.parameter(low=0)
    df: jax.Array = jts.parameter(low=2)


class RobustLevel(jts.LikelihoodModel[LevelParams], name="tests.robust_level"):
    """A local level with Student-t shocks, which moves by the score."""

    def starting_params(self, y, exog):
        return LevelParams(gain=0.3, scale=jnp.nanstd(jnp.diff(y)), df=6.0)

    def first_state(self, params, y, exog):
        return jnp.nanmean(y[:5])

    def step(self, params, level, y, exog):
        error = y - level
        weight = (params.df + 1) / (params.df + (error / params.scale) ** 2)
        return jts.StudentT(params.df, level, params.scale), level + params.gain * weight * error


class RegressionParams(jts.Parameters):
    mean: jax.Array
    exog: jax.Array = jts.parameter("regressor")
    scale: jax.Array = jts.parameter(low=0)


class Regression(jts.LikelihoodModel[RegressionParams]):
    """Least squares, whose every result is known. Its start may be `wrong` by a factor in the scale."""

    wrong: float = 1.0

    def starting_params(self, y, exog):
        return RegressionParams(jnp.nanmean(y), jnp.zeros(exog.shape[1]), self.wrong * jnp.nanstd(y))

    def first_state(self, params, y, exog):
        return ()

    def step(self, params, state, y, exog):
        return jts.Normal(params.mean + (exog * params.exog).sum(), params.scale), state


class VectorizedRegression(Regression):
    def log_densities(self, params, y, exog):
        return jts.Normal(params.mean + exog @ params.exog, params.scale).log_prob(jnp.nan_to_num(y))

    def information(self, params, y, exog):
        design = jnp.column_stack([~jnp.isnan(y), exog])
        count = design[:1, :1] * 0 + design[:, 0].sum()
        return jax.scipy.linalg.block_diag(design.T @ design, 2 * count) / params.scale**2


class CountParams(jts.Parameters):
    mean: jax.Array = jts.parameter(low=0)
    memory: jax.Array = jts.parameter(low=0, high=1)


class CountState(NamedTuple):
    last: jax.Array
    seen: jax.Array


class Counts(jts.LikelihoodModel[CountParams]):
    """Poisson counts whose rate follows the last one, with a distribution from another library."""

    def starting_params(self, y, exog):
        return [CountParams(jnp.nanmean(y), memory) for memory in (0.2, 0.8)]

    def first_state(self, params, y, exog):
        return CountState(params.mean, jnp.int32(0))

    def step(self, params, state, y, exog):
        from numpyro.distributions import Poisson

        rate = params.mean + params.memory * (state.last - params.mean)
        return Poisson(rate, validate_args=False), CountState(y, state.seen + 1)
