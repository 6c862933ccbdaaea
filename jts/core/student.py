"""Student's t distribution, which is that of a forecast whose variance was estimated.

Degrees of freedom may be any real number from one up, and infinite for the normal distribution. `xp` is
the library of the arrays.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import betainc, digamma, erfc, polygamma
from numpy.polynomial import chebyshev
from scipy import special

from jts._kernels.floats import epsilon, safe_sqrt
from jts._types import Namespace

_FEWEST_FOR_A_VARIANCE = 3.0  # The variance is infinite at two degrees of freedom.
_NEARLY_NORMAL = 1000  # With more, the incomplete beta function loses more digits than a normal score.
_NORMAL_RANGE = -0.2, 8.4  # The normal quantile of any probability in float64, with room at both ends.


def variance_ratio(xp: Namespace, inverse_df: Array) -> Array:
    """The variance over the squared scale, which is held at three for fewer degrees of freedom."""
    return 1 / (1 - 2 * xp.minimum(inverse_df, 1 / _FEWEST_FOR_A_VARIANCE))


def of_variance(nobs: Array, n_coefficients: Array, dtype: np.dtype) -> tuple[Array, Array]:
    """1 / df of a maximum-likelihood variance, and the factor that unbiases it. A given one has no `nobs`."""
    inverse_df = jnp.where(nobs > 0, 1 / jnp.maximum(nobs - n_coefficients, 1).astype(dtype), 0)
    return inverse_df, jnp.where(nobs > 0, nobs.astype(dtype) * inverse_df, 1)


def with_variance_error(inverse_df: Array, variance_error: Array) -> Array:
    """1 / df after a further error in the variance. Being approximate, that never makes it infinite."""
    return jnp.maximum(inverse_df, jnp.minimum(inverse_df + variance_error, 1 / _FEWEST_FOR_A_VARIANCE))


def std_and_df(squared_scale: Array, inverse_df: Array) -> tuple[Array, Array]:
    """The two numbers by which a `Forecast` describes its spread; NaN where the scale is."""
    known, is_normal = ~jnp.isnan(squared_scale), inverse_df <= 0
    std = safe_sqrt(jnp.where(known, squared_scale, 1) * variance_ratio(jnp, inverse_df))
    df = jnp.where(is_normal, jnp.inf, 1 / jnp.where(is_normal, 1, inverse_df))
    return jnp.where(known, std, jnp.nan), jnp.where(known, df, jnp.nan)


def quantile(xp: Namespace, z: Array | float, inverse_df: Array) -> Array:
    """The quantile that has the probability of the normal one, `z`.

    JAX has no inverse of this distribution, and SciPy's takes ten times as long as a forecast. So it comes
    from a polynomial in z and 1 / df, with a relative error of 1e-9 up to 99.5%, and 1e-4 at worst.
    """
    (lowest, highest), dtype = _NORMAL_RANGE, inverse_df.dtype
    angle = xp.arccos(2 * (xp.minimum(abs(z), highest - 0.1) - lowest) / (highest - lowest) - 1)
    table = xp.asarray(_table(), dtype)
    coefficients = (table * xp.cos(angle * xp.arange(table.shape[1], dtype=dtype))[None]).sum(1)
    ratio = xp.polyval(coefficients.astype(dtype), 2 * inverse_df - 1)
    exponent = xp.maximum(ratio * z**2 * inverse_df, xp.finfo(dtype).eps)
    return z * xp.sqrt(ratio * xp.expm1(exponent) / exponent)


@functools.cache
def _table() -> np.ndarray:
    """Interpolates df log(1 + t^2 / df) / z^2, which stays close to one.

    The rows are for falling powers of 2 / df - 1, and the columns for Chebyshev polynomials in z.
    """
    rows, columns = chebyshev.chebpts1(16), chebyshev.chebpts1(32)
    df, z = 2 / (rows[:, None] + 1), np.interp(columns, [-1, 1], _NORMAL_RANGE)
    ratios = df * np.log1p(special.stdtrit(df, special.ndtr(-z)) ** 2 / df) / z**2
    return np.linalg.solve(np.vander(rows), chebyshev.chebfit(columns, ratios.T, len(columns) - 1).T)


def two_sided(t: Array, inverse_df: Array) -> Array:
    """The probability of a statistic further from zero than `t`."""
    inverse_df = jnp.maximum(jax.lax.stop_gradient(inverse_df), epsilon(t))
    is_small = inverse_df > 1 / _NEARLY_NORMAL
    df = jnp.where(is_small, 1 / inverse_df, 1)
    exact = betainc(df / 2, jnp.asarray(0.5, t.dtype), df / (df + t**2))
    squared_score = (1 / inverse_df - 0.5) * jnp.log1p(
        t**2 * inverse_df
    )  # The first term of Hill's (1970) series.
    return jnp.where(is_small, exact, erfc(safe_sqrt(squared_score / 2)))


def draw_scales(key: Array, shape: tuple[int, ...], inverse_df: Array, at_each_point: Array) -> Array:
    """Factors, (*shape, *at_each_point.shape), that turn paths of normal errors into Student ones.

    A path has one draw of the error in its variance. At a point with fewer degrees of freedom, the
    logarithm of that draw is stretched to the mean and variance which it should have there.
    """

    def log_moments(inverse_df: Array) -> tuple[Array, Array]:
        half = 0.5 / jnp.where(inverse_df > 0, inverse_df, 1)
        return digamma(half) - jnp.log(half), jnp.sqrt(polygamma(1, half))

    half = 0.5 / jnp.where(inverse_df > 0, inverse_df, 1)
    logs = jnp.log(jax.random.gamma(key, jax.lax.stop_gradient(half), shape, half.dtype) / half)
    (mean, std), (means, stds) = log_moments(inverse_df), log_moments(at_each_point)
    scores = jnp.expand_dims((logs - mean) / std, range(-at_each_point.ndim, 0))
    means, stds = (jnp.expand_dims(x, range(len(shape))) for x in (means, stds))
    return jnp.where(inverse_df > 0, jnp.exp(-(means + stds * scores) / 2), 1)
