import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.arima_process import arma2ar, arma2ma, arma_acovf

import jts
from tests import oracles
from tests.oracles import Y, Z

MIXED = jts.ARIMA((1, 1, 1), (1, 0, 1, 4), trend="t")


def random_model(seed):
    p, q, d, P, D, Q = np.random.default_rng(seed).integers([4, 4, 3, 2, 2, 2])
    return jts.ARIMA((p, d, q), (P, D, Q, 4), trend=["ct", "t", "n", "n"][d + D])


@pytest.mark.parametrize("model", [random_model(seed) for seed in range(6)] + [jts.ARIMA((0, 0, 0))], ids=str)
def test_equals_the_dense_likelihood(model):
    rng = np.random.default_rng(1)
    raw = rng.normal(0, 0.6, (12, model.n_params + 1))
    raw[0, :-1] = 0
    y, exog = rng.normal(size=(12, 60)).cumsum(1), rng.normal(size=(12, 60, 1))
    y[4:] = oracles.with_gaps(y[4:], 0.15)
    y[::2, :7], y[::3, -2:] = np.nan, np.nan
    params = model.constrain(raw)
    expected = [oracles.arima_log_likelihood(model, *each) for each in zip(params, y, exog)]
    assert_allclose(model.log_likelihood(params, y, exog, time_axis=1), expected, rtol=1e-8)
    assert_allclose(model.filter(params, y, exog, time_axis=1).log_likelihood, expected, rtol=1e-8)


def test_near_and_beyond_the_unit_circle():
    model = jts.ARMA(2, 1)
    ar = [[0.9999, 0], [1.98, -0.9801], [0, -0.9999], [0.5, 0], [0.5, 0], [0.5, 0], [0.9, 0]]
    params = model.params(ar=ar, ma=[[0.3], [0], [-0.5], [-1], [0.99999], [2.5], [-0.9]], mean=10)
    for y in oracles.arma_panel(1, 300)[0], oracles.with_gaps(oracles.arma_panel(1, 300)[0], 0.02):
        expected = [oracles.arima_log_likelihood(model, each, y) for each in params]
        assert_allclose(model.log_likelihood(params, y), expected, rtol=1e-8)
    assert np.isnan(model.log_likelihood(model.params(ar=[[1.2, 0], [2.5, -1.5]]), y)).all()


def test_padding_is_not_data():
    walk = jts.ARIMA((0, 1, 0))
    assert_allclose(
        walk.log_likelihood(walk.params(), [np.nan, np.nan, 100, 101, 103, 102]), -5.756816, atol=1e-6
    )
    model = jts.AR(1, trend="n")
    fit = model.filter(model.params(ar=0.5, sigma2=3), np.r_[np.full(12, np.nan), Z])
    assert fit.nobs == 12
    assert_allclose(fit.bic, 51.5787, atol=1e-4)


@pytest.mark.usefixtures("x64")
class TestDerivatives:
    raw = np.array([0.4, -0.3, 0.2, 0.5, 0.7, 0.1, 0.3])
    exog = np.random.default_rng(0).normal(size=(40, 1))
    panel = np.stack([oracles.arma_panel(1, 40)[0], oracles.with_gaps(oracles.arma_panel(1, 40)[0])])

    def total(self, raw, y=panel, exog=exog):
        return jax.vmap(lambda y: MIXED.log_likelihood(MIXED.constrain(raw), y, exog))(y).sum()

    def test_by_parameters(self):
        oracles.assert_gradient(self.total, self.raw)

    def test_by_data(self):
        _, by_y, _ = oracles.assert_gradient(lambda x: self.total(*x), (self.raw, self.panel, self.exog))
        assert (np.asarray(by_y)[np.isnan(self.panel)] == 0).all()

    def test_hessian_at_cancelling_roots(self):
        model, y = jts.ARMA(1, 1, trend="n"), oracles.arma_panel(1, 30, mean=0)[0]

        def dense(x):
            return oracles.arima_log_likelihood(model, model.params(ar=x[0], ma=x[1]), y)

        x, steps = np.array([0.6, -0.6]), 1e-4 * np.eye(2)
        expected = [
            [
                (dense(x + a + b) - dense(x + a - b) - dense(x - a + b) + dense(x - a - b)) / 4e-8
                for a in steps
            ]
            for b in steps
        ]
        hessian = jax.jit(jax.hessian(lambda x: model.log_likelihood(model.params(ar=x[:1], ma=x[1:]), y)))
        assert_allclose(hessian(x), expected, rtol=1e-4)

    def test_a_gap_does_not_poison_the_gradient(self):
        model = jts.ARIMA()
        slope = jax.grad(
            lambda mean: model.log_likelihood(model.params(mean=mean, sigma2=0.5), [1, np.nan, 3])
        )(1.0)
        assert_allclose(-slope, -4)

    def test_the_tape_holds_no_covariance_for_each_point(self):
        model, length = jts.ARIMA((0, 0, 0), (0, 0, 1, 52), trend="n"), 1040
        gradient = jax.grad(lambda raw, y: model.log_likelihood(model.constrain(raw), y), (0, 1))
        memory = jax.jit(gradient).lower(jnp.zeros(2), jnp.zeros(length)).compile().memory_analysis()
        assert memory.temp_size_in_bytes < length * 52**2 * 8 / 3


