"""Maximum likelihood for a `Recursion`."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._backend.indexing import element
from jts._kernels import scores
from jts._kernels.derivatives import value_and_jacobian
from jts._kernels.elimination import decorrelate, diagonal
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._kernels.objective import Objective
from jts._kernels.products import combine, row_sums
from jts._optimize.minimize import Evaluation, Minimum, Settings
from jts._optimize.restarts import Problem
from jts._optimize.status import Status, flag, is_converged, is_ok, worst
from jts._record import Parameters
from jts.core.collinearity import discards_too_much, redundant
from jts.core.entries import Fixed, along_regressors, fixed_entries, with_fixed
from jts.core.estimate import Estimate, extended
from jts.core.maximization import Given, Likelihood, Plan, Solution
from jts.core.stepwise import bounds, recursion
from jts.core.stepwise.dynamics import StepwiseDetails, StepwiseDynamics
from jts.core.stepwise.recursion import Recursion, Stepper, for_author, points_of

_FARTHEST_START = 7  # A logit beyond this, which is 0.999, has too little slope for a search to move it.
_FLAT = 1e-3  # With less information than this about its logarithm or logit, a parameter is at its bound.


class Coordinates[P: Parameters](NamedTuple):
    """How x, which is zero at the first start, gives the raw parameters.

    A bounded parameter is a logarithm or a logit, and has no unit: its raw value is `origin + x`. Any other
    is `origin + units * sinh(x)`, where a unit is what one point can tell apart, and the sinh brings far
    values within reach. `units` is zero for what is not estimated.
    """

    origin: P
    units: Array
    is_bounded: Array
    dropped: Array

    def raw_at(self, x: Array) -> Array:
        stretched = jnp.where(self.is_bounded, x, jnp.sinh(jnp.where(self.is_bounded, 0, x)))
        return ravel_pytree(self.origin)[0] + self.units * stretched

    def point_of(self, raw: P) -> Array:
        change = (ravel_pytree(raw)[0] - ravel_pytree(self.origin)[0]) / self.units
        return jnp.where(self.units > 0, jnp.where(self.is_bounded, change, jnp.arcsinh(change)), 0)


Data = tuple[Coordinates, Given]


@dataclasses.dataclass(frozen=True)
class StepwiseLikelihood[P: Parameters](Likelihood[P]):
    model: Recursion[P]

    def plan(self, settings: Settings, given: Given, start: P | None) -> Plan:
        (y, exog, fixed), points = given, points_of(given.y, given.exog)
        starts = recursion.starts_of(self.model, *for_author(points)) if start is None else [start]
        raws = [self._raw_start(params, fixed) for params in starts]
        coordinates = self._coordinates(raws[0], given)
        free, nobs = coordinates.units > 0, count_true(points.observed)
        too_short = (nobs <= count_true(free)) | discards_too_much(~jnp.isnan(y), exog)
        data_status = worst(
            flag(too_short, Status.TOO_SHORT), flag(~is_free_of_infinities(y, exog), Status.NON_FINITE)
        )

        def judge(minimum: Minimum) -> Solution:
            is_constant = jnp.all(
                ~points.observed | (points.y == element(points.y, first_true(points.observed)))
            )
            failure = jnp.where(jnp.isfinite(minimum.value), Status.MAX_STEPS.value, Status.NON_FINITE.value)
            failure = jnp.where(is_constant, Status.DEGENERATE.value, failure).astype(jnp.int32)
            at_bound = flag(_at_bound(coordinates, minimum.curvature).any(), Status.BOUNDARY)
            status = jnp.where(
                is_ok(data_status), jnp.where(minimum.converged, at_bound, failure), data_status
            )
            return Solution(
                minimum.x,
                coordinates,
                free,
                status,
                is_converged(status),
                minimum.steps,
                minimum.gradient_norm,
            )

        state_size = len(recursion.first_state(self.model, starts[0], *for_author(points)))
        problem = Problem(
            [self._evaluate], lambda data, x: self._loss(x, data), max(state_size, 1), len(free)
        )
        places = jnp.stack([jnp.zeros(len(free), y.dtype), *map(coordinates.point_of, raws[1:])])
        data, wanted = (coordinates, given), is_ok(data_status)
        return Plan(problem, data, nobs.astype(y.dtype), places, wanted, judge, jnp.int32(len(places)))

    def objective(self) -> Objective:
        return Objective(self._loss, self._loss)

    def estimate_at(self, solution: Solution, given: Given) -> Estimate[P]:
        dynamics, coordinates, x = StepwiseDynamics(self.model), solution.coordinates, solution.x
        first, start = dynamics.first_estimate(
            self._params_at(x, coordinates, given.fixed), given.y, given.exog
        )
        estimate = extended(first, dynamics.filter(first, given.y, given.exog, start))
        _, slopes = value_and_jacobian(lambda x: self._log_densities(x, (coordinates, given)), x)
        information = slopes @ slopes.T
        # A unit prior keeps the draws of a parameter near its bound from spreading over its whole range.
        precision = information + jnp.diag(coordinates.is_bounded.astype(x.dtype))
        raw, raw_slopes = value_and_jacobian(coordinates.raw_at, x)
        directions, at_bound = decorrelate(precision, raw_slopes), _at_bound(coordinates, information)
        details = StepwiseDetails(estimate.nobs, raw, directions, at_bound, coordinates.dropped)
        return estimate._replace(details=details, n_params=count_true(solution.free))

    def _raw_start(self, params: P, fixed: Fixed) -> P:
        def inside(raw: Array, count: Array) -> Array:
            return jnp.where(count == 2, jnp.clip(raw, -_FARTHEST_START, _FARTHEST_START), raw)

        raw = jax.tree.map(inside, self.model.to_raw(with_fixed(params, fixed)), bounds.count_bounds(params))
        is_fixed = fixed_entries(
            params, fixed
        )  # A fixed value may lie on its bound, which no raw one reaches.
        return jax.tree.map(lambda x, held: jnp.where(held & ~jnp.isfinite(x), 0, x), raw, is_fixed)

    def _coordinates(self, origin: P, given: Given) -> Coordinates[P]:
        points, marks = points_of(given.y, given.exog), ravel_pytree(fixed_entries(origin, given.fixed))[0]
        rows = points.exog.T
        dropped = redundant(rows[:0], rows, rows, points.observed, None)
        free = ~(marks | ravel_pytree(along_regressors(origin, dropped))[0])
        is_bounded = ravel_pytree(bounds.count_bounds(origin))[0] > 0
        trial = Coordinates(origin, free.astype(rows.dtype), is_bounded, dropped)
        _, slopes = value_and_jacobian(lambda x: self._log_densities(x, (trial, given)), 0 * trial.units)
        typical = row_sums(jnp.abs(slopes)) / count_true(points.observed)
        fallback = jnp.fmax(jnp.abs(ravel_pytree(origin)[0]), 1)
        units = jnp.where(
            is_bounded, 1, jnp.where((typical > 0) & jnp.isfinite(typical), 1 / typical, fallback)
        )
        return trial._replace(units=jnp.where(free, units, 0))

    def _params_at(self, x: Array, coordinates: Coordinates[P], fixed: Fixed) -> P:
        params = self.model.from_raw(ravel_pytree(coordinates.origin)[1](coordinates.raw_at(x)))
        unused = along_regressors(params, coordinates.dropped)
        return with_fixed(jax.tree.map(lambda x, zero: jnp.where(zero, 0, x), params, unused), fixed)

    def _log_densities(self, x: Array, data: Data) -> Array:
        coordinates, (y, exog, fixed) = data
        return StepwiseDynamics(self.model).log_densities(self._params_at(x, coordinates, fixed), y, exog)

    def _loss(self, x: Array, data: Data) -> Array:
        return -row_sums(self._log_densities(x, data)[None])[0]

    def _evaluate(self, data: Data, x: Array) -> Evaluation:
        coordinates, (y, exog, fixed) = data
        params_at, points = partial(self._params_at, coordinates=coordinates, fixed=fixed), points_of(y, exog)
        params, own = params_at(x), for_author(points)

        def begin(x: Array) -> tuple[P, Array]:
            return params_at(x), recursion.first_state(self.model, params_at(x), *own)

        if jax.eval_shape(self.model.log_densities, params, *own) is None:
            step, start = Stepper.of(self.model, params, exog).take, first_true(points.observed)
            value, gradient, curvature = scores.evaluate_by_steps(
                begin, step, x, coordinates.is_bounded, points, start
            )
        else:
            value, gradient, curvature = scores.evaluate(
                lambda x: self._log_densities(x, data), x, coordinates.is_bounded
            )
        if (information := self.model.information(params, *own)) is not None:
            _, slopes = value_and_jacobian(lambda x: ravel_pytree(params_at(x))[0], x)
            curvature = combine(combine(slopes, information), slopes.T)
        return value, gradient, curvature


def _at_bound(coordinates: Coordinates, information: Array) -> Array:
    return coordinates.is_bounded & (coordinates.units > 0) & (diagonal(information) < _FLAT)
