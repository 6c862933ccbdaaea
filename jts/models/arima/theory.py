"""Properties of the process that follow from its parameters."""

import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import polynomials, schur, shifts
from jts.models.arima.spec import ARIMAParams, Spec, difference_polynomial, factors_of, lag_polynomials
from jts.models.roots import Roots


def _integrated(spec: Spec, params: ARIMAParams) -> tuple[Array, Array]:
    ar, ma = lag_polynomials(spec, factors_of(params))
    return polynomials.multiply(difference_polynomial(spec, None, ar.dtype), ar), ma


@per_series
def ma_weights(spec: Spec, lags: int, params: ARIMAParams) -> Array:
    """psi[0] = 1, psi[1], ... in y[t] = sum of psi[j] e[t - j], differences included."""
    ar, ma = _integrated(spec, params)
    return polynomials.divide(shifts.resize(ma, lags + 1), ar)


@per_series
def ar_weights(spec: Spec, lags: int, params: ARIMAParams) -> Array:
    """pi[0] = 1, pi[1], ... in e[t] = sum of pi[j] y[t - j], differences included."""
    ar, ma = _integrated(spec, params)
    return polynomials.divide(shifts.resize(ar, lags + 1), ma)


@per_series
def autocovariance(spec: Spec, lags: int, params: ARIMAParams) -> Array:
    """The autocovariances of the differenced series, from lag 0."""
    ar, ma = lag_polynomials(spec, factors_of(params))
    numerator, _ = schur.generators(ar, ma)
    return params.sigma2 * polynomials.divide(shifts.resize(numerator, lags + 1), ar)


@per_series
def is_stationary(spec: Spec, params: ARIMAParams) -> Array:
    return polynomials.is_stationary(params.ar) & polynomials.is_stationary(params.seasonal_ar)


@per_series
def is_invertible(spec: Spec, params: ARIMAParams) -> Array:
    return polynomials.is_stationary(-params.ma) & polynomials.is_stationary(-params.seasonal_ma)


@per_series
def roots(spec: Spec, params: ARIMAParams) -> Roots:
    """Each seasonal root is spread over its s-th roots, so that no large matrix is needed."""

    def of_product(ordinary: Array, seasonal: Array) -> Array:
        period = max(spec.period, 1)
        turns = jnp.exp(2j * jnp.pi * jnp.arange(period, dtype=ordinary.dtype) / period)
        inverse = _inverse_roots(seasonal)[:, None] ** (1 / period) * turns
        return polynomials.reciprocal(jnp.concatenate([_inverse_roots(ordinary), inverse.ravel()]))

    return Roots(of_product(params.ar, params.seasonal_ar), of_product(-params.ma, -params.seasonal_ma))


def _inverse_roots(coefficients: Array) -> Array:
    return polynomials.companion_eigenvalues(coefficients[:, None, None])
