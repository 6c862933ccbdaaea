"""Takes each series through its runs of the optimiser, however many and however long they are.

A model says how to evaluate a point, and which run follows the one that has ended. Its restarts, or its
candidates in a selection, are then steps of one flat loop. So a series never waits for another's run
to end, and takes the same steps on every platform.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import lanes
from jts._backend.per_series import per_series
from jts._optimize.minimize import Evaluation, Minimum, Search, Settings, begin, take_step


class Run(NamedTuple):
    """Where a run of the optimiser starts and when it may stop. One that is not `wanted` ends the loop."""

    start: Array
    tolerance: Array | float
    wanted: Array


class Strategy[Data, Progress](NamedTuple):
    """A model's part in the search, as functions that close over no array.

    They read a series' fixed `data`, and its `progress`: whatever the model remembers between runs.

    Attributes:
        evaluators: Functions from (data, progress, x) to the loss with its gradient and curvature.
        choose: (data, progress) to the index of the evaluator to use, such as a slower one for gaps.
        after_run: (data, progress, the minimum found) to the next progress and `Run`.
        state_size: The size of the filter's state, from which an accelerator chooses its number of lanes.
        is_hopeless: (progress, the run's best point) to whether to give the run up.
        loss: (data, progress, x) to the loss alone, for optimisers that search along a line.
    """

    evaluators: Sequence[Callable[[Data, Progress, Array], Evaluation]]
    choose: Callable[[Data, Progress], Array | int]
    after_run: Callable[[Data, Progress, Minimum], tuple[Progress, Run]]
    state_size: int
    is_hopeless: Callable[[Progress, Minimum], Array | bool] = lambda progress, best: False
    loss: Callable[[Data, Progress, Array], Array] | None = None


class _Lane[Progress](NamedTuple):
    progress: Progress
    search: Search
    calls: Array
    active: Array


def drive[Data, Progress](
    settings: Settings,
    strategy: Strategy[Data, Progress],
    data: Data,
    nobs: Array,
    progress: Progress,
    run: Run,
) -> tuple[Progress, Array]:
    """Makes `run` and all that follow it. Returns the last progress, and the calls of each evaluator."""
    n_kinds = len(strategy.evaluators)

    def starting(progress: Progress, run: Run, calls: Array) -> _Lane:
        return _Lane(progress, begin(settings, run.start, run.tolerance), calls, run.wanted)

    def step(kind: Array | int, known: tuple[Data, Array], lane: _Lane) -> _Lane:
        (data, nobs), calls = known, lane.calls + (jnp.arange(n_kinds) == kind)
        evaluate = (
            strategy.evaluators[kind]
            if isinstance(kind, int)
            else partial(lax.switch, kind, strategy.evaluators)
        )
        loss = None if strategy.loss is None else partial(strategy.loss, data, lane.progress)
        search = take_step(settings, lane.search, evaluate(data, lane.progress, lane.search.x), nobs, loss)
        return lax.cond(
            search.done | strategy.is_hopeless(lane.progress, search.best),
            lambda: starting(*strategy.after_run(data, lane.progress, search.best), calls),
            lambda: lane._replace(search=search, calls=calls),
        )

    def kind_of(known: tuple[Data, Array], lane: _Lane) -> Array:
        return jnp.asarray(strategy.choose(known[0], lane.progress), jnp.int32)

    loop = lanes.Loop(step, kind_of, n_kinds, strategy.state_size)
    last = lanes.while_active(loop, (data, nobs), starting(progress, run, jnp.zeros(n_kinds, jnp.int32)))
    return last.progress, last.calls


def drive_shared(
    settings: Settings, evaluate: Callable[[Array], Evaluation], start: Array, execute: Callable, traced: bool
) -> Minimum:
    """One run for coefficients that all series share, so that every evaluation is a sum over the panel.

    `execute(function, settings, *arrays)` calls a function in the precision, and on the device, of the
    data. Unless that is `traced`, the loop stays in Python, where each sum can use every core or device.
    """

    def step(search: Search) -> Search:
        return execute(_step_shared, settings, search, evaluate(search.x))

    search = execute(_begin_shared, settings, start)
    if traced:
        return lax.while_loop(lambda search: ~search.done, step, search).best
    while not search.done:
        search = step(search)
    return search.best


def _begin_shared(settings: Settings, start: Array) -> Search:
    return begin(settings, start, settings.tolerance(start))


@per_series
def _step_shared(settings: Settings, search: Search, total: Evaluation) -> Search:
    return take_step(settings, search, total, jnp.ones_like(total[0]), None)
