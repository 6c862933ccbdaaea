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
    # `constrain` is one to one, so each model has a single raw vector and any prior will do.
    raw = numpyro.sample("raw", distributions.Normal(0, jnp.array([2.0, 1.0, 10.0, 3.0])))
    numpyro.factor("likelihood", model.log_likelihood(model.constrain(raw), y))


mcmc = infer.MCMC(infer.NUTS(joint), num_warmup=300, num_samples=500, progress_bar=False)
mcmc.run(jax.random.key(1))
posterior = model.constrain(mcmc.get_samples()["raw"])
for name in "ar", "ma", "mean", "sigma2":
    draws = getattr(posterior, name)
    print(f"{name:>6}: {draws.mean():.2f} +/- {draws.std():.2f}, truly {getattr(truth, name).item()}")
