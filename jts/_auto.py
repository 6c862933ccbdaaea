"""One call for good forecasts: each series goes to an ensemble or to a model of intermittent demand."""

import dataclasses
from collections import ChainMap
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from jax import Array

from jts._execution.execute import is_concrete, namespace
from jts._frames import checks
from jts._optimize.status import Status
from jts._tables import series_frame
from jts.compose.adjustment import LessRegression, LessRegressionFit, LessSeasons, LessSeasonsFit
from jts.compose.box_cox import BoxCox, BoxCoxFit
from jts.compose.calibration import Calibrated, CalibratedFit
from jts.compose.ensemble import Ensemble, EnsembleFit
from jts.compose.phases import ByPhase
from jts.compose.wrapper import (
    NewData,
    Request,
    Wrapper,
    WrapperFit,
    count_columns,
    delayed,
    status_of,
    where_series,
)
from jts.core.forecast import Forecast, from_quantiles
from jts.core.protocols import Forecaster
from jts.models.arima.auto import AutoARIMA
from jts.models.arima.auto_fit import AutoARIMAFit
from jts.models.arima.model import ARIMA, Naive
from jts.models.ets.fit import AutoETSFit
from jts.models.ets.model import AutoETS
from jts.models.intermittent import Intermittent
from jts.models.theta import Theta

if TYPE_CHECKING:
    import pandas as pd

# From this share of zeros on, demands lie over 1.32 points apart (Syntetos, Boylan and Croston 2005).
_INTERMITTENT_ZEROS = 0.25
_LONGEST_DIRECT_SEASON = 24  # A longer one is taken out first; the members would be slow and noisy on it.
_HOURS = 24
_NAIVE_WEIGHT = 0.4  # Beside one for each other member. It tempers their trends.
_SPIKE = 12  # An outlier lies this many median changes beyond both neighbours, or 8 normal deviations.
_RECURRING = 0.2  # It is part of the season if one of this share of its height lies a period away.
_LEAST_PADDED = 16  # Beyond two seasons, this length lets every member accept the array.


class AutoForecastFit(WrapperFit):
    """A fitted `AutoForecast`. `regular` and `intermittent` are the fits for the two kinds of series.

    Either is None if the data showed that no series needs it.
    """

    regular: Any
    intermittent: Any
    _is_intermittent: Array
    _is_signed: Array
    _n_outliers: Array

    def to_frame(self) -> "pd.DataFrame":
        """A row for each series: its kind, the outliers left out, and what each member chose."""
        columns = {
            "kind": np.where(self._is_intermittent, "intermittent", "regular"),
            "status": np.array([status.name for status in Status])[np.asarray(self._status)],
            "outliers": np.asarray(self._n_outliers),
            "non_negative": ~np.asarray(self._is_signed),
        }
        if self.regular is not None:
            choices = _choices(self.regular)
            columns |= {name: np.where(self._is_intermittent, None, x) for name, x in choices.items()}
        return series_frame(columns, self.batch_shape, self._labels)

    @property
    def _status(self) -> Array:
        return self._by_kind(status_of, status_of)

    def _by_kind(self, of_regular: Callable[[Any], Any], of_intermittent: Callable[[Any], Any]) -> Any:
        """Takes each series' result, a pytree, from the fit of its kind."""
        if self.regular is None or self.intermittent is None:
            return (
                of_regular(self.regular) if self.intermittent is None else of_intermittent(self.intermittent)
            )
        return where_series(
            self._is_intermittent, of_intermittent(self.intermittent), of_regular(self.regular)
        )

    def _floored(self, values: Array) -> Array:
        flags = self._is_signed[(..., *(None,) * (values.ndim - self._is_signed.ndim))]
        return namespace(values).where(~flags & (values < 0), 0, values)

    def _forecast(self, request: Request) -> Forecast:
        found = self._by_kind(request.forecast, request._replace(exog=None).forecast)
        return from_quantiles(self._floored(found.mean), found.std, self._floored(found.quantiles))

    def _simulate(self, request: Request, key: Array, paths: int) -> Array:
        draws = (partial(x.simulate, key=key, paths=paths) for x in (request, request._replace(exog=None)))
        return self._floored(self._by_kind(*draws))

    def _update(self, new: NewData) -> Self:
        return dataclasses.replace(
            self,
            regular=self.regular and new.update(self.regular),
            intermittent=self.intermittent and new._replace(exog=None).update(self.intermittent),
            _is_signed=self._is_signed | (new.y < 0).any(-1),
        )


