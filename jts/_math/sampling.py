"""Factors of covariance matrices, correlated normal draws, and correlation matrices."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._kernels.linalg import combine, epsilon, orthogonalize, safe_sqrt
from jts._kernels.normal import box_muller
from jts._kernels.per_series import per_series
from jts._optimize.implicit import follow_minimum

FAULTS = (None, "has an entry that is NaN or infinite", "is not symmetric", "is not positive semidefinite")


@per_series
def cholesky(cov: Array) -> tuple[Array, Array]:
    """The lower factor, NaN for an invalid matrix, and the index of its fault in `FAULTS`.

    A variable that the earlier ones determine gets a zero column.
    """
    finite = jnp.isfinite(cov).all()
    cov = jnp.where(finite, cov, 0)
    scale = lax.stop_gradient(jnp.sqrt(jnp.abs(jnp.diagonal(cov))))
    scale = jnp.where(scale > 0, scale, epsilon(cov) * scale.max() + (scale.max() == 0))
    unit = cov / scale / scale[:, None]
    symmetric = (jnp.abs(unit - unit.T) <= epsilon(cov) ** 0.5).all()
    root, semidefinite = _root((unit + unit.T) / 2)
    valid = finite & symmetric & semidefinite
    fault = jnp.argmin(jnp.stack([~valid, finite, symmetric, semidefinite]))
    return jnp.where(valid, scale[:, None] * root, jnp.nan), fault


@jax.custom_jvp
def _root(unit: Array) -> tuple[Array, Array]:
    """The lower factor of a matrix with a unit diagonal, and whether that is semidefinite."""

    def by_eigenvectors() -> tuple[Array, Array]:
        # The pivots of a singular matrix can be amplified rounding error; its eigenvalues cannot.
        values, vectors = jnp.linalg.eigh(unit)
        noise = 2 * len(unit) ** 0.5 * epsilon(unit) * jnp.abs(values).max()
        rows = vectors * safe_sqrt(jnp.where(values > noise, values, 0))
        return orthogonalize(rows, jnp.full(len(unit), epsilon(unit) ** (2 / 3), unit.dtype)).root, values[
            0
        ] >= -32 * noise

    plain = jnp.linalg.cholesky(unit)
    return lax.cond(
        (jnp.diagonal(plain) > epsilon(unit) ** 0.25).all(), lambda: (plain, jnp.bool_(True)), by_eigenvectors
    )


@_root.defjvp
def _root_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    """The usual derivative of a Cholesky factor, with zero columns staying zero."""
    root, semidefinite = _root(*primals)
    independent, identity = jnp.diagonal(root) > 0, jnp.eye(len(root), dtype=root.dtype)
    invertible = jnp.where(independent, root, identity)
    inner = solve_triangular(invertible, solve_triangular(invertible, tangents[0], lower=True).T, lower=True)
    change = invertible @ (jnp.tril(inner) * (1 - identity / 2) * independent)
    return (root, semidefinite), (change, np.zeros((), jax.dtypes.float0))


def correlated_normal(
    shape: tuple[int, ...], match_moments: bool, key: Array, factor: Array, mean: Array, std: Array
) -> Array:
    """mean + std * (factor z) for standard normal z."""
    count, size = math.prod(shape), len(factor)
    draws = jax.random.normal(key, (*shape, size), factor.dtype).reshape(count, size)
    if match_moments:
        draws = _whitened(draws)
    mixed = jnp.matmul(draws, (std[:, None] * factor).T, precision="highest")
    return (mean[None] + mixed).reshape(*shape, size)


@per_series
def correlated_block(count: int, key: Array, factor: Array, mean: Array, std: Array) -> Array:
    """An even number of the same draws, for a large sample that is made in pieces that fit the cache."""
    draws = box_muller(key, count * len(factor) // 2, factor.dtype).reshape(len(factor), count)
    return mean + combine(std[:, None] * factor, lax.optimization_barrier(draws)).T


@per_series
def _whitened(draws: Array) -> Array:
    """The draws, moved to a sample mean of zero and a sample covariance of the identity."""
    for _ in range(2):  # A second pass removes what rounding leaves of an ill-conditioned first.
        draws -= draws.mean(0)
        root = jnp.linalg.cholesky(draws.T @ draws / (len(draws) - 1))
        draws = solve_triangular(root, draws.T, lower=True).T
    return draws


@jax.custom_jvp
def _positive_part(matrix: Array) -> Array:
    values, vectors = jnp.linalg.eigh(matrix)
    return (vectors * jnp.maximum(values, 0)) @ vectors.T


@_positive_part.defjvp
def _positive_part_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """By divided differences, which stay finite at repeated eigenvalues, unlike eigenvectors."""
    values, vectors = jnp.linalg.eigh(primals[0])
    positive, size = jnp.maximum(values, 0), jnp.abs(values) + jnp.abs(values)[:, None]
    slopes = (positive + positive[:, None]) / jnp.where(size > 0, size, 1)
    return _positive_part(*primals), vectors @ (slopes * (vectors.T @ tangents[0] @ vectors)) @ vectors.T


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

    start = jnp.zeros(len(matrix), matrix.dtype), jnp.ones((), matrix.dtype), 0
    shift, *_ = lax.while_loop(lambda c: (c[1] > epsilon(matrix) ** 0.75) & (c[2] < 5000), step, start)
    shift = follow_minimum(excess, jax.jacfwd(excess), shift, matrix)
    return jnp.where(finite, correlation_of(_positive_part(matrix + jnp.diag(shift))), jnp.nan)


def correlation_of(cov: Array) -> Array:
    """Scales a covariance matrix to an exactly symmetric one with an exact unit diagonal."""
    scale = lax.rsqrt(jnp.diagonal(cov))
    ratio = (cov + cov.T) / 2 * (scale * scale[:, None])
    return jnp.where(jnp.eye(len(cov), dtype=bool) & ~jnp.isnan(ratio), 1, ratio)


def unit_lower(entries: Array, size: int) -> Array:
    """The lower triangular matrix with a unit diagonal and `entries` below it, row by row."""
    source = np.zeros((size, size), int)
    source[np.tril_indices(size, -1)] = np.arange(2, len(entries) + 2)
    return jnp.concatenate([jnp.arange(2, dtype=entries.dtype), entries])[source + np.eye(size, dtype=int)]


def below_diagonal(matrix: Array) -> Array:
    """Inverts `unit_lower`."""
    return matrix[np.tril_indices(len(matrix), -1)]


@per_series
def constrain_correlation(size: int, raw: Array) -> Array:
    lower = unit_lower(raw, size)
    return correlation_of(lower @ lower.T)


@per_series
def unconstrain_correlation(correlation: Array) -> Array:
    lower = jnp.linalg.cholesky(correlation)
    return below_diagonal(lower / jnp.diagonal(lower)[:, None])
