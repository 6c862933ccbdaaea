"""Vector error-correction models."""

from collections.abc import Mapping

import numpy as np

from jts._execution.execute import Operand, run
from jts._frames import checks
from jts._frames.data import Data
from jts._optimize.minimize import Settings
from jts._types import UserData
from jts.core import arguments
from jts.core.fit import make_fit
from jts.models.var import error_correction
from jts.models.var.error_correction import VECMParams
from jts.models.var.fit import VECMFit
from jts.models.var.model import VectorModel


class VECM(VectorModel[VECMParams, VECMFit]):
    """A cointegrated VAR, fitted by Johansen's maximum likelihood. See `VECMParams` for the equation.

    Args:
        diff_lags: The number of lagged differences, one less than the order of the VAR in levels.
        rank: The number of cointegrating relations; `jts.stats.johansen` tests it.
        deterministic: "none", "restricted_constant", "constant", "restricted_trend" or "trend".
            A restricted term appears only in the cointegrating relations. The default suits data with
            and without drift.
        seasons: The period of centred seasonal dummies, or 0 for none.
    """

    diff_lags: int = 1
    rank: int = 1
    deterministic: str = "restricted_trend"
    seasons: int = 0

    params_type = VECMParams
    fit_type = VECMFit

    def __post_init__(self) -> None:
        for name in ("diff_lags", "rank", "seasons"):
            object.__setattr__(self, name, checks.whole_number(getattr(self, name), name))
        checks.one_of(self.deterministic, "deterministic", error_correction.CASES)

    def __str__(self) -> str:
        return f"VECM(diff_lags={self.diff_lags}, rank={self.rank}, {self.deterministic})"

    def fit(
        self,
        y: UserData,
        exog: UserData = None,
        *,
        time_axis: int | None = None,
        fixed: Mapping[str, UserData] | None = None,
    ) -> VECMFit:
        """Fits each system of `y`, (..., T, k), leaving out the rows that a gap touches.

        The keywords are those of `VARMA.fit`.
        """
        data, regressors = self._read_for_fit(y, exog, time_axis)
        held = self._read_fixed(fixed, data, regressors)
        estimate = run(error_correction.fit, (self._spec,), data.operand, regressors)
        if held.tree:
            estimate = self._restrict(self.dynamics, Settings(), estimate, data, regressors, held)
        return make_fit(VECMFit, self, estimate, data, regressors)

    def params(
        self,
        *,
        alpha: UserData,
        beta: UserData,
        gamma: UserData = None,
        intercept: UserData = None,
        trend: UserData = None,
        seasonal: UserData = None,
        exog: UserData = None,
        cov: UserData = None,
    ) -> VECMParams:
        """Parameters for this model. What is left out is zero, or the identity for `cov`."""
        if np.ndim(alpha) < 2:
            raise ValueError(f"`alpha` must have shape (k, {self.rank}); got {np.shape(alpha)}.")
        terms = dict(intercept=intercept, trend=trend, seasonal=seasonal, exog=exog)
        return self._params_for(np.shape(alpha)[-2], alpha=alpha, beta=beta, gamma=gamma, **terms, cov=cov)

    def init(self, y: UserData, exog: UserData = None) -> VECMParams:
        """A start for your own optimisation or sampling: the estimates, which take no search."""
        return self.fit(y, exog).params

    @property
    def _spec(self) -> error_correction.Spec:
        return error_correction.Spec(self.diff_lags, self.rank, self.deterministic, self.seasons)

    @property
    def _lags(self) -> int:
        return self.diff_lags + 1

    def _shapes(self, k: int, n_exog: int | None) -> arguments.Shapes:
        return {
            "alpha": (k, self.rank),
            "beta": (k + self._spec.restricted, self.rank),
            "gamma": (self.diff_lags, k, k),
            "intercept": (k,),
            "trend": (k,),
            "seasonal": (k, max(self.seasons - 1, 0)),
            "exog": (k, n_exog),
            "cov": (k, k),
        }

    def _read_for_fit(self, y: UserData, exog: UserData, time_axis: int | None) -> tuple[Data, Operand]:
        data, regressors = super()._read_for_fit(y, exog, time_axis)
        if self.rank > data.values.shape[-1]:
            raise ValueError(
                f"`rank` cannot exceed the number of variables, {data.values.shape[-1]}; got {self.rank}."
            )
        return data, regressors
