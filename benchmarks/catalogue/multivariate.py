"""VAR, VARMA and VECM fits, and what follows them."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import statsmodels.api as sm
from statsmodels.tsa.vector_ar import vecm

import jts
from benchmarks.catalogue.entry import HOST_ONLY, NO_GRADIENT, Entry, key_for, methods, statsmodels, systems

VAR, VARMA, VECM = jts.VAR(3), jts.VARMA(2, 1), jts.VECM(2, 2)
MOVING = systems(2, 30, 3000, ma=0.4)


def fitting(ours, theirs, inputs, **options):
    return Entry(ours, (statsmodels(theirs),), inputs, **options)


def least_squares(y, lags=3):
    return sm.tsa.VAR(y).fit(lags)


def varmax(y, order):
    return sm.tsa.VARMAX(y, order=order).fit(disp=0, cov_type="none")


def error_correction(y):
    return vecm.VECM(y, k_ar_diff=2, coint_rank=2, deterministic="coli").fit()


def draw_plots(fit):
    for function in jts.plot.irf, jts.plot.fevd, jts.plot.cross_correlation:
        function(fit)
    jts.plot.scatter_matrix(fit.residuals)
    plt.close("all")


def at_estimates(verb):
    return lambda pair: verb(*pair)


def with_estimates(model):
    return lambda y: (model.fit(y).params, y)


of_var = methods(VAR.fit, least_squares, systems(5, 500))
of_params = methods(lambda y: VAR.fit(y).params, least_squares, systems(5, 500, None))
of_pair = methods(with_estimates(VAR), least_squares, systems(5, 500))
of_varma = methods(VARMA.fit, partial(varmax, order=(2, 1)), MOVING)
of_varma_pair = methods(with_estimates(VARMA), partial(varmax, order=(2, 1)), MOVING)
of_vecm = methods(VECM.fit, error_correction, systems(5, longest=5000))

GROUPS = {
    "VAR fits": {
        "VAR(2) fit, k = 20": fitting(jts.VAR(2).fit, partial(least_squares, lags=2), systems(20)),
        "VAR(3) fit, k = 50": fitting(VAR.fit, least_squares, systems(50, longest=20_000)),
        "VAR(3) fit, residuals, k = 5": fitting(lambda y: VAR.fit(y).residuals, least_squares, systems(5)),
        "select_order": fitting(
            partial(jts.var.select_order, max_lags=7), lambda y: sm.tsa.VAR(y).select_order(7), systems(5)
        ),
        "johansen, k = 20": fitting(jts.stats.johansen, lambda y: vecm.coint_johansen(y, 0, 1), systems(20)),
        "VECM fit": fitting(VECM.fit, error_correction, systems(5, longest=5000)),
        "VECM stderr": of_vecm(lambda fit: fit.stderr),
        "VECM var_params": of_vecm(lambda fit: fit.var_params),
        "VECM forecast": of_vecm(lambda fit: fit.forecast(24).interval(), lambda fit: fit.predict(24, 0.05)),
    },
    "exact vector fits": {
        "exact VAR(2) fit": fitting(
            partial(jts.VAR(2).fit, method="exact"), partial(varmax, order=(2, 0)), systems(2, 50, 3000)
        ),
        "VARMA(2,1) fit": fitting(VARMA.fit, partial(varmax, order=(2, 1)), MOVING),
        "VARMA init": fitting(
            VARMA.init, lambda y: sm.tsa.VARMAX(y, order=(2, 1)).start_params, MOVING, skip=NO_GRADIENT
        ),
        "VARMA log_likelihood": of_varma_pair(
            at_estimates(VARMA.log_likelihood), lambda fit: fit.model.loglike(fit.params)
        ),
        "VARMA stderr": of_varma(
            lambda fit: fit.stderr, lambda fit: fit.model.hessian(fit.params), NO_GRADIENT
        ),
    },
    "VAR methods": {
        "VAR log_likelihood": of_pair(at_estimates(VAR.log_likelihood)),
        "VAR filter": of_pair(at_estimates(VAR.filter)),
        "VAR forecast, interval": of_var(
            lambda fit: fit.forecast(24).interval(), lambda fit: fit.forecast_interval(fit.endog, 24)
        ),
        "VAR stderr, pvalues": of_var(
            lambda fit: fit.pvalues, lambda fit: np.sqrt(np.diag(fit.cov_params()))
        ),
        "VAR residuals": of_var(lambda fit: fit.residuals),
        "VAR criteria, residual_cov": of_var(
            lambda fit: (fit.aic, fit.bic, fit.hqic, fit.fpe, fit.residual_cov)
        ),
        "VAR update": of_var(lambda fit: fit.update(np.ones((*fit.batch_shape, 5)))),
        "VAR fit.simulate": of_var(
            lambda fit: fit.simulate(key_for(fit), 24, paths=20),
            lambda fit: fit.simulate_var(24, nsimulations=20),
        ),
        "VAR irf": of_var(lambda fit: fit.irf(24, orthogonal=True), lambda fit: fit.orth_ma_rep(24)),
        "VAR irf_bands": of_var(
            lambda fit: fit.irf_bands(key_for(fit), 10, draws=100),
            lambda fit: fit.irf_errband_mc(repl=100),
            count=10,
            longest=3000,
        ),
        "VAR fevd": of_var(lambda fit: fit.fevd(24), lambda fit: fit.fevd(24)),
        "VAR granger": of_var(lambda fit: fit.granger(0, 1), lambda fit: fit.test_causality(1, 0)),
        "VAR instantaneous_causality": of_var(
            lambda fit: fit.instantaneous_causality(0), lambda fit: fit.test_inst_causality(0)
        ),
        "VAR whiteness, unadjusted": of_var(
            lambda fit: fit.whiteness(12, adjusted=False), lambda fit: fit.test_whiteness(12)
        ),
        "VAR normality": of_var(lambda fit: fit.normality(), lambda fit: fit.test_normality()),
        "VAR summary": of_var(lambda fit: fit.summary(), lambda fit: str(fit.summary()), HOST_ONLY),
        "four VAR plots": of_var(draw_plots, skip="long|panel"),
        "VAR simulate": of_params(
            lambda x: VAR.simulate(key_for(x), x, 700), lambda fit: fit.simulate_var(700)
        ),
        "VAR unconstrain, constrain": of_params(lambda x: VAR.constrain(VAR.unconstrain(x))),
        "VAR roots, is_stable": of_params(
            lambda x: (VAR.roots(x), VAR.is_stable(x)),
            lambda fit: (fit.is_stable(), fit.is_stable()),
            NO_GRADIENT,
        ),
        "VAR ma_weights": of_params(lambda x: VAR.ma_weights(x, 24), lambda fit: fit.ma_rep(24)),
        "VAR autocovariance": of_params(lambda x: VAR.autocovariance(x, 24), lambda fit: fit.acf(24)),
    },
}
