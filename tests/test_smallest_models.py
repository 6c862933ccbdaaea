"""Models in which some set of parameters is empty."""

import jax
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import jts
from tests import oracles

WALKS = oracles.arma_panel(3, 40).cumsum(1).T
KEY = jax.random.key(0)


def every_verb(model, y, **options):
    fit = model.fit(y, **options)
    results = [
        fit.pvalues,
        fit.residuals,
        fit.roots,
        fit.forecast(2),
        fit.simulate(KEY, 2),
        fit.update(y[:2]),
        fit._tests(),
    ]
    results += [
        model.constrain(model.unconstrain(fit.params)),
        model.simulate(KEY, fit.params, 2),
        model.init(y),
    ]
    results += [
        model.autocovariance(fit.params, 2),
        model.ar_weights(fit.params, 2),
        model.is_invertible(fit.params),
    ]
    return [*results, model.log_likelihood(fit.params, y), fit.fevd(2) if y.ndim == 2 else None]


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (jts.AR(0, "n"), WALKS[:, 0], {}),
        (jts.ARIMA((0, 0, 0), (0, 1, 0, 4), "t"), WALKS[:, 0], {}),
        (jts.VAR(0, "n"), WALKS, {}),
        (jts.VAR(0), WALKS[:, :1], {"method": "exact"}),
        (jts.VECM(0, 0, "none"), WALKS, {}),
        (jts.VECM(0, 3, "constant"), WALKS, {}),
    ],
)
def test_every_verb_traces(model, y, options):
    results = jax.eval_shape(lambda y: every_verb(model, y, **options), y)
    assert results[3].mean.shape == (2, *y.shape[1:])


def test_a_regression_without_lags_is_least_squares():
    y, x = WALKS[:, 0], WALKS[:, 1:]
    fit, expected = (
        jts.ARIMA((0, 1, 0), trend="t").fit(y, x),
        sm.OLS(np.diff(y), np.c_[np.diff(x, axis=0), np.ones(39)]).fit(),
    )
    assert_allclose([*fit.params.exog, fit.params.drift], expected.params)
    assert_allclose([*fit.stderr.exog, fit.stderr.drift], expected.bse * (36 / 39) ** 0.5)
    assert_allclose(fit.log_likelihood, expected.llf)


def test_a_vecm_of_rank_zero_is_a_var_in_differences():
    fit, expected = jts.VECM(1, 0, "constant").fit(WALKS), sm.tsa.VAR(np.diff(WALKS, axis=0)).fit(1)
    assert_allclose(fit.params.gamma, expected.coefs)
    assert_allclose(fit.stderr.gamma[0], expected.stderr[1:].T * (34 / 38) ** 0.5)
    assert "gamma" in fit.summary()
