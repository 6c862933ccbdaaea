"""Reads regressors and lines them up with a series."""

import dataclasses
from typing import Any

import numpy as np

from jts._boundary import matching
from jts._boundary.data import Data, read_series, read_system
from jts._boundary.execute import Operand, is_concrete
from jts._boundary.values import as_real, is_pandas


def read_regressors(
    exog: Any, y: Data, *, expected: int | None = None, timed: bool = True, name: str = "exog"
) -> tuple[Operand, Data]:
    """Returns regressors of shape (T, m) or (*batch, T, m), and `y` with their names in its labels.

    Args:
        exog: None, (T,), (T, m), (*batch, T, m), a list of unequal arrays, or pandas data.
        y: The series; only its shape and labels matter.
        expected: The number of regressors that the model has, if that is settled.
        timed: Whether the boundary may pad the result.
        name: What errors call `exog`.
    """
    if exog is None:
        if expected:
            raise ValueError(
                f"The model has {expected} regressors; pass their values for these {y.length} points as "
                "`exog`."
            )
        return Operand(np.zeros((y.length, 0)), (), timed), y
    exog = matching.as_long_panel(exog, y.series, name)
    if y.labels is None and timed and is_pandas(exog) and not exog.index.is_monotonic_increasing:
        raise ValueError(f"`{name}` is not in time order, so pass `y` as pandas data too, to align by label.")
    if y.labels is not None and is_concrete(exog) and not _is_ragged(exog) and np.ndim(exog) < 3:
        from jts._boundary.alignment import align_regressors

        values, names = align_regressors(exog, y.labels, y.length, y.source_index, name)
        y = dataclasses.replace(y, labels=dataclasses.replace(y.labels, regressors=names))
    else:
        values = _read_raw(exog, y, name)
    if values.shape[-2] != y.length:
        raise ValueError(
            f"`{name}` must have shape ({y.length}, m), or (..., {y.length}, m) to differ by series, "
            f"with a row for each point in time; got {values.shape}."
        )
    if expected is not None and values.shape[-1] != expected:
        raise ValueError(f"The model has {expected} regressors, but `exog` has {values.shape[-1]} columns.")
    return Operand(values, values.shape[:-2], timed), y


def future_regressors(
    exog: Any, steps: int, batch: tuple[int, ...], past: Any, expected: int
) -> tuple[Operand, Any]:
    """The regressors of the `steps` points after data with the labels `past`, and those points' labels."""
    labels, exog = past and past.future(steps), matching.as_long_panel(exog, past and past.series, "exog")
    ahead = None
    if past is not None and past.calendar.unit == "trading" and is_pandas(exog):
        from jts._boundary.alignment import without_holidays

        labels, ahead = without_holidays(past, steps, exog) or (labels, None)
    frame = Data(np.broadcast_to(0.0, (1,) * len(batch) + (steps,)), batch, labels)
    regressors = read_regressors(exog, frame, expected=expected, timed=False)[0]
    if ahead is None or ahead.max() == steps:
        return regressors, labels
    # A season steps through the holidays, with the next open day's regressors. The labels leave them out.
    length = ahead.max()
    rows = np.stack([np.searchsorted(own[:-1], np.arange(1, length + 1)) for own in ahead])
    rows = rows if regressors.batch else rows[0]
    values = np.take_along_axis(regressors.tree, rows[..., None], -2)
    return regressors._replace(tree=values), dataclasses.replace(labels, columns=ahead.ravel() - length - 1)


def _is_ragged(exog: Any) -> bool:
    return isinstance(exog, list | tuple) and len({np.shape(x) for x in exog}) > 1


def _read_raw(exog: Any, y: Data, name: str) -> Any:
    if is_pandas(exog):
        return read_system(exog, name=name).values
    if y.labels is not None and y.source_index is not None and not y.source_index.is_monotonic_increasing:
        raise ValueError(f"`y` is not in time order, so pass `{name}` as pandas data, which aligns by label.")
    if _is_ragged(exog):
        if y.lengths is not None and [len(x) for x in exog] != y.lengths.tolist():
            raise ValueError(f"Each array in `{name}` must have a row for each point of its series in `y`.")
        if np.ndim(exog[0]) == 1:
            return read_series(exog, None, name=name).values[..., None]
        return read_system(exog, name=name).values
    values = as_real(exog, name)
    return values.reshape(-1, 1) if values.ndim < 2 else values
