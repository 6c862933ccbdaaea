"""What all forecasters that wrap others share: they read users' data once, and hand on plain arrays.

The arrays have time last, and are NumPy's or JAX's as the data was. So a wrapper's own arithmetic needs no
compilation on the host, and is differentiable under JAX.
"""

import abc
import dataclasses
from typing import Any, NamedTuple, Self, dataclass_transform

import jax
import numpy as np
from jax import Array

from jts._execution.execute import Operand, is_concrete, namespace
from jts._frames import checks
from jts._frames.data import labelled, read_next
from jts._frames.future import Future, read_future
from jts._frames.regressors import read_regressors
from jts._optimize.status import Status, is_converged
from jts._record import Batch, describe_batch, with_labels
from jts._types import UserData, Values
from jts.core.failures import describe_statuses, reported_later, warn_of_failures
from jts.core.forecast import Forecast
from jts.core.model import read_for
from jts.core.protocols import Fitted, Forecaster


class Request(NamedTuple):
    """The coming points: how many, their regressors, and whether the error in the estimates counts."""

    steps: int
    exog: Array | None
    uncertain: bool = True

    def forecast(self, fit: Fitted) -> Forecast:
        return fit.forecast(self.steps, self.exog, **self._options)

    def simulate(self, fit: Fitted, key: Array, paths: int) -> Array:
        return fit.simulate(key, self.steps, self.exog, paths=paths, **self._options)

    @property
    def _options(self) -> dict[str, Any]:
        """The protocol does not ask for this keyword, so it is passed only if it must be."""
        return {} if self.uncertain else {"parameter_uncertainty": False}


class NewData(NamedTuple):
    """Further points. If their number differs by series, `lengths` says how many of the last count."""

    y: Array
    exog: Array | None
    lengths: np.ndarray | None

    def update[F: Fitted](self, fit: F) -> F:
        if self.lengths is None:
            return fit.update(self.y, self.exog, time_axis=-1)

        def own_rows(panel: Array) -> list[Array]:
            return [rows[len(rows) - length :] for rows, length in zip(panel, np.asarray(self.lengths))]

        exog = (
            self.exog
            if self.exog is None
            else own_rows(namespace(self.exog).broadcast_to(self.exog, self.y.shape + self.exog.shape[-1:]))
        )
        return fit.update(own_rows(self.y), exog, time_axis=-1)


def status_of(fit: Fitted) -> Array:
    return namespace(fit.status).asarray(fit.status, np.int32)[()]


def require_forecaster(model: object, name: str = "model") -> None:
    if not isinstance(model, Forecaster) or isinstance(model, type):
        raise TypeError(f"`{name}` must be a model such as jts.ETS(); got {model!r}.")
    if getattr(model, "multivariate", False):
        raise ValueError(f"`{name}` must be a model of one variable; got {model}.")


