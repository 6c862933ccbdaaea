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


@jax.custom_jvp
def cholesky(cov: Array) -> tuple[Array, Array]:
    """The lower factor, NaN for an invalid matrix, and the index of its fault in `FAULTS`.

    A variable that the earlier ones determine gets a zero column.
    """
    usual, settled = per_matrix(len(cov), _usual_factor)(cov)
    return lax.cond(in_any_series(~settled), lambda: _unless_settled(settled, usual, cov), lambda: usual)


def _scale(cov: Array) -> Array:
    return jnp.sqrt(jnp.abs(diagonal(cov)))


def _usual_factor(cov: Array) -> tuple[tuple[Array, Array], Array]:
    """The result by elimination, and whether it stands: for a clearly valid matrix, or one not finite."""
    plain, scale, finite = definite_cholesky(cov), _scale(cov), jnp.isfinite(cov).all()
    symmetric = (jnp.abs(cov - cov.T) * (1 / scale)).sum(1) <= epsilon(cov) ** 0.5 * scale
    clear = (symmetric & (diagonal(plain) > epsilon(cov) ** 0.25 * scale)).all()
    return (jnp.where(finite, plain, jnp.nan), jnp.int32(~finite)), clear | ~finite


@per_series
def _unless_settled(settled: Array, usual: tuple[Array, Array], cov: Array) -> tuple[Array, Array]:
    return lax.cond(settled, lambda: usual, lambda: _by_eigenvectors(cov))


def _by_eigenvectors(cov: Array) -> tuple[Array, Array]:
    """The pivots of a singular matrix can be amplified rounding error; its eigenvalues cannot."""
    scale, eps = _scale(cov), epsilon(cov)
    scale = jnp.where(scale > 0, scale, eps * scale.max() + (scale.max() == 0))
    unit = cov / scale / scale[:, None]
    values, vectors = jnp.linalg.eigh(unit)
    noise = 2 * len(unit) ** 0.5 * eps * jnp.abs(values).max()
    rows = vectors * safe_sqrt(jnp.where(values > noise, values, 0))
    root = orthogonalize(rows, jnp.full(len(unit), eps ** (2 / 3), unit.dtype)).root
    symmetric, semidefinite = (jnp.abs(unit - unit.T) <= eps**0.5).all(), values[0] >= -32 * noise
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
