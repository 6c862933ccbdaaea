"""Solutions and factors of small systems by elimination, as plain loops that survive singular input."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._backend.indexing import element
from jts._kernels.floats import epsilon
from jts._kernels.products import inner_products

_LARGEST_UNROLLED = 4  # Unrolled pivoting grows quickly with the size, so larger systems go to a library.


def diagonal(matrix: Array) -> Array:
    """`jnp.diagonal` as a plain gather, which compiles whole."""
    return jax.vmap(element)(matrix, jnp.arange(len(matrix)))


def inverse_where(free: Array, matrix: Array) -> tuple[Array, Array]:
    """`solve_definite` for the inverse of the rows and columns that are `free`; zero elsewhere."""
    kept = jnp.where(free[:, None] & free, matrix, 0)
    return solve_definite(kept, jnp.eye(len(matrix), dtype=matrix.dtype))


def solve_definite(matrix: Array, right: Array) -> tuple[Array, Array]:
    """Solves a symmetric system by Gauss-Jordan elimination: (n, n), (n, m) -> (n, m).

    Unknowns whose pivot is not clearly positive are set to zero. The second result marks the others.
    """
    size = len(matrix)
    if not size:
        return right, jnp.zeros(0, bool)
    index = jnp.arange(size)
    initial = diagonal(matrix)

    def eliminate(system: Array, i: Array) -> tuple[Array, Array]:
        row = element(system, i)
        pivot = element(row, i)
        usable = pivot > size * epsilon(matrix) * jnp.abs(element(initial, i))
        row = jnp.where(usable, row / jnp.where(usable, pivot, 1), 0)
        reduced = system - element(system, i, 1)[:, None] * row
        return jnp.where((index == i)[:, None], row, reduced), usable

    system, usable = loops.scan(eliminate, jnp.concatenate([matrix, right], 1), index)
    return system[:, size:], usable


def decorrelate(gram: Array, rows: Array) -> Array:
    """`rows`, (n, m), divided by the lower Cholesky factor of `gram`; zero where that has no pivot."""
    size = len(gram)
    if not size:
        return rows
    initial = diagonal(gram)

    def eliminate(system: Array, i: Array) -> tuple[Array, Array]:
        row = element(system, i)
        usable = element(row, i) > size * epsilon(gram) * element(initial, i)
        row = jnp.where(usable, row * lax.rsqrt(jnp.where(usable, element(row, i), 1)), 0)
        return system - row[:size, None] * row, row[size:]

    return loops.scan(eliminate, jnp.concatenate([gram, rows], 1), jnp.arange(size))[1]


def solve(matrix: Array, right: Array) -> Array:
    """`jnp.linalg.solve`, as plain arithmetic with pivoting if the matrix is small: (n, n), (n, m)."""
    size = len(matrix)
    if size > _LARGEST_UNROLLED:
        return jnp.linalg.solve(matrix, right)
    system = jnp.concatenate([matrix, right], 1)
    rows = [system[i] for i in range(size)]
    for i in range(size):
        for j in range(i + 1, size):
            larger = jnp.abs(rows[j][i]) > jnp.abs(rows[i][i])
            rows[i], rows[j] = jnp.where(larger, rows[j], rows[i]), jnp.where(larger, rows[i], rows[j])
        pivot = rows[i] / rows[i][i]
        rows = [pivot if j == i else row - row[i] * pivot for j, row in enumerate(rows)]
    return jnp.stack(rows)[:, size:]


def semidefinite_cholesky(matrix: Array, floor: Array) -> Array:
    """The lower factor, with a zero column for each variable whose pivot is at most its `floor`."""
    index = jnp.arange(len(matrix))

    def eliminate(rest: Array, i: Array) -> tuple[Array, Array]:
        column = element(rest, i)
        dependent = element(column, i) <= element(floor, i)
        scale = lax.rsqrt(jnp.where(dependent, 1, element(column, i)))
        column = jnp.where(dependent | (index < i), 0, column * scale)
        return rest - column[:, None] * column, column

    return loops.scan(eliminate, matrix, index)[1].T


class Orthogonalized(NamedTuple):
    """The rows of `transform @ rows` are orthogonal, and `root @ root.T` is `rows @ rows.T`.

    Both are lower triangular; the diagonal of `root` holds the norms of those orthogonal rows.
    """

    transform: Array
    root: Array


def orthogonalize(rows: Array, floor: Array) -> Orthogonalized:
    """Modified Gram-Schmidt on (m, T) rows. A remainder no longer than its `floor` counts as zero."""
    index = jnp.arange(len(rows))

    def project_out(carry: tuple[Array, Array], i: Array) -> tuple[tuple[Array, Array], Array]:
        rows, transform = carry
        row = element(rows, i)
        products = inner_products(rows, row[None])[:, 0]
        usable = element(products, i) > element(floor, i) ** 2
        square = jnp.where(usable, element(products, i), 1)
        share = jnp.where(usable & (index > i), products / square, 0)[:, None]
        carry = rows - share * row, transform - share * element(transform, i)
        return carry, jnp.where(usable & (index >= i), products / jnp.sqrt(square), 0)

    (_, transform), columns = loops.scan(project_out, (rows, jnp.eye(len(rows), dtype=rows.dtype)), index)
    return Orthogonalized(transform, columns.T)
