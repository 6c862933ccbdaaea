"""Huge arguments cost no more than the data and the result, or are refused at once."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import jts
from jts._backend import placement

Y = np.where(np.arange(32) == 5, np.nan, np.random.default_rng(0).normal(size=32))
MODEL = jts.AR(1)
PARAMS = MODEL.params(ar=[0.5], sigma2=1.0)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("window", [66, 67, 10**9, 10**12 + 1])
def test_a_window_beyond_the_data_equals_its_definition(window, center):
    time = np.arange(len(Y))
    place = time - time[:, None] + (window // 2 if center else window - 1)
    inside = (place >= 0) & (place < window) & ~np.isnan(Y)
    for smoother, weights in (jts.sma, inside), (jts.wma, inside * (place + 1.0)):
        expected = weights @ np.nan_to_num(Y) / weights.sum(1)
        assert_allclose(smoother(Y, window, center=center, min_periods=1), expected, atol=1e-14)


def test_a_window_beyond_the_data_is_never_full():
    assert np.isnan(jts.sma(Y, 10**9, center=True)).all()
    assert np.isnan(jts.wma(Y, 10**9, min_periods=10**6)).all()


def test_coefficients_beyond_the_data_change_nothing():
    weights, y = np.random.default_rng(1).random(10**6), np.nan_to_num(Y)
    expected = lfilter(weights[::-1][:32], 1, y) / lfilter(weights[::-1][:32], 1, ~np.isnan(Y))
    assert_allclose(jts.wma(Y, weights, min_periods=1), expected)
    assert_allclose(jts.lfilter(weights, [1], y), lfilter(weights[:32], 1, y))
    assert jts.diff(pd.Series(y), lag=10**9).empty


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jts.stats.engle_granger_pairs(np.ones((20_000, 30)), time_axis=1), "limit is 10,000 series"),
        (lambda: jts.stats.pacf(np.ones(10**6), 500_000), "`lags` must be at most 100,000"),
        (lambda: jts.stats.adf(np.ones(10**6), max_lags=10**5), "`max_lags` must be at most 1,500"),
        (lambda: MODEL.filter(PARAMS, Y).ljung_box(10**7), "less than the length"),
        (lambda: jts.diff(Y, 10**9), "`d` must be at most 50"),
        (lambda: MODEL.ma_weights(PARAMS, 10**9), "`lags` must be at most"),
        (lambda: MODEL.simulate(jax.random.key(0), PARAMS, 10**9), "`steps` must be at most"),
        (lambda: MODEL.simulate(jax.random.key(0), PARAMS, 10**6, shape=10**9), "GiB"),
        (lambda: jts.backtest(MODEL, Y, horizon=1, windows=10**9), "`windows` must be at most"),
        (lambda: jts.EWMStream.start((10**6, 10**6), alpha=0.5), "`shape` must have at most"),
        (lambda: jts.ewm_cov(np.ones((2, 10**6)), alpha=0.5), "GiB"),
        (lambda: jts.plot.scatter_matrix(np.eye(100)), "100 x 100 axes"),
    ],
)
def test_a_size_past_its_limit_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_results_of_all_series_count_toward_the_limit(monkeypatch):
    jts.sma(np.ones((101, 32)), 2, time_axis=1)
    monkeypatch.setattr(placement, "_HOST_BYTES", 100 * 32 * 8)
    assert jts.sma(np.ones((100, 32)), 2, time_axis=1).shape == (100, 32)
    with pytest.raises(ValueError, match="fewer series"):
        jts.sma(np.ones((101, 32)), 2, time_axis=1)


def test_a_level_in_percent_is_shown_its_fraction():
    with pytest.raises(ValueError, match=r"0\.95 for 95%") as caught:
        jts.stats.correlogram(Y, 2, level=95)
    assert "0.05" not in str(caught.value)
