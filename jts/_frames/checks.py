"""Checks of static arguments, with messages that name the argument and the remedy."""

import math
import numbers
from collections.abc import Collection

import jax

# An argument has one limit wherever its name appears. A larger value would take gigabytes or hours.
_LIMITS = {
    **dict.fromkeys(["steps", "horizon", "lags", "paths"], 10**8),  # Each is an axis of the result.
    **dict.fromkeys(["draws", "windows"], 10**6),  # Each costs a fit.
    **dict.fromkeys(["p", "q", "diff_lags", "seasons"], 10**4),  # Each is the side of a matrix.
    **dict.fromkeys(["d", "max_d"], 50),  # Each difference doubles the rounding error, and is compiled anew.
}
_MOST_ENTRIES = 10**10  # A `shape` with more entries would take over 40 GB even in float32.


def whole_number(value: object, name: str, minimum: int = 0, maximum: int | None = None) -> int:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"`{name}` sets a shape, so it must be a static Python integer, not a traced value.")
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"`{name}` must be an integer; got {value!r}.")
    if value < minimum:
        raise ValueError(f"`{name}` must be at least {minimum}; got {value}.")
    maximum = _LIMITS.get(name) if maximum is None else maximum
    if maximum is not None and int(value) > maximum:
        raise ValueError(f"`{name}` must be at most {maximum:,}; got {value:,}.")
    return int(value)


def periods(value: object, minimum: int) -> tuple[int, ...]:
    """One `season_length` or several, from the shortest to the longest."""
    given = list(value) if isinstance(value, Collection) and not isinstance(value, str) else [value]
    if not given:
        raise ValueError("`season_length` must hold at least one period.")
    return tuple(sorted({whole_number(each, "season_length", minimum) for each in given}))


def lags_within(lags: object, length: int, name: str = "lags", minimum: int = 0) -> int:
    lags = whole_number(lags, name, minimum)
    if lags >= length:
        raise ValueError(f"`{name}` must be less than the length of the series, {length}; got {lags}.")
    return lags


def whole_numbers(values: object, name: str, parts: str) -> tuple[int, ...]:
    """A sequence with one non-negative integer for each of the comma-separated `parts`."""
    if not isinstance(values, Collection) or len(values) != parts.count(",") + 1:
        raise ValueError(f"`{name}` must be ({parts}); got {values!r}.")
    return tuple(whole_number(value, name) for value in values)


def shape(value: object, name: str = "shape") -> tuple[int, ...]:
    sizes = tuple(whole_number(size, name) for size in (value if isinstance(value, Collection) else [value]))
    if math.prod(sizes) > _MOST_ENTRIES:
        raise ValueError(f"`{name}` must have at most {_MOST_ENTRIES:,} entries in all; got {sizes}.")
    return sizes


def one_of(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def probability[Level](value: Level, name: str) -> Level:
    if isinstance(value, numbers.Real) and not 0 < float(value) < 1:
        raise ValueError(f"`{name}` must lie strictly between 0 and 1, such as 0.95 for 95%; got {value}.")
    return value
