"""An equinox network as the mean of a series with ARMA errors, against the same one on squared error."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import jts

model = jts.ARMA(1, 1, trend="n")
input_key, noise_key, init_key = jax.random.split(jax.random.key(0), 3)
x = jax.random.uniform(input_key, (600, 1), minval=-2, maxval=2)
y = jnp.sin(2 * x[:, 0]) + model.simulate(noise_key, model.params(ar=0.9, ma=0.3, sigma2=jnp.array(0.1)), 600)
optimizer = optax.adam(0.01)


def errors(network):
    return y - jax.vmap(network)(x)


def squared_error(learned):
    return jnp.mean(errors(learned[0])[:300] ** 2)


def arma_loss(learned):
    return -model.log_likelihood(model.constrain(learned[1]), errors(learned[0])[:300]) / 300


def train(loss):
    @eqx.filter_jit
    def step(learned, state):
        updates, state = optimizer.update(eqx.filter_grad(loss)(learned), state)
        return eqx.apply_updates(learned, updates), state

    learned = eqx.nn.MLP(1, "scalar", 32, 1, jnp.tanh, key=init_key), jnp.zeros(model.n_params)
    state = optimizer.init(eqx.filter(learned, eqx.is_array))
    for _ in range(1000):
        learned, state = step(learned, state)
    return learned


(plain, _), (network, raw) = train(squared_error), train(arma_loss)
plain_mse = jnp.mean(errors(plain)[300:] ** 2)
arma_mse = jnp.mean(model.filter(model.constrain(raw), errors(network)).residuals[300:] ** 2)
print(f"Held-out one-step squared error: {plain_mse:.3f} plain, {arma_mse:.3f} with ARMA errors")
