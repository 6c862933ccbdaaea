"""VAR and VARMA models by exact maximum likelihood.

The search runs on data of unit scale, with the overall variance profiled out. The AR side is kept
stationary by its parameterisation. The MA side is left free, because its optimum often lies on the
unit circle, which that parameterisation never reaches; its invertible twin is taken at the end.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._kernels import gaussian, kalman, least_squares
from jts._kernels.derivatives import gate_gradient
from jts._kernels.linalg import element, epsilon, safe_sqrt, solve_definite
from jts._kernels.per_series import per_series
from jts._math.estimate import Estimate, blank_unless, count_true, is_free_of_infinities, screen
from jts._math.multivariate import filtering, regression, stationarity, varma
from jts._math.multivariate import form as forms
from jts._math.multivariate.form import Form
from jts._math.multivariate.varma import Spec, VARParams
from jts._math.stats.moments import center
from jts._optimize.implicit import follow_minimum
from jts._optimize.minimize import Evaluation, Settings, is_sharp, minimize
from jts._optimize.status import Status, flag, is_converged, worst


class Units(NamedTuple):
    """y = level + scale * (its standardised form); `basis @ z` has orthonormal rows."""

    level: Array
    scale: Array
    basis: Array


class Sample(NamedTuple):
    y: Array
    z: Array
    start: Array
    basis: Array


class Solution(NamedTuple):
    x: Array
    units: Units
    status: Array
    steps: Array
    gradient_norm: Array


def _find_units(spec: Spec, y: Array, exog: Array) -> tuple[Units, Array]:
    """The units, and a status that says whether the data can be fitted."""
    k, start = y.shape[1], filtering.first_row(y)
    deviations, observed, counts, _ = jax.vmap(center)(y.T)
    filled = jnp.where(observed, y.T, 0)
    level = filled.sum(1) / counts if spec.terms.powers else jnp.zeros(k, y.dtype)
    z = jnp.where(jnp.arange(len(y)) >= start, forms.design(spec.terms, exog, 1 - start), 0)
    noise = jnp.pad(epsilon(y) * jnp.linalg.norm(filled, axis=1), (len(z), 0))
    r, independent = least_squares.factorize(jnp.concatenate([z, deviations]), noise=noise)
    basis = least_squares.inverse(r[:-k, :-k]).T * jnp.sqrt(counts.max())
    status = worst(
        flag(~independent.all(), Status.DEGENERATE),
        flag(counts.min() < spec.n_coefficients(k, exog.shape[1]) // k + k, Status.TOO_SHORT),
        flag(~(is_free_of_infinities(y, exog) & jnp.isfinite(z).all()), Status.NON_FINITE),
    )
    return Units(level, jnp.sqrt((deviations**2).sum(1) / counts), basis), status


def _sample(spec: Spec, units: Units, y: Array, exog: Array) -> Sample:
    start = filtering.first_row(y)
    return Sample(
        (y - units.level) / units.scale, forms.design(spec.terms, exog, 1 - start), start, units.basis
    )


def _rescaled(form: Form, scale: Array) -> Form:
    ratios = scale[:, None] / scale
    return Form(
        form.ar * ratios,
        form.ma * ratios,
        scale[:, None] * form.loadings,
        form.cov * (scale[:, None] * scale),
    )


def _shifted(form: Form, level: Array) -> Form:
    """The form for y + level; only the intercept changes."""
    is_intercept = jnp.arange(form.loadings.shape[1]) == 0
    return form._replace(loadings=form.loadings + (level - form.ar.sum(0) @ level)[:, None] * is_intercept)


def _standardized(form: Form, units: Units) -> Form:
    form = _rescaled(_shifted(form, -units.level), 1 / units.scale)
    return form._replace(loadings=form.loadings @ least_squares.inverse(units.basis.T).T)


def _natural(form: Form, units: Units) -> Form:
    return _shifted(_rescaled(form._replace(loadings=form.loadings @ units.basis), units.scale), units.level)


def _innovations(spec: Spec, fast: bool, form: Form, sample: Sample) -> gaussian.Innovations:
    form, k = form._replace(loadings=form.loadings @ sample.basis), len(form.cov)
    belief = forms.padded(forms.stationary_state(spec.terms, form, element(sample.z, sample.start, 1)), k)
    system, data = (forms.system(form), filtering.observations(form, sample.y, sample.z, sample.start))
    if fast:
        return kalman.innovations(system, belief, data, sample.start * k, jnp.int32(sample.y.size))
    return kalman.standardize(data, kalman.run(system, belief, data, sample.start))


def _count(sample: Sample) -> Array:
    return count_true(jnp.isfinite(sample.y))


def _form_at(spec: Spec, k: int, x: Array) -> Form:
    raw = varma.split(spec, k, x, math.comb(k + 1, 2) - 1)
    return varma.from_raw(raw._replace(ma=raw.ma[:0], cov=jnp.pad(raw.cov, (1, 0))))._replace(ma=raw.ma)


def _point_of(form: Form) -> Array:
    raw = varma.to_raw(form._replace(ma=form.ma[:0], cov=form.cov / form.cov[0, 0]))
    return varma.flatten(raw._replace(ma=form.ma, cov=raw.cov[1:]))


def _objective(function: Callable[[bool, Array, Sample], Array]) -> gaussian.Objective:
    return gaussian.Objective(partial(function, True), partial(function, False))


def _loss(spec: Spec, k: int) -> gaussian.Objective:
    return _objective(
        lambda fast, x, sample: gaussian.profile_loss(
            _innovations(spec, fast, _form_at(spec, k, x), sample), _count(sample)
        )
    )


def _evaluate(spec: Spec, sample: Sample, x: Array) -> Evaluation:
    k, count = sample.y.shape[1], _count(sample)
    value, gradient, curvature = gaussian.gauss_newton(
        lambda x: _innovations(spec, True, _form_at(spec, k, x), sample), x, count
    )
    # Gauss-Newton sees only half of the information about the log variances.
    first = len(x) - math.comb(k + 1, 2) + 1
    missing = np.pad((np.eye(k - 1) - 1 / k) / (4 * k), (first, len(x) - first - k + 1))
    return value, gradient, curvature + count * jnp.asarray(missing, x.dtype)


def _regress(sample: Sample, filled: Array, others: Array) -> tuple[Array, Array]:
    """A ridge regression of y on z and other rows, with gaps filled: coefficients and residuals."""
    begun = jnp.arange(len(filled)) >= sample.start
    rows = jnp.concatenate([sample.basis @ jnp.where(begun, sample.z, 0), others, filled.T])
    rows = jnp.where(begun & jnp.isfinite(rows).all(0), rows, 0)
    size = len(rows) - filled.shape[1]
    r, _ = least_squares.factorize(jnp.concatenate([rows, 0.01 * jnp.eye(len(rows), dtype=rows.dtype)], 1))
    table = least_squares.coefficients(r, size)
    return table, (rows[size:] - table.T @ rows[:size]).T


def _starting_forms(spec: Spec, sample: Sample) -> list[Form]:
    """Hannan and Rissanen's regression on estimated shocks, and the pure VAR."""
    k, length = sample.y.shape[1], len(sample.y)
    filled = jnp.where(jnp.arange(length)[:, None] < sample.start, jnp.nan, jnp.nan_to_num(sample.y))

    def estimate(shocks: Array) -> Form:
        rows = jnp.concatenate(
            [filtering.lagged_rows(filled, spec.p), jnp.nan_to_num(filtering.lagged_rows(shocks, spec.q))]
        )
        table, residuals = _regress(sample, filled, rows)
        loadings, matrices = regression.unstack(table, spec.p + spec.q)
        cov = residuals.T @ residuals / (length - sample.start)
        return Form(
            matrices[: spec.p], matrices[spec.p :], loadings, cov + 1e-4 * jnp.diag(jnp.diagonal(cov))
        )

    pure = estimate(jnp.zeros_like(filled))
    if not spec.q:
        return [pure]
    lags = spec.p + spec.q + 4
    supported = jnp.arange(lags * k) // k < jnp.maximum((length - sample.start) // (4 * k), spec.p + 1)
    shocks = _regress(sample, filled, jnp.where(supported[:, None], filtering.lagged_rows(filled, lags), 0))[
        1
    ]
    return [estimate(shocks), pure]


