"""The penalties of information criteria, for `k` parameters and `n` observations.

`xp` is the library of the arrays: NumPy for a fit of host data, and else `jax.numpy`.
"""

from typing import Any

from jax import Array


def aic(xp: Any, k: Array, n: Array) -> Array:
    return 2 * k


def aicc(xp: Any, k: Array, n: Array) -> Array:
    return 2 * k * n / xp.maximum(n - k - 1, 0)


def bic(xp: Any, k: Array, n: Array) -> Array:
    return k * xp.log(n)


def hqic(xp: Any, k: Array, n: Array) -> Array:
    return 2 * k * xp.log(xp.log(n))


def log_fpe(variables: int, xp: Any, k: Array, n: Array) -> Array:
    """The penalty that gives the logarithm of a vector model's final prediction error."""
    return n * variables * xp.log((n + k / variables) / (n - k / variables))
