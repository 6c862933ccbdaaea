"""The exact Gaussian likelihood of a regression with seasonal ARIMA errors."""

import math
from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops, platforms
from jts._kernels import diffuse, few_gaps, gaussian, kalman, polynomials, schur, shifts, square_root
from jts._kernels.derivatives import gate_gradient
from jts._kernels.gaussian import Innovations
from jts._kernels.masks import after_last_true, count_true, is_free_of_infinities
from jts._kernels.objective import Objective
from jts._kernels.products import combine
from jts._types import Regressors, Series
from jts.models.arima.sample import Sample, prepare
from jts.models.arima.spec import (
    SIGNS,
    ARIMAParams,
    Factors,
    Spec,
    factors_of,
    lag_polynomials,
    regression_of,
    split,
)

Filter = Callable[[Spec, Factors, Array, Sample], Innovations]
FastFilter = Callable[[Spec, Factors, Array, Sample], gaussian.Filter]

# The rounding error of the usual filters grows with the square of the ratio of a model's largest gain over
# the frequencies to its smallest. Beyond this ratio, float32 takes the square-root filter.
_WIDEST_GAIN = 1000
_LONG_LAG = 24  # With shorter lags, the Kalman filter is too cheap for another to be worth compiling.
_STATE_FOR_A_GAP = 2  # The Kalman filter costs about as much as one dummy for this many entries of its state.
# This bounds the dummies' memory. In a longer series, the Kalman filter is mostly in its steady state.
_LARGEST_DUMMIES = 1 << 18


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


def _unbroken(spec: Spec, factors: Factors, start: Array, stop: Array, errors: Array) -> schur.Filter:
    errors = polynomials.subtract_lags(errors, factors.ar)
    errors = polynomials.subtract_lags(errors, factors.seasonal_ar, spec.period)
    return schur.Filter(*lag_polynomials(spec, factors), errors, start, stop)


