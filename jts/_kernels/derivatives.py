"""Differentiation of kernels whose fast form has loops of data-dependent length."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

F = TypeVar("F", bound=Callable[..., Any])
Tree = TypeVar("Tree")


def restrict(function: Callable, args: Sequence, free: Sequence[bool]) -> tuple[Callable, tuple]:
    """Returns `function` of its `free` arguments alone, and their present values."""
    fixed = [None if flag else x for x, flag in zip(args, free)]

    def restricted(*values: Any) -> Any:
        remaining = iter(values)
        return function(*(next(remaining) if flag else x for x, flag in zip(fixed, free)))

    return restricted, tuple(x for x, flag in zip(args, free) if flag)


def is_perturbed(tangent: Any) -> bool:
    """Whether any leaf of a `custom_jvp` tangent is more than a symbolic zero."""
    return not all(isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(tangent))


def sparse_jvp(function: Callable, primals: tuple, tangents: tuple) -> tuple[Any, Any]:
    """`jax.jvp` that spends nothing on symbolic zeros."""
    leaves, tree = jax.tree.flatten(primals)
    changes = jax.tree.leaves(tangents)
    free = [is_perturbed(change) for change in changes]
    restricted, point = restrict(lambda *x: function(*jax.tree.unflatten(tree, x)), leaves, free)
    return jax.jvp(restricted, point, tuple(x for x, flag in zip(changes, free) if flag))


def with_reference(fast: F, reference: Callable) -> F:
    """Evaluates `fast`, but differentiates `reference`, which computes the same values."""
    function: Any = jax.custom_jvp(lambda *args: fast(*args))
    function.defjvp(lambda x, dx: sparse_jvp(reference, x, dx), symbolic_zeros=True)
    return function


def value_and_jacobian(function: Callable[[Array], Any], x: Array) -> tuple[Any, Any]:
    """Forward mode along every coordinate of the vector `x`, which becomes the leading axis."""
    along = jax.vmap(lambda direction: jax.jvp(function, (x,), (direction,)), out_axes=(None, 0))
    return along(jnp.eye(x.size, dtype=x.dtype))


def jacobian_by_rows(function: Callable[[Array], Array], x: Array) -> Array:
    """Forward mode, one coordinate at a time, so that a Hessian needs only a gradient's memory."""
    return lax.map(lambda row: jax.jvp(function, (x,), (row,))[1], jnp.eye(x.size, dtype=x.dtype))


def gate_gradient(is_open: Array, tree: Tree) -> Tree:
    """The identity, whose derivative is exactly zero, even against NaN, unless `is_open`."""
    return jax.tree.map(lambda x: jnp.where(is_open, x, lax.stop_gradient(x)), tree)
