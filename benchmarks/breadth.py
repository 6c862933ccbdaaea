"""Times each entry of the catalogue by size, interface and precision.

`BREADTH` picks the variants by a regular expression on names such as "panel, pandas, float64".
"""

import os
import re
import warnings
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from benchmarks.catalogue import ENTRIES as CASES
from benchmarks.harness import best, duration, once

VARIANTS = [
    ("short", "NumPy", "float64"),
    ("long", "NumPy", "float64"),
    *(("panel", interface, "float64") for interface in ("NumPy", "pandas", "JAX", "jit(vmap)", "grad")),
    *(("panel", interface, "float32") for interface in ("NumPy", "jit(vmap)")),
]
HOST_ONLY = ("ARIMA summary", "save and load")


def as_pandas(y):
    dates = pd.date_range("2000", periods=y.shape[1])
    if y.ndim == 2:
        return pd.DataFrame(y.T, dates)
    return pd.DataFrame(y.reshape(-1, y.shape[2]), pd.MultiIndex.from_product([range(len(y)), dates]))


def total(result):
    leaves = jax.tree.leaves(getattr(result, "params", result))
    return sum(jnp.nansum(leaf) for leaf in leaves if leaf.dtype.kind == "f")


def our_call(entry, y, size, interface):
    """The call to time, after any untimed preparation."""
    first, then = (entry.prepare[0], entry.ours) if entry.prepare else (entry.ours, None)
    if interface in ("jit(vmap)", "grad"):
        argument, function = jnp.asarray(y), jax.vmap(first)
        if interface == "grad":
            return partial(
                jax.jit(jax.grad(lambda y: total(jax.vmap(then)(function(y)) if then else function(y)))),
                argument,
            )
        return (
            partial(jax.jit(jax.vmap(then)), function(argument))
            if then
            else partial(jax.jit(function), argument)
        )
    argument = (
        y[0]
        if size != "panel"
        else {"NumPy": np.asarray, "pandas": as_pandas, "JAX": jnp.asarray}[interface](y)
    )
    call = partial(
        first,
        argument,
        **({"time_axis": 1} if size == "panel" and interface != "pandas" and not entry.joint else {}),
    )
    return partial(then, call()) if then else call


def their_time(entry, y):
    if entry.batched:
        return best(partial(entry.theirs, y), 0.3)[0]
    some = [entry.prepare[1](each) if entry.prepare else each for each in y[:5]]
    return best(lambda: [entry.theirs(each) for each in some], 0.3)[0] * len(y) / len(some)


def rows(name):
    entry, table, peer_times = CASES[name], [], {}
    warnings.simplefilter("ignore")
    for size, interface, dtype in VARIANTS:
        variant, traced = f"{size}, {interface}, {dtype}", interface in ("jit(vmap)", "grad")
        unsupported = (traced and name in HOST_ONLY) or (
            interface == "pandas" and name in ("cholesky", "nearest_correlation")
        )
        if unsupported or not re.search(os.environ.get("BREADTH", ""), variant):
            continue
        y = entry.make(*{"short": (1, 230), "long": (1, entry.longest), "panel": entry.panel}[size])
        with jax.enable_x64(dtype == "float64"):
            call = our_call(entry, y.astype(dtype), size, interface)
            cold, warm = once(call)[0], best(call, 0.3)[0]
        theirs = peer_times[size] = peer_times.get(size) or their_time(entry, y)
        comparison = (
            {}
            if interface == "grad"
            else {"peer": entry.peer, "peer time": duration(theirs), "ratio": round(theirs / warm, 2)}
        )
        table.append(
            {"case": name, "variant": variant, "cold": duration(cold), "warm": duration(warm), **comparison}
        )
    return table
