"""Descriptive statistics and tests."""

from functools import partial

import numpy as np
import scipy.stats
import statsmodels.api as sm

from benchmarks import data
from benchmarks.catalogue.entry import Entry, Inputs, Way, statsmodels, systems
from jts import stats

PANEL, WALKS = Inputs(), Inputs(data.walks, 300, longest=20_000)


def moment(ours, theirs):
    return Entry(ours, (Way("SciPy", partial(theirs, axis=1), whole=True),))


def against(ours, theirs, inputs=PANEL):
    return Entry(ours, (statsmodels(theirs),), inputs)


def every_pair(function):
    return lambda y: [function(a, b) for a in y.T for b in y.T]


def against_walk(y, time_axis=None):
    walk = data.walks(1, y.shape[-1 if time_axis else 0])[0][::-1]
    return stats.engle_granger(y, walk, time_axis=time_axis)


GROUPS = {
    "statistics": {
        "zscore": moment(stats.zscore, scipy.stats.zscore),
        "skewness": moment(stats.skewness, scipy.stats.skew),
        "kurtosis": moment(stats.kurtosis, scipy.stats.kurtosis),
        "jarque_bera": moment(stats.jarque_bera, scipy.stats.jarque_bera),
        "acf": against(partial(stats.acf, lags=24), partial(sm.tsa.acf, nlags=24)),
        "pacf": against(
            partial(stats.pacf, lags=24),
            lambda y: sm.tsa.stattools.levinson_durbin(sm.tsa.acf(y, nlags=24), 24, True),
        ),
        "correlogram": against(
            partial(stats.correlogram, lags=24), partial(sm.tsa.acf, nlags=24, alpha=0.05)
        ),
        "ljung_box": against(partial(stats.ljung_box, lags=24), partial(sm.tsa.acf, nlags=24, qstat=True)),
        "yule_walker": against(
            partial(stats.yule_walker, order=7, time_axis=0),
            partial(sm.regression.yule_walker, order=7, method="mle"),
        ),
        "autocovariance": against(
            partial(stats.autocovariance, lags=12),
            every_pair(lambda a, b: sm.tsa.ccovf(a, b)[:13]),
            systems(3),
        ),
        "cross_correlation": against(
            partial(stats.cross_correlation, lags=12), every_pair(partial(sm.tsa.ccf, nlags=13)), systems(3)
        ),
    },
    "unit roots": {
        "adf": against(partial(stats.adf, trend="ct"), partial(sm.tsa.adfuller, regression="ct"), WALKS),
        "kpss": against(stats.kpss, sm.tsa.kpss),
        "engle_granger": against(against_walk, lambda y: sm.tsa.coint(y, np.flip(y)), WALKS),
        "engle_granger_pairs": Entry(
            stats.engle_granger_pairs,
            (
                statsmodels(lambda y: [sm.tsa.coint(y, np.flip(y)) for _ in range(10)]),
            ),  # 21 series, 210 pairs.
            Inputs(data.walks, 21),
            skip="short|long|jit|grad",
        ),
    },
}
