"""Where the search for the maximum begins.

The likelihood of a mixed model has several maxima. The first start is white noise or, for two or more
AR lags beside an MA part, their Yule-Walker estimates. The rivals of its maximum have an AR root and an
MA root that almost cancel close to the unit circle, so the further starts place such a pair at several
frequencies, beside Yule-Walker estimates of any other AR roots. A last one moves the best MA pair so far
onto the circle, where the likelihood often has a maximum of its own.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jts._kernels import polynomials
from jts._kernels.shifts import resize
from jts._kernels.windows import lagged_products
from jts._math.arima.spec import Spec
from jts._math.stats.correlation import partials_of

_DEGREES = (10, 30, 55, 80, 110, 145)


def starting_angles(spec: Spec, errors: Array) -> Array:
    """Rows of unconstrained lag coefficients for the differenced `errors`, the most promising first."""
    if spec.n_arma == spec.p > 0:  # Yule-Walker estimates are then close to the maximum.
        return jnp.arctanh(_sample_partials(errors, spec.p))[None]
    pairs = _near_cancellations(spec.p, spec.q)
    rows = [_angles(spec)] + [_angles(spec, ar=a, ma=m) for a, m in pairs]
    seasonal_pairs = _near_cancellations(min(spec.P, 1), min(spec.Q, 1))
    rows += [_angles(spec, seasonal_ar=a, seasonal_ma=m) for a, m in seasonal_pairs]
    if min(spec.p, spec.q) > 1:
        rows += [np.where(np.arange(spec.n_arma) == spec.p + 1, np.arcsin(-0.998), np.nan)]
    starts = jnp.asarray(np.stack(rows), errors.dtype)
    placed = [resize(jnp.asarray(a, errors.dtype), 2) for a, _ in pairs if len(a) < spec.p]
    if not placed:
        return starts
    spare = np.array([spec.p - len(a) for a, _ in pairs[: len(placed)]], np.int32)
    partials = _sample_partials(errors, spec.p)
    others = jnp.where(jnp.arange(spec.p - 1) < spare[:, None], partials[:-1], 0)
    products = lax.map(lambda factors: _product(*factors)[: spec.p], (jnp.stack(placed), others))
    return lax.dynamic_update_slice(starts, jnp.arctanh(jnp.concatenate([partials[None], products])), (0, 0))


def _sample_partials(errors: Array, order: int) -> Array:
    sums = lagged_products(errors[None], order)[:, 0, 0]
    return jnp.clip(jnp.nan_to_num(partials_of(sums)[1:]), -0.99, 0.99)


def _product(first: Array, second: Array) -> Array:
    """The partial autocorrelations of the product of two AR polynomials, from theirs."""
    factors = (polynomials.monic(-polynomials.from_partials(x)) for x in (first, second))
    return polynomials.to_partials(-polynomials.multiply(*factors)[1:])


def _near_cancellations(p: int, q: int) -> list[tuple[list[float], list[float]]]:
    """Pairs of AR and MA partial autocorrelations."""
    pairs = [([0.85], [0.97]), ([-0.85], [-0.97])] if p and q else []
    if p > 1 and q > 1:
        pairs += [(_pair(0.9, angle), _pair(0.99, angle)) for angle in np.radians(_DEGREES)]
    return pairs


def _pair(modulus: float, angle: float) -> list[float]:
    """The partial autocorrelations of a complex pair of inverse roots."""
    return [2 * modulus * np.cos(angle) / (1 + modulus**2), -(modulus**2)]


def _angles(spec: Spec, **partials: list[float]) -> np.ndarray:
    def padded(name: str, order: int) -> np.ndarray:
        given = partials.get(name, [])
        return np.pad(np.array(given, float), (0, order - len(given)))

    return np.concatenate(
        [
            np.arctanh(padded("ar", spec.p)),
            np.arcsin(padded("ma", spec.q)),
            np.arctanh(padded("seasonal_ar", spec.P)),
            np.arcsin(padded("seasonal_ma", spec.Q)),
        ]
    )
