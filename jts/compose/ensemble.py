"""The average of several forecasters."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts._frames.data import labelled
from jts._optimize.status import is_converged, is_usable
from jts._types import Values
from jts.compose import tables
from jts.compose.tables import MEDIAN
from jts.compose.wrapper import (
    NewData,
    Request,
    Wrapper,
    WrapperFit,
    count_columns,
    require_forecaster,
    status_of,
)
from jts.core.forecast import SCORES, Forecast, from_quantiles, quantiles_of
from jts.core.model import season_of
from jts.core.protocols import Forecaster


class EnsembleFit(WrapperFit):
    """A fitted `Ensemble`. `members` holds the fit of each model."""

    members: tuple[Any, ...]

    @property
    def weights(self) -> Values:
        """For each series, the share of each member; zero for one that failed."""
        weights = self._weights
        xp, total = namespace(weights), weights.sum(0)
        shares = xp.moveaxis(weights / xp.where(total > 0, total, 1)[None], 0, -1)
        return labelled(shares, ("member",), self._labels)

    @property
    def _status(self) -> Array:
        return self._statuses.min(0)

    @property
    def _statuses(self) -> Array:
        statuses = [status_of(member) for member in self.members]
        return namespace(*statuses).stack(statuses)

    @property
    def _weights(self) -> Array:
        """The members that converged count or, if none did, those that have estimates at all."""
        statuses = self._statuses
        xp = namespace(statuses)
        counts = xp.where(is_converged(self._status)[None], is_converged(statuses), is_usable(statuses))
        return xp.stack([xp.where(x, weight, 0.0) for x, weight in zip(counts, self.model.weights)])

    def _forecast(self, request: Request) -> Forecast:
        return self._combined([request.forecast(member) for member in self.members])[0]

    def _combined(self, forecasts: list[Forecast]) -> tuple[Forecast, Array, Array]:
        """Also the members' quantiles, and their weights at each step."""
        xp = namespace(*(x.mean for x in forecasts))
        means, stds = (xp.stack([getattr(x, name) for x in forecasts]) for name in ("mean", "std"))
        quantiles = xp.stack([quantiles_of(x) for x in forecasts])
        with np.errstate(invalid="ignore"):
            is_sound = xp.isfinite(means + stds + quantiles.sum(-1))
            weights = xp.where(is_sound, self._weights[..., None], 0).astype(means.dtype)
        total = weights.sum(0)
        weights = weights / xp.where(total > 0, total, 1)[None]
        means, stds = (xp.where(weights > 0, x, 0) for x in (means, stds))
        quantiles = xp.where(weights[..., None] > 0, quantiles, 0)
        table, mean = (weights[..., None] * quantiles).sum(0), (weights * means).sum(0)
        median = table[..., MEDIAN]
        disagreement = (weights * (quantiles[..., MEDIAN] - median[None]) ** 2).sum(0)
        normal = tables.aligned(SCORES, table)
        widths = tables.root((table - median[..., None]) ** 2 + disagreement[..., None] * normal**2)
        std = tables.root((weights * stds).sum(0) ** 2 + disagreement)
        blank = xp.where(total > 0, 0, np.nan).astype(means.dtype)
        table = (median + blank)[..., None] + xp.sign(normal) * widths
        return from_quantiles(mean + blank, std + blank, table), quantiles, weights

    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        """The first sound member gives the paths their dependence over time."""
        forecast, quantiles, weights = self._combined([request.forecast(member) for member in self.members])
        xp, first = namespace(weights), (weights > 0).sum(-1).argmax(0)
        draws = xp.stack([request.simulate(member, key, paths) for member in self.members])
        draws, source = (
            xp.take_along_axis(x, first[None, ..., None, None], 0)[0] for x in (draws, quantiles)
        )
        return tables.transported(draws, source, quantiles_of(forecast))

    def _update(self, new: NewData) -> Self:
        return dataclasses.replace(self, members=tuple(map(new.update, self.members)))


class Ensemble(Wrapper[EnsembleFit]):
    """Averages the means and the quantiles of several models, and widens those by the models' disagreement.

    Where a member fails on a series, the others share its weight.

    Args:
        models: Any forecasters of one variable. Each gets the regressors, if there are any.
        weights: A positive number for each; by default they are equal.
    """

    models: Sequence[Forecaster]
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.models, Sequence) or not self.models:
            raise ValueError(f"`models` must be a list of one or more models; got {self.models!r}.")
        for model in self.models:
            require_forecaster(model, "models")
        weights = tuple(map(float, [1] * len(self.models) if self.weights is None else self.weights))
        if len(weights) != len(self.models) or not all(0 < weight < math.inf for weight in weights):
            raise ValueError(
                f"`weights` must hold a positive number for each of the {len(self.models)} models."
            )
        object.__setattr__(self, "models", tuple(self.models))
        object.__setattr__(self, "weights", weights)

    @property
    def season_length(self) -> int:
        return max(map(season_of, self.models))

    def _fit(self, y: Array, exog: Array | None) -> EnsembleFit:
        return EnsembleFit(
            self, count_columns(exog), tuple(x.fit(y, exog, time_axis=-1) for x in self.models)
        )
