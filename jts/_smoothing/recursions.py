"""Exponentially weighted moments, with pandas' conventions.

Each is a weighted average that keeps a share of the old value and gives the rest to the new point.
Only that share is rounded, so the two sum to one and a constant stays as it is. Second moments are
built from the steps between observations, never from their levels, so a large level costs no digits.
"""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from jts._backend import platforms
from jts._backend.per_series import in_lockstep, per_series
from jts._backend.rules import with_reference
from jts._kernels import recurrences
from jts._kernels.decayed_average import decayed_average
from jts._kernels.floats import safe_divide, safe_sqrt
from jts._kernels.recurrences import Recur, State
from jts._types import Namespace

ALPHA_FROM: dict[str, Callable[[Namespace, Any], Array]] = {
    "alpha": lambda xp, alpha: alpha,
    "decay": lambda xp, decay: 1 - decay,
    "span": lambda xp, span: 2 / (span + 1),
    "com": lambda xp, com: 1 / (com + 1),
    "halflife": lambda xp, halflife: -xp.expm1(-math.log(2) / halflife),
}
MEAN_STATE = ("weight", "count", "mean")
VARIANCE_STATE = ("weight", "count", "x_last", "x_excess", "xx", "unbias")


@dataclasses.dataclass(frozen=True)
class Weighting:
    """Which keyword gave the rate, and pandas' options."""

    keyword: str
    adjust: bool
    ignore_na: bool
    min_periods: int


def _keep(
    weighting: Weighting, rate: Array, recur: Recur, observed: Array, begun: Array | bool = True
) -> tuple[Array, Array]:
    """The older points' share of the total weight, and whether there are enough points so far."""
    alpha = ALPHA_FROM[weighting.keyword](jnp, rate)
    present = observed.astype(rate.dtype)
    decay = jnp.where(observed if weighting.ignore_na else begun, 1 - alpha, 1)
    kept = decay if weighting.adjust else jnp.where(observed, 0, decay)
    old = decay * recur("weight", kept, present)[0]
    new = 1 if weighting.adjust else alpha
    _, count = recur("count", 1, present)
    return jnp.where(observed, old / (old + new), 1), count >= max(weighting.min_periods, 1)


def _mean(recur: Recur, keep: Array, x: Array, observed: Array) -> Array:
    return recur("mean", keep, (1 - keep) * jnp.where(observed, x, 0))[1]


def _deviation(recur: Recur, name: str, keep: Array, x: Array, observed: Array) -> Array:
    """x less the mean before it, as its step from the last point plus that point's excess."""
    x = jnp.where(observed, x, 0)
    last, _ = recur(f"{name}_last", jnp.where(observed, 0, 1), x)
    step = jnp.where(observed, x - last, 0)
    excess, _ = recur(f"{name}_excess", keep, keep * step)
    return step + excess


def _comoment(recur: Recur, name: str, keep: Array, left: Array, right: Array) -> Array:
    return recur(name, keep, keep * (1 - keep) * left * right)[1]


def _unbias(recur: Recur, keep: Array) -> Array:
    """One less the sum of the squared, normalised weights."""
    return recur("unbias", keep**2, 2 * keep * (1 - keep))[1]


def zero_state(names: tuple[str, ...], like: Array) -> State:
    return dict.fromkeys(names, jnp.zeros_like(like))


@in_lockstep
def mean(weighting: Weighting, y: Array, rate: Array) -> Array:
    if platforms.current().side_by_side and weighting.adjust and weighting.min_periods <= 1:
        fast, reference = partial(_mean_in_two_passes, weighting), partial(_mean_by_steps, weighting)
        return with_reference(fast, reference)(y, rate)
    return _mean_by_steps(weighting, y, rate)


def _mean_in_two_passes(weighting: Weighting, y: Array, rate: Array) -> Array:
    return decayed_average(y, 1 - ALPHA_FROM[weighting.keyword](jnp, rate), weighting.ignore_na)


def _mean_by_steps(weighting: Weighting, y: Array, rate: Array) -> Array:
    def step(recur: Recur, x: Array) -> Array:
        observed = jnp.isfinite(x)
        keep, enough = _keep(weighting, rate, recur, observed)
        return jnp.where(enough, _mean(recur, keep, x, observed), jnp.nan)

    return recurrences.solve(step, zero_state(MEAN_STATE, rate), y)[1]


@in_lockstep
def variance(weighting: Weighting, bias: bool, root: bool, y: Array, rate: Array) -> Array:
    def step(recur: Recur, x: Array) -> Array:
        observed = jnp.isfinite(x)
        keep, enough = _keep(weighting, rate, recur, observed)
        deviation = _deviation(recur, "x", keep, x, observed)
        comoment = _comoment(recur, "xx", keep, deviation, deviation)
        return _scaled(comoment, 1 if bias else _unbias(recur, keep), enough, root)

    return recurrences.solve(step, zero_state(VARIANCE_STATE, rate), y)[1]


def _scaled(comoment: Array, unbias: Array | int, enough: Array, root: bool) -> Array:
    valid = enough & (unbias > 0)
    value = comoment / jnp.where(valid, unbias, 1)
    return jnp.where(valid, safe_sqrt(value) if root else value, jnp.nan)


@per_series
def covariance(weighting: Weighting, bias: bool, normalize: bool, y: Array, rate: Array) -> Array:
    """(T, k) -> (T, k, k), each entry from the times at which both of its variables are observed."""

    def step(recur: Recur, row: Array) -> Array:
        x, y = row[..., :, None], row[..., None, :]
        observed = jnp.isfinite(x) & jnp.isfinite(y)
        keep, enough = _keep(weighting, rate, recur, observed)
        dx = _deviation(recur, "x", keep, x, observed)
        xy = _comoment(recur, "xy", keep, dx, dx.mT)
        if not normalize:
            return _scaled(xy, 1 if bias else _unbias(recur, keep), enough, False)
        spread = safe_sqrt(_comoment(recur, "xx", keep, dx, dx))
        return safe_divide(xy, spread * spread.mT, enough & (spread * spread.mT > 0))

    state = zero_state((*VARIANCE_STATE, "xy"), jnp.zeros((y.shape[1],) * 2, y.dtype))
    return recurrences.solve(step, state, y)[1]


@in_lockstep
def update_stream(weighting: Weighting, stream: tuple[Array, State], y: Array, length: Array) -> State:
    """Takes in the last `length` points of `y`, for the mean and the variance at once."""
    rate, state = stream

    def step(recur: Recur, inputs: tuple[Array, Array]) -> None:
        x, begun = inputs
        observed = jnp.isfinite(x)
        keep, _ = _keep(weighting, rate, recur, observed, begun)
        deviation = _deviation(recur, "x", keep, x, observed)
        _mean(recur, keep, x, observed)
        _comoment(recur, "xx", keep, deviation, deviation)
        _unbias(recur, keep)

    return recurrences.solve(step, state, (y, jnp.arange(len(y)) >= len(y) - length))[0]


@in_lockstep
def read_stream(weighting: Weighting, state: State) -> tuple[Array, Array, Array]:
    """The mean, variance and standard deviation that a state stands for."""
    enough = state["count"] >= max(weighting.min_periods, 1)
    var, std = (_scaled(state["xx"], state["unbias"], enough, root) for root in (False, True))
    return jnp.where(enough, state["mean"], jnp.nan), var, std
