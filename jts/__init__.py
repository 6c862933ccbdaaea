"""Classical time series in pure JAX."""

from jts import plot, random, stats, var
from jts._api.arima import AR, ARIMA, ARMA, MA
from jts._api.arima_fit import ARIMAFit
from jts._api.auto import AutoARIMA
from jts._api.auto_fit import AutoARIMAFit
from jts._api.backtest import Backtest, VectorBacktest, backtest
from jts._api.exponential import ewm_corr, ewm_cov, ewm_std, ewm_var, ewma
from jts._api.failures import FitWarning
from jts._api.files import load
from jts._api.forecast import Forecast, VectorForecast
from jts._api.smoothing import diff, integrate, lfilter, sma, wma
from jts._api.stream import EWMStream
from jts._api.varma import VAR, VARMA
from jts._api.vecm import VECM
from jts._api.vector_fit import VARFit, VECMFit
from jts._math.arima.spec import ARIMAParams
from jts._math.multivariate.varma import VARParams
from jts._math.multivariate.vecm import VECMParams
from jts._math.roots import Roots
from jts._optimize.newton import damped_newton
from jts._optimize.status import Status
from jts._present.exports import register_types as _register_types
from jts._present.storage import save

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
