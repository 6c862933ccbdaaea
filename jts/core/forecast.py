"""Forecasts, as the distribution of each coming point."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array

from jts._execution.execute import namespace
from jts._frames import checks
from jts._frames.data import labelled
from jts._frames.values import as_real
from jts._record import Record, axes, without_labels
from jts._tables import axes_of, columns_frame
from jts._types import Field, Values
from jts.core import student

if TYPE_CHECKING:
    import pandas as pd


_LOWER_HALF = np.array([0.001, 0.005, 0.01, 0.025, *np.arange(1, 10) / 20])
PROBABILITIES = np.concatenate([_LOWER_HALF, [0.5], 1 - _LOWER_HALF[::-1]])  # Those of `Forecast.quantiles`.
SCORES = np.array([NormalDist().inv_cdf(probability) for probability in PROBABILITIES])
_NORMAL: Any = math.inf  # The degrees of freedom of the normal distribution.


def _interpolated(quantiles: Array, z: Array | float) -> Array:
    xp = namespace(quantiles, z)
    scores, z = xp.asarray(SCORES, quantiles.dtype), xp.asarray(z, quantiles.dtype)
    below = xp.clip((scores <= z).sum() - 1, 0, len(SCORES) - 2)
    lower, upper = (xp.take(quantiles, below + step, -1) for step in (0, 1))
    return lower + (z - scores[below]) / (scores[below + 1] - scores[below]) * (upper - lower)


def normal_quantile(level: Array | float) -> Array | float:
    """The z for which [-z, z] has probability `level`."""
    return _probit((1 + checks.probability(level, "level")) / 2)


def _one_probability(value: Array | float, name: str) -> Array | float:
    if not isinstance(value, numbers.Real | jax.Array) or getattr(value, "shape", ()) != ():
        raise TypeError(f"`{name}` must be one number; got {value!r}. `to_frame` takes several levels.")
    return checks.probability(value, name)


def _probit(probability: Array | float) -> Array | float:
    if isinstance(probability, jax.Array):
        return jax.scipy.special.ndtri(probability)
    return NormalDist().inv_cdf(probability)


class Forecast(Record):
    """The distribution of each coming point, on the data's own scale.

    It is Student's t with this `mean`, standard deviation and degrees of freedom `df`, which are infinite
    for the normal distribution. Below three, `std` stands for the same multiple of the scale as at three.

    Any other distribution has NaN for `df`, and a last axis of `quantiles` at 0.1%, 0.5%, 1%, 2.5%, 5%, 10%,
    15% and so on, symmetrically, to 99.9%. Others lie on the lines through those, over normal scores.

    Example:
        >>> forecast = jts.AR(0).fit([3, 5, 4, 6, 8, 7]).forecast(1)
        >>> print(forecast.mean, forecast.df, forecast.quantile(0.9).round(2))
        [5.5] [5.] [8.48]
    """

    mean: Field = axes("time")
    std: Field = axes("time")
    df: Field = dataclasses.field(default=_NORMAL, kw_only=True, metadata={"axes": ("time",)})
    quantiles: Array | None = dataclasses.field(default=None, kw_only=True, metadata={"axes": None})

    def quantile(self, probability: float) -> Values:
        """The value that each point falls below with this `probability`."""
        return self._like_mean(*self._at_scores(_probit(_one_probability(probability, "probability")), [1]))

    def interval(self, level: float = 0.95) -> tuple[Values, Values]:
        """The lower and upper bounds that cover each point with probability `level`."""
        lower, upper = self._at_scores(normal_quantile(_one_probability(level, "level")), [-1, 1])
        return self._like_mean(lower), self._like_mean(upper)

    def _at_scores(self, z: Array | float, signs: list[int]) -> list[Array]:
        """The quantiles that have the probabilities of the normal ones, `sign * z`."""
        arrays = without_labels(self)
        if arrays.quantiles is not None:
            return [_interpolated(arrays.quantiles, sign * z) for sign in signs]
        mean, std = as_real(arrays.mean, "mean"), as_real(arrays.std, "std")
        xp = namespace(mean, std, z)
        inverse_df = 1 / xp.asarray(arrays.df, std.dtype)
        distance = std / xp.sqrt(student.variance_ratio(xp, inverse_df)) * student.quantile(xp, z, inverse_df)
        return [mean + distance if sign > 0 else mean - distance for sign in signs]

    def _like_mean(self, values: Array) -> Values:
        return labelled(values, axes_of(self)["mean"], self._labels)

    def to_frame(self, level: float | Sequence[float] = 0.95) -> "pd.DataFrame":
        """A row for each point, with its mean, standard deviation and interval.

        One level gives the columns `lower` and `upper`; a list gives `lower_80`, `upper_80` and so on.
        """
        several = namespace(level).ndim(level) > 0
        levels: Any = level if several else [level]
        arrays = without_labels(self)
        columns = {"mean": arrays.mean, "std": arrays.std}
        for each in map(float, levels):
            suffix = f"_{100 * each:.10g}" * several
            columns[f"lower{suffix}"], columns[f"upper{suffix}"] = arrays.interval(each)
        return columns_frame(columns, axes_of(self)["mean"], self._labels)


def from_quantiles(mean: Array, std: Array, quantiles: Array) -> Forecast:
    return Forecast(mean, std, df=namespace(mean).full_like(mean, np.nan), quantiles=quantiles)


def quantiles_of(forecast: Forecast) -> Array:
    """Those at the `PROBABILITIES`, along a last axis, of a forecast without labels."""
    if forecast.quantiles is not None:
        return forecast.quantiles
    pairs = [forecast.interval(float(1 - 2 * probability)) for probability in _LOWER_HALF]
    columns = [*(lower for lower, _ in pairs), forecast.mean, *(upper for _, upper in pairs[::-1])]
    return namespace(*columns).stack(columns, -1)


class VectorForecast(Forecast):
    """A forecast of several variables, with the covariance of their errors at each step."""

    mean: Field = axes("time", "variable")
    std: Field = axes("time", "variable")
    cov: Field = axes("time", "variable", "other")
    df: Field = dataclasses.field(default=_NORMAL, kw_only=True, metadata={"axes": ("time", "variable")})
