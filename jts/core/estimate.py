"""What a fit of any model holds for one series, and what follows from that alone."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._kernels.derivatives import gate_gradient
from jts._optimize.status import Status, blank_unless, flag, is_usable, worst
from jts._record import Parameters
from jts._types import Tree


class Estimate[P: Parameters](NamedTuple):
    """Parameters, the filter's state after the last point, and how the fit went.

    `details` is whatever else a family keeps from its fit. `fixed` marks the parameters that the user held at
    given values, if there are any.
    """

    params: P
    state: Tree
    log_likelihood: Array
    nobs: Array
    n_params: Array
    status: Array
    steps: Array
    gradient_norm: Array
    details: Tree = None
    fixed: P | None = None


class Predictions(NamedTuple):
    """For each point: its one-step prediction, the error, that error standardised, and the log density."""

    fitted: Array
    residuals: Array
    standardized: Array
    log_density: Array


class Filtered(NamedTuple):
    """The result of filtering a stretch of data, in which `nobs` points count."""

    state: Tree
    predictions: Predictions
    log_likelihood: Array
    nobs: Array


def at_given[P: Parameters](
    params: P, state: Tree, n_params: Array | int, details: Tree = None
) -> Estimate[P]:
    """An estimate that has seen no data, at parameters that were given and not fitted."""
    zero, none = jnp.zeros((), jax.tree.leaves(params)[0].dtype), jnp.int32(0)
    return Estimate(params, state, zero, none, jnp.int32(n_params), none, none, zero, details)


def extended[P: Parameters](estimate: Estimate[P], filtered: Filtered) -> Estimate[P]:
    """The estimate after the further points that were `filtered`."""
    likelihood, nobs = estimate.log_likelihood + filtered.log_likelihood, estimate.nobs + filtered.nobs
    return estimate._replace(state=filtered.state, log_likelihood=likelihood, nobs=nobs)


def flagged[P: Parameters](estimate: Estimate[P], condition: Array, status: Status) -> Estimate[P]:
    """Gives the estimate this status if the condition holds, unless it has a graver one."""
    return estimate._replace(status=worst(estimate.status, flag(condition, status)))


def apply_status[P: Parameters](estimate: Estimate[P], differentiable: Array | None = None) -> Estimate[P]:
    """Makes the numbers agree with the status: NaN where unusable, and no gradient where failed."""
    degenerate = estimate.status == Status.DEGENERATE.value
    undefined = (estimate.status < Status.DEGENERATE.value) & ~jnp.isfinite(estimate.log_likelihood)
    status = worst(estimate.status, flag(undefined, Status.NON_FINITE))
    # An exact fit has an infinite likelihood, which must not win a comparison of models.
    infinite = degenerate & ~jnp.isfinite(estimate.log_likelihood)
    likelihood = jnp.where(infinite, jnp.nan, estimate.log_likelihood)
    estimate = estimate._replace(status=status, log_likelihood=likelihood)
    usable = is_usable(status)
    return gate_gradient(
        usable if differentiable is None else usable & differentiable, blank_unless(usable, estimate)
    )
