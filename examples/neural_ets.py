"""A small network learns what offers and weather do to sales, through an ETS fit of every series.

The network's effect is taken out of each series, ETS is fitted to the rest, and the effect is put back into
the forecast quantiles. The gradient of their pinball loss passes through the fits.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import jts

HORIZON, PROBABILITIES = 8, (0.1, 0.5, 0.9)
input_key, level_key, noise_key, init_key = jax.random.split(jax.random.key(0), 4)
inputs = jax.random.uniform(input_key, (200, 64, 2), minval=-1, maxval=1)
offer, weather = inputs[..., 0], inputs[..., 1]
levels = 20 + 0.3 * jax.random.normal(level_key, offer.shape).cumsum(1)
sales = (
    levels + 5 * jnp.maximum(offer, 0) * (1 - weather**2) + 0.5 * jax.random.normal(noise_key, offer.shape)
)


def pinball(effect, end):
    """The loss over the `HORIZON` points before `end`, from a fit to those before them."""
    origin = end - HORIZON
    rest = sales - effect
    forecast = jts.ETS().fit(rest[:, :origin], time_axis=1).forecast(HORIZON)
    losses = [jts.metrics.pinball(rest[:, origin:end], forecast.quantile(p), p) for p in PROBABILITIES]
    return jnp.nanmean(jnp.stack(losses))


def effect_of(network):
    return jax.vmap(jax.vmap(network))(inputs)


@eqx.filter_jit
def step(network, state):
    gradient = eqx.filter_grad(lambda network: pinball(effect_of(network), 64 - HORIZON))(network)
    updates, state = optimizer.update(gradient, state)
    return eqx.apply_updates(network, updates), state


network, optimizer = eqx.nn.MLP(2, "scalar", 16, 1, jnp.tanh, key=init_key), optax.adam(0.05)
state = optimizer.init(eqx.filter(network, eqx.is_array))
for _ in range(300):
    network, state = step(network, state)

plain, neural = (pinball(effect, 64) for effect in (0, effect_of(network)))
print(f"Held-out pinball loss: {plain:.3f} for plain ETS, {neural:.3f} with the network")
