"""One set of lag coefficients for a panel, with each series' own regression and variance.

Those are profiled out series by series, so the pooled loss is a plain sum over the panel, and the
optimiser sees only the shared angles.
"""

import jax
import jax.numpy as jnp
from jax import Array

from jts._backend.per_series import per_series
from jts._kernels import gaussian
from jts._kernels.derivatives import gate_gradient, value_and_jacobian
from jts._kernels.elimination import solve_definite
from jts._kernels.masks import count_true
from jts._kernels.objective import Objective
from jts._kernels.products import combine, inner_products
from jts._optimize import minimize
from jts._optimize.status import is_usable
from jts._types import Regressors, Series
from jts.core import maximization
from jts.core.estimate import Estimate
from jts.core.maximization import Given
from jts.models.arima import fitting, likelihood
from jts.models.arima.sample import Basis, Sample, find_basis, in_basis, prepare
from jts.models.arima.spec import Spec, from_angles, split


def _profile(
    spec: Spec, innovations: likelihood.Filter, angles: Array, sample: Sample
) -> tuple[gaussian.Innovations, Array]:
    """The innovations at the best regression coefficients, and those coefficients.

    The innovations are linear in the coefficients, so one least-squares step finds them.
    """
    factors = from_angles(split(spec, angles)[0])
    zero = jnp.zeros(len(sample.levels) - 1, angles.dtype)
    if not zero.size:
        return innovations(spec, factors, zero, sample), zero
    (errors, log_det), (slopes, _) = value_and_jacobian(lambda b: innovations(spec, factors, b, sample), zero)
    best = -solve_definite(inner_products(slopes, slopes), inner_products(slopes, errors[None]))[0][:, 0]
    return (errors + combine(best, slopes), log_det), best


def _member(spec: Spec, may_have_gaps: bool, y: Series, exog: Regressors) -> tuple[Sample, Basis, Array]:
    """A series' sample and basis, and whether it can contribute."""
    sample = prepare(spec, may_have_gaps, y, exog)
    basis = find_basis(spec, sample)
    usable = is_usable(fitting.data_status(sample, count_true(basis.independent[:-1])))
    return sample, basis, usable & ~fitting.is_exact(spec, sample, basis)


@per_series
def evaluate(
    spec: Spec, may_have_gaps: bool, angles: Array, y: Series, exog: Regressors
) -> minimize.Evaluation:
    """One series' share of the loss, its gradient and its curvature."""
    sample, basis, usable = _member(spec, may_have_gaps, y, exog)
    scaled = in_basis(sample, basis.matrix)
    moments = gaussian.moments_of_innovations(
        lambda x: _profile(spec, likelihood.fast_innovations, x, scaled)[0], angles
    )
    share = gaussian.gauss_newton(moments, sample.nobs)
    return jax.tree.map(
        lambda x: jnp.where(usable, x, 0), fitting.within_precision(split(spec, angles)[0], share)
    )


def _loss(spec: Spec, may_have_gaps: bool) -> Objective:
    def share(innovations: likelihood.Filter, angles: Array, data: tuple[Array, Array]) -> Array:
        sample, basis, usable = _member(spec, may_have_gaps, *data)
        angles, scaled = gate_gradient(usable, (angles, in_basis(sample, basis.matrix)))
        profiled, _ = _profile(spec, innovations, angles, scaled)
        return jnp.where(usable, gaussian.profile_loss(profiled, sample.nobs), 0)

    return likelihood.objective(share, condense=False)


def gradient(spec: Spec, may_have_gaps: bool, angles: Array, y: Series, exog: Regressors) -> Array:
    """One series' share of the gradient, differentiable by the data."""
    return _loss(spec, may_have_gaps).gradient(angles, (y, exog))


def hessian(spec: Spec, may_have_gaps: bool, angles: Array, y: Series, exog: Regressors) -> Array:
    """One series' share of the Hessian."""
    return _loss(spec, may_have_gaps).hessian(angles, (y, exog))


@per_series
def conclude(
    spec: Spec,
    settings: minimize.Settings,
    may_have_gaps: bool,
    minimum: minimize.Minimum,
    curvature: Array,
    nobs: Array,
    y: Series,
    exog: Regressors,
) -> Estimate:
    """One series' estimate at the pooled minimum, which rests on about `nobs` points."""
    sample, basis, usable = _member(spec, may_have_gaps, y, exog)
    angles, scaled, y, exog = gate_gradient(usable, (minimum.x, in_basis(sample, basis.matrix), y, exog))
    _, regression = _profile(spec, likelihood.plain_innovations, angles, scaled)
    x = jnp.concatenate([angles, regression])
    own = jnp.arange(len(x)) >= spec.n_arma
    solution = fitting.solution_of(spec, settings, minimum._replace(x=x), sample, basis, own)
    solution = solution._replace(x=jnp.where(solution.coordinates.exact & own, 0, x))
    model = fitting.ARIMALikelihood(spec, may_have_gaps)
    estimate = maximization.estimate_at(model, solution, Given(y, exog, {}))
    _, slopes = value_and_jacobian(lambda x: jnp.concatenate(from_angles(split(spec, x)[0])), angles)
    cov = combine(slopes.T, solve_definite(curvature, slopes)[0])
    details = estimate.details._replace(pooled_cov=cov, lag_nobs=nobs)
    return estimate._replace(details=details, n_params=estimate.n_params + spec.n_arma)
