"""What every model does at known parameters, as functions of its `Dynamics` and one series.

A series that has failed gives NaN, and passes no gradient to what it shares with others.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._backend.per_series import per_series
from jts._kernels.derivatives import gate_gradient
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import is_free_of_infinities
from jts._kernels.products import combine
from jts._optimize.status import Status, blank_unless, is_converged, is_usable
from jts._record import Parameters
from jts._types import Regressors, SeriesOrSystem, Tree
from jts.core import student
from jts.core.dynamics import Dynamics, Spread
from jts.core.estimate import Estimate, Predictions, apply_status, extended, flagged
from jts.core.forecast import Forecast


def if_converged[P: Parameters](estimate: Estimate[P], *others: Tree) -> tuple:
    """The arguments, with a derivative of zero unless the estimate is a maximum."""
    return gate_gradient(is_converged(estimate.status), (estimate, *others))


@per_series
def filter_at[P: Parameters](
    dynamics: Dynamics[P], params: P, y: SeriesOrSystem, exog: Regressors
) -> Estimate[P]:
    """The estimate at given parameters."""
    finite = is_free_of_infinities(y, exog)
    params, y, exog = gate_gradient(finite, (params, y, exog))
    first, start = dynamics.first_estimate(params, y, exog)
    estimate = dynamics.after_given_sample(extended(first, dynamics.filter(first, y, exog, start)), y, exog)
    return apply_status(flagged(estimate, ~finite, Status.NON_FINITE))


@per_series
def update[P: Parameters](
    dynamics: Dynamics[P], estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors, length: Array
) -> tuple[Estimate[P], Predictions]:
    """Takes in the last `length` points of `y` as those that follow the ones seen so far."""
    estimate = flagged(estimate, ~is_free_of_infinities(y, exog), Status.NON_FINITE)
    estimate, y, exog = if_converged(estimate, y, exog)
    filtered = dynamics.filter(estimate, y, exog, len(y) - length)
    estimate = apply_status(extended(estimate, filtered))
    return estimate, blank_unless(is_usable(estimate.status), filtered.predictions)


@per_series
def predict_sample[P: Parameters](
    dynamics: Dynamics[P], fields: tuple[str, ...], estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors
) -> dict[str, Array]:
    """These fields of the `Predictions` for the sample that the estimate came from."""
    estimate, y, exog = if_converged(estimate, y, exog)
    first, start = dynamics.rewind(estimate, y, exog)
    found = dynamics.filter(first, y, exog, start).predictions
    return blank_unless(is_usable(estimate.status), {name: getattr(found, name) for name in fields})


@per_series
def forecast[P: Parameters](
    dynamics: Dynamics[P], uncertain: bool, estimate: Estimate[P], exog: Regressors
) -> Forecast:
    return dynamics.forecast(uncertain, *if_converged(estimate, exog))


@per_series
def simulate_future[P: Parameters](
    dynamics: Dynamics[P],
    uncertain: bool,
    shape: tuple[int, ...],
    key: Array,
    estimate: Estimate[P],
    exog: Regressors,
) -> Array:
    return dynamics.simulate_future(uncertain, shape, key, *if_converged(estimate, exog))


@per_series
def simulate[P: Parameters](
    dynamics: Dynamics[P], shape: tuple[int, ...], key: Array, params: P, exog: Regressors
) -> Array:
    return dynamics.simulate(shape, key, params, exog)


def _spread[P: Parameters](
    dynamics: Dynamics[P], estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors
) -> tuple[Array, Spread]:
    """A unit for each entry, and the spread of the estimates in those units."""
    slopes, cov, known = dynamics.spread(*if_converged(estimate, y, exog))
    units = jax.lax.stop_gradient(jnp.abs(slopes).max(1))
    units = jnp.where(units > 0, units, 1)
    return units, Spread(slopes / units[:, None], cov, known & is_usable(estimate.status))


@per_series
def standard_errors[P: Parameters](
    dynamics: Dynamics[P], estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors
) -> P:
    """Zero for what was not estimated; NaN where the information is not positive definite."""
    units, (slopes, cov, known) = _spread(dynamics, estimate, y, exog)
    errors = units * safe_sqrt((combine(slopes, cov) * slopes).sum(1))
    return ravel_pytree(estimate.params)[1](jnp.where(known, errors, jnp.nan))


@per_series
def covariance[P: Parameters](
    dynamics: Dynamics[P], errors: P, estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors
) -> Array:
    """Of the flattened estimates, with the information's correlations and these standard errors."""
    _, (slopes, cov, known) = _spread(dynamics, estimate, y, exog)
    cov = slopes @ cov @ slopes.T
    own = safe_sqrt(jnp.diagonal(cov))
    ratios = jnp.where(known, ravel_pytree(errors)[0] / jnp.where(own > 0, own, 1), jnp.nan)
    return cov * ratios * ratios[:, None]


def pvalues[P: Parameters](dynamics: Dynamics[P], tvalues: P, estimate: Estimate[P]) -> P:
    inverse_df, inflation = dynamics.degrees_of_freedom(estimate)
    flat, unflatten = ravel_pytree(tvalues)
    return unflatten(student.two_sided(flat * inflation**-0.5, inverse_df))
