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
from statsmodels.tsa.arima_process import arma_acf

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
def test_acf_with_gaps_is_the_tapered_correlation_of_the_observed_pairs(lags):
    y = oracles.with_gaps(oracles.arma_panel(1, 400)[0])
    y[[0, -1]] = 1
    x = y - np.nanmean(y)

    def at_lag(later, earlier):
        a, b = np.array([later, earlier])[:, np.isfinite(later + earlier)]
        taper = np.sqrt(np.nansum(later**2) * np.nansum(earlier**2)) / np.nansum(x**2)
        return taper * a @ b / np.sqrt(a @ a * (b @ b))

    expected = [at_lag(x[lag:], x[: 400 - lag]) for lag in range(lags + 1)]
    assert_allclose(stats.acf(np.r_[np.nan, y, np.nan], lags), expected, atol=1e-12)


def test_gaps_do_not_shrink_estimates():
    y = oracles.with_gaps(oracles.arma_panel(100, 2000, ar=[1.2, -0.5], ma=[]), 0.3)
    result = stats.correlogram(y, 12, time_axis=1)
    assert_allclose(result.acf.mean(0), arma_acf([1, -1.2, 0.5], [1], 13), atol=0.015)
    assert_allclose(result.pacf.mean(0)[1:4], [0.8, -0.5, 0], atol=0.015)
    ar = np.array([[[0.5, 0.3], [0, 0.7]]])
    system = oracles.with_gaps(oracles.varma_sample(20_000, ar), 0.3)
    assert_allclose(stats.yule_walker(system, 1).ar, ar, atol=0.025)
    pairs = np.isfinite(system[1:, 0] + system[:-1, 1]).sum()
    assert_allclose(stats.cross_correlation_band(system, 1)[1, 0, 1], 1.96 / pairs**0.5, rtol=1e-3)


def test_estimates_stay_valid_whatever_the_gaps():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(300, 40)).cumsum(1) + 9 * np.sin(np.arange(40) * rng.uniform(0, 3, (300, 1)))
    y[rng.random(y.shape) < rng.uniform(0, 0.7, (300, 1))] = np.nan
    y[0, ::2] = np.nan
    result, estimates = stats.correlogram(y, 12, time_axis=1), stats.yule_walker(y, 3, time_axis=1)
    assert (np.abs([result.acf, result.pacf]) <= 1).all()
    assert (estimates.sigma2 > 0).all()
    assert max(np.abs(np.roots(np.r_[1, -ar])).max() for ar in estimates.ar) < 1


def test_ljung_box_counts_the_pairs_at_each_lag():
    y = RAGGED[0].copy()
    y[1::2] = np.nan
    result, expected = stats.ljung_box(y, 8, small_sample=False), acorr_ljungbox(y[::2], [4]).iloc[0]
    assert_allclose([result.statistic, result.pvalue, result.df], [*expected, 4])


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
    result = stats.adf(RAGGED, trend, small_sample=False)
    expected = np.array(each(lambda y: stattools.adfuller(y, regression=trend)[:4]))
    assert_allclose(np.c_[result.statistic, result.pvalue, result.lags, result.nobs], expected, rtol=1e-7)


def test_adf_with_gaps_and_beyond_its_table():
    noise = np.random.default_rng(0).normal(size=2000)
    result = stats.adf(np.stack([noise, oracles.with_gaps(noise.cumsum(), 0.3)]), time_axis=1)
    assert list(result.pvalue_is_bound) == [True, False]
    assert 0 < result.pvalue[0] < 1e-20
    assert result.pvalue[1] > 0.05


def test_missing_ends_are_no_gaps():
    def results(y):
        return jax.tree.leaves([stats.adf(y), stats.kpss(y), stats.ljung_box(y, 8), stats.correlogram(y, 12)])

    for ours, theirs in zip(results(np.pad(RAGGED[0], 2, constant_values=np.nan)), results(RAGGED[0])):
        assert_allclose(ours, theirs)


def test_adf_closes_gaps_and_adds_a_trend_for_a_clear_drift():
    noise = np.random.default_rng(1).normal(size=200)
    gapped, drifting = oracles.with_gaps(oracles.arma_panel(1, 200)[0], 0.5), (1 + noise).cumsum()
    result = stats.adf(np.stack([gapped, drifting]), time_axis=1)
    expected = (
        stattools.adfuller(gapped[~np.isnan(gapped)], np.isfinite(gapped).sum() // 8),
        stattools.adfuller(drifting, regression="ct"),
    )
    assert_allclose(result.statistic, [x[0] for x in expected])
    assert_allclose(result.pvalue, [x[1] for x in expected], atol=0.05)


@pytest.mark.parametrize("trend", ["c", "ct"])
def test_kpss_equals_statsmodels_and_flags_bounds(trend):
    result = stats.kpss(RAGGED, trend, small_sample=False)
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
    pairs = stats.engle_granger_pairs(
        pd.DataFrame(walks * [1, 1e9, 1, 1e-9], columns=list("abcd")), small_sample=False
    )
    assert_allclose(np.c_[pairs.statistic, pairs.pvalue], expected, rtol=1e-7)
    assert pairs.pvalue.idxmin() == ("a", "b")
    assert_allclose(
        stats.engle_granger(walks[:, 0], walks[:, 1:], small_sample=False, time_axis=0).statistic,
        pairs.statistic["a"],
    )
    several = stats.engle_granger(walks[:, 0], walks[:, 1:], "ct", small_sample=False)
    assert_allclose([several.statistic, several.pvalue], stattools.coint(walks[:, 0], walks[:, 1:], "ct")[:2])


def test_engle_granger_on_saturated_and_exact_regressions():
    t = np.arange(20)
    a = np.sin(t**2).cumsum()
    b = a + 0.1 * np.cos(t**3)
    fixed, searched = (stats.engle_granger(b, a, lags=lags, small_sample=False) for lags in (0, None))
    assert_allclose([fixed.statistic, fixed.pvalue], [-3.324180, 0.051497], atol=1e-6)
    assert searched.nobs - searched.lags > 5
    assert_allclose(searched.statistic, stattools.coint(b, a, maxlag=6)[0])
    with pytest.warns(jts.FitWarning):
        assert stats.engle_granger(Y, 2 * Y + 1).status == Status.DEGENERATE


@pytest.mark.usefixtures("x64")
@pytest.mark.slow
def test_gradients_are_right_and_a_bad_series_gets_none():
    panel = oracles.with_gaps(oracles.arma_panel(3, 60), 0.03)
    panel[2] = np.nan

    def loss(y):
        parts = [
            stats.pacf(y, 3, time_axis=1),
            stats.jarque_bera(y, time_axis=1).pvalue,
            stats.ljung_box(y, 3, time_axis=1).statistic,
            *jax.tree.leaves(stats.adf(y, lags=1, time_axis=1))[:2],
            *jax.tree.leaves(stats.kpss(y, time_axis=1))[:2],
            stats.yule_walker(y, 2, time_axis=1).ar,
        ]
        return sum(map(jnp.nansum, parts))

    assert (oracles.assert_gradient(loss, panel)[2] == 0).all()
