"""Chooses the orders of one series by the stepwise search of Hyndman and Khandakar (2008)."""

import dataclasses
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
from jts._math.arima.candidates import Family
from jts._math.arima.differencing import choose_differences
from jts._math.arima.sample import Sample
from jts._math.arima.spec import Spec, from_angles, split
from jts._math.estimate import Estimate
from jts._optimize.driver import Run, Strategy, drive
from jts._optimize.minimize import Evaluation, Minimum, Settings, unstarted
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
_ROUGH_TOLERANCE = 1e-3  # Enough to rank candidates; only the winner is polished.


class _Leader(NamedTuple):
    orders: Array
    aicc: Array
    minimum: Minimum


class _Agenda(NamedTuple):
    """The candidate being fitted, and whether that is the leader's last run."""

    orders: Array
    is_last: Array
    tried: Array
    leader: _Leader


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


def _next_run(
    spec: Spec, max_order: int, family: Family, tried: Array, leader: _Leader
) -> tuple[_Agenda, Run]:
    """The first untried neighbour of the leader or, if there is none, the leader again to polish it."""
    sample, differences, n_exog = family.sample, family.differences, len(family.constant) - 2
    limits = _limits(spec, sample, differences)
    nearby = jnp.concatenate([jnp.minimum(_FIRST, limits), leader.orders + _MOVES])
    total, codes = nearby[:, :4].sum(1), (nearby * _strides(spec)).sum(1)
    possible = ((nearby >= 0) & (nearby <= limits)).all(1) & (total <= max_order)
    possible &= (sample.nobs > total + nearby[:, 4] + n_exog + 2) & ~tried[codes]
    possible &= (nearby[:, 4] > 0) | differences.any() | (sample.nobs >= _FEWEST_WITHOUT_MEAN)
    more, index = possible.any(), jnp.argmax(possible)
    orders = jnp.where(more, element(nearby, index), leader.orders)
    start = candidates.slots_of(spec, max_order, family, orders).pack(jnp.where(more, 0, leader.minimum.x))
    run = Run(start, jnp.where(more, _ROUGH_TOLERANCE, Settings().tolerance(start)), jnp.bool_(True))
    return _Agenda(orders, ~more, with_element(tried, element(codes, index), jnp.bool_(True)), leader), run


def _strides(spec: Spec) -> np.ndarray:
    """The place values that give each candidate a number."""
    return np.cumprod([1, *(size + 1 for size in spec.lag_orders)])


def _strategy(spec: Spec, max_order: int, may_have_gaps: bool) -> Strategy:
    """Most candidates have at most one seasonal lag, and so a state of little over half the size."""
    short = dataclasses.replace(spec, P=min(spec.P, 1), Q=min(spec.Q, 1))
    unbroken = [spec] if short == spec else [short, spec]

    def evaluate(own: Spec, has_gaps: bool, family: Family, agenda: _Agenda, z: Array) -> Evaluation:
        slots = candidates.slots_of(spec, max_order, family, agenda.orders)

        def expand(z: Array) -> Array:
            factors, regression = split(spec, slots.expand(z))
            return jnp.concatenate([*(x[:order] for x, order in zip(factors, own.lag_orders)), regression])

        return fitting.evaluate(own, has_gaps, family.sample, z, expand)

    def choose(family: Family, agenda: _Agenda) -> Array:
        size, has_gaps = (agenda.orders[2:4] > 1).any().astype(jnp.int32), family.sample.has_gaps
        return size if has_gaps is None else jnp.where(has_gaps, len(unbroken), size)

    def after_run(family: Family, agenda: _Agenda, found: Minimum) -> tuple[_Agenda, Run]:
        slots, leader = candidates.slots_of(spec, max_order, family, agenda.orders), agenda.leader
        found = found._replace(x=slots.expand(found.x), curvature=leader.minimum.curvature)
        penalty = criteria.aicc(jnp, count_true(slots.free) + 1, family.sample.nobs.astype(found.x.dtype))
        aicc = jnp.where(found.converged & _has_safe_roots(spec, found.x), 2 * found.value + penalty, jnp.nan)
        wins = agenda.is_last | (best_index(jnp.stack([leader.aicc, aicc])) == 1)
        leader = optax.tree.where(wins, _Leader(agenda.orders, aicc, found), leader)
        following, run = _next_run(spec, max_order, family, agenda.tried, leader)
        return following, run._replace(wanted=~agenda.is_last)

    evaluators = [partial(evaluate, own, False) for own in unbroken]
    evaluators += [partial(evaluate, spec, True)] * may_have_gaps
    return Strategy(evaluators, choose, after_run, spec.state_size)


@per_series
def search(
    spec: Spec, max_order: int, may_have_gaps: bool, y: Array, exog: Array, differences: Array
) -> fitting.Solution:
    """Moves to the first neighbour with a lower AICc until there is none, then polishes."""
    family, sample, basis = candidates.family_of(spec, may_have_gaps, y, exog, differences)
    free_of = partial(candidates.free_of, spec, family)
    white_noise = jnp.array([0, 0, 0, 0, 1], jnp.int32) * _limits(spec, sample, differences)
    nothing = unstarted(jnp.zeros_like(family.held))._replace(curvature=jnp.zeros((0, 0), y.dtype))
    leader = _Leader(white_noise, jnp.full((), jnp.inf, y.dtype), nothing)
    agenda, run = _next_run(spec, max_order, family, jnp.zeros(2 * _strides(spec)[-1], bool), leader)
    wanted = is_usable(fitting.data_status(sample, count_true(free_of(white_noise)))) & basis.independent[-1]
    strategy, nobs = _strategy(spec, max_order, may_have_gaps), sample.nobs.astype(y.dtype)
    agenda, count = drive(Settings(), strategy, family, nobs, agenda, run._replace(wanted=wanted))
    leader = agenda.leader
    solution = fitting.solution_of(spec, Settings(), leader.minimum, sample, basis, free_of(leader.orders))
    return solution._replace(orders=differences, evaluations=count)


def fit(spec: Spec, max_order: int, may_have_gaps: bool, y: Array, exog: Array) -> Estimate:
    """Selects and fits one series. Derivatives hold the chosen orders fixed."""
    frozen = lax.stop_gradient((y, exog))
    solution = search(spec, max_order, may_have_gaps, *frozen, choose_differences(spec, *frozen))
    return fitting.conclude(spec, may_have_gaps, solution, y, exog)
