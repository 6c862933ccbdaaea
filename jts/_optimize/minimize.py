"""One run of an optax optimiser on a negative log-likelihood, a step at a time."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array

from jts._kernels.floats import epsilon
from jts._optimize.newton import DampedNewton, damped_newton, improves, newton_step

Evaluation = tuple[Array, Array, Array]  # The loss, its gradient, and a semidefinite curvature.

_PATIENCE = 12  # After this many steps without progress, only rounding error is left to optimise.
_NEGLIGIBLE_GAIN = 1e-2  # No inference would notice a gain in log-likelihood this small.
_PROGRESS_DIVISOR = 10  # A step counts as progress if it gains more than the tolerance divided by this.
# An optimiser without curvature needs many more steps, so it is given more before it is stopped.
_NEWTON_STEPS, _OTHER_STEPS = 300, 3000
# A run ends once less than this gain remains. The last digits are cheap only for Newton steps.
_NEWTON_TOLERANCE, _OTHER_TOLERANCE = 1e-9, 1e-7
_LEAST_TOLERANCE = 100  # A gain of fewer rounding units than this cannot be told from rounding error.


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
            return _NEWTON_STEPS if self.is_newton else _OTHER_STEPS
        return self.max_steps

    def tolerance(self, x: Array) -> float | Array:
        if self.tol is None:
            usual = _NEWTON_TOLERANCE if self.is_newton else _OTHER_TOLERANCE
            return max(usual, _LEAST_TOLERANCE * epsilon(x))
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
    optimizer_state: optax.OptState
    best: Minimum
    stalled_steps: Array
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
    is_at_minimum = (remaining < tolerance) & (value < search.best.value + _NEGLIGIBLE_GAIN)
    best = optax.tree.where(better | is_at_minimum, here, search.best)
    progressed = value < search.best.value - tolerance / _PROGRESS_DIVISOR
    stalled_steps = jnp.where(progressed, 0, search.stalled_steps + 1)
    stuck = ~jnp.isfinite(best.value) | settings.is_newton & (stalled_steps >= _PATIENCE)
    best = best._replace(
        steps=best.steps + 1,
        converged=(best.remaining < tolerance) | stuck & (best.remaining < _NEGLIGIBLE_GAIN),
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
    return Search(search.x + updates, tolerance, state, best, stalled_steps, done)
