"""Descriptive statistics and tests, for one series or a panel. NaN is missing throughout."""

from collections.abc import Callable, Sequence

import numpy as np

from jts._execution.execute import Operand, run
from jts._frames import checks
from jts._frames.data import Data, is_ragged, read_series, read_system
from jts._frames.regressors import read_regressors
from jts._frames.values import as_real, is_pandas
from jts._record import with_labels
from jts._stats import correlation, decomposition, mackinnon, moments, normality, portmanteau, unit_root
from jts._stats import kpss as kpss_test
from jts._stats.correlation import Correlogram, VectorYuleWalker, YuleWalker
from jts._stats.decomposition import Decomposition
from jts._stats.distributions import TestResult
from jts._stats.gap_checks import may_be_broken, may_hold_nan
from jts._stats.pairs import over_pairs
from jts._stats.unit_root import UnitRootTest
from jts._types import UserData, Values
from jts.core.failures import warn_of_failures
from jts.core.forecast import normal_quantile
from jts.models.var.johansen import JohansenTest
from jts.models.var.rank import johansen

__all__ = [
    "Correlogram",
    "Decomposition",
    "JohansenTest",
    "TestResult",
    "UnitRootTest",
    "VectorYuleWalker",
    "YuleWalker",
    "acf",
    "adf",
    "autocovariance",
    "correlogram",
    "cross_correlation",
    "cross_correlation_band",
    "decompose",
    "engle_granger",
    "engle_granger_pairs",
    "jarque_bera",
    "johansen",
    "kpss",
    "kurtosis",
    "ljung_box",
    "pacf",
    "skewness",
    "yule_walker",
    "zscore",
]


_MOST_UNKNOWNS = 1500  # The cost of a regression grows with the cube of its unknowns.
_MOST_PARTIAL_LAGS = 100_000  # The cost of Levinson's recursion grows with the square of the lags.


def zscore(y: UserData, *, ddof: int = 0, time_axis: int | None = None) -> Values:
    """Each series less its mean, over its standard deviation with divisor n - `ddof`."""
    data, ddof = read_series(y, time_axis), checks.whole_number(ddof, "ddof")
    return data.like_input(run(moments.zscore, (ddof,), data.operand, timed_results=True))


def skewness(y: UserData, *, time_axis: int | None = None) -> Values:
    """The mean cubed z-score."""
    data = read_series(y, time_axis)
    return data.per_series(run(moments.standardized_moment, (3, 0.0), data.operand))


def kurtosis(y: UserData, *, excess: bool = True, time_axis: int | None = None) -> Values:
    """The mean fourth power of the z-score, less the normal distribution's 3 if `excess`."""
    data = read_series(y, time_axis)
    return data.per_series(run(moments.standardized_moment, (4, 3.0 * excess), data.operand))


def acf(y: UserData, lags: int, *, time_axis: int | None = None) -> Values:
    """Autocorrelations at lags 0 to `lags`, with sums divided by n and scaled up for the pairs in gaps.

    Example:
        >>> jts.stats.acf([1, 3, 2, -1, -2, 0, 2, 3], 2).round(3)
        array([ 1.   ,  0.417, -0.417])
    """
    return _by_lag(correlation.acf, read_series(y, time_axis, calendar=True), lags)


def pacf(y: UserData, lags: int, *, time_axis: int | None = None) -> Values:
    """Partial autocorrelations at lags 0 to `lags`, from `acf` by the Yule-Walker equations."""
    checks.whole_number(lags, "lags", maximum=_MOST_PARTIAL_LAGS)
    return _by_lag(correlation.pacf, read_series(y, time_axis, calendar=True), lags)


def correlogram(y: UserData, lags: int, *, level: float = 0.95, time_axis: int | None = None) -> Correlogram:
    """`acf` and `pacf` with their confidence bands."""
    checks.whole_number(lags, "lags", maximum=_MOST_PARTIAL_LAGS)
    data = read_series(y, time_axis, calendar=True)
    quantile = Operand(as_real(normal_quantile(level), "level"))
    return with_labels(
        run(correlation.correlogram, _lag_options(lags, data), data.operand, quantile), data.labels
    )


def autocovariance(y: UserData, lags: int) -> Values:
    """(..., T, k) -> (..., lags + 1, k, k), where [h, i, j] pairs y[t + h, i] with y[t, j]."""
    return _by_lag(correlation.autocovariance, read_system(y, calendar=True), lags, ("variable", "other"))


def cross_correlation(y: UserData, lags: int) -> Values:
    """`autocovariance` over the variables' standard deviations."""
    return _by_lag(correlation.cross_correlation, read_system(y, calendar=True), lags, ("variable", "other"))


