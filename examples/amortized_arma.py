"""A flax network that predicts each series' ARMA coefficients from its features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import jts

model = jts.ARMA(1, 1, trend="n")
feature_key, data_key, init_key = jax.random.split(jax.random.key(0), 3)
features = jax.random.uniform(feature_key, (300, 2), minval=-1)
truth = model.params(ar=0.5 + 0.3 * features[:, :1], ma=0.6 * features[:, 1:] ** 2)
panel = model.simulate(data_key, truth, 100)

network = nn.Sequential([nn.Dense(16), nn.tanh, nn.Dense(model.n_params)])
optimizer = optax.adam(0.03)


def loss(weights):
    params = model.constrain(network.apply(weights, features[:250]))
    return -model.log_likelihood(params, panel[:250], time_axis=1).mean()


@jax.jit
def step(weights, state):
    updates, state = optimizer.update(jax.grad(loss)(weights), state)
    return optax.apply_updates(weights, updates), state


weights = network.init(init_key, features)
state = optimizer.init(weights)
for _ in range(300):
    weights, state = step(weights, state)

predicted = model.constrain(network.apply(weights, features[250:]))
error = jnp.abs(jnp.hstack([predicted.ar - truth.ar[250:], predicted.ma - truth.ma[250:]])).mean()
print(f"Mean error of the coefficients on series that it never saw: {error:.3f}")
