"""The Kalman filter of every model, for series with gaps.

The state x holds what the past contributes to the coming observations:

    y[t] = x[0] + offset[t] + e[t],    x <- advance(x) + ar * y[t] + ma * e[t].

A vector series enters one variable at a time, as a scalar series whose coefficients repeat with
period k. No matrix is ever inverted, a gap may hit any single variable, and a step costs O(state^2).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._kernels import schur
from jts._kernels.derivatives import with_reference
from jts._kernels.linalg import element, epsilon, safe_sqrt, semidefinite_cholesky, with_element
from jts._kernels.loops import reversible_scan_from, scan_from
from jts._kernels.polynomials import advance, resize


class System(NamedTuple):
    """The coefficients of each phase: `ar` and `ma` are (k, state), `variance` is (k,)."""

    ar: Array
    ma: Array
    variance: Array


class Belief(NamedTuple):
    """The mean and covariance of the state."""

    mean: Array
    cov: Array


class Observations(NamedTuple):
    """A scalar series and how each of its points enters the filter.

    `values` is zero where missing. A `regular` point counts in the likelihood. Any other is given the
    fixed gain `gains[gain_index]`: zero for a gap, or one that pins down a diffuse direction.
    """

    values: Array
    regular: Array
    offset: Array | None = None
    gain_index: Array | None = None
    gains: Array | None = None


def stationary_covariance(ar: Array, ma: Array) -> Array:
    """The state covariance of the stationary scalar model ar(B) y = ma(B) e, with unit shocks."""
    generator, _ = schur.generators(ar, ma)
    size = len(generator) - 1
    variance, cross, phi, theta = generator[0], generator[1:], -ar[1:], ma[1:]
    phi, theta = resize(phi, size), resize(theta, size)
    added = _outer(theta, theta) + _outer(cross + variance * phi, phi) + _outer(phi, cross)

    def sum_diagonals(below: Array, row: Array) -> tuple[Array, Array]:
        return advance(below) + row, advance(below) + row

    return lax.scan(sum_diagonals, jnp.zeros_like(phi), added, reverse=True)[1]


def _outer(left: Array, right: Array) -> Array:
    return left[:, None] * right


def _phase(system: System, t: Array) -> System:
    period = len(system.variance)
    return jax.tree.map(lambda x: x[0] if period == 1 else element(x, t % period), system)


def _step(
    system: System, gains: Array | None, belief: Belief, inputs: tuple[Array, Observations]
) -> tuple[Belief, tuple[Array, Array]]:
    """Takes in one point; also returns its prediction and that prediction's error variance."""
    t, point = inputs
    ar, ma, shock_variance = _phase(system, t)
    prediction = belief.mean[0] if point.offset is None else belief.mean[0] + point.offset
    variance = jnp.maximum(belief.cov[0, 0], -shock_variance / 2) + shock_variance
    cross = advance(belief.cov[0]) + shock_variance * ma
    optimal = ar + cross / variance
    fixed = 0 if gains is None or point.gain_index is None else element(gains, point.gain_index)
    gain = jnp.where(point.regular, optimal, fixed)
    mean = advance(belief.mean) + ar * prediction + gain * (point.values - prediction)
    cov = (
        lax.pad(belief.cov, jnp.zeros((), mean.dtype), [(-1, 1, 0)] * 2)
        + (_outer(ma, ma) * shock_variance - _outer(cross, cross) * (1 / variance))
        + _outer(optimal - gain, optimal - gain) * variance
    )
    return Belief(mean, cov), (prediction, variance)


class Run(NamedTuple):
    """The last belief, and for each point its prediction with that prediction's error variance.

    `predictions` use all earlier points; `row_predictions` only those of earlier periods.
    """

    belief: Belief
    predictions: Array
    variances: Array
    row_predictions: Array


def _run(scan: Callable, system: System, belief: Belief, data: Observations, start: Array) -> Run:
    period, phases = len(system.variance), jnp.arange(len(system.variance))
    step = partial(_step, system, data.gains)

    def row(belief: Belief, points: Observations) -> tuple[Belief, tuple]:
        ahead = belief.mean[:period] + (0 if points.offset is None else points.offset)
        belief, outputs = lax.scan(step, belief, (phases, points), unroll=period == 1)
        return belief, (*outputs, ahead)

    rows = jax.tree.map(lambda x: x.reshape(-1, period), data._replace(gains=None))
    belief, outputs = scan(row, belief, rows, start)
    return Run(belief, *(x.ravel() for x in outputs))


