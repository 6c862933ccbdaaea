"""A `Recursion` at known parameters.

An estimate's state is a matrix. Its first row is the author's state, flattened. Each further row is the
error in it that goes with a row of `StepwiseDetails.directions`.
"""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jts._backend import loops
from jts._backend.hoisting import hoisted
from jts._backend.per_series import per_series
from jts._kernels.derivatives import gate_gradient, push_forward
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._kernels.products import row_sums
from jts._optimize.status import Status
from jts._record import Parameters
from jts._types import Regressors, Series, Tree
from jts.core import student
from jts.core.dynamics import Dynamics, Spread
from jts.core.entries import named_entries
from jts.core.estimate import Estimate, Filtered, Predictions, at_given, flagged
from jts.core.forecast import PROBABILITIES, Forecast, from_quantiles
from jts.core.stepwise import moments, recursion, simulation
from jts.core.stepwise.recursion import Points, Recursion, Stepper, for_author, points_of
from jts.core.stepwise.simulation import Noise, Paths


class StepwiseDetails(NamedTuple):
    """How well a fit knows its parameters. All is zero for parameters that were given.

    Attributes:
        nobs: The points behind the estimates.
        raw: The flattened estimates on the real line.
        directions: Rows of independent errors of `raw`.
        held: Marks the flattened parameters that were not estimated.
        at_bound: Marks those that have reached a bound.
        dropped: Marks redundant regressors.
    """

    nobs: Array
    raw: Array
    directions: Array
    held: Array
    at_bound: Array
    dropped: Array


