"""Order selection for each series of a panel."""

import dataclasses
import itertools
from typing import Any

import numpy as np
from jax import Array

from jts._api.arima import ARIMA, MAX_STATE_SIZE
from jts._api.arima_fit import ARIMAFit
from jts._boundary import checks
from jts._boundary.data import labelled, may_have_gaps, read_series
from jts._boundary.execute import namespace, run
from jts._boundary.regressors import read_regressors
from jts._math.arima import selection
from jts._math.arima.spec import Spec
from jts._record import record, saved


@record
class AutoARIMAFit(ARIMAFit):
    """An `ARIMAFit` in which each series has its own orders. Lags beyond them are zero."""

    @property
    def order(self) -> Array:
        """(p, d, q) of each series."""
        p, q, _, _ = self._lag_orders
        return self._stacked("p,d,q", p, self._estimate.state.orders[..., 0], q)

    @property
    def seasonal_order(self) -> Array:
        """(P, D, Q, s) of each series; s is zero where the others are."""
        (_, _, P, Q), D = self._lag_orders, self._estimate.state.orders[..., 1]
        return self._stacked("P,D,Q,s", P, D, Q, (P + D + Q > 0) * np.int32(self._spec.period))

    @property
    def has_constant(self) -> Array:
        """Whether each series has a mean or, if it is differenced once, a drift."""
        return self._per_series(self._estimate.state.free[..., -2:].any(-1))

    @property
    def _lag_orders(self) -> list[Array]:
        spec, free = self._spec, self._estimate.state.free
        edges = np.cumsum([0, spec.p, spec.q, spec.P, spec.Q])
        return [free[..., start:stop].sum(-1, dtype=np.int32) for start, stop in itertools.pairwise(edges)]

    @property
    def _n_lag_coefficients(self) -> Array:
        return self._estimate.state.free[..., : self._spec.n_arma].sum(-1, dtype=np.int32)

    def _stacked(self, axis: str, *orders: Any) -> Array:
        return labelled(namespace(*orders).stack(orders, -1), (axis,), self._labels)

    def _chosen(self) -> dict[str, Any]:
        orders = np.concatenate([np.asarray(self.order), np.asarray(self.seasonal_order)[..., :3]], -1)
        return dict(zip("pdqPDQ", np.moveaxis(orders, -1, 0)))

    def _title(self) -> str:
        if self.batch_shape:
            return str(self.model)
        mean, drift = self._estimate.state.free[-2:]
        trend = "c" if mean else "t" if drift else "n"
        order, seasonal = (np.asarray(x).tolist() for x in (self.order, self.seasonal_order))
        return f"{ARIMA(order, seasonal, trend)}, chosen by AICc"


@saved
@dataclasses.dataclass(frozen=True)
class AutoARIMA:
    """Chooses a seasonal ARIMA model for each series, after Hyndman and Khandakar (2008).

    A strong season is differenced once; then the series is differenced until the KPSS test accepts
    it. A stepwise search picks the other orders and the constant by AICc, from exact likelihoods.

    Args:
        season_length: The period s; 1 for no season.
        max_order: The most that p + q + P + Q may be.

    The other arguments bound the order that they name.
    """

    season_length: int = 1
    _: dataclasses.KW_ONLY
    max_p: int = 5
    max_d: int = 2
    max_q: int = 5
    max_P: int = 2
    max_D: int = 1
    max_Q: int = 2
    max_order: int = 6

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            object.__setattr__(self, name, checks.whole_number(value, name, int(name == "season_length")))
        if self.max_D > 1:
            raise ValueError(f"`max_D` must be 0 or 1; got {self.max_D}.")
        if self._spec.state_size > MAX_STATE_SIZE:
            raise ValueError(
                f"The largest candidate needs a state of size {self._spec.state_size:,}, over the limit of "
                f"{MAX_STATE_SIZE:,}. Lower `max_P` and `max_Q`, "
                "or model the season with Fourier terms in `exog`."
            )

    def __str__(self) -> str:
        return f"AutoARIMA(season_length={self.season_length})"

    def fit(self, y: Any, exog: Any = None, *, time_axis: int | None = None) -> AutoARIMAFit:
        """Selects and fits a model for each series. The arguments are those of `ARIMA.fit`."""
        regressors, data = read_regressors(exog, read_series(y, time_axis, calendar=True))
        static = self._spec, self.max_order, may_have_gaps(data, regressors)
        estimate = run(selection.fit, static, data.operand, regressors, progress=True)
        return AutoARIMAFit._of(self, estimate, data, regressors)

    @property
    def _spec(self) -> Spec:
        seasonal = (
            (self.max_P, self.max_D, self.max_Q, self.season_length)
            if self.season_length > 1
            else (0, 0, 0, 0)
        )
        return Spec(self.max_p, self.max_d, self.max_q, *seasonal, has_mean=True, has_drift=True)

    @property
    def _absent(self) -> tuple[str, ...]:
        return ()
