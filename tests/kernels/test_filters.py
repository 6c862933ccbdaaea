"""The filters for few gaps and for large covariances, against the plain one and dense likelihoods."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jts
from jts._backend import loops
from jts._backend.per_series import per_series
from jts.models.arima import likelihood
from jts.models.arima.sample import prepare
from tests import oracles

pytestmark = pytest.mark.usefixtures("x64")
MODEL = jts.ARIMA((1, 2, 1), (0, 1, 1, 24))
X = np.array([0.5, -0.3, -0.6, 0.8, 1.5])  # ar, ma, seasonal_ma, exog, sigma2
LENGTH = 90
GAPS = {
    "none": [],
    "one": [50],
    "among the starting levels": [1, 2, 25],
    "a season never observed": [10, 34, 58, 82],
    "a season observed late": [10, 34],
    "padding and a run": [0, 1, 2, 5, *range(40, 47), 88, 89],
    "as many as are filled": list(range(3, 68, 5)),
    "one more": list(range(3, 73, 5)),
}


def panel():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(len(GAPS), LENGTH)).cumsum(1)
    for series, gaps in zip(y, GAPS.values()):
        series[gaps] = np.nan
    return y, rng.normal(size=(LENGTH, 1))


@pytest.mark.slow
def test_every_filter_gives_the_dense_likelihood_and_the_same_gradient():
    spec, (y, exog) = MODEL._spec, panel()
    assert likelihood._most_filled_gaps(spec, LENGTH) == len(GAPS["as many as are filled"])

    @partial(jax.jit, static_argnums=0)
    @per_series
    def value_and_slope(innovations, y):
        function = partial(
            likelihood.sample_log_likelihood, spec, innovations, sample=prepare(spec, True, y, exog)
        )
        return jnp.stack(jax.jvp(function, (X,), (np.linspace(1, 2, len(X)),)))

    plain, fast, precise = (
        np.stack([value_and_slope(innovations, series) for series in y])
        for innovations in (
            likelihood.plain_innovations,
            likelihood.fast_innovations,
            partial(likelihood.precise_innovations, scan=loops.scan_from),
        )
    )
    params = MODEL.params(ar=X[0], ma=X[1], seasonal_ma=X[2], exog=X[3:4], sigma2=X[4])
    assert_allclose(
        fast[:, 0], [oracles.arima_log_likelihood(MODEL, params, series, exog) for series in y], rtol=1e-8
    )
    assert_allclose(fast, plain, rtol=1e-9)
    assert_allclose(precise, plain, rtol=1e-9)


@pytest.mark.slow
def test_a_fit_through_few_gaps_is_a_maximum_of_the_dense_likelihood():
    model = jts.ARIMA((0, 0, 0), (0, 1, 1, 24))
    y = model.simulate(jax.random.key(0), model.params(seasonal_ma=-0.4), 144)
    y = np.where(np.isin(np.arange(144), [3, 70, *range(10, 144, 24)]), np.nan, y)
    fit = model.fit(y)
    theta, sigma2 = float(fit.params.seasonal_ma[0]), float(fit.params.sigma2)
    below, at, above = (
        oracles.arima_log_likelihood(model, model.params(seasonal_ma=theta + step, sigma2=sigma2), y)
        for step in (-0.003, 0, 0.003)
    )
    assert at > max(below, above)
    assert_allclose(fit.log_likelihood, at, rtol=1e-8)
