"""Finds the regular calendar behind the stamps of a series or a panel."""

import dataclasses
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from jts._frames import holes
from jts._frames.calendars import MONTHLY, WEEKDAYS, Calendar, day_of_month, ordinals, wall_clock
from jts._frames.codes import refuse_codes
from jts._frames.labels import Labels

_DAY = 86_400_000_000  # Times are counted in microseconds.
_EVERY_DAY = "1111111"
# Unless this share of neighbours lie one step apart, the step may be a mere common divisor.
_LEAST_REGULAR = 0.4
_DAYS_TO_SHOW_A_WEEK = 28  # Holidays close one day of the week twice running, but not four times.
_SESSIONS_TO_SHOW_THEIR_HOURS = 2  # With fewer rows, the times that occur may be a matter of chance.
# Half a month is 15 days, give or take two: the 15th of February is 13 days from its end.
_SHORTEST_HALF_MONTH, _LONGEST_HALF_MONTH = 13, 17
_LONGER_THAN_HALF_MONTH = 20  # Dates that are all more days apart cannot come twice a month.
_THURSDAY = 3  # Days are counted from the start of 1970, which fell on this day of the week.


class _Reading(NamedTuple):
    """A calendar, the steps between neighbouring rows, and the further steps skipped as holidays."""

    calendar: Calendar
    steps: np.ndarray
    skipped: np.ndarray | int = 0


