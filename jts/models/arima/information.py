"""The covariance of the estimates of an ARIMA model, from the observed information."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._kernels.elimination import inverse_where
from jts._kernels.products import combine
from jts._types import Regressors, Series
from jts.core.dynamics import Spread
from jts.core.estimate import Estimate
from jts.models.arima import likelihood
from jts.models.arima.sample import find_basis, in_basis, prepare, with_only
from jts.models.arima.spec import ARIMAParams, Spec, assemble, factors_of, regression_of, split


def spread(
    spec: Spec, may_have_gaps: bool, estimate: Estimate[ARIMAParams], y: Series, exog: Regressors
) -> Spread:
    params, details, k = estimate.params, estimate.details, spec.n_arma
    sample = prepare(spec, may_have_gaps, y, exog, details.differences)
    # In units of the shocks, around the estimate, the information is well scaled.
    estimated = with_only(sample, details.free[k:]) if estimate.fixed is not None else sample
    regressors, scale = find_basis(spec, estimated).matrix[:-1], jnp.sqrt(params.sigma2)
    errors = jnp.append(-regression_of(spec, params), 1) / scale
    x = jnp.concatenate([*factors_of(params), jnp.zeros_like(errors[:-1]), jnp.ones_like(errors[:1])])
    free = jnp.append(details.free, estimate.fixed is None or ~estimate.fixed.sigma2)
    scaled = in_basis(sample, jnp.concatenate([regressors, errors[None]]))
    hessian = likelihood.objective(partial(likelihood.sample_log_likelihood, spec)).hessian(x, scaled)
    cov, definite = inverse_where(free, -hessian)
    if details.pooled_cov is not None:
        cov += jnp.pad(details.pooled_cov, (0, len(x) - k))

    def natural(change: Array) -> Array:
        factors, rest = split(spec, change)
        regression = jnp.where(details.free[k:], combine(rest[:-1], regressors[:, :-1]) * scale, 0)
        return ravel_pytree(assemble(spec, factors, regression, params.sigma2 * rest[-1]))[0]

    slopes = jax.vmap(natural, out_axes=1)(jnp.eye(len(x), dtype=x.dtype))
    return Spread(slopes, cov, jnp.full(len(slopes), jnp.all(definite | ~free)))
