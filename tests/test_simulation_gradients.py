"""With a fixed key, draws are smooth in the parameters, even where the state's covariance is singular."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jts

pytestmark = pytest.mark.usefixtures("x64")
KEY = jax.random.key(0)


def scalar(x):
    model = jts.ARMA(2, 2)
    return model.simulate(KEY, model.params(ar=x[:2], ma=x[2:]), 12)


def vector(x):
    model = jts.VARMA(1, 1)
    params = model.params(
        ar=x[:4].reshape(1, 2, 2), ma=x[4:].reshape(1, 2, 2), cov=np.array([[2, 0.5], [0.5, 1]])
    )
    return model.simulate(KEY, params, 12)


@pytest.mark.parametrize(
    ("draws", "ar"),
    [(scalar, [0.5, -0.3]), pytest.param(vector, [0.5, 0.2, -0.1, 0.3], marks=pytest.mark.slow)],
)
def test_derivatives_at_white_noise_and_where_roots_cancel(draws, ar):
    evaluate = jax.jit(jax.value_and_grad(lambda x: jnp.sin(draws(x)).sum()))
    cancelling = np.r_[ar, np.negative(ar)]
    for x in 0 * cancelling, cancelling:
        value, gradient = evaluate(x)
        # A central difference would average the two sides of a kink.
        for step in 1e-7, -1e-7:
            slopes = [(evaluate(x + step * unit)[0] - value) / step for unit in np.eye(len(x))]
            assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-5)
