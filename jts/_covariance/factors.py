"""The Cholesky factor of a covariance matrix that may be singular."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._backend.loops import in_any_series
from jts._backend.per_series import per_series
from jts._backend.platforms import conventions
from jts._kernels.cholesky import definite_cholesky, per_matrix
from jts._kernels.elimination import diagonal, orthogonalize
from jts._kernels.floats import epsilon, safe_sqrt

FAULTS = (None, "has an entry that is NaN or infinite", "is not symmetric", "is not positive semidefinite")

# These three are powers of the rounding unit, for a matrix that is scaled to a unit diagonal.
_ASYMMETRY_POWER = 0.5  # A smaller asymmetry is put down to rounding, and a larger one to a mistake.
_CLEAR_PIVOT_POWER = 0.25  # With a smaller diagonal entry in the factor, elimination loses half its digits.
_ZERO_PIVOT_POWER = 2 / 3  # With a smaller one, a variable counts as determined by the earlier ones.
# An eigenvalue may lie this many times its rounding error below zero, since the matrix comes with rounding
# errors of its own.
_NEGATIVE_MARGIN = 32


@jax.custom_jvp
def cholesky(cov: Array) -> tuple[Array, Array]:
    """The lower factor, NaN for an invalid matrix, and the index of its fault in `FAULTS`.

    A variable that the earlier ones determine gets a zero column.
    """
    usual, reliable = per_matrix(len(cov), _usual_factor)(cov)
    return lax.cond(in_any_series(~reliable), lambda: _unless_reliable(reliable, usual, cov), lambda: usual)


def _scale(cov: Array) -> Array:
    return jnp.sqrt(jnp.abs(diagonal(cov)))


def _usual_factor(cov: Array) -> tuple[tuple[Array, Array], Array]:
    """The result by elimination, and whether it is reliable.

    It is reliable for a matrix that is clearly valid, and for one that is not finite.
    """
    plain, scale, finite = definite_cholesky(cov), _scale(cov), jnp.isfinite(cov).all()
    symmetric = (jnp.abs(cov - cov.T) * (1 / scale)).sum(1) <= epsilon(cov) ** _ASYMMETRY_POWER * scale
    clear = (symmetric & (diagonal(plain) > epsilon(cov) ** _CLEAR_PIVOT_POWER * scale)).all()
    return (jnp.where(finite, plain, jnp.nan), jnp.int32(~finite)), clear | ~finite


@per_series
def _unless_reliable(reliable: Array, usual: tuple[Array, Array], cov: Array) -> tuple[Array, Array]:
    return lax.cond(reliable, lambda: usual, lambda: _by_eigenvectors(cov))


def _by_eigenvectors(cov: Array) -> tuple[Array, Array]:
    """The result for a doubtful matrix, whose pivots, unlike its eigenvalues, may be mostly error."""
    scale, eps = _scale(cov), epsilon(cov)
    scale = jnp.where(scale > 0, scale, eps * scale.max() + (scale.max() == 0))
    unit = cov / scale / scale[:, None]
    values, vectors = jnp.linalg.eigh(unit)
    noise = 2 * len(unit) ** 0.5 * eps * jnp.abs(values).max()
    rows = vectors * safe_sqrt(jnp.where(values > noise, values, 0))
    root = orthogonalize(rows, jnp.full(len(unit), eps**_ZERO_PIVOT_POWER, unit.dtype)).root
    symmetric = (jnp.abs(unit - unit.T) <= eps**_ASYMMETRY_POWER).all()
    semidefinite = values[0] >= -_NEGATIVE_MARGIN * noise
    fault = jnp.int32(jnp.where(symmetric, 3 * ~semidefinite, 2))
    return jnp.where(fault == 0, scale[:, None] * root, jnp.nan), fault


@cholesky.defjvp
@conventions()
def _cholesky_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    """The usual derivative, in which zero columns, and those of an invalid matrix, do not move."""
    root, fault = cholesky(*primals)
    independent, identity = jnp.diagonal(root) > 0, jnp.eye(len(root), dtype=root.dtype)
    invertible = jnp.where(independent, root, identity)
    inverse = per_series(partial(solve_triangular, lower=True))(invertible, identity)
    inner = inverse @ ((tangents[0] + tangents[0].T) / 2) @ inverse.T
    change = invertible @ jnp.where(independent, jnp.tril(inner) * (1 - identity / 2), 0)
    return (root, fault), (change, np.zeros((), jax.dtypes.float0))


def whiten(values: Array, cov: Array) -> Array:
    """L^-1 values, for the Cholesky factor L of a positive definite `cov`."""
    return solve_triangular(jnp.linalg.cholesky(cov), values, lower=True)
