"""Vector autoregressions by least squares, and the choice of their order."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._kernels import least_squares
from jts._kernels.derivatives import gate_gradient
from jts._kernels.per_series import per_series
from jts._math.estimate import Estimate, best_index, count_true, screen, unless_failed
from jts._math.multivariate import filtering
from jts._math.multivariate import form as forms
from jts._math.multivariate.form import Form, Terms, design
from jts._math.multivariate.varma import Spec, VARParams
from jts._optimize.status import Status, flag, is_converged, worst
from jts._record import Record, axes, record


@record
class OrderSelection(Record):
    """The lag order that each criterion prefers, -1 if there is none, and `table`, their values."""

    aic: Array = axes()
    bic: Array = axes()
    hqic: Array = axes()
    fpe: Array = axes()
    table: Array = axes("lag", "aic,bic,hqic,fpe")
    nobs: Array = axes()
    status: Array = axes()


class Regression(NamedTuple):
    """The triangular factor of the complete rows, their number, and what went wrong, if anything."""

    r: Array
    nobs: Array
    status: Array


def factorize(rows: Array) -> Regression:
    """Factorises regressors and then targets, over the times at which all are observed."""
    complete = jnp.isfinite(rows).all(0)
    r, independent = least_squares.factorize(jnp.where(complete, rows, 0))
    count = count_true(complete)
    status = worst(
        flag(~independent.all(), Status.DEGENERATE),
        flag(count < len(rows), Status.TOO_SHORT),
        flag(jnp.isinf(rows).any(), Status.NON_FINITE),
    )
    return Regression(r, count, status)


def autoregression(terms: Terms, lags: int, y: Array, exog: Array) -> Regression:
    """y on z and then on its own lags, nearest first."""
    z = design(terms, exog, 1 - filtering.first_row(y))
    return factorize(jnp.concatenate([z, filtering.lagged_rows(y, lags), y.T]))


def unstack(table: Array, lags: int) -> tuple[Array, Array]:
    """Splits (regressors, k) coefficients into (k, terms) loadings and (lags, k, k) matrices."""
    k = table.shape[1]
    first = len(table) - lags * k
    return table[:first].T, table[first:].reshape(lags, k, k).mT


def solve(spec: Spec, y: Array, exog: Array) -> tuple[VARParams, Array, Array]:
    """The estimates, the rows used and a status."""
    r, count, status = autoregression(spec.terms, spec.p, y, exog)
    regressors = len(r) - y.shape[1]
    loadings, ar = unstack(least_squares.coefficients(r, regressors), spec.p)
    errors = r[regressors:, regressors:]
    return spec.params(Form(ar, ar[:0], loadings, errors.T @ errors / count)), count, status


def conditional_estimate(spec: forms.Spec, solve: Callable, y: Array, exog: Array) -> Estimate:
    """The estimate of a least-squares fit, whose likelihood follows from its covariance alone."""
    params, count, status = unless_failed(lambda *data: solve(spec, *data), y, exog)
    y, exog = gate_gradient(is_converged(status), (y, exog))
    form, k = spec.form(params), y.shape[1]
    state = filtering.through_sample(spec, form, y, exog).state
    log_det = 2 * jnp.log(jnp.diagonal(jnp.linalg.cholesky(form.cov))).sum()
    likelihood = -count * (log_det + k * float(1 + np.log(2 * np.pi))) / 2
    estimate = filtering.unfitted(spec, params, state, exog)
    return screen(
        estimate._replace(log_likelihood=likelihood, nobs=count, status=status), is_converged(status)
    )


@per_series
def fit(spec: Spec, y: Array, exog: Array) -> Estimate:
    estimate = conditional_estimate(spec, solve, y, exog)
    count = estimate.nobs
    regressors = spec.n_coefficients(y.shape[1], exog.shape[1]) // y.shape[1]
    return estimate._replace(
        state=estimate.state._replace(inflation=count.astype(y.dtype) / (count - regressors))
    )


def covariance_errors(cov: Array, count: Array) -> Array:
    """The standard errors of the entries of a sample covariance of normal data."""
    return jnp.sqrt((cov**2 + jnp.diagonal(cov) * jnp.diagonal(cov)[:, None]) / count)


def inverse_moments(r: Array) -> Array:
    """The diagonal of (r'r)^-1."""
    return (least_squares.inverse(r) ** 2).sum(1)


@per_series
def standard_errors(spec: Spec, estimate: Estimate, y: Array, exog: Array) -> VARParams:
    estimate, y, exog = gate_gradient(is_converged(estimate.status), (estimate, y, exog))
    r, count, _ = autoregression(spec.terms, spec.p, y, exog)
    k, cov = y.shape[1], estimate.params.cov
    variances = inverse_moments(r[:-k, :-k])[:, None] * jnp.diagonal(cov) * estimate.state.inflation
    loadings, ar = unstack(jnp.sqrt(variances), spec.p)
    return spec.params(Form(ar, ar[:0], loadings, covariance_errors(cov, count)))


@per_series
def select_order(terms: Terms, max_lags: int, y: Array, exog: Array) -> OrderSelection:
    """Compares the orders on a common sample. Each one's residuals are a corner of one factor."""
    k = y.shape[1]

    def criteria(y: Array, exog: Array) -> tuple[Array, Array, Array]:
        r, count, status = autoregression(terms, max_lags, y, exog)
        regressors = terms.size + exog.shape[1] + k * jnp.arange(max_lags + 1)
        corners = jnp.where(jnp.arange(len(r))[:, None] >= regressors[:, None, None], r[:, -k:], 0)
        roots = jnp.diagonal(jnp.linalg.qr(corners, mode="r"), axis1=1, axis2=2)
        n, size = count.astype(y.dtype), regressors.astype(y.dtype)
        log_det = 2 * jnp.log(jnp.abs(roots)).sum(1) - k * jnp.log(n)
        penalties = [weight * k * size / n for weight in (2, jnp.log(n), 2 * jnp.log(jnp.log(n)))]
        return (
            log_det[:, None] + jnp.stack([*penalties, k * jnp.log((n + size) / (n - size))], 1),
            count,
            status,
        )

    logs, count, status = unless_failed(criteria, y, exog)
    table = jnp.concatenate([logs[:, :3], jnp.exp(logs[:, 3:])], 1)
    aic, bic, hqic, fpe = best_index(logs)
    return OrderSelection(aic, bic, hqic, fpe, table, count, status)
