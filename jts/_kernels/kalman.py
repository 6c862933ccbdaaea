"""The Kalman filter of every model, for series with gaps.

The state x holds what the past contributes to the coming observations:

    y[t] = x[0] + offset[t] + e[t],    x <- advance(x) + ar * y[t] + ma * e[t].

A vector series enters one variable at a time, as a scalar series whose coefficients repeat with
period k. No matrix is ever inverted, a gap may hit any single variable, and a step costs O(state^2).
Between gaps the state covariance of an invertible model decays to zero. From there the filter coasts
on a constant gain, at O(state) a step.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops, platforms
from jts._backend.indexing import element, pick
from jts._backend.loops import Steps, reversible_scan_from, scan_from
from jts._backend.rules import with_reference
from jts._kernels import schur, stretches
from jts._kernels.gaussian import Innovations, Recursion
from jts._kernels.linalg import epsilon, row_sums, safe_sqrt, semidefinite_cholesky
from jts._kernels.shifts import advance, resize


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

    return loops.scan(sum_diagonals, jnp.zeros_like(phi), added, reverse=True)[1]


def _outer(left: Array, right: Array) -> Array:
    return left[:, None] * right


def _phase(system: System, t: Array) -> System:
    period = len(system.variance)
    return jax.tree.map(lambda x: x[0] if period == 1 else element(x, t % period), system)


def _predict(mean: Array, point: Observations) -> Array:
    return mean[0] if point.offset is None else mean[0] + point.offset


def _update(belief: Belief, phase: System, point: Observations, gains: Array | None) -> tuple[Belief, Array]:
    """Takes in one point; also returns the error variance of its prediction."""
    (ar, ma, shock_variance), prediction = phase, _predict(belief.mean, point)
    variance = jnp.maximum(belief.cov[0, 0], -shock_variance / 2) + shock_variance
    cross = advance(belief.cov[0]) + shock_variance * ma
    optimal = ar + cross / variance
    fixed = 0 if gains is None or point.gain_index is None else pick(gains, point.gain_index)
    gain = jnp.where(point.regular, optimal, fixed)
    mean = advance(belief.mean) + ar * prediction + gain * (point.values - prediction)
    cov = (
        lax.pad(belief.cov, jnp.zeros((), mean.dtype), [(-1, 1, 0)] * 2)
        + (_outer(ma, ma) * shock_variance - _outer(cross, cross) * (1 / variance))
        + _outer(optimal - gain, optimal - gain) * variance
    )
    return Belief(mean, cov), variance


def _rows(data: Observations, period: int) -> Observations:
    return jax.tree.map(lambda x: x.reshape(-1, period), data._replace(gains=None))


def _through_row(step: Callable, system: System, carry: Any, points: Observations) -> tuple[Any, Any]:
    """Takes the variables of one row in turn."""
    if len(system.ar) > 1:
        return loops.scan(step, carry, (system, points))
    carry, outputs = step(carry, jax.tree.map(lambda x: x[0], (system, points)))
    return carry, jax.tree.map(lambda x: x[None], outputs)


class _Progress(NamedTuple):
    """A belief, and for how many points in a row it has been as good as knowledge of the state.

    `echo` is what remains of a unit error in the state at the last gap. Where roots cancel, the
    covariance is zero from the start, but its derivatives last as long as the echo.
    """

    belief: Belief
    calm: Array
    echo: Array


class Run(NamedTuple):
    """The last belief, and for each point its prediction with that prediction's error variance.

    `predictions` use all earlier points; `row_predictions` only those of earlier rows of a vector series.
    """

    belief: Belief
    predictions: Array
    variances: Array
    row_predictions: Array | None = None


def _run(
    scan: Callable, by_row: bool, system: System, belief: Belief, data: Observations, start: Array
) -> Run:
    period, size = system.ar.shape
    negligible, impulse = epsilon(belief.mean) ** 0.8, jnp.eye(size, dtype=belief.mean.dtype)[-1]

    def adapt(old: _Progress, inputs: tuple[System, Observations]) -> tuple[_Progress, tuple]:
        phase, point = inputs
        belief, variance = _update(old.belief, phase, point, data.gains)
        known = (old.belief.cov[0, 0] <= negligible * phase.variance) & (old.echo[0] ** 2 <= negligible)
        calm = jnp.where(known & point.regular, old.calm + 1, 0)
        echo = jnp.where(
            point.regular, advance(old.echo) - lax.stop_gradient(phase.ma) * old.echo[0], impulse
        )
        return _Progress(belief, calm, echo), (_predict(old.belief.mean, point), variance)

    def coast(old: _Progress, inputs: tuple[System, Observations]) -> tuple[_Progress, tuple]:
        (ar, ma, variance), point = inputs
        prediction = _predict(old.belief.mean, point)
        mean = advance(old.belief.mean) + ar * point.values + ma * (point.values - prediction)
        return old._replace(belief=old.belief._replace(mean=mean)), (prediction, variance)

    def row(step: Callable, progress: _Progress, points: Observations) -> tuple[_Progress, tuple]:
        ahead = progress.belief.mean[:period] + (0 if points.offset is None else points.offset)
        progress, outputs = _through_row(step, system, progress, points)
        return progress, (*outputs, ahead) if by_row else outputs

    steps = Steps(partial(row, adapt), partial(row, coast), lambda progress: progress.calm > size)
    rows = _rows(data, period)
    progress, outputs = scan(
        steps, _Progress(belief, jnp.int32(0), impulse), rows, rows.regular.all(1), start
    )
    return Run(progress.belief, *(x.ravel() for x in outputs))


def _run_forward(by_row: bool, system: System, belief: Belief, data: Observations, start: Array) -> Run:
    """`_run` by the fastest loops, which allow forward mode only."""
    whole = Filter(system, belief, data, start)
    if whole.stretch_length == whole.length:
        return _run(scan_from, by_row, system, belief, data, start)

    def through(belief: Belief, values: tuple, flags: tuple, wanted: Array) -> Run:
        stretch = jax.tree.map(jnp.ravel, _joined(values, flags))._replace(gains=data.gains)
        return _run(scan_from, by_row, system, belief, stretch, (~wanted).sum())

    runs = jax.vmap(through)(*whole.recursion()[1:])
    last = jax.tree.map(lambda x: x[-1], runs.belief)
    return Run(last, *loops.from_blocks(runs[1:], len(data.values)))


def run(system: System, belief: Belief, data: Observations, start: Array) -> Run:
    """Filters the periods from `start` on; results for earlier ones are zero."""
    chex.assert_shape([system.ar, system.ma], (len(system.variance), len(belief.mean)))
    by_row = len(system.ar) > 1
    fast, reversible = partial(_run_forward, by_row), partial(_run, reversible_scan_from, by_row)
    return with_reference(fast, reversible)(system, belief, data, start)


def standardize(data: Observations, result: Run) -> Innovations:
    """The standardised innovations and the log determinant."""
    errors, variances = _standardized(data, result.predictions, result.variances)
    return errors, row_sums(jnp.log(variances)[None])[0]


def _standardized(data: Observations, predictions: Array, variances: Array) -> tuple[Array, Array]:
    variances = jnp.where(data.regular, variances, 1)
    return jnp.where(data.regular, data.values - predictions, 0) * lax.rsqrt(variances), variances


def _joined(values: tuple, flags: tuple) -> Observations:
    return Observations(values[0], flags[0], values[1], flags[1])


def _recursion_step(system: System, gains: Array | None, belief: Belief, inputs: tuple) -> tuple[Belief, Any]:
    def take(belief: Belief, inputs: tuple[System, Observations]) -> tuple[Belief, tuple[Array, Array]]:
        after, variance = _update(belief, *inputs, gains)
        return after, _standardized(inputs[1], _predict(belief.mean, inputs[1]), variance)

    return _through_row(take, system, belief, _joined(*inputs))


class Filter(NamedTuple):
    """The arguments of `run`, as a `gaussian.Filter`."""

    system: System
    belief: Belief
    data: Observations
    start: Array

    @property
    def length(self) -> int:
        return len(self.data.values) // len(self.system.ar)

    @property
    def stretch_length(self) -> int:
        return platforms.current().stretch_length(self.length, len(self.belief.mean))

    def innovations(self) -> Innovations:
        return standardize(self.data, _run_forward(False, *self))

    def recursion(self) -> Recursion:
        system, belief, data, start = self
        step, rows = jax.tree_util.Partial(_recursion_step, system, data.gains), _rows(data, len(system.ar))
        inputs = (rows.values, rows.offset), (rows.regular, rows.gain_index), jnp.arange(self.length) >= start
        values, flags, wanted = loops.in_blocks(inputs, self.stretch_length)
        if len(wanted) == 1:
            return Recursion(step, jax.tree.map(lambda x: x[None], belief), values, flags, wanted)
        nominal = jnp.diag(jnp.resize(system.variance, belief.mean.shape))
        beliefs = stretches.first_states(loops.masked(step), belief, nominal, (wanted, (values, flags)))
        return Recursion(step, beliefs, values, flags, wanted)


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
    return jnp.moveaxis(loops.scan(step, state, (jnp.arange(length), draws[size:]))[1], 0, -1)
