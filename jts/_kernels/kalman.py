"""The Kalman filter of every model, for series with gaps.

The state x holds what the past contributes to the coming observations:

    y[t] = x[0] + offset[t] + e[t],    x <- shift_left(x) + ar * y[t] + ma * e[t].

A vector series enters one variable at a time, as a scalar series whose coefficients repeat with
period k. No matrix is ever inverted, a gap may hit any single variable, and a step costs O(state^2).
Between gaps the state covariance of an invertible model decays to zero. From there the filter is in
its steady state, with a constant gain, and a step costs O(state).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops, platforms
from jts._backend.indexing import pick
from jts._backend.loops import Steps, reversible_scan_from, scan_from
from jts._backend.rules import with_reference
from jts._kernels import schur, square_root, stretches
from jts._kernels.floats import epsilon, safe_sqrt
from jts._kernels.gaussian import Innovations, Recursion
from jts._kernels.products import row_sums
from jts._kernels.shifts import resize, shift_left
from jts._types import Tree

# A relative variance below this power of the rounding unit counts as zero. Nearer to 1, rounding error could
# keep the filter from its steady state; further from it, the switch would cost digits.
_NEGLIGIBLE_POWER = 0.8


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
        return shift_left(below) + row, shift_left(below) + row

    return loops.scan(sum_diagonals, jnp.zeros_like(phi), added, reverse=True)[1]


def _outer(left: Array, right: Array) -> Array:
    return left[:, None] * right


def _predict(mean: Array, point: Observations) -> Array:
    return mean[0] if point.offset is None else mean[0] + point.offset


def _with_next_state(cov: Array, phase: System) -> tuple[Array, Array]:
    """The variance of the next error, and its covariance with the state after it, the AR term aside."""
    variance = jnp.maximum(cov[0, 0], -phase.variance / 2) + phase.variance
    return variance, shift_left(cov[0]) + phase.variance * phase.ma


def _next_covariance(cov: Array, phase: System, variance: Array, cross: Array) -> Array:
    """The state's covariance once the next point is known."""
    shifted = lax.pad(cov, jnp.zeros((), cov.dtype), [(-1, 1, 0)] * 2)
    return shifted + (_outer(phase.ma, phase.ma) * phase.variance - _outer(cross, cross) * (1 / variance))


def _update(
    belief: Belief, phase: System, point: Observations, gains: Array | None, root: Array | None = None
) -> tuple[Belief, Array, Array | None]:
    """Takes in one point; also returns the error variance of its prediction, and the next `root`.

    If there is a `root`, the state's covariance is `belief.cov + root.T @ root`.
    """
    prediction, (variance, cross) = _predict(belief.mean, point), _with_next_state(belief.cov, phase)
    optimal, cov = phase.ar + cross / variance, _next_covariance(belief.cov, phase, variance, cross)
    if root is not None:
        effects, (root, variance, added) = root[:, 0], square_root.condition(root, cross / variance, variance)
        optimal += added
    fixed = 0 if gains is None or point.gain_index is None else pick(gains, point.gain_index)
    gain = jnp.where(point.regular, optimal, fixed)
    mean = shift_left(belief.mean) + phase.ar * prediction + gain * (point.values - prediction)
    if root is None:
        return Belief(mean, cov + _outer(optimal - gain, optimal - gain) * variance), variance, None
    root, removed = square_root.exchange(root, effects, (optimal - gain) * jnp.sqrt(variance), ~point.regular)
    return Belief(mean, cov + _outer(removed, removed)), variance, root


def _rows(data: Observations, period: int) -> Observations:
    return jax.tree.map(lambda x: x.reshape(-1, period), data._replace(gains=None))


def _through_row[Carry](
    step: Callable, system: System, carry: Carry, points: Observations
) -> tuple[Carry, Tree]:
    """Takes the variables of one row in turn."""
    if len(system.ar) > 1:
        return loops.scan(step, carry, (system, points))
    carry, outputs = step(carry, jax.tree.map(lambda x: x[0], (system, points)))
    return carry, jax.tree.map(lambda x: x[None], outputs)


