"""All that backtests and other wrappers ask of a forecaster and of its fit."""

from typing import Protocol, Self, runtime_checkable

from jax import Array

from jts._types import UserData, Values
from jts.core.forecast import Forecast


@runtime_checkable
class Fitted(Protocol):
    """A forecaster that has seen the past of one series or of many."""

    @property
    def status(self) -> Values:
        """The `Status` of each series."""

    def forecast(self, steps: int, exog: UserData = None) -> Forecast:
        """The distribution of each of the next `steps` points."""

    def simulate(self, key: Array, steps: int, exog: UserData = None, *, paths: int | None = None) -> Values:
        """Draws of the next `steps` points."""

    def update(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> Self:
        """The fit after the further points `y`."""


@runtime_checkable
class Forecaster(Protocol):
    """Anything that can be fitted to a panel. It need not derive from a class of jts.

    Two optional attributes say how to read its data: `season_length`, by default 1, and `multivariate`, by
    default false.
    """

    def fit(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> Fitted:
        """Fits each series of `y`."""
