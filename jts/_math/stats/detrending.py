"""The residuals of a series on a trend and on regressors."""

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels.linalg import combine, epsilon, orthogonalize
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._math.stats.moments import center
from jts._optimize.status import Status, flag, worst


def trend_rows(trend: str, first: Array, like: Array) -> Array:
    """A constant and time, as far as `trend` has them; time is 1 at position `first`."""
    time = (jnp.arange(1, len(like) + 1) - first).astype(like.dtype)
    return jnp.stack([jnp.ones_like(time), time])[: 0 if trend == "n" else len(trend)]


def rounding_norm(y: Array) -> Array:
    """The norm of the error that comes with storing `y`."""
    return epsilon(y) * jnp.sqrt(lax.stop_gradient(jnp.where(jnp.isfinite(y), y, 0) ** 2).sum())


def residuals_of(trend: str, y: Array, x: Array) -> tuple[Array, Array]:
    """The residuals of y on the trend and the (T, m) regressors, NaN at gaps, and a status."""
    observed = jnp.isfinite(y) & jnp.isfinite(x).all(1)
    series = [jnp.where(observed, row, jnp.nan) for row in (*x.T, y)]
    shifted = jnp.stack(series if trend == "n" else [center(row).deviations for row in series])
    terms = trend_rows(trend, first_true(observed), y)
    rows = jnp.where(observed, jnp.concatenate([terms, shifted]), 0)
    noise = jnp.concatenate(
        [jnp.zeros(len(terms), y.dtype), jnp.stack([rounding_norm(row) for row in series])]
    )
    transform, root = orthogonalize(rows, noise + 32 * jnp.stack([rounding_norm(row) for row in rows]))
    status = worst(
        flag((jnp.diagonal(root) == 0).any(), Status.DEGENERATE),
        flag(count_true(observed) <= len(rows), Status.TOO_SHORT),
        flag(~is_free_of_infinities(y, x), Status.NON_FINITE),
    )
    return jnp.where(observed, combine(transform[-1], rows), jnp.nan), status
