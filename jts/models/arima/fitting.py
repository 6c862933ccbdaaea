"""Maximum likelihood for one series.

The search runs over x = (angles of the lag polynomials, regression coefficients in an orthogonal basis), with
the variance profiled out. A polynomial with a fixed entry has its coefficients in the place of its angles.
"""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jts._backend.indexing import element
from jts._kernels import gaussian
from jts._kernels.floats import epsilon
from jts._kernels.masks import count_true
from jts._kernels.objective import Objective
from jts._optimize.minimize import Evaluation, Minimum, Settings
from jts._optimize.restarts import Problem
from jts._optimize.status import Status, flag, is_converged, is_usable, worst
from jts._stats.detrending import rounding_norm
from jts.core.entries import Fixed, with_fixed
from jts.core.estimate import Estimate
from jts.core.maximization import Given, Plan, RestartedLikelihood, Solution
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
    Factors,
    Spec,
    assemble,
    factors_of,
    from_angles,
    regression_of,
    split,
    to_angles,
)
from jts.models.arima.starts import choose_starts

_MOST_DIGITS = 0.75  # Beyond this share of `digits_lost`, rounding error could pose as a better fit.
_AR_EDGE = 0.45  # From this share on, the AR part counts as having a unit root.
_MA_EDGE = 0.999  # And so does the MA part from this partial autocorrelation on.
_LARGEST_START = (
    0.995  # A partial autocorrelation nearer to one has too little slope for a search to move it.
)


class Coordinates(NamedTuple):
    """What turns x into parameters.

    Attributes:
        basis: The matrix of the sample's `Basis`.
        exact: Whether nothing is left for the ARMA part to explain.
        constant: The result of `constant_level`.
        differences: (d, D), if tests chose them.
    """

    basis: Array
    exact: Array
    constant: Array
    differences: Array | None = None


def _factors_at(spec: Spec, x: Array, fixed: Fixed) -> Factors:
    parts, _ = split(spec, x)
    direct = {
        k: jnp.where(jnp.isnan(fixed[k]), part, fixed[k]) for k, part in parts._asdict().items() if k in fixed
    }
    return from_angles(parts)._replace(**direct)


def _angles_at(spec: Spec, x: Array, fixed: Fixed) -> Factors:
    """They are infinite for an AR polynomial that is not stationary."""
    parts, _ = split(spec, x)
    direct = [name for name in Factors._fields if name in fixed]
    return parts._replace(**{name: getattr(to_angles(_factors_at(spec, x, fixed)), name) for name in direct})


def _from_start(spec: Spec, fixed: Fixed, angles: Array) -> Array:
    """The lags' part of x for a model with these angles."""
    parts, _ = split(spec, angles)
    direct = {name: getattr(from_angles(parts), name) for name in Factors._fields if name in fixed}
    return jnp.concatenate(parts._replace(**direct))


def _scaled(sample: Sample, basis: Array) -> Sample:
    """The sample in a basis, and any fixed variance in its units."""
    variance = {name: x * basis[-1, -1] ** 2 for name, x in sample.fixed.items() if name == "sigma2"}
    return in_basis(sample, basis)._replace(fixed=sample.fixed | variance)


def _filter_at[Result](spec: Spec, make: Callable[..., Result], x: Array, sample: Sample) -> Result:
    return make(spec, _factors_at(spec, x, sample.fixed), split(spec, x)[1], sample)


def loss(spec: Spec, innovations: likelihood.Filter, x: Array, sample: Sample) -> Array:
    """What the search minimises, as a function of x and of a sample in its basis."""
    return gaussian.profile_loss(
        _filter_at(spec, innovations, x, sample), sample.nobs, sample.fixed.get("sigma2")
    )


def digits_lost(angles: Factors) -> Array:
    """The share of the dtype's digits that the variance of the AR part uses up."""
    inflation = jnp.log(jnp.cosh(jnp.concatenate([angles.ar, angles.seasonal_ar]))).sum()
    return 2 * inflation / -math.log(epsilon(inflation))


def within_precision(angles: Factors, evaluation: Evaluation) -> Evaluation:
    """Refuses points too near an AR unit root, or beyond one."""
    return jnp.where(digits_lost(angles) <= _MOST_DIGITS, evaluation[0], jnp.inf), *evaluation[1:]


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
    evaluation = gaussian.gauss_newton(found, sample.nobs, sample.fixed.get("sigma2"))
    return within_precision(_angles_at(spec, expand(z), sample.fixed), evaluation)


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


def search_status(spec: Spec, settings: Settings, minimum: Minimum, fixed: Fixed) -> Array:
    angles = _angles_at(spec, minimum.x, fixed)
    ma_edge = jnp.any(jnp.abs(jnp.sin(jnp.concatenate([angles.ma, angles.seasonal_ma]))) > _MA_EDGE)
    ar_edge = (digits_lost(angles) > _AR_EDGE) & jnp.isfinite(minimum.value)
    finished = minimum.converged | ar_edge & (minimum.steps < settings.step_limit())
    return worst(flag(ma_edge | ar_edge, Status.BOUNDARY), flag(~finished, Status.MAX_STEPS))