def cross_correlation_band(y: UserData, lags: int, *, level: float = 0.95) -> Values:
    """The half-widths of the band that holds `cross_correlation` of independent white noises."""
    data, quantile = read_system(y, calendar=True), Operand(as_real(normal_quantile(level), "level"))
    bands = run(correlation.cross_correlation_band, _lag_options(lags, data), data.operand, quantile)
    return data.per_series(bands, ("lag", "variable", "other"))


def yule_walker(y: UserData, order: int, *, time_axis: int | None = None) -> YuleWalker | VectorYuleWalker:
    """Method-of-moments estimates of an AR model, or of a VAR for (..., T, k) data.

    With `time_axis`, the data is a panel of separate series.
    """
    panel = time_axis is not None or is_ragged(y, 1)
    joint = not panel and (is_ragged(y, 2) or np.ndim(y) > 1)
    data = read_system(y, calendar=True) if joint else read_series(y, time_axis, calendar=True)
    order = checks.whole_number(order, "order", maximum=_MOST_PARTIAL_LAGS)
    unknowns = data.values.shape[-1] * order if joint else 0
    if unknowns > min(data.length, _MOST_UNKNOWNS):
        raise ValueError(
            f"A VAR of this `order` has {unknowns:,} coefficients an equation; the limit is the length of "
            f"the series or {_MOST_UNKNOWNS:,}. For separate series, pass `time_axis`."
        )
    function = correlation.vector_yule_walker if joint else correlation.yule_walker
    return with_labels(run(function, _lag_options(order, data, "order"), data.operand), data.labels)


def decompose(
    y: UserData, season_length: int | Sequence[int], *, robust: bool = True, time_axis: int | None = None
) -> Decomposition:
    """Splits each series into a trend, slowly changing seasons and a remainder, which add up to it.

    Args:
        y: One series or many, of at least two of the longest cycles. The results have time last.
        season_length: A period, or several, such as (24, 168).
        robust: Whether outliers get little weight, and so stay in the remainder.
        time_axis: Where time is, for an array of several series.
    """
    periods = checks.periods(season_length, 2)
    data = read_series(y, time_axis, calendar=True, season=periods[0])
    if data.length < 2 * periods[-1]:
        raise ValueError(f"`y` has {data.length} points, under two cycles of `season_length` {periods[-1]}.")
    found = run(decomposition.decompose, (periods, bool(robust)), data.operand, timed_results=True)
    return with_labels(found, data.labels or data.names)


def jarque_bera(y: UserData, *, small_sample: bool = True, time_axis: int | None = None) -> TestResult:
    """Tests normality by the skewness and the kurtosis.

    The p-value is the chi-square's, except that with `small_sample` it is simulated below 30 points.
    """
    data = read_series(y, time_axis)
    return with_labels(run(normality.jarque_bera, (bool(small_sample),), data.operand), data.labels)


def ljung_box(
    y: UserData, lags: int, *, fitted: int = 0, small_sample: bool = True, time_axis: int | None = None
) -> TestResult:
    """Tests that the first `lags` autocorrelations are zero, with `fitted` fewer degrees of freedom.

    Each lag is weighed by its observed pairs. The p-value is the chi-square's, except that `small_sample`
    widens that distribution if there are gaps, or if the lags exceed 22% of the series.
    """
    data, fitted = read_series(y, time_axis, calendar=True), checks.whole_number(fitted, "fitted")
    lags = checks.lags_within(lags, data.length, minimum=fitted + 1)
    static = lags, bool(small_sample), may_be_broken(data)
    result = run(portmanteau.ljung_box, static, data.operand, Operand(np.int32(fitted)))
    return with_labels(result, data.labels)


def adf(
    y: UserData,
    trend: str | None = None,
    lags: int | None = None,
    *,
    max_lags: int | None = None,
    small_sample: bool = True,
    time_axis: int | None = None,
) -> UnitRootTest:
    """The augmented Dickey-Fuller test of a unit root. Gaps are closed up.

    Args:
        y: One series or many.
        trend: "n", "c" or "ct". By default "ct" for a series that clearly drifts, and else "c".
        lags: The number of lagged differences; by default AIC chooses it for each series.
        max_lags: The most that AIC may choose; by default 12 (n / 100)^(1/4), up to n / 8. Never over n / 3.
        small_sample: Whether the p-value allows for the length and the lags. If not, it is MacKinnon's
            asymptotic one, the default `trend` is "c", and the default `max_lags` may exceed n / 8.
        time_axis: Where time is, for an array of several series.
    """
    data = read_series(y, time_axis, calendar=True)
    options = _unit_root_options(trend, lags, max_lags, small_sample, data)
    return _reported(run(unit_root.adf, options, data.operand, slow=True), data)


