"""A multivariate model as the engine sees it."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import polynomials
from jts._optimize.status import Status
from jts._record import Parameters
from jts._tables import axes_of
from jts._types import Regressors, System
from jts.core.dynamics import Spread
from jts.core.estimate import Estimate, Filtered, flagged
from jts.core.forecast import VectorForecast
from jts.models.linear import LinearDynamics, Roots
from jts.models.var import filtering, forecasting, information, varma_spec
from jts.models.var import form as forms
from jts.models.var.form import Spec


@dataclasses.dataclass(frozen=True)
class VectorDynamics[P: Parameters](LinearDynamics[P]):
    spec: Spec

    @property
    def absent_terms(self) -> tuple[str, ...]:
        return ("intercept", "trend")[self.spec.free_powers :]

    def first_estimate(self, params: P, y: System, exog: Regressors) -> tuple[Estimate[P], Array]:
        state = filtering.initial_state(self.spec, self.spec.form(params), y, exog)
        return filtering.unfitted(self.spec, params, state, exog), filtering.first_row(y)

    def filter(self, estimate: Estimate[P], y: System, exog: Regressors, start: Array) -> Filtered:
        return filtering.filter_from(
            self.spec, self.spec.form(estimate.params), estimate.state, y, exog, start
        )

    def after_given_sample(self, estimate: Estimate[P], y: System, exog: Regressors) -> Estimate[P]:
        lacks_state = jnp.isnan(estimate.state.mean).any() | (not self.spec.conditional)
        return flagged(estimate, (estimate.nobs == 0) & lacks_state, Status.TOO_SHORT)

    def forecast(self, uncertain: bool, estimate: Estimate[P], exog: Regressors) -> VectorForecast:
        return forecasting.forecast(self.spec, uncertain, estimate, exog)

    def simulate_future(
        self, uncertain: bool, shape: tuple[int, ...], key: Array, estimate: Estimate[P], exog: Regressors
    ) -> Array:
        return forecasting.simulate_future(self.spec, uncertain, shape, key, estimate, exog)

    def simulate(self, shape: tuple[int, ...], key: Array, params: P, exog: Regressors) -> Array:
        return forecasting.simulate(self.spec, shape, key, params, exog)

    def dropped(self, estimate: Estimate[P]) -> Array:
        return estimate.state.dropped

    def degrees_of_freedom(self, estimate: Estimate[P]) -> tuple[Array, Array]:
        return filtering.degrees_of_freedom(self.spec, estimate)

    def directions(self, params: P) -> np.ndarray:
        """The covariance is symmetric, and absent terms and the first rows of a VECM's beta are constants."""
        owners, count = [], 0
        for name in axes_of(params):
            shape = getattr(params, name).shape
            own = count + np.arange(np.prod(shape, dtype=int)).reshape(shape)
            count += own.size
            if name == "cov":
                own = np.maximum(own, own.T)
            own[: len(own) if name in self.absent_terms else shape[-1] if name == "beta" else 0] = -1
            owners.append(own.ravel())
        flat = np.concatenate(owners)
        return (flat[:, None] == np.unique(flat[flat >= 0])).astype(float)

    def spread(self, estimate: Estimate, y: System, exog: Regressors) -> Spread:
        if isinstance(self.spec, varma_spec.Spec) and not self.spec.conditional and estimate.fixed is None:
            return information.spread(self.spec, estimate, y, exog)
        return super().spread(estimate, y, exog)

    @per_series
    def ma_weights(self, lags: int, params: P) -> Array:
        return forms.ma_weights(self.spec.form(params), lags)

    @per_series
    def ar_weights(self, lags: int, params: P) -> Array:
        """Those of the moving average of the model in which the two polynomials change places."""
        form = self.spec.form(params)
        return forms.ma_weights(form._replace(ar=-form.ma, ma=-form.ar), lags)

    @per_series
    def autocovariance(self, lags: int, params: P) -> Array:
        return forms.autocovariance(self.spec.form(params), lags)

    @per_series
    def is_stationary(self, params: P) -> Array:
        return forms.is_stable(self.spec.form(params).ar)

    @per_series
    def is_invertible(self, params: P) -> Array:
        return forms.is_stable(-self.spec.form(params).ma)

    @per_series
    def roots(self, params: P) -> Roots:
        form = self.spec.form(params)
        return Roots(
            *(polynomials.reciprocal(polynomials.companion_eigenvalues(x)) for x in (form.ar, -form.ma))
        )
