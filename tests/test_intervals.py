"""Forecasts as distributions that allow for the error in the estimates."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import linalg, stats
from scipy.signal import lfilter

import jts


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def coverage(forecast, actual):
    lower, upper = forecast.interval(0.95)
    return ((lower <= actual) & (actual <= upper)).mean(axis=0)


def least_squares_interval(y, design, future):
    return sm.OLS(y, design, missing="drop").fit().get_prediction(future).conf_int(obs=True).T


@pytest.mark.parametrize("probability", [1e-4, 0.025, 0.4, 0.5, 0.9, 0.995])
def test_quantiles_are_students(probability):
    df = np.array([1, 2, 3, 4.5, 30, 1e5, np.inf])
    forecast = jts.Forecast(np.full(7, 10.0), 2 * stats.t(np.maximum(df, 3)).std(), df=df)
    expected = stats.t.ppf(probability, df, 10, 2)
    assert_allclose(forecast.quantile(probability), expected, rtol=1e-6)
    assert_allclose(jax.jit(jts.Forecast.quantile)(forecast, probability), expected, rtol=2e-4)


def test_a_forecast_made_by_hand_is_normal_and_differentiable():
    slope = jax.grad(lambda level: jts.Forecast(jnp.zeros(1), jnp.ones(1)).interval(level)[1][0])(0.95)
    assert_allclose(slope, 0.5 / stats.norm.pdf(stats.norm.ppf(0.975)), rtol=1e-4)


def test_a_regression_has_its_textbook_intervals_and_tests():
    x, y = 1e3 + noise(15, 2), noise(12, seed=1)
    y[4] = np.nan
    design, fit = np.c_[x, np.ones(15), np.arange(1, 16)], jts.AR(0, "ct").fit(y, x[:12])
    assert_allclose(
        fit.forecast(3, x[12:]).interval(), least_squares_interval(y, design[:12], design[12:]), 1e-7
    )
    expected = sm.OLS(y, design[:12], missing="drop").fit().pvalues
    assert_allclose([*fit.pvalues.exog, fit.pvalues.mean, fit.pvalues.drift], expected, rtol=1e-6)


def test_a_drift_and_a_regressor_stay_exact_through_gaps_and_updates():
    x, y = noise(20, 1), noise(17, seed=1).cumsum()
    y[[5, 16]] = np.nan
    fit = jts.ARIMA((0, 1, 0), trend="t").fit(y[:14], x[:14])
    forecast = fit.update(y[14:], x[14:17]).forecast(3, x[17:])

    design, seen = np.c_[x, np.arange(20)], np.flatnonzero(np.isfinite(y[:14]))
    steps = np.diff(seen)
    gls = sm.WLS(np.diff(y[seen]), np.diff(design[seen], axis=0), 1 / steps).fit()
    ahead = gls.get_prediction(design[17:] - design[15], weights=1 / np.arange(2, 5))
    assert_allclose(forecast.interval(), y[15] + ahead.conf_int(obs=True).T, atol=1e-5)


def test_a_var_has_least_squares_intervals_and_then_the_delta_methods():
    y = noise(30, 2).cumsum(0)
    fit, design = jts.VAR(1).fit(y), np.c_[np.ones(30), y]
    forecast = fit.forecast(2)
    assert_allclose(
        np.array(forecast.interval())[:, :1, 0], least_squares_interval(y[1:, 0], design[:-1], design[-1:])
    )

    def second_step(table):
        return np.append(1, design[-1] @ table) @ table

    table = np.vstack([fit.params.intercept, fit.params.ar[0].T])
    slopes = np.stack([second_step(table + 1e-7j * unit.reshape(3, 2)).imag / 1e-7 for unit in np.eye(6)])
    errors = np.kron(linalg.inv(design[:-1].T @ design[:-1]), fit.residual_cov)
    expected = fit.forecast(2, parameter_uncertainty=False).cov[1] + slopes.T @ errors @ slopes
    ratios = np.sqrt(forecast.df[1] / (forecast.df[1] - 2))
    assert_allclose(forecast.cov[1], expected * np.outer(ratios, ratios))


def test_given_parameters_have_no_uncertainty():
    fit = jts.AR(1).filter(jts.AR(1).params(ar=[0.5], sigma2=4.0), noise(20))
    assert_allclose(fit.forecast(2).std, 2 * np.sqrt([1, 1.25]))
    assert np.isinf(fit.forecast(2).df).all()


@pytest.mark.parametrize(
    ("model", "ar", "ma"), [(jts.AR(1), [1, -0.5], [1]), (jts.ARIMA((0, 1, 1)), [1, -1], [1, -0.3])]
)
def test_short_series_are_covered(model, ar, ma):
    y = lfilter(ma, ar, noise(3000, 70, seed=2))[:, -32:]
    fits = model.fit(y[:, :24], time_axis=1)
    assert_allclose(coverage(fits.forecast(8), y[:, 24:]), 0.95, atol=0.017)
    assert coverage(fits.forecast(8, parameter_uncertainty=False), y[:, 24:]).mean() < 0.93


@pytest.mark.parametrize(
    ("model", "y"), [(jts.AR(1), noise(14).cumsum()), (jts.VAR(1), noise(14, 2).cumsum(0))]
)
def test_paths_have_the_forecasts_quantiles(model, y):
    fit = model.fit(y)
    paths, forecast = fit.simulate(jax.random.key(0), 4, paths=40_000), fit.forecast(4)
    for probability in 0.025, 0.3, 0.9:
        shares = (paths < forecast.quantile(probability)).mean(0)
        assert_allclose(shares, probability, atol=0.04 * probability**0.5)


def test_tables_and_backtests_use_the_same_intervals():
    y = pd.DataFrame(noise(12, 50), pd.period_range("2020", periods=12, freq="M"))
    forecast = jts.AR(1).fit(y[:8]).forecast(4)
    frame = forecast.to_frame([0.8, 0.975])
    assert list(frame) == ["mean", "std", "lower_80", "upper_80", "lower_97.5", "upper_97.5"]
    assert list(forecast.to_frame()) == ["mean", "std", "lower", "upper"]
    assert_allclose(frame["upper_80"], forecast.quantile(0.9).unstack())
    assert_allclose(jts.backtest(jts.AR(1), y, horizon=4).coverage(), coverage(forecast, y[8:]))
    plug_in = jts.backtest(jts.AR(1), y.to_numpy(), horizon=4, parameter_uncertainty=False, time_axis=0)
    assert_allclose(plug_in.std[:, 0].T, jts.AR(1).fit(y[:8]).forecast(4, parameter_uncertainty=False).std)


@pytest.mark.slow
@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize(("model", "shape"), [(jts.ARMA(1, 1), (30,)), (jts.VECM(), (30, 2))])
def test_bounds_are_differentiable_through_the_fit(model, shape):
    y, direction = lfilter([1, 0.4], [1, -0.6], noise(*shape), axis=0), noise(*shape, seed=1)
    bound = jax.jit(lambda y: model.fit(y).forecast(3).quantile(0.9).sum())
    expected = (bound(y + 1e-3 * direction) - bound(y - 1e-3 * direction)) / 2e-3
    assert_allclose((jax.jit(jax.grad(bound))(y) * direction).sum(), expected, rtol=1e-2)


def test_a_fresh_fit_is_a_scan_carry():
    y, fit = jnp.asarray(noise(40, 2)), jts.VAR(1).fit(jnp.asarray(noise(30, 2, seed=1)))

    def step(fit, row):
        fit = fit.update(row)
        return fit, fit.residuals[0]

    last, residuals = jax.lax.scan(step, fit, y)
    assert_allclose(residuals, fit.update(y).residuals, atol=1e-5)
    assert_allclose(last.residuals, residuals[-1:])
    traced = jax.jit(lambda fit: fit.residuals)
    assert_allclose(traced(fit), fit.residuals, atol=1e-5)
    assert_allclose(traced(last), np.vstack([np.full((29, 2), np.nan), residuals[-1]]))
