"""Turns pandas data, as people hold it, into sorted and padded arrays with `Labels`."""

import dataclasses

import numpy as np
import pandas as pd

from jts._frames.inference import infer
from jts._frames.labels import Labels
from jts._frames.pandas_values import real_values
from jts._frames.values import PandasData


def read_frame(
    data: PandasData, name: str, *, multivariate: bool, calendar: bool, season: int
) -> tuple[np.ndarray, Labels]:
    """Reads a Series, a wide DataFrame, or a long panel indexed by (id, time)."""
    values, labels = sorted_rows(data, name, multivariate)
    found, steps = infer(labels, name, season) if calendar else (None, np.ones(len(labels.follows), int))
    labels = dataclasses.replace(labels, calendar=found, columns=columns_from_steps(steps, labels.follows))
    return on_grid(values, labels, -labels.columns.min()), labels


def sorted_rows(data: PandasData, name: str, multivariate: bool) -> tuple[np.ndarray, Labels]:
    """The rows in order of series and time, with labels whose `columns` are yet to be filled in."""
    long = data.index.nlevels > 1
    values = real_values(data, name)
    if multivariate:
        data = data.to_frame() if data.ndim == 1 else data
        values = values.reshape(data.shape)
    elif long and data.ndim == 2:
        if data.shape[1] > 1:
            raise ValueError(
                f"A long panel has one value for each (id, time); pick one column of `{name}`: "
                f"{list(data.columns)[:5]}."
            )
        data, values = data.iloc[:, 0], values[:, 0]
    if data.ndim == 2 and data.columns.has_duplicates:
        raise ValueError(f"`{name}` has the column {data.columns[data.columns.duplicated()][0]!r} twice.")
    stamps, rows, series = _time_stamps(data.index, name), None, None
    if long:
        ids = data.index.droplevel(-1)
        rows, series = ids.factorize(sort=True)
        if (rows < 0).any():
            raise ValueError(f"`{name}` has a row without an id.")
        series = series.set_names(ids.names)
    elif not multivariate and data.ndim == 2:
        series = data.columns
    labels = Labels(
        stamps,
        np.zeros(len(stamps), int),
        rows,
        series=series,
        name=pd.Index([data.name], tupleize_cols=False) if data.ndim == 1 and data.name is not None else None,
        variables=data.columns if multivariate else None,
    )
    ranks = stamps.asi8 if hasattr(stamps, "asi8") else stamps.to_numpy()
    if ((ranks[1:] > ranks[:-1]) | ~labels.follows).all() and (rows is None or (np.diff(rows) >= 0).all()):
        return values, labels
    if not long and stamps.name is None and stamps.dtype.kind in "iu":
        raise ValueError(
            f"The index of `{name}` is unnamed, whole numbers and out of order, so it may be time or old row "
            "numbers. Call sort_index() if it is time, or reset_index(drop=True) to keep the rows' order."
        )
    order = np.lexsort([ranks] if rows is None else [ranks, rows])
    labels = dataclasses.replace(labels, stamps=stamps[order], rows=None if rows is None else rows[order])
    repeated = (np.diff(ranks[order]) == 0) & labels.follows
    if repeated.any():
        raise ValueError(
            f"`{name}` has the date {labels.index[np.argmax(repeated)]} more than once; "
            "drop or aggregate the duplicates."
        )
    return values[order], labels


def _time_stamps(index: pd.Index, name: str) -> pd.Index:
    stamps = index.get_level_values(-1)
    dated = pd.DatetimeIndex | pd.PeriodIndex
    if index.nlevels > 1 and isinstance(index.levels[0], dated) and not isinstance(stamps, dated):
        raise ValueError(f"`{name}` must be indexed by (id, time), with time last; call swaplevel().")
    if stamps.hasnans:
        raise ValueError(f"Row {np.argmax(stamps.isna())} of `{name}` has no date.")
    if isinstance(stamps, dated):
        return stamps
    if stamps.dtype.kind in "iufm":
        return stamps if isinstance(stamps.dtype, np.dtype) else pd.Index(stamps.to_numpy(), name=stamps.name)
    try:
        return pd.DatetimeIndex(pd.to_datetime(stamps.astype(object), format="ISO8601"), name=stamps.name)
    except (TypeError, ValueError):
        raise TypeError(
            f"The index of `{name}` must be time, but it holds text such as {stamps[0]!r}. "
            "Convert it with pandas.to_datetime; time goes in the rows."
        ) from None


def columns_from_steps(steps: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """Positions from the end of each series, given the steps between neighbouring rows."""
    positions = np.append(0, np.cumsum(steps))
    ends = np.flatnonzero(np.append(~follows, True))
    return positions - np.repeat(positions[ends], np.diff(ends, prepend=-1)) - 1


def on_grid(values: np.ndarray, labels: Labels, length: int) -> np.ndarray:
    grid = labels.place(values, length)
    return grid.T if labels.rows is None and labels.series is not None else grid
