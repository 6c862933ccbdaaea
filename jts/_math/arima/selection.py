"""Chooses the orders of one series by the stepwise search of Hyndman and Khandakar (2008).

Every candidate is the largest model with some partial autocorrelations held at zero, so one
compiled optimiser serves them all, and the winner is an ordinary solution of that model.
"""

import itertools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._kernels import gaussian, polynomials, windows
from jts._kernels.linalg import element, with_element
from jts._kernels.per_series import per_series
from jts._math.arima import fitting, likelihood
from jts._math.arima.sample import Sample, find_basis, in_basis, prepare
from jts._math.arima.spec import Spec, from_angles, split
from jts._math.estimate import Estimate, best_index, count_true
from jts._math.stats import seasonality, unit_root
from jts._optimize.minimize import Minimum, Settings, minimize, select, unstarted
from jts._optimize.status import is_usable

_STRONG_SEASON = 0.64
_KPSS_5_PERCENT = 0.463
_ROOT_MARGIN = 1.01

# Candidates are (p, q, P, Q, constant).
_FIRST = np.array([[2, 2, 1, 1, 1], [0, 0, 0, 0, 1], [1, 0, 1, 0, 1], [0, 1, 0, 1, 1], [0, 0, 0, 0, 0]])
_PAIRS = [(-1, 0), (0, -1), (1, 0), (0, 1), *itertools.product((-1, 1), repeat=2)]
_MOVES = np.array(
    [(0, 0, *x, 0) for x in _PAIRS] + [(*x, 0, 0, 0) for x in _PAIRS] + [(0, 0, 0, 0, x) for x in (-1, 1)]
)


class _Leader(NamedTuple):
    orders: Array
    aicc: Array
    minimum: Minimum


@per_series
def choose_differences(spec: Spec, y: Array, exog: Array) -> Array:
    """(d, D): a seasonal difference for a strong season, then ordinary ones until KPSS accepts."""
    if exog.shape[1]:
        y, _ = unit_root.residuals_of("c", y, exog)
    seasonal = jnp.int32(0)
    if spec.D:
        strong = seasonality.seasonal_strength(spec.period, y) > _STRONG_SEASON
        seasonal += strong & (count_true(jnp.isfinite(y)) > 2 * spec.period)
        y = jnp.where(seasonal, y - windows.lagged(y, spec.period), y)

    def difference_if_needed(y: Array, _: None) -> tuple[Array, Array]:
        lags = (4 * (count_true(jnp.isfinite(y)).astype(y.dtype) / 100) ** 0.25 + 1e-4).astype(jnp.int32)
        statistic, _lags, _count, status = unit_root.kpss_statistic("c", lags, y)
        needed = (status == 0) & (statistic > _KPSS_5_PERCENT)
        return jnp.where(needed, y - windows.lagged(y, 1), y), needed

    return jnp.stack([count_true(lax.scan(difference_if_needed, y, length=spec.d)[1]), seasonal])


