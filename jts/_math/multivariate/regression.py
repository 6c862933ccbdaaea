"""Vector autoregressions by least squares."""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import least_squares, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import complete_columns, count_true, is_free_of_infinities
from jts._math.estimate import Estimate, screen, unless_failed
from jts._math.multivariate import filtering
from jts._math.multivariate import form as forms
from jts._math.multivariate.form import Form, Terms, design
from jts._math.multivariate.varma import Spec, VARParams
from jts._optimize.status import Status, flag, is_converged, worst
from jts._record import saved


class Regression(NamedTuple):
    """The triangular factor of the complete rows, their number, and what went wrong, if anything."""

    r: Array
    nobs: Array
    status: Array


@saved
class RegressorMoments(NamedTuple):
    """The triangular factor of a VAR's regressors over `nobs` rows: all that its tests need of the data."""

    r: Array
    nobs: Array


def factorize(rows: Array, finite: Array) -> Regression:
    """Factorises regressors and then targets, over the times at which all are observed."""
    complete = complete_columns(rows)
    r, independent = least_squares.factorize(jnp.where(complete, rows, 0))
    count = count_true(complete)
    status = worst(
        flag(~independent.all(), Status.DEGENERATE),
        flag(count < len(rows), Status.TOO_SHORT),
        flag(~finite, Status.NON_FINITE),
    )
    return Regression(r, count, status)


def autoregression(terms: Terms, lags: int, y: Array, exog: Array) -> Regression:
    """y on z and then on its own lags, nearest first."""
    z = design(terms, exog, 1 - filtering.first_row(y))
    return factorize(jnp.concatenate([z, shifts.lagged_rows(y, lags), y.T]), is_free_of_infinities(y, exog))


def unstack(table: Array, lags: int) -> tuple[Array, Array]:
    """Splits (regressors, k) coefficients into (k, terms) loadings and (lags, k, k) matrices."""
    k = table.shape[1]
    first = len(table) - lags * k
    return table[:first].T, table[first:].reshape(lags, k, k).mT


def _estimates(spec: Spec, y: Array, exog: Array) -> tuple[VARParams, RegressorMoments, Array]:
    (r, count, status), k = autoregression(spec.terms, spec.p, y, exog), y.shape[1]
    loadings, ar = unstack(least_squares.coefficients(r, len(r) - k), spec.p)
    cov = r[-k:, -k:].T @ r[-k:, -k:] / count
    return spec.params(Form(ar, ar[:0], loadings, cov)), RegressorMoments(r[:-k, :-k], count), status


def solve(spec: Spec, y: Array, exog: Array) -> VARParams:
    """The estimates alone."""
    return _estimates(spec, y, exog)[0]


@per_series
def regressor_moments(spec: Spec, estimate: Estimate, y: Array, exog: Array) -> RegressorMoments:
    """For an estimate that did not come from `fit`."""
    return _estimates(spec, *gate_gradient(is_converged(estimate.status), (y, exog)))[1]


def conditional_estimate(
    spec: forms.Spec, params: Any, count: Array, status: Array, y: Array, exog: Array
) -> Estimate:
    """The estimate of a least-squares fit, whose likelihood follows from its covariance alone."""
    y, exog = gate_gradient(is_converged(status), (y, exog))
    form, k = spec.form(params), y.shape[1]
    state = filtering.through_sample(spec, form, y, exog).state
    log_det = 2 * jnp.log(jnp.diagonal(jnp.linalg.cholesky(form.cov))).sum()
    likelihood = -count * (log_det + k * float(1 + np.log(2 * np.pi))) / 2
    estimate = filtering.unfitted(spec, params, state, exog)
    estimate = estimate._replace(log_likelihood=likelihood, nobs=count, status=status)
    return screen(estimate, is_converged(status))


@per_series
def fit(spec: Spec, y: Array, exog: Array) -> tuple[Estimate, RegressorMoments]:
    params, moments, status = unless_failed(partial(_estimates, spec), y, exog)
    estimate = conditional_estimate(spec, params, moments.nobs, status, y, exog)
    count = moments.nobs.astype(y.dtype)
    state = estimate.state._replace(inflation=count / (count - len(moments.r)))
    return estimate._replace(state=state), moments


def covariance_errors(cov: Array, count: Array) -> Array:
    """The standard errors of the entries of a sample covariance of normal data."""
    return jnp.sqrt((cov**2 + jnp.diagonal(cov) * jnp.diagonal(cov)[:, None]) / count)


def inverse_moments(r: Array) -> Array:
    """The diagonal of (r'r)^-1."""
    return (least_squares.inverse(r) ** 2).sum(1)


@per_series
def standard_errors(spec: Spec, estimate: Estimate, moments: RegressorMoments) -> VARParams:
    estimate, (r, count) = gate_gradient(is_converged(estimate.status), (estimate, moments))
    cov = estimate.params.cov
    variances = inverse_moments(r)[:, None] * jnp.diagonal(cov) * estimate.state.inflation
    loadings, ar = unstack(jnp.sqrt(variances), spec.p)
    return spec.params(Form(ar, ar[:0], loadings, covariance_errors(cov, count)))
