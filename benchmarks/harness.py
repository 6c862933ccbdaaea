"""Times a case: jts cold and warm, then each peer on the same data."""

import dataclasses
import resource
import sys
import time
from collections.abc import Callable

import jax
from threadpoolctl import threadpool_limits

from jts._backend.threads import cores


@dataclasses.dataclass
class Peer:
    """A peer's way to do `share` of the work; slow ones get a part, and their time is scaled up."""

    name: str
    run: Callable
    share: float = 1.0
    note: Callable | None = None  # Compares (our result, its result).
    one_core: bool = False  # On a panel, its time is then divided by the number of cores.


@dataclasses.dataclass
class Case:
    run: Callable
    peers: Callable[[], list[Peer]] = list  # Called late, so that their imports add no memory.
    target: float | None = None
    cold: bool = False  # Whether the ratio includes compilation.
    calls: int = 1  # Times are shown for one of so many calls.


def once(function):
    start = time.perf_counter()
    result = function()
    returned = time.perf_counter()
    pending = [leaf for leaf in jax.tree.leaves(result) if isinstance(leaf, jax.Array)]
    jax.block_until_ready(pending)
    # Searching a host result for JAX arrays would cost as much as a short call.
    return (time.perf_counter() if pending else returned) - start, result


def best(function, budget=1.5):
    """The shortest of up to 200 calls that fit in the budget, and a result."""
    shortest, result = once(function)
    for _ in range(min(int(budget / shortest), 200)):
        result = None
        elapsed, result = once(function)
        shortest = min(shortest, elapsed)
    return shortest, result


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def measure(name, case):
    """A row for each peer, the fastest first."""
    first, ours = once(case.run)
    memory = peak_megabytes()
    warm = first if case.cold else best(case.run)[0]
    row = {
        "case": name,
        "jts": duration(warm / case.calls),
        "compile": "included" if case.cold else f"{max(first - warm, 0):.1f} s",
        "peak MB": round(memory),
    }
    timed = []
    for peer in case.peers():
        elapsed, theirs = once(peer.run)
        if elapsed < 10:
            with threadpool_limits(1):  # Small problems often run faster on one BLAS thread.
                elapsed = min(elapsed, best(peer.run, 0.7)[0])
            elapsed = min(elapsed, best(peer.run, 0.7)[0]) if elapsed < 1 else elapsed
        timed.append(
            (
                elapsed / peer.share / (cores() if peer.one_core else 1),
                peer.name,
                peer.note(ours, theirs) if peer.note else "",
                not timed,
            )
        )
    rows = [
        {
            **row,
            "peer": peer,
            "peer time": duration(elapsed / case.calls),
            "ratio": round(elapsed / warm, 2),
            "target": case.target if leads else None,
            "note": note,
        }
        for elapsed, peer, note, leads in sorted(timed)
    ]
    return rows or [row]
