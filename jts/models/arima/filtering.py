"""Everything that runs the filter at known parameters: residuals, updates, forecasts and paths."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels import diffuse, gaussian, kalman, polynomials, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._kernels.products import combine
from jts._optimize.status import Status, flag, is_converged, is_usable
from jts._record import saved
from jts.core import student
from jts.core.estimate import Estimate, Predictions, at_given, blank_unless, extend
from jts.models.arima import likelihood, sample, uncertainty
from jts.models.arima.spec import ARIMAParams, Spec, difference_polynomial, factors_of, regression_of, split
from jts.models.arima.uncertainty import Uncertainty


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
    uncertainty: Uncertainty


class Step(NamedTuple):
    """The result of filtering a stretch of data. `variances` are in units of sigma2.

    For each direction of the regression's error, `surprises` holds what the filter did not predict of it.
    """

    state: ARIMAState
    predictions: Array
    variances: Array
    innovations: gaussian.Innovations
    nobs: Array
    surprises: Array


def initial_state(
    spec: Spec, params: ARIMAParams, y: Array, exog: Array, orders: Array | None
) -> tuple[ARIMAState, Array]:
    """The state before the first observation of `y`, and the position of that observation."""
    start, lost = first_true(sample.is_observed(y, exog)), sample.n_lost(spec, orders)
    belief = likelihood.stationary_belief(spec, factors_of(params))
    state = ARIMAState(
        *belief,
        diffuse.all_unknown(difference_polynomial(spec, orders, y.dtype), lost),
        sample.origin_of(y, start, lost),
        jnp.int32(0),
        orders,
        jnp.ones(spec.n_arma + spec.n_trend + exog.shape[1], bool),
        jnp.zeros(spec.n_arma, y.dtype),
        uncertainty.certain(0, spec.n_trend + exog.shape[1], belief.mean),
    )
    return state, start


def dropped(spec: Spec, estimate: Estimate) -> Array:
    """The regressors that were left out. Batch axes pass through."""
    return ~estimate.state.free[..., spec.n_arma :][..., : estimate.params.exog.shape[-1]]


def degrees_of_freedom(spec: Spec, estimate: Estimate) -> tuple[Array, Array]:
    """1 / df of the tests of coefficients, and the factor that unbiases their squared standard errors."""
    state = estimate.state
    return student.of_variance(state.uncertainty.nobs, count_true(state.free), state.mean.dtype)


def _design(spec: Spec, exog: Array, first_time: Array) -> Array:
    return sample.design(spec, jnp.where(jnp.isfinite(exog), exog, 0), first_time)


def filter_from(
    spec: Spec, params: ARIMAParams, state: ARIMAState, y: Array, exog: Array, start: Array
) -> Step:
    """Filters `y[start:]`, and with the same gains each direction of the regression's error."""
    factors, difference = factors_of(params), difference_polynomial(spec, state.orders, y.dtype)
    begun = jnp.arange(len(y)) >= start
    observed = sample.is_observed(y, exog) & begun
    pins = diffuse.pin(difference, state.unknown, observed, start)
    design = _design(spec, exog, state.time + 1 - start)
    regression, deviations = (
        combine(x, design) for x in (regression_of(spec, params), state.uncertainty.directions)
    )
    rows = jnp.where(observed, jnp.concatenate([(y - state.origin - regression)[None], deviations]), 0)
    data = likelihood.observations(spec, factors, rows[0], observed & (pins.gain_index == 0), pins)
    system = likelihood.system(spec, factors, difference)

    def filtered(mean: Array, values: Array) -> kalman.Run:
        return kalman.run(system, kalman.Belief(mean, state.cov), data._replace(values=values), start)

    if len(deviations):
        runs = jax.vmap(filtered)(jnp.concatenate([state.mean[None], state.uncertainty.means]), rows)
        run, means = jax.tree.map(lambda x: x[0], runs), runs.belief.mean[1:]
        surprises = deviations - runs.predictions[1:]
    else:
        run, means, surprises = filtered(state.mean, rows[0]), state.uncertainty.means, deviations
    state = state._replace(
        **run.belief._asdict(),
        unknown=pins.unknown,
        time=state.time + len(y) - start,
        uncertainty=state.uncertainty._replace(means=means),
    )
    defined = begun & ~pins.undetermined & jnp.isfinite(exog).all(1)
    return Step(
        state,
        jnp.where(defined, run.predictions + regression + state.origin, jnp.nan),
        jnp.where(defined, run.variances, jnp.nan),
        kalman.standardize(data, run),
        count_true(data.regular),
        surprises,
    )


def through_fitted_sample(
    spec: Spec, params: ARIMAParams, state: ARIMAState, basis: Array, y: Array, exog: Array, start: Array
) -> Step:
    """`filter_from` for the data that gave the estimates. The rows of `basis` span the fitted regression."""
    trial = uncertainty.certain(len(basis), len(basis), state.mean)._replace(directions=basis)
    step = filter_from(spec, params, state._replace(uncertainty=trial), y, exog, start)
    counts = sample.is_observed(y, exog) & ~jnp.isnan(step.variances)
    innovations = jnp.where(counts, step.surprises, 0) * lax.rsqrt(jnp.where(counts, step.variances, 1))
    known = uncertainty.from_innovations(step.state.uncertainty, innovations, step.nobs)
    return step._replace(state=step.state._replace(uncertainty=known))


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
    step = filter_from(spec, estimate.params, estimate.state, y, exog, len(y) - length)
    added = gaussian.log_likelihood(step.innovations, step.nobs, estimate.params.sigma2)
    estimate = extend(estimate, step.state, added, step.nobs, finite)
    return estimate, _predictions(estimate, step, y)


