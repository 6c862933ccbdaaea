"""Exact innovations of an unbroken stationary ARMA series in O(state) time a step.

These are the Chandrasekhar recursions (Morf, Sidhu and Kailath 1974). On the state of `kalman` the
AR polynomial cancels from them, which leaves Schur's algorithm on two vectors.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jts._backend import platforms
from jts._backend.indexing import element, with_element
from jts._kernels.floats import epsilon
from jts._kernels.gaussian import Innovations, Recursion
from jts._kernels.polynomials import autocovariance_numerator
from jts._kernels.shifts import resize, shift_left

# A running product is divided by this once it is larger, which is exact and prevents overflow.
_SHIFT = 2.0**50


def generators(ar: Array, ma: Array) -> tuple[Array, Array]:
    """ar(z) times the autocovariances from lag 0, and from lag 1: each of length state + 1."""
    length = max(len(ar), len(ma), 2)
    numerator = resize(autocovariance_numerator(ar, ma), length)
    half_variance = numerator[0] * resize(ar, length)
    return numerator + half_variance, shift_left(numerator - half_variance)


class _State(NamedTuple):
    """The two generators, with their first entries apart, and the predictions of the coming points.

    `gain` holds the covariances of the next error, of this `variance`, with the points after it.
    """

    mean: Array
    variance: Array
    gain: Array
    first_change: Array
    change: Array

    def shortened(self, size: int) -> "_State":
        """The state cut down to that of a moving average of order `size`.

        The last entry of `change` is then zero, but dropping it pays only if it is the only one.
        """
        change = self.change[: size if size > 1 else 0]
        return self._replace(mean=self.mean[:size], gain=self.gain[:size], change=change)


def _step(state: _State, z: Array) -> tuple[_State, Array]:
    """The next state, and the standardised error."""
    mean, variance, gain, first_change, change = state
    error, precision = z - mean[0], lax.integer_pow(variance, -1)
    partial, change = first_change * precision, resize(change, len(gain))
    if platforms.current().stores_passes:
        later = shift_left(change - partial * gain)
    else:  # The same, but a shift of inputs fuses with the steps around it.
        later = shift_left(change) - partial * shift_left(gain)
    state = _State(
        shift_left(mean) + gain * (error * precision),
        variance - partial * first_change,
        gain - partial * change,
        change[0] - partial * gain[0],
        later[: len(state.change)],
    )
    return state, error * jnp.sqrt(precision)


def _step_with_variance(state: _State, inputs: tuple[Array, None]) -> tuple[_State, tuple[Array, Array]]:
    after, error = _step(state, inputs[0])
    return after, (error[None], state.variance[None])


class Filter(NamedTuple):
    """The filter of y[start:stop]. It takes z = ar(B) y, started from rest."""

    ar: Array
    ma: Array
    z: Array
    start: Array
    stop: Array

    def recursion(self) -> Recursion:
        time = jnp.arange(len(self.z))
        parts = self._first_state(), self.z, None, (time >= self.start) & (time < self.stop)
        return Recursion(jax.tree_util.Partial(_step_with_variance), *jax.tree.map(lambda x: x[None], parts))

    def innovations(self) -> Innovations:
        """The standardised innovations and the log determinant."""
        if platforms.current().side_by_side:
            return self.recursion().innovations()
        return self._with_steady_state()

    def _first_state(self) -> _State:
        """The generators without the entries that stay zero."""
        (gain, change), p, q = generators(self.ar, self.ma), len(self.ar) - 1, len(self.ma) - 1
        size = max(p - 1, q, 1)
        state = _State(
            jnp.zeros(size, gain.dtype), gain[0], gain[1 : size + 1], change[0], change[1 : size + 1]
        )
        return state if p > max(q, 1) else state.shortened(size)

    def _with_steady_state(self) -> Innovations:
        """Once the gain has stopped changing, the rest runs through a fixed MA filter."""
        z, stop, state = self.z, self.stop, self._first_state()
        p, q = len(self.ar) - 1, len(self.ma) - 1

        def filter_step(carry: tuple) -> tuple:
            t, n_converged, state, errors, det = carry
            after, error = _step(state, element(z, t))
            is_changing = state.first_change**2 > epsilon(z) * state.variance**2
            n_converged = jnp.where(is_changing, 0, n_converged + 1)
            return t + 1, n_converged, after, with_element(errors, t, error), _times(det, state.variance)

        def until_steady(stop: Array, carry: tuple) -> tuple:
            return lax.while_loop(lambda c: (c[0] < stop) & (c[1] <= max(p, q, 1)), filter_step, carry)

        carry = self.start, jnp.int32(0), state, jnp.zeros_like(z), (jnp.ones_like(z[0]), jnp.int32(0))
        if 0 < q < p:  # Once the AR part's start has passed, the longer lags are zero.
            t, n_converged, early, *rest = until_steady(jnp.minimum(self.start + p - q, stop), carry)
            carry = t, n_converged, early.shortened(q), *rest
        steady_from, _, (mean, variance, gain, *_), errors, (digits, exponent) = until_steady(stop, carry)
        log_det = jnp.log(digits) + math.log(_SHIFT) * exponent.astype(z.dtype)
        weights, scale = gain[:q] / variance, lax.rsqrt(variance)

        def steady_state_step(t: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            error = element(z, t) - carry[0][0]
            return shift_left(carry[0]) + weights * error, with_element(carry[1], t, error * scale)

        if q:
            _, errors = lax.fori_loop(steady_from, stop, steady_state_step, (mean[:q], errors))
        else:
            time = jnp.arange(len(z))
            errors = jnp.where((time >= steady_from) & (time < stop), z * scale, errors)
        return errors, log_det + jnp.maximum(stop - steady_from, 0) * jnp.log(variance)


def _times(product: tuple[Array, Array], factor: Array) -> tuple[Array, Array]:
    """Multiplies digits * _SHIFT**exponent by a factor above one, which costs less than a logarithm."""
    digits, exponent = product
    large = digits > _SHIFT
    return digits * jnp.where(large, factor / _SHIFT, factor), exponent + large
