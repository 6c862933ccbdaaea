"""What the main cases cost on a GPU: measured if a card is there, and else estimated for an H100.

The estimates need the `h100` extra. They are read off the compiled program, with the evaluations that each
search needs counted on a CPU.
"""

import fcntl
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jts
from benchmarks import data, gpu_cost, h100
from benchmarks.harness import best, duration
from jts._backend import lanes
from jts._execution.execute import Operand, run
from jts._optimize.minimize import Settings
from jts._optimize.status import is_converged
from jts.core.maximization import Given, search
from jts.core.stepwise.fitting import StepwiseLikelihood
from jts.models.arima import differencing, fitting, selection
from jts.models.var import fitting as vector_fitting
from tests.own_models import RobustLevel

RECORD = Path(__file__).with_name("accelerator.json")
SLACK = 1.1  # A figure this many times the recorded one is a regression.
COUNT, LENGTH = 100_000, 1000
ARMA, AIRLINE = jts.ARMA(2, 1), jts.ARIMA((0, 1, 1), (0, 1, 1, 12))
AUTO, VARMA, OWN = jts.AutoARIMA(12), jts.VARMA(1, 1), RobustLevel()


class Work(NamedTuple):
    """A function of one series, and named ways to make its arguments, each with a target in seconds."""

    function: Callable
    inputs: dict[str, tuple[Callable, float | None]]
    search: Callable | None = None  # The search inside the function, for one series.
    state_size: int = 1


def no_regressors(y):
    return jnp.zeros((len(y), 0), y.dtype)


def arima_search(model, y):
    return search(
        fitting.ARIMALikelihood(model._spec, True), Settings(), Given(y, no_regressors(y), {}), None
    )


def auto_search(y):
    differences = differencing.choose_differences(AUTO._spec, y, no_regressors(y))
    return selection.search(AUTO._spec, AUTO.max_order, True, y, no_regressors(y), differences)


def varma_search(y):
    return search(
        vector_fitting.ExactLikelihood(VARMA._spec), Settings(), Given(y, no_regressors(y), {}), None
    )


def stepwise_search(model, y):
    return search(StepwiseLikelihood(model), Settings(), Given(y, no_regressors(y), {}), None)


def evaluations_of(search, y):
    return search(y).evaluations


def like_m3():
    series, _ = data.competition("M3", "monthly")
    longest = max(map(len, series))
    return np.array([np.pad(y, (longest - len(y), 0), constant_values=np.nan) for y in series])


def fits(model, search, inputs, state_size=None):
    return Work(lambda y: model.fit(y)._estimate, inputs, search, state_size or model._spec.state_size)


def stepwise(model, label, make, state_size):
    return fits(model, partial(stepwise_search, model), {label: (make, None)}, state_size), COUNT


def after_a_fit(function):
    def fitted():
        fit = ARMA.fit(data.varied(1000, LENGTH), time_axis=1)
        return jax.tree.map(np.asarray, fit)

    return Work(function, {"": (fitted, None)})


def on_panel(function, count=1000, length=LENGTH):
    return Work(function, {"": (partial(data.varied, count, length), None)})


