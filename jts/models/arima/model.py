"""Seasonal ARIMA models."""

import dataclasses
import functools
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jts._execution.execute import Operand, is_concrete, run
from jts._frames import checks
from jts._frames.data import Data, may_have_gaps, read_series
from jts._frames.regressors import read_regressors
from jts._frames.values import as_real
from jts._record import saved
from jts.core import arguments
from jts.core.model import Model
from jts.models.arima import filtering, fitting, likelihood, spec, theory
from jts.models.arima.fit import ARIMAFit
from jts.models.arima.pooling import fit_pooled
from jts.models.arima.spec import ARIMAParams

MAX_STATE_SIZE = 1500


@saved
@dataclasses.dataclass(frozen=True)
class ARIMA(Model):
    """A regression with seasonal ARIMA errors, fitted by exact maximum likelihood.

    See `ARIMAParams` for the equation. The model holds no data, so `jax.vmap(model.fit)` works.

    Args:
        order: (p, d, q).
        seasonal_order: (P, D, Q, s).
        trend: "n" for none, "c" for a mean, "t" for a drift or "ct" for both. The default is "c"
            without differencing and "n" with it.

    Example:
        >>> fit = jts.ARIMA((0, 1, 1)).fit([3, 5, 4, 6, 8, 7, 9, 8, 11, 10, 12, 14])
        >>> print(fit.params.ma.round(3), fit.forecast(2).mean.round(2))
        [-0.155] [13.64 13.64]
    """

    order: tuple[int, int, int] = (0, 0, 0)
    seasonal_order: tuple[int, int, int, int] = (0, 0, 0, 0)
    trend: str | None = None

    _params_type = ARIMAParams
    _parametrization: ClassVar[Any] = spec
    _filtering: ClassVar[Any] = filtering
    _theory: ClassVar[Any] = theory
    _lag_axes = ("lag",)

    def __post_init__(self) -> None:
        order = checks.whole_numbers(self.order, "order", "p, d, q")
        *seasonal, period = checks.whole_numbers(self.seasonal_order, "seasonal_order", "P, D, Q, s")
        if any(seasonal) and period < 2:
            raise ValueError(f"The period s in `seasonal_order` must be at least 2; got {period}.")
        differences = order[1] + seasonal[1]
        default = "n" if differences else "c"
        trend = checks.one_of(default if self.trend is None else self.trend, "trend", ("n", "c", "t", "ct"))
        if ("c" in trend and differences) or ("t" in trend and differences > 1):
            remedy = '"t" for a drift' if differences == 1 else '"n"'
            raise ValueError(
                f"Differencing removes `trend` {trend!r}, so it cannot be estimated; use {remedy}."
            )
        object.__setattr__(self, "order", order)
        object.__setattr__(self, "seasonal_order", (*seasonal, period if any(seasonal) else 0))
        object.__setattr__(self, "trend", trend)
        if self._spec.state_size > MAX_STATE_SIZE:
            raise ValueError(
                f"`order` and `seasonal_order` need a state of size {self._spec.state_size:,}, over the "
                f"limit of {MAX_STATE_SIZE:,}. Model a season this long with Fourier terms in `exog`."
            )

    def __str__(self) -> str:
        seasonal = "({},{},{})[{}]".format(*self.seasonal_order) if self.seasonal_order[3] else ""
        terms = " and ".join(name for name in ("mean", "drift") if name not in self._absent)
        return "ARIMA({},{},{})".format(*self.order) + seasonal + (terms and f" with {terms}")

    def fit(
        self,
        y: Any,
        exog: Any = None,
        *,
        time_axis: int | None = None,
        optimizer: Any = None,
        start: ARIMAParams | None = None,
        max_steps: int | None = None,
        tol: float | None = None,
    ) -> ARIMAFit:
        """Fits each series of `y` on its own. The result is differentiable by `y` and `exog`.

        Args:
            y: One series or many; NaN is missing.
            exog: Regressors, (T, m) for all series or (..., T, m) for each.
            time_axis: Where time is, for an array of several series.
            optimizer: An optax transformation, in place of `damped_newton`.
            start: The only starting point, in place of the default ones.
            max_steps: The limit on steps from each start: 300, or 3,000 for your own optimiser.
            tol: Stop when the log-likelihood is expected to gain less than this.
        """
        settings = arguments.read_settings(optimizer, max_steps, tol)
        data, regressors = self._read_for_fit(y, exog, time_axis)
        n_exog = regressors.tree.shape[-1]
        first = Operand(None) if start is None else self._read_params(start, data, "start", n_exog)
        static = self._spec, settings, may_have_gaps(data, regressors)
        estimate = run(
            fitting.fit,
            static,
            data.operand,
            regressors,
            first,
            slow=True,
            seconds_per_value=2e-8 * self._spec.state_size,
        )
        return ARIMAFit._of(self, estimate, data, regressors)

    def fit_pooled(
        self,
        panel: Any,
        exog: Any = None,
        *,
        time_axis: int | None = None,
        max_steps: int | None = None,
        tol: float | None = None,
    ) -> ARIMAFit:
        """Fits one set of lag coefficients to all series, each with its own regression and variance.

        The result is a batch fit in which every series has the same lag coefficients.
        """
        data = self._read(panel, time_axis, "panel")
        regressors, data = read_regressors(exog, data)
        estimate = fit_pooled(self._spec, arguments.read_settings(None, max_steps, tol), data, regressors)
        return ARIMAFit._of(self, estimate, data, regressors)

    def filter(
        self, params: ARIMAParams, y: Any, exog: Any = None, *, time_axis: int | None = None
    ) -> ARIMAFit:
        """A fit at the given parameters, whose AR part must be stationary."""
        given, data, regressors = self._read_beside(params, self._read(y, time_axis), exog)
        self._require_runnable(given)
        estimate = run(filtering.filter_at, (self._spec,), given, data.operand, regressors)
        return ARIMAFit._of(self, estimate, data, regressors)

    def log_likelihood(
        self, params: ARIMAParams, y: Any, exog: Any = None, *, time_axis: int | None = None
    ) -> Array:
        """The exact Gaussian log-likelihood of each series; NaN if the AR part is not stationary."""
        given, data, regressors = self._read_beside(params, self._read(y, time_axis), exog)
        static = self._spec, may_have_gaps(data, regressors)
        return data.per_series(run(likelihood.log_likelihood, static, given, data.operand, regressors))

    def params(
        self,
        *,
        ar: Any = None,
        ma: Any = None,
        seasonal_ar: Any = None,
        seasonal_ma: Any = None,
        mean: Any = None,
        drift: Any = None,
        exog: Any = None,
        sigma2: Any = 1.0,
    ) -> ARIMAParams:
        """Parameters for this model. What is left out is zero, and leading axes make a batch."""
        given = dict(
            ar=ar, ma=ma, seasonal_ar=seasonal_ar, seasonal_ma=seasonal_ma, mean=mean, drift=drift, exog=exog
        )
        if is_concrete(sigma2) and np.any(as_real(sigma2, "sigma2") < 0):
            raise ValueError(f"`sigma2` is a variance and cannot be negative; got {sigma2}.")
        return self._make_params({**given, "sigma2": sigma2}, self._shapes(0 if exog is None else None))

    def init(self, y: Any, exog: Any = None, *, time_axis: int | None = None) -> ARIMAParams:
        """Rough, admissible estimates from which to start your own optimisation or sampling."""
        data, regressors = self._read_for_fit(y, exog, time_axis)
        static = self._spec, may_have_gaps(data, regressors)
        return run(fitting.initial_params, static, data.operand, regressors)._labelled(
            data.labels or data.names
        )

    @property
    def n_params(self) -> int:
        """The length of `raw` in `constrain`, before one more for each regressor."""
        return self._spec.n_arma + self._spec.n_trend + 1

    def constrain(self, raw: Any) -> ARIMAParams:
        """Stationary, invertible parameters from any real vector, one to one.

        Its entries stand for ar, ma, seasonal_ar, seasonal_ma, exog, mean, drift and log(sigma2).
        """
        return run(spec.constrain, (self._spec,), arguments.read_raw(raw, self.n_params))

    @functools.cached_property
    def _spec(self) -> spec.Spec:
        return spec.Spec(*self.order, *self.seasonal_order, "c" in str(self.trend), "t" in str(self.trend))

    @property
    def _absent(self) -> tuple[str, ...]:
        included = {"mean": self._spec.has_mean, "drift": self._spec.has_drift}
        return tuple(name for name in included if not included[name])

    def _shapes(self, n_exog: int | None) -> arguments.Shapes:
        s = self._spec
        lags = {"ar": (s.p,), "ma": (s.q,), "seasonal_ar": (s.P,), "seasonal_ma": (s.Q,)}
        return {**lags, "mean": (), "drift": (), "exog": (n_exog,), "sigma2": ()}

    def _read_params(
        self, params: Any, data: Data | None = None, name: str = "params", n_exog: int | None = None
    ) -> Operand:
        return arguments.read_params(params, ARIMAParams, self._shapes(n_exog), data, name)

    @property
    def _season(self) -> int:
        return self._spec.period

    def _read(self, y: Any, time_axis: int | None, name: str = "y") -> Data:
        return read_series(y, time_axis, name=name, calendar=True, season=self._season)

    def _read_for_fit(self, y: Any, exog: Any, time_axis: int | None) -> tuple[Data, Operand]:
        regressors, data = read_regressors(exog, self._read(y, time_axis))
        n_params, lost = self.n_params + regressors.tree.shape[-1], self._spec.n_lost
        if data.length < lost + n_params:
            raise ValueError(
                f"`y` is too short: it has {data.length} points, and {self} needs at least {lost + n_params} "
                f"({n_params} for its parameters, {lost} for differencing). Choose a smaller model."
            )
        return data, regressors

    def _require_runnable(self, params: Operand) -> None:
        checkable = is_concrete(params.tree) and not params.batch and np.isfinite(params.tree.sigma2)
        if checkable and not run(theory.is_stationary, (self._spec,), params):
            raise ValueError(
                "The AR part of `params` is not stationary. Express a unit root as a difference in `order`."
            )


def AR(p: int, trend: str | None = None) -> ARIMA:
    """`ARIMA((p, 0, 0))`."""
    return ARIMA((p, 0, 0), trend=trend)


def MA(q: int, trend: str | None = None) -> ARIMA:
    """`ARIMA((0, 0, q))`."""
    return ARIMA((0, 0, q), trend=trend)


def ARMA(p: int, q: int, trend: str | None = None) -> ARIMA:
    """`ARIMA((p, 0, q))`."""
    return ARIMA((p, 0, q), trend=trend)
