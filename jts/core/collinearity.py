"""Which regressors a fit can use."""

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import element
from jts._kernels import shifts
from jts._kernels.elimination import diagonal, orthogonalize
from jts._kernels.floats import epsilon
from jts._kernels.masks import count_true, first_true
from jts._kernels.products import row_sums
from jts._types import Regressors

# A regressor that was computed, such as the sine of a large angle, carries far more error than its last
# digit. So what is left of it must exceed this share of its own steps from point to point.
_LEAST_SHARE = 1e-6


def redundant(terms: Array, rows: Array, levels: Array, used: Array, constant: Array | None) -> Array:
    """Marks the regressors that the model's own terms, and earlier regressors, explain to within rounding.

    Args:
        terms: The mean, drift and other terms of the model, (c, T), after any differencing.
        rows: The regressors, (m, T), after the same.
        levels: The regressors before it.
        used: The points that count.
        constant: The row of `terms` for the mean, if there is one.
    """
    if not len(rows):
        return jnp.zeros(0, bool)
    terms, rows, levels = (jnp.where(used[None], lax.stop_gradient(x), 0) for x in (terms, rows, levels))
    if constant is not None:  # Measured from its first value, a constant regressor vanishes exactly.
        rows -= element(rows, first_true(used), 1)[:, None] * jnp.where(used, constant, 0)[None]
    steps = jnp.where((used[1:] & used[:-1])[None], levels[:, 1:] - levels[:, :-1], 0)
    stacked, unit = jnp.concatenate([terms, rows]), epsilon(rows)
    carried = 4 * unit * norms(levels) + max(_LEAST_SHARE, 1000 * unit) * norms(shifts.pad(steps, 1, 0))
    _, root = orthogonalize(stacked, 32 * unit * norms(stacked) + shifts.pad(carried, len(terms), 0))
    return diagonal(root)[len(terms) :] == 0


def norms(rows: Array) -> Array:
    return jnp.sqrt(row_sums(rows**2))


def discards_too_much(observed: Array, exog: Regressors) -> Array:
    """Whether gaps in the regressors cost over a quarter of the `observed` points.

    What is left is then rarely a fair sample: a discount that is missing where there was none, say.
    """
    if not exog.shape[1]:
        return jnp.bool_(False)
    return 4 * count_true(observed & jnp.isnan(exog).any(1)) > count_true(observed)
