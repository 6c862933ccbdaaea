"""Forecasts and simulated paths."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._kernels import kalman, polynomials, shifts
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import count_true
from jts._kernels.products import combine
from jts._types import Regressors
from jts.core import student
from jts.core.estimate import Estimate
from jts.core.forecast import Forecast
from jts.models.arima import filtering, likelihood, uncertainty
from jts.models.arima.spec import (
    ARIMAParams,
    Spec,
    difference_polynomial,
    factors_of,
    regression_of,
    split,
)


def degrees_of_freedom(estimate: Estimate[ARIMAParams]) -> tuple[Array, Array]:
    state = estimate.state
    return student.of_variance(state.uncertainty.nobs, count_true(estimate.details.free), state.mean.dtype)


def _system(spec: Spec, estimate: Estimate[ARIMAParams]) -> kalman.System:
    difference = difference_polynomial(spec, estimate.details.differences, estimate.state.mean.dtype)
    return likelihood.system(spec, factors_of(estimate.params), difference)


class _Outlook(NamedTuple):
    """The coming points as Student distributions.

    A point's error is `stretch` times that at known parameters, plus `shifts` times a standard normal draw
    for each direction of the regression's error. `inverse_df` is the fit's, and `inverse_dfs` each point's.
    """

    mean: Array
    squared_scale: Array
    stretch: Array
    shifts: Array
    inverse_df: Array
    inverse_dfs: Array


def _outlook(spec: Spec, uncertain: bool, estimate: Estimate[ARIMAParams], exog: Regressors) -> _Outlook:
    """Runs the filter through the future as through a gap."""
    params, steps = estimate.params, len(exog)
    if not uncertain:
        certain = uncertainty.certain(0, spec.n_trend + exog.shape[1], estimate.state.mean)
        estimate = filtering.with_uncertainty(estimate, certain)
    step = filtering.filter_from(spec, estimate, jnp.full(steps, jnp.nan, exog.dtype), exog, jnp.int32(0))
    known = ~jnp.isnan(step.variances)
    plug_in = jnp.where(known, step.variances, 1)
    inverse_df, inflation = degrees_of_freedom(estimate)
    variances, variance_error = plug_in, jnp.zeros_like(plug_in)
    if uncertain and spec.n_arma:
        variances, variance_error = _with_lag_errors(spec, estimate, plug_in)
    squared_scale = params.sigma2 * inflation * (variances + (step.surprises**2).sum(0))
    return _Outlook(
        step.predictions,
        jnp.where(known, squared_scale, jnp.nan),
        jnp.sqrt(inflation * variances / plug_in),
        safe_sqrt(params.sigma2 * inflation) * step.surprises,
        inverse_df,
        student.with_variance_error(inverse_df, variance_error),
    )


def _with_lag_errors(spec: Spec, estimate: Estimate[ARIMAParams], variances: Array) -> tuple[Array, Array]:
    (ar, ma, _), (free, nobs, _, pooled_cov) = _system(spec, estimate), estimate.details
    numerator = shifts.resize(polynomials.monic(ma[0]), len(variances))
    weights = polynomials.divide(numerator, polynomials.monic(-ar[0]))
    estimated, _ = split(spec, (free[: spec.n_arma] | (pooled_cov is not None)) & (nobs > 0))
    fixed = None if estimate.fixed is None else factors_of(estimate.fixed)
    n_constants = count_true(free[len(free) - spec.n_trend :])
    lags = uncertainty.Lags(factors_of(estimate.params), estimated, fixed)
    return uncertainty.with_lag_errors(spec, lags, n_constants, nobs, weights, variances)


def forecast(spec: Spec, uncertain: bool, estimate: Estimate[ARIMAParams], exog: Regressors) -> Forecast:
    outlook = _outlook(spec, uncertain, estimate, exog)
    std, df = student.std_and_df(outlook.squared_scale, outlook.inverse_dfs)
    return Forecast(outlook.mean, std, df=df)


def _errors(
    spec: Spec, shape: tuple[int, ...], key: Array, estimate: Estimate[ARIMAParams], steps: int
) -> Array:
    """Draws of the errors of the forecasts, at known parameters."""
    errors = kalman.simulate_errors(key, _system(spec, estimate), estimate.state.cov, steps, shape)
    return jnp.sqrt(estimate.params.sigma2) * errors


def simulate_future(
    spec: Spec,
    uncertain: bool,
    shape: tuple[int, ...],
    key: Array,
    estimate: Estimate[ARIMAParams],
    exog: Regressors,
) -> Array:
    outlook, errors = (
        _outlook(spec, uncertain, estimate, exog),
        _errors(spec, shape, key, estimate, len(exog)),
    )
    if uncertain:
        regression_key, variance_key = jax.random.split(jax.random.fold_in(key, 1))
        draws = jax.random.normal(regression_key, (*shape, len(outlook.shifts)), exog.dtype)
        errors = errors * jnp.broadcast_to(outlook.stretch, errors.shape) + combine(draws, outlook.shifts)
        errors *= student.draw_scales(variance_key, shape, outlook.inverse_df, outlook.inverse_dfs)
    return jnp.expand_dims(outlook.mean, range(len(shape))) + errors


def simulate(spec: Spec, shape: tuple[int, ...], key: Array, params: ARIMAParams, exog: Regressors) -> Array:
    """Draws whose ARMA part is stationary from the start; integration begins at zero."""
    first, _ = filtering.first_estimate(spec, params, jnp.zeros(len(exog), exog.dtype), exog)
    mean = combine(regression_of(spec, params), filtering.design_without_gaps(spec, exog, jnp.int32(1)))
    return jnp.where(jnp.isfinite(exog).all(1), mean, jnp.nan) + _errors(spec, shape, key, first, len(exog))
