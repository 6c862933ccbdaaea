"""Impulse responses, their bootstrap bands, and variance decompositions."""

import dataclasses
from collections.abc import Callable
from statistics import NormalDist

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtr

from jts._backend.loops import map_in_batches, scan
from jts._backend.per_series import per_series
from jts._kernels.derivatives import gate_gradient
from jts._kernels.masks import count_true, first_true
from jts._optimize.status import is_converged
from jts._record import Parameters
from jts._types import Regressors, System, Tree
from jts.core import student
from jts.core.estimate import Estimate
from jts.models.var import filtering
from jts.models.var import form as forms
from jts.models.var.form import Form, Spec


def _responses(form: Form, steps: int, orthogonal: bool, cumulative: bool) -> Array:
    weights = forms.ma_weights(form, steps)
    weights = weights @ jnp.linalg.cholesky(form.cov) if orthogonal else weights
    return jnp.cumsum(weights, 0) if cumulative else weights


@per_series
def impulse_responses(
    spec: Spec, steps: int, orthogonal: bool, cumulative: bool, estimate: Estimate
) -> Array:
    return _responses(filtering.reported_form(spec, estimate), steps, orthogonal, cumulative)


@per_series
def variance_decomposition(spec: Spec, steps: int, estimate: Estimate) -> Array:
    form = filtering.reported_form(spec, estimate)
    variances = jnp.cumsum(_responses(form, steps - 1, orthogonal=True, cumulative=False) ** 2, 0)
    return variances / variances.sum(2, keepdims=True)


def _without_bias(params: Tree, draws: Tree) -> Tree:
    """Moves bootstrap `draws` of the parameters to where the truth would lie, after Kilian (1998).

    The estimates understate persistence and the size of shocks, and each refit does so again. So the draws
    lose their own median bias twice: as a shift for coefficients, and as a factor for each orthogonal shock.
    """
    moved = jax.tree.map(lambda own, drawn: drawn - 2 * (jnp.nanmedian(drawn, 0) - own)[None], params, draws)
    roots = jnp.linalg.cholesky(draws.cov)
    shrinkage = jnp.nanmedian(jnp.diagonal(roots, 0, 1, 2), 0) / jnp.diagonal(jnp.linalg.cholesky(params.cov))
    roots /= shrinkage[None, None] ** 2
    return dataclasses.replace(moved, cov=roots @ roots.mT)


@per_series
def response_bands(
    spec: Spec,
    solve: Callable,
    options: tuple[int, bool, bool],
    draws: int,
    level: float,
    key: Array,
    estimate: Estimate,
    y: System,
    exog: Regressors,
) -> tuple[Array, Array]:
    """Percentile bands from refitting series rebuilt with resampled residuals, gaps and all."""
    estimate, y, exog = gate_gradient(is_converged(estimate.status), (estimate, y, exog))
    form, time = spec.form(estimate.params), jnp.arange(len(y))
    residuals = filtering.through_sample(spec, form, y, exog).predictions.residuals
    usable = jnp.isfinite(residuals).all(1)
    count, first = count_true(usable), first_true(usable)
    pool = jnp.where(usable[:, None], residuals, 0)[jnp.argsort(~usable)]
    pool -= pool.sum(0) / count
    offsets = (form.loadings @ jnp.nan_to_num(forms.design(spec.terms, exog, 1 - filtering.first_row(y)))).T

    def step(recent: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        begun, push = inputs
        row = push + begun * (form.ar * recent[:, None]).sum((0, 2))
        return jnp.concatenate([row[None], recent])[:-1], row

    def one_draw(key: Array) -> Parameters:
        # Keyed by the time since the start, so that padding changes no draw.
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.maximum(time - first, 0))
        shocks = pool[jax.vmap(lambda key: jax.random.randint(key, (), 0, count))(keys)]
        pushes = jnp.where((time < first)[:, None], jnp.nan_to_num(y), offsets + shocks)
        rebuilt = scan(step, jnp.zeros_like(form.ar[:, 0]), (time >= first, pushes))[1]
        return solve(spec, jnp.where(jnp.isnan(y), jnp.nan, rebuilt), exog)

    size = y.size * (len(form.ar) + 1)
    refitted = _without_bias(estimate.params, map_in_batches(one_draw, jax.random.split(key, draws), size))
    responses = jax.vmap(lambda params: _responses(spec.form(params), *options))(refitted)
    # The draws are only as spread as the residuals happen to be, so Student's t sets the percentiles.
    inverse_df, _ = filtering.degrees_of_freedom(spec, lax.stop_gradient(estimate))
    tail = ndtr(student.quantile(jnp, NormalDist().inv_cdf((1 - level) / 2), inverse_df))
    lower, upper = jnp.nanquantile(responses, jnp.stack([tail, 1 - tail]), 0)
    return lower, upper
