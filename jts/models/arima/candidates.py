"""The models that order selection compares, and their coordinates.

A candidate is (p, q, P, Q, constant). It is the largest model with some partial autocorrelations held
at zero, so one compiled optimiser serves them all, and the winner is an ordinary solution of that model.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._kernels import shifts
from jts._kernels.masks import count_true
from jts._types import Regressors, Series
from jts.models.arima.differencing import Diagnosis
from jts.models.arima.sample import Basis, Sample, find_basis, in_basis, prepare, with_only
from jts.models.arima.spec import Spec

# JAX remembers the type that it first gave a constant, so these have one that does not depend on x64.
_INITIAL_CANDIDATES = np.array(
    [[2, 2, 1, 1, 1], [0, 0, 0, 0, 1], [1, 0, 1, 0, 1], [0, 1, 0, 1, 1], [0] * 5], np.int32
)
_AR, *_, _CONSTANT = np.eye(5, dtype=np.int32)
_FEWEST_WITHOUT_CONSTANT = 10  # On fewer points, AICc would drop even an obvious mean or slope.
_REPEATS = 0.05  # A pattern counts as repeating if its rounds differ by less than this share of the variance.
_POINTS_PER_LAG = 3  # A candidate needs this many points for each lag, or cycles for each seasonal lag.


class Family(NamedTuple):
    """One series as all its candidates see it, in the coordinates x of the largest model.

    The `sample` is in its basis. Every candidate has the `regressors`, and may have the `constant`; `held`
    is x for what is left out. Candidates lie between the two rows of `limits`, the search begins with the
    `initial` ones, and `jumps` explains `allowed_response`.
    """

    sample: Sample
    regressors: Array
    constant: Array
    held: Array
    limits: Array
    initial: Array
    allowed_response: Array


def family_of(
    spec: Spec, may_have_gaps: bool, y: Series, exog: Regressors, diagnosis: Diagnosis
) -> tuple[Family, Sample, Basis]:
    """The family of a series, its unscaled sample and its basis.

    The constant on offer is a mean or, after one difference, a drift.
    """
    differences = diagnosis.differences
    sample = prepare(spec, may_have_gaps, y, exog, differences)
    constant = jnp.concatenate([jnp.zeros(exog.shape[1], bool), differences.sum() == jnp.arange(2)])
    sample = with_only(sample, constant | _is_exog(constant))
    basis = find_basis(spec, sample)
    # Being last in the basis, the constant is zero in the data's units at one value of its own.
    without = basis.matrix[-1, :-1] / jnp.where(constant, jnp.diagonal(basis.matrix)[:-1], 1)
    held = jnp.concatenate([jnp.zeros(spec.n_arma, y.dtype), jnp.where(constant, without, 0)])
    regressors = _is_exog(constant) & basis.independent[:-1]
    scaled, limits = in_basis(sample, basis.matrix), _limits(spec, sample, diagnosis)
    repeating = _for_a_repeating_pattern(spec, scaled)
    initial = jnp.minimum(jnp.concatenate([repeating[None], _INITIAL_CANDIDATES]), limits[1])
    family = Family(scaled, regressors, constant, held, limits, initial, diagnosis.allowed_response)
    return family, sample, basis


def _limits(spec: Spec, sample: Sample, diagnosis: Diagnosis) -> Array:
    """The smallest candidate, and the largest that the series is long enough for."""
    (d, D), span, y = diagnosis.differences, sample.stop - sample.start, sample.levels[-1]
    # A season that could not be differenced needs a seasonal lag, however short the series.
    cycles = jnp.maximum(span // _POINTS_PER_LAG // max(spec.period, 1), diagnosis.has_season & (D == 0))
    seasonal = jnp.minimum(jnp.array([spec.P, spec.Q]), cycles)
    # Any lags fit a constant stretch, so only the points that change count toward the limit.
    n_moving = span - count_true(sample.regular & (y == shifts.lagged(y, 1)))
    ordinary = jnp.minimum(
        jnp.array([spec.p, spec.q]), jnp.clip(n_moving // _POINTS_PER_LAG, 1, span // _POINTS_PER_LAG)
    )
    ordinary = jnp.where(seasonal > 0, jnp.minimum(ordinary, spec.period - 1), ordinary)
    may_have_constant = d + D < 2
    keeps_constant = may_have_constant & (D == 0) & (sample.nobs < _FEWEST_WITHOUT_CONSTANT)
    largest = jnp.concatenate([ordinary, seasonal, may_have_constant[None]])
    return jnp.stack([_CONSTANT * keeps_constant, largest]).astype(jnp.int32)


def _for_a_repeating_pattern(spec: Spec, scaled: Sample) -> Array:
    """AR(k - 1) if the changes repeat every k points, or else white noise.

    That fits such a pattern exactly, but the lower orders on the way to it need not fit at all.
    """
    changes = jnp.where(scaled.regular, scaled.changes[-1], jnp.nan)
    misfit = jnp.nanmean((changes - shifts.lagged_rows(changes[:, None], spec.p + 1)) ** 2, 1)
    return jnp.argmax(misfit < _REPEATS).astype(jnp.int32) * _AR + _CONSTANT


def _is_exog(constant: Array) -> Array:
    return jnp.arange(len(constant)) < len(constant) - 2


def free_of(spec: Spec, family: Family, candidate: Array) -> Array:
    """The coordinates of x that a candidate estimates."""
    lags = [jnp.arange(size) < order for size, order in zip(spec.lag_orders, candidate)]
    return jnp.concatenate([*lags, jnp.where(family.constant, candidate[4] > 0, family.regressors)])


class Slots(NamedTuple):
    """The `free` coordinates of x, packed into as few as the largest candidate needs by a 0-1 `matrix`."""

    free: Array
    matrix: Array
    held: Array

    def pack(self, x: Array) -> Array:
        return (self.matrix * x).sum(1)

    def expand(self, z: Array) -> Array:
        return jnp.where(self.free, (z[:, None] * self.matrix).sum(0), self.held)


def slots_of(spec: Spec, max_order: int, family: Family, candidate: Array) -> Slots:
    free, count = free_of(spec, family, candidate), min(max_order, spec.n_arma) + len(family.constant) - 1
    rank = (free & (jnp.arange(len(free)) < jnp.arange(len(free))[:, None])).sum(1)
    return Slots(free, (free & (rank == jnp.arange(count)[:, None])).astype(family.held.dtype), family.held)
