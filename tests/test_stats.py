import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import yule_walker
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa import stattools

import jts
from jts import Status, stats
from tests import oracles
from tests.oracles import Y

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:The test statistic")

RNG = np.random.default_rng(0)
RAGGED = [
    oracles.arma_panel(1, n, seed=n, ar=[ar], ma=[0.7])[0]
    for n, ar in zip(RNG.integers(40, 250, 12), np.linspace(0, 1, 12))
]


def each(function):
    return [function(y) for y in RAGGED]


def test_moments_equal_scipy():
    assert_allclose(stats.skewness(RAGGED), each(scipy.stats.skew))
    assert_allclose(stats.kurtosis(RAGGED), each(scipy.stats.kurtosis))
    result = stats.jarque_bera(RAGGED)
    assert_allclose(np.c_[result.statistic, result.pvalue], each(scipy.stats.jarque_bera))
    y = oracles.with_gaps(RAGGED[0])
    assert_allclose(
        stats.zscore(y + 1e9, ddof=1), scipy.stats.zscore(y, ddof=1, nan_policy="omit"), atol=1e-6
    )


def test_correlograms_equal_statsmodels():
    result = stats.correlogram(RAGGED, 12, level=0.9)
    assert_allclose(result.acf, each(lambda y: stattools.acf(y, nlags=12)))
    assert_allclose(
        result.acf + result.acf_band, each(lambda y: stattools.acf(y, nlags=12, alpha=0.1)[1][:, 1])
    )
    assert_allclose(
        result.pacf + result.pacf_band, each(lambda y: stattools.pacf(y, 12, "ywm", alpha=0.1)[1][:, 1])
    )
    assert_allclose(stats.pacf(RAGGED, 12), result.pacf)
    test = stats.ljung_box(RAGGED, 8, fitted=2)
    assert_allclose(
        np.c_[test.statistic, test.pvalue], each(lambda y: acorr_ljungbox(y, [8], model_df=2).iloc[0])
    )


@pytest.mark.parametrize("lags", [10, 300])
def test_acf_with_gaps(lags):
    y = oracles.with_gaps(oracles.arma_panel(1, 400)[0])
    assert_allclose(stats.acf(y, lags), stattools.acf(y, nlags=lags, missing="conservative"), atol=1e-12)


def test_a_constant_or_infinite_series_has_no_statistics():
    panel = np.array([np.full(12, 0.1), np.r_[Y[:11], np.inf], np.full(12, np.nan)])
    assert np.isnan(stats.acf(panel, 2, time_axis=1)).all()
    assert np.isnan(stats.jarque_bera(panel, time_axis=1).pvalue).all()
    with pytest.warns(jts.FitWarning, match="3 of 3"):
        result = stats.adf(panel, time_axis=1)
    assert list(result.status) == [Status.DEGENERATE, Status.NON_FINITE, Status.TOO_SHORT]
    assert np.isnan(result.pvalue).all()


def test_matrix_statistics():
    y = oracles.varma_sample(200, [[[0.5, 0.3], [0, 0.2]], [[0, 0], [-0.3, 0.1]]])
    centered = y - y.mean(0)
    gamma = np.array([centered[h:].T @ centered[: 200 - h] / 200 for h in range(3)])
    padded = np.vstack([np.full((5, 2), np.nan), y])
    assert_allclose(stats.autocovariance(padded, 2), gamma)
    assert_allclose(stats.cross_correlation(padded, 2), gamma / np.outer(y.std(0), y.std(0)))
    ar, cov = jax.tree.leaves(stats.yule_walker(padded, 2))
    assert_allclose(oracles.varma_autocovariances(ar, [], cov, 2), gamma)
    result = stats.yule_walker(RAGGED, 3)
    assert_allclose(np.c_[result.ar, result.sigma2**0.5], each(lambda y: np.hstack(yule_walker(y, 3, "mle"))))


@pytest.mark.parametrize("trend", ["n", "c", "ct"])
def test_adf_equals_statsmodels(trend):
    result = stats.adf(RAGGED, trend)
    expected = np.array(each(lambda y: stattools.adfuller(y, regression=trend)[:4]))
    assert_allclose(np.c_[result.statistic, result.pvalue, result.lags, result.nobs], expected, rtol=1e-7)