class AutoForecast(Wrapper[AutoForecastFit]):
    """Good forecasts and honest intervals for a whole panel, with nothing to choose.

    Most series get a calibrated `Ensemble` of `AutoETS`, `Theta`, `AutoARIMA`, the last two also under
    `BoxCox`, and a little of `Naive`; hourly data gets other members. Isolated spikes are left out first. A
    non-negative series with a quarter or more of zeros gets `Intermittent`, without regressors. Non-negative
    data gets no negative forecast or bound.

    Args:
        season_length: The period, or several, such as (24, 168).
        horizon: The steps that matter, for which the intervals are calibrated.
    """

    season_length: int | tuple[int, ...] = 1
    _: dataclasses.KW_ONLY
    horizon: int

    def __post_init__(self) -> None:
        periods = checks.periods(self.season_length, 1)
        periods = tuple(period for period in periods if period > 1) or (1,)
        object.__setattr__(self, "season_length", periods if len(periods) > 1 else periods[0])
        object.__setattr__(self, "horizon", checks.whole_number(self.horizon, "horizon", 1))

    def _fit(self, y: Array, exog: Array | None) -> AutoForecastFit:
        xp, periods = namespace(y), checks.periods(self.season_length, 1)
        if exog is not None:
            y = xp.broadcast_to(y, np.broadcast_shapes(y.shape, exog.shape[:-1]))
        if (missing := 2 * periods[-1] + _LEAST_PADDED - y.shape[-1]) > 0:
            length = y.shape[-1] + missing
            y, exog = (
                delayed(y, missing, length=length),
                exog if exog is None else delayed(exog, missing, -2, length=length),
            )
        is_signed, n_zeros = (y < 0).any(-1), (y == 0).sum(-1)
        is_intermittent = (
            ~is_signed & (n_zeros > 0) & (n_zeros >= _INTERMITTENT_ZEROS * xp.isfinite(y).sum(-1))
        )
        outliers = _spikes(y, periods) & ~is_intermittent[..., None] & (exog is None)
        regular = intermittent = None
        if not (is_concrete(y) and y.size and is_intermittent.all()):
            kept = xp.where(is_intermittent[..., None] | outliers, np.nan, y)
            regular = self._for_regular_series(periods, exog is not None).fit(kept, exog, time_axis=-1)
        if not is_concrete(y) or is_intermittent.any():
            intermittent = Intermittent().fit(xp.where(is_intermittent[..., None], y, np.nan), time_axis=-1)
        per_series = is_intermittent, is_signed, outliers.sum(-1)
        return AutoForecastFit(self, count_columns(exog), regular, intermittent, *per_series)

    def _for_regular_series(self, periods: tuple[int, ...], has_regressors: bool) -> Forecaster:
        own = periods[0] if periods[0] <= _LONGEST_DIRECT_SEASON else 1
        is_daily_cycle = periods[0] == _HOURS or (periods[0] > _HOURS and len(periods) > 1)
        model = (_for_daily_cycles if is_daily_cycle else _for_most_series)(periods, own)
        return Calibrated(LessRegression(model, AutoARIMA(own)) if has_regressors else model, self.horizon)


def _for_most_series(periods: tuple[int, ...], own: int) -> Forecaster:
    theta, arima = Theta(own), AutoARIMA(own)
    members = AutoETS(own), theta, BoxCox(theta), arima, BoxCox(arima), Naive(own)
    return _with_seasons(Ensemble(members, [1] * (len(members) - 1) + [_NAIVE_WEIGHT]), periods, own)


def _for_daily_cycles(periods: tuple[int, ...], own: int) -> Forecaster:
    """A day's shape changes faster than the seasons of ETS and Theta do, so each hour is smoothed alone."""
    week = next((days for days in range(2, _LONGEST_DIRECT_SEASON + 1) if days * periods[0] in periods), 1)
    members = [_with_seasons(AutoARIMA(own), periods, own), ByPhase(AutoETS(week), periods[0])]
    return Ensemble(members + [ARIMA((1, 0, 1), (2, 1, 1, _HOURS))] * (own == _HOURS))


def _with_seasons(model: Forecaster, periods: tuple[int, ...], own: int) -> Forecaster:
    return model if periods == (own,) else LessSeasons(model, periods)


def _choices(fit: Any) -> dict[str, Any]:
    """What the models inside a fit chose for each series."""
    match fit:
        case AutoETSFit():
            return {"ets": np.where(fit.converged, fit.form, "")}
        case AutoARIMAFit():
            orders = np.concatenate([fit.order, fit.seasonal_order[..., :3]], -1)
            names = np.apply_along_axis(lambda x: np.array("({},{},{})({},{},{})".format(*x)), -1, orders)
            return {"arima": np.where(fit.converged, names, "")}
        case BoxCoxFit():
            return {"box_cox_power": np.asarray(fit.power)}
        case EnsembleFit():
            return {
                "members": (np.asarray(fit.weights) > 0).sum(-1),
                **ChainMap(*map(_choices, fit.members[::-1])),
            }
        case CalibratedFit() | LessRegressionFit() | LessSeasonsFit():
            return _choices(fit.inner)
    return {}


def _spikes(y: Array, periods: tuple[int, ...]) -> Array:
    """Marks the points that stand far out from both neighbours, unless the like happens a season away."""
    xp, y = namespace(y), y if is_concrete(y) else jax.lax.stop_gradient(y)

    def around(x: Array, lag: int) -> tuple[Array, Array]:
        return delayed(x, lag), delayed(x[..., ::-1], lag)[..., ::-1]

    with np.errstate(invalid="ignore"):
        up, down = (y - neighbour for neighbour in around(y, 1))
        heights = xp.where(up * down > 0, xp.sign(up) * xp.minimum(abs(up), abs(down)), 0)
        middle = xp.isfinite(up).sum(-1, keepdims=True) // 2
        typical = xp.take_along_axis(xp.sort(abs(up), -1), middle, -1)  # NaN goes last.
        is_spike = (abs(heights) > _SPIKE * typical) & (typical > 0) & xp.isfinite(y)
        for period in filter(lambda period: period > 1, periods):
            for other in around(heights, period):
                is_spike &= ~(other * heights > heights**2 * _RECURRING)
    return is_spike
