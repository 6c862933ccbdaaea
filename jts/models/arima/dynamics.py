"""An ARIMA model as the engine sees it."""

import dataclasses
from typing import Self

import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._execution.execute import Operand
from jts._frames.data import Data, may_have_gaps
from jts._kernels import polynomials, schur, shifts
from jts._kernels.masks import count_true
from jts._optimize.status import Status
from jts._types import Regressors, Series
from jts.core.dynamics import Spread
from jts.core.estimate import Estimate, Filtered, flagged
from jts.core.forecast import Forecast
from jts.models.arima import filtering, forecasting, information, likelihood, uncertainty
from jts.models.arima.sample import is_observed
from jts.models.arima.spec import ARIMAParams, Spec, difference_polynomial, factors_of, lag_polynomials
from jts.models.linear import LinearDynamics, Roots

ARIMAEstimate = Estimate[ARIMAParams]


@dataclasses.dataclass(frozen=True)
class ARIMADynamics(LinearDynamics[ARIMAParams]):
    spec: Spec
    may_have_gaps: bool = True

    @property
    def absent_terms(self) -> tuple[str, ...]:
        return ("mean",) * (not self.spec.has_mean) + ("drift",) * (not self.spec.has_drift)

    def specialized(self, y: Data, exog: Operand) -> Self:
        return dataclasses.replace(self, may_have_gaps=may_have_gaps(y, exog))

    def first_estimate(self, params: ARIMAParams, y: Series, exog: Regressors) -> tuple[ARIMAEstimate, Array]:
        return filtering.first_estimate(self.spec, params, y, exog)

    def rewind(self, estimate: ARIMAEstimate, y: Series, exog: Regressors) -> tuple[ARIMAEstimate, Array]:
        first, start = filtering.first_estimate(
            self.spec, estimate.params, y, exog, estimate.details.differences
        )
        return estimate._replace(state=first.state._replace(origin=estimate.state.origin)), start

    def filter(self, estimate: ARIMAEstimate, y: Series, exog: Regressors, start: Array) -> Filtered:
        step = filtering.filter_from(self.spec, estimate, y, exog, start)
        return filtering.filtered(step, estimate.params.sigma2, y)

    def after_given_sample(self, estimate: ARIMAEstimate, y: Series, exog: Regressors) -> ARIMAEstimate:
        size = (
            self.spec.n_trend + exog.shape[1]
        )  # With the shapes of a fit, this can stand in for one under jit.
        estimate = filtering.with_uncertainty(estimate, uncertainty.certain(size, size, estimate.state.mean))
        return flagged(
            estimate, count_true(is_observed(y, exog)) < max(self.spec.n_lost, 1), Status.TOO_SHORT
        )

    def log_likelihood(self, params: ARIMAParams, y: Series, exog: Regressors) -> Array:
        return likelihood.log_likelihood(self.spec, self.may_have_gaps, params, y, exog)

    def forecast(self, uncertain: bool, estimate: ARIMAEstimate, exog: Regressors) -> Forecast:
        return forecasting.forecast(self.spec, uncertain, estimate, exog)

    def simulate_future(
        self, uncertain: bool, shape: tuple[int, ...], key: Array, estimate: ARIMAEstimate, exog: Regressors
    ) -> Array:
        return forecasting.simulate_future(self.spec, uncertain, shape, key, estimate, exog)

    def simulate(self, shape: tuple[int, ...], key: Array, params: ARIMAParams, exog: Regressors) -> Array:
        return forecasting.simulate(self.spec, shape, key, params, exog)

    def dropped(self, estimate: ARIMAEstimate) -> Array:
        unused = ~estimate.details.free[..., self.spec.n_arma :][..., : estimate.params.exog.shape[-1]]
        return unused if estimate.fixed is None else unused & ~estimate.fixed.exog

    def degrees_of_freedom(self, estimate: ARIMAEstimate) -> tuple[Array, Array]:
        return forecasting.degrees_of_freedom(estimate)

    def spread(self, estimate: ARIMAEstimate, y: Series, exog: Regressors) -> Spread:
        return information.spread(self.spec, self.may_have_gaps, estimate, y, exog)

    @per_series
    def ma_weights(self, lags: int, params: ARIMAParams) -> Array:
        """psi[0] = 1, psi[1], ... in y[t] = sum of psi[j] e[t - j], differences included."""
        ar, ma = _integrated(self.spec, params)
        return polynomials.divide(shifts.resize(ma, lags + 1), ar)

    @per_series
    def ar_weights(self, lags: int, params: ARIMAParams) -> Array:
        """pi[0] = 1, pi[1], ... in e[t] = sum of pi[j] y[t - j], differences included."""
        ar, ma = _integrated(self.spec, params)
        return polynomials.divide(shifts.resize(ar, lags + 1), ma)

    @per_series
    def autocovariance(self, lags: int, params: ARIMAParams) -> Array:
        """The autocovariances of the differenced series, from lag 0."""
        ar, ma = lag_polynomials(self.spec, factors_of(params))
        numerator, _ = schur.generators(ar, ma)
        return params.sigma2 * polynomials.divide(shifts.resize(numerator, lags + 1), ar)

    @per_series
    def is_stationary(self, params: ARIMAParams) -> Array:
        return polynomials.is_stationary(params.ar) & polynomials.is_stationary(params.seasonal_ar)

    @per_series
    def is_invertible(self, params: ARIMAParams) -> Array:
        return polynomials.is_stationary(-params.ma) & polynomials.is_stationary(-params.seasonal_ma)

    @per_series
    def roots(self, params: ARIMAParams) -> Roots:
        """Each seasonal root is spread over its s-th roots, so that no large matrix is needed."""

        def of_product(ordinary: Array, seasonal: Array) -> Array:
            period = max(self.spec.period, 1)
            turns = jnp.exp(2j * jnp.pi * jnp.arange(period, dtype=ordinary.dtype) / period)
            inverse = _inverse_roots(seasonal)[:, None] ** (1 / period) * turns
            return polynomials.reciprocal(jnp.concatenate([_inverse_roots(ordinary), inverse.ravel()]))

        return Roots(of_product(params.ar, params.seasonal_ar), of_product(-params.ma, -params.seasonal_ma))


def _integrated(spec: Spec, params: ARIMAParams) -> tuple[Array, Array]:
    ar, ma = lag_polynomials(spec, factors_of(params))
    return polynomials.multiply(difference_polynomial(spec, None, ar.dtype), ar), ma


def _inverse_roots(coefficients: Array) -> Array:
    return polynomials.companion_eigenvalues(coefficients[:, None, None])
