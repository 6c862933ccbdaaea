"""Impulse responses, variance decompositions and tests of a fitted multivariate model."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._kernels import least_squares, polynomials, windows
from jts._kernels.derivatives import gate_gradient
from jts._kernels.per_series import per_series
from jts._math.estimate import Estimate, count_true, first_true
from jts._math.multivariate import filtering, regression, varma
from jts._math.multivariate import form as forms
from jts._math.multivariate.form import Form, Spec
from jts._math.sampling import correlation_of
from jts._math.stats.distributions import TestResult, chi_square_test, f_test
from jts._optimize.status import is_converged


@per_series
def of_params(spec: Spec, function: Callable, lags: int, params: Any) -> Array:
    return function(spec.form(params), lags)


@per_series
def roots(spec: Spec, params: Any) -> tuple[Array, Array]:
    form = spec.form(params)
    ar, ma = (polynomials.reciprocal(polynomials.companion_eigenvalues(x)) for x in (form.ar, -form.ma))
    return ar, ma


@per_series
def stability(spec: Spec, params: Any) -> tuple[Array, Array]:
    """Whether the model is stable, and whether it is invertible."""
    form = spec.form(params)
    return forms.is_stable(form.ar), forms.is_stable(-form.ma)


@per_series
def residual_moments(spec: Spec, estimate: Estimate) -> tuple[Array, Array]:
    cov = filtering.reported_form(spec, estimate).cov
    return cov, correlation_of(cov)


def _responses(form: Form, steps: int, orthogonal: bool, cumulative: bool) -> Array:
    weights = forms.ma_weights(form, steps)
    weights = weights @ jnp.linalg.cholesky(form.cov) if orthogonal else weights
    return jnp.cumsum(weights, 0) if cumulative else weights


@per_series
def impulse_responses(
    spec: Spec, steps: int, orthogonal: bool, cumulative: bool, estimate: Estimate
) -> Array:
    return _responses(filtering.reported_form(spec, estimate), steps, orthogonal, cumulative)


@per_series
def variance_decomposition(spec: Spec, steps: int, estimate: Estimate) -> Array:
    variances = jnp.cumsum(
        _responses(filtering.reported_form(spec, estimate), steps - 1, True, False) ** 2, 0
    )
    return variances / variances.sum(2, keepdims=True)


@per_series
def response_bands(
    spec: Spec,
    solve: Callable,
    options: tuple[int, bool, bool],
    draws: int,
    level: float,
    key: Array,
    estimate: Estimate,
    y: Array,
    exog: Array,
) -> tuple[Array, Array]:
    """Percentile bands from refitting series rebuilt with resampled residuals, gaps and all."""
    estimate, y, exog = gate_gradient(is_converged(estimate.status), (estimate, y, exog))
    form, time = spec.form(estimate.params), jnp.arange(len(y))
    residuals = filtering.through_sample(spec, form, y, exog).predictions.residuals
    usable = jnp.isfinite(residuals).all(1)
    count, first = count_true(usable), first_true(usable)
    pool = jnp.where(usable[:, None], residuals, 0)[jnp.argsort(~usable)]
    pool -= pool.sum(0) / count
    offsets = (form.loadings @ jnp.nan_to_num(forms.design(spec.terms, exog, 1 - filtering.first_row(y)))).T

    def one_draw(key: Array) -> Array:
        def step(recent: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            t, actual, offset = inputs
            # Keyed by the time since the start, so that padding changes no draw.
            shock = pool[jax.random.randint(jax.random.fold_in(key, jnp.maximum(t - first, 0)), (), 0, count)]
            row = jnp.where(t < first, actual, (form.ar * recent[:, None]).sum((0, 2)) + offset + shock)
            return jnp.concatenate([row[None], recent])[:-1], row

        rebuilt = lax.scan(step, jnp.zeros_like(form.ar[:, 0]), (time, jnp.nan_to_num(y), offsets))[1]
        refitted = spec.form(solve(spec, jnp.where(jnp.isnan(y), jnp.nan, rebuilt), exog)[0])
        return _responses(refitted._replace(cov=refitted.cov * estimate.state.inflation), *options)

    at_once = int(np.clip(2**21 // (y.size * (len(form.ar) + 1)), 1, draws))
    responses = lax.map(one_draw, jax.random.split(key, draws), batch_size=at_once)
    lower, upper = jnp.quantile(responses, jnp.array([1 - level, 1 + level], y.dtype) / 2, 0)
    return lower, upper


def _whitened(values: Array, cov: Array) -> Array:
    return solve_triangular(jnp.linalg.cholesky(cov), values, lower=True)


@per_series
def granger(
    spec: varma.Spec,
    cause: tuple[int, ...],
    effect: tuple[int, ...],
    estimate: Estimate,
    y: Array,
    exog: Array,
) -> TestResult:
    """The F test that no lag of `cause` enters the equations of `effect`."""
    y, exog = gate_gradient(is_converged(estimate.status), (y, exog))
    form, k = filtering.reported_form(spec, estimate), y.shape[1]
    r, count, _ = regression.autoregression(spec.terms, spec.p, y, exog)
    columns, rows = (k * np.arange(spec.p)[:, None] + cause).ravel(), np.array(effect)
    influence = least_squares.inverse(r[:-k, :-k])[form.loadings.shape[1] + columns]
    tested = _whitened(jnp.concatenate(list(form.ar), 1)[rows][:, columns], form.cov[np.ix_(rows, rows)])
    wald = (solve_triangular(least_squares.factorize(influence).r, tested.T, trans=1) ** 2).sum()
    return f_test(wald / tested.size, tested.size, k * (count - len(r) + k))


@per_series
def instantaneous_causality(
    spec: Spec, cause: tuple[int, ...], effect: tuple[int, ...], estimate: Estimate
) -> TestResult:
    """The Wald test that the shocks of `cause` and of `effect` are uncorrelated."""
    corr = correlation_of(filtering.reported_form(spec, estimate).cov)
    i, j = (index.ravel() for index in np.meshgrid(cause, effect))
    cov = corr[np.ix_(i, i)] * corr[np.ix_(j, j)] + corr[np.ix_(i, j)] * corr[np.ix_(j, i)]
    return chi_square_test(estimate.nobs * (_whitened(corr[i, j], cov) ** 2).sum(), len(i))


def _standardized_rows(residuals: Array) -> tuple[Array, Array]:
    """The complete residuals as (k, T), centred and whitened by their own moments, and their number."""
    complete = jnp.isfinite(residuals).all(1)
    rows, count = jnp.where(complete, residuals.T, 0), count_true(complete).astype(residuals.dtype)
    rows = gate_gradient(count > len(rows), jnp.where(complete, rows - rows.sum(1, keepdims=True) / count, 0))
    return _whitened(rows, rows @ rows.T / count), count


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
    skewness, kurtosis = ((rows**order).sum(1) / count for order in (3, 4))
    return chi_square_test(count * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24).sum(), 2 * len(rows))
