"""Fits each of several candidates roughly, and then the one with the lowest AICc in full."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jts._backend.indexing import element
from jts._optimize.driver import Run, Strategy, drive
from jts._optimize.minimize import Evaluation, Minimum, Settings, unstarted
from jts._optimize.restarts import cannot_close
from jts._types import Tree

_ROUGH_TOLERANCE = 1e-2  # Enough to rank candidates.


class Contest(NamedTuple):
    """Stacked `candidates`, their shared `data`, and half of each one's penalty: infinite to skip it."""

    candidates: Tree
    data: Tree
    penalties: Array


class _Progress(NamedTuple):
    """The candidate in hand, whether its run is the last, the loss that it must beat, and the best so far."""

    current: Array
    is_last: Array
    target: Array
    leader: Array
    score: Array
    minimum: Minimum


def best_candidate(
    settings: Settings,
    evaluate: Callable[[tuple[Tree, Tree], Array], Evaluation],
    loss: Callable[[Array, tuple[Tree, Tree]], Array],
    contest: Contest,
    start: Array,
    nobs: Array,
    state_size: int,
) -> tuple[Tree, Minimum, Array]:
    """The winner, its minimum and the count of evaluations. Both functions get a pair (candidate, data)."""
    count, tolerance = len(contest.penalties), settings.tolerance(start)

    def chosen(contest: Contest, index: Array) -> tuple[Tree, Tree]:
        return jax.tree.map(lambda x: element(x, index), contest.candidates), contest.data

    def next_run(contest: Contest, progress: _Progress) -> tuple[_Progress, Run]:
        waiting = jnp.isfinite(contest.penalties) & (jnp.arange(count) > progress.current)
        more = waiting.any()
        following = jnp.where(more, jnp.argmax(waiting).astype(jnp.int32), progress.leader)
        is_rough = more & (count > 1)
        run = Run(
            jnp.where(more, 0, progress.minimum.x),
            jnp.where(is_rough, _ROUGH_TOLERANCE, tolerance),
            ~progress.is_last & (more | jnp.isfinite(progress.score)),
        )
        target = progress.score - element(contest.penalties, following)
        return progress._replace(current=following, is_last=~is_rough, target=target), run

    def after_run(contest: Contest, progress: _Progress, found: Minimum) -> tuple[_Progress, Run]:
        score = found.value + element(contest.penalties, progress.current)
        earlier = jnp.where(progress.is_last, jnp.maximum(progress.minimum.steps, 0), 0)
        won = progress._replace(
            leader=progress.current, score=score, minimum=found._replace(steps=found.steps + earlier)
        )
        return next_run(contest, optax.tree.where(progress.is_last | (score < progress.score), won, progress))

    def is_hopeless(progress: _Progress, best: Minimum) -> Array:
        return ~progress.is_last & cannot_close(best.value - progress.target, best)

    strategy: Strategy = Strategy(
        [lambda contest, progress, x: evaluate(chosen(contest, progress.current), x)],
        lambda *_: 0,
        after_run,
        state_size,
        is_hopeless,
        lambda contest, progress, x: loss(x, chosen(contest, progress.current)),
    )
    worst = jnp.full((), jnp.inf, start.dtype)
    first = _Progress(jnp.int32(-1), jnp.bool_(False), worst, jnp.int32(0), worst, unstarted(start))
    last, evaluations = drive(settings, strategy, contest, nobs, *next_run(contest, first))
    return chosen(contest, last.leader)[0], last.minimum, evaluations
