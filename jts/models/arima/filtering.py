"""Runs the filter at known parameters, for the likelihood, the residuals and the last state."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._kernels import companions, diffuse, gaussian, kalman
from jts._kernels.masks import count_true, first_true
from jts._kernels.products import combine
from jts._types import Regressors, Series
from jts.core.estimate import Estimate, Filtered, Predictions, at_given
from jts.models.arima import likelihood, sample, uncertainty
from jts.models.arima.spec import ARIMAParams, Spec, difference_polynomial, factors_of, regression_of
from jts.models.arima.uncertainty import Uncertainty


class ARIMAState(NamedTuple):
    """All that the future needs of the past.

    `mean` and `cov` are the filter's, for the regression errors less `origin`, at unit shocks.
    `unknown` spans the starting levels that no observation has revealed. `time` counts the points
    since the first observation.
    """

    mean: Array
    cov: Array
    unknown: Array
    origin: Array
    time: Array
    uncertainty: Uncertainty


class ARIMADetails(NamedTuple):
    """How the estimates came about.

    Attributes:
        free: Marks the lag and regression coefficients that were estimated from this series alone.
        lag_nobs: The points behind the lag coefficients; zero if they were given.
        differences: (d, D), if tests chose them.
        pooled_cov: The covariance of the lag coefficients, if they were fitted to a whole panel.
    """

    free: Array
    lag_nobs: Array
    differences: Array | None = None
    pooled_cov: Array | None = None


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
    standardized_surprises: Array


def first_estimate(
    spec: Spec, params: ARIMAParams, y: Series, exog: Regressors, differences: Array | None = None
) -> tuple[Estimate[ARIMAParams], Array]:
    """The estimate before the first observation of `y`, and the position of that observation."""
    start, lost = first_true(sample.is_observed(y, exog)), sample.n_lost(spec, differences)
    belief, n_regressors = (
        likelihood.stationary_belief(spec, factors_of(params)),
        spec.n_trend + exog.shape[1],
    )
    state = ARIMAState(
        *belief,
        diffuse.all_unknown(difference_polynomial(spec, differences, y.dtype), lost),
        sample.origin_of(y, start, lost),
        jnp.int32(0),
        uncertainty.certain(0, n_regressors, belief.mean),
    )
    details = ARIMADetails(jnp.ones(spec.n_arma + n_regressors, bool), jnp.int32(0), differences)
    return at_given(params, state, len(details.free) + 1, details), start


def with_uncertainty(estimate: Estimate[ARIMAParams], known: Uncertainty) -> Estimate[ARIMAParams]:
    return estimate._replace(state=estimate.state._replace(uncertainty=known))


def design_without_gaps(spec: Spec, exog: Regressors, first_time: Array) -> Array:
    return sample.design(spec, jnp.where(jnp.isfinite(exog), exog, 0), first_time)


def filter_from(
    spec: Spec, estimate: Estimate[ARIMAParams], y: Series, exog: Regressors, start: Array
) -> Step:
    """Filters `y[start:]`, and with the same gains each direction of the regression's error."""
    params, state = estimate.params, estimate.state
    factors = factors_of(params)
    difference = difference_polynomial(spec, estimate.details.differences, y.dtype)
    begun = jnp.arange(len(y)) >= start
    observed = sample.is_observed(y, exog) & begun
    pins = diffuse.pin(difference, state.unknown, observed, start)
    design = design_without_gaps(spec, exog, state.time + 1 - start)
    regression, deviations = (
        combine(x, design) for x in (regression_of(spec, params), state.uncertainty.directions)
    )
    errors = jnp.where(observed, y - state.origin - regression, 0)
    data = likelihood.observations(spec, factors, errors, observed & (pins.gain_index == 0), pins)
    system, belief = likelihood.system(spec, factors, difference), kalman.Belief(state.mean, state.cov)
    others = state.uncertainty.means, jnp.where(observed, deviations, 0)
    run, beside = companions.run(system, belief, data, start, *others)
    state = state._replace(
        **run.belief._asdict(),
        unknown=pins.unknown,
        time=state.time + len(y) - start,
        uncertainty=state.uncertainty._replace(means=beside.means),
    )
    defined = begun & ~pins.undetermined & jnp.isfinite(exog).all(1)
    return Step(
        state,
        jnp.where(defined, run.predictions + regression + state.origin, jnp.nan),
        jnp.where(defined, run.variances, jnp.nan),
        kalman.standardize(data, run),
        count_true(data.regular),
        deviations - beside.predictions,
        beside.innovations,
    )


def through_fitted_sample(
    spec: Spec, first: Estimate[ARIMAParams], basis: Array, y: Series, exog: Regressors, start: Array
) -> Step:
    """`filter_from` for the data that gave the estimates. The rows of `basis` span the fitted regression."""
    trial = uncertainty.certain(len(basis), len(basis), first.state.mean)._replace(directions=basis)
    step = filter_from(spec, with_uncertainty(first, trial), y, exog, start)
    known = uncertainty.from_innovations(step.state.uncertainty, step.standardized_surprises, step.nobs)
    return step._replace(state=step.state._replace(uncertainty=known))


def filtered(step: Step, sigma2: Array, y: Series) -> Filtered:
    """The step's results at the variance `sigma2`."""
    residuals = y - step.predictions
    counts, errors = ~jnp.isnan(residuals), step.innovations[0] / jnp.sqrt(sigma2)
    densities = gaussian.log_density(errors, jnp.log(sigma2 * jnp.where(counts, step.variances, 1)))
    predictions = Predictions(
        step.predictions, residuals, *(jnp.where(counts, x, jnp.nan) for x in (errors, densities))
    )
    return Filtered(
        step.state, predictions, gaussian.log_likelihood(step.innovations, step.nobs, sigma2), step.nobs
    )
