"""Exponentially weighted moments of data that arrives piece by piece."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self, Unpack, cast

import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jts._execution.execute import Operand, common_batch, like, namespace, run
from jts._frames import checks
from jts._frames.data import labelled, read_next, read_series
from jts._frames.values import is_pandas
from jts._record import Batch, describe_batch, with_labels
from jts._smoothing import recursions
from jts._smoothing.exponential import Options, read_options
from jts._smoothing.recursions import Weighting
from jts._types import UserData, Values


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
    def start(
        cls, shape: int | Sequence[int] = (), *, dtype: DTypeLike = np.float64, **options: Unpack[Options]
    ) -> Self:
        """A state that has seen nothing, for a batch of this `shape`. The options are those of `ewma`."""
        weighting, rate = read_options(options, None)
        xp, shape = namespace(rate.tree), common_batch([rate, Operand(None, checks.shape(shape))])
        zeros: Any = np.zeros(shape, dtype) if xp is np else xp.zeros(shape, rate.tree.dtype)
        state = dict.fromkeys({*recursions.MEAN_STATE, *recursions.VARIANCE_STATE}, zeros)
        given = cast(dict, options)[weighting.keyword]
        labels = read_series(given.rename(0).to_frame().T, None).labels if is_pandas(given) else None
        return with_labels(cls(weighting, xp.full_like(zeros, rate.tree), state), labels)

    def update(self, y: UserData, *, time_axis: int | None = None) -> Self:
        """Takes in one new point for each series, or a stretch of them."""
        labels = self._labels
        if is_pandas(y) and y.ndim == 1 and y.index.nlevels == 1 and self.batch_shape:
            raise ValueError(
                "Pass new points as a DataFrame with a column for each series, such as frame.iloc[[-1]]."
            )
        if is_pandas(y) and labels is not None and labels.series is not None:
            data = read_series(y, time_axis).for_series(labels.series)
        else:
            data = read_next(y, self.batch_shape, (), None, time_axis)
            labels = read_series(y, time_axis).labels if is_pandas(y) else labels
        stream = Operand((self._rate, self._state), self.batch_shape)
        values = data.operand._replace(tree=like(self._rate, data.values))
        state = run(recursions.update_stream, (self._weighting,), stream, values, data.length_operand)
        return with_labels(dataclasses.replace(self, _state=state), labels)

    @property
    def mean(self) -> Values:
        """What `ewma` gives at the last point."""
        return self._moment(0)

    @property
    def var(self) -> Values:
        """What `ewm_var` gives at the last point."""
        return self._moment(1)

    @property
    def std(self) -> Values:
        """What `ewm_std` gives at the last point."""
        return self._moment(2)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.shape(self._rate)

    def __repr__(self) -> str:
        return f"EWMStream({describe_batch(self.batch_shape)})"

    def _moment(self, index: int) -> Values:
        moments = run(recursions.read_stream, (self._weighting,), Operand(self._state, self.batch_shape))
        return labelled(moments[index], (), self._labels)
