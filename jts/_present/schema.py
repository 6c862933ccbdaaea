"""The names in a saved file, and the classes and attributes that they stand for today.

To move a class or rename an attribute, edit the right-hand sides, and files stay as they are. To change
anything on the left, raise `FORMAT_VERSION` and add a step to `upgrades`.
"""

import dataclasses
import pkgutil
from typing import Any, NamedTuple

FORMAT_VERSION = 4


class Entry(NamedTuple):
    """Where a class lies, and its keys. "key=attribute" is for an attribute of another name."""

    location: str
    keys: str


_FIT = "model estimate=_estimate y=_y exog=_exog last_update=_last_update is_updated=_is_updated"
_ETS = "alpha beta gamma phi initial_level initial_trend initial_season sigma"
_WRAPPED = "model n_exog=_n_exog"
_BACKTEST = "forecast std actual origin status df quantiles absolute_scale squared_scale"

TYPES = {
    "estimate": Entry(
        "jts.core.estimate:Estimate",
        "params state log_likelihood nobs n_params status steps gradient_norm details fixed",
    ),
    "predictions": Entry("jts.core.estimate:Predictions", "fitted residuals standardized log_density"),
    "forecast": Entry("jts.core.forecast:Forecast", "mean std df quantiles"),
    "vector_forecast": Entry("jts.core.forecast:VectorForecast", "mean std cov df quantiles"),
    "backtest": Entry("jts.compose.backtest_results:Backtest", _BACKTEST),
    "vector_backtest": Entry("jts.compose.backtest_results:VectorBacktest", _BACKTEST),
    "roots": Entry("jts.models.linear:Roots", "ar ma"),
    "series_fit": Entry("jts.core.series_fit:SeriesFit", _FIT),
    "stepwise.details": Entry(
        "jts.core.stepwise.dynamics:StepwiseDetails", "nobs raw directions held at_bound dropped"
    ),
    "arima": Entry("jts.models.arima.model:ARIMA", "order seasonal_order trend"),
    "arima.params": Entry(
        "jts.models.arima.spec:ARIMAParams", "ar ma seasonal_ar seasonal_ma mean drift exog sigma2"
    ),
    "arima.state": Entry("jts.models.arima.filtering:ARIMAState", "mean cov unknown origin time uncertainty"),
    "arima.details": Entry("jts.models.arima.filtering:ARIMADetails", "free lag_nobs differences pooled_cov"),
    "arima.uncertainty": Entry("jts.models.arima.uncertainty:Uncertainty", "nobs directions means"),
    "arima.fit": Entry("jts.models.arima.fit:ARIMAFit", _FIT),
    "auto_arima": Entry(
        "jts.models.arima.auto:AutoARIMA",
        "season_length max_p max_d max_q max_P max_D max_Q max_order max_outliers",
    ),
    "auto_arima.fit": Entry("jts.models.arima.auto_fit:AutoARIMAFit", _FIT),
    "varma": Entry("jts.models.var.varma:VARMA", "p q trend"),
    "varma.params": Entry("jts.models.var.varma_spec:VARParams", "ar ma intercept trend exog cov"),
    "varma.state": Entry(
        "jts.models.var.filtering:VectorState", "mean cov recent time inflation uncertainty dropped"
    ),
    "varma.uncertainty": Entry(
        "jts.models.var.uncertainty:VectorUncertainty", "nobs n_coefficients whitening"
    ),
    "varma.moments": Entry("jts.models.var.regression:RegressorMoments", "r nobs"),
    "varma.fit": Entry("jts.models.var.fit:VARFit", _FIT + " method moments=_moments"),
    "vecm": Entry("jts.models.var.vecm:VECM", "diff_lags rank deterministic seasons"),
    "vecm.params": Entry(
        "jts.models.var.error_correction:VECMParams", "alpha beta gamma intercept trend seasonal exog cov"
    ),
    "vecm.fit": Entry("jts.models.var.fit:VECMFit", _FIT),
    "ets": Entry("jts.models.ets.model:ETS", "error trend season season_length"),
    "ets.params": Entry("jts.models.ets.recursion:ETSParams", _ETS),
    "ets.fit": Entry("jts.models.ets.fit:ETSFit", _FIT),
    "ets.components": Entry("jts.models.ets.fit:ETSComponents", "level trend season"),
    "auto_ets": Entry("jts.models.ets.model:AutoETS", "season_length"),
    "auto_ets.params": Entry(
        "jts.models.ets.model:AutoETSParams", _ETS + " multiplicative_error multiplicative_season"
    ),
    "auto_ets.fit": Entry("jts.models.ets.fit:AutoETSFit", _FIT),
    "theta": Entry("jts.models.theta:Theta", "season_length"),
    "theta.params": Entry("jts.models.theta:ThetaParams", "alpha weight initial_level sigma"),
    "intermittent": Entry("jts.models.intermittent:Intermittent", ""),
    "intermittent.params": Entry("jts.models.intermittent:IntermittentParams", "chance_rate size_rate sigma"),
    "box_cox": Entry("jts.compose.box_cox:BoxCox", "model power"),
    "box_cox.fit": Entry(
        "jts.compose.box_cox:BoxCoxFit", _WRAPPED + " inner power=_power is_signed=_is_signed"
    ),
    "ensemble": Entry("jts.compose.ensemble:Ensemble", "models weights"),
    "ensemble.fit": Entry("jts.compose.ensemble:EnsembleFit", _WRAPPED + " members"),
    "calibrated": Entry("jts.compose.calibration:Calibrated", "model horizon"),
    "calibrated.fit": Entry("jts.compose.calibration:CalibratedFit", _WRAPPED + " inner factors=_factors"),
    "less_regression": Entry("jts.compose.adjustment:LessRegression", "model regression"),
    "less_regression.fit": Entry(
        "jts.compose.adjustment:LessRegressionFit", _WRAPPED + " inner coefficients"
    ),
    "less_seasons": Entry("jts.compose.adjustment:LessSeasons", "model periods"),
    "less_seasons.fit": Entry("jts.compose.adjustment:LessSeasonsFit", _WRAPPED + " inner cycles"),
    "by_phase": Entry("jts.compose.phases:ByPhase", "model period"),
    "by_phase.fit": Entry("jts.compose.phases:ByPhaseFit", _WRAPPED + " inner next_phase=_next_phase"),
    "auto_forecast": Entry("jts._auto:AutoForecast", "season_length horizon"),
    "auto_forecast.fit": Entry(
        "jts._auto:AutoForecastFit",
        _WRAPPED
        + " regular intermittent"
        + " is_intermittent=_is_intermittent is_signed=_is_signed n_outliers=_n_outliers",
    ),
    "decomposition": Entry("jts._stats.decomposition:Decomposition", "trend seasonal remainder seasons"),
    "order_selection": Entry("jts.models.var.selection:OrderSelection", "aic bic hqic fpe table nobs status"),
    "johansen_test": Entry(
        "jts.models.var.johansen:JohansenTest",
        "eigenvalues trace trace_pvalue max_eigen max_eigen_pvalue nobs status",
    ),
    "test_result": Entry("jts._stats.distributions:TestResult", "statistic pvalue df"),
    "unit_root_test": Entry(
        "jts._stats.unit_root:UnitRootTest", "statistic pvalue pvalue_is_bound lags nobs status"
    ),
    "correlogram": Entry("jts._stats.correlation:Correlogram", "acf pacf acf_band pacf_band"),
    "yule_walker": Entry("jts._stats.correlation:YuleWalker", "ar sigma2"),
    "vector_yule_walker": Entry("jts._stats.correlation:VectorYuleWalker", "ar cov"),
    "ewm_stream": Entry("jts._smoothing.stream:EWMStream", "weighting=_weighting rate=_rate state=_state"),
    "ewm_weighting": Entry("jts._smoothing.recursions:Weighting", "keyword adjust ignore_na min_periods"),
    "names": Entry("jts._frames.names:Names", "series variables regressors name"),
    "labels": Entry(
        "jts._frames.labels:Labels", "stamps columns rows calendar series name variables regressors"
    ),
    "calendar": Entry(
        "jts._frames.calendars:Calendar", "unit step times day weekmask later_day counts_holidays span"
    ),
}
_NAMES = {entry.location: name for name, entry in TYPES.items()}
NEEDS_PANDAS = ("labels", "calendar")