def _admissible_point(form: Form) -> Array:
    """Shrinks the roots, if need be, so that the form is safely stationary and invertible."""
    return _point_of(
        form._replace(ar=forms.within_radius(form.ar, 0.999), ma=-forms.within_radius(-form.ma, 0.97))
    )


@per_series
def search(spec: Spec, settings: Settings, y: Array, exog: Array, start: VARParams | None) -> Solution:
    """Finds the maximum, from `start` or else from regression estimates."""
    k, (units, status) = y.shape[1], _find_units(spec, y, exog)
    sample, n_lags = _sample(spec, units, y, exog), (spec.p + spec.q) * y.shape[1] ** 2
    first = _starting_forms(spec, sample) if start is None else [_standardized(spec.form(start), units)]
    starts = lax.map(_admissible_point, jax.tree.map(lambda *parts: jnp.stack(parts), *first))
    minimum = minimize(
        settings,
        partial(_evaluate, spec, sample),
        lambda x: _loss(spec, k)(x, sample),
        _count(sample).astype(y.dtype),
        starts[: None if settings.restarts else 1],
        wanted=status == Status.OK.value,
        keep_trying=lambda leader: ~is_sharp(leader, n_lags),
    )
    x, form = minimum.x, _form_at(spec, k, minimum.x)
    radii = forms.spectral_radius(form.ar), forms.spectral_radius(-form.ma)
    if spec.q:
        x = lax.cond(radii[1] > 1 - 1e-6, lambda: _point_of(stationarity.invertible_twin(form)), lambda: x)
    edge = (radii[0] > 0.9999) | (forms.spectral_radius(-_form_at(spec, k, x).ma) > 0.999)
    status = worst(status, flag(edge, Status.BOUNDARY), flag(~minimum.converged, Status.MAX_STEPS))
    return Solution(x, units, status, minimum.steps, minimum.gradient_norm)


