"""Reads and writes at a traced index, without the wrap-around of negative ones that JAX adds."""

from jax import Array, lax

from jts._backend import platforms

_MOST_SELECTED = 4  # A selection reads every row, so among many rows a gather is cheaper.


def element(x: Array, index: Array | int, axis: int = 0) -> Array:
    """`x[index]` for an index that is known not to be negative."""
    return lax.dynamic_index_in_dim(x, index, axis, False, allow_negative_indices=False)


def pick(rows: Array, index: Array) -> Array:
    """`element` for an index that differs by series. Side by side, choosing among a few needs no gather."""
    if platforms.current().side_by_side and len(rows) <= _MOST_SELECTED:
        return lax.select_n(index, *(rows[i] for i in range(len(rows))))
    return element(rows, index)


def stretch(x: Array, start: Array | int, count: int) -> Array:
    """`x[..., start : start + count]` for a start that is known not to be negative."""
    return lax.dynamic_slice_in_dim(x, start, count, x.ndim - 1, allow_negative_indices=False)


def with_element(x: Array, index: Array | int, value: Array) -> Array:
    """`x.at[index].set(value)` for an index that is known not to be negative."""
    return lax.dynamic_update_index_in_dim(x, value, index, 0, allow_negative_indices=False)
