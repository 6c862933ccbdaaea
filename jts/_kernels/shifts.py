"""Padding, shifts and lags of arrays."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import platforms
from jts._types import AnyArray


def pad(x: Array, before: int, after: int) -> Array:
    """Adds zeros at the ends of the last axis; a negative count removes entries instead."""
    widths = [(0, 0, 0)] * (x.ndim - 1) + [(before, after, 0)]
    return lax.pad(x, jnp.zeros((), x.dtype), widths)


def resize(x: Array, length: int) -> Array:
    """Truncates the last axis, or extends it with zeros."""
    return pad(x, 0, length - x.shape[-1])


def shift_left(x: Array) -> Array:
    """Moves every entry one place toward the front."""
    return pad(x, -1, 1)


def lagged(x: Array, lag: int, fill: float = jnp.nan) -> Array:
    """`x` delayed by `lag` places along its last axis."""
    lag = min(lag, x.shape[-1])
    return lax.pad(x, jnp.asarray(fill, x.dtype), [(0, 0, 0)] * (x.ndim - 1) + [(lag, -lag, 0)])


def lagged_rows(y: Array, lags: int) -> Array:
    """y[t - 1], ..., y[t - lags] as rows, with NaN before the start: (T, k) -> (lags * k, T)."""
    history = jnp.pad(y.T, [(0, 0), (lags, 0)], constant_values=jnp.nan)
    history = platforms.stored(history)  # Fused, each lag would transpose again.
    return jnp.concatenate([y.T[:0], *(history[:, lags - lag : -lag] for lag in range(1, lags + 1))])


def difference(order: int, lag: int, y: AnyArray) -> AnyArray:
    """(1 - B^lag)^order along the last axis of a NumPy or JAX array."""
    for _ in range(order):
        y = y[..., lag:] - y[..., :-lag]
    return y


@partial(jax.jit, static_argnums=(0, 1))
def compiled_difference(order: int, lag: int, y: Array) -> Array:
    """The same for JAX, with no gradient flowing back from a result that is NaN."""
    changes = difference(order, lag, y)
    return jnp.where(jnp.isnan(changes), jnp.nan, changes)
