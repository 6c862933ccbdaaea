"""Tests of a fitted multivariate model's coefficients and covariance."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from jts._backend.per_series import per_series
from jts._covariance.correlations import correlation_of
from jts._covariance.factors import whiten
from jts._kernels import least_squares
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import count_true
from jts._optimize.status import is_converged
from jts._stats import gaps
from jts._stats.distributions import TestResult, chi_square_test, f_test, squared_singular_values, wilks_test
from jts._types import Regressors, System
from jts.core.estimate import Estimate
from jts.models.var import filtering, regression, varma_spec
from jts.models.var.form import Spec


@per_series
def residual_moments(spec: Spec, estimate: Estimate) -> tuple[Array, Array]:
    cov = filtering.reported_form(spec, estimate).cov
    return cov, correlation_of(cov)


@per_series
def granger(
    spec: varma_spec.Spec,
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
    residual_df = count - len(r) + count_true(estimate.state.dropped)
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
    y: System,
    exog: Regressors,
) -> TestResult:
    """Tests that the shocks of `cause` and of `effect` are uncorrelated, by their canonical correlations."""
    corr, first = correlation_of(filtering.reported_form(spec, estimate).cov), len(cause)
    root = jnp.linalg.cholesky(corr[np.ix_(cause + effect, cause + effect)])
    signal = solve_triangular(root[first:, first:], root[first:, :first], lower=True)
    count = _rows_behind_correlations(spec, len(estimate.state.recent), cause, effect, y, exog)
    if small_sample:
        per_equation = spec.n_coefficients(len(corr), exog.shape[1]) / len(corr)
        regressors = per_equation - count_true(estimate.state.dropped)
        return wilks_test(signal, count - regressors - first)
    # Wald's statistic sums c^2 / (1 + c^2) over the canonical correlations c.
    odds = squared_singular_values(signal)
    return chi_square_test(count * (odds / (1 + 2 * odds)).sum(), signal.size)


def _rows_behind_correlations(
    spec: Spec, lags: int, cause: tuple[int, ...], effect: tuple[int, ...], y: System, exog: Regressors
) -> Array:
    """Least squares uses rows with complete lags; an exact likelihood uses every pair that is observed."""
    if spec.conditional:
        return count_true(gaps.rows_with_lags(lags, y, exog)).astype(y.dtype)
    causes, effects = (jnp.isfinite(y[:, group]).mean(1, dtype=y.dtype) for group in (cause, effect))
    return (causes * effects).sum()
