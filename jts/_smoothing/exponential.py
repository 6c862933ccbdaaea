"""Exponentially weighted moments over a whole history."""

import math
from collections.abc import Callable, Mapping
from typing import TypedDict, Unpack

import numpy as np

from jts._execution.execute import Operand, is_concrete
from jts._frames import checks, matching
from jts._frames.data import Data, read_series, read_system
from jts._frames.values import as_real
from jts._smoothing import recursions
from jts._smoothing.blocks import run_in_blocks
from jts._smoothing.recursions import Weighting
from jts._types import UserData, Values

_PAIR_AXES = ("variable", "other")
_RANGES = {
    "alpha": ("in (0, 1]", lambda x: (x > 0) & (x <= 1)),
    "decay": ("in [0, 1)", lambda x: (x >= 0) & (x < 1)),
    "span": ("at least 1", lambda x: x >= 1),
    "com": ("at least 0", lambda x: x >= 0),
    "halflife": ("positive", lambda x: x > 0),
}
_LOG_NEGLIGIBLE_WEIGHT = -40  # A weight of exp(-40) is below the rounding error of float64.
_LARGEST_ALPHA = 0.9  # A larger alpha is given the memory of this one, since the logarithm fails at 1.


class Options(TypedDict, total=False):
    """The keywords of every exponentially weighted function; see `ewma`."""

    alpha: UserData
    decay: UserData
    span: UserData
    com: UserData
    halflife: UserData
    adjust: bool
    ignore_na: bool
    min_periods: int


def ewma(y: UserData, *, time_axis: int | None = None, **options: Unpack[Options]) -> Values:
    """The exponentially weighted moving average, as `pandas.Series.ewm(...).mean()`.

    Give exactly one of the five rate keywords. The rate is differentiable and may differ by series.

    Args:
        y: One series or many. NaN and, as in pandas, infinities are missing.
        time_axis: Where time is, for an array of several series.
        alpha: The weight of the new value.
        decay: The weight of the old one, 1 - alpha. The effective window is 1 / (1 - decay).
        span: alpha = 2 / (span + 1).
        com: alpha = 1 / (com + 1).
        halflife: The steps in which a weight halves.
        adjust: If true, the default, divide by the sum of the weights so far, which is Adam's bias
            correction. If false, run s = decay * s + alpha * y from the first observation.
        ignore_na: If true, weights do not decay during a gap.
        min_periods: The fewest observations that give a result.

    Example:
        >>> jts.ewma([2, 4, 8], decay=0.5, adjust=False)
        array([2. , 3. , 5.5])
    """
    return _smooth(recursions.mean, (), read_series(y, time_axis), options)


def ewm_var(
    y: UserData, *, bias: bool = False, time_axis: int | None = None, **options: Unpack[Options]
) -> Values:
    """The exponentially weighted variance, unbiased unless `bias`. The options are those of `ewma`."""
    return _smooth(recursions.variance, (bool(bias), False), read_series(y, time_axis), options)


def ewm_std(
    y: UserData, *, bias: bool = False, time_axis: int | None = None, **options: Unpack[Options]
) -> Values:
    """The square root of `ewm_var`."""
    return _smooth(recursions.variance, (bool(bias), True), read_series(y, time_axis), options)


def ewm_cov(y: UserData, *, bias: bool = False, **options: Unpack[Options]) -> Values:
    """Exponentially weighted covariances, (..., T, k) -> (..., T, k, k), pair by pair across gaps."""
    return _smooth(recursions.covariance, (bool(bias), False), read_system(y), options, _PAIR_AXES)


def ewm_corr(y: UserData, **options: Unpack[Options]) -> Values:
    """Exponentially weighted correlations, (..., T, k) -> (..., T, k, k)."""
    return _smooth(recursions.covariance, (False, True), read_system(y), options, _PAIR_AXES)


def _smooth(
    function: Callable, static: tuple, data: Data, options: Options, axes: tuple[str, ...] = ()
) -> Values:
    weighting, rate = read_options(options, data)
    memory = None if axes else _memory(weighting, rate)
    values = run_in_blocks(function, (weighting, *static), data, rate, memory=memory)
    return data.like_input(values, ("time", *axes))


def _memory(weighting: Weighting, rate: Operand) -> int | None:
    """The points after which a weight is far below rounding error, if that depends on time alone."""
    counts_points = weighting.ignore_na or weighting.min_periods > 1
    if counts_points or rate.batch or not isinstance(rate.tree, np.ndarray):
        return None
    alpha = min(float(recursions.ALPHA_FROM[weighting.keyword](np, rate.tree)), _LARGEST_ALPHA)
    return math.ceil(_LOG_NEGLIGIBLE_WEIGHT / math.log1p(-alpha))


def read_options(options: Mapping[str, UserData], data: Data | None) -> tuple[Weighting, Operand]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"Unexpected keyword {unknown.pop()!r}; the options are {', '.join(Options.__annotations__)}."
        )
    given = [keyword for keyword in _RANGES if options.get(keyword) is not None]
    if len(given) != 1:
        raise ValueError(f"Give exactly one of {', '.join(_RANGES)}; got {', '.join(given) or 'none'}.")
    keyword, rate = given[0], options[given[0]]
    rate = matching.with_rows(rate, data and data.series, keyword)
    rate, (wanted, is_valid) = as_real(rate, keyword), _RANGES[keyword]
    if is_concrete(rate) and not np.all(is_valid(np.asarray(rate)) & np.isfinite(rate)):
        raise ValueError(f"`{keyword}` must be {wanted}; got {options[keyword]}.")
    has_layout = data is not None and (data.labels is not None or data.time_axis is not None)
    if data is not None and has_layout and rate.ndim > len(data.batch):
        raise ValueError(
            f"`{keyword}` must be one number or one for each series, {data.batch}; got shape {rate.shape}."
        )
    least = checks.whole_number(options.get("min_periods") or 0, "min_periods")
    adjust, ignore_na = bool(options.get("adjust", True)), bool(options.get("ignore_na", False))
    return Weighting(keyword, adjust, ignore_na, least), Operand(rate, rate.shape)
