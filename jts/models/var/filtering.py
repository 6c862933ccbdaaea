"""Everything that runs a multivariate model at known parameters."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jts._backend.indexing import element
from jts._backend.per_series import per_series
from jts._kernels import gaussian, kalman, shifts
from jts._kernels.derivatives import gate_gradient
from jts._kernels.elimination import diagonal
from jts._kernels.masks import after_last_true, count_true, first_true, is_free_of_infinities
from jts._kernels.products import combine
from jts._optimize.status import Status, flag, is_converged
from jts._record import saved
from jts.core import student
from jts.core.estimate import Estimate, Predictions, at_given, blank_unless, extend
from jts.models.var import form as forms
from jts.models.var import uncertainty
from jts.models.var.form import Form, Spec
from jts.models.var.uncertainty import VectorUncertainty


@saved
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
    if spec.conditional:
        belief = forms.known_state(form, jnp.zeros_like(form.ar[:, 0]))
        belief = belief._replace(mean=belief.mean + jnp.nan)
    else:
        first = forms.design(spec.terms, element(exog, first_row(y))[None], 1)[:, 0]
        belief = forms.stationary_state(spec.terms, form, first)
    return _unstarted(form, belief, exog)


def _unstarted(form: Form, belief: kalman.Belief, exog: Array) -> VectorState:
    recent, one = jnp.full(form.ar.shape[:2], jnp.nan, exog.dtype), jnp.ones((), exog.dtype)
    return VectorState(
        *belief, recent, jnp.int32(0), one, uncertainty.certain(form), jnp.zeros(exog.shape[1], bool)
    )


def dropped(spec: Spec, estimate: Estimate) -> Array:
    """The regressors that were left out. Batch axes pass through."""
    return estimate.state.dropped


def degrees_of_freedom(spec: Spec, estimate: Estimate) -> tuple[Array, Array]:
    """1 / df of the tests of coefficients, and the factor that unbiases their squared standard errors."""
    known, used = estimate.state.uncertainty, estimate.state.inflation
    inverse_df, inflation = student.of_variance(known.nobs, known.n_coefficients, used.dtype)
    return inverse_df, inflation / used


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


def _after_recent(recent: Array, y: Array, start: Array) -> Array:
    """p rows and then `y`, with `recent` just before `y[start]`."""
    history = jnp.pad(y, [(len(recent), 0), (0, 0)], constant_values=jnp.nan)
    return lax.dynamic_update_slice(history, recent, [start, jnp.zeros_like(start)])


def _filter_exactly(form: Form, state: VectorState, y: Array, z: Array, start: Array) -> Step:
    belief, data, run = _filter(form, kalman.Belief(state.mean, state.cov), y, z, start)
    innovations, observed = kalman.standardize(data, run), data.regular.reshape(y.shape)
    ahead = run.predictions if run.row_predictions is None else run.row_predictions
    fitted = jnp.where(jnp.arange(len(y))[:, None] < start, jnp.nan, ahead.reshape(y.shape))
    return Step(
        state._replace(**belief._asdict(), recent=_after_recent(state.recent, y, start)[len(y) :]),
        Predictions(fitted, y - fitted, jnp.where(observed, innovations[0].reshape(y.shape), jnp.nan)),
        gaussian.log_likelihood(innovations, count_true(observed)),
        count_true(observed.any(1)),
    )


def _filter_conditionally(form: Form, state: VectorState, y: Array, z: Array, start: Array) -> Step:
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
    predictions = Predictions(fitted, y - fitted, jnp.where(counted[:, None], errors, jnp.nan))

    restart = jnp.maximum(after_last_true(ready) - 1, start)
    window = jnp.where(ready.any(), lax.dynamic_slice(history, [restart, zero], (p, k)), 0)
    carried = kalman.Belief(state.mean, state.cov)
    belief = optax.tree.where(ready.any(), forms.known_state(form, window), carried)
    belief, *_ = _filter(form, belief, y, z, restart)
    return Step(state._replace(**belief._asdict(), recent=history[len(y) :]), predictions, likelihood, count)


def filter_from(spec: Spec, form: Form, state: VectorState, y: Array, exog: Array, start: Array) -> Step:
    """Filters `y[start:]`."""
    z = forms.design(spec.terms, exog, state.time + 1 - start)
    step = (_filter_conditionally if spec.conditional else _filter_exactly)(form, state, y, z, start)
    return step._replace(state=step.state._replace(time=state.time + len(y) - start))


def through_sample(spec: Spec, form: Form, y: Array, exog: Array) -> Step:
    return filter_from(spec, form, initial_state(spec, form, y, exog), y, exog, first_row(y))


def unfitted(spec: Spec, params: Any, state: VectorState, exog: Array) -> Estimate:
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
    step = filter_from(spec, spec.form(estimate.params), estimate.state, y, exog, len(y) - length)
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


class _Outlook(NamedTuple):
    """The means of the coming rows, and what their errors depend on; see `uncertainty`."""

    means: Array
    form: Form
    state_cov: Array
    shock_variances: Array
    regressors: Array
    inverse_df: Array
    inverse_dfs: Array


def _outlook(spec: Spec, uncertain: bool, estimate: Estimate, exog: Array) -> _Outlook:
    estimate, exog = gate_gradient(is_converged(estimate.status), (estimate, exog))
    form, state = spec.form(estimate.params), estimate.state
    means, known = (
        _means(spec, form, state, exog),
        state.uncertainty if uncertain else uncertainty.certain(form),
    )
    inverse_df, inflation = student.of_variance(known.nobs, known.n_coefficients, exog.dtype)
    inflation = inflation if uncertain else state.inflation
    z, k = forms.design(spec.terms, exog, state.time + 1), len(form.cov)
    # Where unit roots are imposed, the persistence of the errors is known and blurs nothing.
    is_free = spec.n_coefficients(k, exog.shape[1]) >= form.ar.size + form.ma.size + form.loadings.size
    blur = uncertainty.blur(form, inverse_df, len(exog)) if uncertain and is_free else jnp.zeros_like(means)
    return _Outlook(
        means,
        form._replace(cov=form.cov * inflation),
        state.cov * inflation,
        uncertainty.shock_variances(known, form, len(exog)),
        uncertainty.whitened_regressors(known, jnp.nan_to_num(z), state.recent, jnp.nan_to_num(means)),
        inverse_df,
        student.blurred(inverse_df, blur),
    )


@per_series
def forecast(
    spec: Spec, uncertain: bool, estimate: Estimate, exog: Array
) -> tuple[Array, Array, Array, Array]:
    """The mean, standard deviation, covariance and degrees of freedom of the next `len(exog)` rows."""
    means, form, cov, variances, u, _, inverse_dfs = _outlook(spec, uncertain, estimate, exog)
    groups = [rows for rows in jnp.split(u, [1, 2][: spec.terms.powers]) if uncertain and len(rows)]
    cov = uncertainty.forecast_covariances(form, cov, variances, groups)
    std, df = student.std_and_df(jax.vmap(diagonal)(cov), inverse_dfs)
    ratios = jnp.sqrt(student.variance_ratio(jnp, inverse_dfs))
    return means, std, cov * ratios[:, None] * ratios[..., None], df


def _errors(shape: tuple[int, ...], key: Array, form: Form, cov: Array, steps: int) -> Array:
    """Draws of the errors of the forecasts, at known parameters, from a state with covariance `cov`."""
    k = len(form.cov)
    errors = kalman.simulate_errors(key, forms.system(form), jnp.pad(cov, (0, k - 1)), steps * k, shape)
    return errors.reshape(*shape, steps, k)


def _paths(means: Array, errors: Array) -> Array:
    return jnp.broadcast_to(means, errors.shape) + errors


@per_series
def simulate_future(
    spec: Spec, uncertain: bool, shape: tuple[int, ...], key: Array, estimate: Estimate, exog: Array
) -> Array:
    """Draws of the next `len(exog)` rows, (*shape, steps, k)."""
    means, form, cov, variances, u, *inverse_dfs = _outlook(spec, uncertain, estimate, exog)
    errors = _errors(shape, key, form, cov, len(exog))
    if uncertain:
        coefficients_key, variance_key = jax.random.split(jax.random.fold_in(key, 1))
        errors += uncertainty.draw_errors(coefficients_key, shape, form, variances, u)
        errors *= student.draw_scales(variance_key, shape, *inverse_dfs)
    return _paths(means, errors)


@per_series
def simulate(spec: Spec, shape: tuple[int, ...], key: Array, params: Any, exog: Array) -> Array:
    """Draws that start in the stationary distribution if there is one, and else from zero."""
    form, first = spec.form(params), forms.design(spec.terms, exog[:1], 1)[:, 0]
    stable = forms.is_stable(form.ar)
    stationary = forms.stationary_state(spec.terms, gate_gradient(stable, form), first)
    belief = optax.tree.where(stable, stationary, kalman.Belief(*map(jnp.zeros_like, stationary)))
    means = _means(spec, form, _unstarted(form, belief, exog), exog)
    return _paths(means, _errors(shape, key, form, belief.cov, len(exog)))
