"""ARIMA fits, and what follows them."""

import io
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.tsa.arima_process import ArmaProcess, arma_acovf

import jts
from benchmarks import arima_peers, data
from benchmarks.catalogue.entry import (
    HOST_ONLY,
    NO_GRADIENT,
    Entry,
    Inputs,
    Way,
    key_for,
    methods,
    statsmodels,
)

MODEL, REGRESSION = jts.ARIMA((1, 1, 2)), jts.ARIMA((1, 1, 1))
WEEKLY = jts.ARIMA((1, 0, 0), (0, 1, 1, 7))
PARAMS, VECTOR = MODEL.params(ar=0.5, ma=[0.2, 0.1]), [0.5, 0.2, 0.1, 1]
INTEGRATED = Inputs(data.integrated, 500, longest=100_000)
PANEL_ONLY = "short|long|jit|grad"


def by_rustima(model, exog=lambda y: None):
    def fit(panel):
        return arima_peers.by_rustima(model, [y[~np.isnan(y)] for y in panel], exog(panel[0]))

    return (Way("rustima", fit, whole=True),)


def fitting(order, seasonal=(0, 0, 0, 0), count=100, longest=100_000, make=None):
    model, period = jts.ARIMA(order, seasonal), seasonal[3]
    usual = partial(data.seasonal, period=period) if period else data.integrated if order[1] else data.varied
    return Entry(model.fit, by_rustima(model), Inputs(make or usual, count, longest=longest))


def harmonics(y):
    angles = np.arange(len(y) if isinstance(y, pd.DataFrame) else y.shape[-1])[:, None] * np.array([0.3, 0.9])
    return np.c_[np.sin(angles), np.cos(angles)]


def tourism(count, length):
    series = data.competition("Tourism", "monthly")[0] * 10
    return np.array([np.pad(np.log1p(y), (333 - len(y), 0), constant_values=np.nan) for y in series[:count]])


def sarimax(y):
    return sm.tsa.SARIMAX(y, order=MODEL.order)


def backtest_by_statsmodels(y):
    for stop in -36, -24, -12:
        sarimax(y[:stop]).fit(disp=0, cov_type="none").forecast(12)


def auto_by_statsforecast(y):
    from statsforecast.models import AutoARIMA

    return AutoARIMA().fit(y)


def round_trip(fit):
    jts.save(file := io.BytesIO(), fit)
    file.seek(0)
    return jts.load(file)


def draw_plots(fit):
    y = fit.fitted
    for function, argument in [
        *((each, y) for each in (jts.plot.series, jts.plot.acf, jts.plot.pacf)),
        *((each, fit) for each in (jts.plot.diagnostics, jts.plot.roots)),
        (jts.plot.forecast, fit.forecast(24)),
    ]:
        function(argument)
        plt.close()


def given(verb, peer):
    return Entry(partial(verb, PARAMS), (statsmodels(peer),), INTEGRATED)


of_fit = methods(MODEL.fit, lambda y: sarimax(y).filter(VECTOR, cov_type="none"), INTEGRATED)
of_params = methods(
    lambda y, **axis: MODEL.fit(y, **axis).params,
    lambda y: ArmaProcess([1, -0.5], [1, 0.2, 0.1]),
    Inputs(INTEGRATED.make, 500, longest=None),
)