_USER = "user:"
_PARAMS = ":params"
_user_models: dict[str, Any] = {}
_user_names: dict[type, str] = {}  # A class that a notebook has since redefined keeps its name here.


class UnknownModelError(ValueError):
    """A file is of a user's model that this process has not defined."""


class Layout(NamedTuple):
    """A type as a file holds it: its name, its class, and the attribute for each key."""

    name: str
    cls: type
    attributes: dict[str, str]


def register_user_model(name: str, cls: type) -> None:
    _user_models[_USER + name], _user_names[cls] = cls, _USER + name


def layout_named(name: str) -> Layout:
    if not name.startswith(_USER):
        location, keys = TYPES[name]
        pairs = (key.partition("=") for key in keys.split())
        return Layout(name, pkgutil.resolve_name(location), {key: other or key for key, _, other in pairs})
    model = name.removesuffix(_PARAMS)
    if model not in _user_models:
        raise UnknownModelError(
            f"The file holds a model named {model.removeprefix(_USER)!r}. Import or define its class first. "
            f"If that has moved, give it the class keyword name={model.removeprefix(_USER)!r}."
        )
    cls = _user_models[model] if name == model else _user_models[model].params_type
    return _of_users_class(name, cls)


def layouts_of(cls: Any) -> dict[type, Layout]:
    """That of a class, if it can be saved. A user's model brings that of its parameters too."""
    location = f"{cls.__module__}:{cls.__qualname__}"
    if location in _NAMES:
        return {cls: layout_named(_NAMES[location])}
    name = _user_names.get(cls)
    if name is None:
        return {}
    params = cls.params_type
    return {cls: _of_users_class(name, cls), params: _of_users_class(name + _PARAMS, params)}


def _of_users_class(name: str, cls: type) -> Layout:
    return Layout(name, cls, {field.name: field.name for field in dataclasses.fields(cls)})
