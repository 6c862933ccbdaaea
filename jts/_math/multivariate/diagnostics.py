"""Tests of a fitted multivariate model and of its residuals."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from jts._backend.per_series import per_series
from jts._kernels import least_squares, windows
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import count_true
from jts._math.covariance.correlations import correlation_of
from jts._math.covariance.factors import whiten
from jts._math.estimate import Estimate
from jts._math.multivariate import filtering, regression, varma
from jts._math.multivariate.form import Spec
from jts._math.stats.distributions import TestResult, chi_square_test, f_test
from jts._math.stats.moments import non_normality
from jts._optimize.status import is_converged


@per_series
def residual_moments(spec: Spec, estimate: Estimate) -> tuple[Array, Array]:
    cov = filtering.reported_form(spec, estimate).cov
    return cov, correlation_of(cov)


@per_series
def granger(
    spec: varma.Spec,
    cause: tuple[int, ...],
    effect: tuple[int, ...],
    estimate: Estimate,
    moments: regression.RegressorMoments,
) -> TestResult:
    """The F test that no lag of `cause` enters the equations of `effect`."""
    r, count = gate_gradient(is_converged(estimate.status), moments)
    form, k = filtering.reported_form(spec, estimate), len(estimate.params.cov)
    columns, rows = (k * np.arange(spec.p)[:, None] + cause).ravel(), np.array(effect)
    influence = least_squares.inverse(r)[form.loadings.shape[1] + columns]
    tested = whiten(jnp.concatenate(list(form.ar), 1)[rows][:, columns], form.cov[np.ix_(rows, rows)])
    wald = (solve_triangular(least_squares.factorize(influence).r, tested.T, trans=1) ** 2).sum()
    return f_test(wald / tested.size, tested.size, k * (count - len(r)))


@per_series
def instantaneous_causality(
    spec: Spec, cause: tuple[int, ...], effect: tuple[int, ...], estimate: Estimate, count: Array
) -> TestResult:
    """The Wald test that the shocks of `cause` and of `effect` are uncorrelated, from `count` rows."""
    corr = correlation_of(filtering.reported_form(spec, estimate).cov)
    i, j = (index.ravel() for index in np.meshgrid(cause, effect))
    cov = corr[np.ix_(i, i)] * corr[np.ix_(j, j)] + corr[np.ix_(i, j)] * corr[np.ix_(j, i)]
    return chi_square_test(count * (whiten(corr[i, j], cov) ** 2).sum(), len(i))


def _standardized_rows(residuals: Array) -> tuple[Array, Array]:
    """The complete residuals as (k, T), centred and whitened by their own moments, and their number."""
    complete = jnp.isfinite(residuals).all(1)
    rows, count = jnp.where(complete, residuals.T, 0), count_true(complete).astype(residuals.dtype)
    rows = gate_gradient(count > len(rows), jnp.where(complete, rows - rows.sum(1, keepdims=True) / count, 0))
    return whiten(rows, rows @ rows.T / count), count


@per_series
def whiteness(lags: int, fitted: int, adjusted: bool, residuals: Array) -> TestResult:
    """The multivariate portmanteau test."""
    rows, count = _standardized_rows(residuals)
    squares = (windows.lagged_products(rows, lags)[1:] ** 2).sum((1, 2))
    statistic = (squares / (count - adjusted * jnp.arange(1, lags + 1))).sum()
    return chi_square_test(jnp.where(count > lags, statistic, jnp.nan), len(rows) ** 2 * lags - fitted)


@per_series
def normality(residuals: Array) -> TestResult:
    """The multivariate Jarque-Bera test (Luetkepohl 2005, section 4.5)."""
    rows, count = _standardized_rows(residuals)
    return chi_square_test(non_normality(rows, count).sum(), 2 * len(rows))
