"""VAR and VARMA models by exact maximum likelihood.

The search runs on data of unit scale, with the overall variance profiled out. The AR side is kept
stationary by its parameterisation. The MA side is left free, because its optimum often lies on the
unit circle, which that parameterisation never reaches; its invertible twin is taken at the end.
"""

import dataclasses
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._backend.per_series import per_series
from jts._kernels import gaussian, least_squares
from jts._kernels.masks import count_true
from jts._kernels.objective import Objective
from jts._kernels.polynomials import spectral_radius
from jts._optimize.minimize import Evaluation, Minimum, Settings
from jts._optimize.restarts import Problem
from jts._optimize.status import Status, blank_unless, flag, is_converged, is_ok, worst
from jts._types import Regressors, System
from jts.core.estimate import Estimate
from jts.core.maximization import Given, Plan, RestartedLikelihood, Solution
from jts.models.var import filtering, likelihood, varma_spec
from jts.models.var import form as forms
from jts.models.var.form import Form
from jts.models.var.invertibility import invertible_twin
from jts.models.var.regression import autoregression
from jts.models.var.sample import Sample, Units, find_units, prepare, to_natural, to_standard
from jts.models.var.starts import starting_forms
from jts.models.var.varma_spec import Spec, VARParams

_AR_START, _MA_START = 0.999, 0.97  # The largest inverse roots with which a search begins.
_AR_EDGE, _MA_EDGE = 0.9999, 0.999  # From these on, an inverse root counts as on the unit circle.
_ALMOST_ONE = 1 - 1e-6


def _form_at(spec: Spec, k: int, x: Array) -> Form:
    raw = varma_spec.split(spec, k, x, math.comb(k + 1, 2) - 1)
    return varma_spec.from_raw(raw._replace(ma=raw.ma[:0], cov=jnp.pad(raw.cov, (1, 0))))._replace(ma=raw.ma)


def _point_of(form: Form) -> Array:
    raw = varma_spec.to_raw(form._replace(ma=form.ma[:0], cov=form.cov / form.cov[0, 0]))
    return varma_spec.flatten(raw._replace(ma=form.ma, cov=raw.cov[1:]))


def _loss(spec: Spec, innovations: likelihood.Filter, x: Array, sample: Sample) -> Array:
    form = _form_at(spec, sample.y.shape[1], x)
    return gaussian.profile_loss(innovations(spec, form, sample), sample.nobs)


def _evaluate(spec: Spec, sample: Sample, x: Array) -> Evaluation:
    k, count = sample.y.shape[1], sample.nobs
    moments = gaussian.moments(lambda x: likelihood.scalar_filter(spec, _form_at(spec, k, x), sample), x)
    value, gradient, curvature = gaussian.gauss_newton(moments, count)
    # Gauss-Newton sees only half of the information about the log variances.
    first = len(x) - math.comb(k + 1, 2) + 1
    missing = np.pad((np.eye(k - 1) - 1 / k) / (4 * k), (first, len(x) - first - k + 1))
    return value, gradient, curvature + count * jnp.asarray(missing, x.dtype)


def _admissible_point(form: Form) -> Array:
    """Shrinks the roots, if need be, so that the form is safely stationary and invertible."""
    ar, ma = forms.within_radius(form.ar, _AR_START), -forms.within_radius(-form.ma, _MA_START)
    return _point_of(form._replace(ar=ar, ma=ma))


