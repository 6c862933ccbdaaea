"""Tests that the residuals of a multivariate model are white and normal."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import stretch
from jts._backend.per_series import per_series
from jts._covariance.factors import whiten
from jts._kernels import shifts, windows
from jts._kernels.derivatives import gate_gradient
from jts._kernels.elimination import solve_definite
from jts._kernels.masks import count_true
from jts._optimize.status import is_converged
from jts._stats import gaps
from jts._stats.distributions import TestResult, chi_square_test, gamma_tail
from jts._stats.moments import center, standardize
from jts._stats.normality import non_normality, small_sample_pvalue
from jts._types import Regressors, System
from jts.core.estimate import Estimate
from jts.models.var import error_correction, filtering, varma_spec
from jts.models.var.form import design

_BLOCK = 4096  # The lags of this many rows are built at once, which bounds the memory.


class _Whitened(NamedTuple):
    """The complete residuals as (k, T) rows, centred and whitened by their own moments; zero elsewhere."""

    rows: Array
    complete: Array
    nobs: Array


def _whitened(residuals: Array) -> _Whitened:
    complete = jnp.isfinite(residuals).all(1)
    rows, count = jnp.where(complete[None], residuals.T, 0), count_true(complete).astype(residuals.dtype)
    rows = jnp.where(complete[None], rows - rows.sum(1, keepdims=True) / count, 0)
    rows = gate_gradient(count > len(rows), rows)
    return _Whitened(whiten(rows, rows @ rows.T / count), complete, count)


@per_series
def normality(small_sample: bool, residuals: Array) -> TestResult:
    """The multivariate Jarque-Bera test (Luetkepohl 2005, section 4.5)."""
    rows, _, count = _whitened(residuals)
    statistic, df = non_normality(rows, count).sum(), 2 * len(rows)
    if not small_sample:
        return chi_square_test(statistic, df)
    return TestResult(statistic, small_sample_pvalue(len(rows), statistic, count), jnp.int32(df))


@per_series
def whiteness(lags: int, fitted: int, residuals: Array) -> TestResult:
    """The multivariate portmanteau test, with its limit distribution."""
    rows, _, count = _whitened(residuals)
    statistic = (windows.lagged_products(rows, lags)[1:] ** 2).sum() / count
    return chi_square_test(jnp.where(count > lags, statistic, jnp.nan), len(rows) ** 2 * lags - fitted)


@per_series
def adjusted_whiteness(
    spec: varma_spec.Spec | error_correction.Spec,
    lags: int,
    estimate: Estimate,
    updated: Array,
    y: System,
    exog: Regressors,
    residuals: Array,
) -> TestResult:
    """`whiteness` with a small-sample distribution. If `updated`, the residuals are of later rows."""
    params, y, exog = gate_gradient(is_converged(estimate.status), (estimate.params, y, exog))
    white, z = _whitened(residuals), design(spec.terms, exog, 1 - filtering.first_row(y))
    if isinstance(spec, error_correction.Spec):
        regressors = _error_correction_regressors(spec, params, y, z)
    else:
        filled = jax.vmap(center)(y.T).deviations.T
        lagged = shifts.lagged_rows(filled, spec.p), shifts.lagged_rows(white.rows.T, spec.q)
        regressors = jnp.concatenate([z[min(spec.terms.powers, 1) :], *map(jnp.nan_to_num, lagged)])
    # An exact likelihood also learns from incomplete rows, so it bends the complete ones less.
    weight = 1 if spec.conditional else white.nobs / jnp.maximum(jnp.isfinite(y).sum() / y.shape[1], 1)
    fitted = jnp.where(updated, 0, jnp.int32(spec.n_dynamic(y.shape[1])))
    return _portmanteau(lags, fitted, white, jnp.where(updated, 0, regressors), jnp.where(updated, 1, weight))


@per_series
def whiteness_after_update(lags: int, residuals: Array) -> TestResult:
    """`adjusted_whiteness` for the errors of later rows, to which nothing was fitted."""
    return _portmanteau(lags, 0, _whitened(residuals), residuals.T[:0], 1)


def _error_correction_regressors(
    spec: error_correction.Spec, params: error_correction.VECMParams, y: System, z: Array
) -> Array:
    """The regressors of an error-correction model as rows, without the constant."""
    free, restricted, others = jnp.split(z, [spec.free_powers, spec.terms.powers])
    levels = shifts.lagged(y.T, 1)
    relations = params.beta.T @ jnp.nan_to_num(jnp.concatenate([levels, restricted]))
    return jnp.concatenate([free[1:], others, relations, shifts.lagged_rows(y - levels.T, spec.diff_lags)])


def _moments_with_lags(lags: int, white: _Whitened, regressors: Array) -> Array:
    """The sums of products of the regressors and the residuals at lags 0 to `lags`, over complete rows."""
    length = len(white.complete)
    width = min(length, _BLOCK)
    rest = -length % width
    history, regressors = shifts.pad(white.rows, lags, rest), shifts.pad(regressors, 0, rest)
    complete = shifts.pad(white.complete, 0, rest)

    @jax.checkpoint
    def add_block(total: Array, start: Array) -> tuple[Array, None]:
        recent = stretch(history, start, width + lags)
        lagged = (recent[:, lags - lag :][:, :width] for lag in range(lags + 1))
        rows = jnp.concatenate([stretch(regressors, start, width), *lagged])
        rows = jnp.where(stretch(complete, start, width)[None], rows, 0)
        return total + rows @ rows.T, None

    size = len(regressors) + (lags + 1) * len(history)
    return lax.scan(add_block, jnp.zeros((size, size), history.dtype), jnp.arange(0, length, width))[0]


def _portmanteau(
    lags: int, fitted: Array | int, white: _Whitened, regressors: Array, weight: Array | int
) -> TestResult:
    """Hosking's (1980) statistic, with each lag weighed by its observed pairs, and a gamma distribution.

    The statistic is a quadratic form in the residuals, with a matrix made of their lags. Its mean and
    variance are those for residuals that point anywhere in the space that the regressors leave.
    """
    k, count = len(white.rows), white.nobs
    scores = jax.vmap(standardize)(jnp.where(white.complete[None], regressors, jnp.nan))[0].deviations
    regressors = jnp.concatenate([white.complete[None], scores])
    moments, first = _moments_with_lags(lags, white, regressors) / count, len(regressors)
    pairs = gaps.pairs_at_lags(True, white.complete.astype(count.dtype), lags)[1:]
    weights = jnp.repeat(count / jnp.sqrt(jnp.maximum(pairs, 1)), k)
    with_regressors, with_residuals, among_lags = jnp.split(
        moments[:, first + k :] * weights[None], [first, first + k]
    )
    coefficients, independent = solve_definite(moments[:first, :first], with_regressors)
    matrix = weights[:, None] * among_lags - weight * with_regressors.T @ coefficients
    free, trace = count - weight * independent.sum(dtype=count.dtype), jnp.trace(matrix)
    # The residuals' lags are not independent of them, which lowers the mean of a short sample.
    mean = k * trace / (free + 2 / k)
    variance = 2 * k * (free - k) / (free * (free - 1) * (free + 2)) * ((matrix**2).sum() - trace**2 / free)
    df = k * k * (pairs > 0).sum(dtype=jnp.int32) - fitted
    statistic = jnp.where((df > 0) & (free > k), (with_residuals**2).sum(), jnp.nan)
    return TestResult(statistic, gamma_tail(statistic, mean, variance), df)
