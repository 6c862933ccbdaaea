"""Sums over sliding windows and over lags. Each output touches only the points in its window."""

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels.linalg import inner_products
from jts._kernels.shifts import pad

_TAPS_AT_ONCE = 8
_MOST_DIRECT_LAGS = 128  # Beyond this an FFT is faster.


def window_sums(x: Array, window: int) -> Array:
    """The sum of each point and the `window - 1` before it.

    Sums of 1, 2, 4, ... points are built by doubling and put together by the bits of `window`, so
    nothing is ever subtracted, and every pass is a plain vector addition.
    """
    length, window = len(x), min(window, len(x))
    sums, parts = pad(x, window - 1, 0), []
    for bit in range(window.bit_length()):
        size = 1 << bit
        sums = lax.optimization_barrier(sums)  # Fused, each pass would redo the last.
        if window & size:
            parts.append(sums[window % size :][:length])
        sums = sums[size:] + sums[:-size]
    return sum(parts[1:], parts[0])


def weighted_sums(x: Array, weights: Array) -> Array:
    """The same with a weight for each place in the window, oldest first."""
    groups, rest = divmod(len(weights), _TAPS_AT_ONCE)
    length, padded = len(x), pad(x, len(weights) - 1, 0)

    def add(total: Array, offset: Array | int, count: int) -> Array:
        stretch = lax.dynamic_slice_in_dim(padded, offset, length + count - 1, allow_negative_indices=False)
        some = lax.dynamic_slice_in_dim(weights, offset, count, allow_negative_indices=False)
        return sum((some[i] * stretch[i : i + length] for i in range(count)), total)

    total = add(jnp.zeros_like(x), 0, rest)
    if not groups:
        return total
    offsets = rest + _TAPS_AT_ONCE * jnp.arange(groups)
    return lax.scan(lambda total, offset: (add(total, offset, _TAPS_AT_ONCE), None), total, offsets)[0]


def lagged_products(rows: Array, lags: int) -> Array:
    """[h, i, j] is the sum over t of rows[i, t + h] rows[j, t]: (k, T) -> (lags + 1, k, k)."""
    if lags > _MOST_DIRECT_LAGS and len(rows) == 1:
        return _lagged_products_by_fft(rows, lags)
    padded = pad(rows, 0, lags)

    def at_lag(lag: Array) -> Array:
        return inner_products(lax.dynamic_slice_in_dim(padded, lag, rows.shape[1], 1), rows)

    return lax.map(at_lag, jnp.arange(lags + 1))


def _lagged_products_by_fft(rows: Array, lags: int) -> Array:
    size = 1 << (rows.shape[1] + lags).bit_length()
    spectrum = jnp.fft.rfft(rows[0], size)
    return jnp.fft.irfft(spectrum * spectrum.conj(), size)[: lags + 1, None, None]
