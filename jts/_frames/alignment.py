"""Lines up regressors with the labels of a series."""

import dataclasses

import numpy as np
import pandas as pd

from jts._frames import matching
from jts._frames.calendars import in_zone_of
from jts._frames.frames import sorted_rows
from jts._frames.labels import Labels
from jts._frames.values import PandasData, as_real
from jts._types import UserData

_STEPS_FOR_EACH_HOLIDAY = 10  # No market closes on more than a tenth of its days.


def align_regressors(
    exog: UserData, labels: Labels, length: int, source_index: pd.Index | None, name: str
) -> np.ndarray:
    """Regressors on the time axis of `labels`. Arrays go by the rows of the source."""
    if isinstance(exog, pd.Series | pd.DataFrame):
        frame = exog
    else:
        array = np.atleast_1d(as_real(exog, name))
        array = array.reshape(len(array), -1)
        index = labels.index if source_index is None else source_index
        if len(array) != len(index):
            return array
        frame = pd.DataFrame(array, index)
    values, given = sorted_rows(frame, name, multivariate=True)
    required = labels if source_index is None else sorted_rows(pd.Series(0.0, source_index), "y", False)[1]
    required = dataclasses.replace(
        required,
        stamps=in_zone_of(required.stamps, labels.stamps, "y"),
        series=labels.series if required.rows is None else required.series,
    )
    if labels.rows is None and len(labels.columns) < length:  # Regressors may cover the gaps of y.
        stamps = dataclasses.replace(labels, series=None).stamps_at(np.arange(1 - length, 1))
        labels = dataclasses.replace(labels, stamps=stamps, columns=np.arange(-length, 0))
    if given.rows is not None:
        labels, required = labels.long(), required.long()
    given = dataclasses.replace(given, stamps=in_zone_of(given.stamps, labels.stamps, name))
    wanted, needed = (x.stamps if given.rows is None else x.index for x in (labels, required))
    matching.positions(given.index, needed, f"`{name}` has no row for")
    at = given.index.get_indexer(wanted)
    return labels.place(np.where(at[:, None] < 0, np.nan, values[at]), length)


def open_times(past: Labels, steps: int, exog: PandasData) -> tuple[Labels, np.ndarray] | None:
    """The next `steps` trading times for which `exog` has rows.

    Also returns how many steps ahead each lies, with a row for each last stamp of `past`. The result is None
    if `exog` skips no time, or lacks more rows than holidays can explain.
    """
    calendar = past.calendar
    assert calendar is not None
    longest = (calendar.longest_holiday + 1) * calendar.steps_a_day
    possible = past.future(steps + steps // _STEPS_FOR_EACH_HOLIDAY + longest - 1)
    given = sorted_rows(exog, "exog", multivariate=True)[1]
    given = dataclasses.replace(given, stamps=in_zone_of(given.stamps, past.stamps, "exog"))
    by_series = given.rows is not None and past.rows is not None
    is_open = possible.index.isin(given.index) if by_series else possible.stamps.isin(given.stamps)
    is_open = is_open.reshape(len(past.last), -1)
    chosen = is_open & (is_open.cumsum(1) <= steps)
    if (chosen.sum(1) < steps).any() or chosen[:, :steps].all():
        return None
    ahead = chosen.nonzero()[1].reshape(-1, steps) + 1
    if np.diff(ahead, prepend=0).max() > longest:
        return None
    labels = dataclasses.replace(past.future(steps), stamps=possible.stamps[chosen.ravel()])
    stamps, count = past.last.append(labels.stamps), len(ahead)
    earlier = np.c_[np.arange(count), count + np.arange(ahead.size).reshape(ahead.shape)[:, :-1]]
    return labels, calendar.distances(stamps[earlier.ravel()], labels.stamps).reshape(ahead.shape).cumsum(1)
