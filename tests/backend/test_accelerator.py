"""The accelerator's programs, run on whatever device is there, against the CPU's and against oracles."""

import re
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

import jts
from jts._backend import entries, lanes, platforms
from jts._backend.per_series import per_series
from jts._kernels import elimination, polynomials, shifts
from tests import oracles

pytestmark = [pytest.mark.usefixtures("x64"), pytest.mark.filterwarnings("ignore::jts.FitWarning")]
ON_ACCELERATOR = partial(platforms.select, platforms.ACCELERATOR)


def on_both(function, *args):
    results = []
    for platform, device in (platforms.CPU, "cpu"), (platforms.ACCELERATOR, jax.default_backend()):
        with platforms.select(platform), jax.default_device(device):
            results.append(jax.device_get(jax.jit(function)(*args)))
    return results


def messy_panel(count, length):
    """Varied series: unbroken, ragged, with gaps, and four that cannot be fitted."""
    rng = np.random.default_rng(0)
    terms = rng.uniform(-0.9, 0.9, (count, 2))
    panel = np.vstack([oracles.arma_panel(1, length, i, [a], [m]) for i, (a, m) in enumerate(terms)])
    panel[::3] = oracles.with_gaps(panel[::3])
    panel[::4, :9], panel[::5, -4:] = np.nan, np.nan
    panel[1], panel[2], panel[3, 20], panel[4, :-2] = 7.0, np.nan, np.inf, np.nan
    return panel


def assert_same_fits(on_cpu, on_accelerator):
    assert_array_equal(on_accelerator.status, on_cpu.status)
    assert on_cpu.converged.mean() > 0.5
    assert_allclose(on_accelerator.log_likelihood, on_cpu.log_likelihood, atol=1e-6)


@pytest.mark.slow
def test_restarts_on_a_panel_that_outnumbers_the_lanes():
    model, panel = jts.ARMA(1, 1), np.tile(messy_panel(300, 30), (30, 1)).reshape(2, -1, 30)
    assert lanes.widths(9000, 1) == [8192, 512]
    assert_same_fits(*on_both(jax.vmap(jax.vmap(model.fit)), panel))


@pytest.mark.slow
def test_a_seasonal_regression_and_all_that_follows_its_fit():
    model, panel = jts.ARIMA((1, 0, 0), (0, 1, 1, 4)), messy_panel(12, 40)
    exog = np.random.default_rng(1).normal(size=(45, 1))

    def everything(y):
        fit = model.fit(y, exog[:40])
        return fit, fit.stderr, fit.residuals, fit.update(y[:2], exog[40:42]).forecast(3, exog[42:])

    on_cpu, on_accelerator = on_both(jax.vmap(everything), panel)
    assert_same_fits(on_cpu[0], on_accelerator[0])
    chex.assert_trees_all_close(on_accelerator[1:], on_cpu[1:], rtol=1e-5, atol=1e-8)


@pytest.mark.slow
def test_order_selection():
    model = jts.AutoARIMA(3, max_p=1, max_d=1, max_q=0, max_D=0, max_Q=0)
    panel = messy_panel(24, 45) + 3 * oracles.arma_panel(24, 45, ar=[0, 0, 0.2, 0, 0, 0.6], ma=[])
    on_cpu, on_accelerator = on_both(jax.vmap(model.fit), panel)
    assert_same_fits(on_cpu, on_accelerator)
    assert_array_equal(on_accelerator.params.seasonal_ar != 0, on_cpu.params.seasonal_ar != 0)
    assert (on_cpu.params.seasonal_ar[5:, 1] != 0).any()


@pytest.mark.slow
def test_a_vector_moving_average():
    panel = np.stack([oracles.varma_sample(50, [], [0.5 * np.eye(2)], seed) for seed in range(4)])
    panel[1] = oracles.with_gaps(panel[1])
    assert_same_fits(*on_both(jts.VARMA(0, 1, trend="n").fit, panel))


@pytest.mark.slow
def test_a_pooled_fit_and_the_gradient_through_a_fit():
    model, panel = jts.AR(1, trend="n"), messy_panel(8, 24) - 10
    gradient = jax.grad(lambda y: jnp.nansum(model.fit(y, time_axis=1).params.ar))
    found = on_both(lambda y: (model.fit_pooled(y, time_axis=1).params, gradient(y)), panel)
    chex.assert_trees_all_close(*found, rtol=1e-6, atol=1e-10)


@pytest.mark.slow
def test_a_filter_that_is_parallel_in_time_gives_the_dense_likelihood():
    model, y = jts.ARIMA((1, 1, 1)), oracles.with_gaps(oracles.arma_panel(1, 270)[0].cumsum())
    y[:30], y[100:160] = np.nan, np.nan
    params = model.params(ar=[[0.5], [0.999], [0.3], [0.0]], ma=[[0.4], [-1.0], [3.0], [0.0]])
    assert platforms.ACCELERATOR._replace(lanes=4).stretch_length(len(y), 2) == 24

    def work(params):
        return jax.value_and_grad(model.log_likelihood)(params, y), model.filter(params, y).residuals

    on_cpu, on_accelerator = on_both(jax.vmap(work), params)
    assert_allclose(on_accelerator[0][0], [oracles.arima_log_likelihood(model, x, y) for x in params])
    chex.assert_trees_all_close(on_accelerator, on_cpu, rtol=1e-7, atol=1e-8)