def run(system: System, belief: Belief, data: Observations, start: Array) -> Run:
    """Filters the periods from `start` on; results for earlier ones are zero."""
    chex.assert_shape([system.ar, system.ma], (len(system.variance), len(belief.mean)))
    either = with_reference(partial(_run, scan_from), partial(_run, reversible_scan_from))
    return either(system, belief, data, start)


def standardize(data: Observations, result: Run) -> tuple[Array, Array]:
    """The standardised innovations and the log determinant."""
    variances = jnp.where(data.regular, result.variances, 1)
    errors = jnp.where(data.regular, data.values - result.predictions, 0)
    return errors * lax.rsqrt(variances), jnp.log(variances).sum()


def innovations(
    system: System, belief: Belief, data: Observations, start: Array, stop: Array
) -> tuple[Array, Array]:
    """`standardize` of `run`, for forward mode only, coasting wherever the state is known.

    The state covariance of an invertible model decays to zero between gaps. From there to the next
    gap the gain is constant, and a step costs O(state).
    """
    size = len(belief.mean)
    points = data._replace(gains=None)
    negligible = epsilon(data.values) ** 0.8
    scales, log_variances = lax.rsqrt(system.variance), jnp.log(system.variance)

    def adapt(carry: tuple) -> tuple:
        t, calm, belief, errors, log_det = carry
        point = jax.tree.map(lambda x: element(x, t), points)
        uncertain = belief.cov[0, 0] > negligible * _phase(system, t).variance
        belief, (prediction, variance) = _step(system, data.gains, belief, (t, point))
        error = jnp.where(point.regular, (point.values - prediction) * lax.rsqrt(variance), 0)
        log_det += jnp.where(point.regular, jnp.log(variance), 0)
        calm = jnp.where(uncertain | ~point.regular, 0, calm + 1)
        return t + 1, calm, belief, with_element(errors, t, error), log_det

    def coast(carry: tuple) -> tuple:
        t, mean, errors, log_det = carry
        ar, ma, (scale, log_variance) = _phase(system._replace(variance=constants), t)
        value = element(data.values, t)
        error = value - mean[0] - (0 if data.offset is None else element(data.offset, t))
        mean = advance(mean) + ar * value + ma * error
        return t + 1, mean, with_element(errors, t, error * scale), log_det + log_variance

    def must_adapt(carry: tuple) -> Array:
        return (carry[0] < stop) & ((carry[1] <= size) | ~element(data.regular, carry[0]))

    def may_coast(carry: tuple) -> Array:
        return (carry[0] < stop) & element(data.regular, carry[0])

    def adapt_then_coast(carry: tuple) -> tuple:
        t, calm, belief, errors, log_det = lax.while_loop(must_adapt, adapt, carry)
        t, mean, *sums = lax.while_loop(may_coast, coast, (t, belief.mean, errors, log_det))
        return t, calm, Belief(mean, belief.cov), *sums

    constants = jnp.stack([scales, log_variances], 1)
    carry = start, 0, belief, jnp.zeros_like(data.values), jnp.zeros_like(scales[0])
    return lax.while_loop(lambda carry: carry[0] < stop, adapt_then_coast, carry)[3:]


def simulate_errors(key: Array, system: System, cov: Array, length: int, shape: tuple[int, ...]) -> Array:
    """Draws, (*shape, length), of the series from a state with mean zero and covariance `cov`."""
    size = len(cov)
    draws = jax.random.normal(key, (size + length, *shape, 1), cov.dtype)
    scaled = system._replace(variance=safe_sqrt(system.variance))

    def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        ar, ma, scale = _phase(scaled, inputs[0])
        shock = scale * inputs[1]
        value = state[..., :1] + shock
        return advance(state) + ar * value + ma * shock, value[..., 0]

    noise = 4 * size * epsilon(cov) * (jnp.diagonal(cov) + jnp.resize(system.variance, (size,)))
    state = jnp.moveaxis(draws[:size, ..., 0], 0, -1) @ semidefinite_cholesky(cov, noise).T
    return jnp.moveaxis(lax.scan(step, state, (jnp.arange(length), draws[size:]))[1], 0, -1)
