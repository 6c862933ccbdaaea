"""Differentiation rules for functions whose fast form JAX cannot differentiate well."""

from collections.abc import Callable, Sequence
from typing import cast

import jax
from jax.custom_derivatives import SymbolicZero

from jts._types import Tree


def restrict(function: Callable, args: Sequence, free: Sequence[bool]) -> tuple[Callable, tuple]:
    """Returns `function` of its `free` arguments alone, and their present values."""
    fixed = [None if flag else x for x, flag in zip(args, free)]

    def restricted(*values: Tree) -> Tree:
        remaining = iter(values)
        return function(*(next(remaining) if flag else x for x, flag in zip(fixed, free)))

    return restricted, tuple(x for x, flag in zip(args, free) if flag)


def is_perturbed(tangent: Tree) -> bool:
    """Whether any leaf of a `custom_jvp` tangent is more than a symbolic zero."""
    return not all(isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(tangent))


def sparse_jvp(function: Callable, primals: tuple, tangents: tuple) -> tuple[Tree, Tree]:
    """`jax.jvp` that spends nothing on symbolic zeros."""
    leaves, tree = jax.tree.flatten(primals)
    changes = jax.tree.leaves(tangents)
    free = [is_perturbed(change) for change in changes]
    restricted, point = restrict(lambda *x: function(*jax.tree.unflatten(tree, x)), leaves, free)
    return jax.jvp(restricted, point, tuple(x for x, flag in zip(changes, free) if flag))


def with_reference[F: Callable](fast: F, reference: Callable) -> F:
    """Evaluates `fast`, but differentiates `reference`, which computes the same values."""
    function = jax.custom_jvp(lambda *args: fast(*args))
    function.defjvp(lambda x, dx: sparse_jvp(reference, x, dx), symbolic_zeros=True)
    return cast(F, function)
