"""Pairs two implementations of a likelihood, so that each derivative takes the cheaper one."""

from collections.abc import Callable
from typing import NamedTuple

import jax
from jax import Array

from jts._backend.per_series import per_series
from jts._backend.rules import is_perturbed, sparse_jvp, with_reference
from jts._kernels.derivatives import jacobian_by_rows, value_and_jacobian
from jts._types import Tree

Scalar = Callable[[Array, Tree], Array]


class Objective(NamedTuple):
    """One scalar function of a short vector and of data, in two implementations.

    `fast` allows forward mode only, which is the cheaper way to differentiate by a short vector.
    `plain` allows every transformation, and gives the derivatives by the data in O(T).
    """

    fast: Scalar
    plain: Scalar

    def __call__(self, x: Array, data: Tree) -> Array:
        function = jax.custom_jvp(lambda x, data: per_series(self.fast)(x, data))
        function.defjvp(self._jvp, symbolic_zeros=True)
        return function(x, data)

    def value_and_gradient(self, x: Array, data: Tree) -> tuple[Array, Array]:
        """The value, and the gradient by `x`."""
        either = with_reference(self._forward, jax.value_and_grad(self.plain))
        return per_series(either, pairing=self._weighted_sum)(x, data)

    def gradient(self, x: Array, data: Tree) -> Array:
        """The gradient by `x`."""
        return self.value_and_gradient(x, data)[1]

    def hessian(self, x: Array, data: Tree) -> Array:
        """The second derivatives by `x`."""

        def fast(x: Array, data: Tree) -> Array:
            return jacobian_by_rows(lambda x: self._forward(x, data)[1], x)

        return per_series(with_reference(fast, jax.hessian(self.plain)))(x, data)

    def _forward(self, x: Array, data: Tree) -> tuple[Array, Array]:
        return value_and_jacobian(lambda x: self.fast(x, data), x)

    def _weighted_sum(self, weights: tuple[Array, Array], x: Array, data: Tree) -> Array:
        """A weighted sum of the value and the gradient takes one tangent, and no reverse pass."""
        value, slope = jax.jvp(lambda x: self.plain(x, data), (x,), (weights[1],))
        return weights[0] * value + slope

    def _jvp(self, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
        if is_perturbed(tangents[1]):
            return sparse_jvp(per_series(self.plain), primals, tangents)
        value, gradient = self.value_and_gradient(*primals)
        return value, (gradient * tangents[0]).sum()
