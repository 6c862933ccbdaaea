"""Takes each series through its runs of the optimiser, however many and however long they are.

A model says how to evaluate a point, and which run follows the one that has ended. Its restarts, or its
candidates in a selection, are then steps of one flat loop. So a series never waits for another's run
to end, and takes the same steps on every platform.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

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


class Strategy(NamedTuple):
    """A model's part in the search, as functions that close over no array.

    They read a series' fixed `data`, and its `agenda`: whatever the model remembers between runs.

    Attributes:
        evaluators: Functions from (data, agenda, x) to the loss with its gradient and curvature.
        choose: (data, agenda) to the index of the evaluator to use, such as a dearer one for gaps.
        after_run: (data, agenda, the minimum found) to the next agenda and `Run`.
        state_size: That of the filter, from which an accelerator chooses its number of lanes.
        is_hopeless: (agenda, the run's best point) to whether to give the run up.
        loss: (data, x) to the loss alone, for optimisers that search along a line.
    """

    evaluators: Sequence[Callable[[Any, Any, Array], Evaluation]]
    choose: Callable[[Any, Any], Array | int]
    after_run: Callable[[Any, Any, Minimum], tuple[Any, Run]]
    state_size: int
    is_hopeless: Callable[[Any, Minimum], Array | bool] = lambda agenda, best: False
    loss: Callable[[Any, Array], Array] | None = None


class _Lane(NamedTuple):
    agenda: Any
    search: Search
    calls: Array
    active: Array


def drive(
    settings: Settings, strategy: Strategy, data: Any, nobs: Array, agenda: Any, run: Run
) -> tuple[Any, Array]:
    """Makes `run` and all that follow it. Returns the last agenda, and the calls of each evaluator."""
    n_kinds = len(strategy.evaluators)

    def starting(agenda: Any, run: Run, calls: Array) -> _Lane:
        return _Lane(agenda, begin(settings, run.start, run.tolerance), calls, run.wanted)

    def step(kind: Array | int, known: tuple[Any, Array], lane: _Lane) -> _Lane:
        (data, nobs), calls = known, lane.calls + (jnp.arange(n_kinds) == kind)
        evaluate = (
            strategy.evaluators[kind]
            if isinstance(kind, int)
            else partial(lax.switch, kind, strategy.evaluators)
        )
        loss = None if strategy.loss is None else partial(strategy.loss, data)
        search = take_step(settings, lane.search, evaluate(data, lane.agenda, lane.search.x), nobs, loss)
        return lax.cond(
            search.done | strategy.is_hopeless(lane.agenda, search.best),
            lambda: starting(*strategy.after_run(data, lane.agenda, search.best), calls),
            lambda: lane._replace(search=search, calls=calls),
        )

    def kind_of(known: tuple[Any, Array], lane: _Lane) -> Array:
        return jnp.asarray(strategy.choose(known[0], lane.agenda), jnp.int32)

    loop = lanes.Loop(step, kind_of, n_kinds, strategy.state_size)
    last = lanes.while_active(loop, (data, nobs), starting(agenda, run, jnp.zeros(n_kinds, jnp.int32)))
    return last.agenda, last.calls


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
