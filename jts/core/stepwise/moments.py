"""The mean and variance of a `Recursion`'s coming points, from its linearisation along the expected path.

They are exact if the state is linear in the errors, and the mean and scale are linear in the state. That
covers exponential smoothing without a multiplicative season (Hyndman, Koehler, Ord and Snyder 2008).
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._kernels.floats import safe_sqrt
from jts._record import Parameters
from jts._types import Regressors
from jts.core.stepwise.recursion import Stepper


def ahead[P: Parameters](
    stepper: Stepper[P], params: P, state: Array, errors: tuple[P, Array] | None, exog: Regressors
) -> tuple[Array, Array]:
    """`errors` holds rows of independent errors in the parameters and the state, if they are to count."""

    def transition(params: P, state: Array, error: Array, row: Array) -> tuple[Array, Array, Array]:
        distribution = stepper.distribution(params, state, row)
        following = stepper.after(params, state, distribution.mean + error, row)
        return following, jnp.asarray(distribution.mean, state.dtype), safe_sqrt(distribution.variance)

    def step(carry: tuple[Array, Array, Array | None], row: Array) -> tuple[tuple, tuple[Array, Array]]:
        state, cov, state_errors = carry
        zero = jnp.zeros((), state.dtype)
        (following, mean, scale), along = jax.linearize(lambda x: transition(params, x, zero, row), state)
        gain = jax.jvp(lambda error: transition(params, state, error, row)[0], (zero,), (zero + 1,))[1]
        moved, with_mean, with_scale = jax.vmap(along)(cov)
        shock = scale**2 + along(with_scale)[2]
        variance = along(with_mean)[1] + shock
        cov = jax.vmap(along, 1)(moved)[0] + shock * gain[:, None] * gain
        if errors is not None:
            _, linear = jax.linearize(lambda params, x: transition(params, x, zero, row), params, state)
            state_errors, shifts, _ = jax.vmap(linear)(errors[0], state_errors)
            variance += (shifts**2).sum()
        return (following, cov, state_errors), (mean, variance)

    first = state, jnp.zeros(state.shape * 2, state.dtype), None if errors is None else errors[1]
    means, variances = lax.scan(step, first, jnp.nan_to_num(exog))[1]
    known = jnp.isfinite(exog).all(1)
    return jnp.where(known, means, jnp.nan), jnp.where(known, variances, jnp.nan)
