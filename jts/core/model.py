"""What all models with parameters have in common: they read arguments, and hand them to the engine."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, dataclass_transform

import numpy as np
from jax import Array

from jts._execution.execute import Operand, is_concrete, run
from jts._execution.keys import run_random
from jts._frames import checks, matching
from jts._frames.data import Data, read_either
from jts._frames.future import read_future
from jts._frames.regressors import read_regressors
from jts._record import Parameters, labels_of
from jts._tables import names_along
from jts._types import UserData, Values
from jts.core import arguments, engine
from jts.core.dynamics import Dynamics
from jts.core.entries import count_regressors
from jts.core.estimate import Estimate
from jts.core.fit import Fit, make_fit
from jts.core.fixing import read_fixed


def season_of(model: object) -> int:
    """The shortest period of any `Forecaster`; 1 if it has none."""
    return int(np.min(getattr(model, "season_length", 1)))


def read_for(model: object, y: UserData, time_axis: int | None, name: str = "y") -> Data:
    """Reads the data of any `Forecaster`, with absent dates as gaps."""
    season, multivariate = season_of(model), getattr(model, "multivariate", False)
    season = season if season > 1 else 0
    return read_either(y, time_axis, multivariate=multivariate, calendar=True, season=season, name=name)


@dataclass_transform(frozen_default=True)
class Model[P: Parameters, FitType: Fit](abc.ABC):
    """A specification that holds no data. Each subclass is a frozen dataclass, and so is hashable."""

    params_type: ClassVar[Any]
    fit_type: ClassVar[Any]
    multivariate: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True)(cls)

    @property
    @abc.abstractmethod
    def dynamics(self) -> Dynamics[P]: ...

    @abc.abstractmethod
    def _shapes(self, k: int, n_exog: int | None) -> arguments.Shapes:
        """Those of the parameters' fields for `k` variables. None stands for any size."""

    def filter(
        self, params: P, y: UserData, exog: UserData = None, *, time_axis: int | None = None
    ) -> FitType:
        """A fit at the given parameters."""
        return make_fit(self.fit_type, self, *self._filter(self.dynamics, params, y, exog, time_axis))

    def log_likelihood(
        self, params: P, y: UserData, exog: UserData = None, *, time_axis: int | None = None
    ) -> Values:
        """The log-likelihood of each series; NaN if the parameters allow none."""
        return self._log_likelihood(self.dynamics, params, y, exog, time_axis)

    def simulate(
        self, key: Array, params: P, steps: int, exog: UserData = None, *, shape: int | tuple[int, ...] = ()
    ) -> Values:
        """Draws series of shape (*batch, *shape, steps), with a last axis of k for a vector model.

        What is stationary starts in its stationary distribution, and what is not starts from zero.
        """
        given, steps = self._read_params(params), checks.whole_number(steps, "steps", 1)
        self._require_runnable(given)
        exog = matching.with_columns(exog, names_along(labels_of(params), "regressors"), "exog")
        regressors = read_future(exog, steps, given.batch, None, count_regressors(given.tree)).regressors
        return run_random(engine.simulate, (self.dynamics, checks.shape(shape)), key, given, regressors)

    def _filter(
        self, dynamics: Dynamics[P], params: P, y: UserData, exog: UserData, time_axis: int | None
    ) -> tuple[Estimate[P], Data, Operand]:
        given, data, regressors = self._read_with_params(params, y, exog, time_axis)
        self._require_runnable(given)
        return run(engine.filter_at, (dynamics,), given, data.operand, regressors), data, regressors

    def _log_likelihood(
        self, dynamics: Dynamics[P], params: P, y: UserData, exog: UserData, time_axis: int | None
    ) -> Values:
        given, data, regressors = self._read_with_params(params, y, exog, time_axis)
        function = dynamics.specialized(data, regressors).log_likelihood
        return data.per_series(run(function, (), given, data.operand, regressors))

    def _require_runnable(self, params: Operand) -> None:  # noqa: B027
        """Refuses parameters that the model's filter cannot start from, if there are such."""

    def _make_params(self, given: dict[str, UserData], shapes: arguments.Shapes) -> P:
        """Parameters from keywords, of which those that are None become zero."""
        for name in self.dynamics.absent_terms:
            if given[name] is not None and (not is_concrete(given[name]) or np.any(given[name])):
                raise ValueError(f"{self} has no `{name}`; choose deterministic terms that include it.")
        values = {name: np.zeros(shapes[name]) if x is None else x for name, x in given.items()}
        return arguments.conform(self.params_type, values, shapes)

    def _read_params(
        self, params: P, data: Data | None = None, name: str = "params", n_exog: int | None = None
    ) -> Operand:
        return arguments.read_params(params, self.params_type, self._shapes(1, n_exog), data, name)

    def _read_with_params(
        self, params: P, y: UserData, exog: UserData, time_axis: int | None
    ) -> tuple[Operand, Data, Operand]:
        """Reads parameters, data and regressors. Labelled ones line up by name."""
        data = read_for(self, y, time_axis)
        given = self._read_params(params, data)
        data = data.with_regressors(names_along(labels_of(params), "regressors"))
        regressors, data = read_regressors(exog, data, expected=count_regressors(given.tree))
        return given, data, regressors

    def _read_start(self, start: P | None, data: Data, exog: Operand) -> Operand:
        return (
            Operand(None) if start is None else self._read_params(start, data, "start", exog.tree.shape[-1])
        )

    def _read_fixed(self, fixed: Mapping[str, UserData] | None, data: Data, exog: Operand) -> Operand:
        if fixed is None:
            return Operand({})
        shapes = self._shapes(data.values.shape[-1] if self.multivariate else 1, exog.tree.shape[-1])
        return read_fixed(fixed, self.params_type, shapes, self.dynamics.absent_terms, data)
