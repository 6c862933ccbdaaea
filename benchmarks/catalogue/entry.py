"""What the catalogue says about one function."""

import dataclasses
from collections.abc import Callable
from functools import partial

import jax

from benchmarks import data

KEY = jax.random.key(0)
HOST_ONLY = "jit|grad"
NO_GRADIENT = "grad"


def key_for(tree):
    """Under `vmap` each series needs a key of its own, or the draws would be made only once."""
    traced = isinstance(jax.tree.leaves(tree)[0], jax.core.Tracer)
    return jax.random.fold_in(KEY, jax.lax.axis_index("series")) if traced else KEY


@dataclasses.dataclass(frozen=True)
class Inputs:
    """`make(count, length)` gives series, which need `time_axis`, or else systems or matrices."""

    make: Callable = data.varied
    count: int = 2000
    length: int = 700
    longest: int | None = 1_000_000
    kind: str = "series"


def systems(k, count=None, longest=100_000, **options):
    make = partial(data.systems, k=k, **options)
    return Inputs(make, count or 3000 // k**2 + 4, longest=longest, kind="systems")


@dataclasses.dataclass(frozen=True)
class Way:
    """A peer's `call` on one series, or on the `whole` panel, after an untimed `prepare`."""

    name: str
    call: Callable
    prepare: Callable = lambda y: y
    whole: bool = False


statsmodels = partial(Way, "statsmodels")


@dataclasses.dataclass(frozen=True)
class Entry:
    """`call` takes the data or, if there is an untimed `prepare` such as a fit, its result.

    `skip` is a regular expression for the variants that do not apply.
    """

    call: Callable
    peers: tuple[Way, ...] = ()
    inputs: Inputs = Inputs()
    prepare: Callable | None = None
    skip: str = "^$"


def methods(prepare, prepare_peer, inputs):
    """Makes entries for what follows one kind of fit."""

    def entry(call, peer=None, skip="^$", **sizes):
        peers = (statsmodels(peer, prepare_peer),) if peer else ()
        return Entry(call, peers, dataclasses.replace(inputs, **sizes), prepare, skip)

    return entry
