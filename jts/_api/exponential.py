"""Exponentially weighted moments, over a whole history or as a stream."""

import dataclasses
import math
from typing import Any, Self, TypedDict, Unpack

import numpy as np
from jax import Array

from jts._api.arguments import like
from jts._boundary import checks
from jts._boundary.blocks import in_blocks
from jts._boundary.data import Data, as_real, is_pandas, labelled, read_next, read_series, read_system
from jts._boundary.execute import Operand, common_batch, is_concrete, namespace, run
from jts._math import exponential
from jts._math.exponential import Weighting
from jts._record import Batch, record

_RANGES = {
    "alpha": ("in (0, 1]", lambda x: (x > 0) & (x <= 1)),
    "decay": ("in [0, 1)", lambda x: (x >= 0) & (x < 1)),
    "span": ("at least 1", lambda x: x >= 1),
    "com": ("at least 0", lambda x: x >= 0),
    "halflife": ("positive", lambda x: x > 0),
}


class Options(TypedDict, total=False):
    """The keywords of every exponentially weighted function; see `ewma`."""

    alpha: Any
    decay: Any
    span: Any
    com: Any
    halflife: Any
    adjust: bool
    ignore_na: bool
    min_periods: int


def ewma(y: Any, *, time_axis: int | None = None, **options: Unpack[Options]) -> Array:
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
    data = read_series(y, time_axis)
    weighting, rate = _read_options(options, data)

    def smooth(values: Operand) -> Array:
        return run(exponential.mean, (weighting,), values, rate, timed_results=True)

    return data.like_input(in_blocks(smooth, data, _memory(weighting, rate)))


def ewm_var(y: Any, *, bias: bool = False, time_axis: int | None = None, **options: Unpack[Options]) -> Array:
    """The exponentially weighted variance, unbiased unless `bias`. The options are those of `ewma`."""
    return _smooth(exponential.variance, (bool(bias), False), read_series(y, time_axis), options)


def ewm_std(y: Any, *, bias: bool = False, time_axis: int | None = None, **options: Unpack[Options]) -> Array:
    """The square root of `ewm_var`."""
    return _smooth(exponential.variance, (bool(bias), True), read_series(y, time_axis), options)


def ewm_cov(y: Any, *, bias: bool = False, **options: Unpack[Options]) -> Array:
    """Exponentially weighted covariances, (..., T, k) -> (..., T, k, k), pair by pair across gaps."""
    return _smooth(
        exponential.covariance, (bool(bias), False), read_system(y), options, ("variable", "other")
    )


def ewm_corr(y: Any, **options: Unpack[Options]) -> Array:
    """Exponentially weighted correlations, (..., T, k) -> (..., T, k, k)."""
    return _smooth(exponential.covariance, (False, True), read_system(y), options, ("variable", "other"))


