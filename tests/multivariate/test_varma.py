import chex
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.statespace.varmax import VARMAX

import jts
from jts.models.var import invertibility
from jts.models.var.form import Form
from tests import oracles

AR, MA = [[[0.5, 0.2], [-0.2, 0.4]]], [[[0.4, 0], [0.3, 0.3]]]
MODEL = jts.VARMA(1, 1)


def dense_log_likelihood(params, y):
    return oracles.log_density(
        y.ravel(), *oracles.varma_moments(params, len(y)), np.flatnonzero(~np.isnan(y))
    )


@pytest.mark.parametrize(("p", "q", "k"), [(2, 0, 3), (0, 2, 2), (2, 1, 2)])
def test_likelihood_forecasts_and_theory_equal_dense_answers(p, q, k):
    model, rng = jts.VARMA(p, q), np.random.default_rng(0)
    raw = rng.normal(0, 0.5, model.n_params(k))
    params, y = model.constrain(raw), oracles.with_gaps(rng.normal(size=(25, k)), 0.15)
    y[:2] = np.nan
    assert_allclose(model.unconstrain(params), raw, atol=1e-9)
    assert_allclose(
        model.autocovariance(params, 4),
        oracles.varma_autocovariances(params.ar, params.ma, params.cov, 4),
        atol=1e-12,
    )
    fit = model.filter(params, y[:20], method="exact").update(y[20:])
    assert_allclose(fit.log_likelihood, dense_log_likelihood(params, y), rtol=1e-9)
    flat = np.r_[y.ravel(), np.full(2 * k, np.nan)]
    moments, known = oracles.varma_moments(params, 27), np.flatnonzero(~np.isnan(flat))
    mean, cov = oracles.conditional(flat, *moments, known, np.arange(25 * k, 27 * k))
    assert_allclose(fit.forecast(2).mean.ravel(), mean)
    assert_allclose(fit.forecast(2).cov, [cov[:k, :k], cov[k:, k:]])
    assert_allclose(
        fit.fitted[-1],
        oracles.conditional(flat, *moments, known[known < 24 * k], np.arange(24 * k, 25 * k))[0],
    )


def test_any_raw_vector_is_stationary_and_invertible():
    model = jts.VARMA(3, 2)
    params = model.constrain(np.random.default_rng(0).normal(0, 1.5, (100, model.n_params(3))))
    assert model.is_stable(params).all()
    assert (abs(model.roots(params).ar) > 1).all()
    assert model.is_invertible(params).all()
    psi, pi = model.ma_weights(params[0], 3), model.ar_weights(params[0], 3)
    assert_allclose(psi[1], params.ar[0, 0] + params.ma[0, 0])
    assert_allclose(sum(pi[j] @ psi[3 - j] for j in range(4)), 0, atol=1e-7)


@pytest.mark.filterwarnings("ignore")
def test_maximum_is_no_lower_than_statsmodels():
    white = oracles.varma_sample(150, [0.5 * np.eye(2)], [-0.5 * np.eye(2)])
    systems = np.stack(
        [
            oracles.varma_sample(150, AR, MA),
            oracles.with_gaps(oracles.varma_sample(150, AR, MA, 1), 0.05),
            white,
        ]
    )
    fits = MODEL.fit(np.concatenate([systems, systems[:1] * [1e9, 1e-9] + [1e12, 0]]))
    assert fits.converged[[0, 1, 3]].all()  # White noise has a ridge and need not have a maximum.
    assert (MODEL.is_stable(fits.params) & MODEL.is_invertible(fits.params)).all()
    assert_allclose(fits.forecast(1).std[2], 1, atol=0.2)
    assert_allclose(fits.log_likelihood[3], fits.log_likelihood[0], atol=1e-6)
    for fit, y in zip(fits, systems):
        assert_allclose(fit.log_likelihood, dense_log_likelihood(fit.params, y), rtol=1e-8)
        assert (
            fit.log_likelihood > VARMAX(y, order=(1, 1)).fit(disp=0, maxiter=100, cov_type="none").llf - 1e-3
        )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_exact_var_with_gaps_and_its_errors_equal_statsmodels():
    y = oracles.with_gaps(oracles.varma_sample(150, AR))
    fit = jts.VAR(1).fit(y, method="exact")
    peer, root = VARMAX(y, order=(1, 0), tolerance=0), np.linalg.cholesky(fit.params.cov)
    ours = np.r_[fit.params.intercept, fit.params.ar.ravel(), root[np.tril_indices(2)]]
    expected = peer.smooth(ours, cov_type="approx")
    assert_allclose(fit.log_likelihood, expected.llf)
    assert_allclose(peer.score(ours), 0, atol=1e-3)
    assert_allclose(np.r_[fit.stderr.intercept, fit.stderr.ar.ravel()], expected.bse[:6], rtol=1e-3)


def test_a_trend_has_always_been_running():
    model, y = jts.VAR(1, "ct"), oracles.varma_sample(20, AR)
    slope, level = np.array([0.3, -0.1]), np.array([2.0, 1.0])
    pull = np.eye(2) - AR[0]
    trending = model.params(ar=AR, intercept=pull @ level + AR[0] @ slope, trend=pull @ slope)
    line = level + slope * np.arange(1, 21)[:, None]
    assert_allclose(
        model.log_likelihood(trending, y + line, method="exact"), dense_log_likelihood(model.params(ar=AR), y)
    )


def test_a_pure_var_uses_least_squares():
    fit = jts.VARMA(1, 0).fit(oracles.varma_sample(150, AR))
    assert (fit.method, fit.steps) == ("ols", 0)


def test_simulation_starts_stationary():
    params = MODEL.params(ar=AR, ma=MA, intercept=[1, 2], cov=[[1, 0.5], [0.5, 2]])
    draws = MODEL.simulate(jax.random.key(0), params, 3, shape=100_000).reshape(-1, 6)
    chex.assert_trees_all_close((draws.mean(0), np.cov(draws.T)), oracles.varma_moments(params, 3), atol=0.06)


@pytest.mark.usefixtures("x64")
@pytest.mark.slow
def test_gradients_of_the_likelihood_and_through_the_fit():
    model, y = (jts.VARMA(0, 1, "n"), oracles.with_gaps(oracles.varma_sample(50, [], MA) - [0, 1], 0.05))
    raw = np.random.default_rng(0).normal(0, 0.3, MODEL.n_params(2))
    oracles.assert_gradient(lambda x: MODEL.log_likelihood(MODEL.constrain(x[0]), x[1]), (raw, y))
    oracles.assert_gradient(
        lambda y: model.fit(y, tol=1e-14).forecast(1).interval()[1].sum(), y, rtol=1e-3, step=1e-4
    )


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("scale", [0.3, 1, 3])
def test_the_invertible_twin_is_the_same_process(scale):
    ma, cov = (scale * np.random.default_rng(0).normal(size=(2, 2, 2)), np.array([[1, 0.3], [0.3, 2]]))
    twin = invertibility.invertible_twin(jax.tree.map(jax.numpy.asarray, Form(ma[:0], ma, cov[:, :0], cov)))
    model = jts.VARMA(0, 2)
    assert model.is_invertible(model.params(ma=twin.ma, cov=twin.cov))
    expected = oracles.varma_autocovariances([], ma, cov, 2)
    assert_allclose(
        oracles.varma_autocovariances([], twin.ma, twin.cov, 2), expected, atol=1e-4 * expected.max()
    )
