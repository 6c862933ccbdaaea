"""Order selection on series whose continuation is plain to see."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jts
from jts._backend.per_series import per_series
from jts._stats import evidence
from jts.models.arima import differencing, outliers
from tests import oracles

AUTO = jts.AutoARIMA(4)
LENGTH = 64  # That of the competition panel in test_panels, whose program this shares.
SEASON = np.array([-30.0, 5, 35, -10])


def padded(series):
    return np.array([np.pad(y, (LENGTH - len(y), 0), constant_values=np.nan) for y in series])


def fitted(series):
    return AUTO.fit(padded(series), time_axis=1)


def forecasts(series, steps=24):
    return fitted(series).forecast(24).mean[:, :steps]


def noise(length, seed):
    return np.random.default_rng(seed).normal(size=length)


def seasonal(t):
    return 100 + 0.5 * t + SEASON[t % 4]


@pytest.mark.parametrize(
    ("curve", "lengths", "scale", "tolerance"),
    [
        pytest.param(lambda t: 7 - 0.3 * t, range(4, 40), 0, 1e-9, id="line"),
        pytest.param(lambda t: 7 + 2.0 * t, range(4, 40), 0.1, 1, id="noisy line"),
        pytest.param(lambda t: (t - 2.5) ** 2, range(6, 40), 0, 0.01, id="parabola"),
        pytest.param(lambda t: 5 + (-1.0) ** t, range(5, 40), 0, 0.01, id="alternation"),
        pytest.param(lambda t: 5 + (-1.0) ** t, range(7, 40), 0.03, 0.3, id="noisy alternation"),
        pytest.param(lambda t: np.array([1.0, 7, 2])[t % 3], range(12, 40), 0, 0.01, id="another period"),
        pytest.param(seasonal, range(8, 40), 0, 1e-9, id="season"),
        pytest.param(seasonal, range(8, 40), 0.5, 4, id="noisy season"),
    ],
)
def test_continues_a_pattern(curve, lengths, scale, tolerance):
    series = [curve(np.arange(n)) + scale * noise(n, n) for n in lengths]
    assert_allclose(forecasts(series, 3), [curve(n + np.arange(3)) for n in lengths], atol=tolerance)


def test_an_exact_pattern_is_a_sound_fit():
    fits = fitted([np.arange(9.0), 1e-9 * seasonal(np.arange(12)), 1e9 + 0.1 * np.arange(30)])
    assert (fits.status == jts.Status.OK).all()
    assert np.isfinite(fits.aicc).all()
    forecast = fits.forecast(24)
    assert (forecast.std < 1e-12 * np.abs(forecast.mean)).all()


@pytest.mark.parametrize("size", [-200, 3000])
def test_an_outlier_anywhere_counts_as_missing(size):
    t = np.arange(32)
    series = seasonal(t) + 2 * noise((32, 32), 0) + size * np.eye(32)
    fits = fitted(series)
    assert np.abs(fits.forecast(24).mean[:, :8] - seasonal(np.arange(32, 40))).mean(1).max() < 5
    assert (fits.nobs == 32 - 4 - 1 - fits.order[:, 1]).all()


def test_a_new_level_is_no_outlier():
    t = np.arange(40)
    assert fitted([seasonal(t) + noise(40, 0) + 300 * (t >= 38)]).nobs[0] >= 35


@pytest.mark.parametrize("size", [40, 200, 5000])
def test_a_last_jump_does_not_explode(size):
    t = np.arange(60)
    curve = 10 + t + 0.05 * t**2 + noise((6, 60), 1)
    jumps = [t == 59, t == 58, t >= 58, t >= 56, np.maximum(t - 57, 0) / 2]
    series = [y + size * jump for y in curve for jump in jumps]
    assert (forecasts(series).max(1) < 2.5 * np.max(series, 1)).all()


def test_the_end_of_a_constant_stretch_does_not_explode():
    series = [
        np.r_[np.full(60 - n, 5.0), 5 + noise(n, seed).cumsum()] for n in (2, 3, 5, 9) for seed in range(8)
    ]
    assert (np.abs(forecasts(series) - 5).max(1) < 3 * np.ptp(series, axis=1)).all()


def test_a_constant_stretch_goes_on():
    series = [np.r_[5 + noise(n, seed), np.full(60 - n, 5.0)] for n in (2, 3, 5) for seed in range(16)]
    assert (np.abs(forecasts(series) - 5).max(1) < 0.3 * np.ptp(series, axis=1)).all()


@jax.jit
@jax.vmap
def has_season(y):
    return differencing.choose_differences(jts.AutoARIMA(7)._spec, y, jnp.zeros((len(y), 0))).has_season


@pytest.mark.parametrize("length", [14, 15, 21, 35])
def test_finds_a_season_across_gaps_and_none_in_noise(length):
    rng, t = np.random.default_rng(length), np.arange(length)
    errors = np.where(rng.random((400, length)) < 0.1, np.nan, rng.normal(size=(400, length)))
    assert has_season(padded(errors + t + 20 * np.array([0, 0, 0, 1, 2, 4, 3])[t % 7])).mean() > 0.97
    assert has_season(padded(errors)).mean() < 0.05


@pytest.mark.usefixtures("x64")
def test_the_evidence_for_a_season_is_that_of_least_squares():
    t = np.delete(np.arange(23), [0, 5, 6, 17])
    y = np.full(23, np.nan)
    y[t] = seasonal(t) + 15 * noise(len(t), 0)
    line, dummies = np.c_[t, t**0], np.c_[t, np.eye(4)[t % 4]]
    without, within = (np.linalg.lstsq(x, y[t])[1][0] for x in (line, dummies))
    found = jax.jit(partial(per_series(evidence.of_fixed_season), 4))(y)
    pvalue = stats.f.sf((without / within - 1) * 14 / 3, 3, 14)
    assert_allclose(found.explained, 1 - within / without)
    assert pvalue < found.chance < 15 * pvalue


def test_filling_an_outlier_keeps_an_exact_regression():
    t, exog = np.arange(20), noise((20, 1), 0)
    marked = np.isin(t, [1, 9, 13, 19])
    y, exog = jax.jit(partial(per_series(outliers.filled), 4))(
        marked, seasonal(t) + 3 * exog[:, 0] + 99 * marked, exog
    )
    assert_allclose(y - 3 * exog[:, 0], seasonal(t), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.usefixtures("x64")
def test_is_differentiable_around_an_outlier():
    model, t = jts.AutoARIMA(4, max_p=1, max_d=0, max_q=0, max_P=0, max_Q=0), np.arange(24)
    y = seasonal(t) + noise(24, 0).cumsum() + 500 * (t == 21)
    oracles.assert_gradient(lambda y: model.fit(y).forecast(2).mean.sum(), y, rtol=1e-3)
