"""Redundant regressors are dropped, and leave the model as it would be without them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jts

TIME = np.arange(64)
PRICE, SHOCKS = np.random.default_rng(0).normal(size=64), np.random.default_rng(1).normal(size=(60, 2))
Y = 50 + 3 * PRICE[:60, None] + SHOCKS
ODD = TIME % 2.0
# A constant, a pair of dummies that add up to one, a dummy that fires only later, and a multiple.
EXOG = np.c_[np.full(64, 0.1), ODD, 1 - ODD, PRICE, TIME > 61, 1e6 * PRICE + 7]
DROPPED = np.array([True, False, True, False, True, True])


@pytest.mark.parametrize(
    ("fit", "y"),
    [
        (jts.AR(1).fit, Y[:, 0]),
        (jts.VAR(1).fit, Y),
        (jts.VECM().fit, Y),
        pytest.param(lambda *data: jts.VAR(1).fit(*data, method="exact"), Y, marks=pytest.mark.slow),
        pytest.param(jts.AutoARIMA().fit, Y[:, 0], marks=pytest.mark.slow),
    ],
)
def test_the_fit_is_that_without_them(fit, y):
    kept = EXOG[:, ~DROPPED]
    full, reduced = fit(y, EXOG[:60]), fit(y, kept[:60])
    assert full.converged
    assert_array_equal(full.dropped, DROPPED)
    assert not full.params.exog[..., DROPPED].any()
    assert_allclose([full.aic, full.n_params], [reduced.aic, reduced.n_params], rtol=1e-7)
    assert_allclose(
        full.forecast(4, EXOG[60:]).interval(), reduced.forecast(4, kept[60:]).interval(), rtol=1e-5
    )


def test_differencing_removes_a_season_with_its_rounding_errors():
    angles = 2 * np.pi * (738_000 + TIME[:60]) / 12
    exog = pd.DataFrame({"sine": np.sin(angles), "price": PRICE[:60], "time": TIME[:60] / 10})
    fit = jts.ARIMA((0, 0, 0), (0, 1, 0, 12), "t").fit(pd.Series(Y[:, 0]), exog)
    assert fit.dropped.to_dict() == {"sine": True, "price": False, "time": True}
    assert_allclose(fit.params.exog, [0, 3, 0], atol=0.4)
    assert "sine" in fit.summary().split("Dropped")[1]


def test_a_constant_is_the_mean_of_a_model_that_has_none():
    fit = jts.AR(0, "n").fit(Y[:, 0], np.ones(60))
    assert_allclose(fit.forecast(1, [1.0]).mean, Y[:, 0].mean())


def test_one_series_whose_regressors_are_mostly_missing_gets_a_status():
    exog = np.tile(EXOG[:60], (8, 1, 1))
    exog[2, ::3, 3] = np.nan
    with pytest.warns(jts.FitWarning, match="1 of 8"):
        fits = jts.AR(1).fit(np.tile(Y[:, 0], (8, 1)), exog, time_axis=1)
    assert fits.status[2] == jts.Status.TOO_SHORT
