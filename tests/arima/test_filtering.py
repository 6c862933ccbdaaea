import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import jts
from tests import oracles
from tests.oracles import Y

MODEL = jts.ARIMA((1, 0, 1), (0, 1, 1, 4), trend="t")
PARAMS = MODEL.params(ar=0.6, ma=0.3, seasonal_ma=-0.7, drift=0.2, exog=[1.5], sigma2=2)
EXOG = np.random.default_rng(0).normal(size=(46, 1))
SERIES = oracles.with_gaps(oracles.arma_panel(1, 40)[0], 0.2, seed=3)


def dense_forecast():
    y = np.r_[SERIES, np.full(6, np.nan)]
    return oracles.conditional(y, *oracles.arima_moments(MODEL, PARAMS, y, EXOG), np.arange(40, 46))


def test_forecasts_and_fitted_values_are_the_dense_conditional_moments():
    fit = MODEL.filter(PARAMS, SERIES, EXOG[:40])
    forecast, (mean, cov) = fit.forecast(6, EXOG[40:]), dense_forecast()
    assert_allclose(forecast.mean, mean)
    assert_allclose(forecast.std**2, np.diag(cov))
    mean, cov, known = oracles.arima_moments(MODEL, PARAMS, SERIES, EXOG[:40])
    expected = [oracles.conditional(SERIES, mean, cov, known[known < t], [t])[0][0] for t in range(20, 40)]
    assert_allclose(fit.fitted[20:], expected)


def test_simulated_paths_have_the_dense_moments():
    paths = MODEL.filter(PARAMS, SERIES, EXOG[:40]).simulate(jax.random.key(0), 6, EXOG[40:], paths=100_000)
    mean, cov = dense_forecast()
    assert_allclose(paths.mean(0), mean, atol=0.03)
    assert_allclose(np.cov(paths.T), cov, atol=0.1)


def test_simulation_is_stationary_from_the_first_point():
    model = jts.ARMA(2, 1)
    params = model.params(ar=[1.2, -0.3], ma=0.4, mean=[5, 5], sigma2=0.5)
    draws = model.simulate(jax.random.key(0), params, 4, shape=50_000)
    gamma = oracles.varma_autocovariances([[[1.2]], [[-0.3]]], [[[0.4]]], np.eye(1) / 2, 3)
    assert_allclose(np.cov(draws[0].T), linalg.toeplitz(gamma.ravel()), rtol=0.02)
    assert_allclose(draws.mean(1), 5, atol=0.05)
    assert abs(np.corrcoef(draws[:, :, 0])[0, 1]) < 0.02


@pytest.mark.parametrize("cut", [6, 30])
def test_updates_equal_filtering_the_whole(cut):
    whole = MODEL.filter(PARAMS, SERIES, EXOG[:40])
    fit = MODEL.filter(PARAMS, SERIES[:cut], EXOG[:cut]).update(SERIES[cut:39], EXOG[cut:39])
    assert_allclose(fit.residuals, whole.residuals[cut:39])
    fit = fit.update(SERIES[39], EXOG[39:40])
    assert fit.nobs == whole.nobs
    assert_allclose(fit.log_likelihood, whole.log_likelihood)
    chex.assert_trees_all_close(fit.forecast(6, EXOG[40:]), whole.forecast(6, EXOG[40:]))


def test_a_batch_updates_by_column_by_list_and_inside_scan():
    model, panel = jts.AR(1), oracles.arma_panel(3, 30)
    params = model.params(ar=0.5, mean=10)
    fits, expected = model.filter(params, panel[:, :26], time_axis=1), 10 + (panel[:, -1] - 10) / 2
    assert_allclose(fits.update(panel[:, 26:]).forecast(1).mean[:, 0], expected)
    ragged = fits.update([panel[0, 26:], panel[1, 26:28], panel[2, 26:27]])
    assert list(ragged.nobs) == [30, 28, 27]
    assert_allclose(ragged.forecast(1).mean[1, 0], 10 + (panel[1, 27] - 10) / 2)
    first = jax.jit(lambda fit, y: fit.update(y))(fits, panel[:, 26])
    last, _ = jax.lax.scan(lambda fit, y: (fit.update(y), None), first, jnp.asarray(panel[:, 27:].T))
    assert_allclose(last.forecast(1).mean[:, 0], expected, rtol=1e-6)
    with pytest.raises(ValueError, match="time_axis"):
        fits.update(panel[:, 27:])


def test_a_season_that_was_never_seen_has_no_forecast():
    model = jts.ARIMA((0, 0, 0), (0, 1, 0, 3))
    y = np.where(np.arange(12) % 3 == 1, np.nan, Y)
    assert_allclose(model.filter(model.params(), y).forecast(3).mean, [10, np.nan, 14])


@pytest.mark.parametrize(
    ("order", "ma", "means", "variances"),
    [
        ((0, 2, 0), None, [16, 18, 20, 22, 24], [1, 5, 14, 30, 55]),
        ((0, 1, 0), None, [14] * 5, [1, 2, 3, 4, 5]),
        ((0, 1, 1), 0.5, None, [1, 3.25, 5.5, 7.75, 10]),
    ],
)
def test_forecasts_after_differencing(order, ma, means, variances):
    model = jts.ARIMA(order)
    forecast = model.filter(model.params(ma=ma), Y).forecast(5)
    assert_allclose(forecast.std**2, variances, rtol=1e-6)
    if means:
        assert_allclose(forecast.mean, means)


def test_conventions():
    walk, model = jts.ARIMA((0, 1, 0)), jts.AR(1)
    assert_allclose(walk.fit(Y + 1000).residuals[:3], [np.nan, 2, -1])
    forecast = model.filter(model.params(ar=0.5, mean=10), Y).forecast(1)
    assert_allclose(forecast.mean, 12)
    assert_allclose(forecast.interval(0.95), [[12 - 1.959964], [12 + 1.959964]])
    with pytest.raises(ValueError, match="`level`"):
        forecast.interval(95)


def test_a_huge_state_variance_keeps_its_digits_in_float32():
    model = jts.ARMA(1, 1, trend="n")
    params, y = model.params(ar=np.float32(1 - 2**-22), ma=0.5), Y[:2]
    single, double = (
        model.filter(params, y.astype(dtype)).forecast(1).std for dtype in (np.float32, np.float64)
    )
    assert single.dtype == np.float32
    assert_allclose(single, double, rtol=1e-5)
