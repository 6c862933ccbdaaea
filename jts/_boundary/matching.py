"""Puts further arguments in the order of the data's series and columns, if both have labels."""

import sys
from typing import Any

import numpy as np

from jts._boundary.values import is_pandas


def positions(known: Any, wanted: Any, complaint: str) -> np.ndarray:
    """Where the labels of one pandas index lie in another, which must have them all."""
    found = known.get_indexer(wanted)
    if (found < 0).any():
        raise ValueError(f"{complaint} {wanted[np.argmax(found < 0)]}.")
    return found


def with_rows(table: Any, labels: Any, name: str) -> Any:
    """The rows of pandas data that have these labels. Anything else goes by position."""
    if labels is None or not is_pandas(table):
        return table
    return table.iloc[positions(table.index, labels, f"`{name}` has no row for")]


def with_columns(table: Any, labels: Any, name: str) -> Any:
    """The same for the columns of a DataFrame, or of each in a list."""
    if is_list_of_pandas(table):
        return [with_columns(piece, labels, name) for piece in table]
    if labels is None or not is_pandas(table) or table.ndim == 1:
        return table
    return table.iloc[:, positions(table.columns, labels, f"`{name}` lacks the column")]


def require_same_places(known: Any, given: Any, name: str) -> None:
    """Refuses to go by position if the labels that two indexes share say otherwise."""
    if known is not None and given is not None:
        places = known.get_indexer(given)
        if ((places >= 0) & (places != np.arange(len(given)))).any():
            raise ValueError(f"`{name}` is for the columns {list(known)}, and the data has {list(given)}.")


def is_list_of_pandas(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(map(is_pandas, value))


def as_long_panel(pieces: Any, series: Any, name: str) -> Any:
    """A list of pandas objects, one for each label in `series`, as a panel indexed by (id, time)."""
    if series is None or not is_list_of_pandas(pieces):
        return pieces
    if len(pieces) != len(series):
        raise ValueError(f"`{name}` must list {len(series)} series; got {len(pieces)}.")
    return sys.modules["pandas"].concat(pieces, keys=series, names=getattr(series, "names", ["series"]))