def infer(labels: Labels, name: str, season: int) -> tuple[Calendar, np.ndarray]:
    """The calendar of sorted rows, and the steps between neighbours; one where a new series starts.

    Stamps that have no single reading are refused here, before any grid is allocated for them.
    """
    stamps, follows = labels.stamps, labels.follows
    dated = isinstance(stamps, pd.DatetimeIndex | pd.PeriodIndex)
    calendar, steps, skipped = _read_dates(labels, season) if dated else _read_numbers(labels, name)
    steps = np.where(follows, steps, 1)
    in_nanoseconds = isinstance(stamps, pd.DatetimeIndex) and stamps.unit == "ns"
    too_fine = in_nanoseconds and np.diff(stamps.asi8 % 1000)[follows].any()
    has_holes = steps.max(initial=1) > 1 or np.any(skipped)
    if too_fine or (has_holes and not _is_regular(steps[follows])):
        calendar, steps, skipped = _read_by_pandas(labels) or _refuse(labels, calendar, steps, name)
    # An index with a frequency has every date that it is meant to have.
    if has_holes and _stated_frequency(stamps) is None:
        holes.refuse_strays(labels, steps, name)
        holes.refuse_sparse(labels, calendar, steps + skipped, name)
    if calendar.counts_holidays and calendar.times is not None:
        _refuse_uneven_sessions(labels, calendar, season, name)
    count = 1 if labels.rows is None else int(labels.rows[-1]) + 1
    return dataclasses.replace(calendar, span=int(steps.sum() + 1) // count), steps


def _is_regular(steps: np.ndarray) -> bool:
    return not steps.size or (steps == 1).mean() >= _LEAST_REGULAR


def _stated_frequency(stamps: pd.Index) -> pd.offsets.BaseOffset | None:
    """The frequency that dates were given. That of periods is only their length."""
    return stamps.freq if isinstance(stamps, pd.DatetimeIndex) else None


def _in_units(labels: Labels, unit: str) -> _Reading:
    gaps = np.diff(ordinals(labels.stamps, unit))
    step = _common_divisor(gaps[labels.follows]) or (_DAY if "clock" in unit else 1)
    return _Reading(Calendar(unit, step), gaps // step)


def _common_divisor(gaps: np.ndarray) -> int:
    """Zero if there are no gaps. Most equal the first, and skipping those saves slow divisions."""
    return int(np.gcd.reduce(gaps[gaps != gaps[0]], initial=gaps[0])) if gaps.size else 0


def _read_numbers(labels: Labels, name: str) -> _Reading:
    stamps, follows = labels.stamps, labels.follows
    numbers = stamps.to_numpy()
    refuse_codes(numbers[:-1], numbers[1:], follows, name)
    if stamps.dtype.kind == "m" or (stamps.dtype.kind in "iu" and stamps.name is not None):
        return _in_units(labels, "number")
    gaps = np.diff(numbers)[follows]
    step = np.median(gaps).astype(gaps.dtype).item() if gaps.size else 1
    return _Reading(Calendar("rows", step), np.ones(len(follows), int))


def _read_dates(labels: Labels, season: int) -> _Reading:
    stamps, follows = labels.stamps, labels.follows
    wall = wall_clock(stamps)
    numbers = wall.view(np.int64) // _DAY  # Quicker than NumPy's arithmetic of dates.
    days, times = numbers.view("M8[D]"), wall.view(np.int64) - numbers * _DAY
    daily = (times[1:] == times[:-1])[follows].all()
    if daily and (by_month := _read_months(labels, days)):
        return by_month
    clock = _in_units(labels, "wall clock")
    if getattr(stamps, "tz", None) is not None and not daily:
        clock = max(_in_units(labels, "clock"), clock, key=lambda reading: reading.calendar.step)
    return _read_trading(labels, days, times, clock, season) or clock


def _read_months(labels: Labels, days: np.ndarray) -> _Reading | None:
    """Reads dates that keep to one day of the month, or to two that lie half a month apart."""
    follows = labels.follows
    gaps = np.diff(days.view(np.int64))[follows]
    if not gaps.size or gaps.min() < _SHORTEST_HALF_MONTH:
        return None

    def fits(calendar: Calendar, steps: np.ndarray) -> bool:
        return (calendar.shift_wall(days[:-1], steps) == days[1:])[follows].all()

    day = day_of_month(days)
    if gaps.min() > _LONGER_THAN_HALF_MONTH:
        clock, steps, _ = _in_units(labels, "month")
        rows = np.zeros(len(days), int) if labels.rows is None else labels.rows
        own = np.maximum.reduceat(day, np.flatnonzero(np.append(True, ~follows)))
        meant = own if own.min() < own.max() else int(own[0])
        # Without a day, dates that February cut back to the 28th stay there, as under pandas.DateOffset.
        for unit, kept in [*((unit, meant if unit == "month" else 0) for unit in MONTHLY), ("month", 0)]:
            calendar = Calendar(unit, clock.step, day=kept)
            if fits(calendar.of_series(rows[:-1]), steps):
                return _Reading(calendar, steps)
    calendar = Calendar("twice monthly", day=int(day.min()), later_day=int(day.max()))
    apart = calendar.later_day - calendar.day
    if _SHORTEST_HALF_MONTH <= apart <= _LONGEST_HALF_MONTH and gaps.min() < gaps.max():
        steps = calendar.distances(labels.stamps[:-1], labels.stamps[1:])
        if steps[follows].all():
            return _Reading(calendar, steps)
    return None


def _read_trading(
    labels: Labels, days: np.ndarray, times: np.ndarray, clock: _Reading, season: int
) -> _Reading | None:
    """Reads dates whose holes are mostly closed days or nights."""
    stated: pd.offsets.BaseOffset | None = getattr(labels.stamps, "freq", None)
    by_business_days = isinstance(stated, pd.offsets.BusinessDay) and stated.n == 1
    at = np.flatnonzero(labels.follows & (clock.steps != 1))
    if not by_business_days and (not at.size or clock.calendar.step > 2 * _DAY):
        return None
    step = clock.calendar.step
    calendar = Calendar("trading", counts_holidays=season > 0)
    intraday = (days[1:] == days[:-1])[labels.follows].any()
    if intraday:
        calendar = dataclasses.replace(calendar, step=step, times=np.sort(pd.unique(times)))
    elif step != _DAY:  # Then one step of the clock need not be one trading day.
        at = np.flatnonzero(labels.follows)
    if isinstance(stated, pd.offsets.BusinessDay | pd.offsets.BusinessHour):
        week = _weekmask(np.busdaycalendar(WEEKDAYS if stated.weekmask is None else stated.weekmask).weekmask)
    else:
        week = _open_days(days, calendar.steps_a_day, season)
    calendar = dataclasses.replace(calendar, weekmask=week)
    before, after = days[at], days[at + 1]
    open_days = np.busday_count(before, after, week)

    has_nights = intraday and calendar.steps_a_day * step < _DAY
    has_sessions = (
        has_nights and open_days.any() and len(days) >= _SESSIONS_TO_SHOW_THEIR_HOURS * calendar.steps_a_day
    )
    if week == _EVERY_DAY:  # Only the season can say that these nights are not zeros.
        has_sessions = has_sessions and season in (calendar.steps_a_day, 7 * calendar.steps_a_day)
    if not (by_business_days or has_sessions or (open_days < (after - before).astype(int)).any()):
        return None
    steps, skipped = np.ones_like(clock.steps), np.zeros_like(clock.steps)
    steps[at] = np.where(open_days, open_days, clock.steps[at])
    if intraday and not _is_regular(steps[labels.follows]):
        return None
    if not intraday:
        at = at[open_days > 1]
        has_stride = week == WEEKDAYS and len(at) == np.count_nonzero(labels.follows)
        if has_stride and (stride := _common_divisor(steps[at])) > 1 and not by_business_days:
            return _Reading(Calendar(f"{stride}B"), steps // stride)
    wall = wall_clock(labels.stamps)
    steps[at], skipped[at] = calendar.trading_steps(wall[at], wall[at + 1])
    return _Reading(calendar, steps, skipped)


def _open_days(days: np.ndarray, steps_a_day: int, season: int) -> str:
    """The weekmask of these dates. Where several would do, a season of just one week decides."""
    numbers = pd.unique(days.view(np.int64))
    counts = np.bincount((numbers + _THURSDAY) % 7, minlength=7)
    seen = _weekmask(counts)
    usual = _EVERY_DAY if counts[5:].any() else WEEKDAYS
    for week in (usual, seen, _EVERY_DAY):
        if season == week.count("1") * steps_a_day:
            return week
    is_working_week = usual == WEEKDAYS or seen.count("1") == 5
    return seen if is_working_week and np.ptp(numbers) >= _DAYS_TO_SHOW_A_WEEK else usual


def _weekmask(is_open: np.ndarray) -> str:
    return "".join("1" if flag else "0" for flag in is_open)


def _read_by_pandas(labels: Labels) -> _Reading | None:
    """Reads a rarer calendar, such as the third Friday of each month, that pandas has a name for."""
    stamps = labels.stamps
    if not isinstance(stamps, pd.DatetimeIndex) or not labels.follows.all():
        return None
    if stamps.freq is not None and to_offset(stamps.freqstr) == stamps.freq:
        return _Reading(Calendar(stamps.freqstr), np.ones(len(stamps) - 1, int))
    if inferred := pd.DatetimeIndex(stamps.to_series(), freq="infer").freqstr:
        return _Reading(Calendar(inferred), Calendar(inferred).distances(stamps[:-1], stamps[1:]))
    return None


def _refuse(labels: Labels, calendar: Calendar, steps: np.ndarray, name: str) -> NoReturn:
    """Names the likeliest reason why the stamps follow no calendar."""
    stamps, follows = labels.stamps, labels.follows
    gaps = np.diff(ordinals(stamps, "number" if calendar.unit == "number" else "clock"))
    holes.refuse_strays(labels, np.where(follows, gaps // max(int(np.median(gaps[follows])), 1), 1), name)
    counts = pd.Series(steps[follows]).value_counts()
    # Where dates are absent at random, one step is still about the commonest distance.
    if counts.get(1, 0) > max(counts.max() / 2, 1):
        holes.refuse_sparse(labels, calendar, steps, name)
    odd = follows & (gaps % max(pd.Series(gaps[follows]).mode()[0], 1) != 0)
    at = np.argmax(odd if odd.any() else steps != 1)
    raise ValueError(
        f"The dates of `{name}` follow no regular calendar: see the step from {stamps[at]} to "
        f"{stamps[at + 1]}. Resample the data, with zero or NaN for the dates that are absent, or pass its "
        "values without the index to treat the rows as consecutive."
    )


def _refuse_uneven_sessions(labels: Labels, calendar: Calendar, season: int, name: str) -> None:
    """Refuses a season that counts the rows of a usual day or week, if other times of day occur too."""
    wall = wall_clock(labels.stamps)
    days = wall.astype("M8[D]")
    for period, length, open_days in ("day", 1, 1), ("week", 7, calendar.longest_holiday):
        periods = (days.astype(np.int64) + _THURSDAY) // length
        ends = np.flatnonzero(np.diff(periods).astype(bool) | ~labels.follows)
        usual, full = int(np.median(np.diff(ends))) if len(ends) > 2 else 1, open_days * calendar.steps_a_day
        if usual > 1 and season % usual == 0 and season % full and full % season:
            _, first, counts = np.unique(wall - days, return_index=True, return_counts=True)
            raise ValueError(
                f"A usual {period} of `{name}` has {usual} rows, but with rarer times such as "
                f"{labels.stamps[first[counts.argmin()]]} it has {full}, which a season of {season} does not "
                "fit. Drop those rows, convert the dates to the market's time zone, or count the whole "
                f"{period} in the season."
            )