@pytest.mark.slow
def test_a_search_that_is_parallel_in_time_in_float32():
    model, panel = jts.MA(1), messy_panel(8, 300)
    with ON_ACCELERATOR():
        fits = model.fit(panel.astype(np.float32), time_axis=1)
    expected = model.fit(panel, time_axis=1)
    assert_array_equal(fits.status, expected.status)
    assert_allclose(fits.log_likelihood, expected.log_likelihood, atol=0.01)


@pytest.mark.slow
def test_only_the_rounds_of_a_search_wait_for_the_host():
    model = jts.ARIMA((0, 1, 1))

    def work(y):
        fit = model.fit(y)
        gradient = jax.grad(model.log_likelihood, (0, 1))(fit.params, y)
        return (
            fit.forecast(9),
            fit.update(y).residuals,
            fit.stderr,
            gradient,
            jts.stats.adf(y),
            jts.stats.kpss(y),
        )

    with ON_ACCELERATOR():
        text = jax.jit(jax.vmap(work)).lower(np.zeros((50_000, 100))).as_text()
    conditions = re.findall(r"stablehlo\.while.*?cond \{(.*?)\} do", text, re.DOTALL)
    assert len(conditions) > 10
    assert sum("stablehlo.reduce" in x or "call" in x for x in conditions) == len(lanes.widths(50_000, 2))


@pytest.mark.parametrize("options", [{}, {"ignore_na": True}, {"adjust": False}, {"min_periods": 3}], ids=str)
@pytest.mark.slow
def test_exponential_averages_equal_those_of_pandas(options):
    panel = oracles.with_gaps(oracles.arma_panel(4, 1201), 0.3)
    panel[:, :25], panel[:, 50:1150], panel[3] = np.nan, np.nan, 0.1
    alphas = np.array([0.02, 0.6, 1.0, 0.1])
    with ON_ACCELERATOR():
        smoothed = jts.ewma(panel, alpha=alphas, time_axis=1, **options)
    assert_allclose(smoothed, [pd.Series(y).ewm(alpha=a, **options).mean() for y, a in zip(panel, alphas)])
    assert_allclose(smoothed[3, 2:], 0.1, rtol=1e-15)


@pytest.mark.slow
def test_a_level_does_not_drift_in_float32():
    level = np.full(20_000, 1e4, np.float32)
    with ON_ACCELERATOR():
        for adjust in False, True:
            assert_allclose(jts.ewma(level, alpha=1e-5, adjust=adjust), level, rtol=1e-6)


@pytest.mark.slow
def test_smoothers_statistics_and_their_gradients():
    def everything(y):
        return (
            [jts.sma(y, window, min_periods=1) for window in (1, 7, 64, 70)],
            (jts.wma(y, 5), jts.ewm_var(y, span=4), jts.ewm_corr(jnp.stack([y, y**2], 1), com=2)),
            (jts.lfilter(1, [1, -0.5], y), jts.lfilter(1, [1, -0.5, 0.2], y), jts.integrate(y, y[:3], lag=3)),
            (jts.stats.adf(y), jts.stats.kpss(y), jts.stats.pacf(y, 5)),
            jax.grad(lambda y, alpha: jnp.nansum(jts.ewma(y, alpha=alpha) ** 2), (0, 1))(y, 0.3),
        )

    chex.assert_trees_all_close(*on_both(jax.vmap(everything), messy_panel(8, 75)[5:]), rtol=1e-7, atol=1e-9)


def test_the_spectral_radius_without_eigenvalues():
    matrices = np.random.default_rng(0).normal(size=(6, 2, 3, 3))
    matrices[0], matrices[1], matrices[2, 0, 0, 0] = (
        0,
        [np.eye(3, k=1) + 0.9 * np.eye(3), np.zeros((3, 3))],
        np.nan,
    )
    assert_allclose(*on_both(jax.vmap(per_series(polynomials.spectral_radius)), matrices), rtol=1e-12)


def test_small_systems_are_solved_with_pivoting():
    matrices = np.random.default_rng(0).normal(size=(50, 3, 3)) * (1 - np.eye(3))
    assert_allclose(
        jax.vmap(elimination.solve, (0, None))(matrices, np.eye(3)), np.linalg.inv(matrices), atol=1e-9
    )


@pytest.mark.parametrize("length", [3, 16, 21])
def test_a_scan_by_entries_equals_the_plain_one(length):
    xs, weights = np.random.default_rng(0).normal(size=(length, 2, 3)), jnp.arange(3.0)[None] / 4

    def step(carry, x):
        ramp = jnp.concatenate(jnp.split(lax.broadcasted_iota(x.dtype, x.shape, 1), [1])[::-1])
        spread = lax.pad(x[0], 1.0, [(1, -2, 1)]).reshape(2, 2).T
        return (shifts.shift_left(carry[0]) * weights + jnp.where(x > 0, x, ramp), carry[1]), (spread, x[:0])

    carry = jnp.ones((2, 3)), jnp.int32(2)
    chex.assert_trees_all_close(entries.scan_by_entries(step, carry, xs), lax.scan(step, carry, xs))
    assert entries.scan_by_entries(lambda carry, x: (carry, x @ x.T), carry, xs) is None
