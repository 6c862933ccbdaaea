"""Dickey-Fuller tests: for a unit root, and for the cointegration of a pair."""

import dataclasses
import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.scipy.special import ndtr

from jts._backend.indexing import element
from jts._backend.per_series import in_lockstep, per_series
from jts._kernels import least_squares, shifts
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import after_last_true, count_true, first_true
from jts._optimize.status import Status, flag, is_ok, unless_failed, worst
from jts._record import Record, axes
from jts._stats import gaps, mackinnon, surfaces
from jts._stats.detrending import residuals_of, rounding_norm, trend_rows
from jts._stats.moments import center
from jts._types import Field

_FEW_LAGS = 3  # Most series need no more, and their last regression is then much smaller.
POINTS_PER_LAG = 8  # A search among more lags overfits, which costs both level and power.
FEWEST_POINTS = 10  # The response surfaces were fitted to samples of this size and larger.
MOST_LAGS_PER_POINT = 0.36  # They were fitted to no more lags than this.
# Below this many standard errors, a drift barely changes the size of the test without a trend.
_CLEAR_DRIFT = 2
_ROUNDING_SLACK = 1e-5  # This keeps rounding error from lifting a whole number of lags to the next.


class UnitRootTest(Record):
    """The result of `adf`, `kpss` or `engle_granger`.

    If `pvalue_is_bound`, the statistic lies beyond the table, and the true p-value is more extreme
    than `pvalue`. Unless `status` is `OK`, the statistic and the p-value are NaN.
    """

    statistic: Field = axes()
    pvalue: Field = axes()
    pvalue_is_bound: Field = axes()
    lags: Field = axes()
    nobs: Field = axes()
    status: Field = axes()


@dataclasses.dataclass(frozen=True)
class Options:
    """A `trend` of None is "ct" for data that clearly drifts, and else "c"."""

    trend: str | None
    lags: int | None
    most: int | None
    small_sample: bool
    may_have_gaps: bool


class _Regression(NamedTuple):
    """The t statistic of the lagged level, and what its distribution depends on."""

    statistic: Array
    lags: Array
    lags_tried: Array
    nobs: Array
    freedom: Array
    has_slope: Array
    status: Array


def schwert(n: Array | int) -> Any:
    """Schwert's rule for the most lags worth trying on n points."""
    return 12 * (n / 100) ** 0.25


def _drift(y: Array) -> tuple[Array, Array]:
    """The mean step of a series, and whether a random walk without drift would seldom have it."""
    observed = jnp.isfinite(y)
    first, last = first_true(observed), jnp.maximum(after_last_true(observed) - 1, 0)
    steps, changes = jnp.maximum(last - first, 1), center(y - shifts.lagged(y, 1))
    rise = jnp.where(observed.any(), element(y, last) - element(y, first), 0)
    variance = (changes.deviations**2).sum() / jnp.maximum(changes.nobs - 1, 1)
    return rise / steps, rise**2 / steps > _CLEAR_DRIFT**2 * variance


