"""What all models have in common: the verbs that need only parameters."""

import abc
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._execution.execute import Operand, is_concrete, run
from jts._execution.keys import run_random
from jts._frames import checks, matching
from jts._frames.data import Data, labelled
from jts._frames.future import read_future
from jts._frames.regressors import read_regressors
from jts._tables import names_along
from jts.core import arguments
from jts.models.roots import Roots


class Model(abc.ABC):
    """A frozen specification. Its mathematics lies in modules whose functions take `_spec` first."""

    _params_type: ClassVar[Any]
    _parametrization: ClassVar[ModuleType]
    _filtering: ClassVar[ModuleType]
    _theory: ClassVar[ModuleType]
    _lag_axes: ClassVar[tuple[str, ...]]

    @property
    @abc.abstractmethod
    def _spec(self) -> Any: ...

    @property
    @abc.abstractmethod
    def _absent(self) -> tuple[str, ...]:
        """The deterministic terms that the parameters have a field for, but this model lacks."""

    @abc.abstractmethod
    def _read_params(
        self, params: Any, data: Data | None = None, name: str = "params", n_exog: int | None = None
    ) -> Operand: ...

    def simulate(self, key: Array, params: Any, steps: int, exog: Any = None, *, shape: Any = ()) -> Array:
        """Draws series of shape (*batch, *shape, steps), with a last axis of k for a vector model.

        What is stationary starts in its stationary distribution, and what is not starts from zero.
        """
        given, steps = self._read_params(params), checks.whole_number(steps, "steps", 1)
        self._require_runnable(given)
        exog = matching.with_columns(exog, names_along(params._labels, "regressors"), "exog")
        regressors = read_future(exog, steps, given.batch, None, given.tree.exog.shape[-1]).regressors
        return run_random(self._filtering.simulate, (self._spec, checks.shape(shape)), key, given, regressors)

    def unconstrain(self, params: Any) -> Array:
        """The vector that `constrain` maps to `params`."""
        return run(self._parametrization.unconstrain, (self._spec,), self._read_params(params))

    def roots(self, params: Any) -> Roots:
        """The roots of the AR and MA polynomials, seasonal factors included."""
        return run(self._theory.roots, (self._spec,), self._read_params(params))._labelled(params._labels)

    def is_stationary(self, params: Any) -> Array:
        """Whether the AR polynomial, an ARIMA model's differences aside, has no root in the unit disc."""
        return self._from_theory(self._theory.is_stationary, params)

    def is_invertible(self, params: Any) -> Array:
        """Whether the MA polynomial has no root in the unit disc."""
        return self._from_theory(self._theory.is_invertible, params)

    def ma_weights(self, params: Any, lags: int) -> Array:
        """psi[0] = 1, ..., psi[lags] in y[t] = sum of psi[j] e[t - j], differences included."""
        return self._from_theory(self._theory.ma_weights, params, checks.whole_number(lags, "lags"))

    def ar_weights(self, params: Any, lags: int) -> Array:
        """pi[0] = 1, ..., pi[lags] in e[t] = sum of pi[j] y[t - j], differences included."""
        return self._from_theory(self._theory.ar_weights, params, checks.whole_number(lags, "lags"))

    def autocovariance(self, params: Any, lags: int) -> Array:
        """The autocovariances at lags 0 to `lags`, after an ARIMA model's differences; NaN if none exist.

        For a vector model, [h, i, j] pairs y[t + h, i] with y[t, j].
        """
        return self._from_theory(self._theory.autocovariance, params, checks.whole_number(lags, "lags"))

    def _from_theory(self, function: Callable, params: Any, *lags: int) -> Array:
        values = run(function, (self._spec, *lags), self._read_params(params))
        return labelled(values, self._lag_axes if lags else (), params._labels)

    def _require_runnable(self, params: Operand) -> None:  # noqa: B027
        """Refuses parameters that the model's filter cannot start from, if there are such."""

    def _make_params(self, given: dict[str, Any], shapes: arguments.Shapes) -> Any:
        """Parameters from keywords, of which those that are None become zero."""
        for name in self._absent:
            if given[name] is not None and (not is_concrete(given[name]) or np.any(given[name])):
                raise ValueError(f"{self} has no `{name}`; choose deterministic terms that include it.")
        values = {name: np.zeros(shapes[name]) if x is None else x for name, x in given.items()}
        return arguments.conform(self._params_type, values, shapes)

    def _read_beside(self, params: Any, data: Data, exog: Any) -> tuple[Operand, Data, Operand]:
        """Reads parameters and regressors that go with `data`. Labelled ones line up by name."""
        given = self._read_params(params, data)
        data = data.with_regressors(names_along(params._labels, "regressors"))
        regressors, data = read_regressors(exog, data, expected=given.tree.exog.shape[-1])
        return given, data, regressors
