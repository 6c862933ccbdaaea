"""Fixed parameters for any model: a search among the others, from the estimate without restrictions.

Its coordinates are whitened by the information there, so it needs nothing of a model but its `Dynamics`.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._kernels import scores
from jts._kernels.derivatives import jacobian_by_rows
from jts._kernels.elimination import decorrelate
from jts._kernels.masks import count_true
from jts._kernels.objective import Objective
from jts._optimize.minimize import Minimum, Settings
from jts._optimize.restarts import Problem
from jts._optimize.status import Status, flag, is_converged, worst
from jts._record import Parameters
from jts._types import Tree
from jts.core import engine
from jts.core.dynamics import Dynamics
from jts.core.entries import Fixed, fixed_entries, with_fixed
from jts.core.estimate import Estimate
from jts.core.maximization import Given, Plan, RestartedLikelihood, Solution


class Coordinates(NamedTuple):
    """The flattened parameters are `origin + sinh(x) @ basis`; the sinh brings far points within reach."""

    origin: Tree
    basis: Array


@dataclasses.dataclass(frozen=True)
class Restricted[P: Parameters](RestartedLikelihood[P]):
    """The `start` of this search is the estimate without restrictions."""

    dynamics: Dynamics[P]

    def plan(self, settings: Settings, given: Given, start: Estimate[P]) -> Plan:
        dynamics, (y, exog, fixed) = self.dynamics, given
        flat, unflatten = ravel_pytree(start.params)
        moved = ravel_pytree(self._with_fixed(start.params, fixed))[0]
        held = dynamics.held(start._replace(fixed=fixed_entries(start.params, fixed)))
        directions = jnp.asarray(dynamics.directions(start.params), flat.dtype)
        free = ~((directions > 0) & held[:, None]).any(0)
        gradient = jax.grad(lambda flat: dynamics.log_likelihood(unflatten(flat), y, exog))
        information, moving = -jacobian_by_rows(gradient, flat), jnp.where(free, directions, 0).T
        nobs = start.nobs.astype(flat.dtype)
        basis = decorrelate(moving @ information @ moving.T / nobs, moving)
        coordinates = Coordinates(unflatten(moved), basis)
        # The first start is the maximum of the quadratic model. That may be no valid model; the second moves
        # only what is fixed.
        best = jnp.arcsinh(basis @ information @ (flat - moved) / nobs)

        def judge(minimum: Minimum) -> Solution:
            is_whole = jnp.all(~free | (basis != 0).any(1))
            status = flag(~(minimum.converged & is_whole), Status.MAX_STEPS)
            status = jnp.where(wanted, status, worst(status, start.status))
            return Solution(
                minimum.x,
                coordinates,
                free,
                status,
                is_converged(status),
                minimum.steps,
                minimum.gradient_norm,
            )

        def evaluate(data: tuple[Coordinates, Given], x: Array) -> scores.Evaluation:
            return scores.evaluate(lambda x: self._log_densities(x, data), x, jnp.ones(len(x), bool))

        wanted = start.status < Status.DEGENERATE.value
        problem = Problem([evaluate], lambda data, x: self._loss(x, data), len(basis), len(basis))
        starts = jnp.stack([best, jnp.zeros_like(best)])
        return Plan(problem, (coordinates, given), nobs, starts, wanted, judge, jnp.int32(len(starts)))

    def objective(self) -> Objective:
        return Objective(self._loss, self._loss)

    def estimate_at(self, solution: Solution, given: Given) -> Estimate[P]:
        params = self._params_at(solution.x, solution.coordinates, given.fixed)
        estimate = engine.filter_at(self.dynamics, params, given.y, given.exog)
        return estimate._replace(n_params=count_true(solution.free))

    def _with_fixed(self, params: P, fixed: Fixed) -> P:
        """An entry that must equal a fixed one, as in a symmetric matrix, takes its value too."""
        flat, unflatten = ravel_pytree(with_fixed(params, fixed))
        directions = self.dynamics.directions(params)
        sources = (directions @ directions.T > 0) & ravel_pytree(fixed_entries(params, fixed))[0]
        return unflatten(jnp.where(sources.any(1), flat[jnp.argmax(sources, 1)], flat))

    def _params_at(self, x: Array, coordinates: Coordinates, fixed: Fixed) -> P:
        origin, unflatten = ravel_pytree(coordinates.origin)
        return self._with_fixed(unflatten(origin + jnp.sinh(x) @ coordinates.basis), fixed)

    def _log_densities(self, x: Array, data: tuple[Coordinates, Given]) -> Array:
        """Zero at the points that do not count, and NaN throughout for parameters that are not valid."""
        coordinates, (y, exog, fixed) = data
        filtered = self.dynamics.through_sample(self._params_at(x, coordinates, fixed), y, exog)
        densities = filtered.predictions.log_density
        filler = jnp.where(jnp.isnan(filtered.log_likelihood), jnp.nan, 0)
        return jnp.where(jnp.isnan(densities), filler, densities)

    def _loss(self, x: Array, data: tuple[Coordinates, Given]) -> Array:
        coordinates, (y, exog, fixed) = data
        return -self.dynamics.log_likelihood(self._params_at(x, coordinates, fixed), y, exog)
