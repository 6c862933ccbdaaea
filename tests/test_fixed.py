"""Parameters held at given values, the covariance of the estimates, and each point's log density."""

import jax
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import jts
from tests import oracles

Y = oracles.arma_panel(1, 90)[0]
X = pd.DataFrame(np.random.default_rng(1).normal(size=(93, 2)) + 1, columns=["price", "rain"])
SYSTEM = oracles.varma_sample(90, [[[0.5, 0.2], [0.1, 0.3]]]) * [1, 100] + 5


def assert_same_model(fit, smaller, shift=0.0, exog=None, fewer=None):
    assert fit.status == smaller.status
    assert fit.n_params == smaller.n_params
    assert_allclose(fit.log_likelihood, smaller.log_likelihood, atol=1e-7)
    assert_allclose(fit.stderr.ar[:1], smaller.stderr.ar, rtol=1e-4)
    found, expected = fit.forecast(3, exog), smaller.forecast(3, fewer)
    assert_allclose(found.mean, expected.mean + shift, rtol=1e-5)
    assert_allclose(found.std, expected.std, rtol=1e-4)


def test_a_fixed_mean_is_a_model_without_one():
    fit = jts.ARMA(1, 1).fit(Y, fixed={"mean": 9.0})
    assert (fit.params.mean, fit.stderr.mean) == (9, 0)
    assert_same_model(fit, jts.ARMA(1, 1, trend="n").fit(Y - 9), shift=9)


@pytest.mark.slow
def test_a_fixed_regressor_is_an_offset():
    past, future = X[:90], X[90:]
    fit = jts.AR(1).fit(Y, past, fixed={"exog.price": 2.0})
    smaller = jts.AR(1).fit(Y - 2 * past.price.to_numpy(), past[["rain"]])
    assert not fit.dropped.any()
    assert_allclose(fit.stderr.exog, [0, *smaller.stderr.exog], rtol=1e-4)
    assert_same_model(fit, smaller, 2 * future.price.to_numpy(), future, future[["rain"]])


@pytest.mark.slow
def test_fixed_lags_and_variance_reach_the_dense_maximum():
    model, y = jts.ARMA(2, 1), oracles.with_gaps(Y)
    fit = model.fit(y, fixed={"ar": [np.nan, -0.2], "sigma2": 1.5})

    def loss(x):
        params = model.params(ar=[x[0], -0.2], ma=x[1], mean=x[2], sigma2=1.5)
        return -oracles.arima_log_likelihood(model, params, y)

    best = optimize.minimize(
        loss, [0.3, 0.3, 10], bounds=[(-1.1, 1.1), (-0.99, 0.99), (None, None)], tol=1e-12
    )
    assert (fit.params.ar[1], fit.params.sigma2, fit.n_params) == (-0.2, 1.5, 3)
    assert_allclose(fit.log_likelihood, -best.fun, atol=1e-6)
    free = np.flatnonzero(np.diagonal(fit.params_cov))
    information = sm.tools.numdiff.approx_hess3(best.x, loss)
    assert_allclose(fit.params_cov[np.ix_(free, free)], np.linalg.inv(information), rtol=1e-2, atol=1e-6)


def test_each_series_can_have_its_own_value():
    frame = pd.DataFrame({"a": Y, "b": Y[::-1]})
    fits = jts.ARMA(1, 1).fit(frame, fixed={"mean": pd.Series({"b": np.nan, "a": 9.0})})
    assert fits.params.mean["a"] == 9
    assert_allclose(fits.log_likelihood["b"], jts.ARMA(1, 1).fit(Y[::-1]).log_likelihood, atol=1e-6)
    assert_allclose(np.diagonal(fits.params_cov.loc["b"]) ** 0.5, fits["b"].to_frame().stderr)


