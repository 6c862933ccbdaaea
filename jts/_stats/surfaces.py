"""Response surfaces: how the null distribution of a statistic depends on the size of the sample.

Each is a polynomial in a few variables, and vanishes as a complete sample grows. `benchmarks/surfaces.py`
fits them to simulations and writes `surfaces.json`.
"""

import functools
import json
from collections.abc import Sequence
from importlib import resources

import jax.numpy as jnp
import numpy as np
from jax import Array

_NARROWEST = 1e-3  # Fitted quantiles stay this far apart, so that p-values fall as statistics grow.


@functools.cache
def _surfaces() -> dict:
    return json.loads(resources.files(__package__).joinpath("surfaces.json").read_text())


def evaluate(name: str, variables: Sequence[Array]) -> Array:
    """The responses of a surface along the last axis. The variables are scalars or of one shape."""
    powers, coefficients = (np.array(_surfaces()[name][key]) for key in ("powers", "coefficients"))
    terms = jnp.ones((), variables[0].dtype)
    for variable, exponents in zip(variables, powers.T):
        for power in range(exponents.max()):
            used = (exponents > power).reshape((1,) * variable.ndim + (-1,))
            terms *= jnp.where(used, variable[..., None], 1)
    return terms @ jnp.asarray(coefficients, terms.dtype)


def to_limit(name: str, statistic: Array, variables: Sequence[Array]) -> Array:
    """The value with the p-value in the limit distribution that `statistic` has in this sample.

    The surface gives how far some quantiles lie from their limits. Between them the map is linear, and
    beyond them it is a shift.
    """
    limits = jnp.asarray(_surfaces()[name]["quantiles"], statistic.dtype)
    quantiles = limits + evaluate(name, variables)
    passed = jnp.clip((statistic - quantiles[:-1]) / jnp.maximum(jnp.diff(quantiles), _NARROWEST), 0, 1)
    beyond = jnp.minimum(statistic - quantiles[0], 0) + jnp.maximum(statistic - quantiles[-1], 0)
    return limits[0] + (passed * jnp.diff(limits)).sum() + beyond
