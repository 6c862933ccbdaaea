"""Kernels with a derivative of their own, against JAX's derivative of the textbook formula."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jts._backend.per_series import per_series
from jts._kernels import least_squares, windows


def triangle_by_qr(rows):
    r = jnp.linalg.qr(rows.T, mode="r")
    return r * jnp.sign(jnp.diagonal(r))[:, None]


def triangle(rows):
    return least_squares.factorize(rows).r


def products_by_slices(rows):
    return jnp.stack([rows[:, lag:] @ rows[:, : rows.shape[1] - lag].T for lag in range(4)])


def products(rows):
    return windows.lagged_products(rows, 3)


@pytest.mark.parametrize(
    ("kernel", "textbook", "size"),
    [(triangle, triangle_by_qr, 3), (products, products_by_slices, 1), (products, products_by_slices, 3)],
)
def test_forward_reverse_and_second_derivatives(x64, kernel, textbook, size):
    rows, direction = jnp.asarray(np.random.default_rng(0).normal(size=(2, size, 70)))

    def derivatives(function):
        gradient = jax.grad(lambda rows: jnp.sin(function(rows)).sum())
        return jax.jit(lambda: [jax.jvp(f, (rows,), (direction,)) for f in (function, gradient)])()

    ours, theirs = (jax.tree.leaves(derivatives(f)) for f in (per_series(kernel), textbook))
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected, atol=1e-9)


def test_regression_gradients_in_float32_survive_collinearity_and_units():
    rng = np.random.default_rng(1)
    rows = (rng.normal(size=500).cumsum() / 10 + 1e-3 * rng.normal(size=(6, 500))).astype(np.float32)

    def gradient(factorize):
        return jax.jit(jax.grad(lambda rows: (least_squares.coefficients(factorize(rows), 5) ** 2).sum()))

    with jax.enable_x64(True):
        expected = np.asarray(gradient(triangle_by_qr)(rows.astype(float)))
    ours = gradient(triangle)
    for unit in 2.0**-70, 1.0, 2.0**50:
        assert_allclose(unit * ours(unit * rows), expected, atol=2e-3 * np.abs(expected).max())
