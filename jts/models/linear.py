"""What the ARIMA and VARMA families share: both are lag polynomials on Gaussian shocks."""

import abc
from collections.abc import Callable

from jax import Array

from jts._execution.execute import run
from jts._frames import checks
from jts._frames.data import labelled
from jts._record import Parameters, Record, axes, labels_of, with_labels
from jts._types import Field, Values
from jts.core.dynamics import Dynamics
from jts.core.fit import Fit
from jts.core.forecast import Forecast
from jts.core.model import Model


class Roots(Record):
    """The complex roots of the AR and MA polynomials, without those of the differences.

    For a vector model they are those of the determinants, nearest to zero first. A causal, invertible
    model has all of them outside the unit circle.
    """

    one_row_per_series = True

    ar: Field = axes("root")
    ma: Field = axes("root")


class LinearDynamics[P: Parameters](Dynamics[P]):
    """Adds the properties of the process; `LinearModel` describes each."""

    @abc.abstractmethod
    def roots(self, params: P) -> Roots: ...

    @abc.abstractmethod
    def is_stationary(self, params: P) -> Array: ...

    @abc.abstractmethod
    def is_invertible(self, params: P) -> Array: ...

    @abc.abstractmethod
    def ma_weights(self, lags: int, params: P) -> Array: ...

    @abc.abstractmethod
    def ar_weights(self, lags: int, params: P) -> Array: ...

    @abc.abstractmethod
    def autocovariance(self, lags: int, params: P) -> Array: ...


class LinearModel[P: Parameters, FitType: Fit](Model[P, FitType]):
    @property
    @abc.abstractmethod
    def dynamics(self) -> LinearDynamics[P]: ...

    def roots(self, params: P) -> Roots:
        """The roots of the AR and MA polynomials, seasonal factors included."""
        return with_labels(run(self.dynamics.roots, (), self._read_params(params)), labels_of(params))

    def is_stationary(self, params: P) -> Values:
        """Whether the AR polynomial, an ARIMA model's differences aside, has no root in the unit disc."""
        return self._from_theory(self.dynamics.is_stationary, params)

    def is_invertible(self, params: P) -> Values:
        """Whether the MA polynomial has no root in the unit disc."""
        return self._from_theory(self.dynamics.is_invertible, params)

    def ma_weights(self, params: P, lags: int) -> Values:
        """psi[0] = 1, ..., psi[lags] in y[t] = sum of psi[j] e[t - j], differences included."""
        return self._from_theory(self.dynamics.ma_weights, params, checks.whole_number(lags, "lags"))

    def ar_weights(self, params: P, lags: int) -> Values:
        """pi[0] = 1, ..., pi[lags] in e[t] = sum of pi[j] y[t - j], differences included."""
        return self._from_theory(self.dynamics.ar_weights, params, checks.whole_number(lags, "lags"))

    def autocovariance(self, params: P, lags: int) -> Values:
        """The autocovariances at lags 0 to `lags`, after an ARIMA model's differences; NaN if none exist.

        For a vector model, [h, i, j] pairs y[t + h, i] with y[t, j].
        """
        return self._from_theory(self.dynamics.autocovariance, params, checks.whole_number(lags, "lags"))

    def _from_theory(self, function: Callable, params: P, *lags: int) -> Values:
        values = run(function, lags, self._read_params(params))
        return labelled(
            values, ("lag", *("variable", "other") * self.multivariate) if lags else (), labels_of(params)
        )


class LinearFit[P: Parameters, F: Forecast](Fit[P, F]):
    @property
    def roots(self) -> Roots:
        """The roots of the AR and MA polynomials."""
        return with_labels(run(self.model.dynamics.roots, (), self._params_operand), self._labels)
