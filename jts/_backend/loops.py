"""Forms of `lax.scan` and `lax.cond` that suit the platform.

On a CPU they skip the work that a series does not need. Side by side, they take every step with a
mask, since only a loop of fixed length runs without waiting for the host.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jts._backend import platforms
from jts._backend.entries import scan_by_entries
from jts._backend.indexing import element, with_element
from jts._backend.rules import with_reference
from jts._types import Tree

type Step[Carry] = Callable[[Carry, Tree], tuple[Carry, Tree]]

# Reverse mode may keep this many numbers of the carry. Beyond that, it recomputes them in blocks.
_LARGEST_TAPE = 4096
# This bounds the numbers, and so the memory, that `map_in_batches` works on at once.
_LARGEST_BATCH = 1 << 21
_LONGEST_UNROLLED = 6  # A scan this short becomes straight code, which fuses but compiles each step anew.
_MOST_SEPARATE_ENTRIES = 128  # More take long to compile, and no longer fit one kernel's arguments.
_STEPS_PER_ITERATION = 3  # Unrolling more steps saves trips through memory, and takes longer to compile.


class Steps(NamedTuple):
    """The `full` step of a filter, and a cheaper one for its steady state.

    The two agree on a regular input, such as a point without a gap, once the carry `is_steady`.
    """

    full: Step
    steady_state: Step
    is_steady: Callable[[Tree], Array]


def scan[Carry](step: Step[Carry], carry: Carry, xs: Tree, reverse: bool = False) -> tuple[Carry, Tree]:
    """`lax.scan`. Side by side, it fuses several steps, so that the carry goes through memory less often."""
    if not platforms.current().side_by_side:
        return lax.scan(step, carry, xs, reverse=reverse)
    if reverse:
        flip = partial(jax.tree.map, lambda x: x[::-1])
        carry, outputs = scan(step, carry, flip(xs))
        return carry, flip(outputs)
    length = len(jax.tree.leaves(xs)[0])
    if 0 < length <= _LONGEST_UNROLLED:
        return unrolled(step, carry, xs)
    is_small = length and _size(carry) + _size(xs) // length <= _MOST_SEPARATE_ENTRIES
    by_entries = is_small and scan_by_entries(step, carry, xs)
    return by_entries or lax.scan(step, carry, xs, unroll=_STEPS_PER_ITERATION)


def unrolled[Carry](step: Step[Carry], carry: Carry, xs: Tree) -> tuple[Carry, Tree]:
    """`lax.scan` as straight code, with no loop left for later passes to see."""
    outputs = []
    for t in range(len(jax.tree.leaves(xs)[0])):
        carry, output = step(carry, jax.tree.map(partial(lax.index_in_dim, index=t, keepdims=False), xs))
        outputs.append(output)
    return carry, jax.tree.map(lambda *parts: jnp.stack(parts), *outputs)


def masked[Carry](step: Step[Carry]) -> Step[Carry]:
    """Makes a step take inputs (wanted, x). Unless `wanted`, it keeps the carry and outputs zeros."""

    def masked_step(carry: Carry, inputs: tuple[Array, Tree]) -> tuple[Carry, Tree]:
        stepped, output = step(carry, inputs[1])
        kept = carry, jax.tree.map(jnp.zeros_like, output)
        return jax.tree.map(partial(jnp.where, inputs[0]), (stepped, output), kept)

    return masked_step


def scan_while[Carry](
    goes_on: Callable[[Carry], Array], step: Step[Carry], carry: Carry, xs: Tree, start: Array
) -> tuple[Carry, Tree]:
    """`lax.scan` over `xs[start:]` for as long as `goes_on(carry)`. The other outputs are zero."""
    length = len(jax.tree.leaves(xs)[0])
    if platforms.current().side_by_side:
        begun = jnp.arange(length) >= start
        return scan(lambda carry, x: masked(step)(carry, (x[0] & goes_on(carry), x[1])), carry, (begun, xs))
    state = start, carry, _blank_outputs(step, carry, xs)
    return lax.while_loop(lambda s: (s[0] < length) & goes_on(s[1]), partial(_next, step, xs), state)[1:]


def scan_from[Carry](
    steps: Steps, carry: Carry, xs: Tree, regular: Array, start: Array
) -> tuple[Carry, Tree]:
    """`lax.scan` over `xs[start:]`. Earlier outputs are zero and, on a CPU, cost nothing."""
    if platforms.current().side_by_side:
        return scan(masked(steps.full), carry, (jnp.arange(len(regular)) >= start, xs))

    def unfinished(state: tuple) -> Array:
        return state[0] < len(regular)

    def is_regular(state: tuple) -> Array:
        return unfinished(state) & element(regular, state[0])

    def needs_full_step(state: tuple) -> Array:
        return unfinished(state) & ~(element(regular, state[0]) & steps.is_steady(state[1]))

    def until_next_gap(state: tuple) -> tuple:
        state = lax.while_loop(needs_full_step, partial(_next, steps.full, xs), state)
        return lax.while_loop(is_regular, partial(_next, steps.steady_state, xs), state)

    blank = _blank_outputs(steps.steady_state, carry, xs)
    return lax.while_loop(unfinished, until_next_gap, (start, carry, blank))[1:]


def reversible_scan_from[Carry](
    steps: Steps, carry: Carry, xs: Tree, regular: Array, start: Array
) -> tuple[Carry, Tree]:
    """`scan_from` in blocks of a fixed length. Reverse mode keeps O(sqrt(length)) copies of the carry."""
    length = len(regular)
    begun = jnp.arange(length) >= start
    if length * _size(carry) <= _LARGEST_TAPE:
        return scan(masked(steps.full), carry, (begun, xs))

    def run_block(carry: Carry, block: tuple[Array, Array, Tree]) -> tuple[Carry, Tree]:
        begun, regular, xs = block
        in_full = jax.checkpoint(lambda: scan(masked(steps.full), carry, (begun, xs)), prevent_cse=False)
        if platforms.current().side_by_side:
            return in_full()
        ways = [
            lambda: (carry, _blank_outputs(steps.steady_state, carry, xs)),
            in_full,
            lambda: lax.scan(steps.steady_state, carry, xs),
        ]
        is_steady = begun[0] & regular.all() & steps.is_steady(carry)
        return lax.switch(begun[-1].astype(jnp.int32) + is_steady, ways)

    carry, outputs = lax.scan(run_block, carry, in_blocks((begun, regular, xs), math.isqrt(length)))
    return carry, from_blocks(outputs, length)


def in_blocks(xs: Tree, width: int) -> Tree:
    """Cuts the leading axis into (blocks, width), with zeros in front to fill the first block."""

    def cut(x: Array) -> Array:
        padded = jnp.pad(x, [(-len(x) % width, 0)] + [(0, 0)] * (x.ndim - 1))
        return padded.reshape(len(padded) // width, width, *x.shape[1:])

    return jax.tree.map(cut, xs)


def from_blocks(blocks: Tree, length: int) -> Tree:
    """Inverts `in_blocks`."""
    return jax.tree.map(lambda x: lax.collapse(x, 0, 2)[len(x) * x.shape[1] - length :], blocks)


def scan_in_place[Carry](step: Step[Carry], carry: Carry, xs: Tree) -> tuple[Carry, Tree]:
    """`scan` that on a CPU, under `vmap`, reads and writes each series where it lies, with no transposes."""
    if platforms.current().side_by_side:
        return scan(step, carry, xs)
    closed, constants = jax.closure_convert(step, carry, jax.tree.map(lambda x: x[0], xs))

    def bound(constants: list, carry: Carry, x: Tree) -> tuple[Carry, Tree]:
        return closed(carry, x, *constants)

    def scanned(constants: list, carry: Carry, xs: Tree) -> tuple[Carry, Tree]:
        return lax.scan(partial(bound, constants), carry, xs)

    def indexed(constants: list, carry: Carry, xs: Tree) -> tuple[Carry, Tree]:
        step, length = partial(bound, constants), len(jax.tree.leaves(xs)[0])
        return lax.fori_loop(0, length, partial(_step_at, step, xs), (carry, _blank_outputs(step, carry, xs)))

    return with_reference(indexed, scanned)(constants, carry, xs)


def map_in_batches(function: Callable, xs: Array, size: int) -> Tree:
    """`lax.map`, in batches on an accelerator. Each call works on about `size` numbers."""
    if not platforms.current().side_by_side:
        return lax.map(function, xs)
    return lax.map(function, xs, batch_size=min(max(_LARGEST_BATCH // size, 1), len(xs)))


def general_if[Result](
    needed: Array | bool, general: Callable[[], Result], special: Callable[[], Result]
) -> Result:
    """`lax.cond` where `general` is right for every series, and `special` is a shortcut unless `needed`.

    Side by side, all series take the general branch if any of them needs it.
    """
    if isinstance(needed, bool):
        return general() if needed else special()
    return lax.cond(in_any_series(needed) if platforms.current().side_by_side else needed, general, special)


@custom_vmap
def in_any_series(condition: Array) -> Array:
    """The condition or, under `vmap`, whether any member meets it; a `cond` on this runs one branch."""
    return condition


in_any_series.def_vmap(lambda size, batched, condition: (in_any_series(condition.any(0)), False))


def _size(tree: Tree) -> int:
    return sum(jnp.size(leaf) for leaf in jax.tree.leaves(tree))


def _next(step: Step, xs: Tree, state: tuple) -> tuple:
    """Takes (t, carry, outputs) through `xs[t]`."""
    return state[0] + 1, *_step_at(step, xs, state[0], state[1:])


def _step_at(step: Step, xs: Tree, t: Array, state: tuple) -> tuple[Tree, Tree]:
    """Takes (carry, outputs) through `xs[t]`."""
    carry, output = step(state[0], jax.tree.map(lambda x: element(x, t), xs))
    return carry, jax.tree.map(lambda ys, y: with_element(ys, t, y), state[1], output)


def _blank_outputs(step: Step, carry: Tree, xs: Tree) -> Tree:
    outputs = jax.eval_shape(lambda: lax.scan(step, carry, xs)[1])
    return jax.tree.map(lambda y: jnp.zeros(y.shape, y.dtype), outputs)
