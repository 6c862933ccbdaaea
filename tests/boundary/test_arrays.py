import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jts
from tests import oracles
from tests.oracles import Y, Z


def test_importing_and_calling_change_no_setting_and_load_no_extra():
    code = """
import os, sys, jax, optax
before = dict(jax.config.values), dict(os.environ)
import jts
assert list(jts.diff([1e9 + 1, 1e9 + 2, 1e9 + 4])) == [1, 2]
assert (dict(jax.config.values), dict(os.environ)) == before
assert not {"pandas", "matplotlib"} & set(sys.modules)
sys.modules["matplotlib"] = None
jts.plot.series([1, 2])
"""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ, check=False
    )
    assert "ImportError: This needs matplotlib. Run `pip install matplotlib`" in result.stderr


@pytest.mark.parametrize(
    ("given", "kind", "dtype"),
    [
        ([5, 3, 200], np.ndarray, np.float64),
        (np.array([5, 3, 200], np.uint8), np.ndarray, np.float64),
        (np.array([5, 3, 200], np.float32), np.ndarray, np.float32),
        (np.array([5, 3, 200], ">f8"), np.ndarray, np.float64),
        (jnp.array([5, 3, 200], jnp.uint8), jax.Array, np.float32),
        (jnp.array([5, 3, 200], jnp.bfloat16), jax.Array, np.float32),
    ],
)
def test_like_in_like_out(given, kind, dtype):
    result = jts.diff(given)
    assert isinstance(result, kind)
    assert result.dtype == dtype
    assert list(result) == [-2, 197]


def test_large_integers_and_missing_values():
    assert jts.diff(np.array([1, 3_000_000_001])) == 3e9
    for y in [1, None, 3, 5], np.ma.masked_equal([1, -9, 3, 5], -9):
        assert_allclose(jts.diff(y), [np.nan, np.nan, 2])
    for y in ["1", "2"], np.array([1j, 2]), np.array(["2020", "2021"], "M8[Y]"):
        with pytest.raises(TypeError, match="real"):
            jts.diff(y)


def test_host_data_stays_float64_inside_a_callers_transform():
    assert list(jax.jit(lambda: jnp.asarray(jts.diff(1e9 + np.array([1, 2, 4]))))()) == [1, 2]
    gradient = jax.jit(jax.grad(lambda alpha: jts.ewma(Y, alpha=alpha)[-1]))(0.5)
    assert gradient.dtype == jnp.float32
    assert_allclose(
        gradient, (jts.ewma(Y, alpha=0.5001)[-1] - jts.ewma(Y, alpha=0.4999)[-1]) / 2e-4, rtol=1e-4
    )


@pytest.mark.usefixtures("x64")
def test_float32_stays_float32_under_x64_and_strict_promotion():
    y = jnp.asarray(oracles.varma_sample(40, [0.5 * np.eye(2)]), jnp.float32)

    def everything(y):
        fit, system, column = (jts.ARIMA((1, 1, 1), trend="t").fit(y[:, 0]), jts.VAR(1).fit(y), y[:, 0])
        return (
            (fit, fit.aicc, fit.pvalues, fit.ljung_box(), fit.update(column).forecast(2).interval()),
            (system, system.fpe, system.stderr, system.granger(0), system.whiteness(), system.forecast(2)),
            (
                jts.VARMA(1, 1).fit(y),
                jts.VECM().fit(y).stderr,
                jts.stats.johansen(y),
                jts.var.select_order(y, 2),
            ),
            (
                jts.AutoARIMA(4).fit(column),
                jts.AR(1).fit_pooled(y, time_axis=0),
                jts.stats.correlogram(column, 3),
            ),
            (jts.stats.adf(column), jts.stats.kpss(column), jts.ewm_corr(y, halflife=2), jts.wma(column, 3)),
        )

    with jax.numpy_dtype_promotion("strict"):
        dtypes = {leaf.dtype for leaf in jax.tree.leaves(jax.eval_shape(everything, y))}
    assert {dtype for dtype in dtypes if dtype.kind == "f"} == {np.dtype(np.float32)}


def test_order_selection_compiles_in_one_precision_after_the_other():
    model = jts.AutoARIMA(max_p=1, max_d=0, max_q=0)
    with jax.enable_x64(True):
        double = jax.jit(model.fit).lower(Y)
    single = jax.jit(model.fit).lower(Y)
    assert [x.out_info.params.sigma2.dtype for x in (double, single)] == [np.float64, np.float32]


def test_matrix_products_ask_for_full_precision():
    def work(y):
        return (
            jts.VAR(1).fit(y).irf(2, orthogonal=True).sum()
            + jts.random.correlated_normal(jax.random.key(0), y.T[:, :2], 9).sum()
        )

    text = jax.jit(jax.grad(work)).trace(jnp.ones((20, 2))).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


def test_debugging_contexts_do_no_harm():
    with jax.disable_jit(), jax.checking_leaks():
        assert_allclose(jts.sma(Y, 5)[-1], Y[-5:].mean())
    with jax.checking_leaks():
        assert_allclose(jax.grad(lambda y: jts.sma(y, 4)[-1])(Y)[-4:], 0.25)


def test_the_time_axis_is_never_guessed():
    cube = np.random.default_rng(0).normal(size=(2, 12, 3))
    with pytest.raises(
        ValueError, match=r"time_axis=0 for 3 series of length 12.*time_axis=-1 for 12 series of length 3"
    ):
        jts.sma(cube[0], 2)
    with pytest.raises(ValueError, match="must be an axis"):
        jts.sma(cube, 2, time_axis=3)
    assert_allclose(jts.sma(cube, 2, time_axis=1)[:, 1:], (cube[:, 1:] + cube[:, :-1]) / 2)
    assert jts.stats.acf(cube, 4, time_axis=1).shape == (2, 3, 5)
    assert jts.sma(np.zeros((0, 5)), 2, time_axis=1).shape == (0, 5)


@pytest.mark.parametrize("count", [1, 255, 257, 5000, 9001])
def test_every_series_comes_back_from_its_chunk(count):
    panel = np.random.default_rng(count).normal(size=(count, 5))
    assert_allclose(jts.sma(panel, 2, time_axis=1)[:, 1:], (panel[:, 1:] + panel[:, :-1]) / 2)


def test_one_series_uses_the_program_of_a_panel(compilations):
    model = jts.ARIMA((0, 1, 0))
    fits = model.fit(np.stack([Y, Z] * 70), time_axis=1)
    compilations.clear()
    assert model.fit(Z).log_likelihood == fits.log_likelihood[-1]
    assert not compilations


def test_a_fit_does_not_change_with_the_callers_array():
    y = Z.copy()
    fit = jts.ARIMA((0, 1, 0)).fit(y)
    y[:] = 0
    assert_allclose(fit.residuals[1:], np.diff(Z))


def test_calls_from_many_threads_share_the_workers():
    panel = np.random.default_rng(0).normal(size=(600, 40))
    expected = np.lib.stride_tricks.sliding_window_view(panel, 3, 1).mean(-1)
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(lambda _: jts.sma(panel, 3, time_axis=1), range(12)):
            assert_allclose(result[:, 2:], expected)


def test_lists_keep_their_masks_at_any_depth():
    masked = np.ma.masked_equal([1, -9, 3, 5], -9)
    for y in list(masked), [masked, masked], ([masked], [[1, None, 3, 5]]), [masked[1:], masked]:
        assert_allclose(jts.diff(y, time_axis=-1).reshape(-1, 3)[-1], [np.nan, np.nan, 2])
