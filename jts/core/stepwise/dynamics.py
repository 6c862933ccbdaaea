"""A `Recursion` at known parameters. Its forecasts are simulated."""

import dataclasses
import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jts._backend import loops
from jts._backend.hoisting import hoisted
from jts._backend.per_series import per_series
from jts._kernels.derivatives import gate_gradient
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import count_true, first_true, is_free_of_infinities
from jts._kernels.products import row_sums
from jts._optimize.status import Status
from jts._record import Parameters
from jts._types import Regressors, Series
from jts.core import student
from jts.core.dynamics import Dynamics, Spread
from jts.core.estimate import Estimate, Filtered, Predictions, at_given, flagged
from jts.core.forecast import SCORES, Forecast
from jts.core.stepwise import recursion, simulation
from jts.core.stepwise.recursion import Points, Recursion, Stepper, for_author, points_of
from jts.core.stepwise.simulation import Noise, Paths

_PROBABILITIES = [NormalDist().cdf(score) for score in SCORES]


class StepwiseDetails(NamedTuple):
    """How well a fit knows its parameters. All is zero for parameters that were given.

    Attributes:
        nobs: The points behind the estimates.
        raw: The flattened estimates on the real line.
        directions: Rows of independent errors of `raw`.
        at_bound: Marks the flattened estimates that have reached a bound.
        dropped: Marks redundant regressors.
    """

    nobs: Array
    raw: Array
    directions: Array
    at_bound: Array
    dropped: Array


@dataclasses.dataclass(frozen=True)
class StepwiseDynamics[P: Parameters](Dynamics[P]):
    model: Recursion[P]

    def first_estimate(self, params: P, y: Series, exog: Regressors) -> tuple[Estimate[P], Array]:
        points, zeros = points_of(y, exog), jnp.zeros_like(ravel_pytree(params)[0])
        state = recursion.first_state(self.model, params, *for_author(points))
        details = StepwiseDetails(
            jnp.int32(0), zeros, jnp.diag(zeros), zeros > 0, jnp.zeros(exog.shape[1], bool)
        )
        return at_given(params, state, len(zeros), details), first_true(points.observed)

    def filter(self, estimate: Estimate[P], y: Series, exog: Regressors, start: Array) -> Filtered:
        params, stepper = estimate.params, Stepper.of(self.model, estimate.params, exog)

        def step(state: Array, point: Points) -> tuple[Array, tuple[Array, ...]]:
            distribution = stepper.distribution(params, state, point.exog)
            state, density = stepper.take(params, state, point)
            return state, tuple(
                jnp.asarray(x, y.dtype) for x in (distribution.mean, distribution.variance, density)
            )

        points, begun = points_of(y, exog), jnp.arange(len(y)) >= start
        points = points._replace(observed=points.observed & begun)
        masked = loops.masked(hoisted(step, estimate.state, points))
        state, (means, variances, densities) = loops.scan(masked, estimate.state, (begun, points))
        fitted = jnp.where(begun & jnp.isfinite(exog).all(1), means, jnp.nan)
        standardized = (points.y - means) * lax.rsqrt(jnp.where(points.observed, variances, 1))
        of_observed = (jnp.where(points.observed, x, jnp.nan) for x in (standardized, densities))
        predictions = Predictions(fitted, y - fitted, *of_observed)
        return Filtered(state, predictions, row_sums(densities[None])[0], count_true(points.observed))

    def after_given_sample(self, estimate: Estimate[P], y: Series, exog: Regressors) -> Estimate[P]:
        return flagged(estimate, estimate.nobs == 0, Status.TOO_SHORT)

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
        return jnp.where(points.observed, self.through_sample(params, y, exog).predictions.log_density, 0)

    def forecast(self, uncertain: bool, estimate: Estimate[P], exog: Regressors) -> Forecast:
        """The paths are the same at every call, so a forecast is a smooth function of the estimates."""
        noise = simulation.even_noise(self.model.forecast_paths, len(exog), exog.dtype)
        paths = self._paths(False, noise, estimate, exog)
        mean = paths.means.mean(1)
        paths = self._paths(True, noise, estimate, exog) if uncertain else paths
        std = safe_sqrt((paths.variances + (paths.means - mean[:, None]) ** 2).mean(1))
        quantiles = jnp.quantile(paths.values, jnp.asarray(_PROBABILITIES, exog.dtype), 1).T
        return Forecast(mean, std, df=jnp.full_like(mean, jnp.nan), quantiles=quantiles)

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
        return super().held(estimate) | estimate.details.at_bound

    def spread(self, estimate: Estimate[P], y: Series, exog: Regressors) -> Spread:
        """An estimate at its bound has no standard error, and those of the others take it as given."""
        spread = super().spread(estimate, y, exog)
        return spread._replace(known=spread.known & ~estimate.details.at_bound)

    def _paths(self, uncertain: bool, noise: Noise, estimate: Estimate[P], exog: Regressors) -> Paths:
        stepper = Stepper.of(self.model, estimate.params, exog)
        if not uncertain:
            return simulation.paths(stepper, lambda *_: estimate.params, 1, estimate.state, noise, exog)
        # The likelihood understates a variance by about this factor.
        _, inflation = student.of_variance(estimate.details.nobs, estimate.n_params, exog.dtype)
        draw = partial(self._drawn_params, estimate)
        return simulation.paths(stepper, draw, jnp.sqrt(inflation), estimate.state, noise, exog)

    def _drawn_params(self, estimate: Estimate[P], key: Array, sign: Array) -> P:
        (flat, unflatten), (_, raw, directions, *_) = ravel_pytree(estimate.params), estimate.details
        moved = raw + sign * jax.random.normal(key, raw.shape, raw.dtype) @ directions
        drawn = ravel_pytree(self.model.from_raw(unflatten(moved)))[0]
        return unflatten(jnp.where(super().held(estimate) | (estimate.details.nobs == 0), flat, drawn))
