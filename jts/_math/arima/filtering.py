"""Everything that runs the filter at known parameters: residuals, updates, forecasts and paths."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import diffuse, gaussian, kalman
from jts._kernels.derivatives import gate_gradient
from jts._kernels.linalg import combine, safe_sqrt
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._math.arima import likelihood, sample
from jts._math.arima.spec import ARIMAParams, Spec, difference_polynomial, factors_of, regression_of
from jts._math.estimate import Estimate, Predictions, at_given, blank_unless, extend
from jts._optimize.status import Status, flag, is_converged, is_usable
from jts._record import saved


@saved
class ARIMAState(NamedTuple):
    """All that the future needs of the past, and what standard errors need of the fit.

    `mean` and `cov` are the filter's, for the regression errors less `origin`, at unit shocks.
    `unknown` spans the starting levels that no observation has revealed. `time` counts the points
    since the first observation. `orders` are the differences (d, D), if they were chosen by tests.
    """

    mean: Array
    cov: Array
    unknown: Array
    origin: Array
    time: Array
    orders: Array | None
    free: Array
    pooled_variance: Array


class Step(NamedTuple):
    """The result of filtering a stretch of data. `variances` are in units of sigma2."""

    state: ARIMAState
    predictions: Array
    variances: Array
    innovations: gaussian.Innovations
    nobs: Array


def initial_state(
    spec: Spec, params: ARIMAParams, y: Array, exog: Array, orders: Array | None
) -> tuple[ARIMAState, Array]:
    """The state before the first observation of `y`, and the position of that observation."""
    start, lost = first_true(sample.is_observed(y, exog)), sample.n_lost(spec, orders)
    state = ARIMAState(
        *likelihood.stationary_belief(spec, factors_of(params)),
        diffuse.all_unknown(difference_polynomial(spec, orders, y.dtype), lost),
        sample.origin_of(y, start, lost),
        jnp.int32(0),
        orders,
        jnp.ones(spec.n_arma + spec.n_trend + exog.shape[1], bool),
        jnp.zeros(spec.n_arma, y.dtype),
    )
    return state, start


def _regression(spec: Spec, params: ARIMAParams, exog: Array, first_time: Array) -> Array:
    rows = sample.design(spec, jnp.where(jnp.isfinite(exog), exog, 0), first_time)
    return combine(regression_of(spec, params), rows)


def advance(spec: Spec, params: ARIMAParams, state: ARIMAState, y: Array, exog: Array, start: Array) -> Step:
    """Filters `y[start:]`."""
    factors, difference = factors_of(params), difference_polynomial(spec, state.orders, y.dtype)
    begun = jnp.arange(len(y)) >= start
    observed = sample.is_observed(y, exog) & begun
    pins = diffuse.pin(difference, state.unknown, observed, start)
    regression = _regression(spec, params, exog, state.time + 1 - start)
    errors = jnp.where(observed, y - state.origin - regression, 0)
    data = likelihood.observations(spec, factors, errors, observed & (pins.gain_index == 0), pins)
    system = likelihood.system(spec, factors, difference)
    run = kalman.run(system, kalman.Belief(state.mean, state.cov), data, start)
    defined = begun & ~pins.undetermined & jnp.isfinite(exog).all(1)
    return Step(
        state._replace(**run.belief._asdict(), unknown=pins.unknown, time=state.time + len(y) - start),
        jnp.where(defined, run.predictions + regression + state.origin, jnp.nan),
        jnp.where(defined, run.variances, jnp.nan),
        kalman.standardize(data, run),
        count_true(data.regular),
    )


def _predictions(estimate: Estimate, step: Step, y: Array) -> Predictions:
    residuals = y - step.predictions
    standardized = step.innovations[0] / jnp.sqrt(estimate.params.sigma2)
    standardized = jnp.where(jnp.isnan(residuals), jnp.nan, standardized)
    return blank_unless(is_usable(estimate.status), Predictions(step.predictions, residuals, standardized))


@per_series
def update(
    spec: Spec, estimate: Estimate, y: Array, exog: Array, length: Array
) -> tuple[Estimate, Predictions]:
    """Takes in the last `length` points of `y` as those that follow the ones seen so far."""
    finite = is_free_of_infinities(y, exog)
    estimate, y, exog = gate_gradient(finite & is_converged(estimate.status), (estimate, y, exog))
    step = advance(spec, estimate.params, estimate.state, y, exog, len(y) - length)
    added = gaussian.log_likelihood(step.innovations, step.nobs, estimate.params.sigma2)
    estimate = extend(estimate, step.state, added, step.nobs, finite)
    return estimate, _predictions(estimate, step, y)


@per_series
def filter_at(spec: Spec, params: ARIMAParams, y: Array, exog: Array) -> Estimate:
    """The estimate at given parameters."""
    state, start = initial_state(spec, params, y, exog, None)
    empty = at_given(params, state, len(state.free) + 1)
    too_short = count_true(sample.is_observed(y, exog)) < max(spec.n_lost, 1)
    return update(spec, empty._replace(status=flag(too_short, Status.TOO_SHORT)), y, exog, len(y) - start)[0]


@per_series
def predict_sample(spec: Spec, estimate: Estimate, y: Array, exog: Array) -> Predictions:
    """One-step predictions through the sample that the estimate came from."""
    estimate, y, exog = gate_gradient(is_converged(estimate.status), (estimate, y, exog))
    state, start = initial_state(spec, estimate.params, y, exog, estimate.state.orders)
    state = state._replace(origin=estimate.state.origin)
    return _predictions(estimate, advance(spec, estimate.params, state, y, exog, start), y)


@per_series
def forecast(spec: Spec, estimate: Estimate, exog: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of the next `len(exog)` points: a filter through a gap."""
    estimate, exog = gate_gradient(is_converged(estimate.status), (estimate, exog))
    nothing = jnp.full(len(exog), jnp.nan, exog.dtype)
    step = advance(spec, estimate.params, estimate.state, nothing, exog, jnp.int32(0))
    known = ~jnp.isnan(step.variances)
    std = safe_sqrt(estimate.params.sigma2 * jnp.where(known, step.variances, 1))
    return step.predictions, jnp.where(known, std, jnp.nan)


def _errors(
    spec: Spec, shape: tuple[int, ...], key: Array, params: ARIMAParams, state: ARIMAState, exog: Array
) -> Array:
    """Draws of the errors of the forecasts from `state`."""
    difference = difference_polynomial(spec, state.orders, exog.dtype)
    system = likelihood.system(spec, factors_of(params), difference)
    return jnp.sqrt(params.sigma2) * kalman.simulate_errors(key, system, state.cov, len(exog), shape)


@per_series
def simulate_future(spec: Spec, shape: tuple[int, ...], key: Array, estimate: Estimate, exog: Array) -> Array:
    """Draws of the next `len(exog)` points, (*shape, steps)."""
    estimate, exog = gate_gradient(is_converged(estimate.status), (estimate, exog))
    mean, _ = forecast(spec, estimate, exog)
    return mean + _errors(spec, shape, key, estimate.params, estimate.state, exog)


@per_series
def simulate(spec: Spec, shape: tuple[int, ...], key: Array, params: ARIMAParams, exog: Array) -> Array:
    """Draws whose ARMA part is stationary from the start; integration begins at zero."""
    state, _ = initial_state(spec, params, jnp.zeros(len(exog), exog.dtype), exog, None)
    mean = jnp.where(jnp.isfinite(exog).all(1), _regression(spec, params, exog, jnp.int32(1)), jnp.nan)
    return mean + _errors(spec, shape, key, params, state, exog)
