"""The result of fitting an ARIMA model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array

from jts._execution.execute import Operand, run
from jts._frames import checks
from jts._frames.data import Data, may_have_gaps
from jts._record import record
from jts._stats import normality, portmanteau
from jts._stats.distributions import TestResult
from jts._stats.gap_checks import may_be_broken
from jts.core import criteria
from jts.core.fit import Fit
from jts.core.forecast import Forecast
from jts.models.arima import information
from jts.models.arima.spec import ARIMAParams


@record
class ARIMAFit(Fit):
    """A fitted ARIMA model, or a batch of them. `params` and `stderr` are `ARIMAParams`.

    Criteria are -2 log L plus a penalty for the parameters, `sigma2` among them.
    """

    _forecast_type = Forecast
    _value_axes = ("time",)
    _criteria = ("aic", "aicc", "bic", "hqic")

    @property
    def aicc(self) -> Array:
        """AIC with the small-sample term 2 k (k + 1) / (n - k - 1)."""
        return self._criterion(criteria.aicc)

    def ljung_box(self, lags: int | None = None, *, small_sample: bool = True) -> TestResult:
        """Tests the standardised residuals for autocorrelation, less the fitted lag coefficients.

        `lags` defaults to two seasons or ten, and to at least three more than those coefficients.
        `small_sample` is as in `jts.stats.ljung_box`.
        """
        if lags is None:
            lags = max(2 * self._spec.period, 10, self._spec.n_arma + 3)
        else:
            lags = checks.lags_within(lags, self._standardized.tree.shape[-1], minimum=1)
        fitted = Operand(self._n_lag_coefficients, np.shape(self._n_lag_coefficients))
        static = lags, bool(small_sample), may_be_broken(Data(self._standardized.tree, self.batch_shape))
        return run(portmanteau.ljung_box, static, self._standardized, fitted)._labelled(self._labels)

    def jarque_bera(self, *, small_sample: bool = True) -> TestResult:
        """Tests the standardised residuals for normality, as `jts.stats.jarque_bera` does."""
        return run(normality.jarque_bera, (bool(small_sample),), self._standardized)._labelled(self._labels)

    @property
    def _n_lag_coefficients(self) -> Any:
        return np.int32(self._spec.n_arma)

    def _standard_errors(self) -> ARIMAParams:
        return self._over_sample(information.standard_errors, may_have_gaps(*self._sample), slow=True)

    def _tests(self) -> dict[str, TestResult]:
        return {"Ljung-Box": self.ljung_box(), "Jarque-Bera": self.jarque_bera()}

    def _criterion_of(self, penalty: Callable, likelihood: Array, k: Array, n: Array) -> Array:
        return penalty(k, n) - 2 * likelihood
