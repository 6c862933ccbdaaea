"""The labels of pandas data, and how they go back on results."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from jts._frames import matching
from jts._frames.calendars import Calendar
from jts._frames.values import PandasData
from jts._tables import axis_names, product_index
from jts._types import AnyArray, UserData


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

    @functools.cached_property
    def index(self) -> pd.Index:
        """The index of data with these labels."""
        if self.rows is None or self.series is None:
            return self.stamps
        ids = pd.MultiIndex.from_arrays([*map(self.series.get_level_values, range(self.series.nlevels))])
        places, times = self.stamps.factorize(sort=True)
        codes = [*(level[self.rows] for level in ids.codes), places]
        return pd.MultiIndex([*ids.levels, times], codes, names=[*ids.names, self.stamps.name])

    @functools.cached_property
    def follows(self) -> np.ndarray:
        """For each row but the first, whether the one before it is of the same series."""
        return np.ones(len(self.stamps) - 1, bool) if self.rows is None else np.diff(self.rows) == 0

    @property
    def last(self) -> pd.Index:
        """The last stamp, or that of each series in a long panel."""
        return self.stamps[self.columns == -1]

    @property
    def lengths(self) -> np.ndarray | None:
        """The points from each series' first row to its last, in a long panel."""
        if self.rows is None or self.series is None:
            return None
        return -self.columns[np.searchsorted(self.rows, np.arange(len(self.series)))]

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
        stamps = self.calendar.of_series(rows).shift(last[rows], np.tile(offsets, len(last)))
        if self.rows is None and isinstance(stamps, pd.DatetimeIndex):
            stamps = pd.DatetimeIndex(stamps, freq="infer")
        columns = np.tile(np.arange(-len(offsets), 0), len(last))
        return dataclasses.replace(
            self, stamps=stamps, columns=columns, rows=None if self.rows is None else rows
        )

    def stamps_at(self, offsets: np.ndarray) -> pd.Index:
        """For each series, the stamps at `offsets` from its last: its own, or in a gap the calendar's."""
        assert self.calendar is not None
        long, length = self.long(), max(-self.columns.min(), 1 - offsets.min())
        places, count = long.flat_positions(length), len(long.last)
        wanted = (length * np.arange(1, count + 1)[:, None] + offsets - 1).ravel()
        # Skipped holidays lie between rows, so a stamp in a gap is counted back from the row that ends it.
        at = np.searchsorted(places, wanted)
        calendar = self.calendar.of_series(np.repeat(np.arange(count), len(offsets)))
        steps = wanted - places[at]
        return long.stamps[at].where(steps == 0, calendar.shift(long.stamps[at], steps))

    def future(self, steps: int) -> "Labels":
        return self.along(np.arange(1, steps + 1))

    def without_first(self, count: int) -> "Labels":
        """The labels left when each series loses its first `count` rows."""
        if self.rows is None:
            return self.subset(slice(count, None))
        return self.subset(np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows) >= count)

    def with_regressors(self, names: pd.Index | tuple) -> "Labels":
        return dataclasses.replace(self, regressors=pd.Index(names) if isinstance(names, tuple) else names)

    def paired(self, first: np.ndarray, second: np.ndarray) -> "Labels":
        """The labels of a batch of pairs of these series."""
        assert self.series is not None
        ids = self.series.to_flat_index()
        return dataclasses.replace(
            self, series=pd.MultiIndex.from_arrays([ids[first], ids[second]], names=["y", "x"])
        )

    def place(self, values: np.ndarray, length: int) -> np.ndarray:
        """Sorted rows of data on the time axis: (rows, ...) -> (T, ...) or (series, T, ...)."""
        batch = () if self.rows is None or self.series is None else (len(self.series),)
        if len(values) < (size := math.prod(batch) * length):
            values, observed = np.full((size, *values.shape[1:]), np.nan, values.dtype), values
            values[self.flat_positions(length)] = observed
        return values.reshape(*batch, length, *values.shape[1:])

    def attach(self, array: AnyArray, axes: tuple[str, ...]) -> Any:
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

    def detach(self, table: PandasData, array: np.ndarray, axes: tuple[str, ...], name: str) -> np.ndarray:
        """The `array` that `attach` made `table` from, with any edits made to the table since."""
        if not array.size or np.asarray(table).tobytes() == array.tobytes():
            return array
        before = self.attach(array, axes)
        table = matching.with_rows(table, before.index, name)
        table = matching.with_columns(table, getattr(before, "columns", None), name)
        return table.to_numpy(array.dtype).reshape(array.shape)

    def stacked(self, array: np.ndarray, axes: tuple[str, ...]) -> pd.Series:
        """A result over time with a row for each entry."""
        attached = self.long().attach(array, axes)
        return attached.rename_axis(columns=axes[-1]).stack(future_stack=True) if len(axes) > 1 else attached

    def locate(self, key: UserData) -> Any:
        """The positions of the series that `key` names. Positions pass through."""
        assert self.series is not None
        if isinstance(key, pd.Series) and key.dtype.kind == "b":
            if len(key) and not key.index.isin(self.series).any():
                raise ValueError("The mask's index names no series; pass its values to go by position.")
            return key.reindex(self.series, fill_value=False).to_numpy(bool, na_value=False)
        if isinstance(key, slice) and any(isinstance(bound, str) for bound in (key.start, key.stop)):
            return self.series.slice_indexer(key.start, key.stop, key.step)
        if isinstance(key, slice) or np.asarray(key).dtype == bool:
            return key
        if pd.api.types.is_list_like(key) and not isinstance(key, tuple):
            return np.array([self.locate(one) for one in key], int)
        if isinstance(key, int | np.integer) and not _has_whole_numbers(self.series):
            return key
        return self.series.get_loc(key)

    def take(self, positions: np.ndarray | int) -> "Labels":
        """The labels of one series, for an integer, or of several."""
        assert self.series is not None
        chosen = np.atleast_1d(positions)
        labels = dataclasses.replace(self, calendar=self.calendar and self.calendar.of_series(positions))
        if self.rows is not None:
            starts, stops = np.searchsorted(self.rows, [chosen, chosen + 1])
            kept = np.concatenate([np.arange(0), *map(np.arange, starts, stops)])
            labels = dataclasses.replace(
                labels.subset(kept), rows=np.repeat(np.arange(len(chosen)), stops - starts)
            )
        if np.ndim(positions):
            return dataclasses.replace(labels, series=self.series[chosen])
        return dataclasses.replace(labels, rows=None, series=None, name=self.series[chosen])

    def flat_positions(self, length: int) -> np.ndarray:
        """The position of each row in the series laid end to end, each padded to `length`."""
        return self.columns + length * (1 if self.rows is None else self.rows + 1)

    def subset(self, kept: np.ndarray | slice) -> "Labels":
        rows = None if self.rows is None else self.rows[kept]
        return dataclasses.replace(self, stamps=self.stamps[kept], columns=self.columns[kept], rows=rows)

    def _attach_over_time(self, array: np.ndarray, axes: tuple[str, ...]) -> PandasData:
        if self.rows is not None:
            values = array.reshape(-1, *array.shape[2:]).take(self.flat_positions(array.shape[1]), 0)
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


def _has_whole_numbers(index: pd.Index) -> bool:
    """Whether an integer could be a label, whatever dtype the ids are held in."""
    kind = getattr(index, "categories", index).inferred_type
    return "integer" in kind or (kind == "floating" and (np.asarray(index, float) % 1 == 0).all())
