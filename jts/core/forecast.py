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
from jts._record import Record, axes, record
from jts._tables import columns_frame
from jts.core import student

if TYPE_CHECKING:
    import pandas as pd


def normal_quantile(level: Any) -> Any:
    """The z for which [-z, z] has probability `level`."""
    return _probit((1 + checks.probability(level, "level")) / 2)


def _one_probability(value: Any, name: str) -> Any:
    if not isinstance(value, numbers.Real | jax.Array) or np.ndim(value):
        raise TypeError(f"`{name}` must be one number; got {value!r}. `to_frame` takes several levels.")
    return checks.probability(value, name)


def _probit(probability: Any) -> Any:
    if isinstance(probability, jax.Array):
        return jax.scipy.special.ndtri(probability)
    return NormalDist().inv_cdf(probability)


@record
class Forecast(Record):
    """The distribution of each coming point, on the data's own scale.

    It is Student's t with this `mean`, standard deviation and degrees of freedom `df`, which are infinite
    for the normal distribution. Below three, `std` stands for the same multiple of the scale as at three.

    Example:
        >>> forecast = jts.AR(0).fit([3, 5, 4, 6, 8, 7]).forecast(1)
        >>> print(forecast.mean, forecast.df, forecast.quantile(0.9).round(2))
        [5.5] [5.] [8.48]
    """

    mean: Array = axes("time")
    std: Array = axes("time")
    df: Array | float = dataclasses.field(default=math.inf, kw_only=True, metadata={"axes": ("time",)})

    def quantile(self, probability: float) -> Array:
        """The value that each point falls below with this `probability`."""
        mean, distance = self._mean_and_distance(_probit(_one_probability(probability, "probability")))
        return self._like_mean(mean + distance)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper bounds that cover each point with probability `level`."""
        mean, distance = self._mean_and_distance(normal_quantile(_one_probability(level, "level")))
        return self._like_mean(mean - distance), self._like_mean(mean + distance)

    def _mean_and_distance(self, z: Any) -> tuple[Array, Array]:
        """The distance is that to the quantile with the probability of the normal one, `z`."""
        arrays = self._unlabelled()
        mean, std = as_real(arrays.mean, "mean"), as_real(arrays.std, "std")
        xp = namespace(mean, std, z)
        inverse_df = 1 / xp.asarray(arrays.df, std.dtype)
        scale = std / xp.sqrt(student.variance_ratio(xp, inverse_df))
        return mean, scale * student.quantile(xp, z, inverse_df)

    def _like_mean(self, values: Array) -> Array:
        return labelled(values, self._axes()["mean"], self._labels)

    def to_frame(self, level: float | Sequence[float] = 0.95) -> "pd.DataFrame":
        """A row for each point, with its mean, standard deviation and interval.

        One level gives the columns `lower` and `upper`; a list gives `lower_80`, `upper_80` and so on.
        """
        several = namespace(level).ndim(level) > 0
        levels: Any = level if several else [level]
        arrays = self._unlabelled()
        columns = {"mean": arrays.mean, "std": arrays.std}
        for each in map(float, levels):
            suffix = f"_{100 * each:.10g}" * several
            columns[f"lower{suffix}"], columns[f"upper{suffix}"] = arrays.interval(each)
        return columns_frame(columns, self._axes()["mean"], self._labels)


@record
class VectorForecast(Forecast):
    """A forecast of several variables, with the covariance of their errors at each step."""

    mean: Array = axes("time", "variable")
    std: Array = axes("time", "variable")
    cov: Array = axes("time", "variable", "other")
    df: Array | float = dataclasses.field(
        default=math.inf, kw_only=True, metadata={"axes": ("time", "variable")}
    )
