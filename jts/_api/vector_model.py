"""What the multivariate models have in common."""

import abc
import itertools
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._api import arguments
from jts._boundary import checks
from jts._boundary.data import Data, as_real, labelled, read_system
from jts._boundary.execute import Operand, is_concrete, run
from jts._boundary.keys import run_random
from jts._boundary.regressors import future_regressors, read_regressors
from jts._math.multivariate import analysis, filtering, form

MAX_STATE_SIZE = 2500


def read_sample(y: Any, exog: Any, lags: int, n_terms: int, model: Any) -> tuple[Data, Operand]:
    """Reads data for a regression on `lags` rows, refusing what is visibly too short or too wide."""
    regressors, data = read_regressors(exog, read_system(y, calendar=True))
    k = data.values.shape[-1]
    needed = lags + k * lags + n_terms + regressors.tree.shape[-1] + k
    if data.length < needed:
        remedy = "Time goes in the rows: transpose a (k, T) array." if k > data.length else "Use fewer lags."
        raise ValueError(
            f"`y` is too short for so many lags: it has {data.length} rows of {k} variables, "
            f"and {model} needs at least {needed}. {remedy}"
        )
    if k * (lags + 1) > MAX_STATE_SIZE:
        raise ValueError(
            f"{model} on {k} variables needs a state of size {k * (lags + 1):,}, "
            f"over the limit of {MAX_STATE_SIZE:,}."
        )
    return data, regressors


class VectorModel(abc.ABC):
    """The verbs that need only a model's VARMA form."""

    _params_type: ClassVar[Any]
    _parametrization: ClassVar[ModuleType]

    @property
    @abc.abstractmethod
    def _spec(self) -> Any: ...

    @property
    @abc.abstractmethod
    def _absent(self) -> tuple[str, ...]: ...

    @abc.abstractmethod
    def _shapes(self, k: int, n_exog: int | None) -> arguments.Shapes: ...

    def simulate(self, key: Array, params: Any, steps: int, exog: Any = None, *, shape: Any = ()) -> Array:
        """Draws series of shape (*batch, *shape, steps, k).

        A stable model starts in its stationary distribution, and any other from zero.
        """
        given, steps = self._read_params(params), checks.whole_number(steps, "steps", 1)
        regressors, _ = future_regressors(exog, steps, given.batch, None, given.tree.exog.shape[-1])
        return run_random(filtering.simulate, (self._spec, checks.shape(shape)), key, given, regressors)

    def n_params(self, k: int, n_exog: int = 0) -> int:
        """The length of `raw` in `constrain`, for `k` variables and `n_exog` regressors."""
        return self._spec.n_coefficients(k, n_exog) + math.comb(k + 1, 2)

    def constrain(self, raw: Any, *, n_exog: int = 0) -> Any:
        """Parameters from any real vector. A VAR or VARMA is then stationary and invertible."""
        vector = arguments.read_raw(raw, 1)
        size = vector.tree.shape[-1]
        k = next(k for k in itertools.count(1) if self.n_params(k, n_exog) >= size)
        if self.n_params(k, n_exog) != size:
            raise ValueError(
                f"`raw` has {size} entries, which is not model.n_params(k, n_exog={n_exog}) for any k."
            )
        return run(self._parametrization.constrain, (self._spec, k), vector)

    def unconstrain(self, params: Any) -> Array:
        """The vector that `constrain` maps to `params`."""
        return run(self._parametrization.unconstrain, (self._spec,), self._read_params(params))

    def is_stable(self, params: Any) -> Array:
        """Whether the autoregression has no root in the unit disc."""
        return labelled(
            run(analysis.stability, (self._spec,), self._read_params(params))[0], (), params._labels
        )

    def is_invertible(self, params: Any) -> Array:
        """Whether the moving average has no root in the unit disc."""
        return labelled(
            run(analysis.stability, (self._spec,), self._read_params(params))[1], (), params._labels
        )

    def ma_weights(self, params: Any, lags: int) -> Array:
        """Psi[0] = I, ..., Psi[lags] in y[t] = sum of Psi[j] e[t - j]."""
        return self._by_lag(form.ma_weights, params, lags)

    def ar_weights(self, params: Any, lags: int) -> Array:
        """Pi[0] = I, ..., Pi[lags] in e[t] = sum of Pi[j] y[t - j]."""
        return self._by_lag(form.ar_weights, params, lags)

    def autocovariance(self, params: Any, lags: int) -> Array:
        """[h, i, j] is the covariance of y[t + h, i] with y[t, j]; NaN for an unstable model."""
        return self._by_lag(form.autocovariance, params, lags)

    def _by_lag(self, function: Callable, params: Any, lags: int) -> Array:
        static = self._spec, function, checks.whole_number(lags, "lags")
        return labelled(
            run(analysis.of_params, static, self._read_params(params)),
            ("lag", "variable", "other"),
            params._labels,
        )

    def _make_params(self, k: int, given: dict[str, Any]) -> Any:
        for name in self._absent:
            if given[name] is not None and (not is_concrete(given[name]) or np.any(given[name])):
                raise ValueError(f"{self} has no `{name}`; choose deterministic terms that include it.")
        shapes = self._shapes(k, 0 if given["exog"] is None else None)
        values = {name: np.zeros(shapes[name]) if value is None else value for name, value in given.items()}
        params = arguments.conform(
            self._params_type, {**values, "cov": np.eye(k) if given["cov"] is None else given["cov"]}, shapes
        )
        cov = as_real(params.cov, "cov")
        if is_concrete(cov) and not (
            np.allclose(cov, cov.mT, atol=0) and (np.linalg.eigvalsh(cov) > 0).all()
        ):
            raise ValueError("`cov` must be symmetric and positive definite.")
        return params

    def _read_params(self, params: Any, data: Data | None = None, name: str = "params") -> Operand:
        k = np.shape(getattr(params, "cov", [0]))[-1] if data is None else data.values.shape[-1]
        return arguments.read_params(params, self._params_type, self._shapes(k, None), data, name)

    def _read_with_params(self, params: Any, y: Any, exog: Any) -> tuple[Operand, Data, Operand]:
        names = getattr(getattr(params, "_labels", None), "variables", None)
        if names is not None and hasattr(y, "columns") and set(names) == set(y.columns):
            y = y[names]
        data = read_system(y, calendar=True)
        given = self._read_params(params, data)
        regressors, data = read_regressors(
            exog, arguments.with_regressor_names(data, params), expected=given.tree.exog.shape[-1]
        )
        return given, data, regressors
