"""Lets a model forecast what is left of a series once a known part is taken out."""

import dataclasses
from typing import Any, Self

import numpy as np
from jax import Array

from jts._execution.execute import Operand, namespace, run
from jts._stats import decomposition
from jts.compose.wrapper import (
    NewData,
    Request,
    Wrapper,
    WrapperFit,
    count_columns,
    status_of,
)
from jts.core.forecast import Forecast
from jts.core.model import season_of
from jts.core.protocols import Forecaster


def _shifted(forecast: Forecast, shift: Array) -> Forecast:
    quantiles = None if forecast.quantiles is None else forecast.quantiles + shift[..., None]
    return dataclasses.replace(forecast, mean=forecast.mean + shift, quantiles=quantiles)


class LessRegressionFit(WrapperFit):
    inner: Any
    coefficients: Array

    @property
    def _status(self) -> Array:
        return status_of(self.inner)

    def _forecast(self, request: Request) -> Forecast:
        return _shifted(
            request._replace(exog=None).forecast(self.inner), _effect(request.exog, self.coefficients)
        )

    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        draws = request._replace(exog=None).simulate(self.inner, key, paths)
        return draws + _effect(request.exog, self.coefficients)[..., None, :]

    def _update(self, new: NewData) -> Self:
        rest = NewData(new.y - _effect(new.exog, self.coefficients), None, new.lengths)
        return dataclasses.replace(self, inner=rest.update(self.inner))


class LessRegression(Wrapper[LessRegressionFit]):
    """Gives regressors to a `model` that takes none, with the coefficients that the `regression` finds."""

    model: Forecaster
    regression: Any

    def _fit(self, y: Array, exog: Array | None) -> LessRegressionFit:
        coefficients = namespace(y).nan_to_num(self.regression.fit(y, exog, time_axis=-1).params.exog)
        inner = self.model.fit(y - _effect(exog, coefficients), time_axis=-1)
        return LessRegressionFit(self, count_columns(exog), inner, coefficients)


def _effect(exog: Array | None, coefficients: Array) -> Array:
    assert exog is not None
    xp = namespace(exog, coefficients)
    exog = xp.broadcast_to(exog, coefficients.shape[:-1] + exog.shape[-2:]).astype(coefficients.dtype)
    effect = (xp.nan_to_num(exog) * coefficients[..., None, :]).sum(-1)
    return xp.where(xp.isnan(exog).any(-1), np.nan, effect)


class LessSeasonsFit(WrapperFit):
    inner: Any
    cycles: tuple[Array, ...]  # For each period, the pattern of the coming points.

    @property
    def _status(self) -> Array:
        return status_of(self.inner)

    def _pattern(self, times: Array | np.ndarray) -> Array:
        """At these numbers of steps after the next point, which may differ by series."""
        xp = namespace(*self.cycles)
        times = np.broadcast_to(times, self.batch_shape + times.shape[-1:])
        return xp.stack(
            [xp.take_along_axis(cycle, times % cycle.shape[-1], -1) for cycle in self.cycles]
        ).sum(0)

    def _forecast(self, request: Request) -> Forecast:
        return _shifted(request.forecast(self.inner), self._pattern(np.arange(request.steps)))

    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        return (
            request.simulate(self.inner, key, paths) + self._pattern(np.arange(request.steps))[..., None, :]
        )

    def _update(self, new: NewData) -> Self:
        length = new.y.shape[-1]
        counts = np.broadcast_to(length if new.lengths is None else new.lengths, self.batch_shape)[..., None]
        inner = new._replace(y=new.y - self._pattern(np.arange(length) + counts - length)).update(self.inner)
        cycles = (
            namespace(x).take_along_axis(x, (np.arange(x.shape[-1]) + counts) % x.shape[-1], -1)
            for x in self.cycles
        )
        return dataclasses.replace(self, inner=inner, cycles=tuple(cycles))


class LessSeasons(Wrapper[LessSeasonsFit]):
    """Takes out each of the `periods` but the model's own, and continues it with its last cycle."""

    model: Forecaster
    periods: tuple[int, ...]

    def _fit(self, y: Array, exog: Array | None) -> LessSeasonsFit:
        xp, series = namespace(y), Operand(y, y.shape[:-1], timed=True)
        seasons = run(decomposition.decompose, (self.periods, True), series, timed_results=True).seasons
        parts = {period: xp.nan_to_num(seasons[..., at]) for at, period in enumerate(self.periods)}
        parts.pop(season_of(self.model), None)
        # With under two cycles, a season would only copy the noise.
        parts = {
            period: part * (xp.isfinite(y).sum(-1, keepdims=True) >= 2 * period)
            for period, part in parts.items()
        }
        inner = self.model.fit(y - sum(parts.values()), exog, time_axis=-1)
        return LessSeasonsFit(
            self, count_columns(exog), inner, tuple(x[..., -period:] for period, x in parts.items())
        )
