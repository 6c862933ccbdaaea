"""The residuals of a series on a trend and on regressors."""

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels.elimination import orthogonalize
from jts._kernels.floats import epsilon
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._kernels.products import combine
from jts._optimize.status import Status, flag, worst
from jts._stats.moments import center

_ROUNDING_MARGIN = 32  # A remainder within this many times its row's rounding error counts as zero.


def trend_rows(trend: str, first: Array, like: Array) -> Array:
    """A constant and time, as far as `trend` has them; time is 1 at position `first`."""
    time = (jnp.arange(1, len(like) + 1) - first).astype(like.dtype)
    return jnp.stack([jnp.ones_like(time), time])[: 0 if trend == "n" else len(trend)]


def rounding_norm(y: Array) -> Array:
    """The norm of the error that comes with storing `y`."""
    return epsilon(y) * jnp.sqrt(lax.stop_gradient(jnp.where(jnp.isfinite(y), y, 0) ** 2).sum())


def residuals_of(trend: str, y: Array, x: Array, has_slope: Array | bool = True) -> tuple[Array, Array]:
    """The residuals of y on the trend and the (T, m) regressors, NaN at gaps, and a status.

    Unless `has_slope`, "ct" acts as "c".
    """
    observed = jnp.isfinite(y) & jnp.isfinite(x).all(1)
    series = [jnp.where(observed, row, jnp.nan) for row in (*x.T, y)]
    time = jnp.where(observed, has_slope * trend_rows(trend, first_true(observed), y)[1:], jnp.nan)
    has_constant = trend != "n"  # Centring every row stands in for it.
    rows = jnp.stack(
        [center(row).deviations if has_constant else jnp.where(observed, row, 0) for row in (*time, *series)]
    )
    noise = jnp.pad(jnp.stack([rounding_norm(row) for row in series]), (len(time), 0))
    floor = noise + _ROUNDING_MARGIN * jnp.stack([rounding_norm(row) for row in rows])
    transform, root = orthogonalize(rows, floor)
    status = worst(
        flag((jnp.diagonal(root)[len(time) :] == 0).any(), Status.DEGENERATE),
        flag(count_true(observed) <= len(series) + len(time) * has_slope + has_constant, Status.TOO_SHORT),
        flag(~is_free_of_infinities(y, x), Status.NON_FINITE),
    )
    return jnp.where(observed, combine(transform[-1], rows), jnp.nan), status
