import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jts import random
from tests import oracles

CORR = np.array([[1, 0.8, 0.6], [0.8, 1, 0.4], [0.6, 0.4, 1]])
KEY = jax.random.key(0)


def test_known_factors():
    lower = [[1, 0, 0], [0.8, 0.6, 0], [0.6, -0.13333333, 0.78881064]]
    assert_allclose(random.cholesky(CORR), lower, atol=1e-8)
    assert_allclose(random.cholesky(CORR, upper=True).T, lower, atol=1e-8)
    assert_allclose(random.cholesky([[1, 2], [2, 4]]), [[1, 0], [2, 0]])
    assert_allclose(random.cholesky([[1, 1, 0], [1, 1, 0], [0, 0, 4]]), [[1, 0, 0], [1, 0, 0], [0, 0, 2]])
    assert_allclose(random.cholesky(np.diag([0, 1e-30, 1e30])), np.diag([0, 1e-15, 1e15]))


@pytest.mark.parametrize("size", [1, 10, 11, 24, 25])
def test_factors_of_every_size_match_numpy(size):
    rows = np.random.default_rng(size).normal(size=(70, size, 2 * size))
    covs = rows @ rows.mT
    assert_allclose(random.cholesky(covs), np.linalg.cholesky(covs), atol=1e-12)
    covs[33, -1, -1] *= -1
    with pytest.raises(ValueError, match=r"cov\[33\].*semidefinite"):
        random.cholesky(covs)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_more_assets_than_observations(dtype, tolerance):
    rng = np.random.default_rng(0)
    scales = 10 ** rng.uniform(-4, 4, 40)
    covs = np.array(
        [np.cov(rng.normal(size=(40, n))) * np.outer(scales, scales) for n in rng.integers(3, 40, 100)], dtype
    )
    factors = random.cholesky(covs)
    assert (np.triu(factors, 1) == 0).all()
    assert_allclose((factors @ factors.mT - covs) / np.outer(scales, scales), 0, atol=tolerance)


@pytest.mark.parametrize(
    ("cov", "cause"),
    [
        ([[1, 3], [3, 1]], "semidefinite"),
        ([[1, 0.8], [0, 1]], "symmetric"),
        ([[0, 1], [1, 0]], "semidefinite"),
        ([[1, np.nan], [np.nan, 1]], "NaN"),
        ([[1, 0], [0, np.inf]], "infinite"),
    ],
)
def test_invalid_matrices_raise_or_give_nan(cov, cause):
    with pytest.raises(ValueError, match=f"{cause}.*nearest_correlation"):
        random.correlated_normal(KEY, cov, 5)
    assert np.isnan(jax.jit(lambda cov: random.correlated_normal(KEY, cov, 5))(jnp.array(cov))).all()


def test_each_matrix_of_a_mixed_batch_is_factorised_as_it_is_alone():
    covs = jnp.array([[[4, 2], [2, 2]], [[1, 2], [2, 4]], [[1, 3], [3, 1]], [[1, 0], [0, np.nan]]]).reshape(
        2, 2, 2, 2
    )
    factors = jax.vmap(jax.vmap(random.cholesky))(covs)
    assert_allclose(factors[0], [[[2, 0], [1, 1]], [[1, 0], [2, 0]]], atol=1e-6)
    assert np.isnan(factors[1]).all()
    gradient = jax.jit(jax.grad(lambda covs: jnp.nansum(random.cholesky(covs))))(covs)
    assert np.isfinite(gradient).all()
    assert not gradient[1].any()


def test_draws_have_the_moments_asked_for():
    mean, std = np.array([1, 2, 3]), np.array([1, 10, 0.1])
    draws = random.correlated_normal(KEY, CORR, 200_000, mean=mean, std=std)
    assert isinstance(draws, np.ndarray)
    assert_allclose(np.cov(((draws - mean) / std).T), CORR, atol=0.01)
    exact = random.correlated_normal(KEY, CORR, (2, 3), mean=mean, std=std, match_moments=True).reshape(6, 3)
    assert_allclose(exact.mean(0), mean)
    assert_allclose(np.cov(exact.T), CORR * np.outer(std, std))
    twins = random.correlated_normal(KEY, [[1, 2], [2, 4]], 5)
    assert_allclose(twins[:, 1], 2 * twins[:, 0])


