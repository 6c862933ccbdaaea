"""The labels of pandas data, and how they go back on results."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from jts._boundary.calendars import Calendar
from jts._record import saved
from jts._tables import axis_names, product_index


@saved
@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
    """Where each labelled row lies in the padded array, and what the other axes are called.

    Attributes:
        stamps: The time of each row, in order; in a long panel, in order within each series.
        columns: The position of each row on the time axis, counted from its end: -1 is the last.
        rows: The series of each row of a long panel; None if all series share the stamps.
        calendar: None if the rows were taken as they came.
        series: The batch's labels; None for one series.
        name: The name of a pandas Series, as the only entry of an index.
        variables: The columns of a multivariate series.
        regressors: The columns of `exog`.
    """

    stamps: pd.Index
    columns: np.ndarray
    rows: np.ndarray | None = None
    calendar: Calendar | None = None
    series: pd.Index | None = None
    name: pd.Index | None = None
    variables: pd.Index | None = None
    regressors: pd.Index | None = None

    @property
    def index(self) -> pd.Index:
        """The index of data with these labels."""
        if self.rows is None or self.series is None:
            return self.stamps
        ids = self.series[self.rows]
        return pd.MultiIndex.from_arrays([*map(ids.get_level_values, range(ids.nlevels)), self.stamps])

    @property
    def last(self) -> pd.Index:
        """The last stamp, or that of each series in a long panel."""
        return self.stamps[self.columns == -1]

    def long(self) -> "Labels":
        """The same labels with a row for each series and time."""
        if self.rows is not None or self.series is None:
            return self
        count, length = len(self.series), len(self.stamps)
        each = np.tile(np.arange(length), count)
        rows = np.repeat(np.arange(count), length)
        return dataclasses.replace(self, stamps=self.stamps[each], columns=self.columns[each], rows=rows)

    def along(self, offsets: np.ndarray) -> "Labels":
        """The labels of consecutive points at `offsets` from the last one."""
        assert self.calendar is not None
        last = self.last
        rows = np.repeat(np.arange(len(last)), len(offsets))
        stamps = self.calendar.shift(last[rows], np.tile(offsets, len(last)))
        if self.rows is None and isinstance(stamps, pd.DatetimeIndex):
            stamps = pd.DatetimeIndex(stamps, freq="infer")
        columns = np.tile(np.arange(-len(offsets), 0), len(last))
        return dataclasses.replace(
            self, stamps=stamps, columns=columns, rows=None if self.rows is None else rows
        )

    def future(self, steps: int) -> "Labels":
        return self.along(np.arange(1, steps + 1))

    def without_first(self, count: int) -> "Labels":
        """The labels left when each series loses its first `count` rows."""
        rows = np.zeros(len(self.columns), int) if self.rows is None else self.rows
        return self._subset(np.arange(len(rows)) - np.searchsorted(rows, rows) >= count)

    def paired(self, first: np.ndarray, second: np.ndarray) -> "Labels":
        """The labels of a batch of pairs of these series."""
        assert self.series is not None
        ids = self.series.to_flat_index()
        return dataclasses.replace(
            self, series=pd.MultiIndex.from_arrays([ids[first], ids[second]], names=["y", "x"])
        )

    def place(self, values: np.ndarray, length: int) -> np.ndarray:
        """Sorted rows of data on the time axis: (rows, ...) -> (T, ...) or (series, T, ...)."""
        if self.rows is None and len(values) == length:
            return values
        batch = () if self.rows is None or self.series is None else (len(self.series),)
        grid = np.full((*batch, length, *values.shape[1:]), np.nan, values.dtype)
        grid[self.columns if self.rows is None else (self.rows, self.columns)] = values
        return grid

    def attach(self, array: Any, axes: tuple[str, ...]) -> Any:
        """`array` as pandas data: the last axis makes the columns, and the others the index."""
        array = np.asarray(array)
        if axes[:1] == ("time",):
            return self._attach_over_time(array, axes)
        if array.ndim == 0:
            return array[()]
        batch, sizes = array.shape[: array.ndim - len(axes)], array.shape[array.ndim - len(axes) :]
        if array.ndim == 1:
            return pd.Series(array, product_index(batch, axes, sizes, self))
        index = product_index(batch, axes[:-1], sizes[:-1], self)
        columns = product_index((), axes[-1:], sizes[-1:], dataclasses.replace(self, series=None))
        return pd.DataFrame(array.reshape(len(index), len(columns)), index, columns)

    def stacked(self, array: np.ndarray, axes: tuple[str, ...]) -> pd.Series:
        """A result over time with a row for each entry."""
        attached = self.long().attach(array, axes)
        return attached.rename_axis(columns=axes[-1]).stack(future_stack=True) if len(axes) > 1 else attached

    def locate(self, key: Any) -> Any:
        """The positions of the series that `key` names. Positions pass through."""
        assert self.series is not None
        if isinstance(key, pd.Series) and key.dtype == bool:
            return key.reindex(self.series, fill_value=False).to_numpy()
        if isinstance(key, slice) or np.asarray(key).dtype == bool:
            return key
        if pd.api.types.is_list_like(key) and not isinstance(key, tuple):
            return np.array([self.locate(one) for one in key], int)
        if isinstance(key, int | np.integer) and self.series.dtype.kind not in "iu":
            return key
        return self.series.get_loc(key)

    def take(self, positions: Any) -> "Labels":
        """The labels of one series, for an integer, or of several."""
        assert self.series is not None
        chosen = np.atleast_1d(positions)
        labels = self
        if self.rows is not None:
            starts, stops = np.searchsorted(self.rows, [chosen, chosen + 1])
            kept = np.concatenate([np.arange(0), *map(np.arange, starts, stops)])
            labels = dataclasses.replace(
                self._subset(kept), rows=np.repeat(np.arange(len(chosen)), stops - starts)
            )
        if np.ndim(positions):
            return dataclasses.replace(labels, series=self.series[chosen])
        return dataclasses.replace(labels, rows=None, series=None, name=self.series[chosen])

    def _subset(self, kept: np.ndarray) -> "Labels":
        rows = None if self.rows is None else self.rows[kept]
        return dataclasses.replace(self, stamps=self.stamps[kept], columns=self.columns[kept], rows=rows)

    def _attach_over_time(self, array: np.ndarray, axes: tuple[str, ...]) -> Any:
        if self.rows is not None:
            values = array[self.rows, self.columns]
        else:
            values = array if self.series is None else np.moveaxis(array, 0, -1)
            values = values if len(values) == len(self.columns) else values[self.columns]
        index = self.index
        if values.ndim == 1:
            return pd.Series(values, index, name=None if self.name is None else self.name[0], copy=False)
        if len(axes) == 1:
            return pd.DataFrame(values, index, self.series, copy=False)
        columns = pd.Index(axis_names(axes[-1], values.shape[-1], self))
        if values.ndim == 3:  # As pandas lays out a matrix for each time.
            outer = index.repeat(values.shape[1])
            inner = pd.Index(np.tile(axis_names(axes[1], values.shape[1], self), len(index)))
            index = pd.MultiIndex.from_arrays([*map(outer.get_level_values, range(outer.nlevels)), inner])
        return pd.DataFrame(values.reshape(len(index), len(columns)), index, columns, copy=False)
