"""Maximum likelihood for a `Recursion`."""

import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jts._backend.indexing import element
from jts._kernels import scores
from jts._kernels.derivatives import value_and_jacobian
from jts._kernels.elimination import decorrelate, diagonal
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._kernels.objective import Objective
from jts._kernels.products import combine, inner_products, row_sums
from jts._optimize.minimize import Evaluation, Minimum, Settings
from jts._optimize.status import Status, flag, is_converged, is_ok, worst
from jts._record import Parameters
from jts.core import criteria
from jts.core.collinearity import discards_too_much, redundant
from jts.core.entries import Fixed, named_entries
from jts.core.estimate import Estimate, at_given
from jts.core.maximization import Given, Likelihood, Solution
from jts.core.stepwise import recursion
from jts.core.stepwise.coordinates import Coordinates
from jts.core.stepwise.dynamics import StepwiseDetails, StepwiseDynamics
from jts.core.stepwise.recursion import Candidate, Points, Recursion, Stepper, for_author, points_of
from jts.core.stepwise.selection import Contest, best_candidate

_FLAT = 1e-3  # With less information than this about its logarithm, a parameter is at its one bound.
_NEAR = 1e-4  # And within this share of its range, at one of two.

type Data = tuple[Coordinates, Given]


@dataclasses.dataclass(frozen=True)
class StepwiseLikelihood[P: Parameters](Likelihood[P]):
    model: Recursion[P]

    def search(self, settings: Settings, given: Given, start: P | None) -> Solution:
        (y, exog, _), points = given, points_of(given.y, given.exog)
        starts = recursion.starts_of(self.model, *for_author(points)) if start is None else [Candidate(start)]
        candidates, nobs = self._coordinates(starts, given), count_true(points.observed).astype(y.dtype)
        sizes = candidates.free.sum(1, dtype=y.dtype)
        too_short = (nobs <= sizes.min()) | discards_too_much(~jnp.isnan(y), exog)
        data_status = worst(
            flag(too_short, Status.TOO_SHORT), flag(~is_free_of_infinities(y, exog), Status.NON_FINITE)
        )
        # Only a difference in size counts, so the smallest candidates compete even if their AICc is infinite.
        penalties = jnp.where(
            sizes > sizes.min(), criteria.aicc(jnp, sizes, nobs) - criteria.aicc(jnp, sizes.min(), nobs), 0
        )
        is_possible = is_ok(data_status) & jnp.isfinite(candidates.origin).all(1)
        contest = Contest(candidates, given, jnp.where(is_possible, penalties / 2, jnp.inf))
        state_size = max(len(recursion.first_state(self.model, starts[0].params, *for_author(points))), 1)
        coordinates, minimum, evaluations = best_candidate(
            settings,
            self._evaluate,
            self._loss,
            contest,
            jnp.zeros_like(candidates.units[0]),
            nobs,
            state_size,
        )
        status = jnp.where(is_ok(data_status), _search_status(coordinates, minimum, points), data_status)
        report = jnp.maximum(minimum.steps, 0), minimum.gradient_norm, evaluations
        return Solution(minimum.x, coordinates, coordinates.free, status, is_converged(status), *report)

    def objective(self) -> Objective:
        return Objective(self._loss, self._loss)

    def estimate_at(self, solution: Solution, given: Given) -> Estimate[P]:
        dynamics, coordinates, (y, exog, fixed) = StepwiseDynamics(self.model), solution.coordinates, given
        raw, is_bounded = coordinates.raw_at(solution.x), coordinates.n_bounds > 0

        def near(change: Array) -> P:
            return coordinates.params_of(self.model, raw + coordinates.units * change, fixed)

        (state, (densities, _)), (state_slopes, slopes) = value_and_jacobian(
            lambda change: dynamics.scored_sample(near(change), y, exog), jnp.zeros_like(raw)
        )
        rows = (slopes[0] if slopes[1] is None else slopes[1]).reshape(len(raw), -1)
        information = inner_products(rows, rows)
        # A unit prior keeps the draws of a parameter near its bound from spreading over its whole range.
        precision = information + jnp.diag(is_bounded.astype(raw.dtype))
        errors = decorrelate(precision, jnp.concatenate([jnp.diag(coordinates.units), state_slopes], 1))
        errors = jnp.where(jnp.isfinite(errors), errors, 0)  # An exact fit has infinite information.
        nobs, at_bound = (
            count_true(points_of(y, exog).observed),
            _at_bound(coordinates, solution.x, information),
        )
        details = StepwiseDetails(
            nobs, raw, errors[:, : len(raw)], ~solution.free, at_bound, coordinates.dropped
        )
        states = jnp.concatenate([state[None], errors[:, len(raw) :]])
        estimate = at_given(near(jnp.zeros_like(raw)), states, count_true(solution.free), details)
        return estimate._replace(log_likelihood=row_sums(densities[None])[0], nobs=nobs)

    def _coordinates(self, starts: list[Candidate[P]], given: Given) -> Coordinates[P]:
        """Those of each start, stacked."""
        points = points_of(given.y, given.exog)
        rows, nobs = points.exog.T, count_true(points.observed)
        dropped = redundant(rows[:0], rows, rows, points.observed, None)

        def around(start: tuple[P, Array]) -> Coordinates[P]:
            trial = Coordinates.around(self.model, *start, dropped, given.fixed)
            information = diagonal(self._evaluate((trial, given), jnp.zeros_like(trial.units))[2]) / nobs
            is_known = (information > 0) & jnp.isfinite(information)
            units = jnp.where(is_known, lax.rsqrt(information), jnp.fmax(jnp.abs(trial.origin), 1))
            return trial._replace(units=jnp.where(trial.free & (trial.n_bounds == 0), units, trial.units))

        marked = [(params, named_entries(params, (*held, *self.model.constants))) for params, held in starts]
        return lax.map(around, jax.tree.map(lambda *parts: jnp.stack(parts), *marked))

    def _params_at(self, x: Array, coordinates: Coordinates[P], fixed: Fixed) -> P:
        return coordinates.params_of(self.model, coordinates.raw_at(x), fixed)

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
            step, start = Stepper.of(self.model, params, exog).scored, first_true(points.observed)
            value, gradient, curvature = scores.evaluate_by_steps(
                begin, step, x, coordinates.n_bounds > 0, points, start
            )
        else:
            value, gradient, curvature = scores.evaluate(
                lambda x: self._log_densities(x, data), x, coordinates.n_bounds > 0
            )
        if (information := self.model.information(params, *own)) is not None:
            _, slopes = value_and_jacobian(lambda x: ravel_pytree(params_at(x))[0], x)
            curvature = combine(combine(slopes, information), slopes.T)
        return value, gradient, curvature


def _at_bound(coordinates: Coordinates, x: Array, information: Array) -> Array:
    is_near = jnp.abs(coordinates.shares_at(x) - 0.5) > 0.5 - _NEAR
    is_flat = (coordinates.n_bounds == 1) & (diagonal(information) < _FLAT)
    return coordinates.free & jnp.where(coordinates.n_bounds == 2, is_near, is_flat)


def _search_status(coordinates: Coordinates, minimum: Minimum, points: Points) -> Array:
    is_constant = jnp.all(~points.observed | (points.y == element(points.y, first_true(points.observed))))
    failure = jnp.where(jnp.isfinite(minimum.value), Status.MAX_STEPS.value, Status.NON_FINITE.value)
    failure = jnp.where(is_constant, Status.DEGENERATE.value, failure).astype(jnp.int32)
    at_bound = _at_bound(coordinates, minimum.x, minimum.curvature).any()
    return jnp.where(minimum.converged, flag(at_bound, Status.BOUNDARY), failure)
