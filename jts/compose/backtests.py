"""Evaluation of a model from rolling origins."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Required, TypedDict, Unpack, overload

import jax
import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts._frames import checks
from jts._frames.data import Data
from jts._frames.future import through_holidays
from jts._frames.regressors import read_regressors, refuse_wide_gaps
from jts._record import with_labels
from jts._types import UserData
from jts.compose import scores
from jts.compose.backtest_results import Backtest, Comparison, VectorBacktest, compared
from jts.compose.wrapper import Request, status_of
from jts.core.failures import reported_later, warn_of_failures
from jts.core.model import read_for, season_of
from jts.core.protocols import Forecaster


class _Options(TypedDict, total=False):
    horizon: Required[int]
    windows: int
    step: int | None
    refit: bool
    parameter_uncertainty: bool
    season_length: int | None
    time_axis: int | None


type Models = Sequence[Forecaster] | Mapping[str, Forecaster]


@overload
def backtest(
    model: Forecaster, y: UserData, exog: UserData = None, **options: Unpack[_Options]
) -> Backtest: ...
@overload
def backtest(
    model: Models, y: UserData, exog: UserData = None, **options: Unpack[_Options]
) -> Comparison: ...
def backtest(
    model: Forecaster | Models,
    y: UserData,
    exog: UserData = None,
    *,
    horizon: int,
    windows: int = 1,
    step: int | None = None,
    refit: bool = True,
    parameter_uncertainty: bool = True,
    season_length: int | None = None,
    time_axis: int | None = None,
) -> Backtest | Comparison:
    """Forecasts `horizon` points from each of `windows` origins, using only the data before it.

    The last window ends with the data. Regressors are taken as known in advance.

    Args:
        model: Any `Forecaster`; or a list or dict of them, which gives a `Comparison`.
        y: The data, as for `model.fit`.
        exog: Regressors over the whole of `y`.
        horizon: The points to forecast from each origin.
        windows: The number of origins.
        step: The distance between origins; by default `horizon`.
        refit: If false, fit once at the first origin and then only `update`.
        parameter_uncertainty: Whether the intervals allow for the error in the estimates.
        season_length: That of the naive forecast behind `mase` and `rmsse`; by default the longest model's.
        time_axis: Where time is, for an array of several univariate series.
    """
    horizon = checks.whole_number(horizon, "horizon", 1)
    windows = checks.whole_number(windows, "windows", 1)
    step = horizon if step is None else checks.whole_number(step, "step", 1)
    models = _by_name(model)
    leader = max(models.values(), key=season_of)
    period = checks.whole_number(
        season_of(leader) if season_length is None else season_length, "season_length", 1
    )
    data = read_for(leader, y, time_axis)
    regressors, data = read_regressors(exog, data)
    origins = data.length - horizon - step * np.arange(windows)[::-1]
    if origins[0] < 1:
        raise ValueError(
            f"{windows} `windows` of `horizon` {horizon}, {step} apart, "
            f"leave nothing of the {data.length} points to fit."
        )
    plan = _Plan(origins.tolist(), horizon, refit, parameter_uncertainty, period)
    results = {}
    for name, each in models.items():
        result = _through_origins(each, data, None if exog is None else regressors.tree, plan)
        warn_of_failures(result.status.max(-1), stacklevel=3)
        results[name] = with_labels(result, data.labels_for(result.batch_shape))
    return compared(results) if isinstance(model, Sequence | Mapping) else results[str(model)]


def _by_name(model: Forecaster | Models) -> dict[str, Forecaster]:
    listed = model if isinstance(model, Sequence | Mapping) else [model]
    named = dict(listed) if isinstance(listed, Mapping) else {str(each): each for each in listed}
    if not named or len(named) < len(listed):
        raise ValueError("`model` must list one or more models that print differently; name them in a dict.")
    if len({getattr(each, "multivariate", False) for each in named.values()}) > 1:
        raise ValueError("`model` must not mix models of one variable with those of several.")
    return named


class _Plan(NamedTuple):
    origins: list[int]
    horizon: int
    refit: bool
    uncertain: bool
    period: int


def _through_origins(model: Forecaster, data: Data, exog: Array | None, plan: _Plan) -> Backtest:
    joint = data.values.ndim > len(data.batch) + 1
    layout, depth = {} if joint else {"time_axis": -1}, len(data.batch)
    planned = None if exog is None else through_holidays(exog, data)

    def stretch(start: int, stop: int, x: Array | None = exog) -> tuple[Array, Array | None]:
        values = data.values[..., start:stop, :] if joint else data.values[..., start:stop]
        return values, None if x is None else x[..., start:stop, :]

    rows, fit = [], None
    with reported_later():
        for before, origin in zip([0, *plan.origins], plan.origins):
            past, known = stretch(0, origin)
            if plan.refit or fit is None:
                if known is not None:  # The fit would refuse too, but could not name the column.
                    refuse_wide_gaps(known, dataclasses.replace(data, values=past))
                fit = model.fit(past, known, **layout)
            else:
                fit = fit.update(*stretch(before, origin), **layout)
            actual, future = stretch(origin, origin + plan.horizon, planned)
            forecast, status = Request(plan.horizon, future, plan.uncertain).forecast(fit), status_of(fit)
            xp = namespace(forecast.mean)
            df, position = (
                xp.broadcast_to(forecast.df, forecast.mean.shape),
                0 * status + (origin - data.length),
            )
            scales = [
                scores.naive_error(xp.moveaxis(past, depth, -1), plan.period, power) for power in (1, 2)
            ]
            rows.append(
                (forecast.mean, forecast.std, actual, position, status, df, forecast.quantiles, *scales)
            )
    fields = jax.tree.map(lambda *windows: namespace(*windows).stack(windows, depth), *rows)
    return (VectorBacktest if joint else Backtest)(*fields)
