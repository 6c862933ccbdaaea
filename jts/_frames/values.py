"""Turns users' numbers, in whatever they are held, into an array of the dtype to compute in."""

import sys
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jts._types import UserData

if TYPE_CHECKING:
    import narwhals.stable.v2 as nw
    import pandas as pd

type PandasData = pd.Series | pd.DataFrame
type AxisLabels = pd.Index | tuple  # The labels along one axis; a tuple where there is no pandas.


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def as_table(value: UserData) -> Any:
    """A narwhals frame or series for a table of polars, pyarrow or the like; None for pandas and arrays."""
    is_plain = isinstance(value, np.ndarray | jax.Array | list | tuple | None) or np.isscalar(value)
    if is_plain or is_pandas(value):
        return None
    import narwhals.stable.v2 as nw  # Its import would slow that of jts.

    table = nw.from_native(value, pass_through=True, eager_only=True, allow_series=True)
    return table if isinstance(table, nw.DataFrame | nw.Series) else None


def as_real(value: UserData, name: str) -> Any:
    """A float32 or float64 array. Integers become the widest float at hand; masked entries, NaN."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    if isinstance(value, list | tuple) and _needs_stacking(value):
        parts = [as_real(x, name) for x in value]
        value = (jnp if any(isinstance(x, jax.Array) for x in parts) else np).stack(parts)
    if isinstance(value, jax.Array):
        if jnp.issubdtype(value.dtype, jnp.complexfloating):
            raise TypeError(f"`{name}` must be real, not {value.dtype}.")
        narrow = jnp.issubdtype(value.dtype, jnp.floating)
        return value if narrow and value.dtype.itemsize >= 4 else value.astype("float32" if narrow else float)
    if is_pandas(value):
        from jts._frames.pandas_values import plain_values

        return plain_values(value, name)
    table = as_table(value)
    array = np.asanyarray(value) if table is None else _table_values(table, name)
    numbers = array.dtype.kind in "fiub" or (
        array.dtype == object and not any(isinstance(x, str | bytes) for x in array.flat)
    )
    if not numbers:
        raise TypeError(f"`{name}` must hold real numbers, not values of type {array.dtype}.")
    narrow = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return np.asarray(np.ma.filled(array.astype(np.float32 if narrow else np.float64, copy=False), np.nan))


def _table_values(table: "nw.DataFrame | nw.Series", name: str) -> np.ndarray:
    import narwhals.stable.v2 as nw

    types = table.schema if isinstance(table, nw.DataFrame) else {table.name or name: table.dtype}
    for column, dtype in types.items():
        if not dtype.is_numeric() and dtype != nw.Boolean:  # polars would turn dates into numbers.
            raise TypeError(
                f"Column {column!r} of `{name}` holds {dtype} values, not numbers. "
                "Drop it, or use pandas, with dates and ids in the index."
            )
    return table.to_numpy()


def _needs_stacking(items: list | tuple) -> bool:
    """Whether nested lists hold JAX arrays, masked arrays or tables, which NumPy would strip to numbers."""
    kinds = set(map(type, items))
    if any(
        issubclass(kind, jax.Array | jax.core.Tracer | np.ma.MaskedArray) or hasattr(kind, "columns")
        for kind in kinds
    ):
        return True
    if not any(issubclass(kind, list | tuple) for kind in kinds):
        return False
    inner: list = []
    for item in items:
        inner += item if isinstance(item, list | tuple) else ()
    return _needs_stacking(inner)
