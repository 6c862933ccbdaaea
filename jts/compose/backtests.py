"""Evaluation of a model from rolling origins."""

import dataclasses
from typing import TYPE_CHECKING, cast

import jax
import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts._frames import checks
from jts._frames.data import labelled
from jts._frames.future import through_holidays
from jts._frames.names import Names
from jts._frames.regressors import read_regressors, refuse_wide_gaps
from jts._record import Record, axes, with_labels, without_labels
from jts._tables import axes_of
from jts._types import Field, UserData, Values
from jts.core.failures import reported_later, warn_of_failures
from jts.core.forecast import Forecast
from jts.core.model import read_for
from jts.core.protocols import Forecaster

if TYPE_CHECKING:
    import pandas as pd


class Backtest(Record):
    """Forecasts from each origin beside what happened.

    `forecast`, `std`, `df` and `quantiles` describe each forecast as the fields of a `Forecast` do.
    `origin` is the position of each window's first forecast point, counted from the end of the data.
    Scores skip missing points and failed fits; `status` shows which those were.
    """

    forecast: Field = axes("window", "step")
    std: Field = axes("window", "step")
    actual: Field = axes("window", "step")
    origin: Field = axes("window")
    status: Field = axes("window")
    df: Field = axes("window", "step")
    quantiles: Array | None = dataclasses.field(default=None, metadata={"axes": None})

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

    def coverage(self, level: float = 0.95) -> Values:
        """The share of each series' points that fell inside the interval of this `level`."""
        arrays = without_labels(self)
        forecast = Forecast(arrays.forecast, arrays.std, df=arrays.df, quantiles=arrays.quantiles)
        lower, upper = forecast.interval(level)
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

    def _average(self, values: Array) -> Values:
        xp, depth = namespace(values), len(self.batch_shape)
        scored, over = ~xp.isnan(values), (depth, depth + 1)
        counts = scored.sum(over).astype(values.dtype)
        means = xp.where(counts > 0, xp.where(scored, values, 0).sum(over) / xp.maximum(counts, 1), np.nan)[
            ()
        ]
        return labelled(means, axes_of(self)["forecast"][2:], self._labels)


class VectorBacktest(Backtest):
    """A backtest of several variables, each with its own scores."""

    forecast: Field = axes("window", "step", "variable")
    std: Field = axes("window", "step", "variable")
    actual: Field = axes("window", "step", "variable")
    df: Field = axes("window", "step", "variable")


def backtest(
    model: Forecaster,
    y: UserData,
    exog: UserData = None,
    *,
    horizon: int,
    windows: int = 1,
    step: int | None = None,
    refit: bool = True,
    parameter_uncertainty: bool = True,
    time_axis: int | None = None,
) -> Backtest:
    """Forecasts `horizon` points from each of `windows` origins, using only the data before it.

    The last window ends with the data. Regressors are taken as known in advance.

    Args:
        model: Any `Forecaster`.
        y: The data, as for `model.fit`.
        exog: Regressors over the whole of `y`.
        horizon: The points to forecast from each origin.
        windows: The number of origins.
        step: The distance between origins; by default `horizon`.
        refit: If false, fit once at the first origin and then only `update`.
        parameter_uncertainty: Whether the intervals allow for the error in the estimates.
        time_axis: Where time is, for an array of several univariate series.
    """
    horizon = checks.whole_number(horizon, "horizon", 1)
    windows = checks.whole_number(windows, "windows", 1)
    step = horizon if step is None else checks.whole_number(step, "step", 1)
    data = read_for(model, y, time_axis)
    joint = data.values.ndim > len(data.batch) + 1
    regressors, data = read_regressors(exog, data)
    origins = data.length - horizon - step * np.arange(windows)[::-1]
    if origins[0] < 1:
        raise ValueError(
            f"{windows} `windows` of `horizon` {horizon}, {step} apart, "
            f"leave nothing of the {data.length} points to fit."
        )
    layout, depth = {} if joint else {"time_axis": -1}, len(data.batch)
    planned = through_holidays(regressors.tree, data)

    def stretch(start: int, stop: int, x: Array = regressors.tree) -> tuple[Array, Array | None]:
        values = data.values[..., start:stop, :] if joint else data.values[..., start:stop]
        return values, None if exog is None else x[..., start:stop, :]

    rows, fit, plug_in = [], None, {} if parameter_uncertainty else {"parameter_uncertainty": False}
    with reported_later():
        for origin in origins.tolist():
            if refit or fit is None:
                past, known = stretch(0, origin)
                if known is not None:  # The fit would refuse too, but could not name the column.
                    refuse_wide_gaps(known, dataclasses.replace(data, values=past))
                fit = model.fit(past, known, **layout)
            else:
                fit = fit.update(*stretch(origin - step, origin), **layout)
            actual, future = stretch(origin, origin + horizon, planned)
            forecast = fit.forecast(horizon, future, **plug_in)
            xp = namespace(forecast.mean)
            status, df = xp.asarray(fit.status, np.int32), xp.broadcast_to(forecast.df, forecast.mean.shape)
            position = 0 * status + (origin - data.length)
            rows.append((forecast.mean, forecast.std, actual, position, status, df, forecast.quantiles))
    fields = jax.tree.map(lambda *windows: namespace(*windows).stack(windows, depth), *rows)
    result = (VectorBacktest if joint else Backtest)(*fields)
    warn_of_failures(result.status.max(-1), stacklevel=3)
    return with_labels(result, data.labels_for(result.batch_shape))
