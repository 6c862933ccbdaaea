"""The default optimiser, as an optax transformation."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jts._backend.platforms import conventions
from jts._kernels.elimination import solve_definite
from jts._kernels.floats import epsilon

# The damping is divided by the first after a good step, and multiplied by the second after a bad one. It
# rises faster than it falls, so that steps that fail every other time still get shorter.
_DAMPING_FALL, _DAMPING_RISE = 3, 4
# A damping that has fallen to almost zero would take many failures to matter.
_LEAST_DAMPING_AFTER_FAILURE = 0.1
_ROUNDING_MARGIN = 8  # Losses within this many rounding units of each other count as equal.


class DampedNewtonState(NamedTuple):
    """The best point so far and the quadratic model around it."""

    params: Array
    value: Array
    gradient: Array
    hessian: Array
    damping: Array
    radius: Array


class DampedNewton(optax.GradientTransformationExtraArgs):
    """The type of `damped_newton`, by which a fit knows to give it the whole log-likelihood."""


@dataclasses.dataclass(frozen=True)
class _Init:
    """Unlike closures, this and `_Update` pickle, and equal ones share a compiled program."""

    max_step: float

    def __call__(self, params: Array) -> DampedNewtonState:
        one = jnp.ones((), params.dtype)
        hessian = jnp.eye(params.size, dtype=params.dtype)
        return DampedNewtonState(params, jnp.inf * one, 0 * params, hessian, one, self.max_step * one)


@dataclasses.dataclass(frozen=True)
class _Update:
    max_step: float
    far: float
    ridge: float

    @conventions()
    def __call__(
        self, updates: Array, state: DampedNewtonState, params: Any = None, **extra: Array
    ) -> tuple[Array, DampedNewtonState]:
        value, curvature = extra["value"], _with_ridge(extra["curvature"], self.ridge)
        moved = params - state.params
        length = jnp.abs(moved).max()
        decrease = state.value - value
        accepted = improves(value, state.value) & jnp.isfinite(updates).all()
        secant = _bfgs(state.hessian, moved, updates - state.gradient)
        hessian = jnp.where(accepted & (decrease > self.far), curvature, secant)
        kept = state.params, state.value, state.gradient
        point, lowest, gradient = optax.tree.where(accepted, (params, value, updates), kept)
        lowered = state.damping / _DAMPING_FALL
        raised = jnp.maximum(_DAMPING_RISE * state.damping, _LEAST_DAMPING_AFTER_FAILURE)
        damping = jnp.where(accepted, lowered, raised)
        radius = jnp.where(accepted, jnp.minimum(2 * state.radius, self.max_step), length / 2)
        step = newton_step(gradient, hessian, damping)
        step *= radius / jnp.maximum(jnp.abs(step).max(), radius)
        return point - params + step, DampedNewtonState(point, lowest, gradient, hessian, damping, radius)


def damped_newton(
    max_step: float = 1.0, far: float = 1.0, ridge: float = 3.0
) -> optax.GradientTransformationExtraArgs:
    """Levenberg-damped Newton steps on a vector, at one evaluation a step and with no line search.

    While a step lowers the loss by more than `far`, the model's Hessian is the `curvature` passed to
    `update`, such as a Gauss-Newton matrix. Nearer the optimum, BFGS updates add what that leaves out
    (a hybrid after Fletcher and Xu 1987). After a step that raises the loss, the next update leads
    back to the best point and takes a shorter step from there.

    Args:
        max_step: The largest change of any coordinate in one step.
        far: The decrease that counts as large, in the units of a log-likelihood.
        ridge: What is added to the diagonal of `curvature`. The updates cannot learn a direction in
            which that is singular, as it is where the roots of an ARMA model cancel.

    Returns:
        A transformation whose `update` takes the keywords `value` and `curvature`.
    """
    max_step, far, ridge = (x if isinstance(x, jax.core.Tracer) else float(x) for x in (max_step, far, ridge))
    return DampedNewton(_Init(max_step), _Update(max_step, far, ridge))


def improves(value: Array, best: Array) -> Array:
    """Whether `value` is finite and, up to rounding, no worse than `best`."""
    return jnp.isfinite(value) & (value <= best + _ROUNDING_MARGIN * epsilon(value) * jnp.abs(value))


def newton_step(gradient: Array, hessian: Array, damping: Array | float) -> Array:
    """The minimum of a quadratic model with a ridge."""
    return -solve_definite(_with_ridge(hessian, damping), gradient[:, None])[0][:, 0]


def _with_ridge(matrix: Array, ridge: Array | float) -> Array:
    return matrix + ridge * jnp.eye(len(matrix), dtype=matrix.dtype)


def _bfgs(hessian: Array, moved: Array, change: Array) -> Array:
    """The BFGS update with Powell's damping, skipped where rounding or NaN would spoil it."""
    expected = (hessian * moved).sum(1)
    modelled, observed = (moved * expected).sum(), (moved * change).sum()
    share = jnp.where(observed < 0.2 * modelled, 0.8 * modelled / (modelled - observed), 1)
    change = share * change + (1 - share) * expected
    observed = (moved * change).sum()
    updated = hessian + change[:, None] * change / observed - expected[:, None] * expected / modelled
    sound = (modelled > epsilon(hessian) ** 2) & jnp.isfinite(updated).all()
    return jnp.where(sound, updated, hessian)
