"""Where the search for the maximum begins.

The likelihood of a mixed model has several maxima. The rivals of the one nearest to white noise
have an AR root and an MA root that almost cancel close to the unit circle, so the further starts
place such a pair at several frequencies.
"""

import numpy as np

from jts._math.arima.spec import Spec


def starting_angles(spec: Spec) -> np.ndarray:
    """Rows of unconstrained lag coefficients, the most promising first."""
    starts = [_angles(spec)]
    starts += [_angles(spec, ar=a, ma=m) for a, m in _near_cancellations(spec.p, spec.q)]
    pairs = _near_cancellations(min(spec.P, 1), min(spec.Q, 1))
    starts += [_angles(spec, seasonal_ar=a, seasonal_ma=m) for a, m in pairs]
    return np.stack(starts)


def _near_cancellations(p: int, q: int) -> list[tuple[list[float], list[float]]]:
    """Pairs of AR and MA partial autocorrelations."""
    pairs = [([0.85], [0.97]), ([-0.85], [-0.97])] if p and q else []
    if p > 1 and q > 1:
        pairs += [(_pair(0.9, angle), _pair(0.97, angle)) for angle in np.radians([30, 60, 100, 145])]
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
