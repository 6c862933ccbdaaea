"""Intervals whose widths come from a model's errors out of sample."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts._frames import checks
from jts._frames.data import labelled
from jts._optimize.status import is_converged
from jts._types import Values
from jts.compose import scores, tables
from jts.compose.tables import MEDIAN
from jts.compose.wrapper import (
    NewData,
    Request,
    Wrapper,
    WrapperFit,
    count_columns,
    delayed,
    require_forecaster,
    status_of,
)
from jts.core.forecast import PROBABILITIES, Forecast, from_quantiles, quantiles_of
from jts.core.model import season_of
from jts.core.protocols import Forecaster

_ENOUGH_ERRORS = 500  # A panel that gives fewer from one origin is also tried from earlier ones,
_MOST_ORIGINS = 12  # up to this many.
_POINTS_PER_INDEPENDENT = 2  # The errors from one origin overlap, so they count as only half as many.
_SLOPE_PRIOR = 50  # With this many independent errors, the growth with the horizon is half believed.
_EXTRAPOLATED = 0.5  # Beyond the steps that were tried, that growth goes on at this share of its rate.
_LARGEST_RATIO = 4  # To the 80% interval. The cap keeps outliers from setting the growth.
_EIGHTY = int(np.abs(PROBABILITIES - 0.1).argmin())


class CalibratedFit(WrapperFit):
    """A fitted `Calibrated`. `inner` is the model's own fit to all the data."""

    inner: Any
    _factors: Array  # (*batch, horizon, levels), from the widest interval to the narrowest.

    @property
    def factors(self) -> Values:
        """For each step up to the horizon, what the half-width of the 95% interval is multiplied by."""
        return labelled(
            self._factors[..., int(np.abs(PROBABILITIES - 0.025).argmin())], ("step",), self._labels
        )

    @property
    def _status(self) -> Array:
        return status_of(self.inner)

    def _forecast(self, request: Request) -> Forecast:
        return self._widened(request.forecast(self.inner))

    def _widened(self, inner: Forecast) -> Forecast:
        table = quantiles_of(inner)
        xp, (*_, steps, _) = namespace(table), table.shape
        factors = self._factors[..., np.minimum(np.arange(steps), self.model.horizon - 1), :]
        factors = xp.concatenate([factors, factors[..., -1:], factors[..., ::-1]], -1)
        median = table[..., MEDIAN, None]
        widened = xp.sort(median + factors * (table - median), -1)
        before = tables.deviation(table)
        return from_quantiles(
            inner.mean, inner.std * tables.deviation(widened) / xp.where(before > 0, before, 1), widened
        )

    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        inner = request.forecast(self.inner)
        draws = request.simulate(self.inner, key, paths)
        return tables.transported(draws, quantiles_of(inner), quantiles_of(self._widened(inner)))

    def _update(self, new: NewData) -> Self:
        return dataclasses.replace(self, inner=new.update(self.inner))


class Calibrated(Wrapper[CalibratedFit]):
    """Scales a model's intervals so that they would have covered the latest data, pooled over the panel.

    The model is fitted again without the last half `horizon` of points. Each level's half-width is then
    scaled by that quantile of the errors, with a trend over the steps. A small panel or one series uses
    several origins; the fewer errors there are, the closer the intervals stay to the model's own.

    Args:
        model: Any forecaster of one variable.
        horizon: The steps that matter. Later ones are scaled as the last.
    """

    model: Forecaster
    horizon: int

    def __post_init__(self) -> None:
        require_forecaster(self.model)
        object.__setattr__(self, "horizon", checks.whole_number(self.horizon, "horizon", 1))

    @property
    def season_length(self) -> int:
        return season_of(self.model)

    def _fit(self, y: Array, exog: Array | None) -> CalibratedFit:
        inner, span = self.model.fit(y, exog, time_axis=-1), -(-self.horizon // 2)
        xp, batch = namespace(y), np.shape(inner.status)
        # An origin that leaves under half of the data says little about a fit to all of it.
        count = min(
            -(-_ENOUGH_ERRORS // max(span * math.prod(batch), 1)), _MOST_ORIGINS, y.shape[-1] // (2 * span)
        )
        ratios = [self._ratios(y, exog, span, span * (origin + 1)) for origin in range(count)]
        if ratios:
            factors = _factors(xp.stack(ratios).reshape(-1, span, MEDIAN), self.horizon)
        else:
            factors = xp.ones((self.horizon, MEDIAN), y.dtype)
        return CalibratedFit(
            self, count_columns(exog), inner, xp.broadcast_to(factors, batch + factors.shape)
        )

    def _ratios(self, y: Array, exog: Array | None, steps: int, back: int) -> Array:
        """Each error over each interval's half-width on its side, from `back` points before the end."""
        ahead = slice(y.shape[-1] - back, y.shape[-1] - back + steps)
        past, future = (None, None) if exog is None else (delayed(exog, back, -2), exog[..., ahead, :])
        # At the same length, nothing compiles anew.
        fit = self.model.fit(delayed(y, back), past, time_axis=-1)
        table = quantiles_of(Request(steps, future).forecast(fit))
        xp, median = namespace(table), table[..., MEDIAN, None]
        errors = y[..., ahead, None] - median
        widths = xp.where(errors > 0, table[..., :MEDIAN:-1] - median, median - table[..., :MEDIAN])
        counts = is_converged(status_of(fit))[..., None, None] & xp.isfinite(errors) & (widths > 0)
        return xp.where(counts, xp.abs(xp.where(counts, errors, 0)) / xp.where(counts, widths, 1), np.nan)


def _factors(ratios: Array, horizon: int) -> Array:
    """(origins of all series, steps, levels) -> (horizon, levels)."""
    xp, steps = namespace(ratios), ratios.shape[1]
    independent = (~xp.isnan(ratios)).sum((0, 1)).astype(ratios.dtype) / _POINTS_PER_INDEPENDENT
    logs = np.log(np.arange(1, horizon + 1))
    logs = np.minimum(logs, logs[steps - 1]) + _EXTRAPOLATED * np.maximum(logs - logs[steps - 1], 0)
    logs = (logs - logs[:steps].mean()).astype(ratios.dtype)
    sizes = scores.average(xp.minimum(ratios[..., _EIGHTY], _LARGEST_RATIO), 0)
    is_known = (sizes > 0).all()
    slope = (
        xp.log(xp.where(is_known, sizes, 1)) @ logs[:steps] / max(float(logs[:steps] @ logs[:steps]), 1e-9)
    )
    growth = xp.exp(logs * slope * independent[_EIGHTY] / (independent[_EIGHTY] + _SLOPE_PRIOR))[:, None]
    ordered = xp.sort((ratios / growth[None, :steps]).reshape(-1, MEDIAN), 0)  # NaN goes last.
    levels = xp.asarray(1 - 2 * PROBABILITIES[:MEDIAN], ratios.dtype)
    places = xp.floor(levels * independent * _POINTS_PER_INDEPENDENT).astype(np.int32)
    found = xp.take_along_axis(ordered, places[None], 0)[0]
    found = xp.log(xp.where(found > 0, found, 1))
    # Outward from the centre, each level's quantile is believed as far as errors lie on both sides of it.
    # Else it keeps the factor of the level before.
    beside = independent * xp.minimum(levels, 1 - levels)
    factors = [xp.zeros((), ratios.dtype)]
    for own, trust in zip(found[::-1], (beside / (beside + 1))[::-1]):
        factors.append(factors[-1] + trust * (own - factors[-1]))
    return growth * xp.exp(xp.stack(factors[:0:-1]))[None]
