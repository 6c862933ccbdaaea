"""The lowest minimum from several starts, with the later ones tried only while they might matter."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jts._backend.indexing import element
from jts._kernels.elimination import solve_definite
from jts._optimize.driver import Run, Strategy, drive
from jts._optimize.minimize import Evaluation, Minimum, Settings, unstarted

_TIE = 1e-3  # Minima whose losses differ by less count as the same.
_SAME_PLACE = 0.05  # A run that comes this near to the leader, in every coordinate, ends there.
_PLATEAU = 200  # Along a ridge, a run can gain this many times what its quadratic model promises.
# A run this far behind is given up unless its quadratic model promises to close most of the gap. The rule was
# fitted to simulated and competition series: it saves many steps, and loses an occasional optimum.
_FAR_BEHIND = 10
_PROMISE_FACTOR = 5  # Such a run is credited with this many times the gain that its model promises.
_UNINFORMATIVE_STEPS = 2  # The first steps say little: a start fits nothing but the roots that it places.
_SHARP = 0.1  # Standard errors below this leave no room for a rival minimum.


class Problem[Data](NamedTuple):
    """A loss as functions of (data, x), which close over no array. `driver.Strategy` explains the fields.

    Only the first `n_dynamic` coordinates of x can give rise to rival minima.
    """

    evaluators: Sequence[Callable[[Data, Array], Evaluation]]
    loss: Callable[[Data, Array], Array]
    state_size: int
    n_dynamic: int
    choose: Callable[[Data], Array | int] = lambda data: 0


class _Progress(NamedTuple):
    finished: Array
    leader: Minimum


def best_minimum[Data](
    settings: Settings,
    problem: Problem[Data],
    data: Data,
    nobs: Array,
    starts: Array,
    *,
    wanted: Array,
    n_runs: Array | None = None,
) -> tuple[Minimum, Array]:
    """Runs the optimiser from the rows of `starts`: the lowest minimum, and the calls of each evaluator.

    NaN in a start stands for the value in the best minimum so far. Unless `wanted`, nothing is evaluated.
    It tries the first `n_runs` rows or, by default, goes on until the best minimum is sharp.
    """
    nothing, tolerance = unstarted(starts[0])._replace(steps=jnp.int32(0)), settings.tolerance(starts)
    if not starts.size:
        zero, no_calls = jnp.zeros_like(nothing.value), jnp.zeros(len(problem.evaluators), jnp.int32)
        return nothing._replace(value=zero, gradient_norm=zero, remaining=zero, converged=wanted), no_calls

    def after_run(known: tuple, progress: _Progress, found: Minimum) -> tuple[_Progress, Run]:
        leader = optax.tree.where(found.value < progress.leader.value - _TIE, found, progress.leader)
        (_, starts, n_runs), finished = known, progress.finished + 1
        start = jnp.where(jnp.isnan(element(starts, finished)), leader.x, element(starts, finished))
        goes_on = ~_is_sharp(leader, problem.n_dynamic) if n_runs is None else finished < n_runs
        return _Progress(finished, leader), Run(start, tolerance, goes_on & (finished < len(starts)))

    def on_data(evaluate: Callable[[Data, Array], Evaluation]) -> Callable:
        return lambda known, _, x: evaluate(known[0], x)

    strategy = Strategy(
        list(map(on_data, problem.evaluators)),
        lambda known, _: problem.choose(known[0]),
        after_run,
        problem.state_size,
        lambda progress, best: _cannot_overtake(progress.leader, best),
        lambda known, _, x: problem.loss(known[0], x),
    )
    first = _Progress(jnp.int32(0), nothing), Run(starts[0], tolerance, wanted)
    progress, calls = drive(settings, strategy, (data, starts, n_runs), nobs, *first)
    return progress.leader, calls


def _cannot_overtake(leader: Minimum, best: Minimum) -> Array:
    gap = best.value - leader.value
    returned = (gap > 0) & (jnp.abs(best.x - leader.x).max() < _SAME_PLACE)
    return returned | cannot_close(gap, best)


def cannot_close(gap: Array, best: Minimum) -> Array:
    """Whether a run that has reached `best` will hardly lower its loss by `gap` more."""
    far_behind = (gap > _FAR_BEHIND + _PROMISE_FACTOR * best.remaining) & (best.steps >= _UNINFORMATIVE_STEPS)
    return far_behind | (gap + _TIE > _PLATEAU * best.remaining)


def _is_sharp(minimum: Minimum, leading: int) -> Array:
    """Whether every combination of the `leading` coordinates has a small standard error.

    Rival minima of an ARMA likelihood come from roots that almost cancel, which blurs some combination.
    """
    excess = minimum.curvature[:leading, :leading] - jnp.eye(leading, dtype=minimum.x.dtype) / _SHARP**2
    return minimum.converged & solve_definite(excess, excess[:, :0])[1].all()
