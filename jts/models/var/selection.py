"""The choice of the order of a vector autoregression."""

from functools import partial

import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels.masks import best_index, count_true
from jts._optimize.status import unless_failed
from jts._record import Record, axes
from jts._types import Field, Regressors, System
from jts.core import criteria
from jts.models.var.form import Terms
from jts.models.var.regression import autoregression


class OrderSelection(Record):
    """The lag order that each criterion prefers, -1 if there is none, and `table`, their values."""

    aic: Field = axes()
    bic: Field = axes()
    hqic: Field = axes()
    fpe: Field = axes()
    table: Field = axes("lag", "aic,bic,hqic,fpe")
    nobs: Field = axes()
    status: Field = axes()


@per_series
def select_order(terms: Terms, max_lags: int, y: System, exog: Regressors) -> OrderSelection:
    """Compares the orders on a common sample. Each one's residuals are a corner of one factor."""
    k = y.shape[1]

    def compare(y: System, exog: Regressors) -> tuple[Array, Array, Array]:
        r, count, dropped, status = autoregression(terms, max_lags, y, exog)
        regressors = terms.size + exog.shape[1] + k * jnp.arange(max_lags + 1)
        corners = jnp.where(jnp.arange(len(r))[:, None] >= regressors[:, None, None], r[:, -k:], 0)
        roots = jnp.diagonal(jnp.linalg.qr(corners, mode="r"), axis1=1, axis2=2)
        n, size = count.astype(y.dtype), (regressors - count_true(dropped)).astype(y.dtype)
        log_det = 2 * jnp.log(jnp.abs(roots)).sum(1) - k * jnp.log(n)
        penalties = criteria.aic, criteria.bic, criteria.hqic, partial(criteria.log_fpe, k)
        return jnp.stack([log_det + penalty(jnp, k * size, n) / n for penalty in penalties], 1), count, status

    logs, count, status = unless_failed(compare, y, exog)
    table = jnp.concatenate([logs[:, :3], jnp.exp(logs[:, 3:])], 1)
    aic, bic, hqic, fpe = best_index(logs)
    return OrderSelection(aic, bic, hqic, fpe, table, count, status)
