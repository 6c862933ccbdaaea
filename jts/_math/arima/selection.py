"""Chooses the orders of one series by the stepwise search of Hyndman and Khandakar (2008)."""

import itertools
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from jts._backend.indexing import element, with_element
from jts._backend.per_series import per_series
from jts._kernels import polynomials
from jts._kernels.masks import best_index, count_true
from jts._math import criteria
from jts._math.arima import candidates, fitting
from jts._math.arima.differencing import choose_differences
from jts._math.arima.sample import Sample
from jts._math.arima.spec import Spec, from_angles, split
from jts._math.estimate import Estimate
from jts._optimize.minimize import Minimum, Settings, unstarted
from jts._optimize.status import is_usable

_ROOT_MARGIN = 1.01
_FEWEST_WITHOUT_MEAN = 10  # On fewer points, the small-sample term would drop even an obvious mean.

# Candidates are (p, q, P, Q, constant). JAX remembers the type that it first gave a constant, so these
# have one that does not depend on x64.
_FIRST = np.array([[2, 2, 1, 1, 1], [0, 0, 0, 0, 1], [1, 0, 1, 0, 1], [0, 1, 0, 1, 1], [0] * 5], np.int32)
_PAIRS = [(-1, 0), (0, -1), (1, 0), (0, 1), *itertools.product((-1, 1), repeat=2)]
_MOVES = np.array(
    [(0, 0, *x, 0) for x in _PAIRS] + [(*x, 0, 0, 0) for x in _PAIRS] + [(0, 0, 0, 0, x) for x in (-1, 1)],
    np.int32,
)


class _Leader(NamedTuple):
    orders: Array
    aicc: Array
    minimum: Minimum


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
    family = candidates.family_of(spec, may_have_gaps, y, exog, differences)
    sample, basis, n_exog = family.sample, family.basis, exog.shape[1]
    limits, free_of = _limits(spec, sample, differences), partial(candidates.free_of, spec, family)
    strides = np.cumprod([1, *(size + 1 for size in spec.lag_orders)])

    def step(carry: tuple[Array, Array, _Leader]) -> tuple[Array, Array, _Leader]:
        _, tried, leader = carry
        nearby = jnp.concatenate([jnp.minimum(_FIRST, limits), leader.orders + _MOVES])
        total, codes = nearby[:, :4].sum(1), (nearby * strides).sum(1)
        possible = ((nearby >= 0) & (nearby <= limits)).all(1) & (total <= max_order)
        possible &= (sample.nobs > total + nearby[:, 4] + n_exog + 2) & ~tried[codes]
        possible &= (nearby[:, 4] > 0) | differences.any() | (sample.nobs >= _FEWEST_WITHOUT_MEAN)
        more, index = possible.any(), jnp.argmax(possible)
        orders = jnp.where(more, element(nearby, index), leader.orders)
        start = jnp.where(free_of(leader.orders), leader.minimum.x, 0) * ~more
        tol = jnp.where(more, 1e-3, Settings().tolerance(y))
        found = candidates.fit(spec, max_order, family, free_of(orders), start, tol)
        n_params = count_true(free_of(orders)) + 1
        aicc = 2 * found.value + criteria.aicc(jnp, n_params, sample.nobs.astype(y.dtype))
        aicc = jnp.where(found.converged & _has_safe_roots(spec, found.x), aicc, jnp.nan)
        wins = ~more | (best_index(jnp.stack([leader.aicc, aicc])) == 1)
        tried = with_element(tried, element(codes, index), jnp.bool_(True))
        return more, tried, optax.tree.where(wins, _Leader(orders, aicc, found), leader)

    white_noise = jnp.array([0, 0, 0, 0, 1], jnp.int32) * limits
    leader = _Leader(white_noise, jnp.full((), jnp.inf, y.dtype), unstarted(jnp.zeros_like(family.held)))
    wanted = is_usable(fitting.data_status(sample, count_true(free_of(white_noise)))) & basis.independent[-1]
    carry = wanted, jnp.zeros(2 * strides[-1], bool), leader
    leader = lax.while_loop(lambda carry: carry[0], step, carry)[2]
    solution = fitting.solution_of(spec, Settings(), leader.minimum, sample, basis, free_of(leader.orders))
    return solution._replace(orders=differences)


def fit(spec: Spec, max_order: int, may_have_gaps: bool, y: Array, exog: Array) -> Estimate:
    """Selects and fits one series. Derivatives hold the chosen orders fixed."""
    frozen = lax.stop_gradient((y, exog))
    solution = search(spec, max_order, may_have_gaps, *frozen, choose_differences(spec, *frozen))
    return fitting.conclude(spec, may_have_gaps, solution, y, exog)
