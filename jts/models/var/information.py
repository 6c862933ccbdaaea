"""Standard errors of an exactly fitted VAR or VARMA model, from the observed information."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels import gaussian
from jts._kernels.derivatives import gate_gradient
from jts._kernels.elimination import inverse_where
from jts._kernels.floats import safe_sqrt
from jts._optimize.status import is_converged
from jts.core.estimate import Estimate, blank_unless
from jts.models.var import likelihood, varma_spec
from jts.models.var.form import Form
from jts.models.var.sample import Sample, find_units, prepare, to_natural, to_standard
from jts.models.var.varma_spec import Spec, VARParams


@per_series
def standard_errors(spec: Spec, estimate: Estimate, y: Array, exog: Array) -> VARParams:
    """From the inverse of the observed information."""
    params, y, exog = gate_gradient(is_converged(estimate.status), (estimate.params, y, exog))
    k, (units, _) = y.shape[1], find_units(spec, *lax.stop_gradient((y, exog)))
    rows, columns = np.tril_indices(k)
    place = np.zeros((k, k), int)
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))

    def form_of(x: Array) -> Form:
        parts = varma_spec.split(spec, k, x, len(rows))
        return parts._replace(cov=parts.cov[place])

    def log_likelihood(innovations: likelihood.Filter, x: Array, sample: Sample) -> Array:
        return gaussian.log_likelihood(innovations(spec, form_of(x), sample), sample.nobs)

    form = to_standard(spec.form(params), units)
    x = varma_spec.flatten(form._replace(cov=form.cov[rows, columns]))
    hessian = likelihood.objective(log_likelihood).hessian(x, prepare(spec, units, y, exog))
    kept = jnp.broadcast_to(~jnp.pad(units.dropped, (spec.terms.size, 0)), form.loadings.shape)
    free = jnp.pad(kept.ravel(), (spec.n_dynamic(k), len(rows)), constant_values=True)
    cov, definite = inverse_where(free, -hessian)
    slopes = jax.jacfwd(lambda x: to_natural(form_of(x), units))(x)
    errors = jax.tree.map(lambda slope: safe_sqrt((slope @ cov * slope).sum(-1)), slopes)
    return blank_unless(jnp.all(definite | ~free), spec.params(errors))