def with_uncertainty(
    spec: Spec, estimate: Estimate, dropped: Array, y: System, fitted: Array, exog: Regressors
) -> Estimate:
    """Adds that of the least-squares VAR, on data whose gaps hold their predictions but count for nothing."""
    r, rows, *_ = autoregression(spec.terms, spec.p, jnp.where(jnp.isnan(y), fitted, y), exog)
    k, count = y.shape[1], count_true(jnp.isfinite(y))
    observed_share = count.astype(y.dtype) / (k * (rows + spec.p))
    whitening = least_squares.inverse(r[:-k, :-k]).T * lax.rsqrt(observed_share)
    return filtering.as_estimated(spec, estimate, dropped, count // k, whitening)


@dataclasses.dataclass(frozen=True)
class ExactLikelihood(RestartedLikelihood[VARParams]):
    """The coordinates of its solutions are the sample's `Units`."""

    spec: Spec

    def plan(self, settings: Settings, given: Given, start: VARParams | None) -> Plan:
        spec, (y, exog, _) = self.spec, given
        k, (units, data_status) = y.shape[1], find_units(spec, y, exog)
        sample = prepare(spec, units, y, exog)
        first = starting_forms(spec, sample) if start is None else [to_standard(spec.form(start), units)]
        starts = lax.map(_admissible_point, jax.tree.map(lambda *parts: jnp.stack(parts), *first))
        problem = Problem(
            [partial(_evaluate, spec)],
            lambda sample, x: likelihood.objective(partial(_loss, spec))(x, sample),
            state_size=k * max(spec.p, spec.q, 1),
            n_dynamic=spec.n_dynamic(k),
        )

        def judge(minimum: Minimum) -> Solution:
            x, form = minimum.x, _form_at(spec, k, minimum.x)
            if spec.q:
                needs_twin = spectral_radius(-form.ma) > _ALMOST_ONE
                x = lax.cond(needs_twin, lambda: _point_of(invertible_twin(form)), lambda: x)
            edge = (spectral_radius(form.ar) > _AR_EDGE) | (
                spectral_radius(-_form_at(spec, k, x).ma) > _MA_EDGE
            )
            status = worst(
                data_status, flag(edge, Status.BOUNDARY), flag(~minimum.converged, Status.MAX_STEPS)
            )
            free = jnp.ones(len(x), bool)
            return Solution(
                x, units, free, status, is_converged(status), minimum.steps, minimum.gradient_norm
            )

        return Plan(problem, sample, sample.nobs.astype(y.dtype), starts, is_ok(data_status), judge)

    def objective(self) -> Objective:
        def of_data(innovations: likelihood.Filter, x: Array, data: tuple[Units, Given]) -> Array:
            units, (y, exog, _) = data
            return _loss(self.spec, innovations, x, prepare(self.spec, units, y, exog))

        return likelihood.objective(of_data)

    def estimate_at(self, solution: Solution, given: Given) -> Estimate[VARParams]:
        spec, units, (y, exog, _) = self.spec, solution.coordinates, given
        form = to_natural(_form_at(spec, y.shape[1], solution.x), units)
        step, count = filtering.through_sample(spec, form, y, exog), count_true(jnp.isfinite(y))
        squares = (jnp.nan_to_num(step.predictions.standardized) ** 2).sum()
        variance = squares / count
        params = spec.params(form._replace(cov=form.cov * variance))
        state = step.state._replace(cov=step.state.cov * variance)
        total = step.log_likelihood + (squares - count * (1 + jnp.log(variance))) / 2
        estimate = filtering.unfitted(spec, params, state, exog)._replace(
            log_likelihood=total, nobs=step.nobs
        )
        estimate = with_uncertainty(spec, estimate, units.dropped, y, step.predictions.fitted, exog)
        return blank_unless(solution.status < Status.DEGENERATE.value, estimate)


@per_series
def initial_params(spec: Spec, y: System, exog: Regressors) -> VARParams:
    """Regression estimates, shrunk until they are stationary and invertible."""
    y, exog = lax.stop_gradient((y, exog))
    units, status = find_units(spec, y, exog)
    rough = starting_forms(spec, prepare(spec, units, y, exog))[0]
    form = _form_at(spec, y.shape[1], _admissible_point(rough))._replace(cov=rough.cov)
    return blank_unless(is_ok(status), spec.params(to_natural(form, units)))
