"""What the error in the estimates adds to that of a forecast.

At given lag coefficients the forecast is linear in the regression, so that part is exact: the filter
carries each direction of the regression's error beside the series. The lag coefficients enter to first
order in 1 / n, averaged over the process as in Yamamoto (1976), which takes no pass over the data.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jts._backend import loops
from jts._kernels import polynomials, shifts
from jts._kernels.linalg import decorrelate, inner_products, row_sums
from jts._math.arima.spec import Factors, Spec
from jts._record import saved

_PRIOR_PRECISION = 3.0  # That of a coefficient known only to lie in (-1, 1). It matters where roots cancel.


@saved
class Uncertainty(NamedTuple):
    """How well a fit knows its parameters. All is zero for parameters that were given.

    Attributes:
        nobs: The points behind the variance.
        lag_nobs: The points behind the lag coefficients, which a pooled fit takes from all series.
        directions: Rows of independent errors of the regression coefficients, at unit shocks.
        means: For each direction, the filter's state had the series been that regression.
    """

    nobs: Array
    lag_nobs: Array
    directions: Array
    means: Array


def certain(n_directions: int, n_regressors: int, like: Array) -> Uncertainty:
    """No uncertainty, for a filter whose state is `like`."""
    directions = jnp.zeros((n_directions, n_regressors), like.dtype)
    return Uncertainty(
        jnp.int32(0), jnp.int32(0), directions, jnp.zeros((n_directions, len(like)), like.dtype)
    )


def from_innovations(trial: Uncertainty, innovations: Array, nobs: Array) -> Uncertainty:
    """Rescales any directions that span the regression, given their standardised innovations."""
    rows = jnp.concatenate([trial.directions, trial.means], 1)
    rows = decorrelate(inner_products(innovations, innovations), rows)
    return Uncertainty(nobs, nobs, *jnp.split(rows, [trial.directions.shape[1]], 1))


def with_lag_errors(
    spec: Spec,
    factors: Factors,
    estimated: Array,
    n_constants: Array,
    nobs: Array,
    weights: Array,
    variances: Array,
) -> tuple[Array, Array]:
    """The plug-in `variances` of the forecasts, raised for the error in the `estimated` lag coefficients.

    That error moves the forecast, and also its estimated variance: down on average, for each mean or drift
    that was fitted, and at random. The second result is what this adds to 1 / df (Satterthwaite 1946).
    `weights` are the first MA weights, one for each step.
    """
    scores = jnp.where(estimated[:, None], _log_derivatives(spec, factors), 0)
    count = jnp.maximum(nobs, 1).astype(scores.dtype)
    # With this decay a unit root has its finite-sample information: n^2 / 2, or n^2 / 6 beside a constant.
    scores *= jnp.exp(-(1 + 2 * n_constants) / count * jnp.arange(scores.shape[1]))[None]
    prior = _PRIOR_PRECISION * jnp.eye(len(scores), dtype=scores.dtype)
    scores = decorrelate(count * inner_products(scores, scores) + prior, scores)
    bias = n_constants * row_sums(scores)  # From maximum likelihood to its restricted form.

    def step(carry: tuple[Array, Array], weight: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """`errors` weigh the past shocks in the forecast's error, and `slopes` are those of its variance."""
        errors, slopes = carry
        slopes += 2 * weight * errors[:, 0]
        errors = shifts.advance(errors) + weight * scores
        added = row_sums(errors**2).sum() + jnp.maximum((slopes * bias).sum(), 0)
        return (errors, slopes), (added, (slopes**2).sum())

    added, noise = loops.scan(step, (jnp.zeros_like(scores), jnp.zeros_like(bias)), weights)[1]
    return variances + added, noise / (2 * variances**2)


def _log_derivatives(spec: Spec, factors: Factors) -> Array:
    """For each coefficient, the derivative of log(ma(B) / ar(B)) as a series in B, from the first power."""
    length = max(32, 4 * spec.period, 2 * spec.p, 2 * spec.q, 2 * spec.period * max(spec.P, spec.Q))
    rows = []
    for coefficients, sign, period in zip(factors, (-1, 1, -1, 1), (1, 1, spec.period, spec.period)):
        if len(coefficients):
            one = shifts.resize(jnp.ones(1, coefficients.dtype), length // period + 1)
            inverse = polynomials.divide(one, polynomials.monic(sign * coefficients))
            series = polynomials.monic(inverse[1:], period)
            lags = range(period, period * len(coefficients) + 1, period)
            rows += [shifts.resize(shifts.pad(series, lag - 1, 0), length) for lag in lags]
    return jnp.stack(rows)
