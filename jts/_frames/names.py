"""The names of columns, kept where results are arrays: for other tables than pandas, or beside an array."""

import dataclasses
from typing import Any

import numpy as np

from jts._types import AnyArray, UserData


@dataclasses.dataclass(frozen=True)
class Names:
    """What stands in for `Labels` without pandas. An axis that has no names has an empty tuple.

    Attributes:
        series: The columns of a wide table.
        variables: The columns of a multivariate series.
        regressors: The columns of `exog`.
        name: The name of a series that was picked from a wide table, as the only entry.
    """

    series: tuple = ()
    variables: tuple = ()
    regressors: tuple = ()
    name: tuple | None = None

    def attach[Result](self, array: Result, axes: tuple[str, ...]) -> Result:
        return array

    def detach(self, table: UserData, array: AnyArray, axes: tuple[str, ...], name: str) -> UserData:
        return table

    def locate(self, key: UserData) -> Any:
        """The positions of the series that `key` names. Positions pass through."""
        if isinstance(key, list) and any(isinstance(one, str) for one in key):
            return [self.locate(one) for one in key]
        if not isinstance(key, str):
            return key
        if key not in self.series:
            raise KeyError(f"{key!r} names no series of this batch.")
        return self.series.index(key)

    def take(self, positions: np.ndarray | int) -> "Names":
        """The names of one series, for an integer, or of several."""
        if isinstance(positions, np.ndarray) and positions.ndim == 1 and self.series:
            return dataclasses.replace(self, series=tuple(self.series[at] for at in positions))
        is_named = self.series and isinstance(positions, int)
        return dataclasses.replace(self, series=(), name=(self.series[positions],) if is_named else None)
