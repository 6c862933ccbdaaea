"""Exact innovations of an unbroken stationary ARMA series in O(state) time a step.

These are the Chandrasekhar recursions (Morf, Sidhu and Kailath 1974). On the state of `kalman` the
AR polynomial cancels from them, which leaves Schur's algorithm on two vectors.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from jts._backend.indexing import element, with_element
from jts._kernels.linalg import epsilon
from jts._kernels.polynomials import autocovariance_numerator
from jts._kernels.shifts import advance, resize

_SHIFT = 2.0**50


def generators(ar: Array, ma: Array) -> tuple[Array, Array]:
    """ar(z) times the autocovariances from lag 0, and from lag 1: each of length state + 1."""
    length = max(len(ar), len(ma), 2)
    numerator = resize(autocovariance_numerator(ar, ma), length)
    half_variance = numerator[0] * resize(ar, length)
    return numerator + half_variance, advance(numerator - half_variance)


def innovations(ar: Array, ma: Array, z: Array, start: Array, stop: Array) -> tuple[Array, Array]:
    """The standardised innovations of y[start:stop], and the log determinant.

    It takes z = ar(B) y, started from rest. Once the gain has stopped changing, the rest runs through
    a fixed MA filter. Both loops have data-dependent lengths, so only forward mode can differentiate them.
    """
    gain, change = generators(ar, ma)
    size = len(gain) - 1

    def adapt(carry: tuple) -> tuple:
        t, calm, mean, gain, change, errors, det = carry
        error, precision = element(z, t) - mean[0], 1 / gain[0]
        mean = advance(mean) + gain[1:] * (error * precision)
        errors = with_element(errors, t, error * jnp.sqrt(precision))
        det = _times(det, gain[0])
        partial = change[0] * precision
        calm = jnp.where(partial**2 > epsilon(z), 0, calm + 1)
        gain, change = gain - partial * change, advance(change - partial * gain)
        return t + 1, calm, mean, gain, change, errors, det

    one = jnp.ones_like(z[0]), jnp.int32(0)
    carry = start, 0, jnp.zeros_like(gain[1:]), gain, change, jnp.zeros_like(z), one
    carry = lax.while_loop(lambda c: (c[0] < stop) & (c[1] <= size), adapt, carry)
    settled, _, mean, gain, _, errors, (digits, exponent) = carry
    log_det = jnp.log(digits) + math.log(_SHIFT) * exponent.astype(z.dtype)
    memory = len(ma) - 1
    weights, scale = gain[1 : memory + 1] / gain[0], lax.rsqrt(gain[0])

    def coast(t: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        error = element(z, t) - carry[0][0]
        return advance(carry[0]) + weights * error, with_element(carry[1], t, error * scale)

    if len(ma) > 1:
        _, errors = lax.fori_loop(settled, stop, coast, (mean[:memory], errors))
    else:
        time = jnp.arange(len(z))
        errors = jnp.where((time >= settled) & (time < stop), z * scale, errors)
    return errors, log_det + jnp.maximum(stop - settled, 0) * jnp.log(gain[0])


def _times(product: tuple[Array, Array], factor: Array) -> tuple[Array, Array]:
    """Multiplies digits * _SHIFT**exponent by a factor above one, which costs less than a logarithm."""
    digits, exponent = product
    large = digits > _SHIFT
    return digits * jnp.where(large, factor / _SHIFT, factor), exponent + large
