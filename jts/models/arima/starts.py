"""Where the search for the maximum begins, as rows of unconstrained lag coefficients.

The likelihood of a mixed model has several maxima. The first start is white noise or, for two or more
AR lags beside an MA part, their Yule-Walker estimates. The rivals of its maximum have an AR root and an
MA root that almost cancel close to the unit circle, so the further starts place such a pair at several
frequencies, beside Yule-Walker estimates of any other AR roots. A last one moves the best MA pair so far
onto the circle, where the likelihood often has a maximum of its own.

A pure MA model has rival maxima if the data is more persistent than it can be. Its roots then crowd the unit
circle, and each way to place them is a maximum. So further starts fan them out over arcs of several widths.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._kernels import polynomials, shifts
from jts._kernels.windows import lagged_products
from jts._stats.correlation import partials_of
from jts.models.arima.spec import Spec

# Complex pairs are placed at these angles, which spread over the frequencies.
_DEGREES = (10, 30, 55, 80, 110, 145)
# A fan of MA roots spans these shares of the widest arc that persistent data asks for.
_ARCS = (0.7, 0.9, 0.5, 1.0, 0.8, 0.35, 0.6, 0.2)
_MODULI = (0.85, 0.97)  # The inverse roots of a fan lie near the unit circle, or almost on it.
_PERSISTENT = 0.7  # Data that an MA model suits seldom has a first autocorrelation above this.
_BEYOND_REACH = 0.15  # Nor does it have an autocorrelation above this beyond the model's last lag.
# These are the moduli of an AR and an MA inverse root that almost cancel. Equal ones would be white noise.
_REAL_AR, _REAL_MA = 0.85, 0.97
_COMPLEX_AR, _COMPLEX_MA = 0.9, 0.99
# This partial autocorrelation puts an MA pair almost on the circle. At -1 its angle would have no gradient.
_ON_CIRCLE = -0.998
_LARGEST_PARTIAL = 0.99  # Nearer to 1, a start would lie where tanh is too flat for the search to move.
_ARC_SHORTFALL = 1.6  # A plain moving sum has 2 here, so the widest arc reaches a little beyond its roots.


class Starts(NamedTuple):
    """Rows of `angles`, the most promising first, with NaN for the value in the best maximum so far.

    `n_runs` is how many to try, or None to go on until a maximum is sharp.
    """

    angles: Array
    n_runs: Array | None = None


def choose_starts(spec: Spec, errors: Array) -> Starts:
    """The starts for the differenced `errors`."""
    if spec.n_arma == spec.p > 0:  # Yule-Walker estimates are then close to the maximum.
        return Starts(jnp.arctanh(_sample_partials(errors, spec.p, 1))[None])
    if spec.n_arma == spec.q + spec.Q > 0:
        return _for_moving_average(spec, errors)
    return Starts(_for_mixed_model(spec, errors))


def _for_mixed_model(spec: Spec, errors: Array) -> Array:
    """The ordinary and the seasonal factor take their turns, with the other at white noise."""
    ordinary = _for_mixed_factor(errors, spec.p, spec.q, 1)
    seasonal = _for_mixed_factor(errors, spec.P, spec.Q, spec.period)
    places = [spec.p + 1] * (min(spec.p, spec.q) > 1) + [spec.n_arma - spec.Q + 1] * (min(spec.P, spec.Q) > 1)
    on_circle = np.where(np.arange(spec.n_arma) == np.array(places)[:, None], np.arcsin(_ON_CIRCLE), np.nan)
    first = jnp.concatenate([ordinary[:1], seasonal[:1]], 1)
    return jnp.concatenate([first, _in_turn(ordinary[1:], seasonal[1:], 0), on_circle.astype(errors.dtype)])


def _for_mixed_factor(errors: Array, p: int, q: int, period: int) -> Array:
    """The first start of one factor's AR and MA terms, then those with roots that almost cancel."""
    pairs = [([], []), *_near_cancellations(p, q)]
    rows = [np.r_[np.arctanh(_padded(ar, p)), np.arcsin(_padded(ma, q))] for ar, ma in pairs]
    starts, placed = jnp.asarray(np.stack(rows), errors.dtype), [ar for ar, _ in pairs[1:] if len(ar) < p]
    if not placed:
        return starts
    partials = _sample_partials(errors, p, period)
    return lax.dynamic_update_slice(
        starts, jnp.arctanh(jnp.concatenate([partials[None], _with_other_roots(placed, partials)])), (0, 0)
    )


