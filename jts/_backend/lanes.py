"""A loop in which every series takes its own number of steps, and pays for no others.

A CPU runs it for one series after another. Side by side, each round gathers active series into a fixed
number of lanes, so a lane that falls free goes to a waiting series. As those run out, the rounds move
to fewer lanes. The host is asked once a round whether to go on, and once for the kind of step.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jts._backend import platforms

SCOPE = "lanes"  # The name by which `whole_loop` and the benchmarks find these loops.

_WIDE = 8192  # Enough lanes to keep a device busy.
_MOST_ENTRIES = 1 << 16  # Lanes times state size. Wider rounds run no faster, and end with more lanes idle.
_NARROW = 2048  # On fewer lanes, a step takes as long as launching its kernels.
_SHRINKAGE = 16  # Each width is compiled anew, so there are few.


class Loop(NamedTuple):
    """Functions of one series, which must close over no array.

    Attributes:
        step: (kind, data, state) to the next state. Side by side, `kind` is a plain integer.
        kind_of: (data, state) to the kind of step needed next. A round takes series of one kind.
        n_kinds: How many kinds there are.
        state_size: That of the filter inside a step.
    """

    step: Callable[[Array | int, Any, Any], Any]
    kind_of: Callable[[Any, Any], Array]
    n_kinds: int
    state_size: int


def while_active(loop: Loop, data: Any, state: Any) -> Any:
    """Repeats the step while `state.active`."""
    platform = platforms.current()

    def alone(data: Any, state: Any) -> Any:
        return lax.while_loop(lambda x: x.active, lambda x: loop.step(loop.kind_of(data, x), data, x), state)

    if not platform.side_by_side:
        with jax.named_scope(SCOPE):
            return alone(data, state)
    either = custom_vmap(alone)
    either.def_vmap(partial(_in_rounds, loop, platform))
    return either(data, state)


def widths(count: int, state_size: int) -> list[int]:
    """The numbers of lanes for a batch. At most a quarter of a large one keeps the temporaries small."""
    found = [min(count, max(min(-(-count // 4), _MOST_ENTRIES // state_size), _WIDE))]
    while found[-1] > _NARROW:
        found.append(-(-found[-1] // _SHRINKAGE))
    return found


def _in_rounds(
    loop: Loop, platform: platforms.Platform, count: int, mapped: list, data: Any, state: Any
) -> tuple[Any, Any]:
    axes = jax.tree.map(lambda flag: 0 if flag else None, mapped[0]), 0
    state = jax.tree.map(
        lambda x, flag: x if flag else jnp.broadcast_to(x, (count, *x.shape)), state, mapped[1]
    )

    def of_kind(width: int, kind: int, waiting: Array, state: Any) -> Any:
        (lanes,) = jnp.nonzero(waiting[kind], size=width, fill_value=count)

        def gather(x: Array, is_mapped: bool = True) -> Array:
            return x.at[lanes].get(mode="clip") if is_mapped else x

        gathered = jax.tree.map(gather, data, mapped[0]), jax.tree.map(gather, state)
        with platforms.within_series(platform._replace(lanes=width)):
            stepped = jax.vmap(partial(loop.step, kind), axes)(*gathered)
        return jax.tree.map(lambda old, new: old.at[lanes].set(new, mode="drop"), state, stepped)

    def take_round(width: int, state: Any) -> Any:
        waiting = state.active & (
            jax.vmap(loop.kind_of, axes)(data, state) == jnp.arange(loop.n_kinds)[:, None]
        )
        ways = [partial(of_kind, width, kind) for kind in range(loop.n_kinds)]
        return lax.switch(jnp.argmax(waiting.sum(1)), ways, waiting, state)

    def exceeds(limit: int, state: Any) -> Array:
        return state.active.sum() > limit

    stages = widths(count, loop.state_size) if isinstance(count, int) else [_WIDE]
    for width, narrower in zip(stages, [*stages[1:], 0]):
        with jax.named_scope(f"{SCOPE}_{width}"):
            state = lax.while_loop(partial(exceeds, narrower), partial(take_round, width), state)
    return state, jax.tree.map(lambda _: True, state)
