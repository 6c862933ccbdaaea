"""Times each entry of the catalogue by size, interface and precision."""

import copy
import functools
import re
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from benchmarks.catalogue import GROUPS as CASES
from benchmarks.harness import best, duration, once

VARIANTS = {
    "NumPy": ("panel", "NumPy", "float64"),
    "pandas": ("panel", "pandas", "float64"),
    "JAX": ("panel", "JAX", "float64"),
    "jit": ("panel", "jit(vmap)", "float64"),
    "grad": ("panel", "grad", "float64"),
    "NumPy 32": ("panel", "NumPy", "float32"),
    "jit 32": ("panel", "jit(vmap)", "float32"),
    "short": ("short", "NumPy", "float64"),
    "long": ("long", "NumPy", "float64"),
}


@functools.lru_cache(maxsize=8)
def make(inputs, count, length):
    return inputs.make(count, length)


def as_pandas(y):
    dates = pd.date_range("2000", periods=y.shape[1])
    if y.ndim == 2:
        return pd.DataFrame(y.T, dates)
    return pd.DataFrame(y.reshape(-1, y.shape[2]), pd.MultiIndex.from_product([range(len(y)), dates]))


def total(result):
    leaves = jax.tree.leaves(getattr(result, "params", result))
    return sum(jnp.nansum(leaf) for leaf in leaves if leaf.dtype.kind == "f")


def our_call(entry, y, size, interface):
    """The call to time. `grad` is by the data or, for a method, by the arrays of its result."""
    convert = {"NumPy": np.asarray, "pandas": as_pandas}.get(interface, jnp.asarray)
    argument = convert(y) if size == "panel" else y[0]
    needs_axis = size == "panel" and interface != "pandas" and entry.inputs.kind == "series"
    axis = {"time_axis": 1} if needs_axis else {}
    if entry.prepare:
        argument, axis = entry.prepare(argument, **axis), {}
    mapped = jax.vmap(entry.call, axis_name="series")
    if interface == "jit(vmap)":
        return partial(jax.jit(mapped), argument)
    if interface == "grad":
        return partial(jax.jit(jax.grad(lambda x: total(mapped(x)), allow_int=True)), argument)
    # A copy of a fit remembers no results from the last call.
    return lambda: entry.call(copy.copy(argument) if entry.prepare else argument, **axis)


def their_time(way, y):
    """Peers that take one series at a time are timed on three."""
    some = [way.prepare(y)] if way.whole else [way.prepare(each) for each in y[:3]]
    elapsed = best(lambda: [way.call(each) for each in some], 0.15)[0]
    return elapsed if way.whole else elapsed * len(y) / len(some)


def row(name, entry, match):
    """The fastest peer's warm time over that of jts or, without a peer or for `grad`, the time itself."""
    inputs, peers, cells = entry.inputs, {}, {"function": name}
    shapes = {"short": (1, 230), "long": (1, inputs.longest), "panel": (inputs.count, inputs.length)}
    for column, (size, interface, dtype) in VARIANTS.items():
        variant = f"{size}, {interface}, {dtype}"
        applies = None not in shapes[size] and (inputs.kind, interface) != ("matrices", "pandas")
        if not applies or re.search(entry.skip, variant) or not re.search(match, f"{name}, {variant}"):
            continue
        y = make(inputs, *shapes[size])
        with jax.enable_x64(dtype == "float64"):
            call = our_call(entry, y.astype(dtype), size, interface)
            cold, warm = once(call)[0], best(call, 0.15)[0]
        print(f"  {name}, {variant}: first {duration(cold)}, warm {duration(warm)}", file=sys.stderr)
        if size not in peers:
            peers[size] = min(((their_time(way, y), way.name) for way in entry.peers), default=(None, ""))
        theirs, peer = peers[size]
        if column == "NumPy":
            cells |= {"peer": peer, "first": duration(cold), "warm": duration(warm)}
        cells[column] = (
            duration(warm) if theirs is None or column == "grad" else float(f"{theirs / warm:.2g}")
        )
    return cells


def rows(group, match):
    return [cells for name, entry in CASES[group].items() if len(cells := row(name, entry, match)) > 1]


def rank(cells):
    """The worst ratio on a panel comes first."""
    panel = [cells.get(column) for column, (size, *_) in VARIANTS.items() if size == "panel"]
    return min((ratio for ratio in panel if isinstance(ratio, float)), default=np.inf)
