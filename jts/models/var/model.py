"""What the multivariate models have in common."""

import abc
import itertools
import math
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._execution.execute import Operand, is_concrete, run
from jts._frames import matching
from jts._frames.data import Data, read_system
from jts._frames.regressors import read_regressors
from jts._tables import names_along
from jts.core import arguments
from jts.core.model import Model
from jts.models.var import filtering, theory
from jts.models.var.form import Terms

MAX_STATE_SIZE = 2500


def _require_small_state(k: int, lags: int, model: Any) -> None:
    if k * (lags + 1) > MAX_STATE_SIZE:
        raise ValueError(
            f"{model} on {k} variables needs a state of size {k * (lags + 1):,}, "
            f"over the limit of {MAX_STATE_SIZE:,}."
        )


def read_sample(y: Any, exog: Any, lags: int, terms: Terms, model: Any) -> tuple[Data, Operand]:
    """Reads data for a regression on `lags` rows, refusing what is visibly too short or too wide."""
    regressors, data = read_regressors(exog, read_system(y, calendar=True, season=terms.seasons))
    k = data.values.shape[-1]
    needed = lags + k * lags + terms.size + regressors.tree.shape[-1] + k
    if data.length < needed:
        remedy = "Time goes in the rows: transpose a (k, T) array." if k > data.length else "Use fewer lags."
        raise ValueError(
            f"`y` is too short for so many lags: it has {data.length} rows of {k} variables, "
            f"and {model} needs at least {needed}. {remedy}"
        )
    _require_small_state(k, lags, model)
    return data, regressors


class VectorModel(Model):
    """A model that has a VARMA form."""

    _filtering: ClassVar[Any] = filtering
    _theory: ClassVar[Any] = theory
    _lag_axes = ("lag", "variable", "other")

    @property
    @abc.abstractmethod
    def _lags(self) -> int:
        """The number of lag matrices in the VARMA form."""

    @abc.abstractmethod
    def _shapes(self, k: int, n_exog: int | None) -> arguments.Shapes: ...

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

    def is_stable(self, params: Any) -> Array:
        """`is_stationary`, under its usual name for vector autoregressions."""
        return self.is_stationary(params)

    @property
    def _season(self) -> int:
        return self._spec.terms.seasons

    def _params_for(self, k: int, **given: Any) -> Any:
        given["cov"] = np.eye(k) if given["cov"] is None else given["cov"]
        params = self._make_params(given, self._shapes(k, 0 if given["exog"] is None else None))
        cov = params.cov
        if is_concrete(cov) and not (
            np.allclose(cov, cov.mT, atol=0) and np.all(np.linalg.eigvalsh(cov) > 0)
        ):
            raise ValueError("`cov` must be symmetric and positive definite.")
        return params

    def _read_for_fit(self, y: Any, exog: Any) -> tuple[Data, Operand]:
        return read_sample(y, exog, self._lags, self._spec.terms, self)

    def _read_params(
        self, params: Any, data: Data | None = None, name: str = "params", n_exog: int | None = None
    ) -> Operand:
        k = np.shape(getattr(params, "cov", [0]))[-1] if data is None else data.values.shape[-1]
        _require_small_state(k, self._lags, self)
        return arguments.read_params(params, self._params_type, self._shapes(k, n_exog), data, name)

    def _read_with_params(self, params: Any, y: Any, exog: Any) -> tuple[Operand, Data, Operand]:
        names, columns = names_along(getattr(params, "_labels", None), "variables"), matching.column_names(y)
        # As many variables under other names are another system, to which the parameters apply by position.
        shared = 0 if names is None or columns is None else len(set(names) & set(columns))
        if shared and (shared == len(names) or len(columns) != len(names)):
            y = matching.with_columns(y, names, "y")
        return self._read_beside(params, read_system(y, calendar=True, season=self._season), exog)
