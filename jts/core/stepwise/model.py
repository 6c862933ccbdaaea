"""The public base of likelihood models."""

import functools
import math
import typing
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._backend.per_series import per_series
from jts._execution.execute import Operand, run
from jts._frames.data import Data
from jts._frames.regressors import read_regressors
from jts._present import schema
from jts._record import Parameters, with_labels
from jts._tables import axes_of
from jts._types import Regressors, Series, UserData, Values
from jts.core import arguments, maximization
from jts.core.entries import named_entries, with_fixed
from jts.core.fit import make_fit
from jts.core.model import Model, read_for
from jts.core.series_fit import SeriesFit
from jts.core.stepwise import recursion
from jts.core.stepwise.dynamics import StepwiseDynamics
from jts.core.stepwise.fitting import StepwiseLikelihood
from jts.core.stepwise.recursion import Recursion

_SECONDS_PER_VALUE = 1e-7  # About the least that a fit of a small model takes on one core.


class StepwiseModel[P: Parameters, FitType: SeriesFit](Recursion[P], Model[P, FitType]):
    """A `Recursion` with all that the engine gives it. A family with a fit of its own derives from this."""

    fit_type: ClassVar[Any] = SeriesFit
    season_length = 1

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        for base in vars(cls).get("__orig_bases__", ()):
            for argument in typing.get_args(base):
                if isinstance(argument, type) and issubclass(argument, Parameters):
                    cls.params_type = argument
        schema.register_user_model(name or f"{cls.__module__}.{cls.__qualname__}", cls)

    @property
    def dynamics(self) -> StepwiseDynamics[P]:
        return StepwiseDynamics(self)

    def fit(
        self,
        y: UserData,
        exog: UserData = None,
        *,
        time_axis: int | None = None,
        fixed: Mapping[str, UserData] | None = None,
        optimizer: optax.GradientTransformation | None = None,
        start: P | None = None,
        max_steps: int | None = None,
        tol: float | None = None,
    ) -> FitType:
        """Fits each series of `y` on its own. The arguments are those of `ARIMA.fit`."""
        static = StepwiseLikelihood(self), arguments.read_settings(optimizer, max_steps, tol)
        data, regressors = self._read_for_fit(y, exog, time_axis)
        others = self._read_fixed(fixed, data, regressors), self._read_start(start, data, regressors)
        estimate = run(
            maximization.fit,
            static,
            data.operand,
            regressors,
            *others,
            slow=True,
            seconds_per_value=_SECONDS_PER_VALUE,
        )
        return make_fit(self.fit_type, self, estimate, data, regressors)

    def init(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> P:
        """The first of the `starting_params` of each series."""
        data, regressors = self._read_for_fit(y, exog, time_axis)
        return with_labels(run(_first_start, (self,), data.operand, regressors), data.labels or data.names)

    def params(self, **fields: UserData) -> P:
        """Parameters for this model, from a keyword for each field. Leading axes make a batch."""
        shapes = self._shapes(1, None)
        fields = {name: np.full(shapes[name], value) for name, value in self.constants.items()} | fields
        if set(fields) != set(names := axes_of(self.params_type)):
            raise TypeError(
                f"The parameters of {self} are {', '.join(names)}; got {', '.join(fields) or 'none'}."
            )
        return arguments.conform(self.params_type, fields, shapes)

    def n_params(self, n_exog: int = 0) -> int:
        """The length of `raw` in `constrain`, with `n_exog` regressors."""
        return sum(math.prod(x) for name, x in self._shapes(1, n_exog).items() if name not in self.constants)

    def constrain(self, raw: UserData, *, n_exog: int = 0) -> P:
        """Valid parameters from any real vector, whose entries stand for the fields in their order."""
        size = self.n_params(n_exog)
        vector = arguments.read_raw(raw, size)
        if vector.tree.shape[-1] != size:
            raise ValueError(f"`raw` has {vector.tree.shape[-1]} entries, and n_exog={n_exog} allows {size}.")
        return run(_constrain, (self, n_exog), vector)

    def unconstrain(self, params: P) -> Values:
        """The vector that `constrain` maps to `params`."""
        return run(_unconstrain, (self,), self._read_params(params))

    def _shapes(self, k: int, n_exog: int | None) -> arguments.Shapes:
        if n_exog is not None:
            return {name: x.shape for name, x in vars(_types_of_params(self, n_exog)).items()}
        shapes, more = self._shapes(k, 1), self._shapes(k, 2)
        return {
            name: tuple(a if a == b else None for a, b in zip(x, more[name])) for name, x in shapes.items()
        }

    def _read_for_fit(self, y: UserData, exog: UserData, time_axis: int | None) -> tuple[Data, Operand]:
        if not hasattr(self, "params_type"):
            raise TypeError(
                f"Say what its parameters are: class {type(self).__name__}(jts.LikelihoodModel[...])."
            )
        if exog is not None and not any("regressor" in axes for axes in axes_of(self.params_type).values()):
            raise ValueError(f'{self} takes no `exog`: none of its parameters has a "regressor" axis.')
        regressors, data = read_regressors(exog, read_for(self, y, time_axis))
        return data, regressors


class LikelihoodModel[P: Parameters](StepwiseModel[P, SeriesFit[P]]):
    """The base of your own models: write `starting_params`, `first_state` and `step` for one series.

    Derive from `LikelihoodModel[YourParameters]`. The class becomes a frozen dataclass, whose fields are the
    model's options. The class keyword `name` is what a saved file calls it; by default that is its module and
    class. A field `season_length` makes holidays count as gaps. `forecast_paths` is the number of paths
    behind a forecast; None finds its mean and variance by linearising the step, which is much faster.
    """


@functools.lru_cache(maxsize=256)
def _types_of_params[P: Parameters](model: Recursion[P], n_exog: int) -> P:
    return jax.eval_shape(
        lambda: recursion.starts_of(model, *recursion.nominal_data(n_exog, np.float32))[0].params
    )


@per_series
def _first_start[P: Parameters](model: Recursion[P], y: Series, exog: Regressors) -> P:
    return recursion.starts_of(model, *recursion.for_author(recursion.points_of(y, exog)))[0].params


def _constrain[P: Parameters](model: Recursion[P], n_exog: int, raw: Array) -> P:
    like = jax.tree.map(lambda x: jax.numpy.zeros(x.shape, raw.dtype), _types_of_params(model, n_exog))
    flat, unflatten = ravel_pytree(like)
    params = model.from_raw(
        unflatten(flat.at[np.flatnonzero(~named_entries(like, model.constants))].set(raw))
    )
    return with_fixed(params, {name: jax.numpy.asarray(x, raw.dtype) for name, x in model.constants.items()})


def _unconstrain[P: Parameters](model: Recursion[P], params: P) -> Array:
    return ravel_pytree(model.to_raw(params))[0][~named_entries(params, model.constants)]