class _Convergence(NamedTuple):
    """How near the filter is to its steady state.

    `n_converged` counts the latest points in a row at which the state was as good as known.
    `impulse_response` is what remains of a unit error in the state at the last gap. It must die out too:
    where roots cancel, the covariance is zero from the start, but its derivatives last as long as that
    response.
    """

    n_converged: Array
    impulse_response: Array

    @classmethod
    def begin(cls, system: System) -> "_Convergence":
        size = system.ar.shape[-1]
        return cls(jnp.int32(0), (jnp.arange(size) == size - 1).astype(system.ar.dtype))

    def after(self, phase: System, uncertainty: Array, regular: Array | bool) -> "_Convergence":
        """Counts a point to whose variance the state has added `uncertainty`."""
        response = self.impulse_response
        negligible = epsilon(response) ** _NEGLIGIBLE_POWER
        known = (uncertainty <= negligible * phase.variance) & (response[0] ** 2 <= negligible)
        response = shift_left(response) - lax.stop_gradient(phase.ma) * response[0]
        n_converged = jnp.where(known & regular, self.n_converged + 1, 0)
        return _Convergence(n_converged, jnp.where(regular, response, self.begin(phase).impulse_response))

    @property
    def is_steady(self) -> Array:
        return self.n_converged > len(self.impulse_response)


class _FilterState(NamedTuple):
    belief: Belief
    convergence: _Convergence
    root: Array | None = None


class Run(NamedTuple):
    """The last belief, and for each point its prediction with that prediction's error variance.

    `predictions` use all earlier points; `row_predictions` only those of earlier rows of a vector series.
    """

    belief: Belief
    predictions: Array
    variances: Array
    row_predictions: Array | None = None


def _run(
    scan: Callable,
    by_row: bool,
    system: System,
    belief: Belief,
    data: Observations,
    start: Array,
    root: Array | None = None,
) -> Run:
    period = len(system.ar)

    def filter_step(old: _FilterState, inputs: tuple[System, Observations]) -> tuple[_FilterState, tuple]:
        phase, point = inputs
        belief, variance, root = _update(old.belief, phase, point, data.gains, old.root)
        uncertainty = old.belief.cov[0, 0]
        if old.root is not None:
            uncertainty += (old.root[:, 0] ** 2).sum()
        convergence = old.convergence.after(phase, uncertainty, point.regular)
        return _FilterState(belief, convergence, root), (_predict(old.belief.mean, point), variance)

    def steady_state_step(
        old: _FilterState, inputs: tuple[System, Observations]
    ) -> tuple[_FilterState, tuple]:
        (ar, ma, variance), point = inputs
        prediction = _predict(old.belief.mean, point)
        mean = shift_left(old.belief.mean) + ar * point.values + ma * (point.values - prediction)
        return old._replace(belief=old.belief._replace(mean=mean)), (prediction, variance)

    def row(step: Callable, state: _FilterState, points: Observations) -> tuple[_FilterState, tuple]:
        ahead = state.belief.mean[:period] + (0 if points.offset is None else points.offset)
        state, outputs = _through_row(step, system, state, points)
        return state, (*outputs, ahead) if by_row else outputs

    steps = Steps(
        partial(row, filter_step), partial(row, steady_state_step), lambda state: state.convergence.is_steady
    )
    rows = _rows(data, period)
    state, outputs = scan(
        steps, _FilterState(belief, _Convergence.begin(system), root), rows, rows.regular.all(1), start
    )
    return Run(state.belief, *(x.ravel() for x in outputs))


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
    either = with_reference(fast, reversible)
    if by_row:
        return _in_units_of_shocks(either, system, belief, data, start)
    return either(system, belief, data, start)


def _in_units_of_shocks(
    run: Callable, system: System, belief: Belief, data: Observations, start: Array
) -> Run:
    """Filters a vector series in units of its shocks' standard deviations.

    Derivatives hold the fourth power of the data's units, which could otherwise overflow.
    """
    (period, size), units = system.ar.shape, lax.stop_gradient(jnp.sqrt(system.variance))
    of_state, of_points = jnp.resize(units, (size,)), jnp.resize(units, data.values.shape)
    ratios = units[:, None] / units[(jnp.arange(period)[:, None] + jnp.arange(1, size + 1)) % period]
    offset = None if data.offset is None else data.offset / of_points
    (mean, cov), predictions, variances, ahead = run(
        System(system.ar * ratios, system.ma * ratios, system.variance / units**2),
        Belief(belief.mean / of_state, belief.cov / _outer(of_state, of_state)),
        data._replace(values=data.values / of_points, offset=offset),
        start,
    )
    belief = Belief(mean * of_state, cov * _outer(of_state, of_state))
    return Run(belief, predictions * of_points, variances * of_points**2, ahead * of_points)


