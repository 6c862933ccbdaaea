"""Moving averages, linear filters and integration of one series."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.per_series import in_lockstep, per_series
from jts._backend.rules import with_reference
from jts._kernels import recurrences, shifts, windows
from jts._kernels.floats import safe_divide
from jts._kernels.masks import first_true


def _lead(window: int, center: bool) -> int:
    return (window - 1) // 2 if center else 0


def _extended(y: Array, lead: int) -> Array:
    return jnp.pad(y, (0, lead), constant_values=jnp.nan)


def _after_warm_up(values: Array, window: int) -> Array:
    """NaN where a window is incomplete, with no gradient flowing back from there."""
    time = lax.broadcasted_iota(jnp.int32, values.shape, values.ndim - 1)
    return jnp.where((time < window - 1) | jnp.isnan(values), jnp.nan, values)


def _through_gaps(linear: Callable[..., Array], x: Array, *coefficients: Array) -> Array:
    """A filter in which NaN and infinities spoil the results that they reach, but no derivative."""

    def cleaned(x: Array, *coefficients: Array) -> Array:
        plain = linear(*lax.stop_gradient((x, *coefficients)))
        return jnp.where(jnp.isfinite(plain), linear(jnp.where(jnp.isfinite(x), x, 0), *coefficients), plain)

    return with_reference(linear, cleaned)(x, *coefficients)


@per_series
def sma(window: int, center: bool, min_periods: int, y: Array) -> Array:
    lead = _lead(window, center)
    y = _extended(y, lead)
    if min_periods == window:  # A gap then spoils exactly the windows that hold it.
        return _after_warm_up(windows.window_sums(y, window) / window, window)[lead:]
    observed = ~jnp.isnan(y)
    counts = windows.window_sums(observed.astype(y.dtype), window)
    sums = windows.window_sums(jnp.where(observed, y, 0), window)
    return safe_divide(sums, counts, counts >= max(min_periods, 1))[lead:]


@per_series
def wma(center: bool, min_periods: int, y: Array, weights: Array) -> Array:
    window = len(weights)
    lead = _lead(window, center)
    y = _extended(y, lead)
    if min_periods == window:
        scaled = safe_divide(weights, weights.sum(), weights.sum() != 0)
        return _after_warm_up(_through_gaps(windows.weighted_sums, y, scaled), window)[lead:]
    observed = ~jnp.isnan(y)
    present = observed.astype(y.dtype)
    sums, total = (windows.weighted_sums(x, weights) for x in (jnp.where(observed, y, 0), present))
    enough = windows.window_sums(present, window) >= max(min_periods, 1)
    return safe_divide(sums, total, enough & (total != 0))[lead:]


@in_lockstep
def lfilter(b: Array, a: Array, x: Array) -> Array:
    """Starts from rest at the first observation. What depends on a later gap is NaN."""

    def apply(x: Array, b: Array, a: Array) -> Array:
        return recurrences.all_pole(a / a[0], windows.weighted_sums(x, b[::-1] / a[0]))

    started = jnp.arange(len(x)) >= first_true(~jnp.isnan(x))
    return jnp.where(started, _through_gaps(apply, jnp.where(started, x, 0), b, a), jnp.nan)


@in_lockstep
def integrate(order: int, lag: int, changes: Array, initial: Array) -> Array:
    """Inverts `diff`: `initial` goes just before the first observed change."""

    def accumulate(y: Array, age: Array) -> Array:
        for level in range(1, order):  # Each run of `lag` starting values becomes one more difference.
            y -= jnp.where((age >= level * lag) & (age < len(initial)), shifts.lagged(y, lag, 0), 0)
        for level in reversed(range(order)):
            y = jnp.where(age >= level * lag, _sum_by_season(jnp.where(age >= level * lag, y, 0), lag), y)
        return y

    changes = jnp.pad(changes, (len(initial), 0), constant_values=jnp.nan)
    age = jnp.arange(len(changes), dtype=jnp.int32) + len(initial) - first_true(~jnp.isnan(changes))
    y = jnp.where(age < len(initial), jnp.take(initial, age, mode="clip"), changes)
    return jnp.where(age < 0, jnp.nan, _through_gaps(accumulate, y, age))


def _sum_by_season(x: Array, lag: int) -> Array:
    cycles = shifts.pad(x, 0, -len(x) % lag).reshape(-1, lag)
    return recurrences.running_sums(cycles).ravel()[: len(x)]
