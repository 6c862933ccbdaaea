"""A curvature for any likelihood, from the slopes of its points' log densities.

Their outer products estimate the information (Berndt, Hall, Hall and Hausman 1974), and assume nothing of the
distribution. The coordinates should be scaled so that a typical point's slope is about one.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops
from jts._backend.hoisting import hoisted
from jts._kernels.derivatives import push_forward, value_and_jacobian
from jts._kernels.products import from_triangle, inner_products, row_sums
from jts._types import Tree

_LARGE_SLOPE = 3  # Three times a typical one.

Evaluation = tuple[Array, Array, Array]


def _tempered(slopes: Array, logarithmic: Array) -> Array:
    """Makes the square of a large slope grow only linearly, along the coordinates that are `logarithmic`.

    Where a scale is far too small, all slopes are large, and their plain squares would allow only tiny steps.
    """
    return slopes * lax.rsqrt(
        jnp.maximum(jnp.abs(slopes) * (logarithmic / _LARGE_SLOPE).astype(slopes.dtype), 1)
    )


def evaluate(log_densities: Callable[[Array], Array], x: Array, logarithmic: Array) -> Evaluation:
    """Minus the sum of the log densities, its gradient, and its curvature."""
    values, slopes = value_and_jacobian(log_densities, x)
    tempered = _tempered(slopes, logarithmic[:, None])
    return -row_sums(values[None])[0], -row_sums(slopes), inner_products(tempered, tempered)


def evaluate_by_steps(
    begin: Callable[[Array], tuple[Tree, Array]],
    step: Callable[[Tree, Array, Tree], tuple[Array, Array]],
    x: Array,
    logarithmic: Array,
    points: Tree,
    start: Array,
) -> Evaluation:
    """`evaluate` for a recursion over `points[start:]`, as running sums that store nothing over time.

    `begin(x)` gives the parameters and the first state, and `step(params, state, point)` the next state and
    the point's log density.
    """
    (params, state), (params_slopes, state_slopes) = value_and_jacobian(begin, x)
    size = len(x)

    def add(carry: tuple[Array, Array, Array], point: Tree) -> tuple[tuple[Array, Array, Array], None]:
        state, state_slopes, sums = carry
        (state, value), (state_slopes, slopes) = push_forward(
            lambda params, state: step(params, state, point), (params, state), (params_slopes, state_slopes)
        )
        tempered = _tempered(slopes, logarithmic)
        triangle = (tempered[i] * tempered[i:] for i in range(size))
        return (state, state_slopes, sums + jnp.concatenate([-value[None], -slopes, *triangle])), None

    first = state, state_slopes, jnp.zeros((size + 1) * (size + 2) // 2, x.dtype)
    sums = loops.scan_while(lambda _: jnp.bool_(True), hoisted(add, first, points), first, points, start)[0][
        2
    ]
    return sums[0], sums[1 : size + 1], from_triangle(sums[size + 1 :], size)
