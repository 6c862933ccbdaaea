"""The exact likelihood of a series with a few gaps, by a filter that allows none.

Each gap is filled and treated as an additive outlier of unknown size (Gomez, Maravall and Pena 1999).
Its dummy is filtered beside the data and projected out of the errors, and the log determinant gains
that of the dummies' Gram matrix. The loops run once for each gap, so this suits a CPU only.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import element, stretch, with_element
from jts._kernels.floats import epsilon
from jts._kernels.gaussian import Innovations, Recursion, sum_of_squares
from jts._kernels.masks import after_last_true, count_true
from jts._kernels.products import inner_products
from jts._kernels.shifts import pad

_ROWS_AT_ONCE = 2  # These share one computation of the gains; a single gap leaves none idle.


class Dummies(NamedTuple):
    """The first `rank` of the `rows` are independent, and span all that the gaps can add to a series.

    `log_det` is the part of their Gram determinant that comes from their own scale.
    """

    rows: Array
    rank: Array
    log_det: Array


def dummies(gaps: Array, difference: Array, window: Array, regular: Array, capacity: int) -> Dummies:
    """The effects of up to `capacity` gaps on the differences within the `window`.

    A gap among the starting levels has an effect on later differences alone. In a season that is never
    observed, one gap's effect is a combination of the others', and is left out. Both show at the points
    of the window that are not `regular`, where the effects are small whole numbers.
    """
    length, time = len(gaps), jnp.arange(len(gaps))
    pattern = pad(difference, length, length)

    def add_gap(_: Array, carry: tuple[Array, Array, Dummies]) -> tuple[Array, Array, Dummies]:
        later, basis, found = carry
        position = after_last_true(gaps & (time < later)) - 1  # Backward, the elimination is exact.
        row = jnp.where(window, stretch(pattern, length - position, length), 0)
        rest = _project_out(basis, found.rank, jnp.where(regular, 0, row))
        square = sum_of_squares(rest)
        is_new = square > epsilon(row)
        basis = with_element(basis, found.rank, rest * lax.rsqrt(square))
        log_det = found.log_det + jnp.log(jnp.where(is_new, square, 1))
        found = Dummies(with_element(found.rows, found.rank, row), found.rank + is_new, log_det)
        return position, basis, found

    blank = jnp.zeros((capacity, length), difference.dtype)
    first = jnp.int32(length), blank, Dummies(blank, jnp.int32(0), jnp.zeros((), blank.dtype))
    return lax.fori_loop(jnp.int32(0), count_true(gaps), add_gap, first)[2]


class Filter(NamedTuple):
    """`whiten` gives the innovations of an unbroken series, and `filled` has any values at its gaps."""

    whiten: Callable[[Array], Innovations]
    filled: Array
    dummies: Dummies

    def innovations(self) -> Innovations:
        """Errors with the sum of squares of the standardised innovations, and the log determinant."""
        rows, rank, own_log_det = self.dummies
        whiten = jax.vmap(self.whiten, out_axes=(0, None))

        # The series comes after the last dummy, so what is left of it is the last remainder.
        def row_at(index: Array) -> Array:
            return jnp.where(index < rank, element(rows, index), self.filled)

        def add_rows(group: Array, carry: tuple[Array, Array, Array, Array]) -> tuple[Array, ...]:
            first = group * _ROWS_AT_ONCE
            whitened, log_det = whiten(jnp.stack([row_at(first + i) for i in range(_ROWS_AT_ONCE)]))

            def add_row(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
                basis, _, gram_log_det = carry
                rest = _project_out(basis, index, element(whitened, index - first))
                square = jnp.where(index < rank, sum_of_squares(rest), 1)
                basis = with_element(basis, index, rest * lax.rsqrt(square))
                return basis, rest, gram_log_det + jnp.log(square)

            stop = jnp.minimum(first + _ROWS_AT_ONCE, rank + 1)
            return *lax.fori_loop(first, stop, add_row, carry[:3]), log_det

        first = jnp.zeros_like(rows), self.filled, -own_log_det, own_log_det
        n_groups = rank // _ROWS_AT_ONCE + 1
        _, errors, gram_log_det, log_det = lax.fori_loop(jnp.int32(0), n_groups, add_rows, first)
        return errors, log_det + gram_log_det

    def recursion(self) -> Recursion:
        raise NotImplementedError("Series that run side by side take the Kalman filter through their gaps.")


def _project_out(basis: Array, count: Array, row: Array) -> Array:
    """What is left of `row` beside the first `count` orthonormal rows of `basis`."""

    def subtract(index: Array, rest: Array) -> Array:
        unit = element(basis, index)
        return rest - inner_products(unit[None], rest[None])[0, 0] * unit

    return lax.fori_loop(jnp.int32(0), count, subtract, row)
