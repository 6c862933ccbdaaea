"""NUTS on an ARMA model with numpyro."""

import jax
import jax.numpy as jnp
import numpyro
from numpyro import distributions, infer

import jts

model = jts.ARMA(1, 1)
truth = model.params(ar=0.6, ma=0.3, mean=2.0, sigma2=1.5)
y = jnp.asarray(model.simulate(jax.random.key(0), truth, 500))


def joint():
    # The MA coordinate is an angle, so its prior spans half a turn.
    bounds = jnp.array([10, jnp.pi / 2, 10, 5])
    raw = numpyro.sample("raw", distributions.Uniform(-bounds, bounds))
    numpyro.factor("likelihood", model.log_likelihood(model.constrain(raw), y))


mcmc = infer.MCMC(infer.NUTS(joint), num_warmup=300, num_samples=500, progress_bar=False)
mcmc.run(jax.random.key(1))
posterior = model.constrain(mcmc.get_samples()["raw"])
for name in "ar", "ma", "mean", "sigma2":
    draws = getattr(posterior, name)
    print(f"{name:>6}: {draws.mean():.2f} +/- {draws.std():.2f}, truly {getattr(truth, name).item()}")
