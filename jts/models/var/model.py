"""What the multivariate models have in common."""

import abc
import itertools
import math

import numpy as np

from jts._execution.execute import Operand, is_concrete, run
from jts._frames import matching
from jts._frames.data import Data, read_either
from jts._frames.regressors import read_regressors
from jts._optimize.minimize import Settings
from jts._record import Parameters, labels_of
from jts._tables import names_along
from jts._types import UserData, Values
from jts.core import arguments
from jts.core.estimate import Estimate
from jts.core.fit import Fit
from jts.models.linear import LinearModel
from jts.models.var import restricted
from jts.models.var.dynamics import VectorDynamics
from jts.models.var.form import Spec, Terms

MAX_STATE_SIZE = 2500
MAX_SEARCHED_PARAMS = 1000


def _require_small_state(k: int, lags: int, model: object) -> None:
    if k * (lags + 1) > MAX_STATE_SIZE:
        raise ValueError(
            f"{model} on {k} variables needs a state of size {k * (lags + 1):,}, "
            f"over the limit of {MAX_STATE_SIZE:,}."
        )


def read_sample(
    y: UserData, exog: UserData, lags: int, terms: Terms, model: object, time_axis: int | None = None
) -> tuple[Data, Operand]:
    """Reads data for a regression on `lags` rows, refusing what is visibly too short or too wide."""
    data = read_either(y, time_axis, multivariate=True, calendar=True, season=terms.seasons)
    regressors, data = read_regressors(exog, data)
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


class VectorModel[P: Parameters, FitType: Fit](LinearModel[P, FitType]):
    """A model that has a VARMA form."""

    multivariate = True

    @property
    @abc.abstractmethod
    def _spec(self) -> Spec: ...

    @property
    @abc.abstractmethod
    def _lags(self) -> int:
        """The number of lag matrices in the VARMA form."""

    @property
    def dynamics(self) -> VectorDynamics[P]:
        return VectorDynamics(self._spec)

    @property
    def season_length(self) -> int:
        return max(self._spec.terms.seasons, 1)

    def n_params(self, k: int, n_exog: int = 0) -> int:
        """The length of `raw` in `constrain`, for `k` variables and `n_exog` regressors."""
        return self._spec.n_coefficients(k, n_exog) + math.comb(k + 1, 2)

    def constrain(self, raw: UserData, *, n_exog: int = 0) -> P:
        """Parameters from any real vector. A VAR or VARMA is then stationary and invertible."""
        vector = arguments.read_raw(raw, 1)
        size = vector.tree.shape[-1]
        k = next(k for k in itertools.count(1) if self.n_params(k, n_exog) >= size)
        if self.n_params(k, n_exog) != size:
            raise ValueError(
                f"`raw` has {size} entries, which is not model.n_params(k, n_exog={n_exog}) for any k."
            )
        return run(self._spec.constrain, (k,), vector)

    def unconstrain(self, params: P) -> Values:
        """The vector that `constrain` maps to `params`."""
        return run(self._spec.unconstrain, (), self._read_params(params))

    def is_stable(self, params: P) -> Values:
        """`is_stationary`, under its usual name for vector autoregressions."""
        return self.is_stationary(params)

    def _params_for(self, k: int, **given: UserData) -> P:
        given["cov"] = np.eye(k) if given["cov"] is None else given["cov"]
        params = self._make_params(given, self._shapes(k, 0 if given["exog"] is None else None))
        cov = vars(params)["cov"]
        if is_concrete(cov) and not (
            np.allclose(cov, cov.mT, atol=0) and np.all(np.linalg.eigvalsh(cov) > 0)
        ):
            raise ValueError("`cov` must be symmetric and positive definite.")
        return params

    def _restrict(
        self,
        dynamics: VectorDynamics[P],
        settings: Settings,
        full: Estimate[P],
        y: Data,
        exog: Operand,
        fixed: Operand,
    ) -> Estimate[P]:
        """The estimate with the `fixed` entries, from the `full` one without."""
        self._require_few_params(y, exog, "`fixed`")
        start = Operand(full, full.status.shape)
        return run(restricted.fit, (dynamics, settings), y.operand, exog, fixed, start, slow=True)

    def _require_few_params(self, y: Data, exog: Operand, what: str) -> None:
        if (size := self.n_params(y.values.shape[-1], exog.tree.shape[-1])) > MAX_SEARCHED_PARAMS:
            raise ValueError(
                f"{what} is limited to {MAX_SEARCHED_PARAMS:,} parameters, "
                f"and this model has {size:,}. Fit a VAR by least squares."
            )

    def _read_for_fit(self, y: UserData, exog: UserData, time_axis: int | None) -> tuple[Data, Operand]:
        return read_sample(y, exog, self._lags, self._spec.terms, self, time_axis)

    def _read_params(
        self, params: P, data: Data | None = None, name: str = "params", n_exog: int | None = None
    ) -> Operand:
        k = np.shape(getattr(params, "cov", [0]))[-1] if data is None else data.values.shape[-1]
        _require_small_state(k, self._lags, self)
        return arguments.read_params(params, self.params_type, self._shapes(k, n_exog), data, name)

    def _read_with_params(
        self, params: P, y: UserData, exog: UserData, time_axis: int | None
    ) -> tuple[Operand, Data, Operand]:
        names, columns = names_along(labels_of(params), "variables"), matching.column_names(y)
        # As many variables under other names are another system, to which the parameters apply by position.
        shared = 0 if names is None or columns is None else len(set(names) & set(columns))
        if shared and (shared == len(names) or len(columns) != len(names)):
            y = matching.with_columns(y, names, "y")
        return super()._read_with_params(params, y, exog, time_axis)
