"""A curvature for any likelihood, from the slopes of its points' log densities.

Their outer products estimate the information (Berndt, Hall, Hall and Hausman 1974), and assume nothing of the
distribution. The coordinates should be scaled so that a typical point's slope is about one.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jts._backend import loops, platforms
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
    step: Callable[[Tree, Array, Tree], tuple[Array, Array, Array | None]],
    x: Array,
    logarithmic: Array,
    points: Tree,
    start: Array,
) -> Evaluation:
    """`evaluate` for a recursion over `points[start:]`, as running sums that store nothing over time.

    `begin(x)` gives the parameters and the first state. `step(params, state, point)` gives the next state,
    the point's log density, and None or a vector whose slopes have Fisher's information as outer products.
    """
    (params, state), (params_slopes, state_slopes) = value_and_jacobian(begin, x)
    size, is_packed = len(x), platforms.current().side_by_side  # A CPU prefers whole rows to a triangle.

    def add(carry: Tree, point: Tree) -> tuple[Tree, None]:
        state, state_slopes, loss, gradient, curvature = carry
        (state, value, _), (state_slopes, slopes, factors) = push_forward(
            lambda params, state: step(params, state, point), (params, state), (params_slopes, state_slopes)
        )
        for row in [_tempered(slopes, logarithmic)] if factors is None else factors.T:
            curvature += (
                jnp.concatenate([row[i] * row[i:] for i in range(size)]) if is_packed else row[:, None] * row
            )
        return (state, state_slopes, loss - value, gradient - slopes, curvature), None

    blank = jnp.zeros(size * (size + 1) // 2 if is_packed else (size, size), x.dtype)
    first = state, state_slopes, jnp.zeros((), x.dtype), jnp.zeros_like(x), blank
    last, _ = loops.scan_while(lambda _: jnp.bool_(True), hoisted(add, first, points), first, points, start)
    return last[2], last[3], from_triangle(last[4], size) if is_packed else last[4]
