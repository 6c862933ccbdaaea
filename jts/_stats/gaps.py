"""What statistics need in order to allow for missing points between observed ones.

Unless `may_have_gaps`, there are none, and the code for them is left out.
"""

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import stretch
from jts._backend.loops import general_if
from jts._kernels import recurrences, shifts, windows
from jts._kernels.floats import safe_sqrt
from jts._kernels.masks import after_last_true, count_true, first_true


def span_of(observed: Array) -> Array:
    """The number of points from the first observed one to the last."""
    return jnp.maximum(after_last_true(observed) - first_true(observed), 0)


def has_gaps(may_have_gaps: bool, observed: Array) -> Array | bool:
    """Whether any of (k, T) variables is missing within the span of them all."""
    return may_have_gaps and count_true(observed) < len(observed) * span_of(observed.any(0))


def rows_with_lags(lags: int, y: Array, exog: Array) -> Array:
    """The rows of a (T, k) system that least squares can use."""
    return (recurrences.run_lengths(jnp.isfinite(y).all(1)) > lags) & jnp.isfinite(exog).all(1)


def steps_between(observed: Array) -> Array:
    """At each observed point, the time since the last one, or 1 at the first; zero elsewhere."""
    begun = jnp.arange(len(observed)) > first_true(observed)
    return jnp.where(observed, 1 + shifts.lagged(recurrences.run_lengths(begun & ~observed), 1, 0), 0)


def close_gaps(may_have_gaps: bool, y: Array) -> Array:
    """The observed points in order and side by side, with NaN around them."""
    observed, length = ~jnp.isnan(y), len(y)

    # Each point moves by the number of missing ones after it, one binary digit at a time. None collide.
    def move(pair: tuple[Array, Array], step: Array) -> tuple[tuple[Array, Array], None]:
        values, distances = pair
        arriving, theirs = (stretch(shifts.pad(x, length, 0), length - step, length) for x in pair)
        arrives, leaves = (lax.rem(lax.div(x, step), jnp.int32(2)) == 1 for x in (theirs, distances))
        values = jnp.where(arrives, arriving, jnp.where(leaves, jnp.nan, values))
        return (values, jnp.where(arrives, theirs, jnp.where(leaves, 0, distances))), None

    def closed() -> Array:
        missing = recurrences.running_sums((~observed).astype(jnp.int32))
        steps = jnp.array([1 << digit for digit in range(length.bit_length())], jnp.int32)
        return lax.scan(move, (y, jnp.where(observed, missing[-1] - missing, 0)), steps)[0][0]

    return general_if(has_gaps(may_have_gaps, observed[None]), closed, lambda: y)


def pairs_at_lags(may_have_gaps: bool, present: Array, lags: int) -> Array:
    """The number of observed pairs at lags 0 to `lags`, for a series of ones and zeros."""
    observed = present > 0
    return general_if(
        has_gaps(may_have_gaps, observed[None]),
        lambda: jnp.round(windows.lagged_products(present[None], lags)[:, 0, 0]),
        lambda: jnp.maximum(count_true(observed) - jnp.arange(lags + 1), 0).astype(present.dtype),
    )


def restored_products(may_have_gaps: bool, rows: Array, observed: Array, most: int) -> tuple[Array, Array]:
    """The `lagged_products` of (k, T) rows that are zero at gaps, scaled to make up for the missing pairs.

    Each sum grows by the share of the two variables' squares that its pairs leave out. Counting pairs
    instead would be much noisier for a persistent series, and could give correlations beyond 1.

    The second result is the length of the complete white noise whose correlations would be as precise.
    """
    k, lags, anywhere = len(rows), jnp.arange(most + 1), observed.any(0)
    sums, span = windows.lagged_products(rows, most), jnp.maximum(span_of(anywhere), 1).astype(rows.dtype)

    def restored() -> tuple[Array, Array]:
        total = (rows**2).sum(1, keepdims=True)
        squares = rows**2 / jnp.where(total > 0, total, 1)
        paired = windows.lagged_products(jnp.concatenate([squares, observed]), most)
        before = jnp.pad(recurrences.running_sums(squares.T), [(1, 0), (0, 0)])
        later = before[-1:] - before[jnp.minimum(first_true(anywhere) + lags, len(anywhere))]
        earlier = before[jnp.maximum(after_last_true(anywhere) - lags, 0)]
        kept = paired[:, :k, k:] * paired[:, k:, :k]
        growth = safe_sqrt(later[:, :, None] * earlier[:, None] / jnp.where(kept > 0, kept, 1))
        possible = jnp.maximum(span - lags, 1)[:, None, None]
        added = possible * (possible / jnp.maximum(paired[:, k:, k:], 1) - 1)
        return sums * growth, span / (1 + added / span)

    return general_if(has_gaps(may_have_gaps, observed), restored, lambda: (sums, jnp.full_like(sums, span)))