def test_adf_with_gaps_and_beyond_its_table():
    noise = np.random.default_rng(0).normal(size=2000)
    result = stats.adf(np.stack([noise, oracles.with_gaps(noise.cumsum(), 0.3)]), time_axis=1)
    assert list(result.pvalue_is_bound) == [True, False]
    assert 0 < result.pvalue[0] < 1e-20
    assert result.pvalue[1] > 0.05


@pytest.mark.parametrize("trend", ["c", "ct"])
def test_kpss_equals_statsmodels_and_flags_bounds(trend):
    result = stats.kpss(RAGGED, trend)
    expected = np.array(each(lambda y: stattools.kpss(y, trend)[:3]))
    assert_allclose(np.c_[result.statistic, result.pvalue, result.lags], expected)
    assert (result.pvalue_is_bound == np.isin(expected[:, 1], [0.01, 0.1])).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_kpss_tells_an_exact_trend_from_a_faint_noise_around_one(dtype):
    rng = np.random.default_rng(0)
    lines = rng.normal(size=(20, 1)) * 100 + rng.normal(size=(20, 1)) * np.arange(3000) / 100
    noisy = lines + 0.01 * rng.normal(size=lines.shape)
    with pytest.warns(jts.FitWarning):
        result = stats.kpss(np.vstack([lines, noisy]).astype(dtype), "ct", lags=2999, time_axis=1)
    assert (result.status == np.repeat([Status.DEGENERATE, Status.OK], 20)).all()
    assert_allclose(result.statistic[20:], 0.5, rtol=1e-3)  # Exactly 1/2 when the lags span the sample.


def test_engle_granger_equals_statsmodels():
    walks = np.random.default_rng(0).normal(size=(150, 4)).cumsum(0)
    walks[:, 1] = walks[:, 0] + oracles.arma_panel(1, 150)[0]
    expected = [stattools.coint(walks[:, i], walks[:, j])[:2] for i, j in zip(*np.triu_indices(4, 1))]
    pairs = stats.engle_granger_pairs(pd.DataFrame(walks * [1, 1e9, 1, 1e-9], columns=list("abcd")))
    assert_allclose(np.c_[pairs.statistic, pairs.pvalue], expected, rtol=1e-7)
    assert pairs.pvalue.idxmin() == ("a", "b")
    assert_allclose(
        stats.engle_granger(walks[:, 0], walks[:, 1:], time_axis=0).statistic, pairs.statistic["a"]
    )
    several = stats.engle_granger(walks[:, 0], walks[:, 1:], "ct")
    assert_allclose([several.statistic, several.pvalue], stattools.coint(walks[:, 0], walks[:, 1:], "ct")[:2])


def test_engle_granger_on_saturated_and_exact_regressions():
    t = np.arange(20)
    a = np.sin(t**2).cumsum()
    b = a + 0.1 * np.cos(t**3)
    fixed, searched = stats.engle_granger(b, a, lags=0), stats.engle_granger(b, a)
    assert_allclose([fixed.statistic, fixed.pvalue], [-3.324180, 0.051497], atol=1e-6)
    assert searched.nobs - searched.lags > 5
    assert_allclose(searched.statistic, stattools.coint(b, a, maxlag=6)[0])
    with pytest.warns(jts.FitWarning):
        assert stats.engle_granger(Y, 2 * Y + 1).status == Status.DEGENERATE


@pytest.mark.usefixtures("x64")
def test_gradients_are_right_and_a_bad_series_gets_none():
    panel = oracles.with_gaps(oracles.arma_panel(3, 60), 0.03)
    panel[2] = np.nan

    def loss(y):
        parts = [
            stats.pacf(y, 3, time_axis=1),
            stats.jarque_bera(y, time_axis=1).pvalue,
            stats.ljung_box(y, 3, time_axis=1).statistic,
            stats.adf(y, lags=1, time_axis=1).statistic,
            stats.kpss(y, time_axis=1).statistic,
        ]
        return sum(map(jnp.nansum, parts))

    assert (oracles.assert_gradient(loss, panel)[2] == 0).all()
