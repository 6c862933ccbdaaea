"""Runs a function of one series in the way that suits the platform.

A CPU takes one series at a time through a compiled function, so that each pays only for its own length,
gaps and iterations. An accelerator takes them side by side. Which it is becomes known only when the call
is lowered, so the function is traced for a CPU, and again if need be.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from jts._backend import platforms, series_call
from jts._types import Tree

_LANES = 32  # This many series in lockstep fill several of a CPU's vector registers.


def in_lockstep[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """`per_series` for a short scalar step that every series takes alike: a CPU does it in vectors."""
    return per_series(function, lanes=_LANES)


def per_series[**P, R](
    function: Callable[P, R], *, lanes: int | None = None, pairing: Callable[..., Array] | None = None
) -> Callable[P, R]:
    """Marks `function` as the work of one series. Its arrays must arrive as arguments.

    Args:
        function: The work. Within it, any other `per_series` function is a plain call.
        lanes: How many series a CPU takes side by side.
        pairing: For reverse mode, a cheaper way to the inner product of the result with a cotangent,
            which it takes before the function's own arguments.
    """

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        if platforms.is_within_series():
            return function(*args, **kwargs)
        leaves, tree = jax.tree.flatten((args, kwargs))
        arrays = [leaf for leaf in leaves if isinstance(leaf, jax.Array)]
        static = [None if isinstance(leaf, jax.Array) else leaf for leaf in leaves]

        def apply(callee: Callable, *arrays: Array) -> Tree:
            given = iter(arrays)
            args, kwargs = jax.tree.unflatten(tree, [next(given) if x is None else x for x in static])
            return callee(*args, **kwargs)

        with platforms.within_series(platforms.CPU):
            trace = jax.make_jaxpr(functools.partial(apply, function), return_shape=True)
            traced, result = trace(*map(series_call.type_of, arrays))
        types, result_tree = jax.tree.flatten(result)
        mesh = jax.sharding.get_abstract_mesh()

        def program(*arrays: Array) -> Sequence[Array]:
            if platforms.current() == platforms.CPU and jax.sharding.get_abstract_mesh() == mesh:
                return jax.core.eval_jaxpr(traced.jaxpr, traced.consts, *arrays)
            return jax.tree.leaves(apply(function, *arrays))  # A trace holds only for its platform and mesh.

        def paired(cotangents: dict[int, Array], *arrays: Array) -> Array:
            assert pairing is not None
            filled = [cotangents.get(index, jnp.zeros(x.shape, x.dtype)) for index, x in enumerate(types)]
            return apply(functools.partial(pairing, jax.tree.unflatten(result_tree, filled)), *arrays)

        call = series_call.Call(program, tuple(types), lanes, paired if pairing else None)
        return jax.tree.unflatten(result_tree, series_call.bind(call, (), *arrays))

    return wrapped
