"""Forecasts and simulated paths of a multivariate model."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jts._kernels import kalman
from jts._kernels.derivatives import gate_gradient
from jts._kernels.elimination import diagonal
from jts._kernels.products import combine
from jts._record import Parameters
from jts._types import Regressors
from jts.core import student
from jts.core.estimate import Estimate
from jts.core.forecast import VectorForecast
from jts.models.var import form as forms
from jts.models.var import uncertainty
from jts.models.var.filtering import VectorState, unstarted
from jts.models.var.form import Form, Spec


def _means(spec: Spec, form: Form, state: VectorState, exog: Regressors) -> Array:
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


def _outlook(spec: Spec, uncertain: bool, estimate: Estimate, exog: Regressors) -> _Outlook:
    form, state = spec.form(estimate.params), estimate.state
    means = _means(spec, form, state, exog)
    known = state.uncertainty if uncertain else uncertainty.certain(form)
    inverse_df, inflation = student.of_variance(known.nobs, known.n_coefficients, exog.dtype)
    inflation = inflation if uncertain else state.inflation
    z, k = forms.design(spec.terms, exog, state.time + 1), len(form.cov)
    # Where unit roots are imposed, the persistence of the errors is known and adds nothing.
    is_free = spec.n_coefficients(k, exog.shape[1]) >= form.ar.size + form.ma.size + form.loadings.size
    variance_error = (
        uncertainty.variance_error(form, inverse_df, len(exog))
        if uncertain and is_free
        else jnp.zeros_like(means)
    )
    return _Outlook(
        means,
        form._replace(cov=form.cov * inflation),
        state.cov * inflation,
        uncertainty.shock_variances(known, form, len(exog)),
        uncertainty.whitened_regressors(known, jnp.nan_to_num(z), state.recent, jnp.nan_to_num(means)),
        inverse_df,
        student.with_variance_error(inverse_df, variance_error),
    )


def forecast(spec: Spec, uncertain: bool, estimate: Estimate, exog: Regressors) -> VectorForecast:
    means, form, cov, variances, u, _, inverse_dfs = _outlook(spec, uncertain, estimate, exog)
    groups = [rows for rows in jnp.split(u, [1, 2][: spec.terms.powers]) if uncertain and len(rows)]
    cov = uncertainty.forecast_covariances(form, cov, variances, groups)
    std, df = student.std_and_df(jax.vmap(diagonal)(cov), inverse_dfs)
    ratios = jnp.sqrt(student.variance_ratio(jnp, inverse_dfs))
    return VectorForecast(means, std, cov * ratios[:, None] * ratios[..., None], df=df)


def _errors(shape: tuple[int, ...], key: Array, form: Form, cov: Array, steps: int) -> Array:
    """Draws of the errors of the forecasts, at known parameters, from a state with covariance `cov`."""
    k = len(form.cov)
    errors = kalman.simulate_errors(key, forms.system(form), jnp.pad(cov, (0, k - 1)), steps * k, shape)
    return errors.reshape(*shape, steps, k)


def _paths(means: Array, errors: Array) -> Array:
    return jnp.broadcast_to(means, errors.shape) + errors


def simulate_future(
    spec: Spec, uncertain: bool, shape: tuple[int, ...], key: Array, estimate: Estimate, exog: Regressors
) -> Array:
    """Draws of the next `len(exog)` rows, (*shape, steps, k)."""
    means, form, cov, variances, u, *inverse_dfs = _outlook(spec, uncertain, estimate, exog)
    errors = _errors(shape, key, form, cov, len(exog))
    if uncertain:
        coefficients_key, variance_key = jax.random.split(jax.random.fold_in(key, 1))
        errors += uncertainty.draw_errors(coefficients_key, shape, form, variances, u)
        errors *= student.draw_scales(variance_key, shape, *inverse_dfs)
    return _paths(means, errors)


def simulate(spec: Spec, shape: tuple[int, ...], key: Array, params: Parameters, exog: Regressors) -> Array:
    """Draws that start in the stationary distribution if there is one, and else from zero."""
    form, first = spec.form(params), forms.design(spec.terms, exog[:1], 1)[:, 0]
    stable = forms.is_stable(form.ar)
    stationary = forms.stationary_state(spec.terms, gate_gradient(stable, form), first)
    belief = optax.tree.where(stable, stationary, kalman.Belief(*map(jnp.zeros_like, stationary)))
    means = _means(spec, form, unstarted(form, belief, exog), exog)
    return _paths(means, _errors(shape, key, form, belief.cov, len(exog)))