GROUPS = {
    "ARIMA fits": {
        "AR(7) fit": fitting((7, 0, 0)),
        "ARIMA(3,1,2) fit": fitting((3, 1, 2), longest=20_000),
        "fit with regressors": Entry(
            lambda y, **axis: REGRESSION.fit(y, harmonics(y), **axis),
            by_rustima(REGRESSION, harmonics),
            Inputs(INTEGRATED.make, 100, longest=100_000),
        ),
        "ARIMA fit_pooled": Entry(MODEL.fit_pooled, (), INTEGRATED, skip=PANEL_ONLY),
        "AutoARIMA fit": Entry(
            jts.AutoARIMA().fit,
            (Way("statsforecast", auto_by_statsforecast),),
            Inputs(INTEGRATED.make, 30, longest=3000),
            skip=NO_GRADIENT,
        ),
    },
    "seasonal fits": {
        "(1,1,1)(1,1,1)[7] fit": fitting((1, 1, 1), (1, 1, 1, 7), longest=20_000),
        "(2,1,0)(0,1,1)[24] fit": fitting((2, 1, 0), (0, 1, 1, 24), 30, 10_000),
        "(0,1,1)(0,1,1)[52] fit": fitting((0, 1, 1), (0, 1, 1, 52), 10, 3000),
        "ragged Tourism monthly fit": fitting((1, 0, 1), (0, 1, 1, 12), 366, None, tourism),
        "seasonal fit with gaps": Entry(
            WEEKLY.fit,
            (statsmodels(lambda y: arima_peers.by_statsmodels(WEEKLY, [y])),),
            Inputs(partial(data.varied, gaps=0.05), 100, longest=5000),
        ),
    },
    "ARIMA methods": {
        "ARIMA log_likelihood": given(MODEL.log_likelihood, lambda y: sarimax(y).loglike(VECTOR)),
        "ARIMA filter": given(MODEL.filter, lambda y: sarimax(y).filter(VECTOR, cov_type="none")),
        "ARIMA init": Entry(
            MODEL.init, (statsmodels(lambda y: sarimax(y).start_params),), INTEGRATED, skip=NO_GRADIENT
        ),
        "backtest": Entry(
            partial(jts.backtest, MODEL, horizon=12, windows=3),
            (statsmodels(backtest_by_statsmodels),),
            Inputs(INTEGRATED.make, 100, longest=5000),
            skip=HOST_ONLY,
        ),
        "ARIMA forecast, interval": of_fit(
            lambda fit: fit.forecast(24).interval(), lambda fit: fit.get_forecast(24).conf_int()
        ),
        "ARIMA stderr, pvalues": of_fit(lambda fit: fit.pvalues, lambda fit: fit.model.hessian(fit.params)),
        "ARIMA residuals": of_fit(lambda fit: fit.residuals),
        "ARIMA criteria": of_fit(lambda fit: (fit.aic, fit.aicc, fit.bic, fit.hqic)),
        "ARIMA ljung_box, jarque_bera": of_fit(
            lambda fit: (fit.ljung_box(), fit.jarque_bera()),
            lambda fit: (fit.test_serial_correlation("ljungbox", lags=10), fit.test_normality("jarquebera")),
        ),
        "ARIMA update": of_fit(
            lambda fit: fit.update(np.ones(fit.batch_shape)), lambda fit: fit.extend([1.0])
        ),
        "ARIMA fit.simulate": of_fit(
            lambda fit: fit.simulate(key_for(fit), 24, paths=20),
            lambda fit: fit.simulate(24, anchor="end", repetitions=20),
        ),
        "ARIMA summary": of_fit(lambda fit: fit.summary(), lambda fit: str(fit.summary()), HOST_ONLY),
        "ARIMA to_frame": of_fit(lambda fit: fit.to_frame(), skip=HOST_ONLY),
        "save, load": of_fit(round_trip, lambda fit: fit.save(io.BytesIO()), HOST_ONLY),
        "six ARIMA plots": of_fit(draw_plots, skip="long|panel"),
        "ARIMA simulate": of_params(
            lambda x: MODEL.simulate(key_for(x), x, 700), lambda x: x.generate_sample(700).cumsum()
        ),
        "ARIMA unconstrain, constrain": of_params(lambda x: MODEL.constrain(MODEL.unconstrain(x))),
        "ARIMA roots": of_params(MODEL.roots, lambda x: (x.arroots, x.maroots), NO_GRADIENT),
        "ARIMA is_stationary, is_invertible": of_params(
            lambda x: (MODEL.is_stationary(x), MODEL.is_invertible(x)),
            lambda x: (x.isstationary, x.isinvertible),
            NO_GRADIENT,
        ),
        "ARIMA ma_weights, ar_weights": of_params(
            lambda x: (MODEL.ma_weights(x, 24), MODEL.ar_weights(x, 24)),
            lambda x: (x.arma2ma(25), x.arma2ar(25)),
        ),
        "ARIMA autocovariance": of_params(
            lambda x: MODEL.autocovariance(x, 24), lambda x: arma_acovf(x.ar, x.ma, 25)
        ),
    },
}
