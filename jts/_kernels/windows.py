"""Sums over sliding windows and over lags. Each output touches only the points in its window."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import platforms
from jts._backend.indexing import stretch
from jts._backend.platforms import conventions
from jts._kernels.products import inner_products
from jts._kernels.shifts import pad

_MOST_DIRECT_LAGS = 128  # Beyond this an FFT is faster.


def window_sums(x: Array, window: int) -> Array:
    """The sum of each point and the `window - 1` before it.

    Sums of 1, r, r^2, ... points are built one from the other, and put together by the digits of `window`
    in that radix. So nothing is ever subtracted, and every pass is a plain vector addition.
    """
    length, window = len(x), min(window, len(x))
    passes = next(n for n in itertools.count(1) if platforms.current().window_radix ** n > window)
    radix = next(r for r in itertools.count(2) if r**passes > window)
    sums, parts = platforms.stored(pad(x, window - 1, 0)), []
    for size in (radix**power for power in range(passes)):
        if size > 1:
            step = size // radix
            terms = [sums[first : first + len(sums) - size + step] for first in range(0, size, step)]
            sums = lax.optimization_barrier(sum(terms[1:], terms[0]))  # Fused, each pass would redo the last.
        parts += [sums[window % size + i * size :][:length] for i in range(window // size % radix)]
    return sum(parts[1:], parts[0])


def weighted_sums(x: Array, weights: Array) -> Array:
    """`window_sums` with a weight for each place in the window, oldest first."""
    at_once = platforms.current().taps_at_once
    groups, rest = divmod(len(weights), at_once)
    length, padded = len(x), pad(x, len(weights) - 1, 0)

    def add(total: Array, offset: Array | int, count: int) -> Array:
        points, some = stretch(padded, offset, length + count - 1), stretch(weights, offset, count)
        return sum((some[i] * points[i : i + length] for i in range(count)), total)

    total = add(jnp.zeros_like(x), 0, rest)
    if not groups:
        # Padding makes XLA store the result. Otherwise reverse mode would redo the cotangent for each tap.
        return platforms.stored(pad(total, 1, 0))[1:]
    offsets = rest + at_once * jnp.arange(groups)
    return lax.scan(lambda total, offset: (add(total, offset, at_once), None), total, offsets)[0]


def lagged_products(rows: Array, lags: int) -> Array:
    """[h, i, j] is the sum over t of rows[i, t + h] rows[j, t]: (k, T) -> (lags + 1, k, k)."""
    if lags > _MOST_DIRECT_LAGS and len(rows) == 1:
        return _lagged_products_by_fft(rows, lags)
    return _lagged_products_by_sums(rows, lags)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _lagged_products_by_sums(rows: Array, lags: int) -> Array:
    at_lag = partial(inner_products, pad(rows, 0, lags), rows)
    return lax.map(at_lag, jnp.arange(lags + 1))


@_lagged_products_by_sums.defjvp
@conventions()
def _lagged_products_jvp(lags: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """Shifts only the data, never its tangent, so that reverse mode takes one plain pass a lag."""
    (rows,), (change,) = primals, tangents
    padded = pad(rows, lags, lags)

    @partial(jax.checkpoint, prevent_cse=False)
    def at_lag(lag: Array) -> Array:
        earlier, later = (stretch(padded, lags + shift, rows.shape[1]) for shift in (-lag, lag))
        if len(rows) == 1:
            return (change * (earlier + later)).sum(keepdims=True)
        return change @ earlier.T + later @ change.T

    return _lagged_products_by_sums(rows, lags), lax.map(at_lag, jnp.arange(lags + 1))


def _lagged_products_by_fft(rows: Array, lags: int) -> Array:
    size = 1 << (rows.shape[1] + lags).bit_length()
    spectrum = jnp.fft.rfft(rows[0], size)
    return jnp.fft.irfft(spectrum * spectrum.conj(), size)[: lags + 1, None, None]
