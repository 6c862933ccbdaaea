"""Keeps batches of factorisations small enough that jaxlib runs them on the calling thread.

It hands a large batch to XLA's thread pool and waits for it, even on a thread of that pool. With a
chunk of series on every core, all of the pool can end up waiting for itself, for ever.
"""

import math
from collections.abc import Sequence
from functools import partial

from jax import Array, lax
from jax.extend.core import Jaxpr, JaxprEqn

from jts._backend.rewriting import array_type, contains, replaced, rewritten, rewritten_within

_LEAST_SHARED_FLOPS = 200_000  # Below this much work, jaxlib keeps a batch on the calling thread.

# Bounds on the flops, as multiples of the size of the largest matrix times the shortest side of the first.
_COSTS = dict(
    cholesky=1, lu=2, triangular_solve=1, qr=4, geqrf=4, householder_product=4, eig=64, eigh=64, svd=64
)


def guarded(jaxpr: Jaxpr) -> Jaxpr:
    """The program with each batch that is too large cut into pieces."""
    return rewritten(_guard, jaxpr) if contains(_is_too_large, jaxpr) else jaxpr


def _guard(equation: JaxprEqn) -> JaxprEqn:
    if _is_too_large(equation):
        return replaced(equation, partial(_in_pieces, equation))
    return rewritten_within(_guard, equation)


def _is_too_large(equation: JaxprEqn) -> bool:
    """Whether an equation of a jaxpr is a batch that jaxlib might share out."""
    return equation.primitive.name in _COSTS and math.prod(_batch(equation)) > _safe_size(equation)


def _in_pieces(equation: JaxprEqn, *args: Array) -> Sequence[Array]:
    """The results of such an equation, from a loop over smaller batches."""
    primitive, batch = equation.primitive, _batch(equation)
    flat = [x.reshape(-1, *x.shape[len(batch) :]) for x in args]
    results = lax.map(
        lambda each: primitive.bind(*each, **equation.params), flat, batch_size=_safe_size(equation)
    )
    return [x.reshape(*batch, *x.shape[1:]) for x in (results if primitive.multiple_results else [results])]


def _batch(equation: JaxprEqn) -> tuple[int, ...]:
    return array_type(equation.invars[0]).shape[:-2]


def _safe_size(equation: JaxprEqn) -> int:
    shapes = [array_type(x).shape[len(_batch(equation)) :] for x in equation.invars]
    flops = _COSTS[equation.primitive.name] * max(map(math.prod, shapes)) * min(shapes[0])
    return max((_LEAST_SHARED_FLOPS - 1) // max(flops, 1), 1)
