"""Which device gets the work, and how much of it at once."""

import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import jts
from jts._backend import placement, platforms, threads
from tests import oracles

PANEL = np.random.default_rng(0).normal(size=(301, 40)).astype(np.float32)


@pytest.fixture
def gpu(monkeypatch):
    """Makes JAX name a GPU as its default device, though one that nothing can run on."""
    card, cpus = SimpleNamespace(platform="gpu"), jax.local_devices(backend="cpu")
    monkeypatch.setattr(jax, "local_devices", lambda backend=None: cpus if backend == "cpu" else [card])
    monkeypatch.setattr(threads, "cores", lambda: 2)
    return card


def test_host_data_stays_on_the_cpu_unless_the_job_is_long(gpu, monkeypatch):
    assert jts.ARIMA((0, 1, 0)).fit(PANEL, time_axis=1).forecast(2).mean.shape == (301, 2)
    assert placement.device_for_host_data(100).platform == "cpu"
    assert placement.device_for_host_data(1000) is gpu
    with jax.default_device("cpu"):
        assert placement.device_for_host_data(1000).platform == "cpu"
    monkeypatch.setattr(threads, "cores", lambda: 64)
    assert placement.device_for_host_data(1e6).platform == "cpu"


def test_committed_arrays_stay_on_their_device():
    code = """
import jax, numpy as np, jts
jax.config.update("jax_num_cpu_devices", 2)
from jts._backend import platforms
other = jax.devices()[1]
y = jax.device_put(np.arange(12.0).reshape(2, 6), other)
for platform in platforms.CPU, platforms.ACCELERATOR:
    with platforms.select(platform):
        smoothed = jts.ewma(y, alpha=jax.numpy.array(0.5), time_axis=1)
    assert smoothed.committed and smoothed.devices() == {other}
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"JAX_PLATFORMS": "cpu"}, check=True)


@pytest.fixture
def footprints(monkeypatch):
    """A device with 100 kB to spare, and the bytes of each program that is measured against that."""
    seen, measure = [], placement.footprint
    monkeypatch.setattr(placement, "free_bytes", lambda device: 100_000)
    monkeypatch.setattr(placement, "footprint", lambda compiled: seen.append(measure(compiled)) or seen[-1])
    return seen


@pytest.mark.parametrize("on_device", [False, True])
def test_a_panel_that_does_not_fit_goes_in_slices(footprints, on_device):
    with platforms.select(platforms.ACCELERATOR):
        found = jts.stats.adf(jnp.asarray(PANEL) if on_device else PANEL, lags=2, time_axis=1)
    assert sum(footprints[0]) > 100_000 >= sum(footprints[-1])
    assert_allclose(found.statistic, jts.stats.adf(PANEL, lags=2, time_axis=1).statistic, rtol=1e-4)


def test_under_jit_the_slices_bound_the_temporaries():
    def compiled(memory):
        with platforms.select(platforms.ACCELERATOR._replace(memory=memory)):
            return jax.jit(jax.vmap(lambda y: jts.stats.adf(y, lags=2))).lower(PANEL).compile()

    whole, sliced = compiled(1 << 30), compiled(100_000)
    assert sum(placement.footprint(whole)) > 200_000 > sum(placement.footprint(sliced))
    assert_allclose(sliced(PANEL).statistic, whole(PANEL).statistic, rtol=1e-4)


def test_a_callers_jit_may_close_over_data_on_a_device():
    model, y = jts.AR(1), jnp.asarray(PANEL[0]).at[9].set(jnp.nan)
    params = model.params(ar=0.5)
    with platforms.select(platforms.ACCELERATOR):
        found = jax.jit(lambda params: model.log_likelihood(params, y))(params)
    assert_allclose(found, oracles.arima_log_likelihood(model, params, np.asarray(y, float)), rtol=1e-5)


def test_measuring_a_program_does_not_compile_it_twice(compilations):
    panel = jnp.asarray(PANEL[:7])
    with platforms.select(platforms.ACCELERATOR):
        for _ in range(2):
            found = jts.stats.skewness(panel, time_axis=1)
    assert compilations.count("jit(function)") == 1
    assert_allclose(found, scipy.stats.skew(PANEL[:7], axis=1), atol=1e-5)
