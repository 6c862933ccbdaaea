"""Moving averages, linear filters and differences of one series."""

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels import polynomials, recurrences, windows
from jts._kernels.linalg import safe_divide
from jts._kernels.per_series import in_lockstep, per_series
from jts._math.estimate import first_true


def _lead(window: int, center: bool) -> int:
    return (window - 1) // 2 if center else 0


def _extended(y: Array, lead: int) -> Array:
    return jnp.pad(y, (0, lead), constant_values=jnp.nan)


def _after_warm_up(values: Array, window: int) -> Array:
    """NaN where a window is incomplete, with no gradient flowing back from there."""
    return jnp.where((jnp.arange(len(values)) < window - 1) | jnp.isnan(values), jnp.nan, values)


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
    observed = ~jnp.isnan(y)
    sums = windows.weighted_sums(jnp.where(observed, y, 0), weights)
    present = observed.astype(y.dtype)
    total = weights.sum() if min_periods == window else windows.weighted_sums(present, weights)
    enough = windows.window_sums(present, window) >= max(min_periods, 1)
    return safe_divide(sums, total, enough & (total != 0))[lead:]


@in_lockstep
def lfilter(b: Array, a: Array, x: Array) -> Array:
    """Starts from rest at the first observation. What depends on a later gap is NaN."""
    missing, time = jnp.isnan(x), jnp.arange(len(x))
    started = time >= first_true(~missing)
    gaps = missing & started
    y = recurrences.all_pole(a / a[0], windows.weighted_sums(jnp.where(missing, 0, x), b[::-1] / a[0]))
    spoiled = (
        time >= first_true(gaps) if len(a) > 1 else windows.window_sums(gaps.astype(x.dtype), len(b)) > 0
    )
    return jnp.where(started & ~spoiled, y, jnp.nan)


@per_series
def diff(order: int, lag: int, y: Array) -> Array:
    """Keeps the length: the first `order * lag` results are NaN."""
    for _ in range(order):
        y -= windows.lagged(y, lag)
    return _after_warm_up(y, 1)


@per_series
def integrate(order: int, lag: int, changes: Array, initial: Array) -> Array:
    """Inverts `diff`. The first `order * lag` of `changes` must be NaN, to make room for `initial`."""
    first = first_true(~jnp.isnan(changes)) - len(initial)
    y = lax.dynamic_update_slice(changes, initial, [first])
    age = jnp.arange(len(y)) - first
    gaps = (jnp.isnan(y) & (age >= 0)).astype(y.dtype)
    y = jnp.where(jnp.isnan(y), 0, y)
    for level in range(1, order):  # Each run of `lag` starting values becomes one more difference.
        y -= jnp.where((age >= level * lag) & (age < len(initial)), windows.lagged(y, lag, 0), 0)
    for level in reversed(range(order)):
        y = jnp.where(age >= level * lag, _sum_by_season(jnp.where(age >= level * lag, y, 0), lag), y)
    return jnp.where((age < 0) | (_sum_by_season(gaps, lag) > 0), jnp.nan, y)


def _sum_by_season(x: Array, lag: int) -> Array:
    cycles = polynomials.pad(x, 0, -len(x) % lag).reshape(-1, lag)
    state = {"sum": jnp.zeros(lag, x.dtype)}
    return recurrences.solve(lambda recur, x: recur("sum", 1, x)[1], state, cycles)[1].ravel()[: len(x)]
