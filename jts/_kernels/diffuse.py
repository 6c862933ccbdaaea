"""The exact diffuse start of a differenced model.

The levels before the sample are unknown. Each of the first informative observations pins down one
of them and leaves the likelihood. Which ones do, and with what gain, depends only on the gaps and
on the differencing polynomial, so it is worked out once for a series and not once an evaluation.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._backend.indexing import element, pick, with_element
from jts._kernels.floats import epsilon
from jts._kernels.shifts import shift_left


class Pins(NamedTuple):
    """Which observations pin the start down.

    `gain_index` (T,) is the row of `gains` that a point uses; row zero is zero. `undetermined` (T,) marks
    points whose prediction depends on an unknown level. `unknown` holds, as rows, the directions of
    the state that are still unknown at the end.
    """

    gain_index: Array
    gains: Array
    undetermined: Array
    unknown: Array


def all_unknown(difference: Array, order: Array | int) -> Array:
    """The unknown directions before the first observation. `difference` may end in zeros."""
    size = len(difference) - 1
    return jnp.eye(size, dtype=difference.dtype) * (jnp.arange(size) < order)


def pin(difference: Array, unknown: Array, observed: Array, start: Array) -> Pins:
    """Eliminates unknown directions, with pivoting, as the points from `start` on reveal them."""
    size, length = len(unknown), len(observed)
    gains = jnp.zeros((size + 1, size), unknown.dtype)
    if not size:
        return Pins(jnp.zeros(length, jnp.int32), gains, jnp.zeros(length, bool), unknown)
    difference, unknown = lax.stop_gradient((difference, unknown))
    rank = jnp.any(unknown != 0, axis=1).sum(dtype=jnp.int32)

    def step(carry: tuple[Array, Array, Array], seen: Array) -> tuple[tuple, tuple[Array, Array]]:
        found, gains, unknown = carry
        effects = unknown[:, 0]
        moved = shift_left(unknown) - effects[:, None] * difference[1:]
        pivot = jnp.argmax(jnp.abs(effects))
        # Effects are ratios of small integers, so anything tiny is rounding error.
        undetermined = jnp.abs(element(effects, pivot)) > epsilon(unknown) ** 0.5
        pinned = undetermined & seen
        gain = jnp.where(pinned, element(moved, pivot) / element(effects, pivot), 0)
        resolved = pinned & (jnp.arange(size) == pivot)
        row = jnp.where(pinned, found + 1, 0)
        unknown = jnp.where(resolved[:, None], 0, moved - effects[:, None] * gain)
        return (found + pinned, with_element(gains, row, gain), unknown), (row, undetermined)

    carry = jnp.int32(0), gains, unknown
    (_, gains, unknown), outputs = loops.scan_while(lambda c: c[0] < rank, step, carry, observed, start)
    return Pins(outputs[0], gains, outputs[1], unknown)


def differences(difference: Array, rows: Array, regular: Array, pins: Pins) -> Array:
    """`difference(B)` applied to each row (m, T), with a gap bridged by its own prediction.

    The rows are zero at gaps. The result is zero except at `regular` points, and free of the unknown
    starting levels.
    """
    if len(difference) == 1:
        return rows

    def step(state: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        values, is_regular, index = inputs
        errors = values - state[:, 0]
        taken = jnp.where(is_regular, values, state[:, 0])
        state = shift_left(state) - taken[:, None] * difference[1:]
        return state + errors[:, None] * pick(pins.gains, index), jnp.where(is_regular, errors, 0)

    state = jnp.zeros((len(rows), len(difference) - 1), rows.dtype)
    return loops.scan(step, state, (rows.T, regular, pins.gain_index))[1].T
