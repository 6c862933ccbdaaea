"""Chooses the orders of one series by the stepwise search of Hyndman and Khandakar (2008)."""

import dataclasses
import itertools
import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from jts._backend.indexing import element, with_element
from jts._backend.per_series import per_series
from jts._kernels import polynomials, shifts
from jts._kernels.masks import best_index, count_true
from jts._optimize.driver import Run, Strategy, drive
from jts._optimize.minimize import Evaluation, Minimum, Settings, unstarted
from jts._optimize.status import Status, is_converged, is_usable
from jts._types import Regressors, Series
from jts.core import criteria, maximization
from jts.core.estimate import Estimate
from jts.core.maximization import Given, Solution
from jts.models.arima import candidates, fitting, jumps, outliers
from jts.models.arima.candidates import Family
from jts.models.arima.differencing import Diagnosis, choose_differences
from jts.models.arima.spec import Factors, Spec, from_angles, split

_ROOT_MARGIN = 1.01  # Roots of a smaller modulus are unsafe, as in R's forecast package.
_UNSAFE_GAIN = 4  # A model with a root within the margin must divide its rivals' variance by this.
# This is so steep that a response beyond the allowed one wins only if all are beyond it.
_RESPONSE_HANDICAP = 20
_EXACT = 1e-4  # Fits that leave less of the variance tie, or further terms would chase rounding error.

# Candidates are (p, q, P, Q, constant).
_PAIRS = [(-1, 0), (0, -1), (1, 0), (0, 1), *itertools.product((-1, 1), repeat=2)]
_MOVES = np.array(
    [(0, 0, *x, 0) for x in _PAIRS] + [(*x, 0, 0, 0) for x in _PAIRS] + [(0, 0, 0, 0, x) for x in (-1, 1)],
    np.int32,
)
_ROUGH_TOLERANCE = 1e-3  # This is precise enough to rank candidates. Only the winner is polished.
# The margin of a seasonal root compounds over its period, up to this length. Over a longer one, it would rule
# out ordinary seasonal coefficients.
_LONGEST_MARGIN_PERIOD = 12


class _Leader(NamedTuple):
    orders: Array
    aicc: Array
    minimum: Minimum


class _Progress(NamedTuple):
    """The candidate being fitted, and whether that is the leader's last run."""

    orders: Array
    is_last: Array
    tried: Array
    leader: _Leader


def _has_safe_roots(spec: Spec, factors: Factors) -> Array:
    """Whether all roots keep a margin from the unit circle, near which forecasts are unstable."""
    longest, ar, ma, seasonal_ar, seasonal_ma = max(*spec.lag_orders, 1), *factors
    rows = jnp.stack([shifts.resize(x, longest) for x in (ar, -ma, seasonal_ar, -seasonal_ma)])
    margins = np.repeat([_ROOT_MARGIN, _ROOT_MARGIN ** min(spec.period, _LONGEST_MARGIN_PERIOD)], 2)
    widened = rows * jnp.asarray(margins[:, None] ** np.arange(1, longest + 1), rows.dtype)
    return jax.vmap(polynomials.is_stationary)(widened).all()


def _score(spec: Spec, family: Family, free: Array, found: Minimum) -> Array:
    """The AICc, with a handicap for a model whose forecasts might run away; NaN if the run failed."""
    nobs, factors = family.sample.nobs.astype(found.x.dtype), from_angles(split(spec, found.x)[0])
    response = jumps.largest_response(spec, factors, family.sample.difference)
    handicap = _RESPONSE_HANDICAP * jnp.log(jnp.maximum(response / family.allowed_response, 1))
    handicap += jnp.where(_has_safe_roots(spec, factors), 0, math.log(_UNSAFE_GAIN))
    deviance = jnp.maximum(2 * found.value, nobs * math.log(_EXACT))
    aicc = deviance + criteria.aicc(jnp, count_true(free) + 1, nobs)
    converged = is_converged(fitting.search_status(spec, Settings(), found, {}))
    return jnp.where(converged, aicc + nobs * handicap, jnp.nan)


def _next_run(
    spec: Spec, max_order: int, family: Family, tried: Array, leader: _Leader
) -> tuple[_Progress, Run]:
    """The first untried neighbour of the leader or, if there is none, the leader again to polish it."""
    (smallest, largest), n_exog = family.limits, count_true(family.regressors)
    nearby = jnp.concatenate([family.initial, leader.orders + _MOVES])
    total, codes = nearby[:, :4].sum(1), (nearby * _strides(spec)).sum(1)
    possible = ((nearby >= smallest) & (nearby <= largest)).all(1) & (total <= max_order)
    possible &= (family.sample.nobs > total + nearby[:, 4] + n_exog + 2) & ~tried[codes]
    more, index = possible.any(), jnp.argmax(possible)
    orders = jnp.where(more, element(nearby, index), leader.orders)
    start = candidates.slots_of(spec, max_order, family, orders).pack(jnp.where(more, 0, leader.minimum.x))
    run = Run(start, jnp.where(more, _ROUGH_TOLERANCE, Settings().tolerance(start)), jnp.bool_(True))
    return _Progress(orders, ~more, with_element(tried, element(codes, index), jnp.bool_(True)), leader), run