def test_vmap_over_keys_and_matrices():
    keys, covs = jax.random.split(KEY, 4), jnp.stack([CORR, np.eye(3)])
    draws = jax.vmap(jax.vmap(lambda key, cov: random.correlated_normal(key, cov, 5), (None, 0)), (0, None))(
        keys, covs
    )
    assert_allclose(draws[2, 1], jax.random.normal(keys[2], (5, 3)), rtol=1e-5)
    assert_allclose(draws[2, 0], draws[2, 1] @ np.linalg.cholesky(CORR).T, atol=1e-5)


def test_labels_are_kept_and_matched():
    cov = pd.DataFrame(CORR, list("abc"), list("abc"))
    draws = random.correlated_normal(
        KEY, cov, 9, mean=pd.Series({"c": 3, "a": 1, "b": 2}), match_moments=True
    )
    pd.testing.assert_frame_equal(draws.cov(), cov)
    assert_allclose(draws.mean()[["a", "b", "c"]], [1, 2, 3])


def test_nearest_correlation_matches_highams_example():
    nearest = random.nearest_correlation([[1, 1, 0], [1, 1, 1], [0, 1, 1]])
    assert_allclose(nearest, [[1, 0.7607, 0.1573], [0.7607, 1, 0.7607], [0.1573, 0.7607, 1]], atol=1e-4)
    assert_allclose(random.cholesky(nearest) @ random.cholesky(nearest, upper=True), nearest, atol=1e-10)
    assert_allclose(random.nearest_correlation(CORR), CORR)


def test_any_raw_vector_is_a_correlation_matrix():
    raw = np.random.default_rng(0).normal(0, 2, (50, 6))
    matrices = random.constrain_correlation(raw)
    assert (np.linalg.eigvalsh(matrices) > 0).all()
    assert (np.diagonal(matrices, axis1=1, axis2=2) == 1).all()
    assert_allclose(random.unconstrain_correlation(matrices), raw, atol=1e-8)


@pytest.mark.usefixtures("x64")
@pytest.mark.slow
def test_gradients():
    def loss(x):
        raw, mean, std, rough = x
        draws = random.correlated_normal(KEY, random.constrain_correlation(raw), 7, mean=mean, std=std)
        twins = random.correlated_normal(KEY, jnp.outer(std, std), 7)
        return jnp.sin(draws + twins).sum() + (random.nearest_correlation(rough) ** 3).sum()

    oracles.assert_gradient(
        loss,
        (
            np.ones(3),
            np.zeros(3),
            np.arange(1.0, 4),
            np.array([[1, 0.9, -0.2], [0.9, 1, 0.9], [-0.2, 0.9, 1]]),
        ),
    )
    at_identity = jax.grad(lambda matrix: random.nearest_correlation(matrix).sum())(jnp.eye(2))
    assert_allclose(at_identity, [[0, 1], [1, 0]], atol=1e-12)


def test_large_samples_are_made_in_independent_blocks():
    draws = random.correlated_normal(KEY, np.stack([CORR, np.eye(3)]), (300, 400), mean=[1, 2, 3])
    assert draws.shape == (2, 300, 400, 3)
    assert len(np.unique(draws)) == draws.size
    assert_allclose(np.cov(draws[1].reshape(-1, 3).T), np.eye(3), atol=0.015)
    assert_allclose(draws.mean((1, 2)), [[1, 2, 3]] * 2, atol=0.01)


@pytest.mark.usefixtures("x64")
def test_second_derivatives_at_repeated_eigenvalues():
    def entry(t):  # The nearest matrix has t off its diagonal, but no less than -1/2.
        return random.nearest_correlation(t + (1 - t) * jnp.eye(3))[0, 1] ** 2

    assert_allclose(jax.jit(jax.vmap(jax.hessian(entry)))(jnp.array([0, 0.3, -0.8])), [2, 2, 0], atol=1e-8)
