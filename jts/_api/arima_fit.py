"""The result of fitting an ARIMA model."""

from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._api.fit import Fit
from jts._api.forecast import Forecast
from jts._boundary import checks
from jts._boundary.data import may_have_gaps
from jts._boundary.execute import Operand, namespace, run
from jts._math.arima import filtering, fitting, theory
from jts._math.arima.spec import ARIMAParams
from jts._math.stats import correlation, moments
from jts._math.stats.distributions import TestResult
from jts._record import record


@record
class ARIMAFit(Fit):
    """A fitted ARIMA model, or a batch of them. `params` and `stderr` are `ARIMAParams`."""

    _filtering: ClassVar[Any] = filtering
    _forecast_type = Forecast
    _value_axes = ("time",)
    _criteria = ("aic", "aicc", "bic", "hqic")

    @property
    def aic(self) -> Array:
        """-2 log L + 2 k, where k counts `sigma2`."""
        return self._criterion(lambda xp, k, n: 2 * k)

    @property
    def aicc(self) -> Array:
        """AIC with the small-sample term 2 k (k + 1) / (n - k - 1)."""
        return self._criterion(lambda xp, k, n: 2 * k * n / xp.maximum(n - k - 1, 0))

    @property
    def bic(self) -> Array:
        """-2 log L + k log n."""
        return self._criterion(lambda xp, k, n: k * xp.log(n))

    @property
    def hqic(self) -> Array:
        """-2 log L + 2 k log log n."""
        return self._criterion(lambda xp, k, n: 2 * k * xp.log(xp.log(n)))

    @property
    def roots(self) -> theory.Roots:
        """The roots of the AR and MA polynomials."""
        params = Operand(self._estimate.params, self.batch_shape)
        return run(theory.roots, (self._spec,), params)._labelled(self._labels)

    def ljung_box(self, lags: int | None = None) -> TestResult:
        """Tests the standardised residuals for autocorrelation, less the fitted lag coefficients.

        `lags` defaults to two seasons or ten, and to at least three more than those coefficients.
        """
        spec = self._spec
        lags = (
            max(2 * spec.period, 10, spec.n_arma + 3)
            if lags is None
            else checks.whole_number(lags, "lags", 1)
        )
        fitted = Operand(self._n_lag_coefficients, np.shape(self._n_lag_coefficients))
        return run(correlation.ljung_box, (lags,), self._standardized, fitted)._labelled(self._labels)

    def jarque_bera(self) -> TestResult:
        """Tests the standardised residuals for normality."""
        return run(moments.jarque_bera, (), self._standardized)._labelled(self._labels)

    @property
    def _n_lag_coefficients(self) -> Any:
        return np.int32(self._spec.n_arma)

    def _standard_errors(self) -> ARIMAParams:
        y, exog = self._sample
        static = self._spec, may_have_gaps(y, exog)
        return run(fitting.standard_errors, static, self._operand, y.operand, exog, progress=True)

    def _tests(self) -> dict[str, TestResult]:
        return {"Ljung-Box": self.ljung_box(), "Jarque-Bera": self.jarque_bera()}

    def _criterion(self, penalty: Any) -> Array:
        likelihood = self._estimate.log_likelihood
        k, n = (x.astype(likelihood.dtype) for x in (self._estimate.n_params, self._estimate.nobs))
        with np.errstate(all="ignore"):
            return self._per_series(penalty(namespace(likelihood), k, n) - 2 * likelihood)
