"""Tests reject a true null about 5% of the time, on short samples and with gaps, and a false one often."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import jts
from jts import stats
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::jts.FitWarning")

LENGTH = 120


def noise(count, k=1, slope=0.0, seed=0):
    return lfilter([1], [1, -slope], np.random.default_rng(seed).normal(size=(count, LENGTH, k)), axis=1)


def thinned(y, length=LENGTH, missing=0.0):
    """The last `length` rows, padded so that every sample has one shape, less a share of them."""
    gone = (np.random.default_rng(5).random(y.shape[:2]) < missing) | (np.arange(LENGTH) < LENGTH - length)
    return np.where(gone[..., None], np.nan, y)


def rejected(pvalues):
    assert np.isfinite(pvalues).mean() > 0.9
    return (pvalues[np.isfinite(pvalues)] < 0.05).mean()


def assert_level(*pvalues):
    rates = np.array([rejected(x) for x in pvalues])
    assert ((rates > 0.025) & (rates < 0.08)).all(), rates


def of_series(test, *arguments):
    return lambda y: test(y[..., 0], *arguments, time_axis=1).pvalue


def engle_granger(y):
    return stats.engle_granger(y[..., 0], y[..., 1], time_axis=1).pvalue


WHITE, MODERATE = noise(3000, 2), noise(3000, 2, 0.5)
WALKS, DRIFTING = WHITE.cumsum(1), (WHITE + 0.5).cumsum(1)
RELATED = WALKS[..., 1:] + MODERATE * [1, 0]


@pytest.mark.parametrize(
    ("test", "nulls", "alternative"),
    [
        (of_series(stats.adf), [WALKS, DRIFTING], MODERATE),
        (engle_granger, [WALKS, DRIFTING, (WHITE + np.array([1, 0])).cumsum(1)], RELATED),
        (of_series(stats.kpss), [WHITE, noise(3000, 1, 0.3)], WALKS),
        (of_series(stats.ljung_box, 12), [WHITE], MODERATE),
        (of_series(stats.jarque_bera), [WHITE], WHITE**3),
        (lambda y: stats.johansen(y).trace_pvalue[:, 0], [WALKS, DRIFTING], WALKS[..., 1:] + WHITE * [1, 0]),
    ],
    ids=["adf", "engle_granger", "kpss", "ljung_box", "jarque_bera", "johansen"],
)
def test_level_and_power(test, nulls, alternative):
    for length, missing in [(32, 0), (45, 0.3), (LENGTH, 0.3)]:
        assert_level(*(test(thinned(y, length, missing)) for y in nulls))
    assert rejected(test(thinned(alternative, missing=0.3))) > 0.5


def test_jarque_bera_below_thirty_points():
    assert_level(*(stats.jarque_bera(thinned(WHITE, n)[..., 0], time_axis=1).pvalue for n in (8, 15, 21)))


def test_bands_with_gaps():
    white, persistent = (
        stats.correlogram(thinned(y, missing=0.3)[..., 0], 4, time_axis=1)
        for y in (WHITE, noise(3000, 1, 0.8))
    )
    assert_allclose((np.abs(white.acf) > white.acf_band)[:, 1:].mean(), 0.05, atol=0.015)
    assert_allclose((np.abs(persistent.pacf) > persistent.pacf_band)[:, 2:].mean(), 0.05, atol=0.015)


@pytest.mark.slow
@pytest.mark.parametrize(("length", "missing"), [(45, 0), (LENGTH, 0.3)])
def test_ten_variables(length, missing):
    fits = jts.VAR(1).fit(thinned(noise(1000, 10), length, missing))
    tests = fits.granger(0), fits.instantaneous_causality([0, 1, 2]), fits.whiteness(), fits.normality()
    assert_level(*(test.pvalue for test in tests))


@pytest.mark.slow
def test_johansen_with_ten_persistent_walks_or_a_long_hole():
    walks = noise(1000, 10, 0.5).cumsum(1)
    holed = noise(1000, 10, seed=1).cumsum(1)
    holed[:, 40:76] = np.nan
    for result in map(stats.johansen, (walks, holed)):
        assert_level(result.trace_pvalue[:, 0], result.max_eigen_pvalue[:, 0])


@pytest.mark.slow
def test_an_exact_fit_with_gaps_in_single_variables():
    fits = jts.VAR(1).fit(oracles.with_gaps(noise(1000, 2, 0.5), 0.3), method="exact")
    tests = fits.granger(0), fits.instantaneous_causality(0), fits.whiteness(), fits.normality()
    assert_level(*(test.pvalue for test in tests))
