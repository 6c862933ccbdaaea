"""Finds the regular calendar behind time stamps, and walks along it.

Everything is vectorised over the stamps of a whole panel, in which each series has its own dates.
"""

import dataclasses
import itertools
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from jts._record import saved

_MONTHLY = ("month end", "month", "business month end", "business month start")
_DAY = 86_400_000_000
_LEAST_REGULAR = 0.4  # The share of neighbouring stamps that must be exactly one step apart.


@saved
@dataclasses.dataclass(frozen=True)
class Calendar:
    """Stamps that lie `step` `unit`s apart.

    The units are "number"; "clock" and "wall clock", in microseconds; the monthly ones; "trading",
    whose rows are consecutive and fall at `times` (microseconds after midnight) on the days of `weekmask`;
    "rows", for labels that only give an order; and a pandas frequency string for any other. A "month"
    stamp that a short month cut back stands for the `day` of the month.
    """

    unit: str
    step: Any = 1
    times: np.ndarray | None = None
    day: int = 0
    weekmask: str = "1111100"

    def shift(self, stamps: pd.Index, steps: np.ndarray) -> pd.Index:
        """Each stamp moved by its number of steps."""
        if self.unit in ("number", "rows"):
            moved = stamps.to_numpy() + steps * np.array(self.step).astype(stamps.to_numpy().dtype)
            return pd.Index(moved, name=stamps.name)
        dates = _dates(stamps)
        if self.unit == "clock":
            result = dates + steps * np.timedelta64(self.step, "us")
        elif self.unit in (*_MONTHLY, "wall clock", "trading"):
            wall = pd.DatetimeIndex(self._shift_wall(_wall(dates), steps))
            result = wall.tz_localize(dates.tz, np.ones(len(wall), bool), "shift_forward")
        else:
            offset = to_offset(self.unit)
            result = pd.DatetimeIndex([date + int(n) * offset for date, n in zip(dates, steps)])
        result = result.as_unit(dates.unit).rename(stamps.name)
        return result.to_period(stamps.freq) if isinstance(stamps, pd.PeriodIndex) else result

    def distances(self, earlier: pd.Index, later: pd.Index) -> np.ndarray:
        """The number of steps between stamps; zero where the later one is off the calendar."""
        if self.unit in ("number", "clock", "wall clock", *_MONTHLY):
            steps = (_ordinals(later, self.unit) - _ordinals(earlier, self.unit)) // self.step
        elif self.unit in ("rows", "trading"):
            return np.ones(len(later), int)
        else:
            grid = pd.date_range(_dates(earlier).min(), _dates(later).max(), freq=self.unit)
            steps = grid.searchsorted(_dates(later)) - grid.searchsorted(_dates(earlier))
        return np.where(self.shift(earlier, steps) == later, steps, 0)

    def _shift_wall(self, wall: np.ndarray, steps: np.ndarray) -> np.ndarray:
        if self.unit == "wall clock":
            return wall + steps * np.timedelta64(self.step, "us")
        days = wall.astype("M8[D]")
        if self.unit == "trading":
            times = wall[:1] - days[:1] if self.times is None else self.times.astype("m8[us]")
            more, slot = np.divmod(np.searchsorted(times, wall - days) * (len(times) > 1) + steps, len(times))
            time_of_day = times[slot] if len(times) > 1 else wall - days
            return np.busday_offset(days, more, "backward", self.weekmask) + time_of_day
        return _anchored(days, steps * self.step, self.unit, self.day) + (wall - days)


def infer(stamps: pd.Index, follows: np.ndarray, name: str) -> tuple[Calendar, np.ndarray]:
    """The calendar of sorted stamps, and the steps between neighbours.

    `follows` marks the neighbouring pairs that belong to one series; the others get one step.
    """
    stated: Any = getattr(stamps, "freq", None)
    if isinstance(stated, pd.offsets.CustomBusinessDay) and stated.n == 1:
        return Calendar("trading", weekmask=stated.weekmask), np.ones(len(follows), int)
    calendar, jumps = _best_guess(stamps, follows)
    steps = np.where(follows, jumps, 1)
    within = steps[follows]
    # Whole numbers with wide holes are more likely dates in disguise, such as 202412, 202501.
    widest = 2 if calendar.unit == "number" else 100
    regular = not within.size or ((within == 1).mean() >= _LEAST_REGULAR and within.mean() <= widest)
    in_nanoseconds = isinstance(stamps, pd.DatetimeIndex) and stamps.unit == "ns"
    too_fine = in_nanoseconds and np.diff(stamps.asi8 % 1000)[follows].any()
    if regular and not too_fine:
        return calendar, np.ones_like(steps) if calendar.unit == "trading" else steps
    alone = isinstance(stamps, pd.DatetimeIndex) and follows.all()
    if alone and stated is not None and to_offset(stated.freqstr) == stated:
        return Calendar(stated.freqstr), np.ones_like(steps)
    if alone and (inferred := pd.DatetimeIndex(stamps.to_series(), freq="infer").freqstr):
        calendar = Calendar(inferred)
        return calendar, calendar.distances(stamps[:-1], stamps[1:])
    gaps = np.diff(_ordinals(stamps, "clock" if calendar.unit != "number" else "number"))
    usual = pd.Series(gaps[follows]).mode()[0]
    odd = follows & (gaps % usual != 0)
    at = np.argmax(odd if odd.any() else steps != 1)
    raise ValueError(
        f"The dates of `{name}` follow no regular calendar: see the step from {stamps[at]} to "
        f"{stamps[at + 1]}. Resample the data, or pass its values without the index to treat the rows as "
        "consecutive."
    )