def solution_of(
    spec: Spec, settings: Settings, minimum: Minimum, sample: Sample, basis: Basis, free: Array
) -> Solution:
    """Judges the outcome of a search over the `free` coordinates."""
    constant, exact = constant_level(spec, sample), is_exact(spec, sample, basis)
    free &= jnp.pad(basis.independent[:-1], (spec.n_arma, 0), constant_values=True)
    status = worst(
        search_status(spec, settings, minimum, sample.fixed),
        flag(exact, Status.DEGENERATE),
        data_status(sample, count_true(free)),
    )
    return Solution(
        jnp.where(exact, 0, minimum.x),
        Coordinates(basis.matrix, exact, constant),
        free & ~(exact & (jnp.arange(len(free)) < spec.n_arma)),
        status,
        is_converged(status) & ~exact,
        minimum.steps,
        jnp.where(exact, 0, minimum.gradient_norm),
    )


@dataclasses.dataclass(frozen=True)
class ARIMALikelihood(RestartedLikelihood[ARIMAParams]):
    spec: Spec
    may_have_gaps: bool

    def plan(self, settings: Settings, given: Given, start: ARIMAParams | None) -> Plan:
        spec, may_have_gaps, (y, exog, fixed) = self.spec, self.may_have_gaps, given
        sample = prepare(spec, may_have_gaps, y, exog, fixed=fixed)
        basis = find_basis(spec, sample)
        scaled, n_runs = _scaled(sample, basis.matrix), None
        if start is None:
            angles, n_runs = choose_starts(spec, scaled.changes[-1])
            regression = jnp.zeros((len(angles), len(sample.levels) - 1), y.dtype)
        else:
            angles = jnp.nan_to_num(jnp.concatenate(to_angles(factors_of(start), _LARGEST_START)))[None]
            regression = jnp.nan_to_num(basis_regression(basis.matrix, sample, regression_of(spec, start)))[
                None
            ]
        starts = jnp.concatenate([jax.vmap(partial(_from_start, spec, fixed))(angles), regression], 1)
        problem = Problem(
            [partial(evaluate, spec, has_gaps) for has_gaps in (False, True)[: 1 + may_have_gaps]],
            lambda sample, x: likelihood.objective(partial(loss, spec))(x, sample),
            spec.state_size,
            spec.n_arma,
            lambda sample: may_have_gaps and sample.has_gaps,
        )
        sizes = zip(Factors._fields, spec.lag_orders)
        lags = [jnp.isnan(fixed[name]) if name in fixed else jnp.ones(size, bool) for name, size in sizes]
        free = jnp.concatenate([*lags, basis.independent[:-1]])
        wanted = is_usable(data_status(sample, count_true(free))) & ~is_exact(spec, sample, basis)

        def judge(minimum: Minimum) -> Solution:
            return solution_of(spec, settings, minimum, sample, basis, free)

        return Plan(problem, scaled, sample.nobs.astype(y.dtype), starts, wanted, judge, n_runs)

    def objective(self) -> Objective:
        def of_data(innovations: likelihood.Filter, x: Array, data: tuple[Coordinates, Given]) -> Array:
            coordinates, (y, exog, fixed) = data
            sample = prepare(self.spec, self.may_have_gaps, y, exog, coordinates.differences, fixed)
            return loss(self.spec, innovations, x, _scaled(sample, coordinates.basis))

        return likelihood.objective(of_data)

    def estimate_at(self, solution: Solution, given: Given) -> Estimate[ARIMAParams]:
        spec, (y, exog, fixed), (basis, exact, constant, differences) = self.spec, given, solution.coordinates
        absent = ~jnp.isnan(constant) | ~solution.free[spec.n_arma :]
        regression = jnp.where(absent, 0, natural_regression(basis, split(spec, solution.x)[1]))
        params = assemble(spec, _factors_at(spec, solution.x, fixed), regression, jnp.ones((), y.dtype))
        first, start = filtering.first_estimate(spec, with_fixed(params, fixed), y, exog, differences)
        state = first.state._replace(origin=jnp.where(jnp.isnan(constant), first.state.origin, constant))
        fitted = jnp.where(absent[:, None], 0, basis[:-1, :-1])
        step = filtering.through_fitted_sample(spec, first._replace(state=state), fitted, y, exog, start)
        # An exact fit that counts as sound needs a finite likelihood, so its variance is that of rounding.
        rounding = jnp.where(
            is_converged(solution.status), rounding_norm(y) ** 2 + jnp.finfo(y.dtype).tiny, 0
        )
        sigma2 = jnp.where(exact, rounding, gaussian.sum_of_squares(step.innovations[0]) / step.nobs)
        params = with_fixed(dataclasses.replace(params, sigma2=sigma2), fixed)
        has_own_variance = jnp.isnan(fixed.get("sigma2", jnp.nan))
        known = step.state.uncertainty._replace(nobs=jnp.where(has_own_variance, step.nobs, 0))
        return first._replace(
            params=params,
            state=step.state._replace(uncertainty=known),
            log_likelihood=gaussian.log_likelihood(step.innovations, step.nobs, params.sigma2),
            nobs=step.nobs,
            n_params=count_true(solution.free) + has_own_variance,
            details=first.details._replace(free=solution.free, lag_nobs=step.nobs),
        )
