"""The numbers in pandas data, whatever dtype holds them."""

import numpy as np
import pandas as pd

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def real_values(data: pd.Series | pd.DataFrame, name: str) -> np.ndarray:
    """The values as floats, with NaN for every kind of missing."""
    dtypes = {data.dtype} if data.ndim == 1 else set(data.dtypes.unique())
    if any(dtype.kind not in "fiub" for dtype in dtypes):
        for label, column in (data.to_frame(data.name or name) if data.ndim == 1 else data).items():
            if column.dtype.kind not in "fiub" and pd.api.types.infer_dtype(column) not in _NUMBERS:
                raise TypeError(
                    f"Column {label!r} of `{name}` holds {column.dtype} values, not numbers. "
                    "Move dates and ids to the index with set_index, and drop or convert text."
                )
        data = data.where(data.notna(), np.nan)
    dense = [dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype for dtype in dtypes]
    narrow = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dense)
    masked = {} if all(isinstance(dtype, np.dtype) for dtype in dtypes) else {"na_value": np.nan}
    return data.to_numpy(np.float32 if narrow else np.float64, **masked)


def plain_values(data: pd.Series | pd.DataFrame, name: str) -> np.ndarray:
    """The values of a table that is not a time series, such as a field of labelled parameters."""
    values = real_values(data, name)
    if data.index.nlevels == 1:
        return values
    sizes = [data.index.get_level_values(level).nunique() for level in range(data.index.nlevels)]
    return values.reshape(*sizes, *values.shape[1:])