def _best_guess(stamps: pd.Index, follows: np.ndarray) -> tuple[Calendar, np.ndarray]:
    def in_units(unit: str) -> tuple[Calendar, np.ndarray]:
        gaps = np.diff(_ordinals(stamps, unit))
        step = int(np.gcd.reduce(gaps[follows])) or (_DAY if "clock" in unit else 1)
        return Calendar(unit, step), gaps // step

    if not isinstance(stamps, pd.DatetimeIndex | pd.PeriodIndex):
        if stamps.dtype.kind == "m" or (stamps.dtype.kind in "iu" and stamps.name is not None):
            return in_units("number")
        gaps = np.diff(stamps.to_numpy())[follows]
        return Calendar("rows", np.median(gaps).astype(gaps.dtype).item() if gaps.size else 1), follows * 1

    wall = _wall(_dates(stamps))
    days = wall.astype("M8[D]")
    times = wall - days
    daily = (times[1:] == times[:-1])[follows].all()
    day_gaps = np.diff(days).astype(int)[follows]
    if daily and day_gaps.size and day_gaps.min() > 20:
        months = np.diff(days.astype("M8[M]")).astype(int)
        latest = int(_dates(stamps).day.max())
        for unit, day in itertools.product(_MONTHLY, (latest, 0)):
            if (_anchored(days[:-1], months, unit, day) == days[1:])[follows].all():
                calendar, jumps = in_units(unit)
                return dataclasses.replace(calendar, day=day), jumps
    calendar, jumps = in_units("wall clock")
    if getattr(stamps, "tz", None) is not None and not daily:
        absolute = in_units("clock")
        calendar, jumps = max(absolute, (calendar, jumps), key=lambda guess: guess[0].step)
    if calendar.step <= 2 * _DAY and np.is_busday(days).all():
        business = np.busday_count(days[:-1], days[1:])
        if daily and (stride := np.gcd.reduce(business[follows])) > 1 and (jumps[follows] > 1).any():
            return Calendar(f"{stride}B"), business // stride
        if (business[follows] < day_gaps).any() or getattr(stamps, "freqstr", None) == "B":
            if daily:
                return Calendar("trading"), business
            intraday = Calendar("trading", 1, np.unique(times).astype(np.int64))
            return intraday, np.where(business, business, jumps)
    return calendar, jumps


def _dates(stamps: pd.Index) -> pd.DatetimeIndex:
    return stamps.to_timestamp() if isinstance(stamps, pd.PeriodIndex) else stamps


def _wall(dates: pd.DatetimeIndex) -> np.ndarray:
    return dates.tz_localize(None).to_numpy().astype("M8[us]")


def _ordinals(stamps: pd.Index, unit: str) -> np.ndarray:
    if unit == "number":
        return stamps.to_numpy().astype(np.int64)
    dates = _dates(stamps)
    wall = _wall(dates.tz_convert("UTC") if unit == "clock" and dates.tz else dates)
    return (wall.astype("M8[M]") if unit in _MONTHLY else wall).astype(np.int64)


def _anchored(days: np.ndarray, months: np.ndarray, unit: str, day: int) -> np.ndarray:
    """The day that `unit` picks in the month so many months later."""
    month = days.astype("M8[M]")
    first, following = ((month + (months + extra).astype("m8[M]")).astype("M8[D]") for extra in (0, 1))
    last = following - np.timedelta64(1, "D")
    if unit == "month":
        since_first = (days - month.astype("M8[D]")).astype(int)
        ends_month = (days + np.timedelta64(1, "D")).astype("M8[M]") > month
        return np.minimum(first + np.maximum(since_first, ends_month * (day - 1)).astype("m8[D]"), last)
    if unit == "business month start":
        return np.busday_offset(first, 0, "forward")
    return last if unit == "month end" else np.busday_offset(last, 0, "backward")


def in_zone_of(stamps: pd.Index, other: pd.Index, name: str) -> pd.Index:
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
