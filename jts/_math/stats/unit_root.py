"""Dickey-Fuller tests: for a unit root, and for the cointegration of a pair."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels import least_squares, recurrences, shifts
from jts._kernels.masks import count_true, first_true
from jts._math.estimate import unless_failed
from jts._math.stats import mackinnon
from jts._math.stats.detrending import residuals_of, rounding_norm, trend_rows
from jts._math.stats.moments import center
from jts._optimize.status import Status, flag, is_ok, worst
from jts._record import Record, axes, record

_FEW_LAGS = 3  # Most series need no more, and their last regression is then much smaller.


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


def schwert(n: Any) -> Any:
    """Schwert's rule for the most lags worth trying on n points."""
    return 12 * (n / 100) ** 0.25


def _dickey_fuller(
    trend: str, lags: int | None, most: int | None, y: Array
) -> tuple[Array, Array, Array, Array]:
    """The t statistic of the lagged level, the lags, the rows used, and a status."""
    observed, noise, finite = jnp.isfinite(y), rounding_norm(y), ~jnp.isinf(y).any()
    y = jnp.where(observed, y, 0) if trend == "n" else center(y).deviations
    change, terms = y - shifts.lagged(y, 1, 0), trend_rows(trend, first_true(observed), y)
    width = next(x for x in (lags, most, math.ceil(schwert(len(y)))) if x is not None)
    history = shifts.pad(change, width, 0)
    # A row with `order` lags is complete if the run of observations that ends there is long enough.
    runs = recurrences.run_lengths(observed)

    def regress(order: Array | int, width: int) -> tuple[least_squares.Factor, Array]:
        past = [history[-lag - len(y) : -lag] for lag in range(1, width + 1)]
        rows = jnp.stack([*terms, shifts.lagged(y, 1, 0), *past, change])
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
    aic = jnp.where(admissible, count * jnp.log(squares) + 2 * candidates, jnp.inf)
    order = jnp.argmin(aic).astype(jnp.int32)
    narrow = min(_FEW_LAGS, width)
    return lax.cond(order <= narrow, lambda: test(order, narrow), lambda: test(order, width))


def _lag_limit(runs: Array, n_terms: int, most: int | None, width: int) -> Array:
    """Schwert's rule, cut so that the longest regression keeps degrees of freedom, gaps or not."""
    n, orders = count_true(runs > 0), np.arange(1, width + 1)
    wanted = jnp.ceil(schwert(n) - 1e-5).astype(jnp.int32) if most is None else most
    rows = lax.map(lambda order: count_true(runs >= order + 2), orders)
    supported = count_true(rows >= 2 * orders + n_terms - 1)
    return jnp.maximum(jnp.minimum(jnp.minimum(wanted, n // 3 - n_terms), supported), 0)


@per_series
def _adf_statistic(trend: str, lags: int | None, most: int | None, y: Array) -> tuple:
    return unless_failed(lambda y: _dickey_fuller(trend, lags, most, y), y)


@per_series
def _engle_granger_statistic(trend: str, lags: int | None, most: int | None, y: Array, x: Array) -> tuple:
    def test(y: Array, x: Array) -> tuple:
        residuals, status = residuals_of(trend, y, x)
        *result, later = _dickey_fuller("n", lags, most, residuals)
        return *result, jnp.where(is_ok(status), later, status)

    return unless_failed(test, y, x)


def adf(trend: str, lags: int | None, most: int | None, y: Array) -> UnitRootTest:
    statistic, *rest = _adf_statistic(trend, lags, most, y)
    return UnitRootTest(statistic, *mackinnon.pvalue(statistic, trend, 1), *rest)


def engle_granger(trend: str, lags: int | None, most: int | None, y: Array, x: Array) -> UnitRootTest:
    x = x.reshape(len(y), -1)
    statistic, *rest = _engle_granger_statistic(trend, lags, most, y, x)
    return UnitRootTest(statistic, *mackinnon.pvalue(statistic, trend, x.shape[1] + 1), *rest)
