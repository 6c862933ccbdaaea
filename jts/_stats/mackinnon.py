"""Approximate p-values of unit-root and cointegration t statistics.

The numbers are those of MacKinnon (1994), "Approximate asymptotic distribution functions for
unit-root and cointegration tests", as tabulated in statsmodels.
"""

import jax.numpy as jnp
from jax import Array

MOST_VARIABLES = 6

# By trend, for 1 to 6 variables: the range of the approximation, the point between its two pieces,
# and the polynomials, from the constant up, that give the normal quantile left and right of it.
# fmt: off
_TABLE = {
    "n": [
        (-19.04, 10, -1.04, (0.6344, 1.2378, 0.032496), (0.4797, 0.93557, -0.06999, 0.033066)),
        (-19.62, 1.51, -1.53, (1.9129, 1.3857, 0.035322), (1.5578, 0.8558, -0.2083, -0.033549)),
        (-21.21, 0.86, -2.68, (2.7648, 1.4502, 0.034186), (2.2268, 0.68093, -0.32362, -0.054448)),
        (-23.25, 0.88, -3.09, (3.4336, 1.4835, 0.0319), (2.7654, 0.64502, -0.30811, -0.044946)),
        (-21.63, 1.05, -3.07, (4.0999, 1.5533, 0.0359), (3.2684, 0.68051, -0.26778, -0.034972)),
        (-25.74, 1.24, -3.77, (4.5388, 1.5344, 0.029807), (3.7268, 0.7167, -0.23648, -0.028288)),
    ],
    "c": [
        (-18.83, 2.74, -1.61, (2.1659, 1.4412, 0.038269), (1.7339, 0.93202, -0.12745, -0.010368)),
        (-18.86, 0.92, -2.62, (2.92, 1.5012, 0.039796), (2.1945, 0.64695, -0.29198, -0.042377)),
        (-23.48, 0.55, -3.13, (3.4699, 1.4856, 0.03164), (2.5893, 0.45168, -0.36529, -0.050074)),
        (-28.07, 0.61, -3.47, (3.9673, 1.4777, 0.026315), (3.0387, 0.45452, -0.33666, -0.041921)),
        (-25.96, 0.79, -3.78, (4.5509, 1.5338, 0.029545), (3.5049, 0.52098, -0.29158, -0.033468)),
        (-23.27, 1, -3.93, (5.1399, 1.6036, 0.034445), (3.9489, 0.58933, -0.25359, -0.02721)),
    ],
    "ct": [
        (-16.18, 0.7, -2.89, (3.2512, 1.6047, 0.049588), (2.5261, 0.61654, -0.37956, -0.060285)),
        (-21.15, 0.63, -3.19, (3.6646, 1.5419, 0.036448), (2.85, 0.5272, -0.36622, -0.051695)),
        (-25.37, 0.71, -3.5, (4.0983, 1.5173, 0.029898), (3.221, 0.5255, -0.32685, -0.041501)),
        (-26.63, 0.93, -3.65, (4.5844, 1.5338, 0.028796), (3.652, 0.59758, -0.27483, -0.032081)),
        (-26.53, 1.19, -3.8, (5.0722, 1.5634, 0.029472), (4.0712, 0.66428, -0.23464, -0.02546)),
        (-26.18, 1.42, -4.36, (5.53, 1.5914, 0.030392), (4.4735, 0.71757, -0.20681, -0.021196)),
    ],
}
# fmt: on


def normal_score(statistic: Array, trend: str, variables: int) -> tuple[Array, Array]:
    """The normal quantile of the p-value, and whether it is only a bound: the table has ended."""
    lowest, highest, middle, left, right = _TABLE[trend][variables - 1]
    x = jnp.clip(statistic, lowest, highest)
    below, above = (jnp.polyval(jnp.array(piece[::-1], x.dtype), x) for piece in (left, right))
    return jnp.where(x <= middle, below, above), (statistic < lowest) | (statistic > highest)
