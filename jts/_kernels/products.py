"""Products of a few long rows, as plain loops that compile whole."""

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import platforms
from jts._backend.indexing import stretch

_LANES = 16  # This many partial sums run side by side, in a CPU's vector registers.
_LONGEST_SUM = 32  # XLA cuts a longer sum into slow windows.
_MOST_PAIRS_IN_A_LOOP = 127  # More would not compile whole, so they go to the library's matrix product.
_MOST_UNROLLED_ROWS = 12  # Each row adds a term to the program, so more go to the library's matrix product.


def combine(weights: Array, rows: Array) -> Array:
    """`weights @ rows` for a few long rows: (..., m), (m, T) -> (..., T)."""
    if len(rows) > _MOST_UNROLLED_ROWS:
        return weights @ rows
    total = jnp.zeros(weights.shape[:-1] + rows.shape[1:], rows.dtype)
    return sum((weights[..., i, None] * row for i, row in enumerate(rows)), total)


def inner_products(left: Array, right: Array, offset: Array | int = 0) -> Array:
    """`left[:, offset : offset + T] @ right.T` for a few long rows: (a, T or more), (b, T) -> (a, b)."""
    length, block = right.shape[1], 4 * _LANES
    if len(left) * len(right) > _MOST_PAIRS_IN_A_LOOP:
        return stretch(left, offset, length) @ right.T
    if platforms.current().side_by_side:
        return (stretch(left, offset, length)[:, None] * right).sum(2)

    def products(start: Array | int, count: int) -> Array:
        return stretch(left, start + offset, count)[:, None] * stretch(right, start, count)[None]

    # Four terms a lane make the loop too long to unroll, which would keep it from vectorising.
    def add_block(index: Array, total: Array) -> Array:
        return total + sum(products(index * block + start, _LANES) for start in range(0, block, _LANES))

    total = jnp.zeros((len(left), len(right), _LANES), left.dtype)
    total = (lax.fori_loop(0, length // block, add_block, total) if length >= block else total).sum(2)
    rest = range(length - length % block, length, _LONGEST_SUM)
    return sum((products(start, min(_LONGEST_SUM, length - start)).sum(2) for start in rest), total)


def row_sums(rows: Array) -> Array:
    """`rows.sum(1)` for a few long rows."""
    return inner_products(rows, jnp.ones_like(rows[:1]))[:, 0]


def from_triangle(entries: Array, size: int) -> Array:
    """The symmetric matrix whose upper triangle, row by row, leads the `entries`."""
    first, last = (pick(jnp.arange(size)[:, None], jnp.arange(size)) for pick in (jnp.minimum, jnp.maximum))
    return entries[first * size - first * (first + 1) // 2 + last]
