"""Least squares from the triangular factor of the data, without normal equations."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._backend.indexing import stretch
from jts._backend.platforms import conventions
from jts._kernels.floats import epsilon

_BLOCK = 1 << 15  # A stretch of this many numbers fits the cache.
_LEAST_ASPECT = 8  # A stretch has at least this many points a row, so that its triangle is much smaller.
_FEWEST_STRETCHES = 4  # Fewer would not repay the second factorisation, which joins their triangles.
# A pivot within this many rounding units of its row's norm may be rounding error alone.
_ROUNDING_MARGIN = 32


class Factor(NamedTuple):
    """Upper triangular `r` with r'r = rows rows', and which rows add to those before them."""

    r: Array
    independent: Array


def factorize(rows: Array, unused: Array | None = None, noise: Array | float = 0.0) -> Factor:
    """Factorises (m, T) variables. Zero columns are points left out.

    Args:
        rows: One variable a row.
        unused: Rows to replace by a unit vector orthogonal to all others, which keeps shapes static.
        noise: For each row, the norm of the rounding error that it already carries.
    """
    size, length = rows.shape
    if unused is not None:
        rows = jnp.concatenate([jnp.where(unused[:, None], 0, rows), jnp.diag(unused.astype(rows.dtype))], 1)
    elif length < size:
        rows = jnp.pad(rows, [(0, 0), (0, size - length)])
    r = _triangle_by_blocks(rows)
    known = lax.stop_gradient(r)
    floor = noise + _ROUNDING_MARGIN * epsilon(r) * jnp.sqrt((known**2).sum(0))
    return Factor(r, jnp.diagonal(known) > floor)


def _triangle(rows: Array) -> Array:
    r = jnp.linalg.qr(rows.T, mode="r")
    return r * jnp.where(jnp.diagonal(r) < 0, -1, 1)[:, None]


@jax.custom_jvp
def _triangle_by_blocks(rows: Array) -> Array:
    """`_triangle`, from the triangles of stretches that fit the cache."""
    size, length = rows.shape
    width = max(_BLOCK // max(size, 1), _LEAST_ASPECT * size)
    if not size or length < _FEWEST_STRETCHES * width:
        return _triangle(rows)
    starts = jnp.arange(length // width) * width
    triangles = lax.map(lambda start: _triangle(stretch(rows, start, width)), starts)
    return _triangle_by_blocks(jnp.hstack([triangles.reshape(-1, size).T, rows[:, len(starts) * width :]]))


@_triangle_by_blocks.defjvp
@conventions()
def _triangle_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """From r'r = rows rows', which spares the orthogonal factor that the derivative of `qr` builds."""
    (rows,), (change,) = primals, tangents
    r = _triangle_by_blocks(rows)
    units = lax.stop_gradient(jnp.abs(r).max(0, initial=0))  # Without them, products could overflow.
    projected = solve_triangular(r / units, (rows / units[:, None]) @ change.T, trans=1)
    half = solve_triangular(r, projected.T, trans=1)
    return r, (jnp.triu(half + half.T) * (1 - jnp.eye(len(r), dtype=r.dtype) / 2)) @ r


def coefficients(r: Array, regressors: int) -> Array:
    """The regression of the last rows on the first `regressors`: (regressors, targets)."""
    return solve_triangular(r[:regressors, :regressors], r[:regressors, regressors:])


def inverse(r: Array) -> Array:
    """The inverse of an upper triangular matrix."""
    return solve_triangular(r, jnp.eye(len(r), dtype=r.dtype))