def _strides(spec: Spec) -> np.ndarray:
    """The place values that give each candidate a number."""
    return np.cumprod([1, *(size + 1 for size in spec.lag_orders)])


def _strategy(spec: Spec, max_order: int, may_have_gaps: bool) -> Strategy:
    """The stepwise search, as a strategy for the driver.

    Most candidates have at most one seasonal lag, and so a state of little over half the size. They get an
    evaluator of their own.
    """
    short = dataclasses.replace(spec, P=min(spec.P, 1), Q=min(spec.Q, 1))
    unbroken = [spec] if short == spec else [short, spec]

    def evaluate(own: Spec, has_gaps: bool, family: Family, progress: _Progress, z: Array) -> Evaluation:
        slots = candidates.slots_of(spec, max_order, family, progress.orders)

        def expand(z: Array) -> Array:
            factors, regression = split(spec, slots.expand(z))
            return jnp.concatenate([*(x[:order] for x, order in zip(factors, own.lag_orders)), regression])

        return fitting.evaluate(own, has_gaps, family.sample, z, expand)

    def choose(family: Family, progress: _Progress) -> Array:
        size, has_gaps = (progress.orders[2:4] > 1).any().astype(jnp.int32), family.sample.has_gaps
        return size if has_gaps is None else jnp.where(has_gaps, len(unbroken), size)

    def after_run(family: Family, progress: _Progress, found: Minimum) -> tuple[_Progress, Run]:
        slots, leader = candidates.slots_of(spec, max_order, family, progress.orders), progress.leader
        found = found._replace(x=slots.expand(found.x), curvature=leader.minimum.curvature)
        aicc = _score(spec, family, slots.free, found)
        wins = progress.is_last | (best_index(jnp.stack([leader.aicc, aicc])) == 1)
        leader = optax.tree.where(wins, _Leader(progress.orders, aicc, found), leader)
        following, run = _next_run(spec, max_order, family, progress.tried, leader)
        return following, run._replace(wanted=~progress.is_last)

    evaluators = [partial(evaluate, own, False) for own in unbroken]
    evaluators += [partial(evaluate, spec, True)] * may_have_gaps
    return Strategy(evaluators, choose, after_run, spec.state_size)


@per_series
def search(
    spec: Spec, max_order: int, may_have_gaps: bool, y: Series, exog: Regressors, diagnosis: Diagnosis
) -> Solution:
    """Moves to the first neighbour with a lower AICc until there is none, then polishes."""
    y, exog = outliers.filled(spec.period, diagnosis.outliers, y, exog)
    family, sample, basis = candidates.family_of(spec, may_have_gaps, y, exog, diagnosis)
    free_of = partial(candidates.free_of, spec, family)
    white_noise = jnp.array([0, 0, 0, 0, 1], jnp.int32) * family.limits[1]
    nothing = unstarted(jnp.zeros_like(family.held))._replace(curvature=jnp.zeros((0, 0), y.dtype))
    leader = _Leader(white_noise, jnp.full((), jnp.inf, y.dtype), nothing)
    progress, run = _next_run(spec, max_order, family, jnp.zeros(2 * _strides(spec)[-1], bool), leader)
    wanted = is_usable(fitting.data_status(sample, count_true(free_of(white_noise)))) & basis.independent[-1]
    strategy, nobs = _strategy(spec, max_order, may_have_gaps), sample.nobs.astype(y.dtype)
    progress, count = drive(Settings(), strategy, family, nobs, progress, run._replace(wanted=wanted))
    leader = progress.leader
    solution = fitting.solution_of(spec, Settings(), leader.minimum, sample, basis, free_of(leader.orders))
    # A constant is degenerate, but an exact line or season is as sound as a noisy one.
    is_pattern = (solution.status == Status.DEGENERATE.value) & diagnosis.differences.any()
    status = jnp.where(is_pattern, Status.OK.value, solution.status)
    coordinates = solution.coordinates._replace(differences=diagnosis.differences)
    return solution._replace(status=status, coordinates=coordinates, evaluations=count)


def fit(
    spec: Spec, max_order: int, max_outliers: int, may_have_gaps: bool, y: Series, exog: Regressors
) -> tuple[Estimate, Array]:
    """Selects and fits a model, and also returns the series without its outliers.

    Derivatives hold the choices fixed.
    """
    frozen = lax.stop_gradient((y, exog))
    diagnosis = choose_differences(spec, *frozen, max_outliers=max_outliers)
    solution = search(spec, max_order, may_have_gaps, *frozen, diagnosis)
    likelihood = fitting.ARIMALikelihood(spec, may_have_gaps)
    searched = Given(*outliers.filled(spec.period, diagnosis.outliers, y, exog), {})
    solution = maximization.following_the_data(likelihood, solution, searched)
    y = jnp.where(diagnosis.outliers, jnp.nan, y)
    return maximization.estimate_at(likelihood, solution, Given(y, exog, {})), y
