"""The cases with a target for an H100, on arrays that are already on JAX's default device."""

from functools import partial

import jax
import jax.numpy as jnp

import jts
from benchmarks import data
from benchmarks.harness import Case, Peer, measure

SMOOTHERS = {
    "EWMA": partial(jts.ewma, alpha=0.1),
    "SMA(30)": partial(jts.sma, window=30),
    "WMA(30)": partial(jts.wma, weights=30),
}


def fit():
    return Case(partial(jax.jit(jax.vmap(jts.ARMA(2, 1).fit)), jnp.asarray(data.arma(100_000, 1000))))


def smoother(function, shape):
    panel = jnp.asarray(data.arma(*shape))
    one_pass = Peer("one elementwise pass", partial(jax.jit(lambda y: y + 1), panel))
    return Case(partial(jax.jit(jax.vmap(function)), panel), lambda: [one_pass], 0.5)


CASES = {"ARMA(2,1), 100,000 x 1,000": fit} | {
    f"{name}, {count:,} x {length:,}": partial(smoother, function, (count, length))
    for name, function in SMOOTHERS.items()
    for count, length in [(100_000, 1000), (1, 10_000_000)]
}


def rows(name):
    jax.config.update("jax_enable_x64", True)
    return measure(f"{name}, on {jax.devices()[0].device_kind}", CASES[name]())
