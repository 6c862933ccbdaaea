"""Figures, axes and the style that all plots share."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jts._extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type AxesGrid = Axes | Sequence[Axes] | Sequence[Sequence[Axes]] | np.ndarray

_STYLE = {"text.parse_math": False, "date.converter": "concise"}
_STYLING = threading.RLock()  # rcParams are global, and overlapping plots would restore each other's style.
_MOST_AXES = 1024  # More take minutes to lay out, and cannot be read.


def styled[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Keeps users' labels as text, dollar signs and all, and dates short."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        with _STYLING, require("matplotlib", "plot").rc_context(_STYLE):
            return function(*args, **kwargs)

    return wrapped


def grid_of(
    axes: Any,
    rows: int,
    columns: int,
    size: tuple[float, float] = (3.2, 2.3),
    **sharing: bool | str,
) -> np.ndarray:
    """The given `axes` as a (rows, columns) array, or else those of a new figure, each of this `size`."""
    if axes is None:
        if rows * columns > _MOST_AXES:
            raise ValueError(
                f"This plot needs {rows:,} x {columns:,} axes; the limit is {_MOST_AXES:,}. "
                "Pass fewer variables."
            )
        figsize = size[0] * columns, size[1] * rows
        _, axes = require("matplotlib.pyplot", "plot").subplots(
            rows, columns, figsize=figsize, layout="constrained", **sharing
        )
    if np.size(axes) != rows * columns:
        raise ValueError(f"This plot needs {rows} x {columns} axes; got {np.size(axes)}.")
    return np.reshape(axes, (rows, columns))


def one_axes(ax: "Axes | None", size: tuple[float, float] = (8, 3.5)) -> "Axes":
    return grid_of(ax, 1, 1, size)[0, 0]


def whole_ticks(ax: "Axes") -> "Axes":
    ax.locator_params(axis="x", integer=True)
    return ax
