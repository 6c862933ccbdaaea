"""The results of backtests, and their scores."""

import dataclasses
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts._extras import require
from jts._frames import checks
from jts._frames.data import labelled
from jts._frames.names import Names
from jts._record import Record, axes, labels_of, with_labels, without_labels
from jts._tables import axes_of
from jts._types import Field, Values
from jts.compose import scores
from jts.core.forecast import Forecast

if TYPE_CHECKING:
    import pandas as pd

_SCORES = "mae", "rmse", "mase", "rmsse", "smape", "crps"


class Backtest(Record):
    """Forecasts from each origin beside what happened.

    `forecast`, `std`, `df` and `quantiles` describe each forecast as the fields of a `Forecast` do.
    `origin` is the position of each window's first forecast point, counted from the end of the data.
    `absolute_scale` and `squared_scale` are the naive forecast's mean errors before each origin.
    Scores skip missing points and failed fits; `status` shows which those were.
    """

    forecast: Field = axes("window", "step")
    std: Field = axes("window", "step")
    actual: Field = axes("window", "step")
    origin: Field = axes("window")
    status: Field = axes("window")
    df: Field = axes("window", "step")
    quantiles: Array | None = dataclasses.field(default=None, metadata={"axes": None})
    absolute_scale: Array | None = dataclasses.field(default=None, metadata={"axes": None})
    squared_scale: Array | None = dataclasses.field(default=None, metadata={"axes": None})

    @property
    def errors(self) -> Values:
        """What happened, less the forecast."""
        return cast(Values, self.actual - self.forecast)

    @property
    def mae(self) -> Values:
        """The mean absolute error of each series."""
        return self._average(abs(without_labels(self).errors))

    @property
    def rmse(self) -> Values:
        """The root mean squared error of each series."""
        return cast(Values, self._average(without_labels(self).errors ** 2) ** 0.5)

    @property
    def mase(self) -> Values:
        """The mean absolute error, over that of repeating the last season in the data before each origin."""
        return self._average(self._scaled(abs(without_labels(self).errors), self.absolute_scale))

    @property
    def rmsse(self) -> Values:
        """The same for the root mean squared error."""
        return cast(
            Values, self._average(self._scaled(without_labels(self).errors ** 2, self.squared_scale)) ** 0.5
        )

    @property
    def smape(self) -> Values:
        """The mean of 200 |error| / (|actual| + |forecast|)."""
        arrays = without_labels(self)
        return self._average(scores.smape(arrays.actual, arrays.forecast))

    @property
    def crps(self) -> Values:
        """The mean continuous ranked probability score, as in `jts.metrics.crps`."""
        return self._average(scores.crps(without_labels(self).actual, self._distribution))

    def pinball(self, probability: float) -> Values:
        """The mean loss of the quantile with this `probability`."""
        quantile = self._distribution.quantile(probability)
        return self._average(scores.pinball(without_labels(self).actual, quantile, probability))

    def interval_score(self, level: float = 0.95) -> Values:
        """The mean width of the interval, plus 2 / (1 - `level`) times any miss."""
        lower, upper = self._distribution.interval(level)
        return self._average(scores.interval_score(without_labels(self).actual, lower, upper, level))

    def coverage(self, level: float = 0.95) -> Values:
        """The share of each series' points that fell inside the interval of this `level`."""
        arrays, (lower, upper) = without_labels(self), self._distribution.interval(level)
        inside = (lower <= arrays.actual) & (arrays.actual <= upper)
        return self._average(inside.astype(lower.dtype) + 0 * (arrays.errors + arrays.std))  # NaN stays NaN.

    def to_frame(self) -> "pd.DataFrame":
        """A row for each forecast, with its error and, for pandas data, its time."""
        frame, arrays = super().to_frame().drop(columns="df"), without_labels(self)
        frame["error"] = frame["actual"] - frame["forecast"]
        if not isinstance(self._labels, Names | None):
            depth = len(self.batch_shape)
            origins = arrays.origin[(0,) * depth]
            offsets = (origins[:, None] + np.arange(1, arrays.forecast.shape[depth + 1] + 1)).ravel()
            stamps = self._labels.stamps_at(offsets)
            frame.insert(0, "time", stamps.repeat(len(frame) // len(stamps)))
        return frame

    @property
    def _distribution(self) -> Forecast:
        arrays = without_labels(self)
        return Forecast(arrays.forecast, arrays.std, df=arrays.df, quantiles=arrays.quantiles)

    def _scaled(self, losses: Array, scale: Array | None) -> Array:
        if scale is None:
            raise ValueError("This backtest was saved without the naive forecast's errors; run it again.")
        return losses / namespace(scale).expand_dims(scale, len(self.batch_shape) + 1)

    def _average(self, values: Array) -> Values:
        depth = len(self.batch_shape)
        return labelled(
            scores.average(values, (depth, depth + 1)), axes_of(self)["forecast"][2:], self._labels
        )


class VectorBacktest(Backtest):
    """A backtest of several variables, each with its own scores."""

    forecast: Field = axes("window", "step", "variable")
    std: Field = axes("window", "step", "variable")
    actual: Field = axes("window", "step", "variable")
    df: Field = axes("window", "step", "variable")


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """The `backtests` of several models by name, scored on the same points.

    A point counts only if every model forecast it, so none gains by failing on the hard ones. `missing` has
    the share of the known points for which each gave no forecast.
    """

    backtests: dict[str, Backtest]
    missing: dict[str, Array]

    def __getitem__(self, name: str) -> Backtest:
        return self.backtests[name]

    def best(self, score: str = "mase") -> Values:
        """For each series, the name of the model with the lowest score; None if no point was scored."""
        table = np.stack(
            [self._scores(x, checks.one_of(score, "score", _SCORES)) for x in self.backtests.values()]
        )
        winners = np.where(np.isnan(table).all(0), -1, np.nan_to_num(table, nan=np.inf).argmin(0))
        first = next(iter(self.backtests.values()))
        names: Any = np.array([*self.backtests, None], object)[winners]
        return labelled(names, axes_of(first)["forecast"][2:], labels_of(first))

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each model, with the mean of each score over the series."""
        rows = {}
        for name, result in self.backtests.items():
            columns = {score: self._scores(result, score) for score in _SCORES}
            columns |= {"interval_score": result.interval_score(level), "coverage": result.coverage(level)}
            rows[name] = {k: np.nanmean(np.asarray(x)) for k, x in columns.items()} | {
                "missing": self.missing[name]
            }
        return require("pandas", "pandas").DataFrame.from_dict(rows, "index", float).rename_axis("model")

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self.backtests)})"

    @staticmethod
    def _scores(result: Backtest, score: str) -> Any:
        return np.asarray(getattr(without_labels(result), score))


def compared(backtests: dict[str, Backtest]) -> Comparison:
    """Takes out of every backtest the points that any of them has no forecast for."""
    arrays = {name: without_labels(result) for name, result in backtests.items()}
    xp, actual = namespace(*(x.forecast for x in arrays.values())), next(iter(arrays.values())).actual
    lacking = {name: ~xp.isfinite(x.forecast + x.std) & ~xp.isnan(actual) for name, x in arrays.items()}
    common = xp.where(xp.stack(list(lacking.values())).any(0), np.nan, actual)
    return Comparison(
        {
            k: with_labels(dataclasses.replace(x, actual=common), labels_of(backtests[k]))
            for k, x in arrays.items()
        },
        {name: x.sum() / xp.maximum((~xp.isnan(actual)).sum(), 1) for name, x in lacking.items()},
    )
