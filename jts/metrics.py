"""Scores of forecasts, one for each series; lower is better.

Time is the last axis, and other axes broadcast. Points that are NaN in either argument are skipped. Each
score is differentiable, and works under `jit` and `vmap`. For tables, use `jts.backtest`.
"""

from jts._frames import checks, matching
from jts._frames.values import as_real, is_pandas
from jts._record import without_labels
from jts._types import UserData, Values
from jts.compose import scores, tables
from jts.core.forecast import Forecast

__all__ = ["crps", "interval_score", "mase", "pinball", "rmsse", "smape"]


def mase(actual: UserData, forecast: UserData, history: UserData, season_length: int = 1) -> Values:
    """The mean absolute error, over that of repeating the last season in the `history`.

    Example:
        >>> print(jts.metrics.mase([5, 7], [4, 4], history=[1, 2, 4]))
        1.3333333333333333
    """
    actual, forecast = _arrays(actual, forecast)
    return scores.average(scores.errors(actual, forecast, 1)) / _scale(history, season_length, 1)


def rmsse(actual: UserData, forecast: UserData, history: UserData, season_length: int = 1) -> Values:
    """The root mean squared error, over that of repeating the last season in the `history`."""
    actual, forecast = _arrays(actual, forecast)
    return tables.root(scores.average(scores.errors(actual, forecast, 2)) / _scale(history, season_length, 2))


def smape(actual: UserData, forecast: UserData) -> Values:
    """The mean of 200 |error| / (|actual| + |forecast|), which is zero where both are."""
    return scores.average(scores.smape(*_arrays(actual, forecast)))


def pinball(actual: UserData, quantile: UserData, probability: float) -> Values:
    """The mean loss of a forecast of the quantile with this `probability`, which the true one minimises."""
    actual, quantile = _arrays(actual, quantile)
    return scores.average(scores.pinball(actual, quantile, checks.probability(probability, "probability")))


def interval_score(actual: UserData, lower: UserData, upper: UserData, level: float = 0.95) -> Values:
    """The mean width, plus 2 / (1 - `level`) times any miss (Gneiting and Raftery 2007)."""
    actual, lower, upper = _arrays(actual, lower, upper)
    return scores.average(scores.interval_score(actual, lower, upper, checks.probability(level, "level")))


def crps(actual: UserData, forecast: Forecast) -> Values:
    """The mean continuous ranked probability score: twice the pinball loss, averaged over all probabilities.

    It is summed over the 27 quantiles that a `Forecast` tabulates, which is right to about 0.5%.
    """
    actual, _ = _arrays(actual, forecast.mean)
    return scores.average(scores.crps(actual, without_labels(forecast)))


def _scale(history: UserData, season_length: int, power: int) -> Values:
    return scores.naive_error(
        _arrays(history)[0], checks.whole_number(season_length, "season_length", 1), power
    )


def _arrays(first: UserData, *others: UserData) -> list:
    """pandas Series are matched by their index."""
    if any(matching.is_frame(x) or (is_pandas(x) and x.index.nlevels > 1) for x in (first, *others)):
        raise ValueError(
            "A metric takes arrays with time last, or one pandas Series. For a table, use `backtest`."
        )
    if is_pandas(first):
        first = first.sort_index()
        others = tuple(matching.with_rows(x, first.index, "forecast") for x in others)
    return [as_real(x, "actual" if x is first else "forecast") for x in (first, *others)]
