"""What a fit of any model holds, and what follows from that alone."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend.rules import with_reference
from jts._kernels.derivatives import gate_gradient
from jts._optimize.status import Status, flag, is_ok, is_usable, worst
from jts._record import saved

Tree = TypeVar("Tree")


@saved
class Estimate(NamedTuple):
    """Parameters, the filter's state after the last point, and how the fit went."""

    params: Any
    state: Any
    log_likelihood: Array
    nobs: Array
    n_params: Array
    status: Array
    steps: Array
    gradient_norm: Array


@saved
class Predictions(NamedTuple):
    """One-step predictions, their errors, and those errors over their standard deviations."""

    fitted: Array
    residuals: Array
    standardized: Array


def blank_unless(usable: Array, tree: Tree) -> Tree:
    """Replaces every real number by NaN unless `usable`."""

    def blank(x: Array) -> Array:
        return jnp.where(usable, x, jnp.nan) if jnp.issubdtype(x.dtype, jnp.floating) else x

    return jax.tree.map(blank, tree)


def unless_failed(function: Callable[..., tuple], *data: Any) -> tuple:
    """Calls a function whose last result is a status. Unless that is OK: NaN, and zero gradient."""

    def guarded(*data: Any) -> tuple:
        results = function(*data)
        return blank_unless(is_ok(results[-1]), results)

    def gated(*data: Any) -> tuple:
        status = function(*lax.stop_gradient(data))[-1]
        return guarded(*gate_gradient(is_ok(status), data))

    # Closing the gate takes a trial run, which only differentiation needs to pay for.
    return with_reference(guarded, gated)(*data)


def apply_status(estimate: Estimate, differentiable: Array | None = None) -> Estimate:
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


def extend(estimate: Estimate, state: Any, added: Array, count: Array, finite: Array) -> Estimate:
    """The estimate after `count` more points whose log-likelihood is `added`."""
    status = worst(estimate.status, flag(~finite, Status.NON_FINITE))
    likelihood, nobs = estimate.log_likelihood + added, estimate.nobs + count
    return apply_status(estimate._replace(state=state, log_likelihood=likelihood, nobs=nobs, status=status))


def at_given(params: Any, state: Any, n_params: Array | int) -> Estimate:
    """An estimate that has seen no data, at parameters that were given and not fitted."""
    zero, none = jnp.zeros((), jax.tree.leaves(params)[0].dtype), jnp.int32(0)
    return Estimate(params, state, zero, none, jnp.int32(n_params), none, none, zero)
