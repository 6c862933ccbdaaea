"""That loops compile as single functions on a CPU, and that no result depends on it."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jts
from jts._backend import platforms, releases, whole_loop
from tests import oracles

pytestmark = pytest.mark.usefixtures("x64")
LONG = 40_000


def test_a_fit_compiles_as_whole_loops_on_cpu_only():
    traced = jax.jit(jts.ARIMA((0, 1, 1), (0, 1, 1, 4)).fit).trace(np.zeros(100))
    with platforms.select(platforms.CPU):
        on_cpu = traced.lower(lowering_platforms=("cpu",)).as_text()
    marks = releases.dispatches_heavy_loops()
    assert on_cpu.count('xla_cpu_small_call = "true"') == 2 * marks
    assert "xla_cpu_small_call" not in traced.lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.skipif(not releases.dispatches_heavy_loops(), reason="Other releases mark all loops or none.")
def test_only_the_cases_that_gain_are_marked():
    def marks(function, length):
        with platforms.select(platforms.CPU):
            return "xla_cpu_small_call" in jax.jit(jax.vmap(function)).lower(np.zeros((3, length))).as_text()

    model = jts.MA(1)
    assert marks(lambda y: model.log_likelihood(model.params(), y), 100)
    assert not marks(lambda y: model.ma_weights(model.params(ma=y), 3), 1)
    assert marks(lambda y: model.fit(y).steps, 50)


def test_whole_loops_survive_unused_constant_and_empty_arguments():
    def program(x, unused, constant, empty):
        total = lax.scan(lambda total, value: (total + value + 0 * constant, None), empty.sum(), x)[0]
        return [total, jnp.linalg.norm(jnp.outer(x, x) @ x)]

    x = jnp.arange(100.0)
    for some in program, lambda *args: program(*args)[:1]:
        result = jax.jit(
            lambda x, some=some: whole_loop.lower_for_cpu(
                some, x, x, jnp.ones(()), jnp.zeros(0), in_vectors=True
            )
        )(x)
        assert result[0] == 4950


def test_loops_over_large_arrays_keep_their_results():
    def program(x, unused, empty):
        def add(carry, inputs):
            return (carry[0] / 2 + inputs[0] * x[0], 1.0, carry[2] + 1), (carry[0], inputs[2], 2.0)

        def fill(carry):
            t, y, _, untouched = carry
            return t + 1, y.at[t].set(y[t - 1] / 2 + x[t]), 2.0, untouched

        scanned = lax.scan(add, (0.0, unused[0], empty), (x, 2 * x, jnp.zeros((len(x), 0))), reverse=True)
        filled = lax.while_loop(lambda carry: carry[0] < len(x), fill, (1, x, unused[0], x + 1))
        never_run = lax.map(lambda scale: (scale * x > 0).any(), empty)
        return jax.tree.leaves((scanned, filled, never_run))

    def with_a_library_call(x, *others):
        return [*program(x, *others), jnp.linalg.inv(jnp.eye(3) + x[0] ** 2)]

    args = np.random.default_rng(0).normal(size=LONG), np.ones(3), np.zeros(0)
    for some in program, with_a_library_call:
        whole = jax.jit(lambda *args, some=some: whole_loop.lower_for_cpu(some, *args))
        chex.assert_trees_all_close(whole(*args), jax.jit(some)(*args), atol=1e-12)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="Only a CPU compiles loops whole.")
def test_a_long_series_is_not_dispatched_point_by_point(tmp_path):
    model, y = jts.ARMA(2, 1), oracles.with_gaps(np.random.default_rng(0).normal(size=LONG))
    params = model.params(ar=[0.5, -0.3], ma=0.4)
    gradient = jax.grad(lambda y: jnp.nansum(jts.ewm_std(y, span=9)))
    work = jax.jit(lambda y: (model.log_likelihood(params, y), gradient(y))).lower(y).compile()
    with jax.profiler.trace(tmp_path):
        jax.block_until_ready(work(y))
    profile = jax.profiler.ProfileData.from_file(str(next(tmp_path.rglob("*.xplane.pb"))))
    names = [event.name for plane in profile.planes for line in plane.lines for event in line.events]
    assert 0 < sum("fusion" in name for name in names) < LONG / 10
