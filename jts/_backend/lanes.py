"""A loop in which every series takes its own number of steps, and pays for no others.

A CPU runs it for one series after another. Side by side, each round gathers active series into a fixed
number of lanes, so a lane that falls free goes to a waiting series. As those run out, the rounds move
to fewer lanes. The host is asked once a round whether to go on, and once for the kind of step.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jts._backend import platforms
from jts._types import Tree

SCOPE = "lanes"  # The name by which `whole_loop` and the benchmarks find these loops.

_WIDE = 8192  # This many lanes keep a device busy.
# This bounds lanes times state size. Wider rounds run no faster, and end with more lanes idle.
_MOST_ENTRIES = 1 << 16
_NARROW = 2048  # On fewer lanes, a step takes as long as launching its kernels.
_SHRINKAGE = 16  # Each width is this many times the next. Each is compiled anew, so there should be few.


class _State(Protocol):
    @property
    def active(self) -> Array: ...


class Loop(NamedTuple):
    """Functions of one series, which must close over no array.

    Attributes:
        step: (kind, data, state) to the next state. Side by side, `kind` is a plain integer.
        kind_of: (data, state) to the kind of step needed next. A round takes series of one kind.
        n_kinds: How many kinds there are.
        state_size: The size of the state of the filter inside a step.
    """

    step: Callable[[Array | int, Tree, Tree], Tree]
    kind_of: Callable[[Tree, Tree], Array]
    n_kinds: int
    state_size: int


def while_active[State: _State](loop: Loop, data: Tree, state: State) -> State:
    """Repeats the step while `state.active`."""
    platform = platforms.current()

    def alone(data: Tree, state: State) -> State:
        return lax.while_loop(lambda x: x.active, lambda x: loop.step(loop.kind_of(data, x), data, x), state)

    if not platform.side_by_side:
        with jax.named_scope(SCOPE):
            return alone(data, state)
    either = custom_vmap(alone)
    either.def_vmap(partial(_in_rounds, loop, platform))
    return either(data, state)


def widths(count: int, state_size: int) -> list[int]:
    """The numbers of lanes for a batch, widest first.

    A large batch gets lanes for at most a quarter of its series, which keeps the temporaries small.
    """
    found = [min(count, max(min(-(-count // 4), _MOST_ENTRIES // state_size), _WIDE))]
    while found[-1] > _NARROW:
        found.append(-(-found[-1] // _SHRINKAGE))
    return found


def _in_rounds[State: _State](
    loop: Loop, platform: platforms.Platform, count: int, mapped: list, data: Tree, state: State
) -> tuple[State, Tree]:
    axes = jax.tree.map(lambda flag: 0 if flag else None, mapped[0]), 0
    state = jax.tree.map(
        lambda x, flag: x if flag else jnp.broadcast_to(x, (count, *x.shape)), state, mapped[1]
    )

    def of_kind(width: int, kind: int, waiting: Array, state: State) -> State:
        (lanes,) = jnp.nonzero(waiting[kind], size=width, fill_value=count)

        def gather(x: Array, is_mapped: bool = True) -> Array:
            return x.at[lanes].get(mode="clip") if is_mapped else x

        gathered = jax.tree.map(gather, data, mapped[0]), jax.tree.map(gather, state)
        with platforms.within_series(platform._replace(lanes=width)):
            stepped = jax.vmap(partial(loop.step, kind), axes)(*gathered)
        return jax.tree.map(lambda old, new: old.at[lanes].set(new, mode="drop"), state, stepped)

    def take_round(width: int, state: State) -> State:
        kinds = jax.vmap(loop.kind_of, axes)(data, state)
        waiting = state.active & (kinds == jnp.arange(loop.n_kinds)[:, None])
        ways = [partial(of_kind, width, kind) for kind in range(loop.n_kinds)]
        return lax.switch(jnp.argmax(waiting.sum(1)), ways, waiting, state)

    def exceeds(limit: int, state: State) -> Array:
        return state.active.sum() > limit

    stages = widths(count, loop.state_size) if isinstance(count, int) else [_WIDE]
    for width, narrower in zip(stages, [*stages[1:], 0]):
        with jax.named_scope(f"{SCOPE}_{width}"):
            state = lax.while_loop(partial(exceeds, narrower), partial(take_round, width), state)
    return state, jax.tree.map(lambda _: True, state)
