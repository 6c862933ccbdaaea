"""What the engine gives to a model that a user has written, against plain loops and closed forms."""

import io
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import jts
from tests import oracles
from tests.own_models import Counts, Regression, RobustLevel, VectorizedRegression

RNG = np.random.default_rng(0)
LEVELS = oracles.with_gaps(RNG.normal(0, 0.5, 90).cumsum() + RNG.standard_t(3, 90))
X = RNG.normal(size=(33, 2)) * [1e3, 1e-3] + [5e3, 0]
Y = 1e6 + X[:30] @ [2e-3, 3e3] + RNG.normal(size=30)


def log_densities(y, gain, scale, df):
    level, found = np.nanmean(y[np.argmax(~np.isnan(y)) :][:5]), []
    for value in y:
        error = np.nan_to_num(value - level)
        found.append(value - level)
        level += gain * error * (df + 1) / (df + (error / scale) ** 2)
    return stats.t.logpdf(found, df, scale=scale)


def test_the_fit_is_the_maximum_of_a_plain_loop():
    def loss(x):
        return -np.nansum(log_densities(LEVELS, *x))

    fit = RobustLevel().fit(LEVELS)
    best = optimize.minimize(loss, [0.3, 1, 5], bounds=[(0, 1), (0.1, 9), (2, 99)], tol=1e-12)
    assert fit.status == jts.Status.OK
    assert_allclose(fit.log_likelihood, -best.fun, atol=1e-7)
    assert_allclose(fit.pointwise_log_likelihood, log_densities(LEVELS, *jax.tree.leaves(fit.params)))
    assert_allclose(fit.params_cov, np.linalg.inv(sm.tools.numdiff.approx_hess3(best.x, loss)), rtol=1e-2)
    assert "gain" in fit.summary()


def test_fixed_parameters_starts_and_other_optimisers():
    model = RobustLevel()
    fit = model.fit(LEVELS, fixed={"df": 4})
    best = optimize.minimize(lambda x: -np.nansum(log_densities(LEVELS, *x, 4)), [0.3, 1], tol=1e-9)
    assert (fit.params.df, fit.n_params) == (4, 2)
    assert_allclose([fit.params.gain, fit.params.scale], best.x, rtol=1e-4)
    start = model.params(gain=0.9, scale=3, df=9)
    for optimizer in optax.adam(0.05), optax.lbfgs():
        other = model.fit(LEVELS, fixed={"df": 4}, optimizer=optimizer, start=start)
        assert_allclose(other.log_likelihood, fit.log_likelihood, atol=1e-5)


@pytest.mark.parametrize("model", [Regression(0.1), VectorizedRegression(10.0)], ids=str)
def test_a_regression_is_least_squares_in_any_units(model):
    fit, expected = model.fit(Y, X[:30]), sm.OLS(Y, sm.add_constant(X[:30])).fit()
    assert_allclose(fit.log_likelihood, expected.llf, atol=1e-7)
    assert_allclose(fit.params_cov[:3, :3], expected.cov_params() * 27 / 30, rtol=1e-3)
    assert_allclose(fit.pvalues.exog, expected.pvalues[1:], rtol=1e-2)
    forecast, exact = fit.forecast(3, X[30:]), expected.get_prediction(sm.add_constant(X[30:]))
    assert_allclose(forecast.mean - 1e6, exact.predicted_mean - 1e6, rtol=1e-4)
    width = np.diff(exact.conf_int(obs=True))[:, 0]
    assert_allclose(np.diff(forecast.interval(), axis=0)[0], width, rtol=0.1)


def test_a_redundant_regressor_is_dropped():
    fit = Regression(0.1).fit(Y, X[:30, :1] * [1, 2])
    assert fit.dropped.tolist() == [False, True]
    assert_allclose(fit.params.exog, [np.polyfit(X[:30, 0], Y, 1)[0], 0], rtol=1e-4)


