"""Regular calendars, and how to walk along them.

Everything is vectorised over the stamps of a whole panel, in which each series has its own dates.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

MONTHLY = ("month end", "month", "business month end", "business month start")
WEEKDAYS = "1111100"


@dataclasses.dataclass(frozen=True)
class Calendar:
    """Stamps that lie `step` `unit`s apart.

    Attributes:
        unit: "number"; "clock" or "wall clock", in microseconds; one of `MONTHLY`; "twice monthly";
            "trading"; "rows", for labels that only give an order; or else a pandas frequency string.
        step: The units between neighbours; in a trading session, the microseconds.
        times: The times of a trading session, in microseconds after midnight; None for one row a day.
        day: The day of the month that a "month" stamp stands for if a short month cut it back, perhaps one
            for each series; the earlier day of a "twice monthly" calendar.
        weekmask: The days of the week that have trading.
        later_day: The later day of a "twice monthly" calendar.
        counts_holidays: Whether a trading holiday is a missing observation, as a season needs it to be.
        span: The steps of the data that the calendar was found in, against which to judge a hole.
    """

    unit: str
    step: Any = 1
    times: np.ndarray | None = None
    day: Any = 0
    weekmask: str = WEEKDAYS
    later_day: int = 0
    counts_holidays: bool = False
    span: int = 0

    @property
    def steps_a_day(self) -> int:
        """The rows of a whole trading day."""
        return 1 if self.times is None else len(self.times)

    @property
    def longest_holiday(self) -> int:
        """In trading days. Markets close for a week at most, so a longer hole is lost data."""
        return int(np.busdaycalendar(self.weekmask).weekmask.sum())

    def of_series(self, rows: np.ndarray | int) -> "Calendar":
        """The calendar of the series at these positions in the panel."""
        return dataclasses.replace(self, day=self.day[rows]) if np.ndim(self.day) else self

    def shift(self, stamps: pd.Index, steps: np.ndarray) -> pd.Index:
        """Each stamp moved by its number of steps, with no regard to holidays."""
        if self.unit in ("number", "rows"):
            moved = stamps.to_numpy() + steps * np.array(self.step).astype(stamps.to_numpy().dtype)
            return pd.Index(moved, name=stamps.name)
        dates = as_dates(stamps)
        if self.unit == "clock":
            result = dates + steps * np.timedelta64(self.step, "us")
        elif self.unit in (*MONTHLY, "twice monthly", "wall clock", "trading"):
            wall = pd.DatetimeIndex(self.shift_wall(wall_clock(dates), steps))
            result = wall.tz_localize(dates.tz, np.ones(len(wall), bool), "shift_forward")
        else:
            offset = to_offset(self.unit)
            result = pd.DatetimeIndex([date + int(n) * offset for date, n in zip(dates, steps)])
        result = result.as_unit(dates.unit).rename(stamps.name)
        return result.to_period(stamps.freq) if isinstance(stamps, pd.PeriodIndex) else result

    def shift_wall(self, wall: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """`shift` for local times without a zone."""
        if self.unit == "wall clock":
            return wall + steps * np.timedelta64(self.step, "us")
        days = wall.astype("M8[D]")
        if self.unit == "trading":
            more, slot = np.divmod(self._slots(wall) + steps, self.steps_a_day)
            time_of_day = wall - days if self.times is None else self.times[slot].astype("m8[us]")
            return np.busday_offset(days, more, "backward", self.weekmask) + time_of_day
        if self.unit == "twice monthly":
            months, is_later = np.divmod(self._half_months(days) + steps, 2)
            day = np.where(is_later, self.later_day, self.day)
            return _on_day(months.astype("M8[M]"), day) + (wall - days)
        return self._shift_months(days, steps * self.step) + (wall - days)

    def distances(self, earlier: pd.Index, later: pd.Index) -> np.ndarray:
        """The number of steps between stamps; zero where the later one is off the calendar."""
        if self.unit == "rows":
            return np.ones(len(later), int)
        if self.unit == "trading":
            steps, _ = self.trading_steps(wall_clock(earlier), wall_clock(later))
            if not self.counts_holidays:  # Without a season, a special session does no harm.
                return steps
            if self.times is None:
                return steps * np.is_busday(wall_clock(later).astype("M8[D]"), self.weekmask)
        elif self.unit == "twice monthly":
            steps = self._half_months(wall_clock(later)) - self._half_months(wall_clock(earlier))
        elif self.unit in ("number", "clock", "wall clock", *MONTHLY):
            steps = (ordinals(later, self.unit) - ordinals(earlier, self.unit)) // self.step
        elif isinstance(offset := to_offset(self.unit), pd.offsets.Tick):
            steps = np.asarray((later - earlier) // pd.Timedelta(offset))
        else:
            grid = pd.date_range(as_dates(earlier).min(), as_dates(later).max(), freq=offset)
            steps = grid.searchsorted(as_dates(later)) - grid.searchsorted(as_dates(earlier))
        return np.where(self.shift(earlier, steps) == later, steps, 0)

    def trading_steps(self, earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps between local times, and the further ones that were skipped as whole holidays."""
        days = np.busday_count(earlier.astype("M8[D]"), later.astype("M8[D]"), self.weekmask)
        steps = days * self.steps_a_day + self._slots(later) - self._slots(earlier)
        # The series of a panel may keep different times, all of which are among `times`.
        steps = np.maximum(np.minimum(steps, (later - earlier).astype(np.int64) // self.step), 1)
        closed = (days > 0) & (days - 1 <= self.longest_holiday) & (not self.counts_holidays)
        return np.where(closed, 1, steps), closed * (days - 1) * self.steps_a_day

    def _slots(self, wall: np.ndarray) -> np.ndarray:
        """The place of each time in its trading day."""
        if self.times is None:
            return np.zeros(len(wall), int)
        return np.searchsorted(self.times, (wall - wall.astype("M8[D]")).astype(np.int64))

    def _half_months(self, wall: np.ndarray) -> np.ndarray:
        return 2 * wall.astype("M8[M]").astype(np.int64) + (day_of_month(wall) > self.day)

    def _shift_months(self, days: np.ndarray, months: np.ndarray) -> np.ndarray:
        """The day that the unit picks in the month so many months later."""
        month = days.astype("M8[M]") + months.astype("m8[M]")
        if self.unit == "month":
            ends_month = day_of_month(days + np.timedelta64(1, "D")) == 1
            return _on_day(month, np.maximum(day_of_month(days), ends_month * self.day))
        if self.unit == "business month start":
            return np.busday_offset(month.astype("M8[D]"), 0, "forward")
        last = _last_day(month)
        return last if self.unit == "month end" else np.busday_offset(last, 0, "backward")


def as_dates(stamps: pd.Index) -> pd.DatetimeIndex:
    return stamps.to_timestamp() if isinstance(stamps, pd.PeriodIndex) else stamps


def wall_clock(stamps: pd.Index) -> np.ndarray:
    """The local times, without their zone."""
    return as_dates(stamps).tz_localize(None).to_numpy().astype("M8[us]", copy=False)


def ordinals(stamps: pd.Index, unit: str) -> np.ndarray:
    """The stamps as whole numbers of a calendar's unit."""
    if unit == "number":
        return stamps.to_numpy().astype(np.int64)
    dates = as_dates(stamps)
    wall = wall_clock(dates.tz_convert("UTC") if unit == "clock" and dates.tz else dates)
    return (wall.astype("M8[M]") if unit in MONTHLY else wall).view(np.int64)


def day_of_month(wall: np.ndarray) -> np.ndarray:
    return (wall.astype("M8[D]") - wall.astype("M8[M]")).astype(np.int64) + 1


def _last_day(months: np.ndarray) -> np.ndarray:
    return (months + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")


def _on_day(months: np.ndarray, day: np.ndarray) -> np.ndarray:
    """That day of each month, or the last of a month that is too short."""
    return np.minimum(months.astype("M8[D]") + (day - 1).astype("m8[D]"), _last_day(months))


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
