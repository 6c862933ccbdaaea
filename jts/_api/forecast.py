"""Forecasts and their intervals."""

from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import jax
from jax import Array

from jts._boundary import checks
from jts._record import Record, axes, record

if TYPE_CHECKING:
    import pandas as pd


def normal_quantile(level: Any) -> Any:
    """The z for which [-z, z] has probability `level`."""
    if isinstance(level, jax.Array):
        return jax.scipy.special.ndtri((1 + level) / 2)
    return NormalDist().inv_cdf((1 + checks.probability(level, "level")) / 2)


@record
class Forecast(Record):
    """The mean and standard deviation of each coming point, on the data's own scale."""

    mean: Array = axes("time")
    std: Array = axes("time")

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper bounds that cover each point with probability `level`."""
        half_width = normal_quantile(level) * self.std
        return self.mean - half_width, self.mean + half_width

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each point, with its mean, standard deviation and interval."""
        frame = super().to_frame()
        frame["lower"], frame["upper"] = Forecast(frame["mean"], frame["std"]).interval(level)
        return frame


@record
class VectorForecast(Forecast):
    """A forecast of several variables, with the covariance of their errors at each step."""

    mean: Array = axes("time", "variable")
    std: Array = axes("time", "variable")
    cov: Array = axes("time", "variable", "other")
