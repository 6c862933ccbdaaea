"""Runs the filter of a multivariate model at known parameters."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._backend.indexing import element
from jts._kernels import gaussian, kalman, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import after_last_true, count_true, first_true
from jts._kernels.products import combine
from jts._optimize.status import is_converged
from jts._types import Regressors, System
from jts.core import student
from jts.core.estimate import Estimate, Filtered, Predictions, at_given
from jts.models.var import form as forms
from jts.models.var import uncertainty
from jts.models.var.form import Form, Spec
from jts.models.var.uncertainty import VectorUncertainty


class VectorState(NamedTuple):
    """All that the future needs of the past.

    `mean` and `cov` are the filter's. `recent` holds the last p rows, and `time` counts those since the
    first observation. Plug-in covariances are scaled by `inflation`. `dropped` marks redundant regressors.
    """

    mean: Array
    cov: Array
    recent: Array
    time: Array
    inflation: Array
    uncertainty: VectorUncertainty
    dropped: Array


def first_row(y: System) -> Array:
    """The position of the first row with any observation."""
    return first_true(~jnp.isnan(y).all(1))


def initial_state(spec: Spec, form: Form, y: System, exog: Regressors) -> VectorState:
    """The state before the first observation: stationary, or unknown if the model is conditional."""
    if spec.conditional:
        belief = forms.known_state(form, jnp.zeros_like(form.ar[:, 0]))
        belief = belief._replace(mean=belief.mean + jnp.nan)
    else:
        first = forms.design(spec.terms, element(exog, first_row(y))[None], 1)[:, 0]
        belief = forms.stationary_state(spec.terms, form, first)
    return unstarted(form, belief, exog)


def unstarted(form: Form, belief: kalman.Belief, exog: Regressors) -> VectorState:
    recent, one = jnp.full(form.ar.shape[:2], jnp.nan, exog.dtype), jnp.ones((), exog.dtype)
    return VectorState(
        *belief, recent, jnp.int32(0), one, uncertainty.certain(form), jnp.zeros(exog.shape[1], bool)
    )


def degrees_of_freedom(spec: Spec, estimate: Estimate) -> tuple[Array, Array]:
    """1 / df of the tests of coefficients, and the factor that unbiases their squared standard errors."""
    known, used = estimate.state.uncertainty, estimate.state.inflation
    inverse_df, inflation = student.of_variance(known.nobs, known.n_coefficients, used.dtype)
    return inverse_df, inflation / used


def observations(form: Form, y: System, z: Array, start: Array) -> kalman.Observations:
    """The rows from `start` on as the scalar filter takes them in."""
    begun = jnp.arange(len(y)) >= start
    observed = jnp.isfinite(y) & begun[:, None]
    offsets = combine(form.loadings, jnp.where(begun, z, 0)).T
    return kalman.Observations(jnp.where(observed, y, 0).ravel(), observed.ravel(), offsets.ravel())


def _filter(
    form: Form, belief: kalman.Belief, y: System, z: Array, start: Array
) -> tuple[kalman.Belief, kalman.Observations, kalman.Run]:
    data, size = observations(form, y, z, start), len(belief.mean)
    run = kalman.run(forms.system(form), forms.padded(belief, y.shape[1]), data, start)
    return kalman.Belief(run.belief.mean[:size], run.belief.cov[:size, :size]), data, run


def _after_recent(recent: Array, y: System, start: Array) -> Array:
    """p rows and then `y`, with `recent` just before `y[start]`."""
    history = jnp.pad(y, [(len(recent), 0), (0, 0)], constant_values=jnp.nan)
    return lax.dynamic_update_slice(history, recent, [start, jnp.zeros_like(start)])


def _filter_exactly(form: Form, state: VectorState, y: System, z: Array, start: Array) -> Filtered:
    belief, data, run = _filter(form, kalman.Belief(state.mean, state.cov), y, z, start)
    innovations, observed = kalman.standardize(data, run), data.regular.reshape(y.shape)
    ahead = run.predictions if run.row_predictions is None else run.row_predictions
    fitted = jnp.where(jnp.arange(len(y))[:, None] < start, jnp.nan, ahead.reshape(y.shape))
    logs = jnp.log(jnp.where(data.regular, run.variances, 1))
    densities = jnp.where(data.regular, gaussian.log_density(innovations[0], logs), 0).reshape(y.shape).sum(1)
    standardized = jnp.where(observed, innovations[0].reshape(y.shape), jnp.nan)
    return Filtered(
        state._replace(**belief._asdict(), recent=_after_recent(state.recent, y, start)[len(y) :]),
        Predictions(fitted, y - fitted, standardized, jnp.where(observed.any(1), densities, jnp.nan)),
        gaussian.log_likelihood(innovations, count_true(observed)),
        count_true(observed.any(1)),
    )


def _filter_conditionally(form: Form, state: VectorState, y: System, z: Array, start: Array) -> Filtered:
    """Rows count if they and their lags are complete. Only rows after the last such lags are filtered."""
    (p, k, _), zero = form.ar.shape, jnp.zeros_like(start)
    history = _after_recent(state.recent, y, start)
    whole = jnp.isfinite(history).all(1)
    lags_whole = [whole[i : i + len(y) + 1] for i in range(p)]
    ready = jnp.stack([jnp.arange(len(y) + 1) >= start, *lags_whole]).all(0)
    predictable = ready[:-1] & jnp.isfinite(z).all(0)
    counted = predictable & whole[p:]

    regressors = jnp.where(predictable, jnp.concatenate([z, shifts.lagged_rows(history, p)[:, p:]]), 0)
    fitted = (jnp.concatenate([form.loadings, *form.ar], 1) @ regressors).T
    root = jnp.linalg.cholesky(form.cov)
    whitening = solve_triangular(root, jnp.eye(k, dtype=y.dtype), lower=True)
    errors, count = jnp.where(counted[:, None], y - fitted, 0) @ whitening.T, count_true(counted)
    log_det = 2 * count * jnp.log(jnp.diagonal(root)).sum()
    likelihood = gaussian.log_likelihood((errors.ravel(), log_det), count * k)
    fitted = jnp.where(predictable[:, None], fitted, jnp.nan)
    densities = gaussian.log_density(errors, 2 * jnp.log(jnp.diagonal(root))).sum(1)
    standardized = jnp.where(counted[:, None], errors, jnp.nan)
    predictions = Predictions(fitted, y - fitted, standardized, jnp.where(counted, densities, jnp.nan))

    restart = jnp.maximum(after_last_true(ready) - 1, start)
    window = jnp.where(ready.any(), lax.dynamic_slice(history, [restart, zero], (p, k)), 0)
    carried = kalman.Belief(state.mean, state.cov)
    belief = optax.tree.where(ready.any(), forms.known_state(form, window), carried)
    belief, *_ = _filter(form, belief, y, z, restart)
    return Filtered(
        state._replace(**belief._asdict(), recent=history[len(y) :]), predictions, likelihood, count
    )


def filter_from(
    spec: Spec, form: Form, state: VectorState, y: System, exog: Regressors, start: Array
) -> Filtered:
    """Filters `y[start:]`."""
    z = forms.design(spec.terms, exog, state.time + 1 - start)
    step = (_filter_conditionally if spec.conditional else _filter_exactly)(form, state, y, z, start)
    return step._replace(state=step.state._replace(time=state.time + len(y) - start))


def through_sample(spec: Spec, form: Form, y: System, exog: Regressors) -> Filtered:
    return filter_from(spec, form, initial_state(spec, form, y, exog), y, exog, first_row(y))


def unfitted(spec: Spec, params: Any, state: VectorState, exog: Regressors) -> Estimate:
    k = len(params.cov)
    return at_given(params, state, spec.n_coefficients(k, exog.shape[1]) + math.comb(k + 1, 2))


def as_estimated(spec: Spec, estimate: Estimate, dropped: Array, nobs: Array, whitening: Array) -> Estimate:
    """Records that the parameters came from `nobs` rows, without the `dropped` regressors."""
    k = len(estimate.params.cov)
    n_params = estimate.n_params - k * count_true(dropped)
    each = (n_params - math.comb(k + 1, 2)).astype(whitening.dtype) / k
    ignored = jnp.pad(dropped, (spec.terms.size, len(whitening) - spec.terms.size - len(dropped)))
    known = VectorUncertainty(nobs, each, jnp.where(ignored[None], 0, whitening))
    return estimate._replace(
        state=estimate.state._replace(uncertainty=known, dropped=dropped), n_params=n_params
    )


def reported_form(spec: Spec, estimate: Estimate) -> Form:
    """The form with the covariance that intervals and responses use."""
    estimate = gate_gradient(is_converged(estimate.status), estimate)
    form = spec.form(estimate.params)
    return form._replace(cov=form.cov * estimate.state.inflation)
