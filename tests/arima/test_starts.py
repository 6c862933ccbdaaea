"""Likelihoods with several maxima."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from statsmodels.tsa.statespace.tests.results import results_sarimax

import jts
from jts._backend.per_series import per_series
from jts.models.arima.starts import choose_starts

PRICES = np.array(results_sarimax.wpi1_data)
STATA = pd.read_csv(Path(results_sarimax.__file__).with_name("results_sarimax_coverage.csv"), index_col=0).llf


def test_a_moving_average_of_trending_data_reaches_statas_maximum():
    assert (
        jts.MA(3).fit(PRICES).log_likelihood > STATA["arima wpi c, arima(0,0,3) noconstant vce(oim)"] - 1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "trend", "command"),
    [((0, 0, 3), "c", "wpi c, sarima(0,0,3,4)"), ((3, 0, 2), "n", "wpi x, sarima(3,0,2,4)")],
)
def test_a_seasonal_factor_reaches_statas_maximum(order, trend, command):
    exog = (PRICES % 1)[:, None] ** 2 if trend == "n" else None
    fit = jts.ARIMA((0, 0, 0), (*order, 4), trend).fit(PRICES, exog)
    assert fit.log_likelihood > STATA[f"arima {command} noconstant vce(oim)"] - 1e-3


def test_further_starts_go_to_persistent_data_and_mirror_with_it():
    choose = jax.jit(lambda y: per_series(choose_starts)(jts.MA(3)._spec, y - y.mean()))
    suited = signal.lfilter([1, 1, 1, 1], 1, np.random.default_rng(0).normal(size=1000))
    rising, zigzag = (choose((PRICES - PRICES.mean()) * sign ** np.arange(len(PRICES))) for sign in (1, -1))
    assert choose(suited).n_runs == 1
    assert rising.n_runs == zigzag.n_runs == len(rising.angles)
    assert_allclose(zigzag.angles, np.array([-1, 1, -1]) * np.asarray(rising.angles))
