"""What happens on a JAX that jts has not seen, or that has lost what jts asks of it."""

import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jts
from jts._backend import platforms, releases
from tests import oracles

PANEL = oracles.arma_panel(5, 40).astype(np.float32)


def lowered_afresh(function):
    return jax.jit(jax.vmap(lambda y: function(y))).lower(PANEL)


def test_an_unseen_release_gets_the_plain_path(monkeypatch):
    def work(y):
        return jts.ewma(y, alpha=0.3), jts.MA(1).fit(y).log_likelihood

    monkeypatch.setattr(jax, "__version_info__", (0, 12, 2))
    assert "xla_cpu_small_call" in lowered_afresh(work).as_text()
    monkeypatch.setattr(jax, "__version_info__", (0, 99, 0))
    assert "xla_cpu_small_call" not in lowered_afresh(work).as_text()


def test_a_lost_attribute_fails_no_call(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax.experimental.xla_metadata", None)
    lowered = lowered_afresh(lambda y: jts.ewma(y, alpha=0.3))
    assert "xla_cpu_small_call" not in lowered.as_text()
    assert_allclose(lowered.compile()(PANEL), jts.ewma(PANEL, alpha=0.3, time_axis=1), rtol=1e-6)


def test_a_lost_compiler_option_fails_no_call(monkeypatch):
    monkeypatch.setitem(releases._ONE_THREAD, "xla_no_such_option", True)
    assert_allclose(jts.sma(PANEL, 39, time_axis=1)[:, -1], PANEL[:, 1:].mean(1), rtol=1e-6)


@pytest.mark.parametrize("platform", [platforms.CPU, platforms.ACCELERATOR], ids=["cpu", "accelerator"])
@pytest.mark.slow
def test_an_export_serves_any_number_of_series(platform):
    model = jts.MA(1)

    def work(y):
        fit = model.fit(y, time_axis=1)
        return fit, fit.forecast(2), fit.simulate(jax.random.key(0), 2), jts.ewma(y, alpha=0.3, time_axis=1)

    any_panel = jax.ShapeDtypeStruct(jax.export.symbolic_shape("series, 40"), np.float32)
    with platforms.select(platform):
        restored = jax.export.deserialize(jax.export.export(jax.jit(work))(any_panel).serialize())
    fit, forecast, paths, smoothed = restored.call(PANEL)
    expected = work(PANEL)
    assert fit.model == model
    assert_allclose(fit.log_likelihood, expected[0].log_likelihood, atol=1e-3)
    assert_allclose(forecast.interval(), expected[1].interval(), atol=1e-2)
    assert_allclose(paths, expected[2], atol=1e-2)
    assert_allclose(smoothed, expected[3], rtol=1e-5)
    if platform == platforms.CPU:
        assert_allclose(restored.call(PANEL[:2])[0].params.ma, fit.params.ma[:2])
