"""One set of lag coefficients for a panel, with each series' own regression and variance.

Those are profiled out series by series, so the pooled loss is a plain sum over the panel, and the
optimiser sees only the shared angles.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jts._kernels import gaussian
from jts._kernels.derivatives import gate_gradient, value_and_jacobian
from jts._kernels.linalg import combine, inner_products, solve_definite
from jts._kernels.per_series import per_series
from jts._math.arima import fitting, likelihood
from jts._math.arima.sample import Basis, Sample, find_basis, in_basis, prepare
from jts._math.arima.spec import Spec, from_angles, split
from jts._math.estimate import Estimate
from jts._optimize import minimize
from jts._optimize.status import is_usable


def _profile(
    spec: Spec, innovations: likelihood.Filter, angles: Array, sample: Sample
) -> tuple[gaussian.Innovations, Array]:
    """The innovations at the best regression coefficients, in which they are linear, and those."""
    factors, zero = (from_angles(split(spec, angles)[0]), jnp.zeros(len(sample.levels) - 1, angles.dtype))
    if not zero.size:
        return innovations(spec, factors, zero, sample), zero
    (errors, log_det), (slopes, _) = value_and_jacobian(lambda b: innovations(spec, factors, b, sample), zero)
    best = -solve_definite(inner_products(slopes, slopes), inner_products(slopes, errors[None]))[0][:, 0]
    return (errors + combine(best, slopes), log_det), best


def _loss(spec: Spec) -> gaussian.Objective:
    return likelihood.objective(
        lambda innovations, x, sample: gaussian.profile_loss(
            _profile(spec, innovations, x, sample)[0], sample.nobs
        )
    )


def _member(spec: Spec, may_have_gaps: bool, y: Array, exog: Array) -> tuple[Sample, Basis, Array]:
    """A series' sample and basis, and whether it can contribute."""
    sample = prepare(spec, y, exog, may_have_gaps)
    basis = find_basis(spec, sample)
    usable = is_usable(fitting.data_status(sample, len(sample.levels) - 1))
    return sample, basis, usable & ~fitting.is_exact(spec, sample, basis)


def _zero_unless(usable: Array, tree: tuple) -> tuple:
    return jax.tree.map(lambda x: jnp.where(usable, x, 0), tree)


@per_series
def evaluate(spec: Spec, may_have_gaps: bool, angles: Array, y: Array, exog: Array) -> minimize.Evaluation:
    """One series' share of the loss, its gradient and its curvature."""
    sample, basis, usable = _member(spec, may_have_gaps, y, exog)
    scaled = in_basis(sample, basis.matrix)
    share = gaussian.gauss_newton(
        lambda x: _profile(spec, likelihood.fast_innovations, x, scaled)[0], angles, sample.nobs
    )
    return _zero_unless(usable, fitting.within_precision(spec, angles, share))


@per_series
def derivative(spec: Spec, may_have_gaps: bool, order: int, angles: Array, y: Array, exog: Array) -> Array:
    """One series' share of the gradient or the Hessian, differentiable by the data."""
    sample, basis, usable = _member(spec, may_have_gaps, y, exog)
    angles, scaled = gate_gradient(usable, (angles, in_basis(sample, basis.matrix)))
    loss = _loss(spec)
    return jnp.where(usable, (loss.gradient if order == 1 else loss.hessian)(angles, scaled), 0)


@per_series
def step(settings: minimize.Settings, search: minimize.Search, total: minimize.Evaluation) -> minimize.Search:
    return minimize.advance(settings, search, total, jnp.ones_like(total[0]), None)


@per_series
def conclude(
    spec: Spec,
    settings: minimize.Settings,
    may_have_gaps: bool,
    minimum: minimize.Minimum,
    hessian: Array,
    y: Array,
    exog: Array,
) -> Estimate:
    """One series' estimate at the pooled minimum."""
    *_, usable = _member(spec, may_have_gaps, y, exog)
    angles, y, exog = gate_gradient(usable, (minimum.x, y, exog))
    sample, basis, _ = _member(spec, may_have_gaps, y, exog)
    _, regression = _profile(spec, likelihood.plain_innovations, angles, in_basis(sample, basis.matrix))
    x = jnp.concatenate([angles, regression])
    own = jnp.arange(len(x)) >= spec.n_arma
    solution = fitting.solution_of(spec, settings, minimum._replace(x=x), sample, basis, own)
    estimate = fitting.estimate_at(spec, solution, jnp.where(solution.exact & own, 0, x), y, exog)

    _, slopes = value_and_jacobian(lambda x: jnp.concatenate(from_angles(split(spec, x)[0])), angles)
    variance = (slopes * solve_definite(hessian, slopes)[0]).sum(0)
    state = estimate.state._replace(pooled_variance=variance)
    return estimate._replace(state=state, n_params=estimate.n_params + spec.n_arma)
