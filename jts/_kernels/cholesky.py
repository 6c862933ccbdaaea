"""The Cholesky factor of a definite matrix, by the method that is fastest on many of its size."""

import itertools
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import element, with_element
from jts._backend.per_series import in_lockstep, per_series

# Code with a line for each entry grows with the cube of the size, and so does compiling it.
_LARGEST_UNROLLED = 10
_LARGEST_LOOPED = 24  # A larger matrix has enough work to repay the call of a library.


def definite_cholesky(matrix: Array) -> Array:
    """The lower factor of the symmetric part, with NaN or zero on its diagonal unless that is definite."""
    if len(matrix) > _LARGEST_LOOPED:
        return jnp.linalg.cholesky(matrix)
    method = _by_columns if len(matrix) > _LARGEST_UNROLLED else _by_entries
    return method((matrix + matrix.T) / 2)


def per_matrix(size: int, function: Callable) -> Callable:
    """`per_series` for work that is mostly `definite_cholesky`."""
    return per_series(function) if _LARGEST_UNROLLED < size <= _LARGEST_LOOPED else in_lockstep(function)


def _by_entries(matrix: Array) -> Array:
    """As separate numbers, the entries of many matrices lie side by side in vectors."""
    size = len(matrix)
    factor = [[jnp.zeros((), matrix.dtype)] * size for _ in range(size)]
    for j, i in itertools.combinations_with_replacement(range(size), 2):
        rest = matrix[i, j] - sum(factor[i][m] * factor[j][m] for m in range(j))
        factor[i][j] = jnp.sqrt(rest) if i == j else rest / factor[j][j]
    return jnp.stack([entry for row in factor for entry in row]).reshape(size, size)


def _by_columns(matrix: Array) -> Array:
    def add_column(j: Array, columns: Array) -> Array:
        rest = element(matrix, j) - (element(columns, j, 1)[:, None] * columns).sum(0)
        column = rest * lax.rsqrt(element(rest, j))
        return with_element(columns, j, jnp.where(jnp.arange(len(matrix)) >= j, column, 0))

    return lax.fori_loop(0, len(matrix), add_column, jnp.zeros_like(matrix)).T
