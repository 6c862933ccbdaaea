"""Every public function and result method, with a peer's way to do the same."""

import dataclasses
import io
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import pandas as pd
import scipy.signal
import scipy.stats
import statsmodels.api as sm
from statsmodels.tsa.vector_ar import vecm

import jts
from benchmarks import arima_peers, data

KEY = jax.random.key(0)


@dataclasses.dataclass
class Entry:
    """`ours` takes data and, unless `joint`, `time_axis`. `theirs` takes a series, or all if `batched`."""

    ours: Callable
    peer: str = ""
    theirs: Callable | None = None
    make: Callable = data.arma
    joint: bool = False
    batched: bool = False
    panel: tuple[int, int] = (2000, 700)
    longest: int = 1_000_000
    prepare: tuple[Callable, Callable] | None = None  # Untimed steps, ours and theirs, such as a fit.


def in_pandas(ours, theirs, **options):
    return Entry(ours, "pandas", lambda y: theirs(pd.DataFrame(y.T)), batched=True, **options)


def in_scipy(ours, theirs):
    return Entry(ours, "SciPy", partial(theirs, axis=1), batched=True)


def in_statsmodels(ours, theirs, k=0, **options):
    shape = (
        {
            "make": partial(data.systems, k=k),
            "joint": True,
            "panel": (3000 // k**2 + 4, 700),
            "longest": 100_000,
        }
        if k
        else {}
    )
    return Entry(ours, "statsmodels", theirs, **{**shape, **options})


def arima(order, seasonal=(0, 0, 0, 0), **options):
    model = jts.ARIMA(order, seasonal)
    make = (
        partial(data.seasonal, period=seasonal[3])
        if seasonal[3]
        else partial(data.arma, ar=[0.7], ma=[0.3, 0.2])
    )
    options = {"make": make, "panel": (100, 700), "longest": 100_000, **options}
    return Entry(model.fit, "rustima", partial(arima_peers.by_rustima, model), batched=True, **options)


def method(fits, ours, theirs=None, **options):
    return in_statsmodels(ours, theirs, prepare=fits, **{"panel": (500, 700), "longest": 100_000, **options})


def harmonics(y):
    angles = np.arange(y.shape[-1] if isinstance(y, np.ndarray | jax.Array) else len(y))[:, None] * np.array(
        [0.3, 0.9]
    )
    return np.c_[np.sin(angles), np.cos(angles)]


def round_trip(fit):
    jts.save(file := io.BytesIO(), fit)
    file.seek(0)
    return jts.load(file)


def correlations(y):
    return y.mT @ y / y.shape[-2] if hasattr(y, "mT") else y.T @ y / len(y)


def indefinite(y):
    k = y.shape[-1]
    return (correlations(y).clip(-0.9, 0.9) * (1 - 2 * np.eye(k)[::-1])) * (1 - np.eye(k)) + np.eye(k)


MODEL = jts.ARIMA((1, 1, 2))
PARAMS = MODEL.params(ar=0.5, ma=[0.2, 0.1])
ARIMA = MODEL.fit, lambda y: sm.tsa.SARIMAX(y, order=(1, 1, 2)).filter([0.5, 0.2, 0.1, 1])
VAR = jts.VAR(3).fit, lambda y: sm.tsa.VAR(y).fit(3)
REGRESSION = jts.ARIMA((1, 1, 1))

ENTRIES = {
    "sma": in_pandas(
        partial(jts.sma, window=52, min_periods=9),
        lambda y: y.rolling(52, 9).mean(),
        make=partial(data.arma, gaps=0.1),
    ),
    "wma": in_scipy(partial(jts.wma, weights=7), partial(scipy.signal.lfilter, np.arange(7, 0, -1) / 28, 1)),
    "ewma": in_pandas(
        partial(jts.ewma, span=24, adjust=False), lambda y: y.ewm(span=24, adjust=False).mean()
    ),
    "ewm_std": in_pandas(partial(jts.ewm_std, span=24), lambda y: y.ewm(span=24).std()),
    "ewm_corr": Entry(
        partial(jts.ewm_corr, span=24),
        "pandas",
        lambda y: pd.DataFrame(y).ewm(span=24).corr(),
        data.systems,
        True,
        panel=(200, 700),
        longest=100_000,
    ),
    "lfilter": in_scipy(
        partial(jts.lfilter, [1, 0.4], [1, -0.5, 0.3]),
        partial(scipy.signal.lfilter, [1, 0.4], [1, -0.5, 0.3]),
    ),
    "diff": in_pandas(partial(jts.diff, lag=7), lambda y: y.diff(7)),
    "zscore": in_scipy(jts.stats.zscore, scipy.stats.zscore),
    "kurtosis": in_scipy(jts.stats.kurtosis, scipy.stats.kurtosis),
    "jarque_bera": in_scipy(jts.stats.jarque_bera, scipy.stats.jarque_bera),
    "acf": in_statsmodels(partial(jts.stats.acf, lags=24), partial(sm.tsa.acf, nlags=24)),
    "pacf": in_statsmodels(
        partial(jts.stats.pacf, lags=24), partial(sm.tsa.pacf, nlags=24, method="ldb"), longest=100_000
    ),
    "ljung_box": in_statsmodels(
        partial(jts.stats.ljung_box, lags=24), lambda y: sm.tsa.acf(y, nlags=24, qstat=True)
    ),
    "yule_walker": in_statsmodels(
        partial(jts.stats.yule_walker, order=7, time_axis=0),
        partial(sm.regression.yule_walker, order=7, method="mle"),
    ),
    "adf": in_statsmodels(
        partial(jts.stats.adf, trend="ct"), partial(sm.tsa.adfuller, regression="ct"), longest=20_000
    ),
    "kpss": in_statsmodels(jts.stats.kpss, sm.tsa.kpss),
    "cross_correlation": in_statsmodels(
        partial(jts.stats.cross_correlation, lags=12),
        lambda y: [sm.tsa.ccf(a, b, nlags=13) for a in y.T for b in y.T],
        3,
    ),
    "cholesky": Entry(
        lambda y: jts.random.cholesky(correlations(y)),
        "NumPy",
        lambda y: np.linalg.cholesky(correlations(y)),
        partial(data.systems, k=20),
        True,
        True,
        (500, 100),
        1000,
    ),
    "nearest_correlation": in_statsmodels(
        lambda y: jts.random.nearest_correlation(indefinite(y)),
        lambda y: sm.stats.corr_nearest(indefinite(y)),
        5,
        panel=(50, 700),
    ),
    "AR(7) fit": arima((7, 0, 0)),
    "ARIMA(3,1,2) fit": arima((3, 1, 2)),
    "(1,1,1)(1,1,1)[7] fit": arima((1, 1, 1), (1, 1, 1, 7)),
    "(2,1,0)(0,1,1)[24] fit": arima((2, 1, 0), (0, 1, 1, 24), longest=10_000, panel=(30, 700)),
    "(0,1,1)(0,1,1)[52] fit": arima((0, 1, 1), (0, 1, 1, 52), longest=5000, panel=(10, 700)),
    "fit with regressors": Entry(
        lambda y, **axis: REGRESSION.fit(y, harmonics(y), **axis),
        "rustima",
        lambda y: arima_peers.by_rustima(REGRESSION, y, harmonics(y)),
        batched=True,
        panel=(100, 700),
        longest=100_000,
    ),
    "seasonal fit with gaps": in_statsmodels(
        jts.ARIMA((1, 0, 0), (0, 1, 1, 7)).fit,
        lambda y: arima_peers.by_statsmodels(jts.ARIMA((1, 0, 0), (0, 1, 1, 7)), [y]),
        make=partial(data.arma, gaps=0.05),
        panel=(100, 700),
        longest=5000,
    ),
    "ARIMA log_likelihood": in_statsmodels(
        partial(MODEL.log_likelihood, PARAMS),
        lambda y: sm.tsa.SARIMAX(y, order=(1, 1, 2)).loglike([0.5, 0.2, 0.1, 1]),
    ),
    "ARIMA forecast": method(
        ARIMA, lambda fit: fit.forecast(24).interval(), lambda fit: fit.get_forecast(24).conf_int()
    ),
    "ARIMA stderr": method(
        ARIMA, lambda fit: fit._standard_errors(), lambda fit: fit.model.hessian(fit.params)
    ),
    "ARIMA update": method(
        ARIMA, lambda fit: fit.update(np.ones(fit.batch_shape)).nobs, lambda fit: fit.extend([1.0])
    ),
    "ARIMA simulate": method(
        ARIMA,
        lambda fit: fit.simulate(KEY, 24, paths=20),
        lambda fit: fit.simulate(24, anchor="end", repetitions=20),
    ),
    "ARIMA summary": method(
        ARIMA, lambda fit: len(dataclasses.replace(fit).summary()), lambda fit: str(fit.summary())
    ),
    "save and load": method(ARIMA, round_trip, lambda fit: fit.save(io.BytesIO())),
    "VAR(2), k = 20": in_statsmodels(jts.VAR(2).fit, lambda y: sm.tsa.VAR(y).fit(2), 20),
    "VAR(3), k = 50": in_statsmodels(jts.VAR(3).fit, lambda y: sm.tsa.VAR(y).fit(3), 50, longest=20_000),
    "exact VAR": in_statsmodels(
        partial(jts.VAR(2).fit, method="exact"),
        lambda y: sm.tsa.VARMAX(y, order=(2, 0)).fit(disp=0),
        2,
        panel=(50, 700),
        longest=3000,
    ),
    "VAR forecast": method(
        VAR, lambda fit: fit.forecast(24).interval(), lambda fit: fit.forecast_interval(fit.endog, 24), k=5
    ),
    "VAR irf": method(VAR, lambda fit: fit.irf(24, orthogonal=True), lambda fit: fit.orth_ma_rep(24), k=5),
    "VAR irf_bands": method(
        VAR,
        lambda fit: fit.irf_bands(KEY, 10, draws=100),
        lambda fit: fit.irf_errband_mc(repl=100),
        k=3,
        panel=(10, 700),
        longest=3000,
    ),
    "VAR fevd": method(VAR, lambda fit: fit.fevd(24), lambda fit: fit.fevd(24), k=5),
    "VAR granger": method(VAR, lambda fit: fit.granger(0, 1), lambda fit: fit.test_causality(1, 0), k=5),
    "VAR whiteness": method(VAR, lambda fit: fit.whiteness(12), lambda fit: fit.test_whiteness(12), k=5),
    "VAR normality": method(VAR, lambda fit: fit.normality(), lambda fit: fit.test_normality(), k=5),
    "VECM": in_statsmodels(
        jts.VECM(2, 2).fit,
        lambda y: vecm.VECM(y, k_ar_diff=2, coint_rank=2, deterministic="ci").fit(),
        5,
        longest=5000,
    ),
    "johansen, k = 20": in_statsmodels(jts.stats.johansen, lambda y: vecm.coint_johansen(y, 0, 1), 20),
}
