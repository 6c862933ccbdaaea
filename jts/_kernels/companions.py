"""Filters further series with the gaps, and so with the gains, of a first one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._backend import platforms
from jts._kernels import kalman

# Side by side, one loop over a series this long and its companions would hold twice the memory of two loops.
_LONG = 256


class Companions(NamedTuple):
    """For each further series: the last state's mean, the predictions, and the standardised innovations."""

    means: Array
    predictions: Array
    innovations: Array


def run(
    system: kalman.System,
    belief: kalman.Belief,
    data: kalman.Observations,
    start: Array,
    means: Array,
    rows: Array,
) -> tuple[kalman.Run, Companions]:
    """`kalman.run` on the data, and on the `rows` from states with these `means`."""

    def filtered(mean: Array, values: Array) -> tuple[kalman.Run, Companions]:
        own = data._replace(values=values)
        found = kalman.run(system, belief._replace(mean=mean), own, start)
        return found, Companions(found.belief.mean, found.predictions, kalman.standardize(own, found)[0])

    if not len(rows):
        return kalman.run(system, belief, data, start), Companions(means, rows, rows)
    if platforms.current().side_by_side and rows.shape[1] >= _LONG:
        return kalman.run(system, belief, data, start), jax.vmap(filtered)(means, rows)[1]
    stacked = jnp.concatenate([belief.mean[None], means]), jnp.concatenate([data.values[None], rows])
    runs, others = jax.vmap(filtered)(*stacked)
    return jax.tree.map(lambda x: x[0], runs), jax.tree.map(lambda x: x[1:], others)
