"""Vector autoregressions by least squares."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import least_squares, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import complete_columns, count_true, is_free_of_infinities
from jts._optimize.status import Status, flag, is_converged, unless_failed, worst
from jts._record import Parameters
from jts._types import Regressors, System
from jts.core import student
from jts.core.collinearity import discards_too_much, redundant
from jts.core.estimate import Estimate, apply_status
from jts.models.var import filtering
from jts.models.var import form as forms
from jts.models.var.form import Form, Terms, design
from jts.models.var.varma_spec import Spec, VARParams


class Regression(NamedTuple):
    """The triangular factor of the complete rows, their number, and what went wrong, if anything.

    In the factor, a `dropped` regressor is a unit vector that is orthogonal to all else.
    """

    r: Array
    nobs: Array
    dropped: Array
    status: Array


class RegressorMoments(NamedTuple):
    """The triangular factor of a VAR's regressors over `nobs` rows: all that its tests need of the data."""

    r: Array
    nobs: Array


def redundant_regressors(terms: Terms, z: Array, used: Array) -> Array:
    """The user's regressors that add nothing to the deterministic terms, over the `used` rows."""
    own, given = jnp.split(z, [terms.size])
    return redundant(own, given, given, used, own[0] if terms.powers else None)


def factorize(
    terms: Terms, arrange: Callable[[Array], Array], first_exog: int, y: System, exog: Regressors
) -> Regression:
    """Factorises `arrange(z)`, regressors and then targets, over the times at which all are observed."""
    z = design(terms, exog, 1 - filtering.first_row(y))
    rows = arrange(z)
    complete = complete_columns(rows)
    dropped = redundant_regressors(terms, z, complete)
    unused = jnp.pad(dropped, (first_exog, len(rows) - first_exog - len(dropped))) if len(dropped) else None
    r, independent = least_squares.factorize(jnp.where(complete, rows, 0), unused)
    count, depleted = count_true(complete), discards_too_much(~jnp.isnan(y).all(1), exog)
    status = worst(
        flag(~independent.all(), Status.DEGENERATE),
        flag((count < len(rows) - count_true(dropped)) | depleted, Status.TOO_SHORT),
        flag(~is_free_of_infinities(y, exog), Status.NON_FINITE),
    )
    return Regression(r, count, dropped, status)


def autoregression(terms: Terms, lags: int, y: System, exog: Regressors) -> Regression:
    """y on z and then on its own lags, nearest first."""
    return factorize(
        terms, lambda z: jnp.concatenate([z, shifts.lagged_rows(y, lags), y.T]), terms.size, y, exog
    )


def unstack(table: Array, lags: int) -> tuple[Array, Array]:
    """Splits (regressors, k) coefficients into (k, terms) loadings and (lags, k, k) matrices."""
    k = table.shape[1]
    first = len(table) - lags * k
    return table[:first].T, table[first:].reshape(lags, k, k).mT


def _estimates(spec: Spec, y: System, exog: Regressors) -> tuple[VARParams, RegressorMoments, Array, Array]:
    (r, count, dropped, status), k = autoregression(spec.terms, spec.p, y, exog), y.shape[1]
    loadings, ar = unstack(least_squares.coefficients(r, len(r) - k), spec.p)
    cov = r[-k:, -k:].T @ r[-k:, -k:] / count
    return spec.params(Form(ar, ar[:0], loadings, cov)), RegressorMoments(r[:-k, :-k], count), dropped, status


def solve(spec: Spec, y: System, exog: Regressors) -> VARParams:
    """The estimates alone."""
    return _estimates(spec, y, exog)[0]


@per_series
def regressor_moments(spec: Spec, estimate: Estimate, y: System, exog: Regressors) -> RegressorMoments:
    """The moments for an estimate that did not come from `fit`, which would have returned them."""
    return _estimates(spec, *gate_gradient(is_converged(estimate.status), (y, exog)))[1]


def conditional_estimate(
    spec: forms.Spec,
    params: Parameters,
    whitening: Array,
    count: Array,
    dropped: Array,
    status: Array,
    y: System,
    exog: Regressors,
) -> Estimate:
    """The estimate of a least-squares fit, whose likelihood follows from its covariance alone."""
    y, exog = gate_gradient(is_converged(status), (y, exog))
    form, k = spec.form(params), y.shape[1]
    state = filtering.through_sample(spec, form, y, exog).state
    log_det = 2 * jnp.log(jnp.diagonal(jnp.linalg.cholesky(form.cov))).sum()
    likelihood = -count * (log_det + k * float(1 + np.log(2 * np.pi))) / 2
    unfitted = filtering.unfitted(spec, params, state, exog)
    estimate = filtering.as_estimated(spec, unfitted, dropped, count, whitening)
    estimate = estimate._replace(log_likelihood=likelihood, nobs=count, status=status)
    return apply_status(estimate, is_converged(status))


@per_series
def fit(spec: Spec, y: System, exog: Regressors) -> tuple[Estimate, RegressorMoments]:
    params, moments, dropped, status = unless_failed(partial(_estimates, spec), y, exog)
    whitening = least_squares.inverse(gate_gradient(is_converged(status), moments.r)).T
    estimate = conditional_estimate(spec, params, whitening, moments.nobs, dropped, status, y, exog)
    _, inflation = student.of_variance(moments.nobs, len(moments.r) - count_true(dropped), y.dtype)
    return estimate._replace(state=estimate.state._replace(inflation=inflation)), moments


def covariance_errors(cov: Array, count: Array) -> Array:
    """The standard errors of the entries of a sample covariance of normal data."""
    return jnp.sqrt((cov**2 + jnp.diagonal(cov) * jnp.diagonal(cov)[:, None]) / count)


def without_dropped(params: Any, dropped: Array) -> Any:
    """Parameters, or their errors, with zero for the `dropped` regressors."""
    return dataclasses.replace(params, exog=jnp.where(dropped[None], 0, params.exog))


def inverse_moments(r: Array) -> Array:
    """The diagonal of (r'r)^-1."""
    return (least_squares.inverse(r) ** 2).sum(1)


@per_series
def standard_errors(spec: Spec, estimate: Estimate, moments: RegressorMoments) -> VARParams:
    estimate, (r, count) = gate_gradient(is_converged(estimate.status), (estimate, moments))
    cov = estimate.params.cov
    variances = inverse_moments(r)[:, None] * jnp.diagonal(cov) * estimate.state.inflation
    loadings, ar = unstack(jnp.sqrt(variances), spec.p)
    errors = spec.params(Form(ar, ar[:0], loadings, covariance_errors(cov, count)))
    return without_dropped(errors, estimate.state.dropped)
