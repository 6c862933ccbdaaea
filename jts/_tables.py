"""Names for the entries of results, and results as pandas tables."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jts._extras import require

if TYPE_CHECKING:
    import pandas as pd

type AnyLabels = Any  # The `Labels` or `Names` of the layer above, or None.

VARIABLE_AXES = ("variable", "equation", "response", "shock", "other")
_COUNTED_FROM_ONE = ("step", "relation", "season", "root")


def names_along(labels: AnyLabels, axis: str) -> Any:
    """The "series", "variables" or "regressors" of `Labels` or `Names`; None if there are none."""
    names = getattr(labels, axis, None)
    return names if names is not None and len(names) else None


def is_dated(labels: AnyLabels) -> bool:
    """Whether these are the `Labels` of pandas data, which cover time too."""
    return hasattr(labels, "stamps")


def axis_names(axis: str, size: int, labels: AnyLabels) -> Sequence:
    """What to call the entries along an axis: the user's labels if there are any."""
    if axis in VARIABLE_AXES or axis == "regressor":
        given = names_along(labels, "regressors" if axis == "regressor" else "variables")
        prefix = "x" if axis == "regressor" else "y"
        return [f"{prefix}{i + 1}" for i in range(size)] if given is None else given[:size]
    if axis == "order":
        return [f"L{lag + 1}" for lag in range(size)]
    if "," in axis:
        return axis.split(",")
    if axis == "level":  # The variables, and perhaps a term restricted to the long run.
        return [*axis_names("variable", size, labels), "term"][:size]
    first = int(axis in _COUNTED_FROM_ONE)
    return range(first, first + size)


def axes_of(record: Any) -> dict[str, tuple[str, ...]]:
    """The names of the axes of each field of a record, batch axes aside. A field is a number by default."""
    declared = {field.name: field.metadata.get("axes", ()) for field in dataclasses.fields(record)}
    return {name: axes for name, axes in declared.items() if axes is not None}


def entry_names(field: str, axes: Sequence[str], sizes: Sequence[int], labels: AnyLabels) -> list[str]:
    """A name such as `ar.L1` for each entry of a field, in row-major order."""
    parts = list(itertools.product(*(axis_names(a, n, labels) for a, n in zip(axes, sizes))))
    names = [".".join([field, *map(str, part)]) for part in parts]
    if len(set(names)) < len(names):  # As from the labels 1 and "1", or "a" and "a.a".
        return [".".join([field, *map(repr, part)]) for part in parts]
    return names


def names_of_entries(record: Any, labels: AnyLabels) -> list[str]:
    """`entry_names` for every field of a record."""
    depth = len(record.batch_shape)
    fields = (
        (field, axes, np.shape(getattr(record, field))[depth:]) for field, axes in axes_of(record).items()
    )
    return [name for field in fields for name in entry_names(*field, labels)]


def flatten_fields(record: Any, labels: AnyLabels) -> dict[str, np.ndarray]:
    """Every entry of a record under its name, each with the batch's shape."""
    depth, values = len(record.batch_shape), (np.asarray(getattr(record, field)) for field in axes_of(record))
    entries = (value[(..., *index)] for value in values for index in np.ndindex(value.shape[depth:]))
    return dict(zip(names_of_entries(record, labels), entries))


def product_index(batch: Sequence[int], axes: Sequence[str], sizes: Sequence[int], labels: AnyLabels) -> Any:
    """The pandas index that runs over the batch and then over `axes`."""
    pd = require("pandas", "pandas")
    levels = [pd.RangeIndex(size, name="series") for size in batch]
    if (series := names_along(labels, "series")) is not None:
        levels = [pd.Index(series, name="series") if isinstance(series, tuple) else series]
    levels += [
        pd.Index(axis_names(a, n, labels), name=None if "," in a else "lag" if a == "order" else a)
        for a, n in zip(axes, sizes)
    ]
    if len(levels) < 2:
        return levels[0] if levels else pd.RangeIndex(1)
    return pd.MultiIndex.from_product(
        [level.to_flat_index() for level in levels], names=[x.name for x in levels]
    )


def series_frame(columns: dict[str, Any], batch: Sequence[int], labels: AnyLabels) -> "pd.DataFrame":
    """A table with a row for each series."""
    flat = {name: np.reshape(value, math.prod(batch)) for name, value in columns.items()}
    return require("pandas", "pandas").DataFrame(flat, product_index(batch, (), (), labels))


def record_frame(record: Any, labels: AnyLabels) -> "pd.DataFrame":
    """A row for each entry of the first field, and a column for each field with the same axes."""
    if record.one_row_per_series:
        return series_frame(flatten_fields(record, labels), record.batch_shape, labels)
    fields = axes_of(record)
    axes = next(iter(fields.values()))
    return columns_frame(
        {k: getattr(record, k) for k, names in fields.items() if names == axes}, axes, labels
    )


def columns_frame(arrays: dict[str, Any], axes: tuple[str, ...], labels: AnyLabels) -> "pd.DataFrame":
    """A column for each of several arrays of one shape, which ends in `axes`."""
    pd = require("pandas", "pandas")
    columns = {name: np.asarray(array) for name, array in arrays.items()}
    if is_dated(labels) and axes[:1] == ("time",):
        return pd.DataFrame({k: labels.stacked(v, axes) for k, v in columns.items()})
    shape = next(iter(columns.values())).shape
    depth = len(shape) - len(axes)
    index = product_index(shape[:depth], axes, shape[depth:], labels)
    return pd.DataFrame({name: value.ravel() for name, value in columns.items()}, index)


def matrix_frame(matrices: np.ndarray, names: Sequence[str], labels: AnyLabels) -> "pd.DataFrame":
    """A square matrix whose rows and columns have these names, or one for each series."""
    pd = require("pandas", "pandas")
    index = columns = pd.Index(names, name="parameter")
    if matrices.ndim > 2:
        series = product_index(matrices.shape[:-2], (), (), labels)
        index = pd.MultiIndex.from_product([series.to_flat_index(), columns])
    return pd.DataFrame(matrices.reshape(len(index), len(columns)), index, columns)