def _dickey_fuller(options: Options, y: Array) -> _Regression:
    """Gaps are closed up, since a random walk that is seen at odd times is still a random walk."""
    noise, finite, trend = rounding_norm(y), ~jnp.isinf(y).any(), options.trend or "ct"
    has_slope = jnp.asarray(trend == "ct")
    if trend == "ct":  # The drift goes first, or each closed gap would leave a jump.
        drift, is_clear = _drift(y)
        has_slope = is_clear | (options.trend == "ct")
        y -= jnp.where(has_slope, drift, 0) * trend_rows(trend, first_true(jnp.isfinite(y)), y)[1]
    y = gaps.close_gaps(options.may_have_gaps, y)
    observed = jnp.isfinite(y)
    first, n = first_true(observed), count_true(observed)
    y = jnp.where(observed, y, 0) if trend == "n" else center(y).deviations
    change, terms = y - shifts.lagged(y, 1, 0), trend_rows(trend, first, y)
    n_terms = has_slope.astype(jnp.int32) + (trend != "n")
    usual = min(math.ceil(schwert(len(y))), len(y) // POINTS_PER_LAG if options.small_sample else len(y))
    width = next(x for x in (options.lags, options.most, usual) if x is not None)
    history = shifts.pad(change, width, 0)

    def regress(order: Array | int, width: int) -> tuple[least_squares.Factor, Array]:
        past = [history[-lag - len(y) : -lag] for lag in range(1, width + 1)]
        rows = jnp.stack([*terms, shifts.lagged(y, 1, 0), *past, change])
        place = jnp.arange(len(rows)) - len(terms)
        unused = (place > order) & (place <= width) | (place < 0) & (place + len(terms) >= n_terms)
        complete = observed & (jnp.arange(len(y)) > first + order)
        floor = jnp.where((place < 0) | unused, 0, noise)
        return least_squares.factorize(jnp.where(complete, rows, 0), unused, floor), count_true(complete)

    def test(order: Array, tried: Array, width: int) -> _Regression:
        (r, independent), count = regress(order, width)
        freedom = count - n_terms - 1 - order
        influence = least_squares.inverse(r[:-1, :-1])[len(terms)]
        statistic = (influence * r[:-1, -1]).sum() / r[-1, -1] * jnp.sqrt(freedom / (influence**2).sum())
        status = worst(
            flag(~independent.all(), Status.DEGENERATE),
            flag(freedom < 1, Status.TOO_SHORT),
            flag(~finite, Status.NON_FINITE),
        )
        return _Regression(statistic, order, tried, count, freedom, has_slope, status)

    if options.lags is not None:
        return test(jnp.int32(width), jnp.int32(width), width)
    limit = jnp.minimum(_lag_limit(options, n, n_terms), width)
    (r, independent), count = lax.stop_gradient(regress(limit, width))
    candidates = jnp.arange(width + 1)
    squares = jnp.where(jnp.arange(len(r)) > len(terms) + candidates[:, None], r[:, -1] ** 2, 0).sum(1)
    admissible = (candidates <= limit) & (len(terms) + candidates < first_true(~independent))
    aic = jnp.where(admissible, count * jnp.log(squares) + 2 * candidates, jnp.inf)
    order = jnp.argmin(aic).astype(jnp.int32)
    narrow = min(_FEW_LAGS, width)
    if narrow == width:
        return test(order, limit, width)
    return lax.cond(order <= narrow, lambda: test(order, limit, narrow), lambda: test(order, limit, width))


def _lag_limit(options: Options, n: Array, n_terms: Array) -> Array:
    """Schwert's rule unless a limit is given, cut so that the longest regression keeps degrees of freedom."""
    usual = jnp.ceil(schwert(n) - _ROUNDING_SLACK).astype(jnp.int32)
    usual = jnp.minimum(usual, n // POINTS_PER_LAG) if options.small_sample else usual
    return jnp.maximum(jnp.minimum(usual if options.most is None else options.most, n // 3 - n_terms), 0)


@per_series
def _adf_regression(options: Options, y: Array) -> _Regression:
    return _Regression(*unless_failed(partial(_dickey_fuller, options), y))


@per_series
def _engle_granger_regression(options: Options, y: Array, x: Array) -> _Regression:
    def test(y: Array, x: Array) -> _Regression:
        has_slope = jnp.asarray(options.trend == "ct")
        if options.trend is None:  # A regressor that drifts stands in for time.
            has_slope = _drift(y)[1] & ~jax.vmap(_drift)(x.T)[1].any()
        residuals, status = residuals_of(options.trend or "ct", y, x, has_slope)
        result = _dickey_fuller(dataclasses.replace(options, trend="n"), residuals)
        return result._replace(has_slope=has_slope, status=jnp.where(is_ok(status), result.status, status))

    return _Regression(*unless_failed(test, y, x))


def with_normal_tails(statistic: Array, freedom: Array) -> Array:
    """Takes from a t statistic the heavy tails that it owes to its estimated variance."""
    return jnp.sign(statistic) * safe_sqrt(freedom * jnp.log1p(statistic**2 / freedom))


def surface_variables(n: Array, lags: Array, variables: int) -> list[Array]:
    n = jnp.maximum(n, FEWEST_POINTS)
    share = jnp.minimum(lags / n, MOST_LAGS_PER_POINT)
    return [FEWEST_POINTS / n, jnp.sqrt(share), jnp.full_like(n, variables**-0.5)]


@in_lockstep
def _tested(options: Options, variables: int, fit: _Regression) -> UnitRootTest:
    statistic = jnp.where(is_ok(fit.status), fit.statistic, -1)
    counts = fit.nobs + fit.lags + 1, fit.lags_tried, jnp.maximum(fit.freedom, 1)
    n, lags, freedom = (count.astype(statistic.dtype) for count in counts)

    def scored(trend: str) -> tuple[Array, Array]:
        if not options.small_sample:
            return mackinnon.normal_score(statistic, trend, variables)
        score, is_bound = mackinnon.normal_score(with_normal_tails(statistic, freedom), trend, variables)
        name = f"dickey-fuller {trend} {'chosen' if options.lags is None else 'given'}"
        return surfaces.to_limit(name, score, surface_variables(n, lags, variables)), is_bound

    if options.trend is None:
        score, is_bound = optax.tree.where(fit.has_slope, scored("ct"), scored("c"))
    else:
        score, is_bound = scored(options.trend)
    tail = jnp.where(is_ok(fit.status), ndtr(score), jnp.nan)
    return UnitRootTest(fit.statistic, tail, is_bound, fit.lags, fit.nobs, fit.status)


def adf(options: Options, y: Array) -> UnitRootTest:
    return _tested(options, 1, _adf_regression(options, y))


def engle_granger(options: Options, y: Array, x: Array) -> UnitRootTest:
    x = x.reshape(len(y), -1)
    return _tested(options, x.shape[1] + 1, _engle_granger_regression(options, y, x))
