"""Vector error-correction models."""

import dataclasses
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._execution.execute import Operand, run
from jts._frames import checks
from jts._frames.data import Data
from jts._record import saved
from jts.core import arguments
from jts.models.var import error_correction, filtering
from jts.models.var.error_correction import VECMParams
from jts.models.var.fit import VECMFit
from jts.models.var.model import VectorModel


@saved
@dataclasses.dataclass(frozen=True)
class VECM(VectorModel):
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

    _params_type = VECMParams
    _parametrization: ClassVar[Any] = error_correction

    def __post_init__(self) -> None:
        for name in ("diff_lags", "rank", "seasons"):
            object.__setattr__(self, name, checks.whole_number(getattr(self, name), name))
        checks.one_of(self.deterministic, "deterministic", error_correction.CASES)

    def __str__(self) -> str:
        return f"VECM(diff_lags={self.diff_lags}, rank={self.rank}, {self.deterministic})"

    def fit(self, y: Any, exog: Any = None) -> VECMFit:
        """Fits each system of `y`, (..., T, k), leaving out the rows that a gap touches."""
        data, regressors = self._read_for_fit(y, exog)
        return VECMFit._of(
            self, run(error_correction.fit, (self._spec,), data.operand, regressors), data, regressors
        )

    def filter(self, params: VECMParams, y: Any, exog: Any = None) -> VECMFit:
        """A fit at the given parameters."""
        given, data, regressors = self._read_with_params(params, y, exog)
        estimate = run(filtering.filter_at, (self._spec,), given, data.operand, regressors)
        return VECMFit._of(self, estimate, data, regressors)

    def log_likelihood(self, params: VECMParams, y: Any, exog: Any = None) -> Array:
        """The Gaussian log-likelihood, conditional on the lagged rows."""
        given, data, regressors = self._read_with_params(params, y, exog)
        return data.per_series(run(filtering.log_likelihood, (self._spec,), given, data.operand, regressors))

    def params(
        self,
        *,
        alpha: Any,
        beta: Any,
        gamma: Any = None,
        intercept: Any = None,
        trend: Any = None,
        seasonal: Any = None,
        exog: Any = None,
        cov: Any = None,
    ) -> VECMParams:
        """Parameters for this model. What is left out is zero, or the identity for `cov`."""
        if np.ndim(alpha) < 2:
            raise ValueError(f"`alpha` must have shape (k, {self.rank}); got {np.shape(alpha)}.")
        terms = dict(intercept=intercept, trend=trend, seasonal=seasonal, exog=exog)
        return self._params_for(np.shape(alpha)[-2], alpha=alpha, beta=beta, gamma=gamma, **terms, cov=cov)

    def init(self, y: Any, exog: Any = None) -> VECMParams:
        """A start for your own optimisation or sampling: the estimates, which take no search."""
        return self.fit(y, exog).params

    @property
    def _spec(self) -> error_correction.Spec:
        return error_correction.Spec(self.diff_lags, self.rank, self.deterministic, self.seasons)

    @property
    def _lags(self) -> int:
        return self.diff_lags + 1

    @property
    def _absent(self) -> tuple[str, ...]:
        return ("intercept", "trend")[self._spec.free_powers :]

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

    def _read_for_fit(self, y: Any, exog: Any) -> tuple[Data, Operand]:
        data, regressors = super()._read_for_fit(y, exog)
        if self.rank > data.values.shape[-1]:
            raise ValueError(
                f"`rank` cannot exceed the number of variables, {data.values.shape[-1]}; got {self.rank}."
            )
        return data, regressors
