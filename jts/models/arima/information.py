"""Standard errors of a fitted ARIMA model, from the observed information."""

from functools import partial

import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels.derivatives import gate_gradient
from jts._kernels.elimination import inverse_where
from jts._kernels.floats import safe_sqrt
from jts._kernels.products import combine
from jts._optimize.status import is_converged, is_usable
from jts.core.estimate import Estimate, blank_unless
from jts.models.arima import likelihood
from jts.models.arima.sample import find_basis, in_basis, prepare
from jts.models.arima.spec import ARIMAParams, Spec, assemble, factors_of, regression_of, split


@per_series
def standard_errors(
    spec: Spec, may_have_gaps: bool, estimate: Estimate, y: Array, exog: Array
) -> ARIMAParams:
    """Zero for what was not estimated; NaN if the information is not positive definite."""
    params, state = estimate.params, estimate.state
    params, y, exog = gate_gradient(is_converged(estimate.status), (params, y, exog))
    sample = prepare(spec, may_have_gaps, y, exog, state.orders)
    # In units of the shocks, around the estimate, the information is well scaled.
    regressors, scale = find_basis(spec, sample).matrix[:-1], jnp.sqrt(params.sigma2)
    errors = jnp.append(-regression_of(spec, params), 1) / scale
    x = jnp.concatenate([*factors_of(params), jnp.zeros_like(errors[:-1]), jnp.ones_like(errors[:1])])
    free = jnp.append(state.free, True)
    scaled = in_basis(sample, jnp.concatenate([regressors, errors[None]]))
    hessian = likelihood.objective(partial(likelihood.sample_log_likelihood, spec)).hessian(x, scaled)
    cov, definite = inverse_where(free, -hessian)
    k, back = spec.n_arma, regressors[:, :-1] * scale
    lags = jnp.diagonal(cov)[:k] + state.pooled_variance
    regression = (back * combine(cov[k:-1, k:-1], back)).sum(0)
    variances = jnp.concatenate([lags, jnp.where(state.free[k:], regression, 0)])
    factors, regression = split(spec, safe_sqrt(variances))
    result = assemble(spec, factors, regression, params.sigma2 * safe_sqrt(cov[-1, -1]))
    return blank_unless(jnp.all(definite | ~free) & is_usable(estimate.status), result)
