"""Lines up regressors with the labels of a series."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from jts._boundary import matching
from jts._boundary.calendars import in_zone_of
from jts._boundary.frames import real_values, sorted_rows
from jts._boundary.labels import Labels

_LONGEST_CLOSURE = 5  # In weekdays.


def align_regressors(
    exog: Any, labels: Labels, length: int, source_index: pd.Index | None, name: str
) -> tuple[np.ndarray, pd.Index | None]:
    """Regressors on the time axis of `labels`, and their names. Arrays go by the rows of the source."""
    names = labels.regressors
    if isinstance(exog, pd.Series | pd.DataFrame):
        frame = matching.with_columns(exog, names, name)
        if frame.ndim == 1:
            frame = frame.to_frame("x1" if frame.name is None else frame.name)
        names = frame.columns if names is None else names
    else:
        array = np.reshape(exog, (len(exog) if np.ndim(exog) else 1, -1))
        index = labels.index if source_index is None else source_index
        if len(array) != len(index):
            return real_values(pd.DataFrame(array), name), names
        frame = pd.DataFrame(array, index)
    values, given = sorted_rows(frame, name, multivariate=True)
    required = labels if source_index is None else sorted_rows(pd.Series(0.0, source_index), "y", False)[1]
    required = dataclasses.replace(
        required,
        stamps=in_zone_of(required.stamps, labels.stamps, "y"),
        series=labels.series if required.rows is None else required.series,
    )
    if labels.rows is None and len(labels.columns) < length:  # Regressors may cover the gaps of y.
        labels = labels.along(np.arange(1 - length, 1))
    if given.rows is not None:
        labels, required = labels.long(), required.long()
    given = dataclasses.replace(given, stamps=in_zone_of(given.stamps, labels.stamps, name))
    wanted, needed = (x.stamps if given.rows is None else x.index for x in (labels, required))
    matching.positions(given.index, needed, f"`{name}` has no row for")
    at = given.index.get_indexer(wanted)
    return labels.place(np.where(at[:, None] < 0, np.nan, values[at]), length), names


def without_holidays(past: Labels, steps: int, exog: Any) -> Labels | None:
    """The next `steps` trading times for which `exog` has rows, unless it lacks more than holidays could."""
    assert past.calendar is not None
    times_a_day = 1 if past.calendar.times is None else len(past.calendar.times)
    possible = past.future(steps + steps // 10 + _LONGEST_CLOSURE * times_a_day)
    given = sorted_rows(exog, "exog", multivariate=True)[1]
    given = dataclasses.replace(given, stamps=in_zone_of(given.stamps, past.stamps, "exog"))
    by_series = given.rows is not None and past.rows is not None
    is_open = possible.index.isin(given.index) if by_series else possible.stamps.isin(given.stamps)
    is_open = is_open.reshape(len(past.last), -1)
    chosen = is_open & (is_open.cumsum(1) <= steps)
    if (chosen.sum(1) < steps).any() or chosen[:, :steps].all():
        return None
    return dataclasses.replace(past.future(steps), stamps=possible.stamps[chosen.ravel()])
