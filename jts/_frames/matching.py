"""Puts further arguments in the order of the data's series and columns, if both have labels."""

import sys
from typing import Any

import numpy as np

from jts._frames.values import AxisLabels, as_table, is_pandas
from jts._types import UserData


def positions(known: AxisLabels, wanted: AxisLabels, complaint: str) -> np.ndarray:
    """Where some labels lie among others, which must have them all. Each is a pandas index or a tuple."""
    found = _find(known, wanted)
    if (found < 0).any():
        raise ValueError(f"{complaint} {wanted[np.argmax(found < 0)]}.")
    return found


def _find(known: AxisLabels, wanted: AxisLabels) -> np.ndarray:
    if not isinstance(known, tuple) and not isinstance(wanted, tuple):
        return known.get_indexer(wanted)
    places = {label: at for at, label in enumerate(known)}
    return np.array([places.get(label, -1) for label in wanted], int)


def column_names(data: UserData) -> Any:
    """The names of the columns of a table, or of the first in a list. A named series is one column."""
    if isinstance(data, list | tuple):
        return column_names(data[0]) if data else None
    table = data if is_pandas(data) else as_table(data)
    if table is None:
        return None
    if len(table.shape) == 1:
        return None if table.name is None or table.name == "" else (table.name,)
    return table.columns if is_pandas(data) else tuple(table.columns)


def is_frame(value: UserData) -> bool:
    """Whether this is a table with columns, of any library."""
    return (is_pandas(value) or as_table(value) is not None) and len(getattr(value, "shape", ())) == 2


def with_rows(table: UserData, labels: AxisLabels | None, name: str) -> UserData:
    """The rows of pandas data that have these labels. Anything else goes by position."""
    if labels is None or not is_pandas(table):
        return table
    return table.iloc[positions(table.index, labels, f"`{name}` has no row for")]


def with_columns(table: UserData, labels: AxisLabels | None, name: str) -> UserData:
    """The columns that have these labels, of a table of any library or of each table in a list."""
    if labels is None:
        return table
    if isinstance(table, list | tuple) and table and is_frame(table[0]):
        return [with_columns(piece, labels, name) for piece in table]
    if not is_frame(table):
        return table
    places = positions(column_names(table), labels, f"`{name}` lacks the column")
    return table.iloc[:, places] if is_pandas(table) else as_table(table)[:, places.tolist()].to_native()


def column_order(known: AxisLabels | None, given: AxisLabels | None, name: str) -> np.ndarray | None:
    """Where the `given` columns lie among those that `name` is for; None if they go by position.

    Columns whose names differ go by position, unless a name that both have lies in different places.
    """
    if known is None or given is None:
        return None
    places = _find(known, given)
    if ((places < 0) | (places == np.arange(len(given)))).all():
        return None
    if (places < 0).any() or len(known) != len(given):
        raise ValueError(f"`{name}` is for the columns {list(known)}, and the data has {list(given)}.")
    return places


def is_list_of_pandas(value: UserData) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(map(is_pandas, value))


def as_long_panel(pieces: UserData, series: AxisLabels | range | None, name: str) -> UserData:
    """A list of pandas objects, one for each label in `series`, as a panel indexed by (id, time)."""
    if series is None or not is_list_of_pandas(pieces):
        return pieces
    if len(pieces) != len(series):
        raise ValueError(f"`{name}` must list {len(series)} series; got {len(pieces)}.")
    return sys.modules["pandas"].concat(pieces, keys=series, names=getattr(series, "names", ["series"]))
