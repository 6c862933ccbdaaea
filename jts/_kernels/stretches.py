"""Finds a Kalman filter's state at the start of many stretches, so that they can run side by side.

Each stretch is first filtered from a nominal state. The errors and the last mean are linear in the first
mean, so a few sums then carry any true state across the whole stretch in one step. This is the scan of
Särkkä and García-Fernández (2021) in two levels.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._kernels.derivatives import push_forward
from jts._kernels.elimination import solve
from jts._kernels.products import combine
from jts._types import Tree


class _Belief(Protocol):
    """What is needed here of `kalman.Belief`."""

    def __init__(self, mean: Array, cov: Array) -> None: ...

    @property
    def mean(self) -> Array: ...

    @property
    def cov(self) -> Array: ...


class _Summary(NamedTuple):
    """A stretch as a function of its first mean x.

    It ends at `mean + x @ effects` with covariance `cov`, and has the log-likelihood
    x @ score - x @ information @ x / 2, up to a constant.
    """

    mean: Array
    cov: Array
    effects: Array
    score: Array
    information: Array


def first_states[State: _Belief](step: Callable, state: State, nominal: Array, inputs: Tree) -> State:
    """The (mean, cov) before each stretch of `inputs`, whose leading axes are (stretches, time).

    `step` is that of a `gaussian.Recursion`, masked. The `nominal` covariance cancels from the result;
    from zero instead, the errors of a model that is not invertible would explode.
    """
    nominal, make = lax.stop_gradient(nominal), type(state)
    zero, identity = jnp.zeros_like(nominal), jnp.eye(len(nominal), dtype=nominal.dtype)

    def extend(old: _Summary, inputs: Tree) -> tuple[_Summary, None]:
        def from_mean(mean: Array) -> tuple[tuple[Array, Array], Array]:
            (mean, cov), (errors, _) = step(make(mean, old.cov), inputs)
            return (mean, errors), cov

        (mean, errors), (effects, slopes), cov = push_forward(from_mean, (old.mean,), (old.effects,), True)
        score = old.score - combine(errors, slopes.T)
        information = old.information + combine(slopes, slopes.T)
        return _Summary(mean, cov, effects, score, information), None

    def cross(state: State, stretch: _Summary) -> tuple[State, State]:
        excess = state.cov - nominal
        right = jnp.concatenate([(state.mean + combine(stretch.score, excess))[:, None], excess], 1)
        posterior = solve(identity + combine(excess, stretch.information), right)
        moved = combine(posterior.T, stretch.effects)
        cov = combine(stretch.effects.T, moved[1:])
        return make(stretch.mean + moved[0], stretch.cov + (cov + cov.T) / 2), state

    empty = _Summary(zero[0], nominal, identity, zero[0], zero)
    return loops.scan(cross, state, jax.vmap(lambda inputs: loops.scan(extend, empty, inputs)[0])(inputs))[1]
