"""Time and memory at ten times the length, and at ten times the number of series."""

import threading
import warnings
from functools import partial

import jax
import numpy as np
import psutil

import jts
from benchmarks import data
from benchmarks.harness import best, duration


def panel(function, gaps=0.0):
    return lambda n, t: partial(function, data.arma(n, t, gaps=gaps), time_axis=1)


def system(function, ma=0.0):
    return lambda n, t: partial(function, data.systems(n, t, ma=ma))


@jax.jit
@jax.grad
def influence(y):
    return ARMA.fit(y, time_axis=1).params.ar.sum()


ARMA = jts.ARMA(2, 1)
CASES = {  # Each with its usual number of series; the usual length is 1,000.
    "sma": (panel(lambda y, **axis: jts.sma(y, 30, **axis)), 2000),
    "wma": (panel(lambda y, **axis: jts.wma(y, 30, **axis)), 2000),
    "ewm_var": (panel(lambda y, **axis: jts.ewm_var(y, alpha=0.1, **axis)), 2000),
    "ewm_cov": (system(lambda y: jts.ewm_cov(y, alpha=0.1)), 200),
    "lfilter": (panel(lambda y, **axis: jts.lfilter([1, 0.4], [1, -0.5, 0.3], y, **axis)), 2000),
    "correlogram": (panel(lambda y, **axis: jts.stats.correlogram(y, 40, **axis)), 1000),
    "adf": (panel(lambda y, **axis: jts.stats.adf(y, max_lags=20, **axis)), 200),
    "kpss": (panel(jts.stats.kpss), 1000),
    "ARMA fit, errors, residuals": (
        panel(lambda y, **axis: (lambda fit: (fit.stderr, fit.residuals))(ARMA.fit(y, **axis))),
        300,
    ),
    "ARMA fit with gaps": (panel(ARMA.fit, 0.05), 200),
    "gradient through the fit": (lambda n, t: partial(influence, data.arma(n, t)), 100),
    "pooled fit": (panel(jts.AR(2).fit_pooled), 200),
    "AutoARIMA": (panel(jts.AutoARIMA().fit), 16),
    "VAR": (system(jts.VAR(4).fit), 300),
    "VARMA": (system(jts.VARMA(1, 1).fit, 0.4), 8),
    "VECM": (system(jts.VECM().fit), 300),
}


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


def rows(name):
    make, count = CASES[name]
    warnings.simplefilter("ignore")
    times, memory = [], []
    for shape in (count, 1000), (count, 10_000), (10 * count, 1000):
        function = make(*shape)
        jax.block_until_ready(function())
        times.append(best(function, 0.5)[0])
        memory.append(extra_megabytes(function))
    return [
        {
            "case": name,
            "series": count,
            "time": duration(times[0]),
            "x at 10 T": round(times[1] / times[0], 1),
            "x at 10 N": round(times[2] / times[0], 1),
            "extra MB": " / ".join(map(str, memory)),
        }
    ]