@pytest.mark.slow
@pytest.mark.usefixtures("x64")
def test_a_fit_is_differentiable_by_its_fixed_values():
    estimate = jax.jit(lambda ma: jts.ARMA(1, 1).fit(Y, fixed={"ma": ma}).params.ar[0])
    assert_allclose(jax.grad(estimate)(0.3), (estimate(0.301) - estimate(0.299)) / 0.002, rtol=1e-2)


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"drift": 0}, "'ar', 'mean', 'sigma2'"),
        ({"ar.L3": 0}, "'ar.L1', 'ar.L2'"),
        ({"ar": [0, 0, 0]}, r"shape \(2,\)"),
        ({"mean": np.inf}, "finite"),
        ({"sigma2": -1}, "between 0"),
    ],
)
def test_mistakes_are_named(fixed, message):
    with pytest.raises(ValueError, match=message):
        jts.AR(2).fit(Y, fixed=fixed)


def test_a_restricted_var_is_iterated_least_squares():
    fit = jts.VAR(1).fit(SYSTEM, fixed={"ar.L1.y1.y2": 0.0})
    targets, lags = SYSTEM[1:].T.ravel(), sm.add_constant(SYSTEM[:-1])
    design, cov = np.delete(np.kron(np.eye(2), lags), 2, 1), np.eye(2)
    for _ in range(50):
        gls = sm.GLS(targets, design, np.kron(cov, np.eye(89))).fit()
        cov = gls.resid.reshape(2, -1) @ gls.resid.reshape(2, -1).T / 89
    found = np.column_stack([fit.params.intercept, fit.params.ar[0]]).ravel()
    assert (fit.status, fit.n_params, found[2]) == (jts.Status.OK, 8, 0)
    assert_allclose(np.delete(found, 2), gls.params, rtol=1e-4)
    assert_allclose(fit.params.cov, cov, rtol=1e-4)
    assert_allclose(fit.stderr.intercept, gls.bse[[0, 2]], rtol=0.05)
    assert (fit.forecast(1).std > fit.forecast(1, parameter_uncertainty=False).std).all()


@pytest.mark.slow
def test_restrictions_of_other_systems():
    exact = jts.VAR(1).fit(SYSTEM, method="exact", fixed={"ar": 0.0, "cov.y1.y2": 0.0})
    assert_allclose(exact.params.intercept, SYSTEM.mean(0), rtol=1e-4)
    assert_allclose(exact.params.cov, np.diag(SYSTEM.var(0)), rtol=1e-4)
    pair, model = SYSTEM[:, :1].cumsum(0) + SYSTEM / [1, 100], jts.VECM(0, deterministic="constant")
    known = model.fit(pair, fixed={"beta": [[1.0], [-1.0]]})
    expected = np.linalg.lstsq(sm.add_constant(pair[:-1] @ [1, -1]), np.diff(pair, axis=0))[0]
    assert_allclose([known.params.intercept, known.params.alpha[:, 0]], expected, rtol=1e-3)


def test_the_covariance_of_a_var_equals_statsmodels():
    fit, expected = jts.VAR(1).fit(pd.DataFrame(SYSTEM, columns=["a", "b"])), sm.tsa.VAR(SYSTEM).fit(1)
    names = ["intercept.a", "intercept.b", "ar.L1.a.a", "ar.L1.b.a", "ar.L1.a.b", "ar.L1.b.b"]
    assert list(fit.params_cov) == fit.param_names == list(fit.to_frame().index)
    assert_allclose(fit.params_cov.loc[names, names], expected.cov_params(), rtol=1e-6)


def test_pointwise_log_likelihoods_equal_those_of_statsmodels():
    model, y = jts.ARMA(1, 1, trend="n"), oracles.with_gaps(Y - 10)
    expected = sm.tsa.SARIMAX(y, order=(1, 0, 1)).loglikeobs([0.5, 0.3, 2.0])
    expected[np.isnan(y)] = np.nan
    fit = model.filter(model.params(ar=0.5, ma=0.3, sigma2=2.0), y[:80])
    assert_allclose(fit.pointwise_log_likelihood, expected[:80], rtol=1e-6)
    assert_allclose(fit.update(y[80:]).pointwise_log_likelihood, expected[80:], rtol=1e-6)
    system = jts.VAR(1).fit(SYSTEM)
    expected = stats.multivariate_normal(cov=system.params.cov).logpdf(system.residuals[1:])
    assert_allclose(system.pointwise_log_likelihood[1:], expected)
