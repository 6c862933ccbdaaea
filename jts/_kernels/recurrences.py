"""Chains of first-order linear recurrences, written once and solved to suit the platform.

A `step` is elementwise code that calls `recur(name, a, b)` for each recurrence x <- a x + b and gets
back the values before and after. A CPU runs it point by point in one scan. An accelerator runs it on
all short blocks of the series at once, from starting values that a parallel prefix scan provides.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops, platforms
from jts._backend.loops import scan_in_place
from jts._kernels.polynomials import divide
from jts._types import Tree

_MOST_SEPARATE_LAGS = 8  # Each lag that is carried as a separate number adds code, so more share one array.
# The steps of a block are unrolled, so longer blocks compile slowly; shorter ones lengthen the scan.
_BLOCK = 16

State = dict[str, Array]
Recur = Callable[[str, Array | float, Array], tuple[Array, Array]]
Step = Callable[[Recur, Tree], Tree]


def solve(step: Step, state: State, xs: Tree) -> tuple[State, Tree]:
    """Runs `step` along the leading axis of `xs`: the last state and the outputs."""
    return (in_parallel if platforms.current().side_by_side else in_sequence)(step, state, xs)


def in_sequence(step: Step, state: State, xs: Tree) -> tuple[State, Tree]:
    def body(before: State, x: Tree) -> tuple[State, Tree]:
        after, _, output = _take(step, before, x)
        return after, output

    return scan_in_place(body, state, xs)


class _Slope(NamedTuple):
    """A product of factors, and one less that product.

    Rounding each product of factors near one would add up to a drift of the level. The complement keeps
    those digits.
    """

    value: Array
    complement: Array

    def times(self, other: "_Slope") -> "_Slope":
        complement = self.complement * other.value + other.complement
        value = jnp.where(jnp.abs(complement) < 0.5, 1 - complement, self.value * other.value)
        return _Slope(value, complement)


def in_parallel(step: Step, state: State, xs: Tree) -> tuple[State, Tree]:
    """Finds each recurrence's value at the start of each block, in the order of their dependence."""
    length = len(jax.tree.leaves(xs)[0])
    blocks, wanted = loops.in_blocks((xs, jnp.ones(length, bool)), min(_BLOCK, length))

    def body(carry: tuple[State, dict], x: Tree) -> tuple[tuple[State, dict], Tree]:
        after, factors, output = _take(step, carry[0], x)
        moved = {name: carry[1][name].times(_Slope(a, 1 - a)) for name, a in factors.items()}
        return (after, carry[1] | moved), output

    @jax.jit
    @jax.vmap
    def through_blocks(state: State, xs: Tree, wanted: Array) -> tuple[tuple[State, dict], Tree]:
        """The last state with its slopes by the first, and the outputs."""
        ones = {name: _Slope(jnp.ones_like(x), jnp.zeros_like(x)) for name, x in state.items()}
        return loops.unrolled(loops.masked(body), (state, ones), (wanted, xs))

    def compose(first: tuple[_Slope, Array], then: tuple[_Slope, Array]) -> tuple[_Slope, Array]:
        return first[0].times(then[0]), then[0].value * first[1] + then[1]

    starts = {name: jnp.zeros((len(wanted), *x.shape), x.dtype) for name, x in state.items()}
    last = dict(state)
    for name in _take(step, state, jax.tree.map(lambda x: x[0], xs))[1]:
        (ends, slopes), _ = through_blocks(starts, blocks, wanted)
        slope, shift = lax.associative_scan(compose, (slopes[name], ends[name]))
        values = slope.value * state[name] + shift
        starts[name], last[name] = jnp.concatenate([state[name][None], values[:-1]]), values[-1]
    return last, loops.from_blocks(through_blocks(starts, blocks, wanted)[1], length)


def _take(step: Step, before: State, x: Tree) -> tuple[State, dict, Tree]:
    """The state after `x`, each recurrence's factor a in the order of the calls, and the output."""
    after, factors = dict(before), {}

    def recur(name: str, a: Array | float, b: Array) -> tuple[Array, Array]:
        after[name], factors[name] = a * before[name] + b, a
        return before[name], after[name]

    return after, factors, step(recur, x)


def running_sums(x: Array) -> Array:
    """`cumsum` along the leading axis, which on a CPU takes one pass and compiles whole."""
    return solve(lambda recur, x: recur("sum", 1, x)[1], {"sum": jnp.zeros_like(x[0])}, x)[1]


def run_lengths(mask: Array) -> Array:
    """How many true entries in a row end at each place."""
    return solve(lambda recur, x: recur("run", x, x)[1], {"run": jnp.int32(0)}, mask.astype(jnp.int32))[1]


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
