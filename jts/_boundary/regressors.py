"""Reads regressors and lines them up with a series."""

import dataclasses
from typing import Any

import numpy as np

from jts._boundary.data import Data, as_real, is_pandas, read_series, read_system
from jts._boundary.execute import Operand, is_concrete


def read_regressors(
    exog: Any, y: Data, *, expected: int | None = None, timed: bool = True
) -> tuple[Operand, Data]:
    """Returns regressors of shape (T, m) or (*batch, T, m), and `y` with their names in its labels.

    Args:
        exog: None, (T,), (T, m), (*batch, T, m), a list of unequal arrays, or pandas data.
        y: The series; only its shape and labels matter.
        expected: The number of regressors that the model has, if that is settled.
        timed: Whether the boundary may pad the result.
    """
    if exog is None:
        if expected:
            raise ValueError(
                f"The model has {expected} regressors; pass their values for these {y.length} points as "
                "`exog`."
            )
        return Operand(np.zeros((y.length, 0)), (), timed), y
    if y.labels is not None and is_concrete(exog) and (is_pandas(exog) or np.ndim(exog) < 3):
        from jts._boundary.frames import align_regressors

        values, names = align_regressors(exog, y.labels, y.length, y.source_index)
        y = dataclasses.replace(y, labels=dataclasses.replace(y.labels, regressors=names))
    else:
        values = _read_raw(exog, y)
    if values.shape[-2] != y.length:
        raise ValueError(
            f"`exog` must have shape ({y.length}, m), or (..., {y.length}, m) to differ by series, "
            f"with a row for each point in time; got {values.shape}."
        )
    if expected is not None and values.shape[-1] != expected:
        raise ValueError(f"The model has {expected} regressors, but `exog` has {values.shape[-1]} columns.")
    return Operand(values, values.shape[:-2], timed), y


def future_regressors(
    exog: Any, steps: int, batch: tuple[int, ...], past: Any, expected: int
) -> tuple[Operand, Any]:
    """The regressors of the `steps` points after data with the labels `past`, and those points' labels."""
    labels = past and past.future(steps)
    frame = Data(np.broadcast_to(0.0, (*batch, steps)), batch, labels)
    return read_regressors(exog, frame, expected=expected, timed=False)[0], labels


def _read_raw(exog: Any, y: Data) -> Any:
    if is_pandas(exog):
        return read_system(exog, name="exog").values
    if y.labels is not None and y.source_index is not None and not y.source_index.is_monotonic_increasing:
        raise ValueError("`y` is not in time order, so pass `exog` as pandas data, which aligns by label.")
    if isinstance(exog, list | tuple) and len({np.shape(x) for x in exog}) > 1:
        if np.ndim(exog[0]) == 1:
            return read_series(exog, None, name="exog").values[..., None]
        return read_system(exog, name="exog").values
    values = as_real(exog, "exog")
    return values.reshape(-1, 1) if values.ndim < 2 else values
