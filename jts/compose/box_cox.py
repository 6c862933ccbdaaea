"""A model fitted to a power of the data."""

import dataclasses
import numbers
from typing import Any, Self

import numpy as np
from jax import Array, lax

from jts._execution.execute import is_concrete, namespace
from jts._frames.data import labelled
from jts._types import Values
from jts.compose.wrapper import (
    NewData,
    Request,
    Wrapper,
    WrapperFit,
    count_columns,
    require_forecaster,
    status_of,
)
from jts.core.forecast import Forecast, from_quantiles, quantiles_of
from jts.core.model import season_of
from jts.core.protocols import Forecaster

_POWERS = np.linspace(0, 1, 21)
_LEAST_WITH_ZEROS = 0.3  # A smaller power would put the zeros far below all other values.
_SHORTEST_GROUP = 4  # For data without a season. Fewer points say too little about their spread.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


def transformed(y: Array, power: Array) -> Array:
    """(y^power - 1) / power, or log y at a power of zero. A negative value keeps its sign."""
    xp = namespace(y, power)
    size, divisor = xp.where(xp.isnan(y) | (y == 0), 1, xp.abs(y)), xp.where(power == 0, 1, power)
    logs = xp.where(y > 0, xp.log(size), -np.inf)
    found = xp.where(power == 0, logs, (xp.sign(y) * size**divisor - 1) / divisor)
    return xp.where(xp.isnan(y), np.nan, found)


def restored(values: Array, power: Array, is_signed: Array) -> Array:
    """Inverts `transformed`. Unless the data `is_signed`, what lies below the image of zero becomes zero."""
    xp = namespace(values, power)
    known = xp.where(xp.isnan(values), 0, values)
    divisor = xp.where(power == 0, 1, power)
    base = divisor * known + 1
    root = xp.where(
        is_signed | (base > 0), xp.sign(base) * xp.where(base == 0, 1, xp.abs(base)) ** (1 / divisor), 0
    )
    with np.errstate(over="ignore"):
        found = xp.where(power == 0, xp.exp(xp.where(power == 0, known, 0)), root)
    return xp.where(xp.isnan(values), np.nan, found)


def guerrero(y: Array, period: int) -> Array:
    """The power at which the spread within cycles varies least with their level (Guerrero 1993)."""
    xp, size = namespace(y), period if period > 1 else _SHORTEST_GROUP
    groups = y[..., y.shape[-1] % size :].reshape(*y.shape[:-1], -1, size)
    with np.errstate(all="ignore"):
        levels, spreads = groups.mean(-1), groups.std(-1)
        used = ((levels > 0) & (spreads > 0))[..., None, :]
        logs = (
            xp.log(spreads)[..., None, :]
            + ((_POWERS - 1).astype(y.dtype).reshape((1,) * (y.ndim - 1) + (-1, 1)))
            * xp.log(levels)[..., None, :]
        )
        ratios, count = xp.where(used, xp.exp(logs), 0), used.sum(-1)
        variation = count * (ratios**2).sum(-1) / ratios.sum(-1) ** 2
    best = xp.asarray(_POWERS, y.dtype)[xp.argmin(xp.nan_to_num(variation), -1)]
    best = xp.where((y == 0).any(-1), xp.maximum(best, _LEAST_WITH_ZEROS), best)
    return xp.where((y < 0).any(-1) | (count[..., 0] < 2), 1, best)


class BoxCoxFit(WrapperFit):
    """A fitted `BoxCox`. `inner` is the fit to the transformed data."""

    inner: Any
    _power: Array
    _is_signed: Array

    @property
    def power(self) -> Values:
        """That of each series."""
        return labelled(self._power, (), self._series_labels)

    @property
    def _status(self) -> Array:
        return status_of(self.inner)

    def _restored(self, values: Array) -> Array:
        """For values with two axes after the batch."""
        return restored(values, self._power[..., None, None], self._is_signed[..., None, None])

    def _forecast(self, request: Request) -> Forecast:
        """The moments take the transformed point as normal; under Student's tails they would be infinite."""
        inner = request.forecast(self.inner)
        xp, dtype = namespace(inner.mean), inner.mean.dtype
        values = self._restored(
            inner.mean[..., None]
            + inner.std[..., None] * _NODES.astype(dtype).reshape((1,) * inner.mean.ndim + (-1,))
        )
        weights = (_WEIGHTS / _WEIGHTS.sum()).astype(dtype)
        mean = values @ weights
        std = xp.sqrt((values - mean[..., None]) ** 2 @ weights)
        return from_quantiles(mean, std, self._restored(quantiles_of(inner)))

    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        return self._restored(request.simulate(self.inner, key, paths))

    def _update(self, new: NewData) -> Self:
        inner = new._replace(y=transformed(new.y, self._power[..., None])).update(self.inner)
        return dataclasses.replace(self, inner=inner, _is_signed=self._is_signed | (new.y < 0).any(-1))


class BoxCox(Wrapper[BoxCoxFit]):
    """Fits a model to (y^power - 1) / power, and gives its forecasts on the data's own scale.

    Args:
        model: Any forecaster of one variable.
        power: From 0, the logarithm, upward. By default each series gets one between 0 and 1, by the method
            of Guerrero (1993); a series with negative values gets 1.

    Example:
        >>> fit = jts.BoxCox(jts.Naive(drift=True), power=0).fit([10, 21, 39, 82, 158, 321])
        >>> print(fit.forecast(2).quantile(0.5).round())
        [ 642. 1286.]
    """

    model: Forecaster
    power: float | None = None

    def __post_init__(self) -> None:
        require_forecaster(self.model)
        if self.power is not None and not (isinstance(self.power, numbers.Real) and self.power >= 0):
            raise ValueError(f"`power` must be None or a number of at least 0; got {self.power!r}.")

    @property
    def season_length(self) -> int:
        return season_of(self.model)

    def _fit(self, y: Array, exog: Array | None) -> BoxCoxFit:
        xp = namespace(y)
        if self.power is None:
            power = guerrero(y if is_concrete(y) else lax.stop_gradient(y), self.season_length)
        else:
            power = xp.full(y.shape[:-1], self.power, y.dtype)
        inner = self.model.fit(transformed(y, power[..., None]), exog, time_axis=-1)
        per_series = (xp.broadcast_to(x, np.shape(inner.status))[()] for x in (power, (y < 0).any(-1)))
        return BoxCoxFit(self, count_columns(exog), inner, *per_series)
