"""The penalties of information criteria, for `k` parameters and `n` observations.

`xp` is the library of the arrays: NumPy for a fit of host data, and else `jax.numpy`.
"""

from jax import Array

from jts._types import Namespace


def aic(xp: Namespace, k: Array, n: Array) -> Array:
    return 2 * k


def aicc(xp: Namespace, k: Array, n: Array) -> Array:
    return 2 * k * n / xp.maximum(n - k - 1, 0)


def bic(xp: Namespace, k: Array, n: Array) -> Array:
    return k * xp.log(n)


def hqic(xp: Namespace, k: Array, n: Array) -> Array:
    return 2 * k * xp.log(xp.log(n))


def log_fpe(variables: int, xp: Namespace, k: Array, n: Array) -> Array:
    """The penalty that gives the logarithm of a vector model's final prediction error."""
    return n * variables * xp.log((n + k / variables) / (n - k / variables))
