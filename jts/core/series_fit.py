"""The fit of a model of one variable."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from jax import Array

from jts._execution.execute import Operand, run
from jts._frames import checks
from jts._frames.data import Data
from jts._record import Parameters, with_labels
from jts._stats import normality, portmanteau
from jts._stats.distributions import TestResult
from jts._stats.gap_checks import may_be_broken
from jts._types import Values
from jts.core import criteria
from jts.core.fit import Fit
from jts.core.forecast import Forecast

_USUAL_LAGS = 10  # For the Ljung-Box test.


class SeriesFit[P: Parameters](Fit[P, Forecast]):
    """A fitted model of one variable, or a batch of them. A `LikelihoodModel` gives this.

    Criteria are -2 log L plus a penalty for the parameters, any variance among them.
    """

    _value_axes: ClassVar = ("time",)
    _criteria: ClassVar = {"AIC": "aic", "AICc": "aicc", "BIC": "bic", "HQIC": "hqic"}

    @property
    def aicc(self) -> Values:
        """AIC with the small-sample term 2 k (k + 1) / (n - k - 1)."""
        return self._criterion(criteria.aicc)

    def ljung_box(self, lags: int | None = None, *, small_sample: bool = True) -> TestResult:
        """Tests the standardised residuals for autocorrelation, less any fitted ARMA coefficients.

        `lags` defaults to two seasons or ten, and to at least three more than those coefficients.
        `small_sample` is as in `jts.stats.ljung_box`.
        """
        if lags is None:
            lags = max(2 * self.model.season_length, _USUAL_LAGS, self._most_lag_coefficients + 3)
        else:
            lags = checks.lags_within(lags, self._standardized.tree.shape[-1], minimum=1)
        fitted = Operand(self._n_lag_coefficients, np.shape(self._n_lag_coefficients))
        static = lags, bool(small_sample), may_be_broken(Data(self._standardized.tree, self.batch_shape))
        return with_labels(run(portmanteau.ljung_box, static, self._standardized, fitted), self._labels)

    def jarque_bera(self, *, small_sample: bool = True) -> TestResult:
        """Tests the standardised residuals for normality, as `jts.stats.jarque_bera` does."""
        return with_labels(
            run(normality.jarque_bera, (bool(small_sample),), self._standardized), self._labels
        )

    @property
    def _n_lag_coefficients(self) -> Array | np.int32:
        return np.int32(0)

    @property
    def _most_lag_coefficients(self) -> int:
        return 0

    def _tests(self) -> dict[str, TestResult]:
        return {"Ljung-Box": self.ljung_box()}

    def _criterion_of(self, penalty: Callable, likelihood: Array, k: Array, n: Array) -> Array:
        return penalty(k, n) - 2 * likelihood
