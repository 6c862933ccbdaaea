"""Reads the argument `fixed` of a fit."""

import dataclasses
import math
from collections.abc import Collection, Mapping

import numpy as np

from jts._execution.execute import Operand, is_concrete, namespace
from jts._frames.data import Data
from jts._frames.values import as_real, is_pandas
from jts._record import Parameters
from jts._tables import axes_of, entry_names
from jts._types import UserData
from jts.core.arguments import Shapes, with_one_batch

_MOST_NAMED = 12  # The entries that an error lists.


def read_fixed(
    fixed: Mapping[str, UserData], cls: type[Parameters], shapes: Shapes, absent: Collection[str], data: Data
) -> Operand:
    """The fields that hold a fixed entry, with NaN for their other entries.

    A key names a whole field, or one entry as `fit.to_frame()` does. One number stands for every entry.
    """
    if not isinstance(fixed, Mapping):
        raise TypeError(f'`fixed` must map names to values, such as {{"mean": 0.0}}; got {fixed!r}.')
    axes = {
        field: names for field, names in axes_of(cls).items() if field not in absent and all(shapes[field])
    }
    fields: dict[str, UserData] = {}
    for key, value in sorted(fixed.items(), key=lambda item: item[0] not in axes):  # Entries override fields.
        field = str(key).partition(".")[0]
        names = (
            entry_names(field, axes[field], shapes[field], data.labels or data.names) if field in axes else []
        )
        if key in axes:
            values = _matched(value, key, axes[field], shapes[field], data)
            fields[field] = values if values.ndim else namespace(values).broadcast_to(values, shapes[field])
        elif key in names:
            shape, values = shapes[field], _matched(value, key, (), (), data)
            chosen = (np.arange(len(names)) == names.index(key)).reshape(shape)
            parts = chosen, values.reshape(values.shape + (1,) * len(shape)), fields.get(field, math.nan)
            xp = namespace(*parts)
            fields[field] = xp.where(*xp.broadcast_arrays(*parts))
        else:
            choices = ", ".join(map(repr, (names or list(axes))[:_MOST_NAMED]))
            raise ValueError(f"`fixed` names {key!r}, which this model lacks; choose among {choices}.")
    fields, batch = with_one_batch(fields, shapes)
    for each in dataclasses.fields(cls):
        if each.name in fields and is_concrete(fields[each.name]):
            _require_within(
                np.asarray(fields[each.name]), each.name, *each.metadata.get("bounds", (None, None))
            )
    return Operand(fields, batch)


def _matched(
    value: UserData, name: str, axes: tuple[str, ...], shape: tuple[int, ...], data: Data
) -> UserData:
    """The numbers of one item. pandas values are matched to the labels of pandas data."""
    if not (is_pandas(value) and data.labels is not None):
        return as_real(value, name)
    is_shared = value.index.nlevels + value.ndim - 1 <= len(axes)
    labels = dataclasses.replace(data.labels, series=None) if is_shared else data.labels
    blank = np.full(shape if is_shared else data.batch + shape, np.nan)
    return labels.detach(value, blank, axes, name)


def _require_within(values: np.ndarray, name: str, low: float | None, high: float | None) -> None:
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if (np.isinf(values) | (values < low) | (values > high)).any():
        raise ValueError(f"`fixed` must give `{name}` finite values between {low} and {high}; got {values}.")
