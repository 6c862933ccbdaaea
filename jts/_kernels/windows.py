"""Sums over sliding windows and over lags. Each output touches only the points in its window."""

import jax.numpy as jnp
from jax import Array, lax

from jts._kernels.linalg import inner_products
from jts._kernels.polynomials import pad

_TAPS_AT_ONCE = 32
_MOST_DIRECT_LAGS = 128  # Beyond this an FFT is faster.


def window_sums(x: Array, window: int) -> Array:
    """The sum of each point and the `window - 1` before it, in O(1) an output.

    Cut into blocks of one window, every window is the end of a block plus the start of the next
    (van Herk 1992), so nothing is ever subtracted.
    """
    length = len(x)
    window = min(window, length)
    blocks = pad(x, 0, -length % window).reshape(-1, window)
    heads, tails = lax.platform_dependent(blocks, cpu=_running_sums, default=_cumulative_sums)
    return heads.ravel()[:length] + pad(tails.ravel(), window, -window)[:length]


def _running_sums(blocks: Array) -> tuple[Array, Array]:
    """Within each block, the sums up to each point and the sums after it."""
    columns, zero = blocks.T, jnp.zeros_like(blocks[:, 0])
    heads = lax.scan(lambda total, x: (total + x, total + x), zero, columns)[1]
    tails = lax.scan(lambda total, x: (total + x, total), zero, columns, reverse=True)[1]
    return heads.T, tails.T


def _cumulative_sums(blocks: Array) -> tuple[Array, Array]:
    return lax.cumsum(blocks, 1), lax.cumsum(pad(blocks, -1, 1), 1, reverse=True)


def weighted_sums(x: Array, weights: Array) -> Array:
    """The same with a weight for each place in the window, oldest first."""
    length, taps = len(x), min(len(weights), _TAPS_AT_ONCE)
    groups, rest = divmod(len(weights), taps)
    padded = pad(x, len(weights) - 1, 0)

    def add(total: Array, offset: Array | int, count: int) -> Array:
        stretch = lax.dynamic_slice_in_dim(padded, offset, length + count - 1)
        some = lax.dynamic_slice_in_dim(weights, offset, count)
        return sum((some[i] * stretch[i : i + length] for i in range(count)), total)

    total = add(jnp.zeros_like(x), 0, rest + taps)
    return lax.fori_loop(1, groups, lambda group, total: add(total, rest + group * taps, taps), total) if groups > 1 else total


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


def lagged(x: Array, lag: int, fill: float = jnp.nan) -> Array:
    """`x` delayed by `lag` places along its last axis."""
    lag = min(lag, x.shape[-1])
    return lax.pad(x, jnp.asarray(fill, x.dtype), [(0, 0, 0)] * (x.ndim - 1) + [(lag, -lag, 0)])
