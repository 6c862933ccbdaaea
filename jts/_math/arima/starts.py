"""Where the search for the maximum begins.

The likelihood of a mixed model has several maxima. The rivals of the one nearest to white noise
have an AR root and an MA root that almost cancel close to the unit circle, so the further starts
place such a pair at several frequencies. A last one moves the best MA pair so far onto the circle,
where the likelihood often has a maximum of its own.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jts._kernels.windows import lagged_products
from jts._math.arima.spec import Spec
from jts._math.stats.correlation import partials_of

_DEGREES = (10, 30, 55, 80, 110, 145)


def starting_angles(spec: Spec, errors: Array) -> Array:
    """Rows of unconstrained lag coefficients for the differenced `errors`, the most promising first."""
    if spec.n_arma == spec.p > 0:  # Yule-Walker estimates are then close to the maximum.
        sums = lagged_products(errors[None], spec.p)[:, 0, 0]
        return jnp.arctanh(jnp.clip(jnp.nan_to_num(partials_of(sums)[1:]), -0.99, 0.99))[None]
    starts = [_angles(spec)]
    starts += [_angles(spec, ar=a, ma=m) for a, m in _near_cancellations(spec.p, spec.q)]
    pairs = _near_cancellations(min(spec.P, 1), min(spec.Q, 1))
    starts += [_angles(spec, seasonal_ar=a, seasonal_ma=m) for a, m in pairs]
    if min(spec.p, spec.q) > 1:
        starts += [np.where(np.arange(spec.n_arma) == spec.p + 1, np.arcsin(-0.998), np.nan)]
    return jnp.asarray(np.stack(starts), errors.dtype)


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
