"""Reads users' data: which axis is time, and what the labels are."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jts._backend.placement import is_on_host
from jts._execution.execute import Operand, is_concrete, namespace
from jts._frames import matching
from jts._frames.names import Names
from jts._frames.values import AxisLabels, PandasData, as_real, is_pandas
from jts._tables import names_along
from jts._types import AnyArray, Namespace, UserData

if TYPE_CHECKING:
    import pandas as pd

    from jts._frames.labels import Labels


@dataclasses.dataclass(frozen=True)
class Data:
    """Real `values` of shape (*batch, T) or (*batch, T, k), with what is needed to give them back."""

    values: Any
    batch: tuple[int, ...]
    labels: "Labels | None" = None
    time_axis: int | None = None
    lengths: np.ndarray | None = None  # Of each series before padding, if they differ.
    source_index: "pd.Index | None" = None
    names: Names | None = None  # Of the columns, if there are no `labels` to hold them.

    @property
    def length(self) -> int:
        return self.values.shape[len(self.batch)]

    @property
    def operand(self) -> Operand:
        return Operand(self.values, self.batch, timed=True)

    @property
    def series(self) -> "pd.Index | None":
        """The labels of the batch, if it has any."""
        return self.labels and self.labels.series

    @property
    def length_operand(self) -> Operand:
        """Each series' own number of points, which padding would hide."""
        lengths = np.asarray(self.length if self.lengths is None else self.lengths, np.int32)
        return Operand(lengths, lengths.shape)

    def names_along(self, axis: str) -> Any:
        """The names of the "series", "variables" or "regressors"; None if there are none."""
        return names_along(self.labels or self.names, axis)

    def with_regressors(self, names: AxisLabels | None) -> "Data":
        """The same data, whose regressors have these names, if any."""
        if names is None:
            return self
        if self.labels is not None:
            return dataclasses.replace(self, labels=self.labels.with_regressors(names))
        return dataclasses.replace(
            self, names=dataclasses.replace(self.names or Names(), regressors=tuple(names))
        )

    def labels_for(self, batch: tuple[int, ...]) -> "Labels | Names | None":
        """The labels of a result. If other arguments enlarged its batch, only columns keep their names."""
        if batch == self.batch or not (self.labels or self.names):
            return self.labels or self.names
        found = {axis: self.names_along(axis) for axis in ("variables", "regressors")}
        return Names(**{axis: tuple(names) for axis, names in found.items() if names is not None})

    def for_series(self, series: AxisLabels) -> "Data":
        """A labelled panel in the order of the index `series`, with NaN for those that it lacks."""
        places = matching.positions(series, self.series, "`y` has a series that earlier data lacked:")
        values = np.full((len(series), *self.values.shape[1:]), np.nan, self.values.dtype)
        values[places] = self.values
        lengths = None if self.lengths is None else np.bincount(places, self.lengths, len(series))
        return Data(values, (len(series),), lengths=lengths)

    def per_series(self, result: AnyArray, axes: tuple[str, ...] = ()) -> Any:
        """A result that is not over time, labelled unless other arguments enlarged the batch."""
        return labelled(result, axes, self.labels if result.ndim == len(self.batch) + len(axes) else None)

    def like_input(self, result: AnyArray, axes: tuple[str, ...] = ("time",)) -> Any:
        """A result over time in the input's layout and with its labels."""
        if self.labels is not None:
            return labelled(result, axes, self.labels)
        if self.time_axis is None:
            return result
        return _moved(result, -1, self.time_axis)


def labelled(result: AnyArray, axes: tuple[str, ...], labels: "Labels | Names | None") -> Any:
    """`result` as a pandas object if there are labels."""
    return result if labels is None or not is_concrete(result) else labels.attach(result, axes)


