"""The entries of parameter records: which are fixed, and which belong to a regressor."""

import dataclasses
from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._record import Parameters
from jts._tables import axes_of

type Fixed = dict[str, Array]  # For some fields, the values to hold, with NaN for entries to estimate.


def with_fixed[P: Parameters](params: P, fixed: Fixed) -> P:
    held = {name: jnp.where(jnp.isnan(x), getattr(params, name), x) for name, x in fixed.items()}
    return dataclasses.replace(params, **held)


def fixed_entries[P: Parameters](params: P, fixed: Fixed) -> P:
    """A record like `params` that marks what is fixed."""
    none = jax.tree.map(lambda x: jnp.zeros(x.shape, bool), params)
    return dataclasses.replace(none, **{name: ~jnp.isnan(x) for name, x in fixed.items()})


def named_entries(params: Parameters, names: Collection[str]) -> np.ndarray:
    """Marks the flattened entries of the fields with these names."""
    return np.concatenate([np.full(getattr(params, name).size, name in names) for name in axes_of(params)])


def along_regressors[P: Parameters](params: P, marked: Array) -> P:
    """A record like `params` that marks the coefficients of the `marked` regressors."""

    def of_field(shape: tuple[int, ...], axes: tuple[str, ...]) -> Array:
        if "regressor" not in axes:
            return jnp.zeros(shape, bool)
        return jax.lax.broadcast_in_dim(marked, shape, [axes.index("regressor")])

    return type(params)(**{k: of_field(getattr(params, k).shape, x) for k, x in axes_of(params).items()})


def count_regressors[P: Parameters](params: P) -> int:
    """The length of the parameters' "regressor" axis, or zero if they have none."""
    for name, axes in axes_of(params).items():
        if "regressor" in axes:
            return getattr(params, name).shape[axes.index("regressor") - len(axes)]
    return 0