@per_series
def filter_at(spec: Spec, params: ARIMAParams, y: Array, exog: Array) -> Estimate:
    """The estimate at given parameters."""
    state, start = initial_state(spec, params, y, exog, None)
    empty = at_given(params, state, len(state.free) + 1)
    too_short = count_true(sample.is_observed(y, exog)) < max(spec.n_lost, 1)
    estimate, _ = update(
        spec, empty._replace(status=flag(too_short, Status.TOO_SHORT)), y, exog, len(y) - start
    )
    size = spec.n_trend + exog.shape[1]  # With the shapes of a fit, this can stand in for one under `jit`.
    return estimate._replace(
        state=estimate.state._replace(uncertainty=uncertainty.certain(size, size, state.mean))
    )


@per_series
def predict_sample(spec: Spec, estimate: Estimate, y: Array, exog: Array) -> Predictions:
    """One-step predictions through the sample that the estimate came from."""
    estimate, y, exog = gate_gradient(is_converged(estimate.status), (estimate, y, exog))
    state, start = initial_state(spec, estimate.params, y, exog, estimate.state.orders)
    state = state._replace(origin=estimate.state.origin)
    return _predictions(estimate, filter_from(spec, estimate.params, state, y, exog, start), y)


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


def _outlook(spec: Spec, uncertain: bool, estimate: Estimate, exog: Array) -> _Outlook:
    """A filter through a gap."""
    params, state, steps = estimate.params, estimate.state, len(exog)
    if not uncertain:
        state = state._replace(uncertainty=uncertainty.certain(0, spec.n_trend + exog.shape[1], state.mean))
    step = filter_from(spec, params, state, jnp.full(steps, jnp.nan, exog.dtype), exog, jnp.int32(0))
    known = ~jnp.isnan(step.variances)
    plug_in = jnp.where(known, step.variances, 1)
    inverse_df, inflation = student.of_variance(state.uncertainty.nobs, count_true(state.free), exog.dtype)
    variances, blur = plug_in, jnp.zeros_like(plug_in)
    if uncertain and spec.n_arma:
        variances, blur = _with_lag_errors(spec, params, state, plug_in)
    squared_scale = params.sigma2 * inflation * (variances + (step.surprises**2).sum(0))
    return _Outlook(
        step.predictions,
        jnp.where(known, squared_scale, jnp.nan),
        jnp.sqrt(inflation * variances / plug_in),
        safe_sqrt(params.sigma2 * inflation) * step.surprises,
        inverse_df,
        student.blurred(inverse_df, blur),
    )


def _with_lag_errors(
    spec: Spec, params: ARIMAParams, state: ARIMAState, variances: Array
) -> tuple[Array, Array]:
    factors, nobs = factors_of(params), state.uncertainty.lag_nobs
    ar, ma, _ = likelihood.system(spec, factors, difference_polynomial(spec, state.orders, variances.dtype))
    weights = polynomials.divide(
        shifts.resize(polynomials.monic(ma[0]), len(variances)), polynomials.monic(-ar[0])
    )
    estimated, _ = split(spec, (state.free[: spec.n_arma] | (state.pooled_variance > 0)) & (nobs > 0))
    n_constants = count_true(state.free[len(state.free) - spec.n_trend :])
    return uncertainty.with_lag_errors(spec, factors, estimated, n_constants, nobs, weights, variances)


@per_series
def forecast(spec: Spec, uncertain: bool, estimate: Estimate, exog: Array) -> tuple[Array, Array, Array]:
    """The mean, standard deviation and degrees of freedom of the next `len(exog)` points."""
    outlook = _outlook(spec, uncertain, *gate_gradient(is_converged(estimate.status), (estimate, exog)))
    return outlook.mean, *student.std_and_df(outlook.squared_scale, outlook.inverse_dfs)


def _errors(
    spec: Spec, shape: tuple[int, ...], key: Array, params: ARIMAParams, state: ARIMAState, exog: Array
) -> Array:
    """Draws of the errors of the forecasts from `state`."""
    difference = difference_polynomial(spec, state.orders, exog.dtype)
    system = likelihood.system(spec, factors_of(params), difference)
    return jnp.sqrt(params.sigma2) * kalman.simulate_errors(key, system, state.cov, len(exog), shape)


@per_series
def simulate_future(
    spec: Spec, uncertain: bool, shape: tuple[int, ...], key: Array, estimate: Estimate, exog: Array
) -> Array:
    """Draws of the next `len(exog)` points, (*shape, steps)."""
    estimate, exog = gate_gradient(is_converged(estimate.status), (estimate, exog))
    outlook = _outlook(spec, uncertain, estimate, exog)
    errors = _errors(spec, shape, key, estimate.params, estimate.state, exog)
    if uncertain:
        regression_key, variance_key = jax.random.split(jax.random.fold_in(key, 1))
        draws = jax.random.normal(regression_key, (*shape, len(outlook.shifts)), exog.dtype)
        errors = errors * jnp.broadcast_to(outlook.stretch, errors.shape) + combine(draws, outlook.shifts)
        errors *= student.draw_scales(variance_key, shape, outlook.inverse_df, outlook.inverse_dfs)
    return jnp.expand_dims(outlook.mean, range(len(shape))) + errors


@per_series
def simulate(spec: Spec, shape: tuple[int, ...], key: Array, params: ARIMAParams, exog: Array) -> Array:
    """Draws whose ARMA part is stationary from the start; integration begins at zero."""
    state, _ = initial_state(spec, params, jnp.zeros(len(exog), exog.dtype), exog, None)
    mean = jnp.where(
        jnp.isfinite(exog).all(1),
        combine(regression_of(spec, params), _design(spec, exog, jnp.int32(1))),
        jnp.nan,
    )
    return mean + _errors(spec, shape, key, params, state, exog)