def _limits(spec: Spec, sample: Sample, differences: Array) -> Array:
    """The largest candidate that the series is long enough for."""
    third = (sample.stop - sample.start) // 3
    seasonal = jnp.minimum(jnp.array([spec.P, spec.Q]), third // max(spec.period, 1))
    ordinary = jnp.minimum(jnp.array([spec.p, spec.q]), third)
    ordinary = jnp.where(seasonal > 0, jnp.minimum(ordinary, spec.period - 1), ordinary)
    return jnp.concatenate([ordinary, seasonal, (differences.sum() < 2)[None]]).astype(jnp.int32)


def _has_safe_roots(spec: Spec, x: Array) -> Array:
    """Roots this near the unit circle make a model's forecasts unstable."""
    factors = from_angles(split(spec, x)[0])
    margins = [_ROOT_MARGIN] * 2 + [_ROOT_MARGIN ** min(spec.period, 12)] * 2
    widened = (
        sign * c * jnp.asarray(margin ** np.arange(1, len(c) + 1), x.dtype)
        for sign, c, margin in zip((1, -1, 1, -1), factors, margins)
    )
    return jnp.stack([polynomials.is_stationary(c) for c in widened]).all()


@per_series
def search(
    spec: Spec, max_order: int, may_have_gaps: bool, y: Array, exog: Array, differences: Array
) -> fitting.Solution:
    """Moves to the first neighbour with a lower AICc until there is none, then polishes."""
    n_exog, n_differences = exog.shape[1], differences.sum()
    sample = prepare(spec, y, exog, may_have_gaps, differences)
    # The one constant on offer is a mean without differences and a drift with one.
    constant = jnp.concatenate([jnp.zeros(n_exog, bool), n_differences == jnp.arange(2)])
    kept = jnp.append(constant | (jnp.arange(n_exog + 2) < n_exog), True)[:, None]
    sample = sample._replace(levels=sample.levels * kept, changes=sample.changes * kept)
    basis = find_basis(spec, sample)
    scaled, count = in_basis(sample, basis.matrix), sample.nobs.astype(y.dtype)
    # Being last in the basis, the constant is zero in the data's units at one value of its own.
    without = basis.matrix[-1, :-1] / jnp.where(constant, jnp.diagonal(basis.matrix)[:-1], 1)
    held = jnp.concatenate([jnp.zeros(spec.n_arma, y.dtype), jnp.where(constant, without, 0)])
    limits, sizes = _limits(spec, sample, differences), (spec.p, spec.q, spec.P, spec.Q)
    strides = np.cumprod([1, *(size + 1 for size in sizes)])
    n_slots = min(max_order, spec.n_arma) + n_exog + 1

    def free_of(orders: Array) -> Array:
        lags = [jnp.arange(size) < order for size, order in zip(sizes, orders)]
        return jnp.concatenate([*lags, jnp.where(constant, orders[4] > 0, kept[:-1, 0])])

    def fit(orders: Array, start: Array, tol: Array) -> Minimum:
        free = free_of(orders)
        rank = (free & (jnp.arange(len(free)) < jnp.arange(len(free))[:, None])).sum(1)
        slots = (free & (rank == jnp.arange(n_slots)[:, None])).astype(y.dtype)

        def expand(z: Array) -> Array:
            return jnp.where(free, (z[:, None] * slots).sum(0), held)

        def evaluate(z: Array) -> tuple[Array, Array, Array]:
            def innovations(z: Array) -> gaussian.Innovations:
                return fitting.innovations_at(spec, likelihood.fast_innovations, expand(z), scaled)

            return fitting.within_precision(spec, expand(z), gaussian.gauss_newton(innovations, z, count))

        settings = Settings(tol=tol)
        found = minimize(
            settings, evaluate, None, count, (slots * start).sum(1)[None], wanted=jnp.bool_(True)
        )
        return found._replace(x=expand(found.x), curvature=jnp.zeros(held.shape * 2, y.dtype))

    def step(carry: tuple[Array, Array, _Leader]) -> tuple[Array, Array, _Leader]:
        _, tried, leader = carry
        candidates = jnp.concatenate([jnp.minimum(_FIRST, limits), leader.orders + _MOVES]).astype(jnp.int32)
        total, codes = candidates[:, :4].sum(1), (candidates * strides).sum(1)
        possible = ((candidates >= 0) & (candidates <= limits)).all(1) & (total <= max_order)
        possible &= (sample.nobs > total + candidates[:, 4] + n_exog + 2) & ~tried[codes]
        more, index = possible.any(), jnp.argmax(possible)
        orders = jnp.where(more, element(candidates, index), leader.orders)
        start = jnp.where(free_of(leader.orders), leader.minimum.x, 0) * ~more
        found = fit(orders, start, jnp.where(more, 1e-3, Settings().tolerance(y)))
        k = count_true(free_of(orders)) + 1
        aicc = 2 * found.value + 2 * k * count / (count - k - 1)
        aicc = jnp.where(found.converged & _has_safe_roots(spec, found.x), aicc, jnp.nan)
        wins = ~more | (best_index(jnp.stack([leader.aicc, aicc])) == 1)
        tried = with_element(tried, element(codes, index), jnp.bool_(True))
        return more, tried, select(wins, _Leader(orders, aicc, found), leader)

    white_noise = jnp.array([0, 0, 0, 0, 1], jnp.int32) * limits
    leader = _Leader(white_noise, jnp.full((), jnp.inf, y.dtype), unstarted(jnp.zeros_like(held)))
    wanted = is_usable(fitting.data_status(sample, count_true(free_of(white_noise)))) & basis.independent[-1]
    carry = wanted, jnp.zeros(2 * math.prod(size + 1 for size in sizes), bool), leader
    leader = lax.while_loop(lambda carry: carry[0], step, carry)[2]
    solution = fitting.solution_of(spec, Settings(), leader.minimum, sample, basis, free_of(leader.orders))
    return solution._replace(orders=differences)


def fit(spec: Spec, max_order: int, may_have_gaps: bool, y: Array, exog: Array) -> Estimate:
    """Selects and fits one series. Derivatives hold the chosen orders fixed."""
    frozen = lax.stop_gradient((y, exog))
    solution = search(spec, max_order, may_have_gaps, *frozen, choose_differences(spec, *frozen))
    return fitting.conclude(spec, may_have_gaps, solution, y, exog)