@per_series
def conclude(spec: Spec, solution: Solution, y: Array, exog: Array) -> Estimate:
    """The estimate at a solution, as a differentiable function of the data."""
    y, exog = gate_gradient(is_converged(solution.status), (y, exog))
    k, sample = y.shape[1], _sample(spec, solution.units, y, exog)
    loss = _loss(spec, k)
    form = _natural(
        _form_at(spec, k, follow_minimum(loss.gradient, loss.hessian, solution.x, sample)), solution.units
    )
    step, count = filtering.through_sample(spec, form, y, exog), _count(sample)
    squares = jnp.nansum(jnp.nan_to_num(step.predictions.standardized) ** 2)
    variance = squares / count
    params, state = (
        spec.params(form._replace(cov=form.cov * variance)),
        step.state._replace(cov=step.state.cov * variance),
    )
    estimate = filtering.unfitted(spec, params, state, exog)._replace(
        log_likelihood=step.log_likelihood + (squares - count * (1 + jnp.log(variance))) / 2,
        nobs=step.nobs,
        status=solution.status,
        steps=solution.steps,
        gradient_norm=solution.gradient_norm,
    )
    return screen(
        blank_unless(solution.status < Status.DEGENERATE.value, estimate), is_converged(solution.status)
    )


def fit(spec: Spec, settings: Settings, y: Array, exog: Array, start: VARParams | None) -> Estimate:
    return conclude(spec, search(spec, settings, *lax.stop_gradient((y, exog, start))), y, exog)


@per_series
def initial_params(spec: Spec, y: Array, exog: Array) -> VARParams:
    """Regression estimates, shrunk until they are stationary and invertible."""
    units, status = _find_units(spec, *lax.stop_gradient((y, exog)))
    rough = _starting_forms(spec, _sample(spec, units, *lax.stop_gradient((y, exog))))[0]
    form = _form_at(spec, y.shape[1], _admissible_point(rough))._replace(cov=rough.cov)
    return blank_unless(status == Status.OK.value, spec.params(_natural(form, units)))


@per_series
def standard_errors(spec: Spec, estimate: Estimate, y: Array, exog: Array) -> VARParams:
    """From the inverse of the observed information."""
    params, y, exog = gate_gradient(is_converged(estimate.status), (estimate.params, y, exog))
    k, (units, _) = y.shape[1], _find_units(spec, *lax.stop_gradient((y, exog)))
    rows, columns = np.tril_indices(k)
    place = np.zeros((k, k), int)
    place[rows, columns] = place[columns, rows] = np.arange(len(rows))

    def form_of(x: Array) -> Form:
        parts = varma.split(spec, k, x, len(rows))
        return parts._replace(cov=parts.cov[place])

    form = _standardized(spec.form(params), units)
    x = varma.flatten(form._replace(cov=form.cov[rows, columns]))
    likelihood = _objective(
        lambda fast, x, sample: gaussian.log_likelihood(
            _innovations(spec, fast, form_of(x), sample), _count(sample)
        )
    )
    cov, definite = solve_definite(
        -likelihood.hessian(x, _sample(spec, units, y, exog)), jnp.eye(len(x), dtype=x.dtype)
    )
    slopes = jax.jacfwd(lambda x: _natural(form_of(x), units))(x)
    errors = jax.tree.map(lambda slope: safe_sqrt((slope @ cov * slope).sum(-1)), slopes)
    return blank_unless(definite.all(), spec.params(errors))
