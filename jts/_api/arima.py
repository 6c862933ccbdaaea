"""Seasonal ARIMA models."""

import dataclasses
from typing import Any

import numpy as np
from jax import Array

from jts._api import arguments
from jts._api.arima_fit import ARIMAFit
from jts._api.pooled import fit_pooled
from jts._boundary import checks
from jts._boundary.data import Data, as_real, labelled, may_have_gaps, read_series
from jts._boundary.execute import Operand, is_concrete, run
from jts._boundary.keys import run_random
from jts._boundary.regressors import future_regressors, read_regressors
from jts._math.arima import filtering, fitting, likelihood, spec, theory
from jts._math.arima.spec import ARIMAParams
from jts._record import saved

MAX_STATE_SIZE = 1500


@saved
@dataclasses.dataclass(frozen=True)
class ARIMA:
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
                f"`order` and `seasonal_order` need a state of size {self._spec.state_size:,}, "
                "over the limit of "
                f"{MAX_STATE_SIZE:,}. Model a season this long with Fourier terms in `exog`."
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
        first = (
            Operand(None)
            if start is None
            else self._read_params(start, data, regressors.tree.shape[-1], "start")
        )
        static = self._spec, settings, may_have_gaps(data, regressors)
        estimate = run(fitting.fit, static, data.operand, regressors, first, progress=True)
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
        data = read_series(panel, time_axis, name="panel", calendar=True)
        regressors, data = read_regressors(exog, data)
        estimate = fit_pooled(self._spec, arguments.read_settings(None, max_steps, tol), data, regressors)
        return ARIMAFit._of(self, estimate, data, regressors)

    def filter(
        self, params: ARIMAParams, y: Any, exog: Any = None, *, time_axis: int | None = None
    ) -> ARIMAFit:
        """A fit at the given parameters, whose AR part must be stationary."""
        given, data, regressors = self._read_with_params(params, y, exog, time_axis)
        self._require_stationary(given)
        estimate = run(filtering.filter_at, (self._spec,), given, data.operand, regressors)
        return ARIMAFit._of(self, estimate, data, regressors)

    def log_likelihood(
        self, params: ARIMAParams, y: Any, exog: Any = None, *, time_axis: int | None = None
    ) -> Array:
        """The exact Gaussian log-likelihood of each series; NaN if the AR part is not stationary."""
        given, data, regressors = self._read_with_params(params, y, exog, time_axis)
        static = self._spec, may_have_gaps(data, regressors)
        return data.per_series(run(likelihood.log_likelihood, static, given, data.operand, regressors))

    def simulate(
        self, key: Array, params: ARIMAParams, steps: int, exog: Any = None, *, shape: Any = ()
    ) -> Array:
        """Draws series of shape (*batch, *shape, steps), stationary from the first point.

        An integrated series starts from levels of zero.
        """
        given = self._read_params(params)
        self._require_stationary(given)
        steps = checks.whole_number(steps, "steps", 1)
        regressors, _ = future_regressors(exog, steps, given.batch, None, given.tree.exog.shape[-1])
        return run_random(filtering.simulate, (self._spec, checks.shape(shape)), key, given, regressors)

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
        for name in self._absent:
            if given[name] is not None and (not is_concrete(given[name]) or np.any(given[name])):
                raise ValueError(f"{self} has no `{name}`; choose a `trend` that includes it.")
        if is_concrete(sigma2) and np.any(as_real(sigma2, "sigma2") < 0):
            raise ValueError(f"`sigma2` is a variance and cannot be negative; got {sigma2}.")
        shapes = self._shapes(0 if exog is None else None)
        values = {name: np.zeros(shapes[name]) if x is None else x for name, x in given.items()}
        return arguments.conform(ARIMAParams, {**values, "sigma2": sigma2}, shapes)

    def init(self, y: Any, exog: Any = None, *, time_axis: int | None = None) -> ARIMAParams:
        """Rough, admissible estimates from which to start your own optimisation or sampling."""
        data, regressors = self._read_for_fit(y, exog, time_axis)
        static = self._spec, may_have_gaps(data, regressors)
        return run(fitting.initial_params, static, data.operand, regressors)._labelled(data.labels)

    @property
    def n_params(self) -> int:
        """The length of `raw` in `constrain`, before one more for each regressor."""
        return self._spec.n_arma + self._spec.n_trend + 1

    def constrain(self, raw: Any) -> ARIMAParams:
        """Stationary, invertible parameters from any real vector.

        Its entries stand for ar, ma, seasonal_ar, seasonal_ma, exog, mean, drift and log(sigma2).
        """
        return run(spec.constrain, (self._spec,), arguments.read_raw(raw, self.n_params))

    def unconstrain(self, params: ARIMAParams) -> Array:
        """The vector that `constrain` maps to `params`."""
        return run(spec.unconstrain, (self._spec,), self._read_params(params))

    def roots(self, params: ARIMAParams) -> theory.Roots:
        """The roots of the AR and MA polynomials, seasonal factors included."""
        return run(theory.roots, (self._spec,), self._read_params(params))._labelled(params._labels)

    def is_stationary(self, params: ARIMAParams) -> Array:
        """Whether the differenced series is causal and stationary: no AR root in the unit disc."""
        return labelled(run(theory.is_stationary, (), self._read_params(params)), (), params._labels)

    def is_invertible(self, params: ARIMAParams) -> Array:
        """Whether no MA root lies in the unit disc."""
        return labelled(run(theory.is_invertible, (), self._read_params(params)), (), params._labels)

    def ma_weights(self, params: ARIMAParams, lags: int) -> Array:
        """psi[0], ..., psi[lags] in y[t] = sum of psi[j] e[t - j], differences included."""
        return self._by_lag(theory.ma_weights, params, lags)

    def ar_weights(self, params: ARIMAParams, lags: int) -> Array:
        """pi[0] = 1, ..., pi[lags] in e[t] = sum of pi[j] y[t - j], differences included."""
        return self._by_lag(theory.ar_weights, params, lags)

    def autocovariance(self, params: ARIMAParams, lags: int) -> Array:
        """The autocovariances of the differenced series at lags 0 to `lags`."""
        return self._by_lag(theory.autocovariance, params, lags)

    @property
    def _spec(self) -> spec.Spec:
        return spec.Spec(*self.order, *self.seasonal_order, "c" in str(self.trend), "t" in str(self.trend))

    @property
    def _absent(self) -> tuple[str, ...]:
        return tuple(
            name for name, letter in (("mean", "c"), ("drift", "t")) if letter not in str(self.trend)
        )

    def _shapes(self, n_exog: int | None) -> arguments.Shapes:
        s = self._spec
        lags = {"ar": (s.p,), "ma": (s.q,), "seasonal_ar": (s.P,), "seasonal_ma": (s.Q,)}
        return {**lags, "mean": (), "drift": (), "exog": (n_exog,), "sigma2": ()}

    def _read_params(
        self, params: Any, data: Data | None = None, n_exog: int | None = None, name: str = "params"
    ) -> Operand:
        return arguments.read_params(params, ARIMAParams, self._shapes(n_exog), data, name)

    def _read_with_params(
        self, params: Any, y: Any, exog: Any, time_axis: int | None
    ) -> tuple[Operand, Data, Operand]:
        data = read_series(y, time_axis, calendar=True)
        given = self._read_params(params, data)
        regressors, data = read_regressors(
            exog, arguments.with_regressor_names(data, params), expected=given.tree.exog.shape[-1]
        )
        return given, data, regressors

    def _read_for_fit(self, y: Any, exog: Any, time_axis: int | None) -> tuple[Data, Operand]:
        regressors, data = read_regressors(exog, read_series(y, time_axis, calendar=True))
        n_params, lost = self.n_params + regressors.tree.shape[-1], self._spec.n_lost
        if data.length < lost + n_params:
            raise ValueError(
                f"`y` is too short: it has {data.length} points, and {self} needs at least {lost + n_params} "
                f"({n_params} for its parameters, {lost} for differencing). Choose a smaller model."
            )
        return data, regressors

    def _require_stationary(self, params: Operand) -> None:
        checkable = is_concrete(params.tree) and not params.batch and np.isfinite(params.tree.sigma2)
        if checkable and not run(theory.is_stationary, (), params):
            raise ValueError(
                "The AR part of `params` is not stationary. Express a unit root as a difference in `order`."
            )

    def _by_lag(self, function: Any, params: ARIMAParams, lags: int) -> Array:
        static = self._spec, checks.whole_number(lags, "lags")
        return labelled(run(function, static, self._read_params(params)), ("lag",), params._labels)


def AR(p: int, *, trend: str | None = None) -> ARIMA:
    """`ARIMA((p, 0, 0))`."""
    return ARIMA((p, 0, 0), trend=trend)


def MA(q: int, *, trend: str | None = None) -> ARIMA:
    """`ARIMA((0, 0, q))`."""
    return ARIMA((0, 0, q), trend=trend)


def ARMA(p: int, q: int, *, trend: str | None = None) -> ARIMA:
    """`ARIMA((p, 0, q))`."""
    return ARIMA((p, 0, q), trend=trend)
