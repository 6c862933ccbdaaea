"""Maximum likelihood for one series.

The search runs over x = (angles of the lag polynomials, regression coefficients in an orthogonal
basis), with the variance profiled out. Nothing differentiates it; `conclude` turns its result into
an estimate whose derivatives come from the implicit function theorem.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import element
from jts._backend.per_series import per_series
from jts._kernels import gaussian
from jts._kernels.derivatives import gate_gradient
from jts._kernels.floats import epsilon
from jts._kernels.masks import count_true
from jts._optimize.implicit import follow_minimum
from jts._optimize.minimize import Evaluation, Minimum, Settings
from jts._optimize.restarts import Problem, best_minimum
from jts._optimize.status import Status, flag, is_converged, is_usable, worst
from jts._stats.detrending import rounding_norm
from jts.core.estimate import Estimate, apply_status
from jts.models.arima import filtering, likelihood
from jts.models.arima.sample import (
    Basis,
    Sample,
    basis_regression,
    find_basis,
    in_basis,
    natural_regression,
    prepare,
)
from jts.models.arima.spec import (
    ARIMAParams,
    Spec,
    assemble,
    factors_of,
    from_angles,
    regression_of,
    split,
    to_angles,
)
from jts.models.arima.starts import choose_starts


class Solution(NamedTuple):
    """The end of a search. `free` marks what was estimated; `orders` are chosen differences.

    `evaluations` counts those of each kind, from which the benchmarks estimate the time on a GPU.
    """

    x: Array
    basis: Array
    free: Array
    exact: Array
    constant: Array
    status: Array
    steps: Array
    gradient_norm: Array
    orders: Array | None = None
    evaluations: Array | None = None

    @property
    def is_differentiable(self) -> Array:
        return is_converged(self.status) & ~self.exact


def _filter_at(spec: Spec, make: Callable, x: Array, sample: Sample) -> Any:
    angles, regression = split(spec, x)
    return make(spec, from_angles(angles), regression, sample)


def loss(spec: Spec, innovations: likelihood.Filter, x: Array, sample: Sample) -> Array:
    """What the search minimises, as a function of x and of a sample in its basis."""
    return gaussian.profile_loss(_filter_at(spec, innovations, x, sample), sample.nobs)


def digits_lost(spec: Spec, x: Array) -> Array:
    """The share of the dtype's digits that the variance of the AR part uses up."""
    angles, _ = split(spec, x)
    inflation = jnp.log(jnp.cosh(jnp.concatenate([angles.ar, angles.seasonal_ar]))).sum()
    return 2 * inflation / -math.log(epsilon(x))


def within_precision(spec: Spec, x: Array, evaluation: Evaluation) -> Evaluation:
    """Refuses points so near an AR unit root that rounding error could pose as a better fit."""
    return jnp.where(digits_lost(spec, x) > 0.75, jnp.inf, evaluation[0]), *evaluation[1:]


def evaluate(
    spec: Spec,
    has_gaps: bool,
    sample: Sample,
    z: Array,
    expand: Callable[[Array], Array] = lambda z: z,
) -> Evaluation:
    """The loss at x = expand(z), with its gradient and curvature by z."""

    def moments(make: likelihood.FastFilter) -> gaussian.Moments:
        return gaussian.moments(lambda z: _filter_at(spec, make, expand(z), sample), z)

    found = likelihood.with_cheapest_filter(spec, has_gaps, sample, moments)
    return within_precision(spec, expand(z), gaussian.gauss_newton(found, sample.nobs))


def constant_level(spec: Spec, sample: Sample) -> Array:
    """The value of a constant series whose model has no mean or difference to hold it; else NaN."""
    first = element(sample.levels[-1], sample.start)
    constant = jnp.all(~sample.regular | (sample.levels[-1] == first))
    return jnp.where(constant & (not spec.has_mean and not spec.n_lost), first, jnp.nan)


def is_exact(spec: Spec, sample: Sample, basis: Basis) -> Array:
    """Whether nothing is left for the ARMA part to explain."""
    return ~basis.independent[-1] | ~jnp.isnan(constant_level(spec, sample))


def data_status(sample: Sample, n_coefficients: Array | int) -> Array:
    """What rules a fit out before it starts."""
    too_short = flag((sample.nobs <= n_coefficients) | sample.depleted, Status.TOO_SHORT)
    return worst(too_short, flag(~sample.finite, Status.NON_FINITE))


def search_status(spec: Spec, settings: Settings, minimum: Minimum) -> Array:
    angles, _ = split(spec, minimum.x)
    ma_edge = jnp.any(jnp.abs(jnp.sin(jnp.concatenate([angles.ma, angles.seasonal_ma]))) > 0.999)
    ar_edge = digits_lost(spec, minimum.x) > 0.45
    finished = minimum.converged | ar_edge & (minimum.steps < settings.step_limit())
    return worst(flag(ma_edge | ar_edge, Status.BOUNDARY), flag(~finished, Status.MAX_STEPS))


def solution_of(
    spec: Spec, settings: Settings, minimum: Minimum, sample: Sample, basis: Basis, free: Array
) -> Solution:
    """Judges the outcome of a search over the `free` coordinates."""
    constant, exact = constant_level(spec, sample), is_exact(spec, sample, basis)
    estimable = jnp.concatenate([jnp.full(spec.n_arma, ~exact), basis.independent[:-1]])
    status = worst(
        search_status(spec, settings, minimum),
        flag(exact, Status.DEGENERATE),
        data_status(
            sample, count_true(free & jnp.pad(basis.independent[:-1], (spec.n_arma, 0), constant_values=True))
        ),
    )
    x = jnp.where(exact, 0, minimum.x)
    gradient_norm = jnp.where(exact, 0, minimum.gradient_norm)
    return Solution(x, basis.matrix, free & estimable, exact, constant, status, minimum.steps, gradient_norm)


