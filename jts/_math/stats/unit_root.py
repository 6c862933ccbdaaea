"""Tests for a unit root, for stationarity, and for cointegration of a pair."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._kernels import least_squares, polynomials, windows
from jts._kernels.linalg import combine, epsilon, orthogonalize
from jts._kernels.per_series import per_series
from jts._math.estimate import count_true, first_true, is_free_of_infinities, unless_failed
from jts._math.stats import mackinnon
from jts._math.stats.moments import center
from jts._optimize.status import Status, flag, worst
from jts._record import Record, axes, record

_FEW_LAGS = 3  # Most series need no more, and their last regression is then much smaller.

# Kwiatkowski, Phillips, Schmidt and Shin (1992), table 1.
_KPSS_LEVELS = (0.10, 0.05, 0.025, 0.01)
_KPSS_CRITICAL = {"c": (0.347, 0.463, 0.574, 0.739), "ct": (0.119, 0.146, 0.176, 0.216)}


@record
class UnitRootTest(Record):
    """The result of `adf`, `kpss` or `engle_granger`.

    If `pvalue_is_bound`, the statistic lies beyond the table, and the true p-value is more extreme
    than `pvalue`. Unless `status` is `OK`, the statistic and the p-value are NaN.
    """

    statistic: Array = axes()
    pvalue: Array = axes()
    pvalue_is_bound: Array = axes()
    lags: Array = axes()
    nobs: Array = axes()
    status: Array = axes()


def trend_rows(trend: str, first: Array, like: Array) -> Array:
    """A constant and time, as far as `trend` has them; time is 1 at position `first`."""
    time = (jnp.arange(1, len(like) + 1) - first).astype(like.dtype)
    return jnp.stack([jnp.ones_like(time), time])[: 0 if trend == "n" else len(trend)]


def _rounding(y: Array) -> Array:
    """The norm of the error that comes with storing `y`."""
    return epsilon(y) * jnp.sqrt(lax.stop_gradient(jnp.where(jnp.isfinite(y), y, 0) ** 2).sum())


def residuals_of(trend: str, y: Array, x: Array) -> tuple[Array, Array]:
    """The residuals of y on the trend and the (T, m) regressors, NaN at gaps, and a status."""
    observed = jnp.isfinite(y) & jnp.isfinite(x).all(1)
    series = [jnp.where(observed, row, jnp.nan) for row in (*x.T, y)]
    shifted = jnp.stack(series if trend == "n" else [center(row).deviations for row in series])
    terms = trend_rows(trend, first_true(observed), y)
    rows = jnp.where(observed, jnp.concatenate([terms, shifted]), 0)
    noise = jnp.concatenate([jnp.zeros(len(terms), y.dtype), jnp.stack([_rounding(row) for row in series])])
    transform, root = orthogonalize(rows, noise + 32 * jnp.stack([_rounding(row) for row in rows]))
    status = worst(
        flag((jnp.diagonal(root) == 0).any(), Status.DEGENERATE),
        flag(count_true(observed) <= len(rows), Status.TOO_SHORT),
        flag(~is_free_of_infinities(y, x), Status.NON_FINITE),
    )
    return jnp.where(observed, combine(transform[-1], rows), jnp.nan), status


def _schwert(n: Any) -> Any:
    return 12 * (n / 100) ** 0.25


def _dickey_fuller(
    trend: str, lags: int | None, most: int | None, y: Array
) -> tuple[Array, Array, Array, Array]:
    """The t statistic of the lagged level, the lags, the rows used, and a status."""
    observed, noise, finite = jnp.isfinite(y), _rounding(y), ~jnp.isinf(y).any()
    y = jnp.where(observed, y, 0) if trend == "n" else center(y).deviations
    change, terms = y - windows.lagged(y, 1, 0), trend_rows(trend, first_true(observed), y)
    width = next(x for x in (lags, most, math.ceil(_schwert(len(y)))) if x is not None)
    history = polynomials.pad(change, width, 0)
    # A row with `order` lags is complete if the run of observations that ends there is long enough.
    runs = lax.scan(lambda run, seen: (seen * (run + 1),) * 2, jnp.int32(0), observed)[1]

    def regress(order: Array | int, width: int) -> tuple[least_squares.Factor, Array]:
        past = [history[-lag - len(y) : -lag] for lag in range(1, width + 1)]
        rows = jnp.stack([*terms, windows.lagged(y, 1, 0), *past, change])
        place = jnp.arange(len(rows)) - len(terms)
        unused, complete = (place > order) & (place <= width), runs >= order + 2
        floor = jnp.where((place < 0) | unused, 0, noise)
        return least_squares.factorize(jnp.where(complete, rows, 0), unused, floor), count_true(complete)

    def test(order: Array, width: int) -> tuple[Array, Array, Array, Array]:
        (r, independent), count = regress(order, width)
        freedom = count - len(terms) - 1 - order
        influence = least_squares.inverse(r[:-1, :-1])[len(terms)]
        statistic = (influence * r[:-1, -1]).sum() / r[-1, -1] * jnp.sqrt(freedom / (influence**2).sum())
        status = worst(
            flag(~independent.all(), Status.DEGENERATE),
            flag(freedom < 1, Status.TOO_SHORT),
            flag(~finite, Status.NON_FINITE),
        )
        return statistic, order, count, status

    if lags is not None:
        return test(jnp.int32(lags), lags)
    limit = jnp.minimum(_lag_limit(runs, len(terms), most, width), width)
    (r, independent), count = lax.stop_gradient(regress(limit, width))
    candidates = jnp.arange(width + 1)
    squares = jnp.where(jnp.arange(len(r)) > len(terms) + candidates[:, None], r[:, -1] ** 2, 0).sum(1)
    admissible = (candidates <= limit) & (len(terms) + candidates < first_true(~independent))
    order = jnp.argmin(jnp.where(admissible, count * jnp.log(squares) + 2 * candidates, jnp.inf)).astype(
        jnp.int32
    )
    narrow = min(_FEW_LAGS, width)
    return lax.cond(order <= narrow, lambda: test(order, narrow), lambda: test(order, width))


def _lag_limit(runs: Array, n_terms: int, most: int | None, width: int) -> Array:
    """Schwert's rule, cut so that the longest regression keeps degrees of freedom, gaps or not."""
    n, orders = count_true(runs > 0), np.arange(1, width + 1)
    wanted = jnp.ceil(_schwert(n) - 1e-5).astype(jnp.int32) if most is None else most
    supported = count_true(
        lax.map(lambda order: count_true(runs >= order + 2), orders) >= 2 * orders + n_terms - 1
    )
    return jnp.maximum(jnp.minimum(jnp.minimum(wanted, n // 3 - n_terms), supported), 0)


@per_series
def _adf_statistic(trend: str, lags: int | None, most: int | None, y: Array) -> tuple:
    return unless_failed(lambda y: _dickey_fuller(trend, lags, most, y), y)


@per_series
def _engle_granger_statistic(trend: str, lags: int | None, most: int | None, y: Array, x: Array) -> tuple:
    def test(y: Array, x: Array) -> tuple:
        residuals, status = residuals_of(trend, y, x)
        *result, later = _dickey_fuller("n", lags, most, residuals)
        return *result, jnp.where(status > 0, status, later)

    return unless_failed(test, y, x)


def adf(trend: str, lags: int | None, most: int | None, y: Array) -> UnitRootTest:
    statistic, *rest = _adf_statistic(trend, lags, most, y)
    return UnitRootTest(statistic, *mackinnon.pvalue(statistic, trend, 1), *rest)


def engle_granger(trend: str, lags: int | None, most: int | None, y: Array, x: Array) -> UnitRootTest:
    x = x.reshape(len(y), -1)
    statistic, *rest = _engle_granger_statistic(trend, lags, most, y, x)
    return UnitRootTest(statistic, *mackinnon.pvalue(statistic, trend, x.shape[1] + 1), *rest)


def kpss_statistic(trend: str, lags: Array | int | None, y: Array) -> tuple[Array, Array, Array, Array]:
    """The statistic, the lags of the long-run variance, n, and a status."""
    residuals, status = residuals_of(trend, y, jnp.zeros((len(y), 0), y.dtype))
    observed = ~jnp.isnan(residuals)
    residuals, count = jnp.where(observed, residuals, 0), count_true(observed)
    n = count.astype(y.dtype)
    order = jnp.minimum(_hobijn_lags(lax.stop_gradient(residuals), n) if lags is None else lags, count - 1)
    sums = jnp.cumsum(residuals)
    # Bartlett's weighted autocovariances equal the mean square of moving sums, at any bandwidth.
    extended = polynomials.pad(sums, len(y), len(y))
    moving = extended[len(y) :] - lax.dynamic_slice(extended, [len(y) - order - 1], [2 * len(y)])
    long_run = (moving**2).sum() / (n * (order + 1))
    return (jnp.where(observed, sums**2, 0).sum() / (n**2 * long_run), order.astype(jnp.int32), count, status)


def _hobijn_lags(residuals: Array, n: Array) -> Array:
    """The automatic bandwidth of Hobijn, Franses and Ooms (2004)."""
    lags = jnp.arange(int(len(residuals) ** (2 / 9)) + 1)
    sums = windows.lagged_products(residuals[None], len(lags) - 1)[:, 0, 0]
    sums = jnp.where(lags <= n ** (2 / 9), sums * jnp.where(lags > 0, 2, 1), 0)
    return jnp.minimum(1.1447 * (n * (lags @ sums / sums.sum()) ** 2) ** (1 / 3), n).astype(jnp.int32)


@per_series
def kpss(trend: str, lags: int | None, y: Array) -> UnitRootTest:
    statistic, *rest = unless_failed(lambda y: kpss_statistic(trend, lags, y), y)
    critical, levels = (jnp.array(x, y.dtype) for x in (_KPSS_CRITICAL[trend], _KPSS_LEVELS))
    beyond = (statistic < critical[0]) | (statistic > critical[-1])
    return UnitRootTest(statistic, jnp.interp(statistic, critical, levels), beyond, *rest)
