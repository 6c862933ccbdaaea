"""What the error in the estimates adds to that of a forecast.

Wrong coefficients act as a further shock to each coming row: the error in the coefficients times the row's
expected regressors. With those whitened to u, two such shocks have the covariance (u[s] . u[t]) cov
(Luetkepohl 2005, section 3.5, given the last rows in place of averaged over them).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._kernels import shifts
from jts._kernels.floats import safe_sqrt
from jts._kernels.products import combine
from jts.models.var import form as forms
from jts.models.var.form import Form


class VectorUncertainty(NamedTuple):
    """How well a fit knows its parameters. All is zero for parameters that were given.

    Attributes:
        nobs: The rows behind the estimates.
        n_coefficients: The estimated coefficients of an equation, on average.
        whitening: Its rows turn z and the lagged rows into regressors that are orthonormal in the sample.
            The first ones are for the constant and the trend.
    """

    nobs: Array
    n_coefficients: Array
    whitening: Array


def certain(form: Form) -> VectorUncertainty:
    """The uncertainty of parameters that were given, which is none."""
    size, dtype = form.loadings.shape[1] + len(form.ar) * len(form.cov), form.cov.dtype
    return VectorUncertainty(jnp.int32(0), jnp.zeros((), dtype), jnp.zeros((size, size), dtype))


def whitened_regressors(known: VectorUncertainty, z: Array, recent: Array, means: Array) -> Array:
    """u for each step, (regressors, steps). The first forecast stands in for what `recent` is missing."""
    history = jnp.concatenate([jnp.where(jnp.isnan(recent), means[:1], recent), means])
    return combine(
        known.whitening, jnp.concatenate([z, shifts.lagged_rows(history, len(recent))[:, len(recent) :]])
    )


def shock_variances(known: VectorUncertainty, form: Form, steps: int) -> Array:
    """Each step's shock in units of `cov`. The last fitted shocks are regressors too, of average size."""
    lags_in_sample = jnp.maximum(len(form.ma) - jnp.arange(steps), 0).astype(form.cov.dtype)
    return 1 + jnp.where(known.nobs > 0, len(form.cov) * lags_in_sample / jnp.maximum(known.nobs, 1), 0)


def forecast_covariances(form: Form, cov: Array, variances: Array, groups: list[Array]) -> Array:
    """The covariances of the forecast errors, from a state with covariance `cov`.

    `variances` are those of `shock_variances`, and `groups` are rows of u. Each group's shocks are taken as a
    Markov chain, which is exact for a group of one row, and else for neighbouring steps. Following every
    pair of steps would cost k times as much.
    """
    (ar, ma), k = forms.blocks(form), len(form.cov)
    impact = combine(form.cov, (ar + ma).T)
    added = combine(ar + ma, impact)
    squares = [(u**2).sum(0) for u in groups]
    slopes = [(u * shifts.shift_left(u)).sum(0) / jnp.where(x > 0, x, 1) for u, x in zip(groups, squares)]

    def move(x: Array) -> Array:
        return forms.next_state(ar, x, x[:, :k])

    def follow(cross: Array, inputs: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        """`cross` is the covariance of a group's shock with the state, (k, state)."""
        (square, slope), moved = inputs, move(cross)
        return slope * (moved + square * impact), (cross[:, :k], moved)

    def step(cov: Array, inputs: tuple[Array, Array | None]) -> tuple[Array, Array]:
        variance, moved = inputs
        following = move(move(cov).T) + variance * added
        if moved is not None:
            following += combine(ar + ma, moved) + combine(moved.T, (ar + ma).T)
        return following, cov[:k, :k] + variance * form.cov

    if not groups:
        return lax.scan(step, cov, (variances, None))[1]
    crosses = [lax.scan(follow, jnp.zeros_like(impact), inputs)[1] for inputs in zip(squares, slopes)]
    now, moved = jax.tree.map(lambda *parts: sum(parts), *crosses)
    return lax.scan(step, cov, (sum(squares, variances), moved))[1] + now + now.mT


def variance_error(form: Form, inverse_df: Array, steps: int) -> Array:
    """What the error in freely estimated lags adds to 1 / df of each forecast variance, (steps, k).

    Overlapping errors with the autocorrelation r tell as much about their variance as (1 - r^2) / (1 + r^2)
    times as many independent ones. For a first-order autoregression that is the delta method's figure.
    """
    weights = forms.ma_weights(form, steps - 1)
    scaled = combine(weights, form.cov)
    terms = jnp.stack([weights * scaled, weights * jnp.concatenate([0 * scaled[:1], scaled[:-1]])], 1).sum(3)
    sums = loops.scan(lambda total, term: (total + term,) * 2, jnp.zeros_like(terms[0]), terms)[1]
    squares = (sums[:, 1] / sums[:, 0]) ** 2
    return inverse_df * 2 * squares / (1 - squares)


def draw_errors(key: Array, shape: tuple[int, ...], form: Form, variances: Array, u: Array) -> Array:
    """What wrong coefficients add to each path, (*shape, steps, k)."""
    (ar, ma), k = forms.blocks(form), len(form.cov)
    directions = jnp.concatenate(
        [u, safe_sqrt(variances - 1)[None] * jnp.eye(len(form.ma), len(variances), dtype=u.dtype)]
    )
    draws = jax.random.normal(key, (len(directions), *shape, k), u.dtype)
    shocks = combine(jnp.tensordot(directions.T, draws, 1), jnp.linalg.cholesky(form.cov).T)

    def step(state: Array, shock: Array) -> tuple[Array, Array]:
        error = state[..., :k] + shock
        return forms.next_state(ar, state, error) + combine(shock, ma.T), error

    return jnp.moveaxis(lax.scan(step, jnp.zeros((*shape, len(ar)), u.dtype), shocks)[1], 0, -2)
