"""The invertible form of a vector moving average."""

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels import shifts
from jts._kernels.floats import epsilon
from jts.models.var.form import ROOT_ERROR_POWER, Form, within_radius

# The state noise is this power of the rounding unit. More would bias the result, and less could be lost to
# rounding.
_NOISE_POWER = 0.75
_DOUBLINGS = 28  # A horizon of 2^28 steps lets the gain converge even for roots very near the unit circle.
_LEAST_MARGIN = 1e-6  # The inverse roots end at least this far inside the unit circle.


def invertible_twin(form: Form) -> Form:
    """The same process with its MA roots reflected out of the unit disc.

    Its coefficients are the filter's gain in the steady state, found by doubling the horizon of the
    Riccati equation (Anderson 1978). A trace of state noise selects the stable solution.
    """
    k, ma = len(form.cov), form.ma.reshape(-1, len(form.cov))
    identity = jnp.eye(len(ma), dtype=ma.dtype)

    def double(_: int, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        transition, information, cov = carry
        solved = jnp.linalg.solve(identity + cov @ information, jnp.hstack([transition, cov]))
        moved, kept = jnp.split(solved, 2, 1)
        return (
            transition @ moved,
            information + transition.T @ information @ moved,
            cov + transition @ kept @ transition.T,
        )

    transition = jnp.eye(len(ma), k=k, dtype=ma.dtype) - ma @ identity[:k]
    information = jnp.pad(jnp.linalg.inv(form.cov), (0, len(ma) - k))
    start = transition, information, identity * epsilon(ma) ** _NOISE_POWER
    state_cov = lax.fori_loop(0, _DOUBLINGS, double, start)[2]
    cov = form.cov + (state_cov[:k, :k] + state_cov[:k, :k].T) / 2
    gain = jnp.linalg.solve(cov, shifts.pad(state_cov[:k], -k, k) + form.cov @ ma.T).T
    radius = 1 - max(_LEAST_MARGIN, 2 * epsilon(ma) ** ROOT_ERROR_POWER)  # `is_stable` accepts this.
    return form._replace(ma=-within_radius(-gain.reshape(form.ma.shape), radius), cov=cov)