@record
class EWMStream(Batch):
    """The small state from which exponentially weighted moments go on as data arrives.

    It is a pytree, so it can be the carry of `lax.scan` or the argument of a jitted step.

    Example:
        >>> stream = jts.EWMStream.start(alpha=0.5).update([2, 4]).update(8)
        >>> print(stream.mean, jts.ewma([2, 4, 8], alpha=0.5)[-1])
        6.0 6.0
    """

    _weighting: Weighting = dataclasses.field(metadata={"static": True})
    _rate: Array
    _state: dict[str, Array]

    @classmethod
    def start(cls, shape: Any = (), *, dtype: Any = np.float64, **options: Unpack[Options]) -> Self:
        """A state that has seen nothing, for a batch of this `shape`. The options are those of `ewma`."""
        weighting, rate = _read_options(options, None)
        xp, shape = namespace(rate.tree), common_batch([rate, Operand(None, checks.shape(shape))])
        zeros: Any = np.zeros(shape, dtype) if xp is np else xp.zeros(shape, rate.tree.dtype)
        return cls(
            weighting,
            xp.full_like(zeros, rate.tree),
            dict.fromkeys({*exponential.MEAN_STATE, *exponential.VARIANCE_STATE}, zeros),
        )

    def update(self, y: Any, *, time_axis: int | None = None) -> Self:
        """Takes in one new point for each series, or a stretch of them."""
        labels = self._labels
        if is_pandas(y) and y.ndim == 1 and y.index.nlevels == 1 and self.batch_shape:
            raise ValueError(
                "Pass new points as a DataFrame with a column for each series, such as frame.iloc[[-1]]."
            )
        if is_pandas(y):
            y = y if labels is None or y.ndim == 1 else y.reindex(columns=labels.series)
            labels = read_series(y, time_axis).labels
        data = read_next(y, self.batch_shape, (), None, time_axis)
        lengths = np.asarray(data.length if data.lengths is None else data.lengths, np.int32)
        state = Operand((self._rate, self._state), self.batch_shape)
        values = data.operand._replace(tree=like(self._rate, data.values))
        return dataclasses.replace(
            self,
            _state=run(
                exponential.advance_stream, (self._weighting,), state, values, Operand(lengths, lengths.shape)
            ),
        )._labelled(labels)

    @property
    def mean(self) -> Array:
        """What `ewma` gives at the last point."""
        return self._moment(0)

    @property
    def var(self) -> Array:
        """What `ewm_var` gives at the last point."""
        return self._moment(1)

    @property
    def std(self) -> Array:
        """What `ewm_std` gives at the last point."""
        return self._moment(2)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.shape(self._rate)

    def __repr__(self) -> str:
        return f"EWMStream({self._describe_batch()})"

    def _moment(self, index: int) -> Array:
        moments = run(exponential.read_stream, (self._weighting,), Operand(self._state, self.batch_shape))
        return labelled(moments[index], (), self._labels)


def _smooth(function: Any, static: tuple, data: Data, options: Options, axes: tuple[str, ...] = ()) -> Array:
    weighting, rate = _read_options(options, data)
    return data.like_input(
        run(function, (weighting, *static), data.operand, rate, timed_results=True), ("time", *axes)
    )


def _memory(weighting: Weighting, rate: Operand) -> int | None:
    """The points after which a weight is far below rounding error, if that depends on time alone."""
    if (
        rate.batch
        or weighting.ignore_na
        or weighting.min_periods > 1
        or not isinstance(rate.tree, np.ndarray)
    ):
        return None
    return math.ceil(45 / exponential.ALPHA_FROM[weighting.keyword](np, rate.tree))


def _read_options(options: Any, data: Data | None) -> tuple[Weighting, Operand]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"Unexpected keyword {unknown.pop()!r}; the options are {', '.join(Options.__annotations__)}."
        )
    given = [keyword for keyword in _RANGES if options.get(keyword) is not None]
    if len(given) != 1:
        raise ValueError(f"Give exactly one of {', '.join(_RANGES)}; got {', '.join(given) or 'none'}.")
    keyword, rate = given[0], options[given[0]]
    if is_pandas(rate) and data is not None and data.labels is not None and data.labels.series is not None:
        rate = rate.loc[data.labels.series]
    rate, (wanted, is_valid) = as_real(rate, keyword), _RANGES[keyword]
    if is_concrete(rate) and not np.all(is_valid(np.asarray(rate)) & np.isfinite(rate)):
        raise ValueError(f"`{keyword}` must be {wanted}; got {options[keyword]}.")
    if (
        data is not None
        and rate.ndim > len(data.batch)
        and (data.labels is not None or data.time_axis is not None)
    ):
        raise ValueError(
            f"`{keyword}` must be one number or one for each series, {data.batch}; got shape {rate.shape}."
        )
    least = checks.whole_number(options.get("min_periods") or 0, "min_periods")
    weighting = Weighting(
        keyword, bool(options.get("adjust", True)), bool(options.get("ignore_na", False)), least
    )
    return weighting, Operand(rate, rate.shape)