@dataclasses.dataclass(frozen=True)
class StepwiseDynamics[P: Parameters](Dynamics[P]):
    model: Recursion[P]

    @property
    def absent_terms(self) -> tuple[str, ...]:
        return tuple(self.model.constants)

    def first_estimate(self, params: P, y: Series, exog: Regressors) -> tuple[Estimate[P], Array]:
        points, zeros = points_of(y, exog), jnp.zeros_like(ravel_pytree(params)[0])
        state, held = (
            recursion.first_state(self.model, params, *for_author(points)),
            named_entries(params, self.absent_terms),
        )
        marks = jnp.asarray(held), zeros > 0, jnp.zeros(exog.shape[1], bool)
        details = StepwiseDetails(jnp.int32(0), zeros, jnp.diag(zeros), *marks)
        return at_given(params, state[None], (~held).sum(), details), first_true(points.observed)

    def filter(self, estimate: Estimate[P], y: Series, exog: Regressors, start: Array) -> Filtered:
        state, errors = estimate.state[0], estimate.state[1:]
        if not len(errors):
            filtered = self._filter(estimate.params, state, y, exog, start)
            return filtered._replace(state=filtered.state[None])

        def through(params: P, state: Array) -> tuple[Array, Filtered]:
            filtered = self._filter(params, state, y, exog, start)
            return filtered.state, filtered

        tangents = self._params_errors(estimate), errors
        state, errors, filtered = push_forward(through, (estimate.params, state), tangents, has_aux=True)
        return filtered._replace(state=jnp.concatenate([state[None], errors]))

    def scored_sample(
        self, params: P, y: Series, exog: Regressors
    ) -> tuple[Array, tuple[Array, Array | None]]:
        """The last state, and for each point what `Stepper.scored` gives besides."""
        stepper = Stepper.of(self.model, params, exog)

        def step(state: Array, point: Points) -> tuple[Array, tuple[Array, Array | None]]:
            state, density, factors = stepper.scored(params, state, point)
            return state, (density, factors)

        first, start = self.first_estimate(params, y, exog)
        return _scan_from(step, first.state[0], points_of(y, exog), start)

    def states(self, params: P, y: Series, exog: Regressors) -> Tree:
        """The author's state after each point; NaN before the first observation."""
        stepper, (first, start) = Stepper.of(self.model, params, exog), self.first_estimate(params, y, exog)

        def step(state: Array, point: Points) -> tuple[Array, Array]:
            return (stepper.take(params, state, point)[0],) * 2

        _, states = _scan_from(step, first.state[0], points_of(y, exog), start)
        return jax.vmap(stepper.unflatten)(jnp.where(jnp.arange(len(y))[:, None] < start, jnp.nan, states))

    def _filter(self, params: P, state: Array, y: Series, exog: Regressors, start: Array) -> Filtered:
        stepper = Stepper.of(self.model, params, exog)

        def step(state: Array, point: Points) -> tuple[Array, tuple[Array, ...]]:
            distribution = stepper.distribution(params, state, point.exog)
            state, density = stepper.take(params, state, point)
            return state, tuple(
                jnp.asarray(x, y.dtype) for x in (distribution.mean, distribution.variance, density)
            )

        points, begun = points_of(y, exog), jnp.arange(len(y)) >= start
        points = points._replace(observed=points.observed & begun)
        state, (means, variances, densities) = _scan_from(step, state, points, start)
        fitted = jnp.where(begun & jnp.isfinite(exog).all(1), means, jnp.nan)
        standardized = (points.y - means) * lax.rsqrt(jnp.where(points.observed, variances, 1))
        of_observed = (jnp.where(points.observed, x, jnp.nan) for x in (standardized, densities))
        predictions = Predictions(fitted, y - fitted, *of_observed)
        return Filtered(state, predictions, row_sums(densities[None])[0], count_true(points.observed))

    def after_given_sample(self, estimate: Estimate[P], y: Series, exog: Regressors) -> Estimate[P]:
        states = jnp.pad(
            estimate.state, [(0, len(estimate.details.raw)), (0, 0)]
        )  # The shape that a fit has.
        return flagged(estimate._replace(state=states), estimate.nobs == 0, Status.TOO_SHORT)

    @per_series
    def log_likelihood(self, params: P, y: Series, exog: Regressors) -> Array:
        finite = is_free_of_infinities(y, exog)
        params, y, exog = gate_gradient(finite, (params, y, exog))
        return jnp.where(finite, row_sums(self.log_densities(params, y, exog)[None])[0], jnp.nan)

    def log_densities(self, params: P, y: Series, exog: Regressors) -> Array:
        """By the author's faster way, if there is one. They are zero for missing points, in any order."""
        points = points_of(y, exog)
        own_y, own_exog = for_author(points)
        densities = self.model.log_densities(params, own_y, own_exog)
        if densities is not None:
            return jnp.where(jnp.isnan(own_y), 0, densities)
        return self.scored_sample(params, y, exog)[1][0]

    def forecast(self, uncertain: bool, estimate: Estimate[P], exog: Regressors) -> Forecast:
        """The paths are the same at every call, so a forecast is a smooth function of the estimates."""
        if self.model.forecast_paths is None:
            return self._forecast_by_moments(uncertain, estimate, exog)
        noise = simulation.even_noise(self.model.forecast_paths, len(exog), exog.dtype)
        paths = self._paths(False, noise, estimate, exog)
        mean = paths.means.mean(1)
        paths = self._paths(True, noise, estimate, exog) if uncertain else paths
        std = safe_sqrt((paths.variances + (paths.means - mean[:, None]) ** 2).mean(1))
        quantiles = jnp.quantile(paths.values, jnp.asarray(PROBABILITIES, exog.dtype), 1).T
        return from_quantiles(mean, std, quantiles)

    def simulate_future(
        self, uncertain: bool, shape: tuple[int, ...], key: Array, estimate: Estimate[P], exog: Regressors
    ) -> Array:
        paths = self._paths(uncertain, simulation.random_noise(key, math.prod(shape)), estimate, exog)
        return paths.values.T.reshape(*shape, len(exog))

    def simulate(self, shape: tuple[int, ...], key: Array, params: P, exog: Regressors) -> Array:
        first, _ = self.first_estimate(params, *recursion.nominal_data(exog.shape[1], exog.dtype))
        return self.simulate_future(False, shape, key, first, exog)

    def dropped(self, estimate: Estimate[P]) -> Array:
        return estimate.details.dropped

    def degrees_of_freedom(self, estimate: Estimate[P]) -> tuple[Array, Array]:
        """One parameter is taken to be a scale, which costs no degree of freedom."""
        return student.of_variance(
            estimate.details.nobs, jnp.maximum(estimate.n_params - 1, 0), estimate.state.dtype
        )

    def held(self, estimate: Estimate[P]) -> Array:
        return estimate.details.held | estimate.details.at_bound

    def spread(self, estimate: Estimate[P], y: Series, exog: Regressors) -> Spread:
        """An estimate at its bound has no standard error, and those of the others take it as given."""
        spread = super().spread(estimate, y, exog)
        return spread._replace(known=spread.known & ~estimate.details.at_bound)

    def _forecast_by_moments(self, uncertain: bool, estimate: Estimate[P], exog: Regressors) -> Forecast:
        stepper, params, states = (
            Stepper.of(self.model, estimate.params, exog),
            estimate.params,
            estimate.state,
        )
        errors = (self._params_errors(estimate), states[1:]) if uncertain else None
        mean, variance = moments.ahead(stepper, params, states[0], errors, exog)
        inverse_df, inflation = self.degrees_of_freedom(estimate) if uncertain else (0, 1)
        std, df = student.std_and_df(variance * inflation, jnp.full_like(mean, inverse_df))
        return Forecast(mean, std, df=df)

    def _paths(self, uncertain: bool, noise: Noise, estimate: Estimate[P], exog: Regressors) -> Paths:
        stepper, details, states = (
            Stepper.of(self.model, estimate.params, exog),
            estimate.details,
            estimate.state,
        )
        if not uncertain:
            return simulation.paths(stepper, lambda *_: (estimate.params, states[0]), 1, noise, exog)

        def draw(key: Array, sign: Array) -> tuple[P, Array]:
            weights = sign * jax.random.normal(key, details.raw.shape, exog.dtype)
            return self._moved(estimate, weights @ details.directions), states[0] + weights @ states[1:]

        # The likelihood understates a variance by about this factor.
        _, inflation = student.of_variance(details.nobs, estimate.n_params, exog.dtype)
        return simulation.paths(stepper, draw, jnp.sqrt(inflation), noise, exog)

    def _moved(self, estimate: Estimate[P], change: Array) -> P:
        """The parameters after a change to the raw estimates."""
        (flat, unflatten), details = ravel_pytree(estimate.params), estimate.details
        moved = ravel_pytree(self.model.from_raw(unflatten(details.raw + change)))[0]
        return unflatten(jnp.where(details.held | (details.nobs == 0), flat, moved))

    def _params_errors(self, estimate: Estimate[P]) -> P:
        """To first order, the error in the parameters that goes with each of the `directions`."""
        directions = estimate.details.directions
        return push_forward(partial(self._moved, estimate), (jnp.zeros_like(directions[0]),), (directions,))[
            1
        ]


def _scan_from(step: Callable, state: Array, points: Points, start: Array) -> tuple[Array, Tree]:
    """A scan over `points[start:]` that any transformation can handle. Earlier outputs are zero."""
    begun = jnp.arange(len(points.y)) >= start
    return loops.scan(loops.masked(hoisted(step, state, points)), state, (begun, points))
