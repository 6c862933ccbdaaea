"""One run of an optax optimiser on a negative log-likelihood, a step at a time."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array

from jts._kernels.floats import epsilon
from jts._optimize.newton import DampedNewton, damped_newton, improves, newton_step

Evaluation = tuple[Array, Array, Array]  # The loss, its gradient, and a semidefinite curvature.

_PATIENCE = 12  # Steps without progress after which only rounding error is left to optimise.
_ROUGH = 1e-2  # A remaining gain that no inference would notice.


@dataclasses.dataclass(frozen=True)
class Settings:
    """The user's choices; `None` stands for the default."""

    optimizer: optax.GradientTransformation | None = None
    max_steps: int | None = None
    tol: float | Array | None = None
    restarts: bool = True

    @property
    def is_newton(self) -> bool:
        return self.optimizer is None or isinstance(self.optimizer, DampedNewton)

    def transformation(self) -> optax.GradientTransformationExtraArgs:
        if self.optimizer is None:
            return damped_newton()
        return optax.with_extra_args_support(self.optimizer)

    def step_limit(self) -> int:
        if self.max_steps is None:
            return 300 if self.is_newton else 3000
        return self.max_steps

    def tolerance(self, x: Array) -> float | Array:
        if self.tol is None:
            return max(1e-9 if self.is_newton else 1e-7, 100 * epsilon(x))
        return self.tol


class Minimum(NamedTuple):
    """The best point found. `remaining` estimates how much lower the loss could still go."""

    x: Array
    value: Array
    curvature: Array
    gradient_norm: Array
    remaining: Array
    steps: Array
    converged: Array


class Search(NamedTuple):
    """The state of one run of the optimiser."""

    x: Array
    tolerance: Array
    optimizer_state: Any
    best: Minimum
    idle: Array
    done: Array


def unstarted(x: Array) -> Minimum:
    """A result that any evaluated point beats."""
    worst = jnp.full((), jnp.inf, x.dtype)
    return Minimum(x, worst, jnp.zeros(x.shape * 2, x.dtype), worst, worst, jnp.int32(-1), jnp.bool_(False))


def begin(settings: Settings, x: Array, tolerance: Array | float) -> Search:
    """The state before the first evaluation."""
    state = settings.transformation().init(x)
    return Search(x, jnp.asarray(tolerance, x.dtype), state, unstarted(x), jnp.int32(0), jnp.bool_(False))


def take_step(
    settings: Settings,
    search: Search,
    evaluation: Evaluation,
    count: Array,
    loss: Callable[[Array], Array] | None,
) -> Search:
    """Takes in the evaluation at `search.x` and chooses the next point."""
    value, gradient, curvature = evaluation
    chex.assert_trees_all_equal_shapes_and_dtypes(gradient, search.x)
    tolerance = search.tolerance
    # The ridge is a unit prior: it keeps flat directions from promising gains that are not there.
    remaining = -(gradient * newton_step(gradient, curvature, 1.0)).sum() / 2
    steepest, steps = jnp.abs(gradient).max(), search.best.steps
    here = Minimum(search.x, value, curvature, steepest, remaining, steps, search.best.converged)
    better = improves(value, search.best.value) & jnp.isfinite(gradient).all()
    settled = (remaining < tolerance) & (value < search.best.value + _ROUGH)
    best = optax.tree.where(better | settled, here, search.best)
    idle = jnp.where(value < search.best.value - tolerance / 10, 0, search.idle + 1)
    stuck = ~jnp.isfinite(best.value) | settings.is_newton & (idle >= _PATIENCE)
    best = best._replace(
        steps=best.steps + 1, converged=(best.remaining < tolerance) | stuck & (best.remaining < _ROUGH)
    )
    # General-purpose optimisers expect a loss per observation, whose gradient is of order one.
    scale = 1 if settings.is_newton else 1 / count
    updates, state = settings.transformation().update(
        scale * gradient,
        search.optimizer_state,
        search.x,
        value=scale * value,
        grad=scale * gradient,
        curvature=scale * curvature,
        # A line search hands on every keyword that it does not know.
        value_fn=None if loss is None else lambda x, curvature=None: scale * loss(x),
    )
    done = best.converged | stuck | (best.steps >= settings.step_limit())
    state = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), state, search.optimizer_state)
    return Search(search.x + updates, tolerance, state, best, idle, done)
