"""A large state covariance held as `root.T @ root`, in which form it costs half as many digits.

The Kalman filter keeps the small remainder as an ordinary covariance beside it.
"""

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._kernels import polynomials
from jts._kernels.floats import epsilon
from jts._kernels.shifts import resize, shift_left


def stationary(ar: Array, ma: Array, size: int) -> Array:
    """A root of `kalman.stationary_covariance`, padded to `size`, that is smooth in the coefficients.

    The state is the Bezout matrix of the two polynomials times the last values of ar(B) w = e.
    """
    length = max(len(ar), len(ma), 2)
    ar, ma = resize(ar, length), resize(ma, length)

    def add_lag(effect: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        effect = shift_left(effect) + pair[0] * ma[1:] - pair[1] * ar[1:]
        return effect, effect

    bezout = loops.scan(add_lag, jnp.zeros_like(ar[1:]), (ar[:-1], ma[:-1]))[1]
    return jnp.pad(polynomials.on_uncorrelated_lags(ar, bezout), (0, size - len(bezout)))


def condition(root: Array, ma_gain: Array, variance: Array) -> tuple[Array, Array, Array]:
    """Potter's update, for a point whose gain and error variance would otherwise be these.

    Returns the next root, the whole error variance, and what to add to the gain.
    """
    effects = root[:, :1]
    moved = shift_left(root) - effects * ma_gain
    total, cross = variance + (effects**2).sum(), (effects * moved).sum(0)
    return moved - effects * (cross / (total + jnp.sqrt(total * variance))), total, cross / total


def exchange(root: Array, effects: Array, row: Array, wanted: Array) -> tuple[Array, Array]:
    """If `wanted`, puts `row` in the place of a small combination of rows, which it also returns.

    That is the smallest row, or else the combination `effects`, which `condition` has just shrunk.
    Any unit vector keeps the sum of the two covariances, so the choice needs no derivative.
    """
    rows, effects = lax.stop_gradient((root, effects))
    sizes, square = (rows**2).sum(1), (effects**2).sum()
    shrunk = effects * lax.rsqrt(square)
    is_smaller = (square > epsilon(root)) & (((shrunk[:, None] * rows).sum(0) ** 2).sum() < sizes.min())
    smallest = (jnp.arange(len(rows)) == jnp.argmin(sizes)).astype(root.dtype)
    weights = jnp.where(wanted, jnp.where(is_smaller, shrunk, smallest), 0)[:, None]
    removed = (weights * root).sum(0)
    return root - weights * removed + weights * row, removed
