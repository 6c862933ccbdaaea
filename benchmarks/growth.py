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


def row(name, entry):
    inputs, times, memory = entry.inputs, {}, []
    for factors in (1, 1), (1, 10), (10, 1):
        if factors[1] == 1 or inputs.longest:
            y = inputs.make(inputs.count * factors[0], inputs.length * factors[1])
            call = our_call(entry, y, "panel", "NumPy")
            jax.block_until_ready(call())
            times[factors] = best(call, 0.15)[0]
            memory.append(extra_megabytes(call))
    longer, wider = (round(times[x] / times[1, 1], 1) if x in times else None for x in [(1, 10), (10, 1)])
    extra = " / ".join(map(str, memory))
    return {"function": name, "time": duration(times[1, 1]), "10 T": longer, "10 N": wider, "extra MB": extra}


def rows(group, match):
    entries = CASES[group].items()
    return [row(name, x) for name, x in entries if re.search(match, name) and not re.search(x.skip, "panel")]


def rank(cells):
    """The steepest growth comes first."""
    return -max(cells["10 T"] or 0, cells["10 N"])
