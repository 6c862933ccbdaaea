"""The decomposition and Fourier terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.seasonal import MSTL

import jts

TIME = np.arange(480)
TREND, SHORT, LONG = 20 + 0.02 * TIME, 3 * np.sin(TIME * np.pi / 3), 2 * np.cos(TIME * np.pi / 21)
Y = TREND + SHORT + LONG + np.random.default_rng(0).normal(0, 0.3, 480)


def distance(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


def test_two_seasons_are_recovered_about_as_well_as_by_mstl():
    found, theirs = (
        jts.stats.decompose(Y, (6, 42)),
        MSTL(Y, periods=(6, 42), stl_kwargs={"robust": True}).fit(),
    )
    assert_allclose(found.trend + found.seasonal + found.remainder, Y)
    assert distance(found.seasons.T, [SHORT, LONG]) < 1.25 * distance(theirs.seasonal.T, [SHORT, LONG])
    assert distance(found.trend, TREND) < 0.1


def test_outliers_stay_in_the_remainder_and_gaps_are_filled():
    spoilt = Y + 100 * np.isin(TIME, [50, 200, 478])
    spoilt[300:310] = np.nan
    found = jts.stats.decompose(spoilt, (6, 42))
    assert np.abs(found.trend + found.seasonal - (TREND + SHORT + LONG)).max() < 1
    assert_allclose(found.remainder[[50, 200, 478]], 100, atol=1.5)


def test_padding_changes_nothing_and_pandas_keeps_its_dates():
    frame = pd.DataFrame(
        {"short": np.where(TIME < 17, np.nan, Y), "long": Y}, pd.date_range("2020", periods=480)
    )
    found = jts.stats.decompose(frame, (6, 42))
    assert_allclose(found.trend["short"].dropna(), jts.stats.decompose(Y[17:], (6, 42)).trend)
    assert found.trend.index.equals(frame.index)
    assert len(jts.plot.components(found["long"])) == 3


def test_fourier_terms_continue_and_have_full_rank():
    whole = jts.fourier(range(400), (24, 168), (12, 8))
    assert_allclose(jts.fourier(range(350, 400), (24, 168), (12, 8)), whole[350:])
    assert np.linalg.matrix_rank(whole) == whole.shape[1] == 23 + 14


def test_fourier_terms_of_dates_follow_the_local_clock():
    hours = pd.date_range("2024-03-30", periods=72, freq="h", tz="Europe/Berlin")
    assert_allclose(jts.fourier(hours, "1D", 1)["cos_1D_1"], np.cos(hours.hour * np.pi / 12), atol=1e-12)
    with pytest.raises(TypeError, match="duration"):
        jts.fourier(hours, 24, 1)
