"""Forecasts each phase of a cycle, such as each hour of the day, as a series of its own."""

import dataclasses
from typing import Any, Self

import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts.compose.wrapper import NewData, Request, Wrapper, WrapperFit, delayed, status_of, where_series
from jts.core.forecast import Forecast, from_quantiles, quantiles_of
from jts.core.protocols import Forecaster


class ByPhaseFit(WrapperFit):
    inner: Any  # Its last batch axis is the phase.
    _next_phase: Array

    @property
    def _status(self) -> Array:
        """A phase that failed has no forecasts, which an `Ensemble` makes up for step by step."""
        return status_of(self.inner).min(-1)

    def _cycles(self, request: Request) -> Request:
        return request._replace(steps=-(-request.steps // self.model.period))

    def _in_time(self, values: Array, steps: int) -> Array:
        """(*batch, phases, cycles, n) -> (*batch, steps, n)."""
        xp, (*batch, period, cycles, n) = namespace(values, self._next_phase), values.shape
        ahead = np.broadcast_to(np.arange(steps), (*batch, steps))
        places = (self._next_phase[..., None] + ahead) % period * cycles + ahead // period
        return xp.take_along_axis(values.reshape(*batch, period * cycles, n), places[..., None], -2)

    def _forecast(self, request: Request) -> Forecast:
        inner = self._cycles(request).forecast(self.inner)
        mean, std = (self._in_time(x[..., None], request.steps)[..., 0] for x in (inner.mean, inner.std))
        return from_quantiles(mean, std, self._in_time(quantiles_of(inner), request.steps))

    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        """The phases are independent."""
        draws = self._cycles(request).simulate(self.inner, key, paths)
        return self._in_time(draws.swapaxes(-1, -2), request.steps).swapaxes(-1, -2)

    def _update(self, new: NewData) -> Self:
        xp, period, length, inner = (
            namespace(new.y, self._next_phase),
            self.model.period,
            new.y.shape[-1],
            self.inner,
        )
        counts = np.broadcast_to(length if new.lengths is None else new.lengths, self.batch_shape).astype(
            np.int32
        )
        waits = np.broadcast_to(np.arange(period), (*self.batch_shape, period)) - self._next_phase[..., None]
        for cycle in range(-(-length // period)):
            places = (length - counts)[..., None] + waits % period + cycle * period
            points = xp.take_along_axis(new.y, xp.minimum(places, length - 1), -1)
            inner = where_series(places < length, inner.update(points[..., None], time_axis=-1), inner)
        return dataclasses.replace(self, inner=inner, _next_phase=(self._next_phase + counts) % period)


class ByPhase(Wrapper[ByPhaseFit]):
    """Fits the `model` to every `period`-th point, so each phase has its own level and trend."""

    model: Forecaster
    period: int

    def _fit(self, y: Array, exog: Array | None) -> ByPhaseFit:
        missing = -y.shape[-1] % self.period
        cycles = delayed(y, missing, length=y.shape[-1] + missing).reshape(*y.shape[:-1], -1, self.period)
        inner = self.model.fit(cycles.swapaxes(-1, -2), time_axis=-1)
        return ByPhaseFit(self, 0, inner, namespace(y).zeros(y.shape[:-1], np.int32)[()])