@pytest.mark.parametrize("df", [2.5, 39.0, 41.0, 1e7])
def test_students_t_equals_scipys(df):
    distribution, exact = jts.StudentT(jnp.float32(df), 1.0, 2.0), stats.t(df, 1, 2)
    assert_allclose(distribution.log_prob(jnp.array([-4.0, 1.5])), exact.logpdf([-4, 1.5]), rtol=1e-5)
    draws = jax.vmap(distribution.sample)(jax.random.split(jax.random.key(0), 5000))
    assert stats.kstest(draws, exact.cdf).pvalue > 0.01


def test_intervals_cover_and_match_the_paths():
    model = RobustLevel()
    panel = model.simulate(jax.random.key(1), model.params(gain=0.3, scale=2, df=5), 96, shape=1500)
    fits = model.fit(panel[:, :90], time_axis=1)
    lower, upper = fits.forecast(6).interval()
    assert_allclose(((lower < panel[:, 90:]) & (panel[:, 90:] < upper)).mean(), 0.95, atol=0.012)
    paths = fits[0].simulate(jax.random.key(2), 6, paths=20_000)
    assert_allclose(((lower[0] < paths) & (paths < upper[0])).mean(0), 0.95, atol=0.012)


def test_counts_with_another_librarys_distribution():
    y = pd.Series(RNG.poisson(3, 60), pd.period_range("2020", periods=60, freq="M"))
    fit = Counts().fit(y)
    rates = fit.params.mean + fit.params.memory * (y.shift().fillna(fit.params.mean) - fit.params.mean)
    assert_allclose(fit.pointwise_log_likelihood, stats.poisson.logpmf(y, rates))
    forecast = fit.forecast(1, parameter_uncertainty=False)
    assert forecast.to_frame().index[0] == pd.Period("2025-01")
    below, up_to = stats.poisson.cdf(
        forecast.quantile(0.9).iloc[0].round() + np.array([-1, 0]), forecast.mean
    )
    noise = 3 * (0.9 * 0.1 / Counts.forecast_paths) ** 0.5
    assert below - noise < 0.9 < up_to + noise


def test_a_file_needs_the_class_of_its_model(tmp_path):
    jts.save(tmp_path / "fit", fit := RobustLevel().fit(LEVELS))
    code = f"""
import jts, pytest
with pytest.raises(ValueError, match="named 'tests.robust_level'"):
    jts.load({str(tmp_path / "fit")!r})
import tests.own_models
print(jts.load({str(tmp_path / "fit")!r}).params.gain)
"""
    assert float(subprocess.check_output([sys.executable, "-c", code])) == fit.params.gain
    with pytest.raises(TypeError, match="Save a whole fit"):
        jts.save(io.BytesIO(), fit.params)


def test_an_authors_mistakes_are_named():
    class Growing(RobustLevel):
        def step(self, params, level, y, exog):
            return jts.Normal(level, params.scale), (level, y)

    class Vector(RobustLevel):
        def starting_params(self, y, exog):
            return self.params_type(jnp.ones(2), 1.0, 5.0)

    with pytest.raises(TypeError, match="shapes of the first"):
        Growing().fit(LEVELS)
    with pytest.raises(ValueError, match="Name each axis"):
        Vector().fit(LEVELS)
    with pytest.raises(ValueError, match="takes no `exog`"):
        RobustLevel().fit(Y, X[:30])


def test_a_backtest_needs_only_the_protocols():
    class Last:
        status = jts.Status.OK

        def fit(self, y, exog=None, *, time_axis=None):
            self.value = y[-1]
            return self

        def forecast(self, steps, exog=None):
            return jts.Forecast(np.full(steps, self.value), np.ones(steps))

    result = jts.backtest(Last(), np.arange(9.0), horizon=3, windows=2)
    assert_allclose([result.mae, result.coverage(0.95)], [2, 1 / 3])
