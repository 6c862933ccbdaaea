"""The results of fitting multivariate models."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._api.fit import Fit
from jts._api.forecast import VectorForecast
from jts._boundary import checks
from jts._boundary.data import labelled
from jts._boundary.execute import Operand, namespace, run
from jts._boundary.keys import run_random
from jts._math.arima.theory import Roots
from jts._math.multivariate import analysis, exact, filtering, regression, vecm
from jts._math.multivariate.varma import VARParams
from jts._math.stats.distributions import TestResult
from jts._record import record

_RESPONSE_AXES = ("lag", "response", "shock")


class VectorFit(Fit):
    """A fitted multivariate model, or a batch of them.

    Criteria are per row, on statsmodels' scale for VARs: log det(cov) plus a penalty for the
    coefficients.
    """

    _filtering: ClassVar[Any] = filtering
    _forecast_type = VectorForecast
    _value_axes = ("time", "variable")
    _criteria = ("aic", "bic", "hqic", "fpe")

    @property
    def aic(self) -> Array:
        """Akaike's criterion."""
        return self._criterion(lambda xp, log_det, m, n: log_det + 2 * m / n)

    @property
    def bic(self) -> Array:
        """Schwarz's criterion."""
        return self._criterion(lambda xp, log_det, m, n: log_det + xp.log(n) * m / n)

    @property
    def hqic(self) -> Array:
        """Hannan and Quinn's criterion."""
        return self._criterion(lambda xp, log_det, m, n: log_det + 2 * xp.log(xp.log(n)) * m / n)

    @property
    def fpe(self) -> Array:
        """The final prediction error."""
        k = self._k
        return self._criterion(lambda xp, log_det, m, n: xp.exp(log_det) * ((n + m / k) / (n - m / k)) ** k)

    @property
    def residual_cov(self) -> Array:
        """The shock covariance behind errors, intervals and responses.

        For a VAR fitted by least squares it is adjusted for degrees of freedom; else it is `params.cov`.
        """
        return self._matrix(run(analysis.residual_moments, (self._spec,), self._operand)[0])

    @property
    def residual_corr(self) -> Array:
        """The correlations of the shocks."""
        return self._matrix(run(analysis.residual_moments, (self._spec,), self._operand)[1])

    @property
    def is_stable(self) -> Array:
        """Whether the autoregression has no root in the unit disc."""
        return self._per_series(self.model.is_stable(self._estimate.params))

    @property
    def roots(self) -> Roots:
        """The roots of the determinants of the AR and MA polynomials, nearest to zero first."""
        params = Operand(self._estimate.params, self.batch_shape)
        return Roots(*run(analysis.roots, (self._spec,), params))._labelled(self._labels)

    def irf(self, steps: int = 10, *, orthogonal: bool = False, cumulative: bool = False) -> Array:
        """Responses, (steps + 1, response, shock), to unit shocks.

        If `orthogonal`, the shocks are the columns of the Cholesky factor of `residual_cov`.
        """
        static = self._spec, checks.whole_number(steps, "steps"), bool(orthogonal), bool(cumulative)
        return labelled(run(analysis.impulse_responses, static, self._operand), _RESPONSE_AXES, self._labels)

    def irf_bands(
        self,
        key: Array,
        steps: int = 10,
        *,
        orthogonal: bool = False,
        cumulative: bool = False,
        draws: int = 500,
        level: float = 0.95,
    ) -> tuple[Array, Array]:
        """Lower and upper percentile bands for `irf`, by a residual bootstrap refitted under `vmap`."""
        options = checks.whole_number(steps, "steps"), bool(orthogonal), bool(cumulative)
        static = (
            self._spec,
            self._refit,
            options,
            checks.whole_number(draws, "draws", 2),
            float(checks.probability(level, "level")),
        )
        y, exog = self._sample
        lower, upper = run_random(analysis.response_bands, static, key, self._operand, y.operand, exog)
        return labelled(lower, _RESPONSE_AXES, self._labels), labelled(upper, _RESPONSE_AXES, self._labels)

    def fevd(self, steps: int = 10) -> Array:
        """The share of each orthogonal shock in the forecast variance: (steps, variable, shock)."""
        shares = run(
            analysis.variance_decomposition,
            (self._spec, checks.whole_number(steps, "steps", 1)),
            self._operand,
        )
        return labelled(shares, ("step", "variable", "shock"), self._labels)

    def instantaneous_causality(self, cause: Any, effect: Any = None) -> TestResult:
        """Tests that the shocks of `cause` and of `effect`, by default all others, are uncorrelated."""
        static = self._spec, *self._groups(cause, effect)
        return run(analysis.instantaneous_causality, static, self._operand)._labelled(self._labels)

    def whiteness(self, lags: int | None = None, *, adjusted: bool = False) -> TestResult:
        """The portmanteau test for residual autocorrelation; `adjusted` weighs lags as Ljung-Box does."""
        fitted = self._spec.n_dynamic(self._k)
        order = math.ceil(fitted / self._k**2)
        lags = max(10, order + 4) if lags is None else checks.whole_number(lags, "lags", order + 1)
        return run(analysis.whiteness, (lags, fitted, bool(adjusted)), self._standardized)._labelled(
            self._labels
        )

    def normality(self) -> TestResult:
        """The multivariate Jarque-Bera test of the residuals."""
        return run(analysis.normality, (), self._standardized)._labelled(self._labels)

    @property
    def _k(self) -> int:
        return self._y.shape[-1]

    @property
    def _refit(self) -> Callable:
        return vecm.solve

    def _tests(self) -> dict[str, TestResult]:
        return {"Portmanteau": self.whiteness(), "Jarque-Bera": self.normality()}

    def _matrix(self, values: Array) -> Array:
        return labelled(values, ("variable", "other"), self._labels)

    def _criterion(self, formula: Callable) -> Array:
        likelihood, k = self._estimate.log_likelihood, self._k
        m, n = (x.astype(likelihood.dtype) for x in (self._estimate.n_params, self._estimate.nobs))
        with np.errstate(all="ignore"):
            log_det = -2 * likelihood / n - k * (1 + math.log(2 * math.pi))
            return self._per_series(formula(namespace(likelihood), log_det, m - math.comb(k + 1, 2), n))

    def _groups(self, cause: Any, effect: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
        names = [] if self._labels is None else list(self._labels.variables)

        def position(key: Any, argument: str) -> int:
            if key in names:
                return names.index(key)
            if isinstance(key, int | np.integer) and -self._k <= key < self._k:
                return int(key) % self._k
            raise ValueError(
                f"`{argument}` must name variables among {names or list(range(self._k))}; got {key!r}."
            )

        def positions(keys: Any, argument: str) -> tuple[int, ...]:
            return tuple(sorted({position(key, argument) for key in (keys if np.ndim(keys) else [keys])}))

        causes = positions(cause, "cause")
        effects = (
            tuple(i for i in range(self._k) if i not in causes)
            if effect is None
            else positions(effect, "effect")
        )
        if not causes or not effects or set(causes) & set(effects):
            raise ValueError("`cause` and `effect` must be two groups of variables with none in common.")
        return causes, effects


@record
class VARFit(VectorFit):
    """A fitted VAR or VARMA model, or a batch of them. `params` and `stderr` are `VARParams`."""

    method: str = dataclasses.field(default="ols", metadata={"static": True})

    def granger(self, cause: Any, effect: Any = None) -> TestResult:
        """The F test that no lag of `cause` helps to predict `effect`, by default all others.

        Variables are given by position or label, singly or in a list.
        """
        if self.model.q or not self.model.p:
            raise ValueError(f"The Granger test needs a VAR with at least one lag; this is a {self.model}.")
        y, exog = self._sample
        static = self._spec, *self._groups(cause, effect)
        return run(analysis.granger, static, self._operand, y.operand, exog)._labelled(self._labels)

    @property
    def _spec(self) -> Any:
        return self.model._spec_for(self.method)

    @property
    def _refit(self) -> Callable:
        if self.method != "ols":
            raise ValueError(
                'Bootstrap bands refit by least squares, so they need a VAR fitted with method="ols".'
            )
        return regression.solve

    def _standard_errors(self) -> VARParams:
        y, exog = self._sample
        function = (regression if self.method == "ols" else exact).standard_errors
        return run(function, (self._spec,), self._operand, y.operand, exog)


@record
class VECMFit(VectorFit):
    """A fitted VECM, or a batch of them. `params` and `stderr` are `VECMParams`."""

    @property
    def var_params(self) -> VARParams:
        """The same model as a VAR in levels. Seasonal dummies come first among its regressors."""
        labels = (
            self._labels and dataclasses.replace(self._labels, regressors=None)
            if self.model.seasons
            else self._labels
        )
        return run(vecm.as_var, (self._spec,), Operand(self._estimate.params, self.batch_shape))._labelled(
            labels
        )

    def _standard_errors(self) -> vecm.VECMParams:
        y, exog = self._sample
        return run(vecm.standard_errors, (self._spec,), self._operand, y.operand, exog)
