"""An EWMA rate and a correlation matrix, each learned by gradient descent."""

import jax
import jax.numpy as jnp
import optax
from jax.scipy.stats import multivariate_normal

import jts


def minimize(loss, raw):
    optimizer = optax.adam(0.05)

    def step(carry, _):
        updates, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    return jax.lax.scan(step, (raw, optimizer.init(raw)), length=300)[0][0]


# An EWMA with alpha = 1 + ma is the best predictor of an ARIMA(0,1,1).
model = jts.ARIMA((0, 1, 1))
y = jnp.asarray(model.simulate(jax.random.key(0), model.params(ma=-0.7), 5000))


def prediction_error(raw):
    return jnp.mean((y[1:] - jts.ewma(y, alpha=jax.nn.sigmoid(raw))[:-1]) ** 2)


alpha = jax.nn.sigmoid(minimize(prediction_error, jnp.zeros(())))
print(f"alpha: {alpha:.3f}, in theory 0.3")

truth = jnp.array([[1, 0.8, 0.6], [0.8, 1, 0.4], [0.6, 0.4, 1]])
draws = jts.random.correlated_normal(jax.random.key(1), truth, 5000)


def surprise(raw):
    corr = jts.random.constrain_correlation(raw)
    return -jax.vmap(lambda row: multivariate_normal.logpdf(row, jnp.zeros(3), corr))(draws).mean()


corr = jts.random.constrain_correlation(minimize(surprise, jnp.zeros(3)))
print(f"correlations:\n{corr.round(2)}")
