"""A one-to-one map from real matrices to stationary vector autoregressions (Ansley and Kohn 1986).

Each matrix is squashed into a partial autocorrelation, whose singular values are below one, and
Whittle's recursion turns those into coefficients.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts.models.var.form import Form, autocovariance


class _Predictors(NamedTuple):
    """Forward and backward coefficients, and the Cholesky factors of their error covariances.

    The backward coefficients are stored reversed, so that they line up with the forward ones.
    """

    forward: Array
    backward: Array
    forward_root: Array
    backward_root: Array


def _over(matrix: Array, lower: Array) -> Array:
    """matrix lower^-1."""
    return solve_triangular(lower, matrix.T, lower=True, trans=1).T


def _root_of_one_plus_square(matrix: Array, sign: int = 1) -> Array:
    return jnp.linalg.cholesky(jnp.eye(len(matrix), dtype=matrix.dtype) + sign * matrix @ matrix.T)


def _extend(old: _Predictors, lag: Array, partial: Array) -> _Predictors:
    """One step of Whittle's recursion."""
    ahead = _over(old.forward_root @ partial, old.backward_root)
    behind = _over(old.backward_root @ partial.T, old.forward_root)
    is_new = (jnp.arange(len(old.forward)) == lag)[:, None, None]
    return _Predictors(
        jnp.where(is_new, ahead, old.forward - ahead @ old.backward),
        jnp.concatenate([behind[None], (old.backward - behind @ old.forward)[:-1]]),
        old.forward_root @ _root_of_one_plus_square(partial, -1),
        old.backward_root @ _root_of_one_plus_square(partial.T, -1),
    )


def _start(like: Array, root: Array) -> _Predictors:
    return _Predictors(jnp.zeros_like(like), jnp.zeros_like(like), root, root)


def constrain(raw: Array, root: Array) -> Array:
    """Stationary (p, k, k) coefficients for shocks whose covariance has the Cholesky factor `root`."""
    if not len(raw):
        return raw

    def step(predictors: _Predictors, inputs: tuple[Array, Array]) -> tuple[_Predictors, None]:
        lag, matrix = inputs
        partial = solve_triangular(_root_of_one_plus_square(matrix), matrix, lower=True)
        return _extend(predictors, lag, partial), None

    unit, _ = lax.scan(step, _start(raw, jnp.eye(len(root), dtype=raw.dtype)), (jnp.arange(len(raw)), raw))
    scale = _over(root, unit.forward_root)
    return jax.vmap(lambda matrix: _over(scale @ matrix, scale))(unit.forward)


def unconstrain(coefficients: Array, cov: Array) -> Array:
    """Inverts `constrain`; NaN if the coefficients are not stationary."""
    if not len(coefficients):
        return coefficients
    gamma = autocovariance(Form(coefficients, coefficients[:0], cov[:, :0], cov), len(coefficients))
    lags = jnp.arange(len(coefficients))

    def step(old: _Predictors, lag: Array) -> tuple[_Predictors, Array]:
        unexplained = gamma[lag + 1] - (old.forward @ gamma[jnp.maximum(lag - lags, 0)]).sum(0)
        partial = solve_triangular(old.forward_root, unexplained, lower=True)
        partial = solve_triangular(old.backward_root, partial.T, lower=True).T
        raw = solve_triangular(_root_of_one_plus_square(partial, -1), partial, lower=True)
        return _extend(old, lag, partial), raw

    return lax.scan(step, _start(coefficients, jnp.linalg.cholesky(gamma[0])), lags)[1]
