"""Time and memory of each entry of the catalogue at ten times the length, and ten times the series."""

import re
import threading

import jax
import numpy as np
import psutil

from benchmarks.breadth import our_call
from benchmarks.catalogue import GROUPS as CASES
from benchmarks.harness import best, duration


def extra_megabytes(function):
    """The rise of the process's resident memory during a warm call."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not done.wait(0.001):
            seen.append(process.memory_info().rss)

    (watcher := threading.Thread(target=watch)).start()
    jax.block_until_ready(function())
    done.set()
    watcher.join()
    return round(np.ptp(seen) / 1e6)


def growth(entry, interface, steps):
    """The usual time, each larger input's time over it, and the extra memory of every call."""
    inputs, times, memory = entry.inputs, {}, []
    for name, (series, length) in {"usual": (1, 1), **steps}.items():
        if length == 1 or inputs.longest:
            y = inputs.make(inputs.count * series, inputs.length * length)
            with jax.enable_x64(True):
                call = our_call(entry, y, "panel", interface)
                jax.block_until_ready(call())
                times[name] = best(call, 0.15)[0]
                memory.append(extra_megabytes(call))
    usual = times.pop("usual")
    return usual, {name: round(time / usual, 1) for name, time in times.items()}, " / ".join(map(str, memory))


def row(name, entry):
    usual, ratios, extra = growth(entry, "NumPy", {"10 T": (1, 10), "10 N": (10, 1)})
    cells = {"function": name, "time": duration(usual), **ratios, "extra MB": extra}
    if entry.inputs.longest and not re.search(entry.skip, "grad"):
        _, ratios, extra = growth(entry, "grad", {"grad, 10 T": (1, 10)})
        cells |= {**ratios, "grad, extra MB": extra}
    return cells


def rows(group, match):
    entries = CASES[group].items()
    return [row(name, x) for name, x in entries if re.search(match, name) and not re.search(x.skip, "panel")]


def rank(cells):
    """The steepest growth comes first."""
    return -max(cell for cell in cells.values() if isinstance(cell, float))
