"""A system in standard units, which frees the exact fit of the data's levels and scales."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._kernels import least_squares
from jts._kernels.floats import epsilon
from jts._kernels.masks import count_true, is_free_of_infinities
from jts._optimize.status import Status, flag, worst
from jts._stats.moments import center
from jts._types import Regressors, System
from jts.models.var import filtering
from jts.models.var import form as forms
from jts.models.var.form import Form
from jts.models.var.regression import redundant_regressors
from jts.models.var.varma_spec import Spec


class Units(NamedTuple):
    """y = level + scale * (its standardised form); `basis @ z` has orthonormal rows, `dropped` ones aside."""

    level: Array
    scale: Array
    basis: Array
    dropped: Array


class Sample(NamedTuple):
    y: Array
    z: Array
    start: Array
    basis: Array

    @property
    def nobs(self) -> Array:
        """The number of observed values, over all variables."""
        return count_true(jnp.isfinite(self.y))


def find_units(spec: Spec, y: System, exog: Regressors) -> tuple[Units, Array]:
    """The units, and a status that says whether the data can be fitted."""
    k, start = y.shape[1], filtering.first_row(y)
    deviations, observed, counts, _ = jax.vmap(center)(y.T)
    filled = jnp.where(observed, y.T, 0)
    level = filled.sum(1) / counts if spec.terms.powers else jnp.zeros(k, y.dtype)
    z = jnp.where(jnp.arange(len(y)) >= start, forms.design(spec.terms, exog, 1 - start), 0)
    noise = jnp.pad(epsilon(y) * jnp.linalg.norm(filled, axis=1), (len(z), 0))
    dropped = redundant_regressors(spec.terms, z, observed.any(0))
    unused = jnp.pad(dropped, (spec.terms.size, k)) if len(dropped) else None
    r, independent = least_squares.factorize(jnp.concatenate([z, deviations]), unused, noise)
    basis = least_squares.inverse(r[:-k, :-k]).T * jnp.sqrt(counts.max())
    fewest_rows = spec.n_coefficients(k, exog.shape[1]) // k - count_true(dropped) + k
    status = worst(
        flag(~independent.all(), Status.DEGENERATE),
        flag(counts.min() < fewest_rows, Status.TOO_SHORT),
        flag(~(is_free_of_infinities(y, exog) & jnp.isfinite(z).all()), Status.NON_FINITE),
    )
    return Units(level, jnp.sqrt((deviations**2).sum(1) / counts), basis, dropped), status


def prepare(spec: Spec, units: Units, y: System, exog: Regressors) -> Sample:
    start = filtering.first_row(y)
    z = forms.design(spec.terms, jnp.where(units.dropped[None], 0, exog), 1 - start)
    return Sample((y - units.level) / units.scale, z, start, units.basis)


def _rescaled(form: Form, scale: Array) -> Form:
    rows = scale[:, None]
    ratios = rows / scale
    return Form(form.ar * ratios, form.ma * ratios, rows * form.loadings, form.cov * (rows * scale))


def _shifted(form: Form, level: Array) -> Form:
    """The form for y + level; only the intercept changes."""
    is_intercept = jnp.arange(form.loadings.shape[1]) == 0
    return form._replace(loadings=form.loadings + (level - form.ar.sum(0) @ level)[:, None] * is_intercept)


def to_standard(form: Form, units: Units) -> Form:
    form = _rescaled(_shifted(form, -units.level), 1 / units.scale)
    return form._replace(loadings=form.loadings @ least_squares.inverse(units.basis.T).T)


def to_natural(form: Form, units: Units) -> Form:
    ignored = jnp.pad(units.dropped, (len(units.basis) - len(units.dropped), 0))
    loadings = jnp.where(ignored[None], 0, form.loadings @ units.basis)
    return _shifted(_rescaled(form._replace(loadings=loadings), units.scale), units.level)
