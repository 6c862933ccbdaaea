"""Paths of a `Recursion`: random ones, or evenly spread ones for a forecast."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._record import Parameters
from jts._types import Regressors
from jts.core.stepwise.recursion import Stepper

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Noise(NamedTuple):
    """What drives each path: a key, and a sign by which two paths of one key mirror each other.

    `uniforms`, (paths, steps, 2), take the place of the keys for a distribution that has a `deviation`.
    """

    keys: Array
    signs: np.ndarray
    uniforms: Array | None = None


class Paths(NamedTuple):
    """For each step and path: the draw, and the moments of the distribution that it came from."""

    values: Array
    means: Array
    variances: Array


def random_noise(key: Array, count: int) -> Noise:
    return Noise(jax.random.split(key, count), np.ones(count, np.int8))


def even_noise(count: int, steps: int, dtype: np.dtype) -> Noise:
    """Mirrored pairs. Each step deals the points of one Fibonacci lattice to the pairs, in another order."""
    half, rng = max(count // 2, 2), np.random.default_rng(0)
    strides = [stride for stride in range(1, half) if math.gcd(stride, half) == 1]
    picks = rng.integers([len(strides), half], size=(steps, 2), dtype=np.int32)
    pair = jnp.arange(2 * half, dtype=jnp.int32)[:, None] % half
    places = (pair * np.array(strides, np.int32)[picks[:, 0]] + picks[:, 1]) % half
    lattice = np.stack([(np.arange(half) + 0.5) / half, np.arange(half) * _GOLDEN_RATIO % 1], 1)
    keys = jax.random.split(jax.random.key(0), half)
    return Noise(
        jnp.concatenate([keys, keys]), np.repeat(np.int8([1, -1]), half), jnp.asarray(lattice, dtype)[places]
    )


def paths[P: Parameters](
    stepper: Stepper[P],
    draw_start: Callable[[Array, Array], tuple[P, Array]],
    stretch: Array | float,
    noise: Noise,
    exog: Regressors,
) -> Paths:
    """Each draws its parameters and first state. Symmetric draws are `stretch` times as wide."""

    def path(key: Array, sign: Array, uniforms: Array | None) -> Paths:
        params_key, points_key = jax.random.split(key)
        params, first = draw_start(params_key, sign)

        def step(state: Array, inputs: tuple[Array, Array, Array | None]) -> tuple[Array, Paths]:
            time, row, pair = inputs
            distribution = stepper.distribution(params, state, row)
            key = jax.random.fold_in(points_key, 2 * time + (sign > 0))
            mean, variance = distribution.mean, distribution.variance
            if deviation := getattr(distribution, "deviation", None):
                pair = jax.random.uniform(key, (2,), state.dtype) if pair is None else pair
                value, variance = mean + sign * stretch * deviation(*pair), variance * stretch**2
            else:
                value = distribution.sample(key)
            found = Paths(*(jnp.asarray(x, state.dtype) for x in (value, mean, variance)))
            return stepper.after(params, state, found.values, row), found

        return lax.scan(
            step, first, (jnp.arange(len(exog), dtype=jnp.int32), jnp.nan_to_num(exog), uniforms)
        )[1]

    found = jax.vmap(path, out_axes=1)(noise.keys, jnp.asarray(noise.signs, exog.dtype), noise.uniforms)
    return jax.tree.map(lambda x: jnp.where(jnp.isfinite(exog).all(1, keepdims=True), x, jnp.nan), found)
