"""Maps between parameters and the real line, from the bounds that their fields declare."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jts._record import Parameters

Bound = float | None


def constrained[P: Parameters](raw: P) -> P:
    def of_field(x: Array, low: Bound, high: Bound) -> Array:
        if low is None:
            return x if high is None else high - jnp.exp(-x)
        return low + (jnp.exp(x) if high is None else (high - low) * jax.nn.sigmoid(x))

    return _by_field(of_field, raw)


def unconstrained[P: Parameters](params: P) -> P:
    def of_field(x: Array, low: Bound, high: Bound) -> Array:
        if low is None:
            return x if high is None else -jnp.log(high - x)
        return jnp.log(x - low) - (0 if high is None else jnp.log(high - x))

    return _by_field(of_field, params)


def count_bounds[P: Parameters](params: P) -> P:
    """For each entry, whether it has no bound, one or two."""
    return _by_field(lambda x, *ends: jnp.full(x.shape, sum(end is not None for end in ends)), params)


def _by_field[P: Parameters](function: Callable[[Array, Bound, Bound], Array], params: P) -> P:
    bounds = {field.name: field.metadata.get("bounds", (None, None)) for field in dataclasses.fields(params)}
    return type(params)(**{name: function(getattr(params, name), *ends) for name, ends in bounds.items()})
