"""Checks of static arguments, with messages that name the argument and the remedy."""

import numbers
from collections.abc import Collection
from typing import Any

import jax


def whole_number(value: Any, name: str, minimum: int = 0) -> int:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"`{name}` sets a shape, so it must be a static Python integer, not a traced value.")
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"`{name}` must be an integer; got {value!r}.")
    if value < minimum:
        raise ValueError(f"`{name}` must be at least {minimum}; got {value}.")
    return int(value)


def whole_numbers(values: Any, name: str, parts: str) -> tuple[int, ...]:
    """A sequence with one non-negative integer for each of the comma-separated `parts`."""
    if not isinstance(values, Collection) or len(values) != parts.count(",") + 1:
        raise ValueError(f"`{name}` must be ({parts}); got {values!r}.")
    return tuple(whole_number(value, name) for value in values)


def shape(value: Any, name: str = "shape") -> tuple[int, ...]:
    return tuple(whole_number(size, name) for size in (value if isinstance(value, Collection) else [value]))


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def probability(value: Any, name: str) -> Any:
    if isinstance(value, numbers.Real) and not 0 < float(value) < 1:
        raise ValueError(f"`{name}` must lie strictly between 0 and 1, such as 0.95 or 0.05; got {value}.")
    return value