def innovations_from_root(
    scan: Callable, system: System, root: Array, data: Observations, start: Array
) -> Innovations:
    """The innovations from a state of mean zero and covariance `root.T @ root`, which is never formed.

    That takes a few times the work, but a large covariance then costs half as many digits.
    """
    known = Belief(jnp.zeros_like(root[0]), jnp.zeros_like(root))
    return standardize(data, _run(scan, False, system, known, data, start, root))


def standardize(data: Observations, result: Run) -> Innovations:
    """The standardised innovations and the log determinant."""
    errors, variances = _standardized(data, result.predictions, result.variances)
    return errors, row_sums(jnp.log(variances)[None])[0]


def _standardized(data: Observations, predictions: Array, variances: Array) -> tuple[Array, Array]:
    variances = jnp.where(data.regular, variances, 1)
    return jnp.where(data.regular, data.values - predictions, 0) * lax.rsqrt(variances), variances


def _joined(values: tuple, flags: tuple) -> Observations:
    return Observations(values[0], flags[0], values[1], flags[1])


def _recursion_step(
    system: System, gains: Array | None, belief: Belief, inputs: tuple
) -> tuple[Belief, tuple[Array, Array]]:
    def take(belief: Belief, inputs: tuple[System, Observations]) -> tuple[Belief, tuple[Array, Array]]:
        after, variance, _ = _update(belief, *inputs, gains)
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


def _simulate(scan: Callable, system: System, cov: Array, draws: Array) -> Array:
    """The series whose standardised innovations are `draws`, (periods, k, *shape, 1)."""

    def steady_state_step(old: _FilterState, inputs: tuple[System, Array]) -> tuple[_FilterState, Array]:
        (ar, ma, variance), draw = inputs
        error = safe_sqrt(variance) * draw
        value = old.belief.mean[..., :1] + error
        mean = shift_left(old.belief.mean) + ar * value + ma * error
        return old._replace(belief=old.belief._replace(mean=mean)), value[..., 0]

    def filter_step(old: _FilterState, inputs: tuple[System, Array]) -> tuple[_FilterState, Array]:
        (phase, draw), cov = inputs, old.belief.cov
        variance, cross = _with_next_state(cov, phase)
        divisor = jnp.where(variance == 0, 1, variance)
        after, value = steady_state_step(old, (System(phase.ar, cross / divisor, variance), draw))
        belief = Belief(after.belief.mean, _next_covariance(cov, phase, divisor, cross))
        return _FilterState(belief, old.convergence.after(phase, cov[0, 0], True)), value

    full_row = partial(_through_row, filter_step, system)
    steady_state_row = partial(_through_row, steady_state_step, system)
    steps = Steps(full_row, steady_state_row, lambda state: state.convergence.is_steady)
    belief = Belief(jnp.zeros((*draws.shape[2:-1], len(cov)), cov.dtype), cov)
    first = _FilterState(belief, _Convergence.begin(system))
    return scan(steps, first, draws, jnp.ones(len(draws), bool), jnp.int32(0))[1]


def simulate_errors(key: Array, system: System, cov: Array, length: int, shape: tuple[int, ...]) -> Array:
    """Draws, (*shape, length), of the series from a state with mean zero and covariance `cov`.

    Each point is drawn given the earlier ones, by the filter. To draw the state instead would take a
    factor of `cov`, which has a kink wherever that is singular, as at white noise.
    """
    period = len(system.ar)
    # Skipping one draw for each entry of the state keeps the shocks that a key has always given.
    draws = jax.random.normal(key, (len(cov) + length, *shape, 1), cov.dtype)[len(cov) :]
    simulate = with_reference(partial(_simulate, scan_from), partial(_simulate, reversible_scan_from))
    values = simulate(system, cov, draws.reshape(length // period, period, *shape, 1))
    return jnp.moveaxis(values.reshape(length, *shape), 0, -1)
