"""Correlation matrices: that of a covariance, and the nearest one to any matrix."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels.floats import epsilon
from jts._optimize.implicit import follow_minimum

# The diagonal may be off by this power of the rounding unit. Rounding error in the eigenvectors could keep a
# stricter tolerance from being met.
_TOLERANCE_POWER = 0.75
_MOST_PROJECTIONS = 5000  # Convergence is only linear, and this ends the loop where it is too slow.


@jax.custom_jvp
def _positive_part(matrix: Array) -> Array:
    values, vectors = jnp.linalg.eigh(matrix)
    return (vectors * jnp.maximum(values, 0)) @ vectors.T


@_positive_part.defjvp
def _positive_part_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """The change X of the positive part P of A solves |A| X + X |A| = P dA + dA P.

    Unlike eigenvectors, that equation has derivatives of every order at repeated eigenvalues.
    """
    (matrix,), (change,), positive = primals, tangents, _positive_part(*primals)
    absolute = 2 * positive - matrix
    values, vectors = jnp.linalg.eigh(lax.stop_gradient(matrix))
    size = jnp.abs(values) + jnp.abs(values)[:, None]

    def solve(_: Callable, right: Array) -> Array:
        return vectors @ (vectors.T @ right @ vectors / jnp.where(size > 0, size, jnp.inf)) @ vectors.T

    right = positive @ change + change @ positive
    return positive, lax.custom_linear_solve(lambda x: absolute @ x + x @ absolute, right, solve, solve)


@per_series
def nearest_correlation(matrix: Array) -> Array:
    """The nearest correlation matrix in the Frobenius norm.

    It is the positive part of the matrix plus the diagonal shift that gives it a unit diagonal.
    Stepping the shift by the diagonal's error is Higham's (2002) alternating projection.
    """
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    finite = jnp.isfinite(matrix).all()
    matrix = jnp.where(identity, 1, jnp.where(finite, matrix + matrix.T, 0) / 2)

    def excess(shift: Array, matrix: Array) -> Array:
        return jnp.diagonal(_positive_part(matrix + jnp.diag(shift))) - 1

    def step(carry: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        error = excess(carry[0], lax.stop_gradient(matrix))
        return carry[0] - error, jnp.abs(error).max(), carry[2] + 1

    def goes_on(carry: tuple[Array, Array, int]) -> Array:
        return (carry[1] > epsilon(matrix) ** _TOLERANCE_POWER) & (carry[2] < _MOST_PROJECTIONS)

    start = jnp.zeros(len(matrix), matrix.dtype), jnp.ones((), matrix.dtype), 0
    shift, *_ = lax.while_loop(goes_on, step, start)
    shift = follow_minimum(excess, jax.jacfwd(excess), shift, matrix)
    return jnp.where(finite, correlation_of(_positive_part(matrix + jnp.diag(shift))), jnp.nan)


def correlation_of(cov: Array) -> Array:
    """Scales a covariance matrix to an exactly symmetric one with an exact unit diagonal."""
    scale = lax.rsqrt(jnp.diagonal(cov))
    ratio = (cov + cov.T) / 2 * (scale * scale[:, None])
    return jnp.where(jnp.eye(len(cov), dtype=bool) & ~jnp.isnan(ratio), 1, ratio)
