"""Each second algorithm against the plain one, the accelerator's among them."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax import lax
from numpy.testing import assert_allclose

import jts
from jts._kernels import linalg, normal, per_series, recurrences, whole_loop
from tests import oracles

pytestmark = pytest.mark.usefixtures("x64")
PANEL = oracles.arma_panel(3, 40)
PANEL[1], PANEL[2, :9] = oracles.with_gaps(PANEL[1]), np.nan


def test_the_accelerators_algorithms_give_the_same_results(monkeypatch):
    model = jts.ARIMA((0, 1, 1))

    def everything(y):
        smoothed = (
            jts.ewma(y, alpha=0.2),
            jts.ewm_var(y, span=4, adjust=False),
            jts.lfilter(1, [1, -0.5], y),
        )
        return model.fit(y).forecast(2), smoothed, jts.ewm_corr(jnp.stack([y, y**2], 1), com=2)

    expected = jax.jit(jax.vmap(everything))(PANEL)
    monkeypatch.setattr(recurrences, "in_sequence", recurrences.in_parallel)
    monkeypatch.setattr(lax, "map", lambda function, xs, **_: jax.vmap(function)(xs))
    monkeypatch.setattr(per_series, "compile_whole", lambda program, *args: program(*args))
    jts._boundary.execute._mapped.cache_clear()
    lowered = jax.jit(jax.vmap(lambda y: everything(y))).lower(PANEL)
    jts._boundary.execute._mapped.cache_clear()
    assert "xla_cpu_small_call" not in lowered.as_text()
    chex.assert_trees_all_close(lowered.compile()(PANEL), expected, rtol=1e-7)


def test_a_fit_compiles_as_whole_loops_on_cpu_only():
    traced = jax.jit(jax.vmap(jts.ARIMA((0, 1, 1), (0, 1, 1, 4)).fit)).trace(PANEL)
    on_cpu, on_gpu = (traced.lower(lowering_platforms=(name,)).as_text() for name in ("cpu", "cuda"))
    assert on_cpu.count('xla_cpu_small_call = "true"') == 2
    assert "xla_cpu_small_call" not in on_gpu


def test_whole_loops_survive_unused_constant_and_empty_arguments():
    def program(x, unused, constant, empty):
        total = lax.scan(lambda total, value: (total + value + 0 * constant, None), empty.sum(), x)[0]
        return [total, jnp.linalg.norm(jnp.outer(x, x) @ x)]

    x = jnp.arange(100.0)
    for some in program, lambda *args: program(*args)[:1]:
        result = jax.jit(
            lambda x, some=some: whole_loop.compile_whole(some, x, x, jnp.ones(()), jnp.zeros(0))
        )(x)
        assert result[0] == 4950


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.vmap(jax.vmap(f, (0, None)), (None, 1)),
        lambda f: jax.grad(lambda x, w: jax.vmap(jax.vmap(f, (0, None)), (None, 1))(x, w)[0].sum(), (0, 1)),
        lambda f: jax.vmap(jax.hessian(lambda x, w: f(x, w)[0], (0, 1)), (0, 1)),
        lambda f: jax.vmap(jax.jacrev(jax.grad(lambda x, w: f(x, w)[0])), (0, 1)),
        lambda f: jax.vmap(lambda x, w: jax.jvp(lambda x: f(x, w)[0], (x,), (w,)), (0, 1)),
    ],
)
def test_per_series_is_transparent_to_transformations(transform):
    def function(x, weights):
        return lax.scan(lambda total, pair: (jnp.sin(total * pair[0] + pair[1]), None), 1.0, (x, weights))[
            0
        ], jnp.argmax(x)

    x, weights = PANEL[0, :6].reshape(2, 3), PANEL[0, 6:12].reshape(3, 2)
    expected = jax.jit(transform(function))(x, weights)
    chex.assert_trees_all_close(jax.jit(transform(per_series.per_series(function)))(x, weights), expected)


def test_many_small_systems():
    solve = jax.jit(jax.vmap(per_series.per_series(linalg.solve_definite)))
    solutions, usable = solve(
        jnp.tile(jnp.array([[2.0, 1], [1, 2]]), (100_000, 1, 1)), jnp.full((100_000, 2, 1), 3.0)
    )
    assert_allclose(solutions, 1)
    assert usable.all()


def test_box_muller_is_the_textbook_formula_and_normal():
    key = jax.random.key(0)
    draws = jax.jit(lambda: normal.box_muller(key, 100_000, jnp.float64))()
    radius, turn = np.asarray(jax.random.uniform(key, (2, 100_000)))
    pairs = np.sqrt(-2 * np.log1p(-radius)) * np.exp(2j * np.pi * (turn - 0.5))
    assert_allclose(draws, np.r_[pairs.imag, pairs.real], atol=1e-13)
    assert scipy.stats.kstest(draws, "norm").pvalue > 0.01