def read_series(
    y: UserData, time_axis: int | None, *, name: str = "y", calendar: bool = False, season: int = 0
) -> Data:
    """Reads one series or many. With `calendar`, dates absent from pandas data become gaps.

    `season` is the period of the model, or zero if it has none.
    """
    if is_pandas(y):
        if time_axis not in (None, 0) and time_axis != -y.ndim:
            raise ValueError(
                f"A pandas `{name}` has time in its rows; leave `time_axis` out, or transpose it."
            )
        return _read_pandas(y, name, multivariate=False, calendar=calendar, season=season)
    if is_ragged(y, 1):
        return _read_ragged(y, name, 1, calendar, season)
    values = as_real(y, name)
    if values.ndim == 0:
        raise ValueError(f"`{name}` must be a series, not a single number.")
    if time_axis is None and values.ndim > 1:
        first, last = values.shape[0], values.shape[-1]
        raise ValueError(
            f"`{name}` has shape {values.shape}, so say where time is: time_axis=0 for "
            f"{values.size // max(first, 1)} series of length {first}, or time_axis=-1 for "
            f"{values.size // max(last, 1)} series of length {last}."
        )
    if time_axis is not None:
        if not isinstance(time_axis, int | np.integer) or not -values.ndim <= time_axis < values.ndim:
            raise ValueError(
                f"`time_axis` must be an axis of `{name}`, whose shape is {values.shape}; got {time_axis!r}."
            )
        values = _moved(values, time_axis, -1)
    is_wide = time_axis in (0, -2) and matching.is_frame(y)
    names = Names(series=matching.column_names(y)) if is_wide else None
    return _nonempty(Data(values, values.shape[:-1], time_axis=time_axis, names=names), name)


def read_system(y: UserData, *, name: str = "y", calendar: bool = False, season: int = 0) -> Data:
    """Reads one multivariate series, (T, k), or many, (..., T, k)."""
    if is_pandas(y):
        return _read_pandas(y, name, multivariate=True, calendar=calendar, season=season)
    columns = None if matching.is_list_of_pandas(y) else matching.column_names(y)
    names = None
    if columns is not None and matching.is_frame(y[0] if isinstance(y, list | tuple) else y):
        y, names = matching.with_columns(y, columns, name), Names(variables=tuple(columns))
    if is_ragged(y, 2):
        return dataclasses.replace(_read_ragged(y, name, 2, calendar, season), names=names)
    values = as_real(y, name)
    if values.ndim < 2 or not values.shape[-1]:
        raise ValueError(
            f"`{name}` must have shape (..., T, k), with a column per variable; got {values.shape}."
        )
    return _nonempty(Data(values, values.shape[:-2], names=names), name)


def read_either(
    y: UserData,
    time_axis: int | None,
    *,
    multivariate: bool,
    calendar: bool = False,
    season: int = 0,
    name: str = "y",
) -> Data:
    """`read_system` if `multivariate`, and else `read_series`."""
    if not multivariate:
        return read_series(y, time_axis, name=name, calendar=calendar, season=season)
    data = read_system(y, name=name, calendar=calendar, season=season)
    if time_axis not in (None, -2, 0 if is_pandas(y) else len(data.batch)):
        raise ValueError(f"A vector model takes `y` as (..., T, k); leave `time_axis` out, not {time_axis}.")
    return data


def read_next(
    y: UserData,
    batch: tuple[int, ...],
    core: tuple[int, ...],
    known: "Labels | Names | None",
    time_axis: int | None,
) -> Data:
    """Reads the points that follow data with this batch shape, these variables and these labels."""
    past, names = (None, known) if isinstance(known, Names) else (known, None)
    y = matching.as_long_panel(y, past and past.series, "y")
    if is_pandas(y) and y.empty:
        raise ValueError("`y` is empty: it has no point in time.")
    if past is not None and is_pandas(y):
        from jts._frames.continuation import read_continuation

        values, lengths, labels = read_continuation(y, past, "y")
        return Data(values, batch, labels, lengths=lengths, source_index=y.index)
    series = names_along(known, "series")
    is_long = is_pandas(y) and y.index.nlevels > 1
    if core:
        y = matching.with_columns(y, names_along(known, "variables"), "y")
    elif series is not None and matching.is_frame(y) and not is_long:
        y, time_axis = matching.with_columns(y, series, "y"), 0 if time_axis is None else time_axis
    if is_pandas(y) or is_ragged(y, 1 + len(core)):
        data = read_either(y, time_axis, multivariate=bool(core))
        data = data.for_series(series) if is_long and series is not None else data
    else:
        y = as_real(y, "y")
        if y.shape == batch + core and time_axis is None:
            y, time_axis = namespace(y).expand_dims(y, len(batch)), len(batch)
        elif time_axis is None and not core and y.shape[:-1] == batch and y.shape[1:] != batch:
            time_axis = -1
        data = read_either(y, time_axis, multivariate=bool(core))
    if data.batch != batch or data.values.shape[len(batch) + 1 :] != core:
        wanted = ", ".join(map(str, (*batch, "T", *core)))
        raise ValueError(f"`y` must have shape ({wanted}) to continue this fit; got {data.values.shape}.")
    if past is not None and data.lengths is not None:
        raise ValueError(
            "The fit has dates, so pass unequal amounts of new data as a panel indexed by (id, time)."
        )
    return Data(data.values, batch, past and past.future(data.length), lengths=data.lengths, names=names)


