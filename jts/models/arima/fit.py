"""The result of fitting an ARIMA model."""

import numpy as np
from jax import Array

from jts._stats.distributions import TestResult
from jts.core.forecast import Forecast
from jts.core.series_fit import SeriesFit
from jts.models.arima.spec import ARIMAParams, Spec
from jts.models.linear import LinearFit


class ARIMAFit(SeriesFit[ARIMAParams], LinearFit[ARIMAParams, Forecast]):
    """A fitted ARIMA model, or a batch of them. `params` and `stderr` are `ARIMAParams`."""

    @property
    def _spec(self) -> Spec:
        return self.model.dynamics.spec

    @property
    def _n_lag_coefficients(self) -> Array | np.int32:
        details = self._estimate.details
        if details.pooled_cov is not None:
            return np.int32(self._spec.n_arma)
        return details.free[..., : self._spec.n_arma].sum(-1, dtype=np.int32)

    @property
    def _most_lag_coefficients(self) -> int:
        return self._spec.n_arma

    def _tests(self) -> dict[str, TestResult]:
        return super()._tests() | {"Jarque-Bera": self.jarque_bera()}
