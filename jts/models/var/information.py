"""The covariance of the estimates of an exactly fitted VAR or VARMA model, from the observed information."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jts._kernels import gaussian
from jts._kernels.elimination import inverse_where
from jts._types import Regressors, System
from jts.core.dynamics import Spread
from jts.core.estimate import Estimate
from jts.models.var import likelihood, varma_spec
from jts.models.var.form import Form
from jts.models.var.sample import Sample, find_units, prepare, to_natural, to_standard
from jts.models.var.varma_spec import Spec, VARParams


def spread(spec: Spec, estimate: Estimate[VARParams], y: System, exog: Regressors) -> Spread:
    """It is worked out in standard units, and by the fast filter."""
    k, (units, _) = y.shape[1], find_units(spec, *lax.stop_gradient((y, exog)))
    rows, columns = np.tril_indices(k)
    place = np.zeros((k, k), int)
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))

    def form_of(x: Array) -> Form:
        parts = varma_spec.split(spec, k, x, len(rows))
        return parts._replace(cov=parts.cov[place])

    def log_likelihood(innovations: likelihood.Filter, x: Array, sample: Sample) -> Array:
        return gaussian.log_likelihood(innovations(spec, form_of(x), sample), sample.nobs)

    form = to_standard(spec.form(estimate.params), units)
    x = varma_spec.flatten(form._replace(cov=form.cov[rows, columns]))
    hessian = likelihood.objective(log_likelihood).hessian(x, prepare(spec, units, y, exog))
    kept = jnp.broadcast_to(~jnp.pad(units.dropped, (spec.terms.size, 0)), form.loadings.shape)
    free = jnp.pad(kept.ravel(), (spec.n_dynamic(k), len(rows)), constant_values=True)
    cov, definite = inverse_where(free, -hessian)
    slopes = jax.jacfwd(lambda x: ravel_pytree(spec.params(to_natural(form_of(x), units)))[0])(x)
    return Spread(slopes, cov, jnp.full(len(slopes), jnp.all(definite | ~free)))