PANELS = {
    "one process": (data.arma, 0.25),
    "varied": (data.varied, 1),
    "white noise": (partial(data.arma, ar=(), ma=()), 2),
}
SMOOTHERS = {
    "EWMA": partial(jts.ewma, alpha=0.1),
    "SMA(30)": partial(jts.sma, window=30),
    "SMA(300)": partial(jts.sma, window=300),
    "WMA(30)": partial(jts.wma, weights=30),
    "EW variance": partial(jts.ewm_var, alpha=0.1),
    "lfilter": partial(jts.lfilter, [1, 0.3], [1, -0.5]),
}
# Each case is its work and the number of series, up to which a smaller input is repeated.
CASES = {
    "ARMA(2,1) fit": (
        fits(
            ARMA,
            partial(arima_search, ARMA),
            {
                name + label: (partial(make, COUNT // (5 if gaps else 1), LENGTH, gaps=gaps), target * factor)
                for label, gaps, factor in [("", 0, 1), (", 5% gaps", 0.05, 3)]
                for name, (make, target) in PANELS.items()
            },
        ),
        COUNT,
    ),
    "airline fit": (fits(AIRLINE, partial(arima_search, AIRLINE), {"M3 monthly": (like_m3, None)}), COUNT),
    "AutoARIMA fit": (fits(AUTO, auto_search, {"M3 monthly": (like_m3, 20)}), COUNT),
    "VARMA(1,1) fit": (
        fits(VARMA, varma_search, {"k = 3": (partial(data.systems, 1000, 500, ma=0.4), None)}, 3),
        10_000,
    ),
    "own model fit": stepwise(OWN, "local level", partial(data.levels, 2000, LENGTH), 1),
    "AutoETS fit": stepwise(jts.AutoETS(12), "M3 monthly", like_m3, 14),
    "Theta fit": stepwise(jts.Theta(12), "M3 monthly", like_m3, 19),
    "ARMA(2,1) forecast": (after_a_fit(lambda fit: fit.forecast(12)), COUNT),
    "ARMA(2,1) update": (after_a_fit(lambda fit: fit.update(jnp.arange(12.0))._estimate), COUNT),
    "ARMA(2,1) residuals": (after_a_fit(lambda fit: fit.residuals), COUNT),
    "ARMA(2,1) stderr": (after_a_fit(lambda fit: fit.stderr), COUNT),
    "ARMA(2,1) gradient by parameters": (
        after_a_fit(lambda fit: jax.grad(ARMA.log_likelihood)(fit.params, fit._y)),
        COUNT,
    ),
    "ARMA(2,1) gradient by data": (
        after_a_fit(lambda fit: jax.grad(ARMA.log_likelihood, 1)(fit.params, fit._y)),
        COUNT,
    ),
    "acf(20)": (on_panel(partial(jts.stats.acf, lags=20)), COUNT),
    "ADF": (on_panel(jts.stats.adf), COUNT),
    "KPSS": (on_panel(jts.stats.kpss), COUNT),
    "decompose": (on_panel(partial(jts.stats.decompose, season_length=12)), COUNT),
    **{name: (on_panel(function), COUNT) for name, function in SMOOTHERS.items()},
    **{f"{name}, one series": (on_panel(function, 1, 10_000_000), 1) for name, function in SMOOTHERS.items()},
}


def repeated(tree, count):
    return jax.tree.map(lambda x: x if len(x) == count else x[np.arange(count) % len(x)], tree)


def types_of(sample, count):
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((count, *x.shape[1:]), x.dtype), sample)


def rows(name):
    jax.config.update("jax_enable_x64", True)
    return list((measured if h100.has_card() else estimated)(name, *CASES[name]))


def measured(name, work, count):
    """Cases may be prepared at the same time, but each is timed while all others wait."""
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        samples = {label: make() for label, (make, _) in work.inputs.items()}
        types, start = types_of(next(iter(samples.values())), count), time.perf_counter()
        executable = h100.compiled(jax.vmap(work.function), types)
        compiling = time.perf_counter() - start
        fcntl.flock(lock, fcntl.LOCK_EX)
        for label, sample in samples.items():
            panel = repeated(jax.device_put(sample), count)
            seconds, result = best(partial(executable, panel))
            one_pass, _ = best(partial(jax.jit(jnp.negative), largest(panel)), 0.1)
            yield described(name, label, work, types, executable) | {
                "compile": f"{compiling:.0f} s",
                "time": duration(seconds),
                "passes": round(seconds / one_pass, 1),
                "converged": f"{np.mean(is_converged(result.status)):.1%}" if work.search else None,
            }


def estimated(name, work, count):
    executable = None
    for label, (make, _) in work.inputs.items():
        sample, rounds = make(), {}
        if work.search:
            counted = run(evaluations_of, (work.search,), Operand(sample, sample.shape[:1], True), slow=True)
            rounds = gpu_cost.rounds_of(repeated(counted, count), lanes.widths(count, work.state_size))
        types = types_of(sample, count)
        executable = executable or h100.compiled(jax.vmap(work.function), types)
        panel = largest(types)
        cost = gpu_cost.Program(executable.as_text()).cost(rounds, panel.shape[1])
        yield described(name, label, work, types, executable) | {
            "GB": round(cost.bytes / 1e9, 2),
            "passes": round(cost.bytes / (2 * 8 * panel.size), 1),
            "launches": cost.launches,
            "syncs": cost.syncs,
            "estimate": duration(cost.seconds),
        }


def largest(tree):
    return max(jax.tree.leaves(tree), key=lambda x: x.size)


def described(name, label, work, types, executable):
    panel, (_, target) = largest(types), work.inputs[label]
    return {
        "case": ", ".join(filter(None, [name, label])),
        "shape": f"{panel.shape[0]:,} x {panel.shape[1]:,}",
        "target": target and duration(target),
        "temporaries": round(executable.memory_analysis().temp_size_in_bytes / (8 * panel.size), 1),
    }


def regressions(rows):
    """The figures that are worse than those on record, which hold for the pinned JAX without a card."""
    recorded = json.loads(RECORD.read_text())
    return [
        f"{row['case']}: {figure} rose from {before} to {row[figure]}"
        for row in rows
        for figure, before in recorded[row["case"]].items()
        if row[figure] > SLACK * before + 0.1
    ]


def record(rows):
    figures = {
        row["case"]: {x: row[x] for x in ("passes", "launches", "syncs", "temporaries")} for row in rows
    }
    lines = (
        f"{json.dumps(case)}: {json.dumps(x)}"
        for case, x in (json.loads(RECORD.read_text()) | figures).items()
    )
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
