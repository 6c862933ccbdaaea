"""Everything that runs a multivariate model at known parameters."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._backend.indexing import element
from jts._backend.per_series import per_series
from jts._kernels import gaussian, kalman, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.linalg import combine, safe_sqrt
from jts._kernels.masks import after_last_true, count_true, first_true, is_free_of_infinities
from jts._math.estimate import Estimate, Predictions, at_given, blank_unless, extend
from jts._math.multivariate import form as forms
from jts._math.multivariate.form import Form, Spec
from jts._optimize.status import Status, flag, is_converged
from jts._record import saved


@saved
class VectorState(NamedTuple):
    """All that the future needs of the past.

    `mean` and `cov` are the filter's. `recent` holds the last p rows, for a conditional likelihood.
    `time` counts the rows since the first observation. Forecasts scale covariances by `inflation`.
    """

    mean: Array
    cov: Array
    recent: Array
    time: Array
    inflation: Array


class Step(NamedTuple):
    """The result of filtering a stretch of data."""

    state: VectorState
    predictions: Predictions
    log_likelihood: Array
    nobs: Array


def first_row(y: Array) -> Array:
    """The position of the first row with any observation."""
    return first_true(~jnp.isnan(y).all(1))


def initial_state(spec: Spec, form: Form, y: Array, exog: Array) -> VectorState:
    """The state before the first observation: stationary, or unknown if the model is conditional."""
    recent = jnp.full(form.ar.shape[:2], jnp.nan, y.dtype)
    if spec.conditional:
        belief = forms.known_state(form, jnp.zeros_like(recent))
        belief = belief._replace(mean=belief.mean + jnp.nan)
    else:
        first = forms.design(spec.terms, element(exog, first_row(y))[None], 1)[:, 0]
        belief = forms.stationary_state(spec.terms, form, first)
    return VectorState(*belief, recent, jnp.int32(0), jnp.ones((), y.dtype))


def observations(form: Form, y: Array, z: Array, start: Array) -> kalman.Observations:
    """The rows from `start` on as the scalar filter takes them in."""
    begun = jnp.arange(len(y)) >= start
    observed = jnp.isfinite(y) & begun[:, None]
    offsets = combine(form.loadings, jnp.where(begun, z, 0)).T
    return kalman.Observations(jnp.where(observed, y, 0).ravel(), observed.ravel(), offsets.ravel())


def _filter(
    form: Form, belief: kalman.Belief, y: Array, z: Array, start: Array
) -> tuple[kalman.Belief, kalman.Observations, kalman.Run]:
    data, size = observations(form, y, z, start), len(belief.mean)
    run = kalman.run(forms.system(form), forms.padded(belief, y.shape[1]), data, start)
    return kalman.Belief(run.belief.mean[:size], run.belief.cov[:size, :size]), data, run


def _advance_exactly(form: Form, state: VectorState, y: Array, z: Array, start: Array) -> Step:
    belief, data, run = _filter(form, kalman.Belief(state.mean, state.cov), y, z, start)
    innovations, observed = kalman.standardize(data, run), data.regular.reshape(y.shape)
    ahead = run.predictions if run.row_predictions is None else run.row_predictions
    fitted = jnp.where(jnp.arange(len(y))[:, None] < start, jnp.nan, ahead.reshape(y.shape))
    return Step(
        state._replace(**belief._asdict()),
        Predictions(fitted, y - fitted, jnp.where(observed, innovations[0].reshape(y.shape), jnp.nan)),
        gaussian.log_likelihood(innovations, count_true(observed)),
        count_true(observed.any(1)),
    )


def _advance_conditionally(form: Form, state: VectorState, y: Array, z: Array, start: Array) -> Step:
    """Rows count if they and their lags are complete. Only rows after the last such lags are filtered."""
    (p, k, _), zero = form.ar.shape, jnp.zeros_like(start)
    history = jnp.pad(y, [(p, 0), (0, 0)], constant_values=jnp.nan)
    history = lax.dynamic_update_slice(history, state.recent, [start, zero])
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
    predictions = Predictions(fitted, y - fitted, jnp.where(counted[:, None], errors, jnp.nan))

    restart = jnp.maximum(after_last_true(ready) - 1, start)
    window = jnp.where(ready.any(), lax.dynamic_slice(history, [restart, zero], (p, k)), 0)
    carried = kalman.Belief(state.mean, state.cov)
    belief = optax.tree.where(ready.any(), forms.known_state(form, window), carried)
    belief, *_ = _filter(form, belief, y, z, restart)
    return Step(state._replace(**belief._asdict(), recent=history[len(y) :]), predictions, likelihood, count)


def advance(spec: Spec, form: Form, state: VectorState, y: Array, exog: Array, start: Array) -> Step:
    """Filters `y[start:]`."""
    z = forms.design(spec.terms, exog, state.time + 1 - start)
    step = (_advance_conditionally if spec.conditional else _advance_exactly)(form, state, y, z, start)
    return step._replace(state=step.state._replace(time=state.time + len(y) - start))


def through_sample(spec: Spec, form: Form, y: Array, exog: Array) -> Step:
    return advance(spec, form, initial_state(spec, form, y, exog), y, exog, first_row(y))


def unfitted(spec: Spec, params: Any, state: VectorState, exog: Array) -> Estimate:
    k = len(params.cov)
    return at_given(params, state, spec.n_coefficients(k, exog.shape[1]) + math.comb(k + 1, 2))


@per_series
def filter_at(spec: Spec, params: Any, y: Array, exog: Array) -> Estimate:
    """The likelihood and the last state at given parameters."""
    finite = is_free_of_infinities(y, exog)
    params, y, exog = gate_gradient(finite, (params, y, exog))
    step = through_sample(spec, spec.form(params), y, exog)
    unknown = (step.nobs == 0) & (jnp.isnan(step.state.mean).any() | (not spec.conditional))
    empty = unfitted(spec, params, step.state, exog)._replace(status=flag(unknown, Status.TOO_SHORT))
    return extend(empty, step.state, step.log_likelihood, step.nobs, finite)


@per_series
def log_likelihood(spec: Spec, params: Any, y: Array, exog: Array) -> Array:
    finite = is_free_of_infinities(y, exog)
    params, y, exog = gate_gradient(finite, (params, y, exog))
    return jnp.where(finite, through_sample(spec, spec.form(params), y, exog).log_likelihood, jnp.nan)


@per_series
def update(
    spec: Spec, estimate: Estimate, y: Array, exog: Array, length: Array
) -> tuple[Estimate, Predictions]:
    """Takes in the last `length` rows of `y` as those that follow the ones seen so far."""
    finite = is_free_of_infinities(y, exog)
    estimate, y, exog = gate_gradient(finite & is_converged(estimate.status), (estimate, y, exog))
    step = advance(spec, spec.form(estimate.params), estimate.state, y, exog, len(y) - length)
    estimate = extend(estimate, step.state, step.log_likelihood, step.nobs, finite)
    return estimate, blank_unless(finite, step.predictions)


@per_series
def predict_sample(spec: Spec, estimate: Estimate, y: Array, exog: Array) -> Predictions:
    """One-step predictions through the sample that the estimate came from."""
    params, y, exog = gate_gradient(is_converged(estimate.status), (estimate.params, y, exog))
    return through_sample(spec, spec.form(params), y, exog).predictions


def reported_form(spec: Spec, estimate: Estimate) -> Form:
    """The form with the covariance that intervals and responses use."""
    estimate = gate_gradient(is_converged(estimate.status), estimate)
    form = spec.form(estimate.params)
    return form._replace(cov=form.cov * estimate.state.inflation)


def _means(spec: Spec, form: Form, state: VectorState, exog: Array) -> Array:
    offsets = combine(form.loadings, forms.design(spec.terms, exog, state.time + 1)).T
    return forms.forecast_means(form, state.mean, offsets)


@per_series
def forecast(spec: Spec, estimate: Estimate, exog: Array) -> tuple[Array, Array, Array]:
    """The mean, standard deviation and covariance of the next `len(exog)` rows."""
    state, exog = gate_gradient(is_converged(estimate.status), (estimate.state, exog))
    form = reported_form(spec, estimate)
    cov = forms.forecast_covariances(form, state.cov * state.inflation, len(exog))
    return _means(spec, form, state, exog), safe_sqrt(jnp.diagonal(cov, axis1=1, axis2=2)), cov


def _paths(
    spec: Spec, shape: tuple[int, ...], key: Array, form: Form, state: VectorState, exog: Array
) -> Array:
    means = _means(spec, form, state, exog)
    cov = jnp.pad(state.cov * state.inflation, (0, means.shape[1] - 1))
    errors = kalman.simulate_errors(key, forms.system(form), cov, means.size, shape)
    return means + errors.reshape(*shape, *means.shape)


@per_series
def simulate_future(spec: Spec, shape: tuple[int, ...], key: Array, estimate: Estimate, exog: Array) -> Array:
    """Draws of the next `len(exog)` rows, (*shape, steps, k)."""
    state, exog = gate_gradient(is_converged(estimate.status), (estimate.state, exog))
    return _paths(spec, shape, key, reported_form(spec, estimate), state, exog)


@per_series
def simulate(spec: Spec, shape: tuple[int, ...], key: Array, params: Any, exog: Array) -> Array:
    """Draws that start in the stationary distribution if there is one, and else from zero."""
    form, first = spec.form(params), forms.design(spec.terms, exog[:1], 1)[:, 0]
    stable = forms.is_stable(form.ar)
    stationary = forms.stationary_state(spec.terms, gate_gradient(stable, form), first)
    belief = optax.tree.where(stable, stationary, kalman.Belief(*map(jnp.zeros_like, stationary)))
    state = VectorState(belief.mean, belief.cov, form.ar[:, 0], jnp.int32(0), jnp.ones((), exog.dtype))
    return _paths(spec, shape, key, form, state, exog)
