"""Reads regressors and lines them up with a series."""

import jax
import numpy as np

from jts._backend.placement import is_on_host
from jts._execution.execute import Operand, common_batch, is_concrete, namespace
from jts._frames import matching
from jts._frames.data import Data, read_series, read_system
from jts._frames.values import as_real, as_table, is_pandas
from jts._tables import axis_names
from jts._types import AnyArray, UserData, Values

_MOST_DISCARDED = 0.25  # Beyond this share, the points that are left seldom stand for the whole series.


def read_regressors(
    exog: UserData, y: Data, *, expected: int | None = None, timed: bool = True, name: str = "exog"
) -> tuple[Operand, Data]:
    """Returns regressors of shape (T, m) or (*batch, T, m), and `y` with their names in its labels.

    Args:
        exog: None, (T,), (T, m), (*batch, T, m), a list of unequal arrays, or a table.
        y: The series. If it knows the regressors' names, the columns of a table are matched to them.
        expected: The number of regressors that the model has; None in a fit, which refuses wide gaps.
        timed: Whether `run` may pad the result in time.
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
    known = y.names_along("regressors")
    y = y if known is not None else y.with_regressors(matching.column_names(exog))
    if known is not None or isinstance(exog, list | tuple):
        exog = matching.with_columns(exog, y.names_along("regressors"), name)
    exog = _with_arrays_for_tables(exog, name)
    if y.labels is None and timed and is_pandas(exog) and not exog.index.is_monotonic_increasing:
        raise ValueError(f"`{name}` is not in time order, so pass `y` as pandas data too, to align by label.")
    if y.labels is not None and is_concrete(exog) and not _is_ragged(exog) and np.ndim(exog) < 3:
        from jts._frames.alignment import align_regressors

        values = align_regressors(exog, y.labels, y.length, y.source_index, name)
    else:
        values = _read_raw(exog, y, name)
    if values.shape[-2] != y.length:
        raise ValueError(
            f"`{name}` must have shape ({y.length}, m), or (..., {y.length}, m) to differ by series, "
            f"with a row for each point in time; got {values.shape}."
        )
    if expected is not None and values.shape[-1] != expected:
        raise ValueError(f"The model has {expected} regressors, but `exog` has {values.shape[-1]} columns.")
    if expected is None and name == "exog":  # A test of two series takes the points that both have.
        refuse_wide_gaps(values, y)
    return Operand(values, values.shape[:-2], timed), y


def refuse_wide_gaps(exog: AnyArray, y: Data) -> None:
    """Refuses regressors whose gaps would discard over a quarter of the observations of the whole panel."""
    arrays = exog, y.values
    if not exog.size or not is_concrete(arrays):
        return
    exog, values = (np.asarray(x) if is_on_host(x) else x for x in arrays)
    with jax.ensure_compile_time_eval():  # The caller's `jit` may have closed over arrays on a device.
        missing = ~namespace(exog).isfinite(exog)
        if not missing.any():
            return
        common_batch([y.operand, Operand(None, exog.shape[:-2])])
        observed = namespace(values).isfinite(values).reshape(*y.batch, y.length, -1).any(-1, keepdims=True)
        discarded = observed & missing.any(-1, keepdims=True)
        share = float(discarded.mean()) / max(float(observed.mean()), np.finfo(float).tiny)
        if share <= _MOST_DISCARDED:
            return
        worst = int((observed & missing).sum(tuple(range(discarded.ndim - 1))).argmax())
    column = axis_names("regressor", exog.shape[-1], y.labels or y.names)[worst]
    column = f"{column!r}" if y.names_along("regressors") is not None else f"{worst} ({column})"
    raise ValueError(
        f"Gaps in `exog`, most of all in its column {column}, would discard {share:.0%} of the observations "
        "of `y`. Fill them with 0 if that is what they mean, or interpolate; drop the column; or trim `y` to "
        "the times that the regressors cover."
    )


def _with_arrays_for_tables(exog: UserData, name: str) -> UserData:
    """Only pandas labels its rows, so other tables go on as arrays once their columns are in order."""
    if isinstance(exog, list | tuple) and exog and as_table(exog[0]) is not None:
        return [as_real(table, name) for table in exog]
    return exog if as_table(exog) is None else as_real(exog, name)


def _is_ragged(exog: UserData) -> bool:
    return isinstance(exog, list | tuple) and len({np.shape(x) for x in exog}) > 1


def _read_raw(exog: UserData, y: Data, name: str) -> Values:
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