def _near_cancellations(p: int, q: int) -> list[tuple[list[float], list[float]]]:
    """Pairs of AR and MA partial autocorrelations."""
    pairs = [([_REAL_AR], [_REAL_MA]), ([-_REAL_AR], [-_REAL_MA])] if p and q else []
    if p > 1 and q > 1:
        pairs += [(_pair(_COMPLEX_AR, angle), _pair(_COMPLEX_MA, angle)) for angle in np.radians(_DEGREES)]
    return pairs


def _pair(modulus: float, angle: float) -> list[float]:
    """The partial autocorrelations of a complex pair of inverse roots."""
    return [2 * modulus * np.cos(angle) / (1 + modulus**2), -(modulus**2)]


def _with_other_roots(placed: list[list[float]], partials: Array) -> Array:
    """Fills up the order of each placed AR polynomial with as many of the sample's `partials` as fit."""
    order = len(partials)
    spare = np.array([order - len(each) for each in placed], np.int32)
    others = jnp.where(jnp.arange(order - 1) < spare[:, None], partials[:-1], 0)
    given = jnp.asarray(np.stack([_padded(each, 2) for each in placed]), partials.dtype)
    return lax.map(lambda factors: _product(*factors)[:order], (given, others))


def _product(first: Array, second: Array) -> Array:
    """The partial autocorrelations of the product of two AR polynomials, from theirs."""
    factors = (polynomials.monic(-polynomials.from_partials(x)) for x in (first, second))
    return polynomials.to_partials(-polynomials.multiply(*factors)[1:])


def _sample_partials(errors: Array, order: int, period: int) -> Array:
    sums = lagged_products(errors[None], order * period)[::period, 0, 0]
    return jnp.clip(jnp.nan_to_num(partials_of(sums)[1:]), -_LARGEST_PARTIAL, _LARGEST_PARTIAL)


def _for_moving_average(spec: Spec, errors: Array) -> Starts:
    """White noise, then for persistent data each factor's fans, with the other at its best so far."""
    orders, lags = np.array([spec.q, spec.Q]), np.array([1, spec.period])
    delayed = jnp.stack([shifts.lagged(errors, lag, 0) for lag in (0, *lags, *(lags * (orders + 1)))])
    sums = (delayed * errors).sum(1)
    first, beyond = sums[1:].reshape(2, 2) / sums[0]
    persistent = ((orders > 0) & (jnp.abs(first) > _PERSISTENT) & (jnp.abs(beyond) > _BEYOND_REACH)).any()
    fans = _in_turn(_fans(spec.q, first[0]), _fans(spec.Q, first[1]), np.nan)
    return Starts(jnp.pad(fans, [(1, 0), (0, 0)]), 1 + len(fans) * persistent.astype(jnp.int32))


def _fans(order: int, correlation: Array) -> Array:
    """MA roots evenly spaced around the frequency at which data with this `correlation` has least power."""
    if not order:
        return jnp.zeros((0, 0), correlation.dtype)
    widest = np.linspace(-1, 1, order) * np.pi * (1 - _ARC_SHORTFALL / (order + 1)) * (order > 1)
    shapes = [(modulus, arc) for modulus in _MODULI for arc in _ARCS][: None if order > 1 else 1]
    ma = np.stack([np.poly(-modulus * np.exp(1j * arc * widest)).real[1:] for modulus, arc in shapes])
    angles = jnp.arcsin(jax.vmap(polynomials.to_partials)(jnp.asarray(-ma, correlation.dtype)))
    return jnp.where((correlation < 0) & (np.arange(order) % 2 == 0), -angles, angles)


def _in_turn(ordinary: Array, seasonal: Array, other: float) -> Array:
    """The rows of both factors, each with `other` in the other's columns."""
    widths = [(0, seasonal.shape[1]), (ordinary.shape[1], 0)]
    rows = zip((ordinary, seasonal), widths)
    return jnp.concatenate([jnp.pad(x, [(0, 0), width], constant_values=other) for x, width in rows])


def _padded(partials: list[float], order: int) -> np.ndarray:
    return np.pad(np.array(partials, float), (0, order - len(partials)))
