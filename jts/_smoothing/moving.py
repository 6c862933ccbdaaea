"""Moving averages, linear filters and differences."""

import dataclasses

import numpy as np

from jts._backend.programs import padded_length
from jts._execution.execute import Operand, is_concrete, run
from jts._extras import require
from jts._frames import checks, matching
from jts._frames.data import Data, read_series
from jts._frames.values import as_real, is_pandas
from jts._kernels import shifts
from jts._smoothing import filters
from jts._smoothing.blocks import run_in_blocks
from jts._types import UserData, Values

_BUFFER_SIZE = 256  # With its usual, larger buffer, NumPy would copy short rows into it to subtract them.


def sma(
    y: UserData,
    window: int,
    *,
    center: bool = False,
    min_periods: int | None = None,
    time_axis: int | None = None,
) -> Values:
    """The simple moving average, at a cost that barely depends on the window.

    Each result depends only on its own window, so a spike, an infinity or a gap never outlives it.

    Args:
        y: One series or many.
        window: The number of points to average.
        center: Put each result in the middle of its window, as pandas does, and not at its end.
        min_periods: The fewest observed points that give a result; by default the whole window.
        time_axis: Where time is, for an array of several series.

    Example:
        >>> jts.sma([1e17, 1, 2, 3], 2)
        array([    nan, 5.0e+16, 1.5e+00, 2.5e+00])
    """
    data, window = read_series(y, time_axis), checks.whole_number(window, "window", 1)
    least, window = _min_periods(min_periods, window), len(_within_reach(window, center, data))
    static = window, bool(center), min(least, window)
    return data.like_input(run_in_blocks(filters.sma, static, data, memory=None if center else window))


def wma(
    y: UserData,
    weights: UserData,
    *,
    center: bool = False,
    min_periods: int | None = None,
    time_axis: int | None = None,
) -> Values:
    """The weighted moving average. The other arguments are those of `sma`.

    `weights` run from the oldest point to the newest, and are scaled to sum to one over the observed
    points. An integer n means 1, ..., n.

    Example:
        >>> jts.wma([3, 6, 9, 12], 2)
        array([nan,  5.,  8., 11.])
    """
    data = read_series(y, time_axis)
    if np.ndim(weights) == 0:
        window = checks.whole_number(weights, "weights", 1)
        places = _within_reach(window, center, data)
        weights = _coefficients(np.arange(1.0, len(places) + 1) + places.start, "weights", data)
    else:
        weights = _coefficients(weights, "weights", data)
        if is_concrete(weights.tree) and not np.asarray(weights.tree).sum(-1).all():
            raise ValueError("`weights` must not sum to zero; use `lfilter` for such a filter.")
        window = weights.tree.shape[-1]
        places = _within_reach(window, center, data)
        if len(places) < window:
            weights = weights._replace(tree=weights.tree[..., places.start : places.stop])
    static = bool(center), min(_min_periods(min_periods, window), len(places))
    memory = None if center else len(places)
    return data.like_input(run_in_blocks(filters.wma, static, data, weights, memory=memory))


def lfilter(b: UserData, a: UserData, x: UserData, *, time_axis: int | None = None) -> Values:
    """`scipy.signal.lfilter`, differentiable by the coefficients and the data.

        a[0] y[t] = b[0] x[t] + b[1] x[t-1] + ... - a[1] y[t-1] - ...

    The filter starts from rest at the first observation. Whatever depends on a later gap is NaN.
    """
    data = read_series(x, time_axis, name="x")
    b, a = (_first(_coefficients(*each, data), padded_length(data.length)) for each in ((b, "b"), (a, "a")))
    if is_concrete(a.tree) and not np.asarray(a.tree)[..., 0].all():
        raise ValueError("The first coefficient of `a` must not be zero.")
    return data.like_input(run(filters.lfilter, (), b, a, data.operand, timed_results=True))


def diff(y: UserData, d: int = 1, *, lag: int = 1, time_axis: int | None = None) -> Values:
    """(1 - B^lag)^d y, which is `d * lag` points shorter.

    Example:
        >>> jts.diff(np.array([5, 3, 200], np.uint8))
        array([ -2., 197.])
    """
    d, lag = checks.whole_number(d, "d"), checks.whole_number(lag, "lag", 1)
    data = read_series(y, time_axis)
    # A subtraction costs less than the way to XLA and back, so the data stays in its own library.
    subtract = shifts.difference if isinstance(data.values, np.ndarray) else shifts.compiled_difference
    with np.errstate(all="ignore"):
        np.setbufsize(_BUFFER_SIZE)  # Leaving the block resets it.
        changes = subtract(d, lag, data.values) if d else data.values.copy()
    labels = data.labels and data.labels.without_first(d * lag)
    return dataclasses.replace(data, labels=labels).like_input(changes)


def integrate(
    changes: UserData, initial: UserData, d: int = 1, *, lag: int = 1, time_axis: int | None = None
) -> Values:
    """Inverts `diff`, given each series' first `d * lag` values in the layout of `changes`.

    Example:
        >>> jts.integrate(jts.diff([1, 4, 9, 16], 2), [1, 4], 2)
        array([ 1.,  4.,  9., 16.])
    """
    d, lag = checks.whole_number(d, "d", 1), checks.whole_number(lag, "lag", 1)
    data = read_series(changes, time_axis, name="changes")
    if data.labels is not None:
        if not is_pandas(initial):
            raise TypeError(
                "With pandas `changes`, pass `initial` as the rows that `diff` removed, such as y.iloc[:1]."
            )
        whole = read_series(require("pandas", "pandas").concat([initial, changes]), None, name="changes")
        if whole.lengths is not None:  # A series may have been too short to leave any change.
            data = data.for_series(whole.series)
        initial = matching.with_columns(initial, data.series, "initial")
        data = dataclasses.replace(data, labels=whole.labels)
    elif np.shape(initial) in ((), data.batch) and d * lag == 1:
        initial, time_axis = as_real(initial, "initial")[..., None], -1
    first = read_series(initial, time_axis if np.ndim(initial) > 1 else None, name="initial")
    if first.length != d * lag:
        raise ValueError(
            f"`initial` must hold the first d * lag = {d * lag} values of each series; got {first.length}."
        )
    operands = data.operand, Operand(first.values, first.batch)
    return data.like_input(run(filters.integrate, (d, lag), *operands, timed_results=True))


def _within_reach(window: int, center: bool, data: Data) -> range:
    """The places in a window that can meet the data. The rest of a longer one changes no result."""
    widest = 2 * padded_length(data.length) + 1
    if window <= widest:
        return range(window)
    first = window // 2 - widest // 2 if center else window - widest
    return range(first, first + widest)


def _first(coefficients: Operand, count: int) -> Operand:
    """The first `count` coefficients. Later ones would meet no data."""
    array = coefficients.tree
    return coefficients._replace(tree=array[..., :count]) if array.shape[-1] > count else coefficients


def _min_periods(min_periods: int | None, window: int) -> int:
    least = window if min_periods is None else checks.whole_number(min_periods, "min_periods")
    if least > window:
        raise ValueError(f"`min_periods` cannot exceed the window of {window}; got {least}.")
    return least


def _coefficients(values: UserData, name: str, data: Data) -> Operand:
    series = data.series if getattr(values, "ndim", 1) > 1 else None
    array = as_real(matching.with_rows(values, series, name), name)
    array = array if array.ndim else array[None]
    if not array.shape[-1] or (is_concrete(array) and not np.isfinite(array).all()):
        raise ValueError(f"`{name}` must hold at least one number, and only finite ones.")
    return Operand(array, array.shape[:-1])
