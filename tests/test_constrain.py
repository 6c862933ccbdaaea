"""Any raw vector gives parameters whose likelihood the dtype can evaluate, one to one."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jts
from tests import oracles

SEASONAL = jts.ARIMA((6, 1, 2), (1, 0, 1, 4), trend="t")
SYSTEM = jts.VARMA(1, 1)


def wild(size):
    """Raw vectors from ordinary to the largest that float32 holds."""
    rng = np.random.default_rng(0)
    ordinary = rng.normal(size=(3, 20, size)) * np.array([0.5, 2, 30])[:, None, None]
    mixed = rng.normal(size=(20, size)) * 10 ** rng.uniform(-2, 37, (20, size))
    return np.concatenate([*ordinary, mixed, rng.choice([-3e38, 0, 3e38], (20, size))]).astype(np.float32)


def as_rows(tree):
    return np.concatenate([np.asarray(x, float).reshape(len(x), -1) for x in jax.tree.leaves(tree)], 1)


def assert_accurate_in_float32(model, raw, y):
    evaluate = jax.jit(jax.vmap(jax.value_and_grad(model.log_likelihood), (0, None)))
    params, to_raw = jax.vjp(jax.jit(model.constrain), jnp.asarray(raw))
    for series in y, oracles.with_gaps(y):
        series = series.astype(np.float32)
        values, gradients = evaluate(params, series)
        with jax.enable_x64(True):
            exact = jax.device_get(
                evaluate(*jax.tree.map(partial(np.asarray, dtype=float), (params, series)))
            )
        assert values.dtype == np.float32
        assert np.isfinite(to_raw(gradients)[0]).all()
        # The rounding of a drift of 1e12 is a share of what a persistent AR part leaves of it.
        allowed = np.where(np.abs(raw).max(1) < 1000, 0.01, 0.05)
        for found, expected in zip(map(as_rows, (values, gradients)), map(as_rows, exact)):
            assert (
                np.linalg.norm(found - expected, axis=1) < allowed * np.linalg.norm(expected, axis=1)
            ).all()


@pytest.mark.slow
def test_any_raw_vector_has_a_likelihood_in_float32():
    assert_accurate_in_float32(SEASONAL, wild(SEASONAL.n_params), np.random.default_rng(1).normal(size=96))


@pytest.mark.slow
@pytest.mark.parametrize("model", [SYSTEM, jts.VECM()], ids=str)
def test_any_raw_vector_of_a_system_has_a_likelihood_in_float32(model):
    assert_accurate_in_float32(model, wild(model.n_params(2)), np.random.default_rng(1).normal(size=(60, 2)))


def test_unconstrain_is_the_inverse_where_the_limits_act():
    raw = np.random.default_rng(0).normal(0, 20, (50, SEASONAL.n_params))
    raw[:2, -2:] = [1e103, 500], [0, -300]
    assert_allclose(SEASONAL.unconstrain(SEASONAL.constrain(raw)), raw, rtol=1e-4)


@pytest.mark.slow
def test_unconstrain_of_a_system_is_the_inverse_where_the_limits_act():
    raw = np.random.default_rng(0).normal(0, 2, (50, SYSTEM.n_params(2)))
    raw[:, :4] *= 50
    assert_allclose(SYSTEM.unconstrain(SYSTEM.constrain(raw)), raw, rtol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_the_moving_average_rises_with_its_entry(dtype):
    model, line = jts.ARMA(1, 1, trend="n"), np.linspace(-6, 6, 121, dtype=dtype)
    params = model.constrain(np.stack([line, -line, line], 1))
    assert (np.diff(params.ma[:, 0]) > 0).all()
    assert params.ma[-1, 0] > 0.997
    angles = np.abs(line) < 1.25
    assert_allclose(params.ma[angles, 0], np.sin(line[angles]), atol=1e-5)
    assert_allclose(params.ar[:, 0], line / np.hypot(1, line), atol=1e-5)
    assert_allclose(params.sigma2, np.exp(line), rtol=1e-5)

    # A fit may end on the unit circle, and still gives a start.
    edge = jax.tree.map(lambda x: x.astype(dtype), model.params(ar=[[0.9995], [0.5]], ma=[[0.9], [-1]]))
    again = model.constrain(model.unconstrain(edge))
    assert_allclose(again.ar, edge.ar, atol=1e-5)
    assert_allclose(again.ma, edge.ma, atol=4e-3 if dtype == np.float32 else 1e-5)
