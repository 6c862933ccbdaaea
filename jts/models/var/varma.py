"""Vector autoregressions, with or without moving averages."""

import math
from collections.abc import Mapping

import numpy as np
import optax

from jts._execution.execute import Operand, run
from jts._frames import checks
from jts._frames.data import read_system
from jts._optimize.minimize import Settings
from jts._record import with_labels
from jts._stats.unit_root import schwert
from jts._types import UserData, Values
from jts.core import arguments, maximization
from jts.core.failures import warn_of_failures
from jts.core.fit import make_fit
from jts.models.var import fitting, regression, selection, varma_spec
from jts.models.var.dynamics import VectorDynamics
from jts.models.var.fit import VARFit
from jts.models.var.form import Terms
from jts.models.var.model import VectorModel, read_sample
from jts.models.var.varma_spec import VARParams

_SECONDS_PER_VALUE = 1e-6  # About the least that an exact fit takes on one core.
_TRENDS = ("n", "c", "ct")


class VARMA(VectorModel[VARParams, VARFit]):
    """A vector ARMA model for data of shape (..., T, k). See `VARParams` for the equation.

    With both p and q positive, different coefficients can describe one process: compare likelihoods,
    forecasts and responses instead.

    Args:
        p: The autoregressive order.
        q: The moving-average order.
        trend: "n" for none, "c" for an intercept or "ct" to add a linear trend.
    """

    p: int = 1
    q: int = 0
    trend: str = "c"

    params_type = VARParams
    fit_type = VARFit

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", checks.whole_number(self.p, "p"))
        object.__setattr__(self, "q", checks.whole_number(self.q, "q"))
        checks.one_of(self.trend, "trend", _TRENDS)

    def __str__(self) -> str:
        return f"VARMA({self.p},{self.q})" if self.q else f"VAR({self.p})"

    def fit(
        self,
        y: UserData,
        exog: UserData = None,
        *,
        method: str | None = None,
        time_axis: int | None = None,
        fixed: Mapping[str, UserData] | None = None,
        optimizer: optax.GradientTransformation | None = None,
        start: VARParams | None = None,
        max_steps: int | None = None,
        tol: float | None = None,
    ) -> VARFit:
        """Fits each system of `y`. The result is differentiable by `y` and `exog`.

        Args:
            y: (T, k) or (..., T, k); NaN is missing.
            exog: Regressors, (T, m) or (..., T, m).
            method: "ols", the default when q is 0, conditions on the lagged rows and leaves out those
                that a gap touches. "exact" maximises the full likelihood of a stationary model.
            time_axis: If given, it must be the last axis but one.
            fixed: As in `ARIMA.fit`. The other parameters then maximise the likelihood of `method`.
            optimizer: As in `ARIMA.fit`, for a fit that searches; so are `start`, `max_steps` and `tol`.
        """
        spec, settings = self._spec_for(method), arguments.read_settings(optimizer, max_steps, tol)
        data, regressors = self._read_for_fit(y, exog, time_axis)
        held, moments = self._read_fixed(fixed, data, regressors), None
        if not spec.conditional:
            self._require_few_params(data, regressors, "The exact method")
            operands = data.operand, regressors, Operand({}), self._read_start(start, data, regressors)
            static = fitting.ExactLikelihood(spec), settings
            estimate = run(
                maximization.fit, static, *operands, slow=True, seconds_per_value=_SECONDS_PER_VALUE
            )
        elif start is None and (held.tree or settings == Settings()):
            estimate, moments = run(regression.fit, (spec,), data.operand, regressors)
        else:
            raise ValueError(
                'Least squares takes no `optimizer`, `start`, `max_steps` or `tol`; add method="exact".'
            )
        if held.tree:
            estimate, moments = (
                self._restrict(VectorDynamics(spec), settings, estimate, data, regressors, held),
                None,
            )
        return make_fit(VARFit, self, estimate, data, regressors, spec.method, moments)

    def filter(
        self,
        params: VARParams,
        y: UserData,
        exog: UserData = None,
        *,
        method: str | None = None,
        time_axis: int | None = None,
    ) -> VARFit:
        """A fit at the given parameters, with the likelihood of `method`."""
        spec = self._spec_for(method)
        return make_fit(
            VARFit, self, *self._filter(VectorDynamics(spec), params, y, exog, time_axis), spec.method
        )

    def log_likelihood(
        self,
        params: VARParams,
        y: UserData,
        exog: UserData = None,
        *,
        method: str | None = None,
        time_axis: int | None = None,
    ) -> Values:
        """The log-likelihood that `method` maximises. The exact one is NaN for an unstable model."""
        return self._log_likelihood(VectorDynamics(self._spec_for(method)), params, y, exog, time_axis)

    def params(
        self,
        *,
        ar: UserData = None,
        ma: UserData = None,
        intercept: UserData = None,
        trend: UserData = None,
        exog: UserData = None,
        cov: UserData = None,
    ) -> VARParams:
        """Parameters for this model. What is left out is zero, or the identity for `cov`."""
        sized = next((x for x in (cov, ar, ma, intercept) if x is not None), None)
        if sized is None or not np.ndim(sized):
            raise ValueError(
                "Give `cov`, `ar` or `ma` as an array, so that the number of variables is known."
            )
        k = np.shape(sized)[-1]
        return self._params_for(k, ar=ar, ma=ma, intercept=intercept, trend=trend, exog=exog, cov=cov)

    def init(self, y: UserData, exog: UserData = None) -> VARParams:
        """Rough, admissible estimates from which to start your own optimisation or sampling."""
        data, regressors = self._read_for_fit(y, exog, None)
        params = run(fitting.initial_params, (self._spec_for("exact"),), data.operand, regressors)
        return with_labels(params, data.labels or data.names)

    @property
    def _spec(self) -> varma_spec.Spec:
        return self._spec_for(None)

    @property
    def _lags(self) -> int:
        return self.p + self.q

    def _spec_for(self, method: str | None) -> varma_spec.Spec:
        choices = ("exact",) if self.q else ("ols", "exact")
        method = checks.one_of(choices[0] if method is None else method, "method", choices)
        return varma_spec.Spec(self.p, self.q, Terms(_TRENDS.index(self.trend)), method == "ols")

    def _shapes(self, k: int, n_exog: int | None) -> arguments.Shapes:
        return {
            "ar": (self.p, k, k),
            "ma": (self.q, k, k),
            "intercept": (k,),
            "trend": (k,),
            "exog": (k, n_exog),
            "cov": (k, k),
        }


