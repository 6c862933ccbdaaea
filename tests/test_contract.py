"""The rules that hold for every model. A new one joins with a line in `MODELS`."""

import io
import os
import pickle
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jts
from jts._backend import platforms
from tests import oracles
from tests.own_models import RobustLevel

MODELS = {
    "arima": jts.ARIMA((1, 1, 0), trend="t"),
    "auto_arima": jts.AutoARIMA(max_p=1, max_q=1),
    "var": jts.VAR(1),
    "varma": jts.VARMA(0, 1),
    "vecm": jts.VECM(),
    "ets": jts.ETS(),
    "theta": jts.Theta(),
    "own": RobustLevel(),
}
SLOW = ("auto_arima", "theta", "varma")
LENGTH = 56  # Eight points more or fewer are padded to the same compiled length.

pytestmark = pytest.mark.filterwarnings("ignore::jts.FitWarning")


@pytest.fixture(params=[pytest.param(x, marks=[pytest.mark.slow] * (x in SLOW)) for x in MODELS])
def model(request):
    return MODELS[request.param]


def panel_for(model):
    """Four series or systems, with gaps."""
    systems = np.stack([oracles.varma_sample(LENGTH, [0.6 * np.eye(2)], seed=seed) for seed in range(4)]) + 3
    systems[:, [20, 31]] = np.nan
    return systems if getattr(model, "multivariate", False) else systems[..., 0]


def outcome(model, panel):
    fit = model.fit(panel, time_axis=1)
    forecast = fit.forecast(3)
    return fit.log_likelihood, forecast.mean, forecast.quantile(0.9)


def test_it_follows_the_protocols(model):
    fit = model.fit(panel_for(model), time_axis=1)
    assert isinstance(model, jts.Forecaster)
    assert isinstance(fit, jts.Fitted)
    assert fit.converged.all()
    assert fit.simulate(jax.random.key(0), 3).shape == fit.forecast(3).mean.shape
    assert_allclose(np.nansum(fit.pointwise_log_likelihood, 1), fit.log_likelihood)


def test_padding_changes_nothing(model):
    panel = panel_for(model)
    padded = np.concatenate([np.nan * panel[:, :5], panel], 1)
    chex.assert_trees_all_close(outcome(model, padded), outcome(model, panel), rtol=1e-7)


def test_units_do_not_matter(model):
    panel = panel_for(model)
    for found, expected in zip(outcome(model, 1e6 * panel - 1e7)[1:], outcome(model, panel)[1:]):
        assert_allclose((found + 1e7) / 1e6, expected, rtol=1e-4)


def test_bad_series_leave_their_neighbours_alone(model):
    panel, spoilt = panel_for(model), panel_for(model)
    spoilt[1], spoilt[2, 9], spoilt[3, 1:] = 7.0, np.inf, np.nan
    statuses = [jts.Status.DEGENERATE, jts.Status.NON_FINITE, jts.Status.TOO_SHORT]
    assert model.fit(spoilt, time_axis=1).status[1:].tolist() == statuses
    for found, expected in zip(outcome(model, spoilt), outcome(model, panel)):
        assert_allclose(found[0], expected[0], rtol=1e-12)
        assert np.isnan(found[2:]).all()


def test_updates_and_backtests_agree(model):
    panel = panel_for(model)
    fit = model.fit(panel[:, :-6], time_axis=1)
    at_once = fit.update(panel[:, -6:-3], time_axis=1)
    in_parts = fit.update(panel[:, -6:-4], time_axis=1).update(panel[:, -4])
    assert_allclose(in_parts.log_likelihood, at_once.log_likelihood)
    result = jts.backtest(model, panel, horizon=3, windows=2, refit=False, time_axis=1)
    assert_allclose(result.forecast[:, 1], in_parts.forecast(3).mean)


def test_it_pickles_and_saves_with_its_labels(model):
    y = panel_for(model)[0]
    y = (pd.Series if y.ndim == 1 else pd.DataFrame)(y, pd.period_range("2020", periods=LENGTH, freq="M"))
    assert pickle.loads(pickle.dumps(model)) in {model}
    jts.save(file := io.BytesIO(), fit := model.fit(y))
    for copy in pickle.loads(pickle.dumps(fit)), jts.load(io.BytesIO(file.getvalue())):
        chex.assert_trees_all_equal(copy, fit)
        pd.testing.assert_frame_equal(copy.forecast(3).to_frame(), fit.forecast(3).to_frame())


def test_float32_stays_float32_and_a_fit_is_a_scan_carry(model):
    def work(y):
        fit, _ = jax.lax.scan(lambda fit, point: (fit.update(point), None), model.fit(y), y[:2])
        return fit, fit.forecast(2).interval(), fit.params_cov, fit.pvalues

    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        results = jax.eval_shape(jax.vmap(work), jnp.asarray(panel_for(model), jnp.float32))
    assert {x.dtype for x in jax.tree.leaves(results) if x.dtype.kind == "f"} == {np.dtype(np.float32)}


@pytest.mark.slow
@pytest.mark.usefixtures("x64")
def test_gradients_under_jit_equal_finite_differences(model):
    panel = panel_for(model)
    panel[3, 9], direction = np.inf, 1e-4 * np.random.default_rng(0).normal(size=panel.shape)
    gradient = jax.jit(jax.vmap(jax.grad(lambda y: model.fit(y).forecast(3).mean.sum())))(panel)
    changes = (outcome(model, panel + direction)[1] - outcome(model, panel - direction)[1]) / 2
    expected = np.nan_to_num(changes).reshape(4, -1).sum(1)
    assert_allclose((gradient * direction).reshape(4, -1).sum(1), expected, rtol=0.02, atol=1e-7)


@pytest.mark.slow
def test_the_accelerators_programs_agree(model):
    with platforms.select(platforms.ACCELERATOR), jax.default_device(jax.default_backend()):
        found = outcome(model, panel_for(model))
    chex.assert_trees_all_close(found, outcome(model, panel_for(model)), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_sharded_panel_stays_sharded(name):
    code = f"""
import chex, jax
from tests.test_contract import MODELS, outcome, panel_for
model, sharding = MODELS[{name!r}], jax.NamedSharding(jax.make_mesh((2,), ("series",)), jax.P("series"))
found = outcome(model, jax.device_put(panel_for(model), sharding))
assert all(x.sharding.spec[0] == "series" for x in found)
chex.assert_trees_all_close(jax.device_get(found), outcome(model, panel_for(model)), rtol=1e-5)
"""
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "JAX_ENABLE_X64": "1"}
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)
