"""Classical time series in pure JAX."""

from jts import plot, random, stats, var
from jts._files import load
from jts._optimize.newton import damped_newton
from jts._optimize.status import Status
from jts._present.exports import register_types as _register_types
from jts._present.storage import save
from jts._smoothing.exponential import ewm_corr, ewm_cov, ewm_std, ewm_var, ewma
from jts._smoothing.moving import diff, integrate, lfilter, sma, wma
from jts._smoothing.stream import EWMStream
from jts.compose.backtests import Backtest, VectorBacktest, backtest
from jts.core.failures import FitWarning
from jts.core.forecast import Forecast, VectorForecast
from jts.models.arima.auto import AutoARIMA
from jts.models.arima.auto_fit import AutoARIMAFit
from jts.models.arima.fit import ARIMAFit
from jts.models.arima.model import AR, ARIMA, ARMA, MA
from jts.models.arima.spec import ARIMAParams
from jts.models.roots import Roots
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
    "MA",
    "VAR",
    "VARMA",
    "VECM",
    "ARIMAFit",
    "ARIMAParams",
    "AutoARIMA",
    "AutoARIMAFit",
    "Backtest",
    "EWMStream",
    "FitWarning",
    "Forecast",
    "Roots",
    "Status",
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
    "integrate",
    "lfilter",
    "load",
    "plot",
    "random",
    "save",
    "sma",
    "stats",
    "var",
    "wma",
]
