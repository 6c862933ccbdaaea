"""Sines and cosines as regressors for long or fractional seasons."""

import numbers
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from jts._extras import require
from jts._frames import checks
from jts._types import UserData


def fourier(times: UserData, period: UserData, order: int | Sequence[int]) -> UserData:
    """The first `order` harmonics of each period, as columns of sines and cosines.

    The phase depends only on the time, so the terms for future times continue those of the past. A harmonic
    that an earlier period has already given, and a sine that is zero at every whole time, are left out.

    Args:
        times: Positions such as `range(100, 112)`, or a pandas index, which gives a DataFrame.
        period: A length, or a list of them. For positions it is a number of steps, such as 365.25; for dates,
            a duration such as "7D"; for a `PeriodIndex`, a number of periods.
        order: The number of harmonics, for all periods or for each.

    Example:
        >>> jts.fourier(range(4, 7), 4, 1).round(9) + 0
        array([[ 0.,  1.],
               [ 1.,  0.],
               [ 0., -1.]])
    """
    periods = list(period) if isinstance(period, list | tuple) else [period]
    orders = list(order) if isinstance(order, Sequence) else [order] * len(periods)
    if len(orders) != len(periods):
        raise ValueError(f"`order` must be one number, or one for each of the {len(periods)} periods.")
    positions, lengths, is_whole = _positions_and_lengths(times, periods)
    columns, seen = {}, set()
    for name, length, count in zip(periods, lengths, orders):
        for harmonic in range(1, checks.whole_number(count, "order", 1) + 1):
            frequency = Fraction(harmonic) / Fraction(length)
            if is_whole and frequency > 0.5:
                raise ValueError(f"`order` must be at most half of the period {name}; got {count}.")
            angle = 2 * np.pi * harmonic * (positions % length / length)
            if frequency not in seen and not (is_whole and frequency == 0.5):
                columns[f"sin_{name}_{harmonic}"] = np.sin(angle)
            if frequency not in seen:
                columns[f"cos_{name}_{harmonic}"] = np.cos(angle)
            seen.add(frequency)
    if hasattr(times, "get_level_values"):
        return require("pandas", "pandas").DataFrame(columns, times)
    return np.stack(list(columns.values()), -1)


def _positions_and_lengths(times: UserData, periods: list) -> tuple[np.ndarray, list[float], bool]:
    """Both in one unit, and whether the positions are counts of steps. Dates go by the local clock."""
    if hasattr(times, "get_level_values"):
        times = times.get_level_values(-1)
    if hasattr(times, "tz_localize"):
        if any(isinstance(period, numbers.Real) for period in periods):
            raise TypeError('With dates, `period` must be a duration, such as "7D" or "365.25D".')
        seconds = np.asarray(times.tz_localize(None), "datetime64[us]").astype(np.int64) / 1e6
        return seconds, [require("pandas", "pandas").Timedelta(x).total_seconds() for x in periods], False
    if np.ndim(times) != 1 or not all(isinstance(x, numbers.Real) and float(x) >= 2 for x in periods):
        raise ValueError(
            "`times` must be a sequence such as range(100), and each `period` a number from 2 on."
        )
    positions = np.asarray(getattr(times, "asi8", times), float)
    return positions, list(map(float, periods)), bool((positions % 1 == 0).all())
