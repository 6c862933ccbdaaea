"""The orders of a seasonal ARIMA model, its parameters, and the maps between their forms."""

import dataclasses
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._covariance import limits
from jts._kernels import polynomials, shifts
from jts._kernels.floats import epsilon
from jts._record import Parameters, axes, parameter
from jts._types import Field

SIGNS = 1, -1, 1, -1  # These turn each of the `Factors` into the coefficients of an autoregression.

# The AR limit takes in every fit that the search does not report as being on the boundary.
_AR_LIMIT = limits.Inflation(0.4, 0.46)
# The MA limit is tighter, since filters pass their rounding errors through the inverse of that part.
_MA_LIMIT = limits.Inflation(0.25, 0.38)
# As powers of the dtype's largest number, these leave room for the sum of squares and its derivatives.
_LARGEST_COEFFICIENT = 1 / 3
_VARIANCES = -1 / 3, 5 / 6
_LAST_ANGLE = 1.25  # A raw MA entry is an angle up to here, where its sine is 0.95.
_LEAST_MARGIN = 1e-7  # Inverse roots stay this far inside the unit circle, so that the variance is finite.
# They also stay this many rounding units inside, so that rounding cannot move them out.
_ROUNDING_MARGIN = 32


class ARIMAParams(Parameters):
    """The parameters of a regression with seasonal ARIMA errors.

        y[t] = mean + drift * t + exog . x[t] + u[t]
        (1 - ar(B)) (1 - seasonal_ar(B^s)) (1 - B)^d (1 - B^s)^D u[t]
            = (1 + ma(B)) (1 + seasonal_ma(B^s)) e[t],    var(e[t]) = sigma2

    t is 1 at the first observation. Terms that the model lacks are empty or zero.
    """

    ar: Field = axes("order")
    ma: Field = axes("order")
    seasonal_ar: Field = axes("order")
    seasonal_ma: Field = axes("order")
    mean: Field = axes()
    drift: Field = axes()
    exog: Field = axes("regressor")
    sigma2: Field = parameter(low=0)


class Factors(NamedTuple):
    """One vector for each of the four lag polynomials."""

    ar: Array
    ma: Array
    seasonal_ar: Array
    seasonal_ma: Array


@dataclasses.dataclass(frozen=True)
class Spec:
    """The static shape of a model."""

    p: int
    d: int
    q: int
    P: int
    D: int
    Q: int
    period: int
    has_mean: bool
    has_drift: bool

    @property
    def lag_orders(self) -> tuple[int, ...]:
        """In the order of `Factors`."""
        return self.p, self.q, self.P, self.Q

    @property
    def n_arma(self) -> int:
        return sum(self.lag_orders)

    @property
    def n_trend(self) -> int:
        return self.has_mean + self.has_drift

    @property
    def n_lost(self) -> int:
        """The observations that differencing uses up."""
        return self.d + self.period * self.D

    @property
    def state_size(self) -> int:
        return max(self.p + self.period * self.P + self.n_lost, self.q + self.period * self.Q, 1)


def split(spec: Spec, vector: Array) -> tuple[Factors, Array]:
    """Cuts a vector into the four lag polynomials' parts and the rest."""
    *parts, rest = jnp.split(vector, np.cumsum(spec.lag_orders))
    return Factors(*parts), rest


def factors_of(params: ARIMAParams) -> Factors:
    return Factors(params.ar, params.ma, params.seasonal_ar, params.seasonal_ma)


def regression_of(spec: Spec, params: ARIMAParams) -> Array:
    """The regression coefficients in the order of the design: regressors, mean, drift."""
    trend = [params.mean[None]] * spec.has_mean + [params.drift[None]] * spec.has_drift
    return jnp.concatenate([params.exog, *trend])


def assemble(spec: Spec, factors: Factors, regression: Array, sigma2: Array) -> ARIMAParams:
    """Inverts `factors_of` and `regression_of`."""
    n_exog, zero = len(regression) - spec.n_trend, jnp.zeros_like(sigma2)
    mean = regression[n_exog] if spec.has_mean else zero
    drift = regression[-1] if spec.has_drift else zero
    return ARIMAParams(*factors, mean, drift, regression[:n_exog], sigma2)


def lag_polynomials(spec: Spec, factors: Factors) -> tuple[Array, Array]:
    """The AR and MA polynomials with the seasonal factors multiplied in."""

    def expand(ordinary: Array, seasonal: Array) -> Array:
        seasonal = polynomials.monic(seasonal, max(spec.period, 1))
        return polynomials.multiply(polynomials.monic(ordinary), seasonal)

    return expand(-factors.ar, -factors.seasonal_ar), expand(factors.ma, factors.seasonal_ma)


