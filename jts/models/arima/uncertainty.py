"""What the error in the estimates adds to that of a forecast.

At given lag coefficients the forecast is linear in the regression, so that part is exact: the filter
carries each direction of the regression's error beside the series. The lag coefficients enter to first
order in 1 / n, averaged over the process as in Yamamoto (1976), which takes no pass over the data.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._kernels import polynomials, recurrences, shifts
from jts._kernels.elimination import decorrelate
from jts._kernels.masks import count_true
from jts._kernels.products import combine, inner_products
from jts.models.arima.spec import Factors, Spec


class Uncertainty(NamedTuple):
    """How well a fit knows its parameters. All is zero for parameters that were given.

    Attributes:
        nobs: The points behind the variance.
        directions: Rows of independent errors of the regression coefficients, at unit shocks.
        means: For each direction, the filter's state had the series been that regression.
    """

    nobs: Array
    directions: Array
    means: Array


def certain(n_directions: int, n_regressors: int, like: Array) -> Uncertainty:
    """No uncertainty, for a filter whose state is `like`."""
    directions = jnp.zeros((n_directions, n_regressors), like.dtype)
    return Uncertainty(jnp.int32(0), directions, jnp.zeros((n_directions, len(like)), like.dtype))


def from_innovations(trial: Uncertainty, innovations: Array, nobs: Array) -> Uncertainty:
    """Rescales any directions that span the regression, given their standardised innovations."""
    rows = jnp.concatenate([trial.directions, trial.means], 1)
    rows = decorrelate(inner_products(innovations, innovations), rows)
    return Uncertainty(nobs, *jnp.split(rows, [trial.directions.shape[1]], 1))


class Lags(NamedTuple):
    """The lag coefficients, with marks for those that were `estimated`, and for any that were `fixed`."""

    values: Factors
    estimated: Factors
    fixed: Factors | None


def with_lag_errors(
    spec: Spec,
    lags: Lags,
    n_constants: Array,
    nobs: Array,
    weights: Array,
    variances: Array,
) -> tuple[Array, Array]:
    """The plug-in `variances` of the forecasts, raised for the error in the estimated lag coefficients.

    That error moves the forecast, and also its estimated variance: down on average, for each mean or drift
    that was fitted, and at random. The second result is what this adds to 1 / df (Satterthwaite 1946).
    `weights` are the first MA weights, one for each step.
    """
    count = jnp.maximum(nobs, 1).astype(weights.dtype)
    # With this decay a unit root has its finite-sample information: n^2 / 2, or n^2 / 6 beside a constant.
    decay = (1 + 2 * n_constants) / count
    totals = jnp.zeros((3, len(weights)), weights.dtype)
    for first, period in (0, 1), (2, spec.period):  # The ordinary and seasonal errors are nearly independent.
        ar, ma = lags.values[first : first + 2]
        if len(ar) + len(ma):
            product = polynomials.multiply(polynomials.monic(-ar), polynomials.monic(ma))
            product *= jnp.exp(-decay * period * jnp.arange(len(product)))
            n_estimated = count_true(jnp.concatenate(lags.estimated[first : first + 2]))
            if lags.fixed is None:
                totals += _effects(product, n_estimated, period, weights)
            else:  # Each estimated coefficient is taken to add an equal share.
                order = n_estimated + count_true(jnp.concatenate(lags.fixed[first : first + 2]))
                share = n_estimated.astype(weights.dtype) / jnp.maximum(order, 1)
                totals += share * _effects(product, order, period, weights)
    added, shortfall, noise = jnp.maximum(totals, 0) / count
    return variances + added + n_constants * shortfall, noise / (2 * variances**2)


def _effects(polynomial: Array, order: Array, period: int, weights: Array) -> Array:
    """Rows of n times the variance added, its shortfall for one constant, and its mean squared error.

    The estimates of an ARMA model err as do those of the autoregression whose `polynomial` is the product of
    its two (Box and Pierce 1970). That one is never singular, even where roots cancel.
    """
    size = len(polynomial) - 1
    polynomial = jnp.where(jnp.arange(size + 1) <= order, polynomial, 0)
    filtered = polynomials.divide(weights, polynomials.monic(polynomial[1:], period))
    # The derivatives of each weight by the coefficients, and their covariance.
    slopes = jnp.stack([shifts.lagged(filtered, period * lag, 0) for lag in range(1, size + 1)])
    cov = _inverse_autocovariances(polynomial, order)

    def variance_along(directions: Array) -> Array:
        return (combine(cov, directions) * directions).sum(0)

    # The error in a forecast comes from past shocks: what the slopes do to all shocks, less the future ones.
    cross = combine(-jnp.arange(1, size + 1) * polynomial[1:], slopes)
    added = weights * (order * weights + 2 * cross) - variance_along(slopes)
    sums = recurrences.running_sums(jnp.concatenate([added[None], 2 * weights[None] * slopes]).T).T
    bias = cov.sum(1) / polynomial.sum()  # From maximum likelihood to its restricted form.
    return jnp.stack([sums[0], combine(bias, sums[1:]), variance_along(sums[1:])])


def _inverse_autocovariances(polynomial: Array, order: Array) -> Array:
    """Of `order` neighbours in an autoregression, by Siddiqui's (1958) formula, and padded with zeros."""
    size = len(polynomial) - 1

    def squared(coefficients: Array) -> Array:
        toeplitz = jnp.stack([shifts.lagged(coefficients[:size], lag, 0) for lag in range(size)])
        return combine(toeplitz.T, toeplitz)

    inside = jnp.arange(size) < order
    difference = squared(polynomial) - squared(polynomials.reverse(polynomial, order))
    return jnp.where(inside[:, None] & inside[None], difference, 0)
