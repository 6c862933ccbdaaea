"""Where the search for the exact maximum begins: at regression estimates."""

import jax.numpy as jnp
from jax import Array

from jts._kernels import least_squares, shifts
from jts.models.var import regression
from jts.models.var.form import Form
from jts.models.var.sample import Sample
from jts.models.var.varma_spec import Spec

_RIDGE_ROOT = 0.01  # Its square is the ridge, which keeps a start finite if the regressors are collinear.
_VARIANCE_MARGIN = 1e-4  # Raising the variances by this share keeps the covariance positive definite.
_EXTRA_LAGS = 4  # The VAR that estimates the shocks has this many lags more than p + q, to mimic the MA part.
# With fewer rows than this for each coefficient, that VAR would fit the shocks away.
_ROWS_PER_COEFFICIENT = 4


def _regress(sample: Sample, filled: Array, others: Array) -> tuple[Array, Array]:
    """A ridge regression of y on z and other rows, with gaps filled: coefficients and residuals."""
    begun = jnp.arange(len(filled)) >= sample.start
    rows = jnp.concatenate([sample.basis @ jnp.where(begun, sample.z, 0), others, filled.T])
    rows = jnp.where(begun & jnp.isfinite(rows).all(0), rows, 0)
    size = len(rows) - filled.shape[1]
    ridge = _RIDGE_ROOT * jnp.eye(len(rows), dtype=rows.dtype)
    r, _ = least_squares.factorize(jnp.concatenate([rows, ridge], 1))
    table = least_squares.coefficients(r, size)
    return table, (rows[size:] - table.T @ rows[:size]).T


def starting_forms(spec: Spec, sample: Sample) -> list[Form]:
    """Hannan and Rissanen's regression on estimated shocks, and the pure VAR."""
    k, length = sample.y.shape[1], len(sample.y)
    filled = jnp.where(jnp.arange(length)[:, None] < sample.start, jnp.nan, jnp.nan_to_num(sample.y))

    def estimate(shocks: Array) -> Form:
        past_shocks = jnp.nan_to_num(shifts.lagged_rows(shocks, spec.q))
        rows = jnp.concatenate([shifts.lagged_rows(filled, spec.p), past_shocks])
        table, residuals = _regress(sample, filled, rows)
        loadings, matrices = regression.unstack(table, spec.p + spec.q)
        cov = residuals.T @ residuals / (length - sample.start)
        cov += _VARIANCE_MARGIN * jnp.diag(jnp.diagonal(cov))
        return Form(matrices[: spec.p], matrices[spec.p :], loadings, cov)

    pure = estimate(jnp.zeros_like(filled))
    if not spec.q:
        return [pure]
    lags = spec.p + spec.q + _EXTRA_LAGS
    lag_of_row = jnp.arange(lags * k) // k
    supported = lag_of_row < jnp.maximum((length - sample.start) // (_ROWS_PER_COEFFICIENT * k), spec.p + 1)
    history = jnp.where(supported[:, None], shifts.lagged_rows(filled, lags), 0)
    _, shocks = _regress(sample, filled, history)
    return [estimate(shocks), pure]
