"""Correlated normal draws, and the matrices behind them."""

import math
from collections.abc import Sequence

import numpy as np
from jax import Array

from jts._covariance import correlations, factors, parametrization, sampling
from jts._execution.execute import Operand, is_concrete, run
from jts._execution.keys import run_random
from jts._extras import require
from jts._frames import checks, matching
from jts._frames.values import as_real, is_pandas
from jts._types import UserData, Values

__all__ = [
    "cholesky",
    "constrain_correlation",
    "correlated_normal",
    "nearest_correlation",
    "unconstrain_correlation",
]

_BLOCK = 1 << 14  # A large sample is drawn in pieces of this many numbers, which fit the cache.
_FEWEST_BLOCKS = 16  # A smaller sample is drawn whole, since it has too few pieces to share among the cores.
_FEWEST_PAIRS = 32  # A piece has at least this many pairs of draws, so that it vectorises for any k.


def cholesky(cov: UserData, *, upper: bool = False) -> Values:
    """The lower triangular L with L L' = `cov`, or its transpose if `upper`.

    `cov`, (..., k, k), may be singular: a variable that the earlier ones determine gets a zero column.
    An indefinite or asymmetric matrix raises `ValueError`, or gives NaN if it is traced.

    Example:
        >>> jts.random.cholesky([[1, 2], [2, 4]])
        array([[1., 0.],
               [2., 0.]])
    """
    factor = _factor(cov).tree
    return _like(cov, factor.mT if upper else factor)


def correlated_normal(
    key: Array,
    cov: UserData,
    shape: int | Sequence[int] = (),
    *,
    mean: UserData = 0.0,
    std: UserData = 1.0,
    match_moments: bool = False,
) -> Values:
    """Draws mean + std * (L z), where L is `cholesky(cov)` and z is standard normal.

    The draws are differentiable by `cov`, `mean` and `std`.

    Args:
        key: A JAX random key.
        cov: A covariance or correlation matrix, (k, k), or a batch of them.
        shape: The shape of the sample.
        mean: One number or k.
        std: Scales, one number or k, that multiply those in `cov`.
        match_moments: Make the sample's mean and covariance (with divisor n - 1) exact.

    Returns:
        An array of shape (*batch, *shape, k).
    """
    factor, shape = _factor(cov), checks.shape(shape)
    size = factor.tree.shape[-1]
    if match_moments and math.prod(shape) <= size:
        raise ValueError(
            f"`match_moments` needs more draws than variables: `shape` {shape} is too small for {size}."
        )

    def per_variable(values: UserData, name: str) -> Operand:
        array = as_real(matching.with_rows(values, cov.columns if is_pandas(cov) else None, name), name)
        if array.shape[-1:] not in ((), (1,), (size,)):
            raise ValueError(
                f"`{name}` must be one number or {size}, one for each variable; got shape {array.shape}."
            )
        return Operand(array if array.ndim else array[None], array.shape[:-1])

    operands = factor, per_variable(mean, "mean"), per_variable(std, "std")
    if match_moments or math.prod(shape) * size < _FEWEST_BLOCKS * _BLOCK:
        draws = run_random(sampling.correlated_normal, (shape, bool(match_moments)), key, *operands)
    else:
        draws = _draw_in_blocks(key, shape, size, operands)
    if not (is_pandas(cov) and is_concrete(draws)) or draws.ndim > 2:
        return draws
    pandas = require("pandas", "pandas")
    if draws.ndim == 1:
        return pandas.Series(draws, cov.columns)
    return pandas.DataFrame(draws, columns=cov.columns)


def nearest_correlation(matrix: UserData) -> Values:
    """The correlation matrix nearest to `matrix` in the Frobenius norm (Higham 2002)."""
    operand = _read_matrix(matrix, "matrix")
    if is_concrete(operand.tree) and not np.isfinite(operand.tree).all():
        raise ValueError("`matrix` has an entry that is NaN or infinite.")
    return _like(matrix, run(correlations.nearest_correlation, (), operand))


def constrain_correlation(raw: UserData) -> Values:
    """A positive definite (k, k) correlation matrix from any k (k - 1) / 2 real numbers.

    They fill a unit lower triangular matrix, whose rows are then scaled to length one. Zeros give the
    identity, and every positive definite correlation matrix has exactly one `raw`.
    """
    raw = as_real(raw, "raw")
    size = math.isqrt(2 * raw.shape[-1]) + 1 if raw.ndim else 0
    if not raw.ndim or math.comb(size, 2) != raw.shape[-1]:
        raise ValueError(
            f"`raw` must end in an axis of k (k - 1) / 2 numbers, such as 1, 3 or 6; got shape {raw.shape}."
        )
    return run(parametrization.constrain_correlation, (size,), Operand(raw, raw.shape[:-1]))


def unconstrain_correlation(correlation: UserData) -> Values:
    """The vector that `constrain_correlation` maps to a positive definite `correlation`."""
    return run(parametrization.unconstrain_correlation, (), _read_matrix(correlation, "correlation"))


def _draw_in_blocks(key: Array, shape: tuple[int, ...], size: int, operands: tuple[Operand, ...]) -> Array:
    count, rows = math.prod(shape), 2 * max(_BLOCK // (2 * size), _FEWEST_PAIRS)
    blocks = run_random(sampling.correlated_block, (rows,), key, *operands, copies=-(-count // rows))
    batch = blocks.shape[:-3]
    return blocks.reshape(*batch, -1, size)[..., :count, :].reshape(*batch, *shape, size)


def _read_matrix(matrix: UserData, name: str) -> Operand:
    if is_pandas(matrix) and matrix.ndim == 2 and set(matrix.index) == set(matrix.columns):
        matrix = matrix.loc[matrix.columns]
    array = as_real(matrix, name)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2] or not array.shape[-1]:
        raise ValueError(f"`{name}` must be a square matrix, (..., k, k); got shape {array.shape}.")
    return Operand(array, array.shape[:-2])


def _factor(cov: UserData) -> Operand:
    operand = _read_matrix(cov, "cov")
    factor, faults = run(factors.cholesky, (), operand)
    if is_concrete(faults) and faults.any():
        at = tuple(np.argwhere(np.asarray(faults))[0].tolist())
        raise ValueError(
            f"`cov{list(at) or ''}` {factors.FAULTS[int(faults[at])]}. If it estimates correlations, "
            "jts.random.nearest_correlation gives the nearest valid matrix."
        )
    return Operand(factor, operand.batch)


def _like(matrix: UserData, values: Array) -> UserData:
    return type(matrix)(values, matrix.columns, matrix.columns) if is_pandas(matrix) else values
