"""Lag polynomials, stored as coefficients from the constant term up."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops, platforms
from jts._backend.indexing import element, stretch
from jts._kernels.shifts import pad, resize, shift_left

_LONGEST_UNROLLED = 4  # Straight code beats a loop over this few terms, but takes longer to compile for more.
# Each squaring gains one bit of the radius, and these make up for the error of the first.
_EXTRA_SQUARINGS = 4


def monic(coefficients: Array, period: int = 1) -> Array:
    """1 + c[0] z^period + c[1] z^(2 period) + ..."""
    dense = jnp.concatenate([jnp.ones(1, coefficients.dtype), coefficients])
    return lax.pad(dense, jnp.zeros((), dense.dtype), [(0, 0, period - 1)])


def multiply(short: Array, long: Array) -> Array:
    """The product of one polynomial with each polynomial along the last axis of `long`."""
    long = pad(long, 0, len(short) - 1)
    if len(short) <= max(_LONGEST_UNROLLED, platforms.current().taps_at_once // 2):
        return sum((c * pad(long, i, -i) for i, c in enumerate(short[1:], 1)), short[0] * long)

    def horner(total: Array, coefficient: Array) -> tuple[Array, None]:
        return pad(total, 1, -1) + coefficient * long, None

    return loops.scan(horner, jnp.zeros_like(long), short, reverse=True)[0]


def subtract_lags(x: Array, coefficients: Array, period: int = 1) -> Array:
    """x[t] - c[0] x[t - period] - c[1] x[t - 2 period] - ..., from rest."""
    if not len(coefficients):
        return x
    lags = [min(period * (i + 1), len(x)) for i in range(len(coefficients))]
    history = platforms.stored(pad(x, lags[-1], 0))  # Fused, each read would check its bounds.
    return sum((-c * history[lags[-1] - lag : -lag] for c, lag in zip(coefficients, lags)), x)


def divide(numerator: Array, denominator: Array) -> Array:
    """The first `len(numerator)` terms of the power series of a ratio with a monic denominator."""
    feedback = resize(denominator[1:], max(len(denominator) - 1, 1))

    def step(pending: Array, x: Array) -> tuple[Array, Array]:
        term = x - pending[0]
        return shift_left(pending) + feedback * term, term

    return loops.scan(step, jnp.zeros_like(feedback), numerator)[1]


def from_partials(partials: Array) -> Array:
    """Maps partial autocorrelations to AR coefficients (Durbin-Levinson)."""
    if len(partials) < 2:
        return partials

    def step_up(pair: tuple[Array, Array], partial: Array) -> tuple[tuple[Array, Array], None]:
        forward, backward = pair[0], pad(pair[1], 1, -1)
        return (forward - partial * backward, backward - partial * forward), None

    one = resize(jnp.ones(1, partials.dtype), len(partials) + 1)
    scan: Callable = loops.unrolled if len(partials) <= _LONGEST_UNROLLED else loops.scan
    return -scan(step_up, (one, one), partials)[0][0][1:]


def to_partials(coefficients: Array) -> Array:
    """Inverts `from_partials`. The AR model is stationary if and only if all lie in (-1, 1)."""
    if len(coefficients) < 2:
        return coefficients

    def step(polynomial: Array, degree: Array) -> tuple[Array, Array]:
        polynomial, reflection = _step_down(polynomial, degree)
        return polynomial, -reflection

    degrees = jnp.arange(1, len(coefficients) + 1)
    return loops.scan(step, monic(-coefficients), degrees, reverse=True)[1]


def is_stationary(coefficients: Array) -> Array:
    """Whether all roots of 1 - c[0] z - c[1] z^2 - ... lie outside the unit circle."""
    return jnp.all(jnp.abs(to_partials(coefficients)) < 1)


def companion(coefficients: Array) -> Array:
    """The transition matrix of the autoregression with (p, k, k) coefficients."""
    p, k, _ = coefficients.shape
    top = coefficients.transpose(1, 0, 2).reshape(k, p * k)
    return jnp.concatenate([top, jnp.eye(p * k, dtype=top.dtype)])[: p * k]


def companion_eigenvalues(coefficients: Array) -> Array:
    """The inverse roots of det(I - c[0] z - c[1] z^2 - ...), largest first; NaN for NaN input."""
    finite = jnp.isfinite(coefficients).all()
    values = jnp.linalg.eigvals(companion(_balanced(jnp.where(finite, coefficients, 0))))
    return jnp.where(finite, values[jnp.argsort(-jnp.abs(values))], jnp.nan)


def spectral_radius(coefficients: Array) -> Array:
    """The largest modulus among `companion_eigenvalues`, without a derivative."""
    coefficients = lax.stop_gradient(coefficients)
    if platforms.current().has_batched_eig or not coefficients.size:
        return jnp.abs(companion_eigenvalues(coefficients)).max(initial=0)

    # Gelfand's formula: the norm of the n-th power grows like the radius to the n.
    def square(power: Array, _: None) -> tuple[Array, Array]:
        norm = jnp.abs(power).max()
        unit = power / jnp.where(norm > 0, norm, 1)
        return unit @ unit, jnp.log(norm)

    squarings = jnp.finfo(coefficients.dtype).nmant + _EXTRA_SQUARINGS
    logs = lax.scan(square, companion(_balanced(coefficients)), length=squarings)[1]
    return jnp.exp((logs * 0.5 ** jnp.arange(squarings, dtype=logs.dtype)).sum())


def _balanced(coefficients: Array) -> Array:
    """The same autoregression in units that even out its entries: huge ones give wrong eigenvalues."""
    sizes = jnp.abs(lax.stop_gradient(coefficients))
    units = jnp.sqrt(sizes.max((0, 2), initial=1) / sizes.max((0, 1), initial=1))
    return coefficients * (units[None, None, :] / units[None, :, None])


def reciprocal(inverse_roots: Array) -> Array:
    """The roots themselves; a missing one is infinite."""
    return jnp.where(inverse_roots == 0, jnp.inf, 1 / jnp.where(inverse_roots == 0, 1, inverse_roots))


def autocovariance_numerator(ar: Array, ma: Array) -> Array:
    """The polynomial c with c(z) / ar(z) = gamma(0) / 2 + gamma(1) z + gamma(2) z^2 + ...

    Here gamma is the autocovariance of ar(B) y = ma(B) e with unit shocks, and c has the length of
    the longer polynomial. It solves ar(z) c(1/z) + ar(1/z) c(z) = ma(z) ma(1/z) by lowering the degree
    of `ar` one step at a time (Tunnicliffe Wilson 1979), in O(degree^2) time and O(degree) memory.
    NaN if `ar` is not stationary.
    """
    length = max(len(ar), len(ma))
    spectrum = resize(multiply(ma[::-1], ma)[len(ma) - 1 :], length)
    halve_first = jnp.where(jnp.arange(length) == 0, 0.5, 1).astype(ma.dtype)
    if len(ar) == 1:
        return spectrum * halve_first

    def down(pair: tuple[Array, Array], degree: Array) -> tuple[tuple[Array, Array], tuple]:
        polynomial, reflection = _step_down(pair[0], degree)
        top = element(pair[1], degree)
        return (polynomial, pair[1] - top * reverse(polynomial, degree)), (reflection, top)

    def up(c: Array, inputs: tuple[Array, ...]) -> tuple[Array, None]:
        degree, reflection, top = inputs
        c = jnp.where(jnp.arange(length) == degree, top, c)
        shrink = jnp.where(jnp.abs(reflection) < 1, (1 - reflection) * (1 + reflection), jnp.nan)
        return (c - reflection * reverse(c, degree)) / shrink, None

    degrees = jnp.arange(1, length)
    (_, rest), steps = loops.scan(down, (resize(ar, length), spectrum), degrees, reverse=True)
    return loops.scan(up, resize(rest[:1] / 2, length), (degrees, *steps))[0]


def on_uncorrelated_lags(ar: Array, weights: Array) -> Array:
    """Rewrites sums of lagged values of ar(B) w = e as sums of uncorrelated variables of unit variance.

    `weights` has a row for each of the len(ar) - 1 lags, and a column for each sum. The new variables
    are the errors in predicting each lag from the later values. NaN if `ar` is not stationary.
    """

    def down(carry: tuple[Array, Array, Array], degree: Array) -> tuple[tuple[Array, Array, Array], Array]:
        (polynomial, reflection), scale, weights = _step_down(carry[0], degree), *carry[1:]
        scale *= lax.rsqrt((1 - reflection) * (1 + reflection))
        top = element(weights, degree - 1)
        return (polynomial, scale, weights - reverse(polynomial, degree - 1)[:-1, None] * top), top * scale

    return loops.scan(down, (ar, jnp.ones_like(ar[0]), weights), jnp.arange(1, len(ar)), reverse=True)[1]


def reverse(x: Array, degree: Array) -> Array:
    """z^degree x(1/z), for a traced degree."""
    flipped = pad(x[::-1], 0, len(x))
    return stretch(flipped, len(x) - 1 - degree, len(x))


def _step_down(polynomial: Array, degree: Array) -> tuple[Array, Array]:
    reflection = element(polynomial, degree)
    lowered = polynomial - reflection * reverse(polynomial, degree)
    lowered = jnp.where(jnp.arange(len(polynomial)) < degree, lowered, 0)
    return lowered / ((1 - reflection) * (1 + reflection)), reflection