def may_have_gaps(y: Data, exog: Operand) -> bool:
    """False if it is cheap to see that no series has a missing point between two observed ones."""
    arrays = y.values, exog.tree
    if not is_concrete(arrays) or any(isinstance(x, jax.Array) and len(x.devices()) > 1 for x in arrays):
        return True
    if all(map(is_on_host, arrays)):
        return _has_gaps(np, *map(np.asarray, arrays))
    with jax.ensure_compile_time_eval():  # The caller's `jit` may have closed over arrays on a device.
        return _has_gaps(jnp, *arrays)


def _has_gaps(xp: Namespace, y: AnyArray, exog: AnyArray) -> bool:
    observed = xp.isfinite(y)
    if exog.size:
        observed = observed & xp.isfinite(exog).all(-1)
    if observed.all():
        return False
    return bool(((observed[..., 1:] > observed[..., :-1]).sum(-1) + observed[..., 0] > 1).any())


def _moved(array: AnyArray, source: int, destination: int) -> Any:
    """`moveaxis`, without the copy that JAX makes even if the axis stays."""
    stays = source % array.ndim == destination % array.ndim
    return array if stays else namespace(array).moveaxis(array, source, destination)


def _nonempty(data: Data, name: str) -> Data:
    if not data.length:
        raise ValueError(f"`{name}` is empty: it has no point in time.")
    return data


def _read_pandas(y: PandasData, name: str, *, multivariate: bool, calendar: bool, season: int) -> Data:
    from jts._frames.frames import read_frame

    if y.empty:
        raise ValueError(f"`{name}` is empty: it has no point in time.")
    values, labels = read_frame(y, name, multivariate=multivariate, calendar=calendar, season=season)
    return Data(values, values.shape[: -1 - multivariate], labels, None, labels.lengths, y.index)


def is_ragged(y: UserData, ndim: int) -> bool:
    """Whether this is a list of series that differ in length or are pandas data.

    Such a list can be read in only one way, so it needs no `time_axis`.
    """
    if not isinstance(y, list | tuple) or not y or (2 if matching.is_frame(y[0]) else np.ndim(y[0])) != ndim:
        return False
    return is_pandas(y[0]) or len({np.shape(series) for series in y}) > 1


def _read_ragged(y: Sequence[UserData], name: str, ndim: int, calendar: bool, season: int) -> Data:
    if all(map(is_pandas, y)):
        panel = matching.as_long_panel(y, range(len(y)), name)
        return _read_pandas(panel, name, multivariate=ndim == 2, calendar=calendar, season=season)
    series = [as_real(x, name) for x in y]
    if any(x.ndim != ndim or x.shape[1:] != series[0].shape[1:] for x in series):
        raise ValueError(
            f"The series in `{name}` may differ in length only; "
            f"got shapes {sorted({x.shape for x in series})[:5]}."
        )
    lengths = np.array([len(x) for x in series])
    shape = (len(series), lengths.max(), *series[0].shape[1:])
    if namespace(*series) is jnp:
        blank = jnp.full(shape[1:], jnp.nan, jnp.result_type(*series))
        values: Any = jnp.stack([jnp.concatenate([blank[len(x) :], x]) for x in series])
    else:
        values = np.full(shape, np.nan, np.result_type(*{x.dtype for x in series}))
        for row, x in zip(values, series):
            row[len(row) - len(x) :] = x
    return Data(values, (len(series),), lengths=lengths)