def _on_changes(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> schur.Filter:
    errors = sample.changes[-1] - combine(regression, sample.changes[:-1])
    return _unbroken(spec, factors, sample.stop - sample.nobs, sample.stop, errors)


def _gaps(sample: Sample) -> Array:
    time, observed = jnp.arange(len(sample.regular)), sample.regular | (sample.pins.gain_index > 0)
    return (time >= sample.start) & (time < sample.stop) & ~observed


def _most_filled_gaps(spec: Spec, length: int) -> int:
    """Up to this many gaps cost less as outliers than in the Kalman filter, and repay their compilation."""
    if platforms.current().side_by_side or min(max(spec.period, spec.p, spec.q), spec.state_size) < _LONG_LAG:
        return 0
    return min(spec.state_size // _STATE_FOR_A_GAP, _LARGEST_DUMMIES // length)


def _on_filled_changes(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> few_gaps.Filter:
    time, difference = jnp.arange(len(sample.regular)), lax.stop_gradient(sample.difference)
    start = jnp.minimum(sample.start + after_last_true(difference != 0) - 1, sample.stop)
    window, capacity = (time >= start) & (time < sample.stop), _most_filled_gaps(spec, len(time))
    return few_gaps.Filter(
        lambda errors: _unbroken(spec, factors, start, sample.stop, errors).innovations(),
        sample.changes[-1] - combine(regression, sample.changes[:-1]),
        few_gaps.dummies(_gaps(sample), difference, window, sample.regular, capacity),
    )


def with_cheapest_filter[Result](
    spec: Spec, has_gaps: Array | bool | None, sample: Sample, use: Callable[[FastFilter], Result]
) -> Result:
    """Calls `use` with the filter to take. Only Kalman's allows many gaps, or can be parallel in time."""
    length = len(sample.regular)
    if platforms.current().stretch_length(length, spec.state_size) < length:
        return use(_on_levels)

    def with_gaps() -> Result:
        most = _most_filled_gaps(spec, length)
        too_many = not most or count_true(_gaps(sample)) > most
        return loops.general_if(too_many, lambda: use(_on_levels), lambda: use(_on_filled_changes))

    return loops.general_if(False if has_gaps is None else has_gaps, with_gaps, lambda: use(_on_changes))


def plain_innovations(spec: Spec, factors: Factors, regression: Array, sample: Sample) -> Innovations:
    """By the Kalman filter on every point: the reference, which any transformation can handle."""
    arguments = _on_levels(spec, factors, regression, sample)
    return kalman.standardize(arguments.data, kalman.run(*arguments))


def fast_innovations(
    spec: Spec, factors: Factors, regression: Array, sample: Sample, *, condense: bool = False
) -> Innovations:
    """The innovations by the cheapest filter that the series allows, for forward mode only."""

    def use(make: FastFilter) -> Innovations:
        made = make(spec, factors, regression, sample)
        return gaussian.condensed(made) if condense else made.innovations()

    return with_cheapest_filter(spec, sample.has_gaps, sample, use)


def precise_innovations(
    spec: Spec, factors: Factors, regression: Array, sample: Sample, *, scan: Callable
) -> Innovations:
    """The innovations from a square root of the covariance.

    `scan` is `loops.scan_from` or `loops.reversible_scan_from`.
    """
    model, _, data, start = _on_levels(spec, factors, regression, sample)
    root = square_root.stationary(*lag_polynomials(spec, factors), spec.state_size)
    return kalman.innovations_from_root(scan, model, root, data, start)


def _is_ill_conditioned(spec: Spec, x: Array) -> Array | bool:
    """Whether the usual filters could lose most of the digits of a gradient in float32."""
    if x.dtype == jnp.float64 or not spec.n_arma:
        return False
    factors, _ = split(spec, lax.stop_gradient(x))
    partials = jnp.concatenate([polynomials.to_partials(sign * c) for sign, c in zip(SIGNS, factors)])
    # A partial autocorrelation r widens the range of gains by a factor of at most (1 + |r|) / (1 - |r|).
    return 2 * jnp.arctanh(jnp.abs(partials)).sum() > math.log(_WIDEST_GAIN)


def objective(function: Callable[..., Array], *, condense: bool = True) -> Objective:
    """Pairs two implementations of `function(filter, x, data)`, which may need only the sum of squares."""
    fast = partial(fast_innovations, condense=condense)
    return Objective(partial(function, fast), partial(function, plain_innovations))


def sample_log_likelihood(spec: Spec, innovations: Filter, x: Array, sample: Sample) -> Array:
    """The log-likelihood at x = (lag coefficients, regression coefficients, variance)."""
    factors, rest = split(spec, x)
    return gaussian.log_likelihood(innovations(spec, factors, rest[:-1], sample), sample.nobs, rest[-1])


def log_likelihood(
    spec: Spec, may_have_gaps: bool, params: ARIMAParams, y: Series, exog: Regressors
) -> Array:
    """The log-likelihood of one series: NaN if it holds an infinity or the model is not stationary."""

    def of_data(innovations: Filter, scan: Callable, x: Array, data: tuple[Array, Array]) -> Array:
        finite = is_free_of_infinities(*data)
        x, data = gate_gradient(finite, (x, data))

        def by(innovations: Filter) -> Array:
            return sample_log_likelihood(spec, innovations, x, prepare(spec, may_have_gaps, *data))

        precise = partial(precise_innovations, scan=scan)
        value = loops.general_if(_is_ill_conditioned(spec, x), lambda: by(precise), lambda: by(innovations))
        return jnp.where(finite, value, jnp.nan)

    x = jnp.concatenate([*factors_of(params), regression_of(spec, params), params.sigma2[None]])
    fast = partial(of_data, partial(fast_innovations, condense=True), loops.scan_from)
    return Objective(fast, partial(of_data, plain_innovations, loops.reversible_scan_from))(x, (y, exog))
