"""Each second algorithm against the plain one."""

import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax import lax
from numpy.testing import assert_allclose

from jts._backend import loops, per_series
from jts._kernels import elimination, least_squares, normal, products
from tests import oracles

pytestmark = pytest.mark.usefixtures("x64")
PANEL = oracles.arma_panel(3, 40)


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


@pytest.mark.parametrize("length", [1, 33, 64, 191])
def test_inner_products_equal_the_matrix_product(length):
    rows = np.random.default_rng(0).normal(size=(3, length))
    assert_allclose(jax.jit(products.inner_products)(rows, rows[:2]), rows @ rows[:2].T)


def test_many_small_systems():
    solve = jax.jit(jax.vmap(per_series.per_series(elimination.solve_definite)))
    solutions, usable = solve(
        jnp.tile(jnp.array([[2.0, 1], [1, 2]]), (100_000, 1, 1)), jnp.full((100_000, 2, 1), 3.0)
    )
    assert_allclose(solutions, 1)
    assert usable.all()


def test_no_batch_of_factorisations_is_large_enough_to_wait_for_the_thread_pool():
    def work(matrices):
        lower = jnp.linalg.cholesky(matrices)
        return (
            jnp.linalg.qr(lower, mode="r"),
            jnp.linalg.solve(matrices, lower),
            jnp.linalg.eigvalsh(matrices),
        )

    factors = np.random.default_rng(0).normal(size=(2, 9, 60, 70))
    matrices = factors @ factors.mT
    guarded = jax.jit(per_series.per_series(work))
    text = guarded.trace(matrices).lower(lowering_platforms=("cpu",)).as_text()
    assert set(re.findall(r"@lapack.*?: \(tensor<(\w+)>", text)) == {"1x60x60xf64"}
    chex.assert_trees_all_close(guarded(matrices), jax.jit(work)(matrices), atol=1e-10)


def test_a_long_regression_is_factorised_in_blocks():
    rows = np.random.default_rng(0).normal(size=(30, 9001)).cumsum(0)
    rows[:, :3000] = 0
    r, independent = jax.jit(least_squares.factorize)(rows)
    assert_allclose(r, np.linalg.cholesky(rows @ rows.T).T, atol=1e-9)
    assert independent.all()


def test_both_steady_state_scans_equal_the_plain_one():
    def full(carry, x):
        total, doubt = carry[0] * 0.9 + x[0] * (1 + carry[1]), jnp.where(x[1] > 0, carry[1] ** 2, 0.5)
        return (total, doubt), total

    def steady_state(carry, x):
        return (carry[0] * 0.9 + x[0], carry[1]), carry[0] * 0.9 + x[0]

    easy = np.arange(2100) % 700 != 650
    steps = loops.Steps(full, steady_state, lambda carry: carry[1] < 1e-30)
    values, carry = np.random.default_rng(0).normal(size=2100), (jnp.zeros(()), jnp.full((), 0.5))
    expected = np.pad(lax.scan(full, carry, (values[99:], easy[99:]))[1], (99, 0))
    for scan in loops.scan_from, loops.reversible_scan_from:
        assert_allclose(scan(steps, carry, (values, easy), easy, jnp.int32(99))[1], expected)


def test_box_muller_is_the_textbook_formula_and_normal():
    key = jax.random.key(0)
    draws = jax.jit(lambda: normal.box_muller(key, 100_000, jnp.float64))()
    radius, turn = np.asarray(jax.random.uniform(key, (2, 100_000)))
    pairs = np.sqrt(-2 * np.log1p(-radius)) * np.exp(2j * np.pi * (turn - 0.5))
    assert_allclose(draws, np.r_[pairs.imag, pairs.real], atol=1e-13)
    assert scipy.stats.kstest(draws, "norm").pvalue > 0.01