def kpss(
    y: UserData,
    trend: str = "c",
    lags: int | None = None,
    *,
    small_sample: bool = True,
    time_axis: int | None = None,
) -> UnitRootTest:
    """The KPSS test of stationarity around a level, "c", or a line, "ct".

    `lags` is the bandwidth of the long-run variance; by default Hobijn's rule chooses it. `small_sample`
    keeps that choice under n / 8, and allows in the p-value for the length, the bandwidth and, unless
    `lags` is given, the autocorrelation that it misses. P-values span 0.01 to 0.1; beyond that
    `pvalue_is_bound` is set.
    """
    data = read_series(y, time_axis, calendar=True)
    trend = checks.one_of(trend, "trend", ("c", "ct"))
    lags = None if lags is None else checks.lags_within(lags, data.length)
    options = trend, lags, bool(small_sample), may_be_broken(data)
    return _reported(run(kpss_test.kpss, options, data.operand), data)


def engle_granger(
    y: UserData,
    x: UserData,
    trend: str | None = None,
    lags: int | None = None,
    *,
    max_lags: int | None = None,
    small_sample: bool = True,
    time_axis: int | None = None,
) -> UnitRootTest:
    """Tests that `y` and `x` are not cointegrated, by `adf` on the residuals of y on x.

    `x` is laid out like `y`, and their batch axes broadcast. For a single series `y` it may instead be
    (T, m), for up to five regressors. The other arguments are those of `adf`, except that the default
    `trend` is "ct" only if `y` clearly drifts and no regressor does.
    """
    data = read_series(y, time_axis, calendar=True)
    if is_pandas(x) and is_pandas(y) and x.ndim == y.ndim == 2 and x.index.nlevels == 1:
        other, data = read_regressors(x.unstack(), data, name="x")
    elif is_pandas(x) or (time_axis is None and not data.batch):
        other, data = read_regressors(x, data, name="x")
    else:
        other = read_series(x, time_axis if isinstance(x, list) or np.ndim(x) > 1 else None, name="x").operand
        other = other._replace(tree=other.tree[..., None])
    if other.tree.shape[-2] != data.length or not 0 < other.tree.shape[-1] < mackinnon.MOST_VARIABLES:
        raise ValueError(
            f"`x` must have the {data.length} points of `y`, and 1 to 5 variables; "
            f"got {other.tree.shape[-2:]}."
        )
    options = _unit_root_options(trend, lags, max_lags, small_sample, data, other.tree)
    return _reported(run(unit_root.engle_granger, options, data.operand, other, slow=True), data)


def engle_granger_pairs(
    panel: UserData,
    trend: str | None = None,
    lags: int | None = None,
    *,
    max_lags: int | None = None,
    small_sample: bool = True,
    time_axis: int | None = None,
) -> UnitRootTest:
    """`engle_granger` of series i on series j for every i < j, in the order of `numpy.triu_indices`.

    Memory beyond the results does not grow with the number of pairs.
    """
    data = read_series(panel, time_axis, name="panel", calendar=True)
    options = _unit_root_options(trend, lags, max_lags, small_sample, data)
    result, pairs = over_pairs(unit_root.engle_granger, options, data)
    return _reported(result, pairs)


def _lag_options(lags: int, data: Data, name: str = "lags") -> tuple[int, bool]:
    """The checked lags, and whether there may be gaps."""
    # The variables of a system that start or end apart have gaps in their pairs too.
    is_system = data.values.ndim > len(data.batch) + 1
    may_have_gaps = may_hold_nan(data.values) if is_system else may_be_broken(data)
    return checks.lags_within(lags, data.length, name), may_have_gaps


def _by_lag(function: Callable, data: Data, lags: int, axes: tuple[str, ...] = ()) -> Values:
    return data.per_series(run(function, _lag_options(lags, data), data.operand), ("lag", *axes))


def _unit_root_options(
    trend: str | None,
    lags: int | None,
    max_lags: int | None,
    small_sample: bool,
    data: Data,
    *others: Values,
) -> tuple:
    if trend is not None or not small_sample:
        trend = checks.one_of("c" if trend is None else trend, "trend", ("n", "c", "ct"))
    if lags is not None and 2 * checks.whole_number(lags, "lags", maximum=_MOST_UNKNOWNS) + 3 > data.length:
        raise ValueError(f"{lags} `lags` leave no degrees of freedom in {data.length} points; use fewer.")
    if max_lags is not None:
        max_lags = min(checks.whole_number(max_lags, "max_lags"), data.length // 3)
        checks.whole_number(max_lags, "max_lags", maximum=_MOST_UNKNOWNS)
    may_have_gaps = may_be_broken(data) or may_hold_nan(*others)
    return (unit_root.Options(trend, lags, max_lags, bool(small_sample), may_have_gaps),)


def _reported(result: UnitRootTest, data: Data) -> UnitRootTest:
    warn_of_failures(result.status, stacklevel=4)
    return with_labels(result, data.labels if result.batch_shape == data.batch else None)
