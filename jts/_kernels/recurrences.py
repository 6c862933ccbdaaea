"""Chains of first-order linear recurrences, written once and solved to suit the platform.

A `step` is elementwise code that calls `recur(name, a, b)` for each recurrence x <- a x + b and gets
back the values before and after. A CPU runs it point by point in one scan. An accelerator runs it
once on whole arrays, with a parallel prefix scan for each recurrence.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend.loops import scan_in_place
from jts._kernels.polynomials import divide

_MOST_SEPARATE_LAGS = 8

State = dict[str, Array]
Recur = Callable[[str, Any, Any], tuple[Array, Array]]
Step = Callable[[Recur, Any], Any]


def solve(step: Step, state: State, xs: Any) -> tuple[State, Any]:
    """Runs `step` along the leading axis of `xs`: the last state and the outputs."""
    return lax.platform_dependent(
        state, xs, cpu=partial(in_sequence, step), default=partial(in_parallel, step)
    )


def in_sequence(step: Step, state: State, xs: Any) -> tuple[State, Any]:
    def body(before: State, x: Any) -> tuple[State, Any]:
        after = dict(before)

        def recur(name: str, a: Any, b: Any) -> tuple[Array, Array]:
            after[name] = a * before[name] + b
            return before[name], after[name]

        return after, step(recur, x)

    return scan_in_place(body, state, xs)


def in_parallel(step: Step, state: State, xs: Any) -> tuple[State, Any]:
    length, last = len(jax.tree.leaves(xs)[0]), dict(state)

    def compose(first: tuple[Array, Array], then: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0] * then[0], then[0] * first[1] + then[1]

    def recur(name: str, a: Any, b: Any) -> tuple[Array, Array]:
        start = state[name]
        maps = tuple(jnp.broadcast_to(jnp.asarray(x, start.dtype), (length, *start.shape)) for x in (a, b))
        slope, shift = lax.associative_scan(compose, maps)
        values = slope * start + shift
        last[name] = values[-1]
        return jnp.concatenate([start[None], values[:-1]]), values

    return last, step(recur, xs)


def running_sums(x: Array) -> Array:
    """`cumsum` along the leading axis, which on a CPU takes one pass and compiles whole."""
    return solve(lambda recur, x: recur("sum", 1, x)[1], {"sum": jnp.zeros_like(x[0])}, x)[1]


def all_pole(denominator: Array, x: Array) -> Array:
    """y with denominator(B) y = x, from rest. The denominator starts with 1."""
    if len(denominator) == 1:
        return x
    if len(denominator) == 2:
        return solve(lambda recur, x: recur("y", -denominator[1], x)[1], {"y": jnp.zeros_like(x[0])}, x)[1]
    if len(denominator) > _MOST_SEPARATE_LAGS:
        return divide(x, denominator)

    def step(past: list[Array], x: Array) -> tuple[list[Array], Array]:
        y = sum((-c * old for c, old in zip(feedback[::-1], past[::-1])), x)
        return [y, *past[:-1]], y

    # As separate numbers, the lags of many series lie side by side in vectors.
    feedback = list(denominator[1:])
    return scan_in_place(step, [jnp.zeros_like(x[0])] * len(feedback), x)[1]