def test_any_raw_vector_is_stationary_and_invertible():
    model = jts.ARIMA((3, 0, 2), (1, 0, 2, 4))
    raw = np.random.default_rng(0).normal(size=(300, model.n_params)) * np.repeat([0.5, 3, 20], 100)[:, None]
    params = model.constrain(raw)
    assert model.is_stationary(params).all()
    assert model.is_invertible(params).all()
    assert_allclose(model.unconstrain(params[:100])[:, :3], raw[:100, :3], atol=1e-9)
    assert_allclose(model.constrain(model.unconstrain(params[:200])).ma, params[:200].ma, atol=1e-7)


def test_theory_agrees_with_statsmodels():
    model = jts.ARIMA((2, 0, 1), (1, 0, 1, 4))
    params = model.params(ar=[0.5, -0.3], ma=0.4, seasonal_ar=0.6, seasonal_ma=-0.2, sigma2=2)
    ar, ma = oracles.lag_polynomials(model, params)
    assert_allclose(model.ma_weights(params, 19), arma2ma(ar, ma, 20), atol=1e-12)
    assert_allclose(model.ar_weights(params, 19), arma2ar(ar, ma, 20), atol=1e-12)
    assert_allclose(model.autocovariance(params, 19), arma_acovf(ar, ma, 20, 2), atol=1e-12)
    roots = model.roots(params)
    assert_allclose(np.poly(1 / roots.ar), ar, atol=1e-12)
    assert_allclose(np.poly(1 / roots.ma), ma, atol=1e-12)
    assert not model.is_invertible(model.params(ma=1.5))
    assert not model.is_stationary(model.params(seasonal_ar=-1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jts.ARIMA((1, 0)), "`order` must be"),
        (lambda: jts.ARIMA((1, -1, 0)), "at least 0"),
        (lambda: jts.ARIMA((0, 0, 0), (1, 0, 0, 1)), "period"),
        (lambda: jts.ARIMA((0, 1, 1), trend="c"), '"t" for a drift'),
        (lambda: jts.ARIMA((0, 1, 1), (0, 1, 1, 8760)), "over the limit of 1,500"),
        (lambda: jts.AR(1).params(ar=[0.1, 0.2]), r"`ar` must have shape \(1,\)"),
        (lambda: jts.AR(1, trend="n").params(mean=3), "has no `mean`"),
        (lambda: jts.AR(1).params(sigma2=-1), "negative"),
        (lambda: jts.AR(1).filter(jts.AR(1).params(ar=1), Y), "not stationary"),
        (lambda: jts.AR(1).fit(Y, np.ones((11, 1))), r"`exog` must have shape \(12, m\)"),
        (lambda: jts.AR(1).log_likelihood(jts.AR(1).params(exog=[1]), Y), "pass their values"),
        (lambda: jts.ARIMA((2, 1, 2)).fit([2, 5, 3]), "too short"),
        (lambda: jax.jit(jts.ARIMA((2, 1, 2)).fit)(jnp.ones(3)), "too short"),
    ],
)
def test_mistakes_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call()