class WrapperFit(Batch, abc.ABC):
    """A fitted wrapper, or a batch of them. Its methods are those of `Fit`."""

    model: Any = dataclasses.field(metadata={"static": True})
    _n_exog: int = dataclasses.field(metadata={"static": True})

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.shape(self._status)

    @property
    def status(self) -> Values:
        """A `Status`, or an integer array of them."""
        status: Any = self._status
        status = Status(int(status)) if isinstance(status, np.integer) else status
        return labelled(status, (), self._series_labels)

    @property
    def converged(self) -> Values:
        """Whether the status is `OK` or `BOUNDARY`."""
        return labelled(is_converged(self._status), (), self._series_labels)

    def forecast(self, steps: int, exog: UserData = None, *, parameter_uncertainty: bool = True) -> Forecast:
        """Forecasts the `steps` points after the last one, given their regressors, if any."""
        future, request = self._request(steps, exog, parameter_uncertainty)
        forecast = future.without_holidays(self._forecast(request), len(self.batch_shape))
        return with_labels(forecast, future.labels or future.names)

    def simulate(
        self,
        key: Array,
        steps: int,
        exog: UserData = None,
        *,
        paths: int | None = None,
        parameter_uncertainty: bool = True,
    ) -> Values:
        """Draws the `steps` points after the last one. `paths` adds an axis before time."""
        future, request = self._request(steps, exog, parameter_uncertainty)
        draws = self._simulate(request, key, 1 if paths is None else checks.whole_number(paths, "paths", 1))
        return future.labelled_paths(
            draws[..., 0, :] if paths is None else draws, len(self.batch_shape), ("time",)
        )

    def update(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> Self:
        """Takes in the next points without refitting."""
        data = read_next(y, self.batch_shape, (), self._labels, time_axis)
        regressors, data = read_regressors(exog, data, expected=self._n_exog)
        lengths = data.lengths if data.lengths is not None and np.ptp(data.lengths) else None
        with reported_later():
            fit = self._update(NewData(data.values, _if_any(regressors), lengths))
        if is_concrete(fit) and bool((status_of(fit) != self._status).any()):
            warn_of_failures(status_of(fit), stacklevel=3)
        return with_labels(fit, data.labels or data.names)

    def __repr__(self) -> str:
        text = f"{type(self).__name__}({self.model}, {describe_batch(self.batch_shape)}"
        return f"{text}, {describe_statuses(self._status)})" if is_concrete(self._status) else f"{text})"

    @property
    @abc.abstractmethod
    def _status(self) -> Array: ...

    @abc.abstractmethod
    def _forecast(self, request: Request) -> Forecast: ...

    @abc.abstractmethod
    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        """(*batch, paths, steps)."""

    @abc.abstractmethod
    def _update(self, new: NewData) -> Self: ...

    @property
    def _series_labels(self) -> Any:
        return self._labels if self.batch_shape else None

    def _request(self, steps: int, exog: UserData, uncertain: bool) -> tuple[Future, Request]:
        future = read_future(
            exog, checks.whole_number(steps, "steps", 1), self.batch_shape, self._labels, self._n_exog
        )
        return future, Request(future.regressors.tree.shape[-2], _if_any(future.regressors), bool(uncertain))


@dataclass_transform(frozen_default=True)
class Wrapper[FitType: WrapperFit](abc.ABC):
    """Each subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True)(cls)

    def fit(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> FitType:
        """Fits each series of `y`. The arguments are those of `ARIMA.fit`."""
        regressors, data = read_regressors(exog, read_for(self, y, time_axis))
        with reported_later():
            fit = self._fit(data.values, _if_any(regressors))
        warn_of_failures(status_of(fit), stacklevel=3)
        return with_labels(fit, data.labels_for(fit.batch_shape))

    @abc.abstractmethod
    def _fit(self, y: Array, exog: Array | None) -> FitType: ...


def delayed(x: Array, steps: int, axis: int = -1, *, length: int | None = None) -> Array:
    """`x` after `steps` points of NaN along a negative axis, cut to its own length or to the one given."""
    widths = [(steps * (position == axis), 0) for position in range(-x.ndim, 0)]
    padded = namespace(x).pad(x, widths, constant_values=np.nan)
    return padded[(..., slice(x.shape[axis] if length is None else length), *(slice(None),) * (-axis - 1))]


def where_series[T](flags: Array, chosen: T, other: T) -> T:
    """For two pytrees with the batch axes of `flags` first, each series from one or the other."""

    def choose(x: Array, y: Array) -> Array:
        return namespace(flags, x, y).where(flags[(..., *(None,) * (x.ndim - flags.ndim))], x, y)[()]

    return jax.tree.map(choose, chosen, other)


def count_columns(exog: Array | None) -> int:
    return 0 if exog is None else exog.shape[-1]


def _if_any(regressors: Operand) -> Array | None:
    return regressors.tree if regressors.tree.shape[-1] else None
