"""How the fit of one series ended."""

import enum
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend.rules import with_reference
from jts._kernels.derivatives import gate_gradient


class Status(enum.IntEnum):
    """How the fit of one series ended. A batch holds an integer array of these.

    Attributes:
        OK: The optimiser reached a maximum.
        BOUNDARY: A valid maximum with a root on the unit circle, or a parameter at its bound.
        MAX_STEPS: The optimiser stopped early; the estimates are the best that it found.
        DEGENERATE: The series is constant or fitted exactly, or a system's variables are collinear.
        TOO_SHORT: There are fewer observations than parameters, or gaps in the regressors take over a
            quarter of them. Results are NaN.
        NON_FINITE: The data holds an infinity, or the likelihood is undefined. Results are NaN.
    """

    OK = 0
    BOUNDARY = 1
    MAX_STEPS = 2
    DEGENERATE = 3
    TOO_SHORT = 4
    NON_FINITE = 5


def flag(condition: Array | bool, status: Status) -> Array:
    """`status` where `condition` holds, else `OK`."""
    return jnp.where(condition, jnp.int32(status.value), jnp.int32(Status.OK.value))


def worst(*statuses: Array) -> Array:
    """The gravest of several statuses."""
    return jnp.stack(statuses).max(0)


def is_ok(status: Array) -> Array:
    """Whether there is nothing to report."""
    return status == Status.OK.value


def is_converged(status: Array) -> Array:
    """Whether the estimates are a maximum of the likelihood."""
    return status <= Status.BOUNDARY.value


def is_usable(status: Array) -> Array:
    """Whether there are estimates at all."""
    return status <= Status.DEGENERATE.value


def blank_unless[Tree](usable: Array, tree: Tree) -> Tree:
    """Replaces every real number by NaN unless `usable`."""

    def blank(x: Array) -> Array:
        return jnp.where(usable, x, jnp.nan) if jnp.issubdtype(x.dtype, jnp.floating) else x

    return jax.tree.map(blank, tree)


def unless_failed(function: Callable[..., tuple], *data: Array) -> tuple:
    """Calls a function whose last result is a status.

    Unless that status is OK, the real results are NaN and their gradient is zero.
    """

    def guarded(*data: Array) -> tuple:
        results = function(*data)
        return blank_unless(is_ok(results[-1]), results)

    def gated(*data: Array) -> tuple:
        status = function(*lax.stop_gradient(data))[-1]
        return guarded(*gate_gradient(is_ok(status), data))

    # Closing the gate takes a trial run, which only differentiation needs to pay for.
    return with_reference(guarded, gated)(*data)
