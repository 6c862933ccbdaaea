"""Names for the entries of results, and results as pandas tables."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jts._extras import require

if TYPE_CHECKING:
    import pandas as pd

VARIABLE_AXES = ("variable", "equation", "response", "shock", "other")
_COUNTED_FROM_ONE = ("step", "relation", "season", "root")


def names_along(labels: Any, axis: str) -> Any:
    """The "series", "variables" or "regressors" of `Labels` or `Names`; None if there are none."""
    names = getattr(labels, axis, None)
    return names if names is not None and len(names) else None


def is_dated(labels: Any) -> bool:
    """Whether these are the `Labels` of pandas data, which cover time too."""
    return hasattr(labels, "stamps")


def axis_names(axis: str, size: int, labels: Any) -> Sequence:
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


def flatten_fields(record: Any, labels: Any) -> dict[str, np.ndarray]:
    """Every entry of a record under a name such as `ar.L1`, each with the batch's shape."""
    entries: dict[str, np.ndarray] = {}
    for field, axes in record._axes().items():
        value = np.asarray(getattr(record, field))
        sizes = value.shape[value.ndim - len(axes) :]
        parts = list(itertools.product(*(axis_names(a, n, labels) for a, n in zip(axes, sizes))))
        names = [".".join([field, *map(str, part)]) for part in parts]
        if len(set(names)) < len(names):  # As from the labels 1 and "1", or "a" and "a.a".
            names = [".".join([field, *map(repr, part)]) for part in parts]
        entries |= {name: value[(..., *index)] for name, index in zip(names, np.ndindex(sizes))}
    return entries


def product_index(batch: Sequence[int], axes: Sequence[str], sizes: Sequence[int], labels: Any) -> Any:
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


def series_frame(columns: dict[str, Any], batch: Sequence[int], labels: Any) -> "pd.DataFrame":
    """A table with a row for each series."""
    flat = {name: np.reshape(value, math.prod(batch)) for name, value in columns.items()}
    return require("pandas", "pandas").DataFrame(flat, product_index(batch, (), (), labels))


def record_frame(record: Any, labels: Any) -> "pd.DataFrame":
    """A row for each entry of the first field, and a column for each field with the same axes."""
    if record._one_row_per_series:
        return series_frame(flatten_fields(record, labels), record.batch_shape, labels)
    fields = record._axes()
    axes = next(iter(fields.values()))
    return columns_frame(
        {k: getattr(record, k) for k, names in fields.items() if names == axes}, axes, labels
    )


def columns_frame(arrays: dict[str, Any], axes: tuple[str, ...], labels: Any) -> "pd.DataFrame":
    """A column for each of several arrays of one shape, which ends in `axes`."""
    pd = require("pandas", "pandas")
    columns = {name: np.asarray(array) for name, array in arrays.items()}
    if is_dated(labels) and axes[:1] == ("time",):
        return pd.DataFrame({k: labels.stacked(v, axes) for k, v in columns.items()})
    shape = next(iter(columns.values())).shape
    depth = len(shape) - len(axes)
    index = product_index(shape[:depth], axes, shape[depth:], labels)
    return pd.DataFrame({name: value.ravel() for name, value in columns.items()}, index)
