"""The parameters of VAR and VARMA models."""

import dataclasses
import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from jts._backend.per_series import per_series
from jts._covariance import limits
from jts._covariance.parametrization import (
    covariance_root,
    limited_covariance,
    unconstrain_covariance,
    unlimited_covariance,
)
from jts._kernels.floats import epsilon
from jts._kernels.shifts import resize
from jts._record import Parameters, axes
from jts._types import Field
from jts.models.var import stationarity
from jts.models.var.form import Form, Terms

# Coefficients stay below this power of the dtype's largest number, so that their products do not overflow.
LARGEST_COEFFICIENT = 0.28
# The lags and the correlations may use up these shares of the dtype's digits between them.
_DIGITS = 0.56
_DIGITS_AT_GAPS = 0.72
_UNBENT = 0.75  # Up to this part of the lags' share, raw parameters mean the same in every precision.


class VARParams(Parameters):
    """The parameters of a VAR or VARMA model.

        y[t] = intercept + trend * t + exog x[t] + ar[0] y[t-1] + ... + e[t] + ma[0] e[t-1] + ...

    `cov` is the covariance of e[t], and t is 1 at the first observation. `ar[l, i, j]` is the effect
    of variable j on variable i. Terms that the model lacks are empty or zero.
    """

    ar: Field = axes("order", "equation", "variable")
    ma: Field = axes("order", "equation", "variable")
    intercept: Field = axes("equation")
    trend: Field = axes("equation")
    exog: Field = axes("equation", "regressor")
    cov: Field = axes("variable", "other")


@dataclasses.dataclass(frozen=True)
class Spec:
    p: int
    q: int
    terms: Terms
    conditional: bool

    @property
    def method(self) -> str:
        return "ols" if self.conditional else "exact"

    @property
    def free_powers(self) -> int:
        return self.terms.powers

    def form(self, params: VARParams) -> Form:
        trend = jnp.stack([params.intercept, params.trend], 1)[:, : self.terms.powers]
        return Form(params.ar, params.ma, jnp.concatenate([trend, params.exog], 1), params.cov)

    def params(self, form: Form) -> VARParams:
        trend, exog = jnp.split(form.loadings, [self.terms.powers], 1)
        intercept, slope = resize(trend, 2).T
        return VARParams(form.ar, form.ma, intercept, slope, exog, form.cov)

    def constrain(self, k: int, raw: Array) -> VARParams:
        return _constrain(self, k, raw)

    def unconstrain(self, params: VARParams) -> Array:
        return _unconstrain(self, params)

    def n_dynamic(self, k: int) -> int:
        """The coefficients that take degrees of freedom from a portmanteau test."""
        return k * k * (self.p + self.q)

    def n_coefficients(self, k: int, n_exog: int) -> int:
        return self.n_dynamic(k) + k * (self.terms.size + n_exog)


def split(spec: Spec, k: int, vector: Array, n_cov: int) -> Form:
    """Cuts a vector into the parts of a form, leaving the last `n_cov` entries as they are."""
    ar, ma, loadings, cov = jnp.split(vector, [*np.cumsum([spec.p, spec.q]) * k * k, len(vector) - n_cov])
    return Form(
        ar.reshape(spec.p, k, k), ma.reshape(spec.q, k, k), loadings.reshape(k, loadings.size // k), cov
    )


def from_raw(raw: Form) -> Form:
    root = covariance_root(raw.cov, len(raw.loadings))
    ar, ma = (stationarity.constrain(x, root) for x in raw[:2])
    return Form(ar, -ma, raw.loadings, root @ root.T)


def to_raw(form: Form) -> Form:
    ar, ma = (stationarity.unconstrain(x, form.cov) for x in (form.ar, -form.ma))
    return Form(ar, ma, form.loadings, unconstrain_covariance(form.cov))


def flatten(form: Form) -> Array:
    return jnp.concatenate([part.ravel() for part in form])


def _persistence_limit(root: Array) -> limits.Inflation:
    """The lags get the digits that the correlations of the shocks leave over.

    The filter's errors grow with the inverse of the correlation matrix, and after a gap with its square.
    """
    whitening = solve_triangular(root, jnp.diag(jnp.linalg.norm(root, axis=1)), lower=True)
    inverse, unit = (whitening**2).sum() / len(root), epsilon(root)
    share = jnp.log1p(1 / (inverse * unit**_DIGITS + inverse**2 * unit**_DIGITS_AT_GAPS)) / -math.log(unit)
    return limits.Inflation(_UNBENT * share, share)


@per_series
def _constrain(spec: Spec, k: int, raw: Array) -> VARParams:
    """`from_raw`, within the limits that the dtype sets."""
    ar, ma, loadings, cov = split(spec, k, raw, k * (k + 1) // 2)
    loadings = limits.magnitudes(raw, LARGEST_COEFFICIENT).apply(loadings)
    cov = limited_covariance(cov, loadings)
    root = jnp.linalg.cholesky(cov)
    ar, ma = (stationarity.constrain(x, root) for x in _persistence_limit(root).apply(ar, ma))
    return spec.params(Form(ar, -ma, loadings, cov))


@per_series
def _unconstrain(spec: Spec, params: VARParams) -> Array:
    form = spec.form(params)
    ar, ma = _persistence_limit(jnp.linalg.cholesky(form.cov)).invert(*to_raw(form)[:2])
    loadings = limits.magnitudes(form.cov, LARGEST_COEFFICIENT).invert(form.loadings)
    return flatten(Form(ar, ma, loadings, unlimited_covariance(form.cov, form.loadings)))
