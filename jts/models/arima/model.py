"""Seasonal ARIMA models."""

import functools
from collections.abc import Mapping

import numpy as np
import optax

from jts._execution.execute import Operand, is_concrete, run
from jts._frames import checks
from jts._frames.data import Data, may_have_gaps
from jts._frames.regressors import read_regressors
from jts._frames.values import as_real
from jts._optimize.minimize import Settings
from jts._record import with_labels
from jts._types import UserData, Values
from jts.core import arguments, maximization
from jts.core.estimate import Estimate
from jts.core.fit import make_fit
from jts.core.model import read_for
from jts.models.arima import spec
from jts.models.arima.dynamics import ARIMADynamics
from jts.models.arima.fit import ARIMAFit
from jts.models.arima.fitting import ARIMALikelihood
from jts.models.arima.pooling import fit_pooled
from jts.models.arima.spec import ARIMAParams
from jts.models.linear import LinearModel

MAX_STATE_SIZE = 1500
_SECONDS_PER_STATE = (
    2e-8  # About the least that a fit takes on one core, for each point and entry of the state.
)
_ROUGH = Settings(max_steps=3, restarts=False)


class ARIMA(LinearModel[ARIMAParams, ARIMAFit]):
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

    params_type = ARIMAParams
    fit_type = ARIMAFit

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
        terms = " and ".join(name for name in ("mean", "drift") if name not in self.dynamics.absent_terms)
        return "ARIMA({},{},{})".format(*self.order) + seasonal + (terms and f" with {terms}")

    def fit(
        self,
        y: UserData,
        exog: UserData = None,
        *,
        time_axis: int | None = None,
        fixed: Mapping[str, UserData] | None = None,
        optimizer: optax.GradientTransformation | None = None,
        start: ARIMAParams | None = None,
        max_steps: int | None = None,
        tol: float | None = None,
    ) -> ARIMAFit:
        """Fits each series of `y` on its own. The result is differentiable by `y` and `exog`.

        Args:
            y: One series or many; NaN is missing.
            exog: Regressors, (T, m) for all series or (..., T, m) for each.
            time_axis: Where time is, for an array of several series.
            fixed: Parameters to hold at given values, such as `{"mean": 0.0}` or `{"ar.L2": 0.0}`. NaN leaves
                an entry free, and leading axes give each series its own values.
            optimizer: An optax transformation, in place of `damped_newton`.
            start: The only starting point, in place of the default ones.
            max_steps: The limit on steps from each start: 300, or 3,000 for your own optimiser.
            tol: Stop when the log-likelihood is expected to gain less than this.
        """
        settings = arguments.read_settings(optimizer, max_steps, tol)
        data, regressors = self._read_for_fit(y, exog, time_axis)
        others = self._read_fixed(fixed, data, regressors), self._read_start(start, data, regressors)
        return make_fit(ARIMAFit, self, self._maximize(settings, data, regressors, *others), data, regressors)

    def fit_pooled(
        self,
        panel: UserData,
        exog: UserData = None,
        *,
        time_axis: int | None = None,
        max_steps: int | None = None,
        tol: float | None = None,
    ) -> ARIMAFit:
        """Fits one set of lag coefficients to all series, each with its own regression and variance.

        The result is a batch fit in which every series has the same lag coefficients.
        """
        data = read_for(self, panel, time_axis, "panel")
        regressors, data = read_regressors(exog, data)
        estimate = fit_pooled(self._spec, arguments.read_settings(None, max_steps, tol), data, regressors)
        return make_fit(ARIMAFit, self, estimate, data, regressors)

    def params(
        self,
        *,
        ar: UserData = None,
        ma: UserData = None,
        seasonal_ar: UserData = None,
        seasonal_ma: UserData = None,
        mean: UserData = None,
        drift: UserData = None,
        exog: UserData = None,
        sigma2: UserData = 1.0,
    ) -> ARIMAParams:
        """Parameters for this model. What is left out is zero, and leading axes make a batch."""
        given = dict(
            ar=ar, ma=ma, seasonal_ar=seasonal_ar, seasonal_ma=seasonal_ma, mean=mean, drift=drift, exog=exog
        )
        if is_concrete(sigma2) and np.any(as_real(sigma2, "sigma2") < 0):
            raise ValueError(f"`sigma2` is a variance and cannot be negative; got {sigma2}.")
        return self._make_params({**given, "sigma2": sigma2}, self._shapes(1, 0 if exog is None else None))

    def init(self, y: UserData, exog: UserData = None, *, time_axis: int | None = None) -> ARIMAParams:
        """Rough, admissible estimates from which to start your own optimisation or sampling."""
        data, regressors = self._read_for_fit(y, exog, time_axis)
        rough = self._maximize(_ROUGH, data, regressors, Operand({}), Operand(None))
        return with_labels(rough.params, data.labels or data.names)

    @property
    def n_params(self) -> int:
        """The length of `raw` in `constrain`, before one more for each regressor."""
        return self._spec.n_arma + self._spec.n_trend + 1

    def constrain(self, raw: UserData) -> ARIMAParams:
        """Stationary, invertible parameters from any real vector, one to one.

        Its entries stand for ar, ma, seasonal_ar, seasonal_ma, exog, mean, drift and log(sigma2).
        """
        return run(spec.constrain, (self._spec,), arguments.read_raw(raw, self.n_params))

    def unconstrain(self, params: ARIMAParams) -> Values:
        """The vector that `constrain` maps to `params`."""
        return run(spec.unconstrain, (self._spec,), self._read_params(params))

    @property
    def season_length(self) -> int:
        return max(self._spec.period, 1)

    @property
    def dynamics(self) -> ARIMADynamics:
        return ARIMADynamics(self._spec)

    @functools.cached_property
    def _spec(self) -> spec.Spec:
        return spec.Spec(*self.order, *self.seasonal_order, "c" in str(self.trend), "t" in str(self.trend))

    def _shapes(self, k: int, n_exog: int | None) -> arguments.Shapes:
        s = self._spec
        lags = {"ar": (s.p,), "ma": (s.q,), "seasonal_ar": (s.P,), "seasonal_ma": (s.Q,)}
        return {**lags, "mean": (), "drift": (), "exog": (n_exog,), "sigma2": ()}

    def _maximize(
        self, settings: Settings, y: Data, exog: Operand, *others: Operand
    ) -> Estimate[ARIMAParams]:
        static = ARIMALikelihood(self._spec, may_have_gaps(y, exog)), settings
        cost = _SECONDS_PER_STATE * self._spec.state_size
        return run(maximization.fit, static, y.operand, exog, *others, slow=True, seconds_per_value=cost)

    def _read_for_fit(self, y: UserData, exog: UserData, time_axis: int | None) -> tuple[Data, Operand]:
        regressors, data = read_regressors(exog, read_for(self, y, time_axis))
        n_params, lost = self.n_params + regressors.tree.shape[-1], self._spec.n_lost
        if data.length < lost + n_params:
            raise ValueError(
                f"`y` is too short: it has {data.length} points, and {self} needs at least {lost + n_params} "
                f"({n_params} for its parameters, {lost} for differencing). Choose a smaller model."
            )
        return data, regressors

    def _require_runnable(self, params: Operand) -> None:
        checkable = is_concrete(params.tree) and not params.batch and np.isfinite(params.tree.sigma2)
        if checkable and not run(self.dynamics.is_stationary, (), params):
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


def Naive(season_length: int = 1, drift: bool = False) -> ARIMA:
    """A random walk, as an `ARIMA`: it repeats the last point or season, plus the mean change if `drift`."""
    period, trend = checks.whole_number(season_length, "season_length", 1), "t" if drift else "n"
    return ARIMA((0, 1, 0), trend=trend) if period == 1 else ARIMA((0, 0, 0), (0, 1, 0, period), trend)