@per_series
def search(
    spec: Spec, settings: Settings, may_have_gaps: bool, y: Array, exog: Array, start: ARIMAParams | None
) -> Solution:
    """Finds the maximum, from `start` or else from several places."""
    sample = prepare(spec, may_have_gaps, y, exog)
    basis = find_basis(spec, sample)
    scaled = in_basis(sample, basis.matrix)
    n_regressors, n_runs = len(sample.levels) - 1, None
    if start is None:
        angles, n_runs = choose_starts(spec, scaled.changes[-1])
        starts = jnp.pad(angles[: None if settings.restarts else 1], [(0, 0), (0, n_regressors)])
    else:
        regression = basis_regression(basis.matrix, sample, regression_of(spec, start))
        starts = jnp.nan_to_num(jnp.concatenate([*to_angles(factors_of(start), 0.995), regression]))[None]
    problem = Problem(
        [partial(evaluate, spec, has_gaps) for has_gaps in (False, True)[: 1 + may_have_gaps]],
        lambda sample, x: likelihood.objective(partial(loss, spec))(x, sample),
        spec.state_size,
        spec.n_arma,
        lambda sample: may_have_gaps and sample.has_gaps,
    )
    n_coefficients = spec.n_arma + count_true(basis.independent[:-1])
    wanted = is_usable(data_status(sample, n_coefficients)) & ~is_exact(spec, sample, basis)
    nobs = sample.nobs.astype(y.dtype)
    minimum, evaluations = best_minimum(settings, problem, scaled, nobs, starts, wanted=wanted, n_runs=n_runs)
    solution = solution_of(spec, settings, minimum, sample, basis, jnp.ones(starts.shape[1], bool))
    return solution._replace(evaluations=evaluations)


@per_series
def estimate_at(spec: Spec, solution: Solution, x: Array, y: Array, exog: Array) -> Estimate:
    """Filters the series at x, which gives the variance, the likelihood and the last state."""
    y, exog = gate_gradient(solution.is_differentiable, (y, exog))
    angles, regression = split(spec, x)
    is_constant = ~jnp.isnan(solution.constant)
    absent = is_constant | ~solution.free[spec.n_arma :]
    regression = jnp.where(absent, 0, natural_regression(solution.basis, regression))
    params = assemble(spec, from_angles(angles), regression, jnp.ones((), y.dtype))
    state, start = filtering.initial_state(spec, params, y, exog, solution.orders)
    state = state._replace(origin=jnp.where(is_constant, solution.constant, state.origin), free=solution.free)
    fitted = jnp.where(absent[:, None], 0, solution.basis[:-1, :-1])
    step = filtering.through_fitted_sample(spec, params, state, fitted, y, exog, start)
    # An exact fit that counts as sound needs a finite likelihood, so it gets the variance of rounding error.
    rounding = jnp.where(is_converged(solution.status), rounding_norm(y) ** 2 + jnp.finfo(y.dtype).tiny, 0)
    sigma2 = jnp.where(solution.exact, rounding, gaussian.sum_of_squares(step.innovations[0]) / step.nobs)
    estimate = Estimate(
        assemble(spec, factors_of(params), regression, sigma2),
        step.state,
        gaussian.log_likelihood(step.innovations, step.nobs, sigma2),
        step.nobs,
        count_true(solution.free) + 1,
        solution.status,
        solution.steps,
        solution.gradient_norm,
    )
    return apply_status(estimate, solution.is_differentiable)


def maximum_of(spec: Spec, may_have_gaps: bool, solution: Solution, y: Array, exog: Array) -> Array:
    """`solution.x` as a differentiable function of the data that was searched."""

    def of_data(innovations: likelihood.Filter, x: Array, data: tuple) -> Array:
        y, exog, orders, basis = data
        return loss(spec, innovations, x, in_basis(prepare(spec, may_have_gaps, y, exog, orders), basis))

    y, exog = gate_gradient(solution.is_differentiable, (y, exog))
    objective, data = likelihood.objective(of_data), (y, exog, solution.orders, solution.basis)
    return follow_minimum(objective.gradient, objective.hessian, solution.x, data, solution.free)


def conclude(spec: Spec, may_have_gaps: bool, solution: Solution, y: Array, exog: Array) -> Estimate:
    """The estimate at a solution, as a differentiable function of the data."""
    x = maximum_of(spec, may_have_gaps, solution, y, exog)
    return estimate_at(spec, solution, x, y, exog)


def fit(
    spec: Spec, settings: Settings, may_have_gaps: bool, y: Array, exog: Array, start: ARIMAParams | None
) -> Estimate:
    """Fits one series."""
    solution = search(spec, settings, may_have_gaps, *lax.stop_gradient((y, exog, start)))
    return conclude(spec, may_have_gaps, solution, y, exog)


def initial_params(spec: Spec, may_have_gaps: bool, y: Array, exog: Array) -> ARIMAParams:
    """Rough estimates, a few Gauss-Newton steps from the first start."""
    return fit(spec, Settings(max_steps=3, restarts=False), may_have_gaps, y, exog, None).params
