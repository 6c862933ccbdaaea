"""Forms of `lax.scan` and `lax.cond` that suit the platform.

On a CPU they skip the work that a series does not need. Side by side, they take every step with a
mask, since only a loop of fixed length runs without waiting for the host.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jts._backend import platforms
from jts._backend.entries import scan_by_entries
from jts._backend.indexing import element, with_element
from jts._backend.rules import with_reference

Step = Callable[[Any, Any], tuple[Any, Any]]

_LARGEST_TAPE = 4096
_LARGEST_BATCH = 1 << 21
_LONGEST_UNROLLED = 6
_MOST_SEPARATE_ENTRIES = 128  # More take long to compile, and no longer fit one kernel's arguments.


class Steps(NamedTuple):
    """The `full` step, and a cheaper one that equals it on an easy input if the carry `is_settled`."""

    full: Step
    coast: Step
    is_settled: Callable[[Any], Array]


def scan(step: Step, carry: Any, xs: Any, reverse: bool = False) -> tuple[Any, Any]:
    """`lax.scan`. Side by side, it takes several steps for each trip of the carry through memory."""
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
    return (is_small and scan_by_entries(step, carry, xs)) or lax.scan(step, carry, xs, unroll=3)


def unrolled(step: Step, carry: Any, xs: Any) -> tuple[Any, Any]:
    """`lax.scan` as straight code, with no loop left for later passes to see."""
    outputs = []
    for t in range(len(jax.tree.leaves(xs)[0])):
        carry, output = step(carry, jax.tree.map(partial(lax.index_in_dim, index=t, keepdims=False), xs))
        outputs.append(output)
    return carry, jax.tree.map(lambda *parts: jnp.stack(parts), *outputs)


def masked(step: Step) -> Step:
    """The step for inputs (wanted, x). Unless wanted, it keeps the carry and gives zeros."""

    def masked_step(carry: Any, inputs: tuple[Array, Any]) -> tuple[Any, Any]:
        stepped, output = step(carry, inputs[1])
        kept = carry, jax.tree.map(jnp.zeros_like, output)
        return jax.tree.map(partial(jnp.where, inputs[0]), (stepped, output), kept)

    return masked_step


def scan_while(goes_on: Callable[[Any], Array], step: Step, carry: Any, xs: Any, start: Array) -> tuple:
    """`lax.scan` over `xs[start:]` for as long as `goes_on(carry)`. The other outputs are zero."""
    length = len(jax.tree.leaves(xs)[0])
    if platforms.current().side_by_side:
        begun = jnp.arange(length) >= start
        return scan(lambda carry, x: masked(step)(carry, (x[0] & goes_on(carry), x[1])), carry, (begun, xs))
    state = start, carry, _blank_outputs(step, carry, xs)
    return lax.while_loop(lambda s: (s[0] < length) & goes_on(s[1]), partial(_next, step, xs), state)[1:]


def scan_from(steps: Steps, carry: Any, xs: Any, easy: Array, start: Array) -> tuple[Any, Any]:
    """`lax.scan` over `xs[start:]`. Earlier outputs are zero and, on a CPU, cost nothing."""
    if platforms.current().side_by_side:
        return scan(masked(steps.full), carry, (jnp.arange(len(easy)) >= start, xs))

    def unfinished(state: tuple) -> Array:
        return state[0] < len(easy)

    def is_easy(state: tuple) -> Array:
        return unfinished(state) & element(easy, state[0])

    def is_hard(state: tuple) -> Array:
        return unfinished(state) & ~(element(easy, state[0]) & steps.is_settled(state[1]))

    def settle_then_coast(state: tuple) -> tuple:
        state = lax.while_loop(is_hard, partial(_next, steps.full, xs), state)
        return lax.while_loop(is_easy, partial(_next, steps.coast, xs), state)

    blank = _blank_outputs(steps.coast, carry, xs)
    return lax.while_loop(unfinished, settle_then_coast, (start, carry, blank))[1:]


def reversible_scan_from(steps: Steps, carry: Any, xs: Any, easy: Array, start: Array) -> tuple[Any, Any]:
    """`scan_from` in blocks of a fixed length. Reverse mode keeps O(sqrt(length)) copies of the carry."""
    length = len(easy)
    begun = jnp.arange(length) >= start
    if length * _size(carry) <= _LARGEST_TAPE:
        return scan(masked(steps.full), carry, (begun, xs))

    def run_block(carry: Any, block: tuple[Array, Array, Any]) -> tuple[Any, Any]:
        begun, easy, xs = block
        in_full = jax.checkpoint(lambda: scan(masked(steps.full), carry, (begun, xs)), prevent_cse=False)
        if platforms.current().side_by_side:
            return in_full()
        ways = [
            lambda: (carry, _blank_outputs(steps.coast, carry, xs)),
            in_full,
            lambda: lax.scan(steps.coast, carry, xs),
        ]
        coasts = begun[0] & easy.all() & steps.is_settled(carry)
        return lax.switch(begun[-1].astype(jnp.int32) + coasts, ways)

    carry, outputs = lax.scan(run_block, carry, in_blocks((begun, easy, xs), math.isqrt(length)))
    return carry, from_blocks(outputs, length)


def in_blocks(xs: Any, width: int) -> Any:
    """Cuts the leading axis into (blocks, width), with zeros in front to fill the first block."""

    def cut(x: Array) -> Array:
        padded = jnp.pad(x, [(-len(x) % width, 0)] + [(0, 0)] * (x.ndim - 1))
        return padded.reshape(len(padded) // width, width, *x.shape[1:])

    return jax.tree.map(cut, xs)


def from_blocks(blocks: Any, length: int) -> Any:
    """Inverts `in_blocks`."""
    return jax.tree.map(lambda x: lax.collapse(x, 0, 2)[len(x) * x.shape[1] - length :], blocks)


def scan_in_place(step: Step, carry: Any, xs: Any) -> tuple[Any, Any]:
    """`scan` that on a CPU, under `vmap`, reads and writes each series where it lies, with no transposes."""
    if platforms.current().side_by_side:
        return scan(step, carry, xs)
    closed, constants = jax.closure_convert(step, carry, jax.tree.map(lambda x: x[0], xs))

    def bound(constants: list, carry: Any, x: Any) -> tuple[Any, Any]:
        return closed(carry, x, *constants)

    def scanned(constants: list, carry: Any, xs: Any) -> tuple[Any, Any]:
        return lax.scan(partial(bound, constants), carry, xs)

    def indexed(constants: list, carry: Any, xs: Any) -> tuple[Any, Any]:
        step, length = partial(bound, constants), len(jax.tree.leaves(xs)[0])
        return lax.fori_loop(0, length, partial(_step_at, step, xs), (carry, _blank_outputs(step, carry, xs)))

    return with_reference(indexed, scanned)(constants, carry, xs)


def map_in_batches(function: Callable, xs: Array, size: int) -> Any:
    """`lax.map` of work on about `size` numbers each, of which an accelerator takes many at once."""
    if not platforms.current().side_by_side:
        return lax.map(function, xs)
    return lax.map(function, xs, batch_size=min(max(_LARGEST_BATCH // size, 1), len(xs)))


def general_if(needed: Array | bool, general: Callable[[], Any], special: Callable[[], Any]) -> Any:
    """`lax.cond` whose first branch is right for every series. Side by side, all take the same one."""
    if isinstance(needed, bool):
        return general() if needed else special()
    return lax.cond(in_any_series(needed) if platforms.current().side_by_side else needed, general, special)


@custom_vmap
def in_any_series(condition: Array) -> Array:
    """The condition or, under `vmap`, whether any member meets it; a `cond` on this runs one branch."""
    return condition


in_any_series.def_vmap(lambda size, batched, condition: (in_any_series(condition.any(0)), False))


def _size(tree: Any) -> int:
    return sum(jnp.size(leaf) for leaf in jax.tree.leaves(tree))


def _next(step: Step, xs: Any, state: tuple) -> tuple:
    """Takes (t, carry, outputs) through `xs[t]`."""
    return state[0] + 1, *_step_at(step, xs, state[0], state[1:])


def _step_at(step: Step, xs: Any, t: Array, state: tuple) -> tuple[Any, Any]:
    """Takes (carry, outputs) through `xs[t]`."""
    carry, output = step(state[0], jax.tree.map(lambda x: element(x, t), xs))
    return carry, jax.tree.map(lambda ys, y: with_element(ys, t, y), state[1], output)


def _blank_outputs(step: Step, carry: Any, xs: Any) -> Any:
    outputs = jax.eval_shape(lambda: lax.scan(step, carry, xs)[1])
    return jax.tree.map(lambda y: jnp.zeros(y.shape, y.dtype), outputs)
