"""The normalised exponential average in two passes over the data, for devices that memory holds back.

As a chain of recurrences it takes a pass for the weights, one for the means and one for the results.
Here one pass sums each block, and in a second each point adds the part of its own block before it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops

# Each point adds up its own block, so longer blocks cost arithmetic, and shorter ones a longer scan.
_BLOCK = 20


class _Past(NamedTuple):
    """A summary of some points: their `mean`, NaN if there are none, and their total `weight`.

    `shrink` is the factor by which they reduce the weight of all older points.
    """

    mean: Array
    weight: Array
    shrink: Array


def decayed_average(y: Array, decay: Array, skips_gaps: bool) -> Array:
    """The mean of the finite points so far, whose weights fall by `decay` at each step or each such point."""
    blocks = jnp.pad(y, (0, -len(y) % _BLOCK), constant_values=jnp.nan).reshape(-1, _BLOCK)

    def up_to(place: Array | int, block: Array) -> tuple[_Past, Array]:
        """The block as of its last observation up to `place`, and the decay since."""

        def step_back(carry: tuple[Array, ...], inputs: tuple[Array, Array]) -> tuple[tuple, None]:
            (newest, excess, weight, shrink, since), (t, x) = carry, inputs
            observed = jnp.isfinite(x) & (t <= place)
            newest = jnp.where(observed & (weight == 0), x, newest)  # This origin keeps a constant exact.
            excess = jnp.where(observed, excess + shrink * (x - newest), excess)
            weight = jnp.where(observed, weight + shrink, weight)
            shrink = jnp.where(observed if skips_gaps else weight > 0, shrink * decay, shrink)
            return (newest, excess, weight, shrink, jnp.where(weight > 0, since, since * decay)), None

        zero, one = jnp.zeros_like(decay), jnp.ones_like(decay)
        newest_first = jnp.arange(_BLOCK)[::-1], block[::-1]
        carry, _ = loops.unrolled(step_back, (zero, zero, zero, one, one), newest_first)
        newest, excess, weight, shrink, since = carry
        return _Past(newest + excess / weight, weight, shrink), one if skips_gaps else since

    whole, since = jax.vmap(up_to, (None, 0))(_BLOCK - 1, blocks)
    ends = lax.associative_scan(_join, _Past(whole.mean, whole.weight * since, whole.shrink * since))
    starts = _Past(*(jnp.pad(x[:-1], (1, 0), constant_values=fill) for x, fill in zip(ends, (jnp.nan, 0, 1))))

    def mean_at(place: Array, block: Array, start: _Past) -> Array:
        return _join(start, up_to(place, block)[0]).mean

    within = jax.vmap(jax.vmap(mean_at, (0, None, None)), (None, 0, 0))
    return within(jnp.arange(_BLOCK), blocks, starts).ravel()[: len(y)]


def _join(old: _Past, new: _Past) -> _Past:
    kept = old.weight * new.shrink
    mixed = jnp.where(kept > 0, new.mean + (old.mean - new.mean) * (kept / (kept + new.weight)), new.mean)
    return _Past(jnp.where(jnp.isnan(new.mean), old.mean, mixed), kept + new.weight, old.shrink * new.shrink)
