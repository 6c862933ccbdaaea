"""The mathematics of a model for one series: all that the engine needs to know of a family."""

import abc
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jts._backend.per_series import per_series
from jts._execution.execute import Operand
from jts._frames.data import Data
from jts._kernels.derivatives import gate_gradient, jacobian_by_rows
from jts._kernels.elimination import inverse_where
from jts._kernels.masks import is_free_of_infinities
from jts._record import Parameters
from jts._types import Regressors, SeriesOrSystem
from jts.core.entries import along_regressors
from jts.core.estimate import Estimate, Filtered
from jts.core.forecast import Forecast


class Spread(NamedTuple):
    """The covariance of the flattened estimates is `slopes @ cov @ slopes.T`, where they are `known`.

    `cov` is for coordinates in which it is well scaled, so that no unit of the data overflows it.
    """

    slopes: Array
    cov: Array
    known: Array


class Dynamics[P: Parameters](abc.ABC):
    """A hashable object whose methods are functions of one series.

    `y` may begin with NaN as padding, and `exog` is (T, m), where m may be zero. The engine maps the methods
    over batches, and keeps failed series out of results and gradients.
    """

    @property
    def absent_terms(self) -> tuple[str, ...]:
        """The fields of the parameters that stay zero in this model."""
        return ()

    def specialized(self, y: Data, exog: Operand) -> Self:
        """The same, less any costly code that this batch of data does not need."""
        return self

    @abc.abstractmethod
    def first_estimate(self, params: P, y: SeriesOrSystem, exog: Regressors) -> tuple[Estimate[P], Array]:
        """An estimate at given parameters just before the first observation, and the position of that."""

    def rewind(self, estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors) -> tuple[Estimate[P], Array]:
        """`first_estimate` for a fit to this data."""
        first, start = self.first_estimate(estimate.params, y, exog)
        return estimate._replace(state=first.state), start

    @abc.abstractmethod
    def filter(self, estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors, start: Array) -> Filtered:
        """Takes in `y[start:]` as the points that follow the estimate's state."""

    @abc.abstractmethod
    def after_given_sample(self, estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors) -> Estimate[P]:
        """Completes an estimate at given parameters that has taken in `y`, which may have been too short."""

    @per_series
    def log_likelihood(self, params: P, y: SeriesOrSystem, exog: Regressors) -> Array:
        finite = is_free_of_infinities(y, exog)
        params, y, exog = gate_gradient(finite, (params, y, exog))
        return jnp.where(finite, self.through_sample(params, y, exog).log_likelihood, jnp.nan)

    def through_sample(self, params: P, y: SeriesOrSystem, exog: Regressors) -> Filtered:
        first, start = self.first_estimate(params, y, exog)
        return self.filter(first, y, exog, start)

    @abc.abstractmethod
    def forecast(self, uncertain: bool, estimate: Estimate[P], exog: Regressors) -> Forecast:
        """The next `len(exog)` points, with the error in the estimates if `uncertain`."""

    @abc.abstractmethod
    def simulate_future(
        self, uncertain: bool, shape: tuple[int, ...], key: Array, estimate: Estimate[P], exog: Regressors
    ) -> Array:
        """Draws of the same points, with `shape` before time."""

    @abc.abstractmethod
    def simulate(self, shape: tuple[int, ...], key: Array, params: P, exog: Regressors) -> Array:
        """Draws of a series from its beginning."""

    @abc.abstractmethod
    def dropped(self, estimate: Estimate[P]) -> Array:
        """Marks the regressors that were left out. This also gets NumPy arrays, with batch axes."""

    @abc.abstractmethod
    def degrees_of_freedom(self, estimate: Estimate[P]) -> tuple[Array, Array]:
        """1 / df of the tests of coefficients, and the factor that unbiases their squared standard errors."""

    def directions(self, params: P) -> np.ndarray:
        """A 0-1 matrix with a column for each distinct parameter, which marks the entries that equal it."""
        return np.eye(sum(x.size for x in jax.tree.leaves(params)))

    def held(self, estimate: Estimate[P]) -> Array:
        """Marks the flattened entries that were not estimated, being fixed or of dropped regressors."""
        dropped = ravel_pytree(along_regressors(estimate.params, self.dropped(estimate)))[0]
        return dropped if estimate.fixed is None else dropped | ravel_pytree(estimate.fixed)[0]

    def spread(self, estimate: Estimate[P], y: SeriesOrSystem, exog: Regressors) -> Spread:
        """From the inverse of the observed information, by automatic differentiation."""
        flat, unflatten = ravel_pytree(estimate.params)
        slopes = jnp.asarray(self.directions(estimate.params), flat.dtype)
        free = ~((slopes > 0) & self.held(estimate)[:, None]).any(0)
        gradient = jax.grad(lambda x: self.log_likelihood(unflatten(flat + slopes @ x), y, exog))
        cov, definite = inverse_where(free, -jacobian_by_rows(gradient, jnp.zeros_like(slopes[0])))
        return Spread(slopes, cov, jnp.full(len(flat), jnp.all(definite | ~free)))
