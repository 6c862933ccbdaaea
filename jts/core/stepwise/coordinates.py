"""The coordinates in which the search for a `Recursion`'s maximum runs."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._record import Parameters
from jts.core.entries import Fixed, along_regressors, fixed_entries, with_fixed
from jts.core.stepwise import bounds
from jts.core.stepwise.recursion import Recursion

_MARGIN = 1e-5  # A parameter between two bounds stays this share of its range away from them.
_FARTHEST_START = (
    0.01  # Nearer to a bound than this share, a start has too little slope for a search to move it.
)


class Coordinates[P: Parameters](NamedTuple):
    """How x, which is zero at the `start`, gives the parameters.

    | A raw parameter with | is                                                              |
    |----------------------|-----------------------------------------------------------------|
    | no bound             | `origin + units * sinh(x)`, which brings far values within reach |
    | one bound            | `origin + x`, a logarithm                                       |
    | two                  | the logit of `sin(origin + x / 2)^2`, which can reach both       |

    A unit is what one point can tell apart, and zero for an entry that stays as it is in the `start`.
    """

    start: P
    origin: Array
    units: Array
    dropped: Array

    @classmethod
    def around(
        cls, model: Recursion[P], start: P, held: Array, dropped: Array, fixed: Fixed
    ) -> "Coordinates[P]":
        """With units of one. `held` marks flattened entries, and `dropped` regressors."""
        flat, unflatten = ravel_pytree(with_fixed(start, fixed))
        unused = ravel_pytree(along_regressors(start, dropped))[0]
        start = unflatten(jnp.where(unused, 0, flat))
        held |= unused | ravel_pytree(fixed_entries(start, fixed))[0]
        raw = ravel_pytree(model.to_raw(start))[0]
        raw = jnp.where(held & ~jnp.isfinite(raw), 0, raw)  # A held value may lie on its bound, or beyond.
        share = 1 / (1 + jnp.exp(-raw))
        share = jnp.where(held, share, jnp.clip(share, _FARTHEST_START, 1 - _FARTHEST_START))
        origin = jnp.where(_n_bounds(start) == 2, jnp.arcsin(jnp.sqrt(share)), raw)
        return cls(start, origin, (~held).astype(raw.dtype), dropped)

    @property
    def free(self) -> Array:
        return self.units > 0

    @property
    def n_bounds(self) -> Array:
        return _n_bounds(self.start)

    def shares_at(self, x: Array) -> Array:
        """How far each entry would be from its lower bound to its upper, if it had both."""
        angle = jnp.where(self.n_bounds == 2, self.origin + self.units * x / 2, 0)
        return _MARGIN + (1 - 2 * _MARGIN) * jnp.sin(angle) ** 2

    def raw_at(self, x: Array) -> Array:
        is_unbounded, shares = self.n_bounds == 0, self.shares_at(x)
        moved = self.origin + self.units * jnp.where(is_unbounded, jnp.sinh(jnp.where(is_unbounded, x, 0)), x)
        return jnp.where(self.n_bounds == 2, jnp.log(shares / (1 - shares)), moved)

    def params_of(self, model: Recursion[P], raw: Array, fixed: Fixed) -> P:
        start, unflatten = ravel_pytree(self.start)
        moved = ravel_pytree(model.from_raw(unflatten(raw)))[0]
        return with_fixed(unflatten(jnp.where(self.free, moved, start)), fixed)


def _n_bounds(params: Parameters) -> Array:
    return ravel_pytree(bounds.count_bounds(params))[0]
