"""Forms of `lax.scan` and `lax.cond` that skip work, or copies, which the plain ones would do."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jts._backend.indexing import element, with_element
from jts._backend.rules import with_reference

Step = Callable[[Any, Any], tuple[Any, Any]]

_LARGEST_TAPE = 4096
_LARGEST_BATCH = 1 << 21


class Steps(NamedTuple):
    """The `full` step, and a cheaper one that equals it on an easy input if the carry `is_settled`."""

    full: Step
    coast: Step
    is_settled: Callable[[Any], Array]


def scan_from(steps: Steps, carry: Any, xs: Any, easy: Array, start: Array) -> tuple[Any, Any]:
    """`lax.scan` over `xs[start:]`. Earlier outputs are zero and cost nothing."""

    def take(step: Step, state: tuple) -> tuple:
        return state[0] + 1, *_step_at(step, xs, state[0], state[1:])

    def unfinished(state: tuple) -> Array:
        return state[0] < len(easy)

    def is_easy(state: tuple) -> Array:
        return unfinished(state) & element(easy, state[0])

    def is_hard(state: tuple) -> Array:
        return unfinished(state) & ~(element(easy, state[0]) & steps.is_settled(state[1]))

    def settle_then_coast(state: tuple) -> tuple:
        state = lax.while_loop(is_hard, partial(take, steps.full), state)
        return lax.while_loop(is_easy, partial(take, steps.coast), state)

    blank = _blank_outputs(steps.coast, carry, xs)
    return lax.while_loop(unfinished, settle_then_coast, (start, carry, blank))[1:]


def reversible_scan_from(steps: Steps, carry: Any, xs: Any, easy: Array, start: Array) -> tuple[Any, Any]:
    """`scan_from` in blocks of a fixed length. Reverse mode keeps O(sqrt(length)) copies of the carry."""

    def masked(carry: Any, inputs: tuple[Array, Any]) -> tuple[Any, Any]:
        stepped, output = steps.full(carry, inputs[1])
        kept = carry, jax.tree.map(jnp.zeros_like, output)
        return jax.tree.map(partial(jnp.where, inputs[0]), (stepped, output), kept)

    length = len(easy)
    begun = jnp.arange(length) >= start
    if length * sum(leaf.size for leaf in jax.tree.leaves(carry)) <= _LARGEST_TAPE:
        return lax.scan(masked, carry, (begun, xs))

    def run_block(carry: Any, block: tuple[Array, Array, Any]) -> tuple[Any, Any]:
        begun, easy, xs = block
        ways = [
            lambda: (carry, _blank_outputs(steps.coast, carry, xs)),
            jax.checkpoint(lambda: lax.scan(masked, carry, (begun, xs)), prevent_cse=False),
            lambda: lax.scan(steps.coast, carry, xs),
        ]
        coasts = begun[0] & easy.all() & steps.is_settled(carry)
        return lax.switch(begun[-1].astype(jnp.int32) + coasts, ways)

    width = math.isqrt(length)
    extra = -length % width

    def in_blocks(x: Array) -> Array:
        front = jnp.zeros((extra, *x.shape[1:]), x.dtype)
        return jnp.concatenate([front, x]).reshape(-1, width, *x.shape[1:])

    carry, outputs = lax.scan(run_block, carry, jax.tree.map(in_blocks, (begun, easy, xs)))
    return carry, jax.tree.map(lambda y: y.reshape(-1, *y.shape[2:])[extra:], outputs)


def scan_in_place(step: Step, carry: Any, xs: Any) -> tuple[Any, Any]:
    """`lax.scan` that under `vmap` reads and writes each series where it lies, with no transposes."""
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
    wide = partial(lax.map, function, batch_size=min(max(_LARGEST_BATCH // size, 1), len(xs)))
    return lax.platform_dependent(xs, cpu=partial(lax.map, function), default=wide)


def one_of(condition: Array, if_true: Callable[[Array], Any], if_false: Callable[[Array], Any]) -> Any:
    """`lax.cond` whose branches are told if they are wanted: side by side both run, and one can idle."""
    return lax.cond(condition, lambda: if_true(condition), lambda: if_false(~condition))


@custom_vmap
def in_any_series(condition: Array) -> Array:
    """The condition or, under `vmap`, whether any member meets it; a `cond` on this runs one branch."""
    return condition


in_any_series.def_vmap(lambda size, batched, condition: (in_any_series(condition.any(0)), False))


def _step_at(step: Step, xs: Any, t: Array, state: tuple) -> tuple[Any, Any]:
    """Takes (carry, outputs) through `xs[t]`."""
    carry, output = step(state[0], jax.tree.map(lambda x: element(x, t), xs))
    return carry, jax.tree.map(lambda ys, y: with_element(ys, t, y), state[1], output)


def _blank_outputs(step: Step, carry: Any, xs: Any) -> Any:
    outputs = jax.eval_shape(lambda: lax.scan(step, carry, xs)[1])
    return jax.tree.map(lambda y: jnp.zeros(y.shape, y.dtype), outputs)
