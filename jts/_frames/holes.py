"""Refuses holes in a calendar that may be something other than missing observations."""

import numpy as np
import pandas as pd

from jts._frames.calendars import WEEKDAYS, Calendar, wall_clock
from jts._frames.labels import Labels

# Absent dates may stand for zeros. Up to this share, taking them for gaps changes little.
_MOST_ABSENT = 0.25
_CHANCE = 5  # A series may lack this many standard deviations more dates than its panel does, by chance.
_FEWEST_HOLES_IN_UPDATE = 10  # Fewer holes a series are an outage, and say nothing of how rows are recorded.

# Rows are strays if they are few, and the hole that cuts them off is long by each of these measures.
_MOST_STRAYS = 30  # More rows are a stretch of real data, and not mistyped dates.
_SHORTEST_HOLE = 20  # A hole of no more steps is an ordinary gap.
_STEPS_FOR_EACH_STRAY = 10  # The more rows are cut off, the longer the hole must be.
_SHARE_OF_SERIES = 0.1  # A hole that is shorter than this share of the rows does little harm.
_WRONG_YEAR = np.timedelta64(300, "D")  # This is far, however long the series is.


def refuse_strays(labels: Labels, steps: np.ndarray, name: str) -> None:
    """Refuses a few rows that lie far before or after the rest of their series."""
    at = np.flatnonzero(steps > _SHORTEST_HOLE)
    starts, stops = _extent(labels, at)
    before, after = at + 1 - starts, stops - at - 1
    near, far = np.where(after <= before, [at, at + 1], [at + 1, at])
    count, longest = np.minimum(before, after), _SHARE_OF_SERIES * (stops - starts)
    few = count <= _MOST_STRAYS
    _refuse_far(labels, far[few], labels.stamps[near[few]], steps[at][few], count[few], longest[few], name)


def refuse_sparse(labels: Labels, calendar: Calendar, steps: np.ndarray, name: str) -> None:
    """Refuses a panel that lacks over a quarter of its dates, or a series that does so beyond chance."""
    starts = np.flatnonzero(np.append(True, ~labels.follows))
    absent = np.add.reduceat(np.append((steps - 1) * labels.follows, 0), starts)
    dates = absent + np.diff(starts, append=len(labels.stamps))
    share = absent.sum() / dates.sum()
    sparse = absent > _MOST_ABSENT * dates
    if share <= _MOST_ABSENT:
        sparse &= absent > share * dates + _CHANCE * (np.sqrt(share * dates) + 1)
    if not sparse.any():
        return
    worst = np.argmax(sparse * absent)
    start = starts[worst]
    at = int(start + np.argmax(steps[start : start + dates[worst] - absent[worst] - 1]))
    raise ValueError(
        f"{_subject(labels, at, name)} has no row for {absent[worst]:,} of its {dates[worst]:,} dates, such "
        f"as those between {labels.stamps[at]} and {labels.stamps[at + 1]}. Are they missing, or zero? "
        f"{_how_to_fill(labels, calendar, name)}"
    )


def refuse_in_update(new: Labels, earlier: pd.Index, steps: np.ndarray, span: int, name: str) -> None:
    """`refuse_strays` and `refuse_sparse` for new rows that continue `span` steps of data.

    Each row lies `steps` after its `earlier` stamp.
    """
    at = np.flatnonzero(steps > _SHORTEST_HOLE)
    # New rows are often few, so their hole must be one that would have made the whole series too sparse.
    longest = span * _MOST_ABSENT / (1 - _MOST_ABSENT)
    _refuse_far(new, at, earlier[at], steps[at], _extent(new, at)[1] - at, longest, name)
    n_holes, n_series = np.count_nonzero(steps[1:][new.follows] > 1), np.append(1, ~new.follows).sum()
    if n_holes >= _FEWEST_HOLES_IN_UPDATE * n_series:
        assert new.calendar is not None
        refuse_sparse(new, new.calendar, steps[1:], name)


def _refuse_far(
    labels: Labels,
    rows: np.ndarray,
    nearest: pd.Index,
    steps: np.ndarray,
    count: np.ndarray,
    longest: np.ndarray | float,
    name: str,
) -> None:
    """Each of `rows` lies `steps` from its `nearest` stamp, at the edge of `count` rows that are cut off."""
    stamps, is_far = labels.stamps[rows], steps > longest
    if isinstance(stamps, pd.DatetimeIndex | pd.PeriodIndex):
        is_far |= abs(wall_clock(stamps) - wall_clock(nearest)) > _WRONG_YEAR
    stray = is_far & (steps > _STEPS_FOR_EACH_STRAY * count)
    if stray.any():
        at = np.argmax(stray * steps)
        raise ValueError(
            f"{_subject(labels, rows[at], name)} has the date {stamps[at]}, far from the rest of its rows: "
            f"the nearest is {nearest[at]}. Correct or drop it. If it is right, add rows of NaN for the "
            "dates between, with asfreq or reindex."
        )


def _extent(labels: Labels, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the series of each of these rows starts and stops."""
    if labels.rows is None:
        return np.zeros_like(at), np.full_like(at, len(labels.stamps))
    series = labels.rows[at]
    return np.searchsorted(labels.rows, series), np.searchsorted(labels.rows, series, "right")


def _subject(labels: Labels, row: int, name: str) -> str:
    if labels.rows is None or labels.series is None:
        return f"`{name}`"
    return f"Series {labels.series[labels.rows[row]]} of `{name}`"


def _how_to_fill(labels: Labels, calendar: Calendar, name: str) -> str:
    frequency = _frequency(labels.stamps, calendar)
    call = f"asfreq({frequency!r}, fill_value=0)" if frequency else "reindex(every_date, fill_value=0)"
    if labels.rows is not None and labels.series is not None:
        ids = 0 if labels.series.nlevels == 1 else list(range(labels.series.nlevels))
        call = f"groupby(level={ids}).apply(lambda s: s.droplevel({ids}).{call})"
    codes = " If the numbers stand for dates, convert them." * (labels.stamps.dtype.kind in "iu")
    return (
        f"For zero, pass {name}.{call}; for missing, leave out fill_value, which gives rows of NaN. "
        f"To treat the rows as consecutive, pass the values without the index.{codes}"
    )


def _frequency(stamps: pd.Index, calendar: Calendar) -> str | None:
    """What `asfreq` calls the commoner calendars."""
    if not isinstance(stamps, pd.DatetimeIndex):
        return None
    if "clock" in calendar.unit:
        step = pd.Timedelta(microseconds=calendar.step)
        count, unit = step // pd.Timedelta(1, step.resolution_string), step.resolution_string
    elif calendar.unit == "month end" or (calendar.unit == "month" and stamps.is_month_start.all()):
        count, unit = calendar.step, "MS" if calendar.unit == "month" else "ME"
    elif calendar.unit == "trading" and calendar.times is None and calendar.weekmask == WEEKDAYS:
        count, unit = 1, "B"
    else:
        return None
    return unit if count == 1 else f"{count}{unit}"
