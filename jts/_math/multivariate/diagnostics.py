"""Tests of a fitted multivariate model and of its residuals."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from jts._backend.per_series import per_series
from jts._kernels import least_squares, recurrences, windows
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import count_true
from jts._math.covariance.correlations import correlation_of
from jts._math.covariance.factors import whiten
from jts._math.estimate import Estimate
from jts._math.multivariate import filtering, regression, varma
from jts._math.multivariate.form import Spec
from jts._math.stats.distributions import TestResult, chi_square_test, f_test, wilks_test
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
    small_sample: bool,
    estimate: Estimate,
    moments: regression.RegressorMoments,
) -> TestResult:
    """The F test that no lag of `cause` enters the equations of `effect`."""
    r, count = gate_gradient(is_converged(estimate.status), moments)
    form, k = filtering.reported_form(spec, estimate), len(estimate.params.cov)
    columns, rows = (k * np.arange(spec.p)[:, None] + cause).ravel(), np.array(effect)
    influence = least_squares.inverse(r)[form.loadings.shape[1] + columns]
    tested = whiten(jnp.concatenate(list(form.ar), 1)[rows][:, columns], form.cov[np.ix_(rows, rows)])
    scores = solve_triangular(least_squares.factorize(influence).r, tested.T, trans=1)
    residual_df = count - len(r)
    if not small_sample:
        return f_test((scores**2).mean(), scores.size, k * residual_df)
    return wilks_test(scores.T * jnp.sqrt(estimate.state.inflation / count), residual_df)


@per_series
def instantaneous_causality(
    spec: Spec,
    cause: tuple[int, ...],
    effect: tuple[int, ...],
    small_sample: bool,
    estimate: Estimate,
    y: Array,
    exog: Array,
) -> TestResult:
    """Tests that the shocks of `cause` and of `effect` are uncorrelated, by their canonical correlations."""
    corr, first = correlation_of(filtering.reported_form(spec, estimate).cov), len(cause)
    root = jnp.linalg.cholesky(corr[np.ix_(cause + effect, cause + effect)])
    signal = solve_triangular(root[first:, first:], root[first:, :first], lower=True)
    count = _rows_behind_correlations(spec, len(estimate.state.recent), cause, effect, y, exog)
    if small_sample:
        regressors = spec.n_coefficients(len(corr), exog.shape[1]) / len(corr)
        return wilks_test(signal, count - regressors - first)
    # Wald's statistic sums c^2 / (1 + c^2) over the canonical correlations c.
    odds = jnp.linalg.svd(signal, compute_uv=False) ** 2
    return chi_square_test(count * (odds / (1 + 2 * odds)).sum(), signal.size)


def _rows_behind_correlations(
    spec: Spec, lags: int, cause: tuple[int, ...], effect: tuple[int, ...], y: Array, exog: Array
) -> Array:
    """Least squares uses rows with complete lags; an exact likelihood uses every pair that is observed."""
    if spec.conditional:
        runs = recurrences.run_lengths(jnp.isfinite(y).all(1))
        return count_true((runs > lags) & jnp.isfinite(exog).all(1)).astype(y.dtype)
    causes, effects = (jnp.isfinite(y[:, group]).mean(1, dtype=y.dtype) for group in (cause, effect))
    return (causes * effects).sum()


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
