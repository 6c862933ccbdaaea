"""The exact Gaussian likelihood of a regression with seasonal ARIMA errors."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax.numpy as jnp
from jax import Array

from jts._backend import loops, platforms
from jts._kernels import diffuse, gaussian, kalman, polynomials, schur, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.gaussian import Innovations
from jts._kernels.linalg import combine
from jts._kernels.masks import is_free_of_infinities
from jts._kernels.objective import Objective
from jts._math.arima.sample import Sample, prepare
from jts._math.arima.spec import ARIMAParams, Factors, Spec, factors_of, lag_polynomials, regression_of, split

Filter = Callable[[Spec, Factors, Array, Sample], Innovations]
FastFilter = Callable[[Spec, Factors, Array, Sample], gaussian.Filter]
Result = TypeVar("Result")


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


def _on_levels(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> kalman.Filter:
    errors = sample.levels[-1] - combine(regression, sample.levels[:-1])
    data = observations(spec, factors, errors, sample.regular, sample.pins)
    model = system(spec, factors, sample.difference)
    return kalman.Filter(model, stationary_belief(spec, factors), data, sample.start)


def _on_changes(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> schur.Filter:
    errors = sample.changes[-1] - combine(regression, sample.changes[:-1])
    errors = polynomials.subtract_lags(errors, factors.ar)
    errors = polynomials.subtract_lags(errors, factors.seasonal_ar, spec.period)
    return schur.Filter(*lag_polynomials(spec, factors), errors, sample.stop - sample.nobs, sample.stop)


def with_cheapest_filter(
    spec: Spec, has_gaps: Array | bool | None, sample: Sample, use: Callable[[FastFilter], Result]
) -> Result:
    """Calls `use` with the filter to take. Only Kalman's allows gaps, or can be parallel in time."""
    length = len(sample.regular)
    if platforms.current().stretch_length(length, spec.state_size) < length:
        return use(_on_levels)
    needed = False if has_gaps is None else has_gaps
    return loops.general_if(needed, lambda: use(_on_levels), lambda: use(_on_changes))


def plain_innovations(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> Innovations:
    """By the Kalman filter on every point: the reference, which any transformation can handle."""
    arguments = _on_levels(spec, factors, regression, sample)
    return kalman.standardize(arguments.data, kalman.run(*arguments))


def fast_innovations(
    spec: Spec, factors: Factors, regression: Array, sample: Sample, *, condense: bool = False
) -> Innovations:
    """The same numbers by the cheapest filter that the series allows, for forward mode only."""

    def use(make: FastFilter) -> Innovations:
        made = make(spec, factors, regression, sample)
        return gaussian.condensed(made) if condense else made.innovations()

    return with_cheapest_filter(spec, sample.has_gaps, sample, use)


def objective(function: Callable[..., Array], *, condense: bool = True) -> Objective:
    """Pairs two implementations of `function(filter, x, data)`, which may need only the sum of squares."""
    fast = partial(fast_innovations, condense=condense)
    return Objective(partial(function, fast), partial(function, plain_innovations))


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
