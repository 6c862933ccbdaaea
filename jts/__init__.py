"""Classical time series in pure JAX."""

from jts import metrics, plot, random, stats, var
from jts._auto import AutoForecast, AutoForecastFit
from jts._files import load
from jts._optimize.newton import damped_newton
from jts._optimize.status import Status
from jts._present.exports import register_types as _register_types
from jts._present.storage import save
from jts._record import Parameters, parameter
from jts._smoothing.exponential import ewm_corr, ewm_cov, ewm_std, ewm_var, ewma
from jts._smoothing.fourier import fourier
from jts._smoothing.moving import diff, integrate, lfilter, sma, wma
from jts._smoothing.stream import EWMStream
from jts.compose.backtest_results import Backtest, Comparison, VectorBacktest
from jts.compose.backtests import backtest
from jts.compose.box_cox import BoxCox, BoxCoxFit
from jts.compose.calibration import Calibrated, CalibratedFit
from jts.compose.ensemble import Ensemble, EnsembleFit
from jts.core.distributions import Distribution, Normal, StudentT
from jts.core.failures import FitWarning
from jts.core.fit import Fit
from jts.core.forecast import Forecast, VectorForecast
from jts.core.protocols import Fitted, Forecaster
from jts.core.series_fit import SeriesFit
from jts.core.stepwise.model import LikelihoodModel
from jts.core.stepwise.recursion import Candidate
from jts.models.arima.auto import AutoARIMA
from jts.models.arima.auto_fit import AutoARIMAFit
from jts.models.arima.fit import ARIMAFit
from jts.models.arima.model import AR, ARIMA, ARMA, MA, Naive
from jts.models.arima.spec import ARIMAParams
from jts.models.ets.fit import AutoETSFit, ETSComponents, ETSFit
from jts.models.ets.model import ETS, AutoETS, AutoETSParams
from jts.models.ets.recursion import ETSParams
from jts.models.intermittent import Intermittent, IntermittentParams
from jts.models.linear import Roots
from jts.models.theta import Theta, ThetaParams
from jts.models.var.error_correction import VECMParams
from jts.models.var.fit import VARFit, VECMFit
from jts.models.var.varma import VAR, VARMA
from jts.models.var.varma_spec import VARParams
from jts.models.var.vecm import VECM

_register_types()

__version__ = "0.1.0"

__all__ = [
    "AR",
    "ARIMA",
    "ARMA",
    "ETS",
    "MA",
    "VAR",
    "VARMA",
    "VECM",
    "ARIMAFit",
    "ARIMAParams",
    "AutoARIMA",
    "AutoARIMAFit",
    "AutoETS",
    "AutoETSFit",
    "AutoETSParams",
    "AutoForecast",
    "AutoForecastFit",
    "Backtest",
    "BoxCox",
    "BoxCoxFit",
    "Calibrated",
    "CalibratedFit",
    "Candidate",
    "Comparison",
    "Distribution",
    "ETSComponents",
    "ETSFit",
    "ETSParams",
    "EWMStream",
    "Ensemble",
    "EnsembleFit",
    "Fit",
    "FitWarning",
    "Fitted",
    "Forecast",
    "Forecaster",
    "Intermittent",
    "IntermittentParams",
    "LikelihoodModel",
    "Naive",
    "Normal",
    "Parameters",
    "Roots",
    "SeriesFit",
    "Status",
    "StudentT",
    "Theta",
    "ThetaParams",
    "VARFit",
    "VARParams",
    "VECMFit",
    "VECMParams",
    "VectorBacktest",
    "VectorForecast",
    "backtest",
    "damped_newton",
    "diff",
    "ewm_corr",
    "ewm_cov",
    "ewm_std",
    "ewm_var",
    "ewma",
    "fourier",
    "integrate",
    "lfilter",
    "load",
    "metrics",
    "parameter",
    "plot",
    "random",
    "save",
    "sma",
    "stats",
    "var",
    "wma",
]
