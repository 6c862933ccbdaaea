"""Properties of a multivariate process that follow from its parameters."""

from typing import Any

from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import polynomials
from jts.models.roots import Roots
from jts.models.var import form as forms
from jts.models.var.form import Spec


@per_series
def ma_weights(spec: Spec, lags: int, params: Any) -> Array:
    return forms.ma_weights(spec.form(params), lags)


@per_series
def ar_weights(spec: Spec, lags: int, params: Any) -> Array:
    """Those of the moving average of the model in which the two polynomials change places."""
    form = spec.form(params)
    return forms.ma_weights(form._replace(ar=-form.ma, ma=-form.ar), lags)


@per_series
def autocovariance(spec: Spec, lags: int, params: Any) -> Array:
    return forms.autocovariance(spec.form(params), lags)


@per_series
def is_stationary(spec: Spec, params: Any) -> Array:
    return forms.is_stable(spec.form(params).ar)


@per_series
def is_invertible(spec: Spec, params: Any) -> Array:
    return forms.is_stable(-spec.form(params).ma)


@per_series
def roots(spec: Spec, params: Any) -> Roots:
    form = spec.form(params)
    return Roots(*(polynomials.reciprocal(polynomials.companion_eigenvalues(x)) for x in (form.ar, -form.ma)))