def VAR(p: int = 1, trend: str = "c") -> VARMA:
    """A vector autoregression: `VARMA(p, 0, trend)`.

    Example:
        >>> y = np.random.default_rng(0).normal(size=(200, 3))
        >>> jts.VAR(2).fit(y).irf(10, orthogonal=True).shape
        (11, 3, 3)
    """
    return VARMA(p, 0, trend)


def select_order(
    y: UserData, max_lags: int | None = None, trend: str = "c", exog: UserData = None
) -> selection.OrderSelection:
    """Chooses the order of a VAR by AIC, BIC, HQIC and FPE, on the rows that all orders can use.

    `max_lags` defaults to 12 (T / 100)^(1/4), or to as many as the sample supports.
    """
    terms = Terms(_TRENDS.index(checks.one_of(trend, "trend", _TRENDS)))
    if max_lags is None:
        length, k = read_system(y, calendar=True).values.shape[-2:]
        max_lags = max(min(round(schwert(length)), math.floor(length / (2 * (k + 1)))), 1)
    max_lags = checks.whole_number(max_lags, "max_lags")
    data, regressors = read_sample(y, exog, max_lags, terms, f"`max_lags` = {max_lags}")
    chosen = run(selection.select_order, (terms, max_lags), data.operand, regressors)
    warn_of_failures(chosen.status, stacklevel=3)
    return with_labels(chosen, data.labels)
