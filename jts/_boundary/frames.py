"""Turns pandas data, as people hold it, into sorted and padded arrays with `Labels`."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from jts._boundary import calendars
from jts._boundary.labels import Labels

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def real_values(data: Any, name: str) -> np.ndarray:
    """The values as floats, with NaN for every kind of missing."""
    dtypes = {data.dtype} if data.ndim == 1 else set(data.dtypes.unique())
    if any(dtype.kind not in "fiub" for dtype in dtypes):
        for label, column in (data.to_frame(data.name or name) if data.ndim == 1 else data).items():
            if column.dtype.kind not in "fiub" and pd.api.types.infer_dtype(column) not in _NUMBERS:
                raise TypeError(
                    f"Column {label!r} of `{name}` holds {column.dtype} values, not numbers. "
                    "Move dates and ids to the index with set_index, and drop or convert text."
                )
        data = data.where(data.notna(), np.nan)
    narrow = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dtypes)
    masked = {} if all(isinstance(dtype, np.dtype) for dtype in dtypes) else {"na_value": np.nan}
    return data.to_numpy(np.float32 if narrow else np.float64, **masked)


def plain_values(data: Any, name: str) -> np.ndarray:
    """The values of a table that is not a time series, such as a field of labelled parameters."""
    values = real_values(data, name)
    if data.index.nlevels == 1:
        return values
    sizes = [data.index.get_level_values(level).nunique() for level in range(data.index.nlevels)]
    return values.reshape(*sizes, *values.shape[1:])


def read_frame(data: Any, name: str, *, multivariate: bool, calendar: bool) -> tuple[np.ndarray, Labels]:
    """Reads a Series, a wide DataFrame, or a long panel indexed by (id, time)."""
    values, labels = _sorted_rows(data, name, multivariate)
    follows = _follows(labels)
    steps = np.ones(len(follows), int)
    if calendar:
        found, steps = calendars.infer(labels.stamps, follows, name)
        labels = dataclasses.replace(labels, calendar=found)
    labels = dataclasses.replace(labels, columns=_columns(steps, follows))
    return _on_grid(values, labels, -labels.columns.min()), labels


def read_continuation(data: Any, past: Labels, name: str) -> tuple[np.ndarray, np.ndarray, Labels]:
    """Reads rows that follow `past`: the padded values, each series' number of new points, and labels.

    Dates that are skipped become gaps. A series that the new data leaves out stays where it was.
    """
    calendar = past.calendar
    assert calendar is not None
    multivariate = past.variables is not None
    if multivariate or (past.series is not None and data.index.nlevels == 1):
        if data.ndim == 1:
            raise ValueError(f"`{name}` must be a DataFrame with a row for each new date, or a long panel.")
        data = _with_columns(
            data, past.variables if multivariate else past.series, name, complete=multivariate
        )
    values, new = _sorted_rows(data, name, multivariate)
    if (new.series is None) != (past.series is None):
        raise ValueError(
            f"`{name}` must hold the same series as the fit, in a wide frame or indexed by (id, time)."
        )
    if new.rows is None and past.rows is not None:
        values, new = values.T.ravel(), new.long()
    if new.rows is not None and new.series is not None and past.series is not None:
        past = past.long()
        rows = _positions(past.series, new.series, f"`{name}` has a series that the fit lacks:")[new.rows]
        order = np.argsort(rows, kind="stable")
        values, new = (values[order], dataclasses.replace(new, stamps=new.stamps[order], rows=rows[order]))
    rows = np.zeros(len(values), int) if new.rows is None else new.rows
    follows = _follows(new)
    stamps = _in_zone_of(new.stamps, past.stamps, name)
    joined = past.last.append(stamps)
    earlier = joined[np.where(np.append(False, follows), np.arange(len(rows)) + len(past.last) - 1, rows)]
    steps = np.where(stamps > earlier, calendar.distances(earlier, stamps), 0)
    if (steps <= 0).any():
        at = np.argmax(steps <= 0)
        raise ValueError(
            f"`{name}` must continue the fit's calendar, but {stamps[at]} does not follow {earlier[at]}."
        )
    lengths = np.bincount(rows, steps, len(past.last)).astype(int)
    labels = dataclasses.replace(past, stamps=stamps, rows=new.rows, columns=_columns(steps[1:], follows))
    grid = _on_grid(values, labels, lengths.max())
    if new.rows is None:
        return grid, lengths[0], labels
    # A series without news keeps its last stamp, so that its forecasts start in the right place.
    idle = np.flatnonzero(lengths == 0)
    order = np.argsort(np.append(rows, idle), kind="stable")
    return (
        grid,
        lengths,
        dataclasses.replace(
            labels,
            stamps=stamps.append(past.last[idle])[order],
            rows=np.append(rows, idle)[order],
            columns=np.append(labels.columns, np.full(len(idle), -1))[order],
        ),
    )


def align_regressors(
    exog: Any, labels: Labels, length: int, source_index: pd.Index | None
) -> tuple[np.ndarray, pd.Index | None]:
    """Regressors on the time axis of `labels`, and their names. Arrays go by the rows of the source."""
    names = labels.regressors
    if isinstance(exog, pd.Series | pd.DataFrame):
        frame = exog.to_frame(exog.name or "x1") if exog.ndim == 1 else exog
        if names is not None and exog.ndim == 2:
            frame = _with_columns(frame, names, "exog", complete=True)
        names = frame.columns if names is None else names
    else:
        array = np.asarray(exog).reshape(len(exog), -1)
        index = labels.index if source_index is None else source_index
        if len(array) != len(index):
            return real_values(pd.DataFrame(array), "exog"), names
        frame = pd.DataFrame(array, index)
    values, given = _sorted_rows(frame, "exog", multivariate=True)
    required = labels if source_index is None else _sorted_rows(pd.Series(0.0, source_index), "y", False)[1]
    required = dataclasses.replace(
        required,
        stamps=_in_zone_of(required.stamps, labels.stamps, "y"),
        series=labels.series if required.rows is None else required.series,
    )
    if labels.rows is None and len(labels.columns) < length:  # Regressors may cover the gaps of y.
        labels = labels.along(np.arange(1 - length, 1))
    if given.rows is not None:
        labels, required = labels.long(), required.long()
    given = dataclasses.replace(given, stamps=_in_zone_of(given.stamps, labels.stamps, "exog"))
    wanted, needed = (x.stamps if given.rows is None else x.index for x in (labels, required))
    _positions(given.index, needed, "`exog` has no row for")
    at = given.index.get_indexer(wanted)
    return labels.place(np.where(at[:, None] < 0, np.nan, values[at]), length), names


def _sorted_rows(data: Any, name: str, multivariate: bool) -> tuple[np.ndarray, Labels]:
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
    if ((ranks[1:] > ranks[:-1]) | ~_follows(labels)).all() and (rows is None or (np.diff(rows) >= 0).all()):
        return values, labels
    if not long and stamps.name is None and stamps.dtype.kind in "iu":
        raise ValueError(
            f"The index of `{name}` is unnamed, whole numbers and out of order, so it may be time or old row "
            "numbers. Call sort_index() if it is time, "
            "or reset_index(drop=True) to keep the rows as they are."
        )
    order = np.lexsort([ranks] if rows is None else [ranks, rows])
    labels = dataclasses.replace(labels, stamps=stamps[order], rows=None if rows is None else rows[order])
    repeated = (np.diff(ranks[order]) == 0) & _follows(labels)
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


def _follows(labels: Labels) -> np.ndarray:
    """For each row but the first, whether the one before it is of the same series."""
    return np.ones(len(labels.stamps) - 1, bool) if labels.rows is None else np.diff(labels.rows) == 0


def _columns(steps: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """Positions from the end of each series, given the steps between neighbouring rows."""
    positions = np.append(0, np.cumsum(steps))
    ends = np.flatnonzero(np.append(~follows, True))
    return positions - np.repeat(positions[ends], np.diff(ends, prepend=-1)) - 1


def _on_grid(values: np.ndarray, labels: Labels, length: int) -> np.ndarray:
    grid = labels.place(values, length)
    return grid.T if labels.rows is None and labels.series is not None else grid


def _positions(known: pd.Index, wanted: pd.Index, complaint: str) -> np.ndarray:
    positions = known.get_indexer(wanted)
    if (positions < 0).any():
        raise ValueError(f"{complaint} {wanted[np.argmax(positions < 0)]}.")
    return positions


def _with_columns(frame: pd.DataFrame, columns: Any, name: str, *, complete: bool) -> pd.DataFrame:
    if complete:
        return frame.iloc[:, _positions(frame.columns, columns, f"`{name}` lacks the column")]
    _positions(columns, frame.columns, f"`{name}` has a series that the fit lacks:")
    return frame.reindex(columns=columns)


def _in_zone_of(stamps: pd.Index, other: pd.Index, name: str) -> pd.Index:
    """`stamps` made comparable with `other`."""

    def kind(index: pd.Index) -> str:
        if isinstance(index, pd.DatetimeIndex):
            return "dates with a time zone" if index.tz else "dates"
        return "numbers" if index.dtype.kind in "iuf" else str(index.dtype)

    if kind(stamps) != kind(other):
        raise ValueError(
            f"`{name}` is indexed by {kind(stamps)} and the series by {kind(other)}. "
            "Give it the same kind of index, or pass its values as an array."
        )
    return stamps.tz_convert(other.tz) if getattr(stamps, "tz", None) else stamps
