"""The points that a forecast covers: their regressors and their labels."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from jts._execution.execute import Operand, namespace
from jts._frames import matching
from jts._frames.data import Data
from jts._frames.names import Names
from jts._frames.regressors import read_regressors
from jts._frames.values import is_pandas
from jts._types import AnyArray, UserData

if TYPE_CHECKING:
    from jts._frames.labels import Labels


class Future(NamedTuple):
    """The regressors of each step that the model takes, and the labels or names of the points asked for.

    A seasonal model also steps through holidays. `wanted` then holds the other steps, for each series or all.
    """

    regressors: Operand
    labels: "Labels | None"
    names: Names | None
    wanted: np.ndarray | None = None

    def without_holidays[Result](self, result: Result, time_axis: int) -> Result:
        """A result for each step, cut down to the points asked for."""
        wanted = self.wanted
        return result if wanted is None else jax.tree.map(lambda x: _take_steps(x, wanted, time_axis), result)

    def labelled_paths(self, draws: Any, depth: int, axes: tuple[str, ...]) -> Any:
        """Simulated values with `depth` batch axes, then perhaps one of paths, then `axes`."""
        has_paths = draws.ndim > depth + len(axes)
        draws = self.without_holidays(draws, depth + has_paths)
        if self.labels is None or isinstance(draws, jax.core.Tracer):
            return draws
        if not has_paths:
            return self.labels.attach(draws, axes)
        return self.labels.long().attach(np.moveaxis(draws, depth, -1), (*axes, "path"))


def read_future(exog: UserData, steps: int, batch: tuple[int, ...], past: Any, expected: int) -> Future:
    """Reads the regressors of the `steps` points after data with the labels or names `past`."""
    past, names = (None, past) if isinstance(past, Names) else (past, None)
    labels, exog = past and past.future(steps), matching.as_long_panel(exog, past and past.series, "exog")
    ahead = None
    if past is not None and past.calendar.unit == "trading" and is_pandas(exog):
        from jts._frames.alignment import open_times

        exog = matching.with_columns(exog, past.regressors, "exog")
        labels, ahead = open_times(past, steps, exog) or (labels, None)
    frame = Data(np.broadcast_to(0.0, (1,) * len(batch) + (steps,)), batch, labels, names=names)
    regressors = read_regressors(exog, frame, expected=expected, timed=False)[0]
    if ahead is None or ahead.max() == steps:
        return Future(regressors, labels, names)
    # A holiday takes the regressors of the next open day.
    rows = np.stack([np.searchsorted(own[:-1], np.arange(1, ahead.max() + 1)) for own in ahead])
    values = _take_steps(regressors.tree, rows, len(regressors.batch))
    return Future(regressors._replace(tree=values), labels, names, ahead - 1)


def through_holidays(exog: AnyArray, y: Data) -> Any:
    """The regressors of `y` as a forecast would take them: a holiday without any has the next open day's."""
    labels = y.labels
    if labels is None or labels.calendar is None or not labels.calendar.counts_holidays or not exog.size:
        return exog
    places = labels.place(labels.columns + float(y.length), y.length).reshape(-1, y.length)
    next_open = np.fmin.accumulate(places[:, ::-1], 1)[:, ::-1].astype(int)
    xp = namespace(exog)
    exog = xp.broadcast_to(exog, (*y.batch, *exog.shape[-2:])) if len(places) > 1 else exog
    return xp.where(xp.isnan(exog), _take_steps(exog, next_open, exog.ndim - 2), exog)


def _take_steps(array: AnyArray, steps: np.ndarray, axis: int) -> AnyArray:
    """Indexes `axis` by `steps`, which has a row for each entry of the first axis, or one for all."""
    shape = [len(steps)] + [1] * (array.ndim - 1)
    shape[axis] = steps.shape[1]
    return namespace(array).take_along_axis(array, steps.reshape(shape), axis)
