import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats

import jts
from jts import metrics

ACTUAL, FORECAST, HISTORY = np.array([5, np.nan, 0, 9]), np.array([4, 4, 0, 6.0]), np.array([1, 2, 4, 3, 8])


def test_scores_equal_their_definitions_and_skip_gaps():
    assert_allclose(metrics.mase(ACTUAL, FORECAST, HISTORY, 2), (4 / 3) / (8 / 3))
    assert_allclose(metrics.rmsse(ACTUAL, FORECAST, HISTORY), np.sqrt((10 / 3) / (31 / 4)))
    assert_allclose(metrics.smape(ACTUAL, FORECAST), (200 / 9 + 600 / 15) / 3)
    assert_allclose(metrics.pinball(ACTUAL, FORECAST + 2, 0.9), (0.1 + 0.2 + 0.9) / 3)
    assert_allclose(metrics.interval_score(ACTUAL, FORECAST - 1, FORECAST + 1, 0.8), 2 + 10 * 2 / 3)


def test_crps_of_a_normal_forecast_is_its_closed_form():
    z = np.random.default_rng(0).normal(size=(3, 500))
    exact = 2 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert_allclose(metrics.crps(2 * z, jts.Forecast(0 * z, 0 * z + 2)), exact.mean(1), rtol=0.005)


def test_gradients_are_finite_at_gaps_and_at_exact_forecasts():
    def total(forecast):
        return (
            metrics.rmsse(ACTUAL, forecast, HISTORY)
            + metrics.smape(ACTUAL, forecast)
            + metrics.pinball(ACTUAL, forecast, 0.5)
        )

    gradients = jax.jit(jax.vmap(jax.grad(total)))(jnp.stack([FORECAST, np.nan_to_num(ACTUAL)]))
    assert np.isfinite(gradients).all()
    assert (np.sign(gradients[0, [0, 1, 3]]) == np.array([-1, 0, -1])).all()


def test_series_are_matched_by_their_index():
    actual, forecast = pd.Series(ACTUAL), pd.Series(FORECAST)
    assert_allclose(metrics.mase(actual, forecast[::-1], pd.Series(HISTORY)[::-1], 2), 0.5)