def difference_polynomial(spec: Spec, orders: Array | None, dtype: np.dtype) -> Array:
    """(1 - B)^d (1 - B^s)^D. Traced `orders` (d, D) may be lower than the model's."""
    polynomial = jnp.ones(1, dtype)
    for which, (most, lag) in enumerate([(spec.d, 1), (spec.D, spec.period)]):
        for done in range(most):
            applied = True if orders is None else done < orders[which]
            lagged = jnp.where(applied, shifts.pad(polynomial, lag, 0), 0)
            polynomial = shifts.pad(polynomial, 0, lag) - lagged
    return polynomial


def _margin(vector: Array) -> Array:
    """Scaling coefficients by this keeps every root strictly outside the unit circle."""
    radius = 1 - max(_LEAST_MARGIN, _ROUNDING_MARGIN * epsilon(vector))
    return jnp.asarray(radius ** np.arange(1, len(vector) + 1), vector.dtype)


def from_angles(angles: Factors) -> Factors:
    """Maps any real numbers to a stationary and invertible model, through partial autocorrelations.

    The MA side uses a sine, since its optimum often lies on the unit circle, which tanh never reaches.
    """

    def ar(x: Array) -> Array:
        return polynomials.from_partials(jnp.tanh(x)) * _margin(x)

    def ma(x: Array) -> Array:
        return -polynomials.from_partials(jnp.sin(x)) * _margin(x)

    return Factors(ar(angles.ar), ma(angles.ma), ar(angles.seasonal_ar), ma(angles.seasonal_ma))


def to_angles(factors: Factors, limit: float = 1.0) -> Factors:
    """Inverts `from_angles`, after clipping the partial autocorrelations to `limit`."""

    def partials(coefficients: Array) -> Array:
        return jnp.clip(polynomials.to_partials(coefficients / _margin(coefficients)), -limit, limit)

    return Factors(
        jnp.arctanh(partials(factors.ar)),
        jnp.arcsin(partials(-factors.ma)),
        jnp.arctanh(partials(factors.seasonal_ar)),
        jnp.arcsin(partials(-factors.seasonal_ma)),
    )


def _ma_odds(raw: Array) -> Array:
    """r / sqrt(1 - r^2) for r = sin(raw), continued along a straight line before the sine turns back."""
    raw = jnp.clip(raw, -1 / epsilon(raw), 1 / epsilon(raw))
    angle = jnp.clip(raw, -_LAST_ANGLE, _LAST_ANGLE)
    return jnp.sin(angle) / jnp.cos(angle) + (raw - angle) / math.cos(_LAST_ANGLE) ** 2


def _ma_raw(odds: Array) -> Array:
    """Inverts `_ma_odds`."""
    inner = jnp.clip(odds, -math.tan(_LAST_ANGLE), math.tan(_LAST_ANGLE))
    return jnp.arcsin(inner * lax.rsqrt(1 + inner**2)) + (odds - inner) * math.cos(_LAST_ANGLE) ** 2


@per_series
def constrain(spec: Spec, raw: Array) -> ARIMAParams:
    """Parameters from any real vector, one to one: lag polynomials, regression coefficients, log variance."""
    parts, rest = split(spec, raw)
    ar, seasonal_ar = _AR_LIMIT.apply(parts.ar, parts.seasonal_ar)
    ma, seasonal_ma = _MA_LIMIT.apply(_ma_odds(parts.ma), _ma_odds(parts.seasonal_ma))
    partials = (x * lax.rsqrt(1 + x**2) for x in (ar, ma, seasonal_ar, seasonal_ma))
    factors = Factors(*(sign * polynomials.from_partials(x) * _margin(x) for sign, x in zip(SIGNS, partials)))
    regression = limits.magnitudes(raw, _LARGEST_COEFFICIENT).apply(rest[:-1])
    log_variance = limits.log_variances(regression, *_VARIANCES).apply(rest[-1])
    return assemble(spec, factors, regression, jnp.exp(log_variance))


@per_series
def unconstrain(spec: Spec, params: ARIMAParams) -> Array:
    """Inverts `constrain`; NaN unless the AR part is stationary."""
    partials = (polynomials.to_partials(sign * x / _margin(x)) for sign, x in zip(SIGNS, factors_of(params)))
    odds = Factors(*(x * lax.rsqrt(jnp.maximum((1 - x) * (1 + x), epsilon(x))) for x in partials))
    ar, seasonal_ar = _AR_LIMIT.invert(odds.ar, odds.seasonal_ar)
    ma, seasonal_ma = map(_ma_raw, _MA_LIMIT.invert(odds.ma, odds.seasonal_ma))
    stationary = polynomials.is_stationary(params.ar) & polynomials.is_stationary(params.seasonal_ar)
    lags = jnp.where(stationary, jnp.concatenate([ar, ma, seasonal_ar, seasonal_ma]), jnp.nan)
    regression = regression_of(spec, params)
    log_variance = limits.log_variances(regression, *_VARIANCES).invert(jnp.log(params.sigma2))
    regression = limits.magnitudes(regression, _LARGEST_COEFFICIENT).invert(regression)
    return jnp.concatenate([lags, regression, log_variance[None]])
