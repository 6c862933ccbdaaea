"""The result of a test, and tail probabilities."""

import math

import jax.numpy as jnp
from jax import Array
from jax.scipy import special

from jts._backend.per_series import in_lockstep
from jts._record import Record, axes
from jts._types import Field


class TestResult(Record):
    """A test statistic, its p-value and its degrees of freedom. NaN if the data allows no test."""

    __test__ = False  # Keeps pytest from collecting it.

    statistic: Field = axes()
    pvalue: Field = axes()
    df: Field = axes()


@in_lockstep
def gamma_tail(x: Array, mean: Array, variance: Array) -> Array:
    """The probability above `x` of the gamma distribution with these moments."""
    valid = (x > 0) & (mean > 0)
    rate = jnp.where(valid, mean / variance, 1)
    tail = special.gammaincc(jnp.where(valid, mean * rate, 1), jnp.where(valid, x, 1) * rate)
    return jnp.where(valid, tail, jnp.where((x <= 0) & (mean > 0), 1, jnp.nan))


def chi_square_test(statistic: Array, df: Array | int) -> TestResult:
    freedom = jnp.asarray(df, statistic.dtype)
    return TestResult(statistic, gamma_tail(statistic, freedom, 2 * freedom), jnp.asarray(df, jnp.int32))


def f_test(statistic: Array, df: int, residual_df: Array) -> TestResult:
    rest = residual_df.astype(statistic.dtype)
    pvalue = special.betainc(rest / 2, jnp.asarray(df / 2, rest.dtype), rest / (rest + df * statistic))
    return TestResult(statistic, pvalue, jnp.int32(df))


def squared_singular_values(matrix: Array) -> Array:
    """NaN unless the matrix is finite, where LAPACK would print a complaint."""
    finite = jnp.isfinite(matrix).all()
    return jnp.where(finite, jnp.linalg.svd(jnp.where(finite, matrix, 0), compute_uv=False) ** 2, jnp.nan)


def wilks_test(signal: Array, residual_df: Array) -> TestResult:
    """Rao's (1951) F approximation to Wilks' lambda, 1 / det(I + signal signal').

    `signal`, (p, q), holds what q regressors explain of p targets, over the root of the residual sums of
    squares. The test is exact if p or q is at most 2.
    """
    (p, q), log_ratio = signal.shape, jnp.log1p(squared_singular_values(signal)).sum()
    power = math.sqrt((p**2 * q**2 - 4) / (p**2 + q**2 - 5)) if p * q > 2 else 1
    rest = (residual_df.astype(signal.dtype) - (p - q + 1) / 2) * power - p * q / 2 + 1
    statistic = jnp.expm1(log_ratio / power) * rest / (p * q)
    return f_test(jnp.where(rest > 0, statistic, jnp.nan), p * q, rest)
