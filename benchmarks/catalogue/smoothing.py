"""Smoothers, filters and draws."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import scipy.signal
import statsmodels.api as sm

import jts
from benchmarks import data
from benchmarks.catalogue.entry import Entry, Inputs, Way, key_for, methods, statsmodels, systems

GAPS = Inputs(partial(data.varied, gaps=0.1))
IIR = [1, 0.4], [1, -0.5, 0.3]


def frames(in_pandas, in_polars):
    return (
        Way("pandas", in_pandas, lambda y: pd.DataFrame(y.T), whole=True),
        Way(
            "polars", lambda y: y.select(in_polars), lambda y: pl.DataFrame(y.T, nan_to_null=True), whole=True
        ),
    )


def scipy_filter(b, a):
    return (Way("SciPy", partial(scipy.signal.lfilter, b, a), whole=True),)


def pairwise(function, name):
    peer = Way("pandas", lambda y: getattr(y.ewm(span=24), name)(), pd.DataFrame)
    return Entry(partial(function, span=24), (peer,), systems(3, 200))


def start_stream(y, time_axis=None):
    shape = y.shape[1:] if isinstance(y, pd.DataFrame) else y.shape[:-1]
    return jts.EWMStream.start(shape, span=24, dtype=np.asarray(y).dtype).update(y, time_axis=time_axis)


def correlations(count, length, k):
    y = data.systems(count, 100, k)
    return np.stack([np.corrcoef(each.T) for each in y])


def indefinite(count, length):
    return correlations(count, length, 5) * (1 - 3 * np.eye(5)[::-1] * (1 - np.eye(5)))


def matrices(make, count):
    return Inputs(make, count, longest=None, kind="matrices")


def numpy_draws(cov):
    return np.random.default_rng(0).multivariate_normal(np.zeros(len(cov)), cov, 700, method="cholesky")


stream = methods(start_stream, None, Inputs())
SMALL, LARGE = (matrices(partial(correlations, k=k), count) for k, count in [(4, 5000), (20, 2000)])
NUMPY_CHOLESKY = (Way("NumPy", np.linalg.cholesky, whole=True),)

GROUPS = {
    "smoothing": {
        "sma with gaps": Entry(
            partial(jts.sma, window=52, min_periods=9),
            frames(lambda y: y.rolling(52, 9).mean(), pl.all().rolling_mean(52, min_samples=9)),
            GAPS,
        ),
        "wma": Entry(partial(jts.wma, weights=7), scipy_filter(np.arange(7, 0, -1) / 28, 1)),
        "ewma": Entry(
            partial(jts.ewma, span=24, adjust=False),
            frames(lambda y: y.ewm(span=24, adjust=False).mean(), pl.all().ewm_mean(span=24, adjust=False)),
        ),
        "ewm_var with gaps": Entry(
            partial(jts.ewm_var, span=24),
            frames(lambda y: y.ewm(span=24).var(), pl.all().ewm_var(span=24)),
            GAPS,
        ),
        "ewm_std": Entry(
            partial(jts.ewm_std, span=24), frames(lambda y: y.ewm(span=24).std(), pl.all().ewm_std(span=24))
        ),
        "ewm_cov": pairwise(jts.ewm_cov, "cov"),
        "ewm_corr": pairwise(jts.ewm_corr, "corr"),
        "EWMStream update, std": stream(lambda state: state.update(np.ones(state.batch_shape)).std),
        "lfilter": Entry(partial(jts.lfilter, *IIR), scipy_filter(*IIR)),
        "diff": Entry(partial(jts.diff, lag=7), frames(lambda y: y.diff(7), pl.all().diff(7))),
        "integrate": Entry(
            partial(jts.integrate, initial=0.0),
            frames(pd.DataFrame.cumsum, pl.all().cum_sum()),
            skip="pandas",
        ),
    },
    "sampling": {
        "cholesky, k = 4": Entry(jts.random.cholesky, NUMPY_CHOLESKY, SMALL),
        "cholesky, k = 20": Entry(jts.random.cholesky, NUMPY_CHOLESKY, LARGE),
        "correlated_normal": Entry(
            lambda cov: jts.random.correlated_normal(key_for(cov), cov, 700),
            (Way("NumPy", numpy_draws),),
            matrices(SMALL.make, 500),
        ),
        "nearest_correlation": Entry(
            jts.random.nearest_correlation, (statsmodels(sm.stats.corr_nearest),), matrices(indefinite, 50)
        ),
        "unconstrain_correlation": Entry(jts.random.unconstrain_correlation, (), SMALL),
        "constrain_correlation": Entry(
            jts.random.constrain_correlation, (), SMALL, jts.random.unconstrain_correlation
        ),
    },
}
