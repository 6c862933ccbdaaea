"""The exact Gaussian likelihood of a regression with seasonal ARIMA errors."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array

from jts._backend.loops import one_of
from jts._kernels import diffuse, gaussian, kalman, polynomials, schur, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.gaussian import Innovations
from jts._kernels.linalg import combine
from jts._kernels.masks import is_free_of_infinities
from jts._kernels.objective import Objective
from jts._math.arima.sample import Sample, prepare
from jts._math.arima.spec import ARIMAParams, Factors, Spec, factors_of, lag_polynomials, regression_of, split

Filter = Callable[[Spec, Factors, Array, Sample], Innovations]


def system(spec: Spec, factors: Factors, difference: Array) -> kalman.System:
    """The model of the undifferenced errors, with unit shocks."""
    ar, ma = lag_polynomials(spec, factors)
    ar = polynomials.multiply(*sorted([ar, difference], key=len))
    ar, ma = (shifts.resize(x, spec.state_size)[None] for x in (-ar[1:], ma[1:]))
    return kalman.System(ar, ma, jnp.ones(1, ar.dtype))


def stationary_belief(spec: Spec, factors: Factors) -> kalman.Belief:
    """The state of the ARMA part before any data. The unknown levels are dealt with apart."""
    cov = kalman.stationary_covariance(*lag_polynomials(spec, factors))
    cov = jnp.pad(cov, (0, spec.state_size - len(cov)))
    return kalman.Belief(jnp.zeros(spec.state_size, cov.dtype), cov)


def observations(
    spec: Spec, factors: Factors, errors: Array, regular: Array, pins: diffuse.Pins
) -> kalman.Observations:
    """The regression errors as the filter takes them in."""
    if not spec.n_lost:
        return kalman.Observations(errors, regular)
    ar, _ = lag_polynomials(spec, factors)
    gains = shifts.resize(polynomials.multiply(ar, pins.gains), spec.state_size)
    return kalman.Observations(errors, regular, None, pins.gain_index, gains)


def _on_levels(
    spec: Spec, factors: Factors, regression: Array, sample: Sample
) -> tuple[kalman.System, kalman.Belief, kalman.Observations]:
    errors = sample.levels[-1] - combine(regression, sample.levels[:-1])
    data = observations(spec, factors, errors, sample.regular, sample.pins)
    return system(spec, factors, sample.difference), stationary_belief(spec, factors), data


def plain_innovations(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> Innovations:
    """By the Kalman filter on every point: the reference, which any transformation can handle."""
    model, belief, data = _on_levels(spec, factors, regression, sample)
    return kalman.standardize(data, kalman.run(model, belief, data, sample.start))


def fast_innovations(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> Innovations:
    """The same numbers by the cheapest filter that the series allows, for forward mode only."""

    def unbroken(wanted: Array | bool) -> Innovations:
        errors = sample.changes[-1] - combine(regression, sample.changes[:-1])
        errors = polynomials.subtract_lags(errors, factors.ar)
        errors = polynomials.subtract_lags(errors, factors.seasonal_ar, spec.period)
        start, stop = sample.stop - sample.nobs, sample.stop * wanted
        return schur.innovations(*lag_polynomials(spec, factors), errors, start, stop)

    def with_gaps(wanted: Array) -> Innovations:
        start = jnp.where(wanted, sample.start, len(sample.regular))
        return kalman.innovations(*_on_levels(spec, factors, regression, sample), start)

    return unbroken(True) if sample.has_gaps is None else one_of(sample.has_gaps, with_gaps, unbroken)


def objective(function: Callable[..., Array]) -> Objective:
    """Pairs the two implementations of `function(filter, x, data)`."""
    return Objective(partial(function, fast_innovations), partial(function, plain_innovations))


def sample_log_likelihood(spec: Spec, innovations: Filter, x: Array, sample: Sample) -> Array:
    """The log-likelihood at x = (lag coefficients, regression coefficients, variance)."""
    factors, rest = split(spec, x)
    return gaussian.log_likelihood(innovations(spec, factors, rest[:-1], sample), sample.nobs, rest[-1])


def log_likelihood(spec: Spec, may_have_gaps: bool, params: ARIMAParams, y: Array, exog: Array) -> Array:
    """The log-likelihood of one series: NaN if it holds an infinity or the model is not stationary."""

    def of_data(innovations: Filter, x: Array, data: tuple[Array, Array]) -> Array:
        finite = is_free_of_infinities(*data)
        x, data = gate_gradient(finite, (x, data))
        value = sample_log_likelihood(spec, innovations, x, prepare(spec, may_have_gaps, *data))
        return jnp.where(finite, value, jnp.nan)

    x = jnp.concatenate([*factors_of(params), regression_of(spec, params), params.sigma2[None]])
    return objective(of_data)(x, (y, exog))
