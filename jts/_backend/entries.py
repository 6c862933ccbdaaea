"""Runs a scan over small arrays as a scan over their entries.

Under `vmap`, every entry is then one vector over the series. Shifts, slices and joins become mere
renaming, and XLA fuses what is left, all of one shape, into a few kernels that keep it in registers.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend import core

from jts._backend import releases
from jts._types import AnyArray, Tree

_ELEMENTWISE = """
abs add add_any and convert_element_type copy div eq exp expm1 ge gt integer_pow is_finite le log log1p
logistic lt max min mul ne neg not or rsqrt select_n sign sqrt square stop_gradient sub tanh
""".split()  # noqa: SIM905
_STEPS_PER_KERNEL = 4  # With more steps, a kernel has more intermediate values than it can take as arguments.


class _Entry:
    """Wraps a traced number, so that NumPy can rearrange it without looking inside."""

    def __init__(self, value: AnyArray) -> None:
        self.value = value


def _broadcast(x: np.ndarray, *, shape: tuple, broadcast_dimensions: tuple, **_: object) -> np.ndarray:
    new_axes = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, new_axes), shape)


def _slice(x: np.ndarray, *, start_indices: tuple, limit_indices: tuple, strides: tuple | None) -> np.ndarray:
    index: tuple = (*map(slice, start_indices, limit_indices, strides or [1] * x.ndim), ...)
    return x[index]


def _reshape(x: np.ndarray, *, new_sizes: tuple, dimensions: tuple | None, **_: object) -> np.ndarray:
    return x.transpose(dimensions or range(x.ndim)).reshape(new_sizes)


def _pad(x: np.ndarray, fill: np.ndarray, *, padding_config: tuple) -> np.ndarray:
    for axis, (before, after, between) in enumerate(padding_config):
        length, stride = x.shape[axis], between + 1
        source, offset = np.divmod(np.arange(-before, max(length * stride - between, 0) + after), stride)
        filled = np.concatenate([x, np.broadcast_to(fill, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))], axis)
        x = filled.take(np.where((source >= 0) & (source < length) & (offset == 0), source, length), axis)
    return x


_REARRANGEMENTS: dict[str, Callable] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "pad": _pad,
    "reshape": _reshape,
    "slice": _slice,
    "split": lambda x, *, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "squeeze": lambda x, *, dimensions: x.squeeze(dimensions),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "unstack": lambda x, *, axis: [x.take([i], axis).squeeze(axis) for i in range(x.shape[axis])],
    "transpose": lambda x, *, permutation: x.transpose(permutation),
}


def scan_by_entries[Carry](step: Callable, carry: Carry, xs: Tree) -> tuple[Carry, Tree] | None:
    """`lax.scan`, or None if the step does more than arithmetic and rearrangement, or JAX is too new."""
    first = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), xs)
    traced, shapes = jax.make_jaxpr(step, return_shape=True)(carry, first)
    if not (releases.is_measured() and _is_supported(traced.jaxpr)):
        return None
    types, tree = jax.tree.flatten(shapes)
    carried, inputs, length = jax.tree.leaves(carry), jax.tree.leaves(xs), len(jax.tree.leaves(xs)[0])
    constants = [_boxed(_entries(x), x.shape) for x in traced.consts]

    def by_entries(state: list, row: list) -> tuple[list, list]:
        args = [_boxed(values, x.shape) for values, x in zip(state + row, traced.in_avals)]
        results = _evaluate(traced.jaxpr, constants, args)
        values = [[jnp.asarray(entry.value, x.dtype) for entry in y.flat] for y, x in zip(results, types)]
        return values[: len(state)], values[len(state) :]

    state = [_entries(jnp.asarray(x, like.dtype)) for x, like in zip(carried, types)]
    state, outputs = _scan_in_groups(by_entries, state, [_entries(x, 1) for x in inputs], length)
    leading = [()] * len(state) + [(length,)] * len(outputs)
    return jax.tree.unflatten(tree, map(_joined, state + outputs, leading, types))


def _scan_in_groups(step: Callable, state: list, xs: list, length: int) -> tuple[list, list]:
    """Takes two groups of steps in an iteration, so that neither writes the buffers that it reads.

    With one, XLA would copy many of the entries, each in a kernel of its own.
    """

    def group(state: list, xs: list) -> tuple[list, list]:
        state, outputs = lax.scan(step, state, xs, _STEPS_PER_KERNEL, unroll=True)
        return lax.optimization_barrier(state), outputs

    count = length // (2 * _STEPS_PER_KERNEL) * 2
    grouped = jax.tree.map(lambda x: x[: count * _STEPS_PER_KERNEL].reshape(count, _STEPS_PER_KERNEL), xs)
    state, outputs = lax.scan(group, state, grouped, count, unroll=2)
    outputs = jax.tree.map(jnp.ravel, outputs)
    done = count * _STEPS_PER_KERNEL
    if done == length:
        return state, outputs
    state, rest = lax.scan(step, state, jax.tree.map(lambda x: x[done:], xs), length - done)
    return state, jax.tree.map(jnp.append, outputs, rest)


def _entries(x: AnyArray, leading_axes: int = 0) -> list[AnyArray]:
    return [x[(..., *index)] for index in np.ndindex(x.shape[leading_axes:])]


def _joined(values: Sequence[AnyArray], leading: tuple[int, ...], like: jax.ShapeDtypeStruct) -> Array:
    shape = (*leading, *like.shape)
    return jnp.stack(values, -1).reshape(shape) if values else jnp.zeros(shape, like.dtype)


def _boxed(values: Iterable, shape: tuple[int, ...]) -> np.ndarray:
    return np.array([_Entry(value) for value in values], object).reshape(shape)


def _is_supported(jaxpr: core.Jaxpr) -> bool:
    return all(
        _is_supported(equation.params["jaxpr"].jaxpr)
        if equation.primitive.name == "jit"
        else equation.primitive.name in (*_ELEMENTWISE, *_REARRANGEMENTS, "iota")
        for equation in jaxpr.eqns
    )


def _evaluate(
    jaxpr: core.Jaxpr, constants: Sequence[np.ndarray], args: Sequence[np.ndarray]
) -> list[np.ndarray]:
    known = dict(zip(itertools.chain(jaxpr.constvars, jaxpr.invars), (*constants, *args)))

    def read(variable: core.Var | core.Literal) -> np.ndarray:
        if isinstance(variable, core.Literal):
            value = np.asarray(variable.val, getattr(variable.aval, "dtype", None))
            return _boxed(_entries(value), value.shape)
        return known[variable]

    for equation in jaxpr.eqns:
        known.update(zip(equation.outvars, _apply(equation, *map(read, equation.invars))))
    return list(map(read, jaxpr.outvars))


def _apply(equation: core.JaxprEqn, *args: np.ndarray) -> list[np.ndarray]:
    name, params = equation.primitive.name, equation.params
    if name == "jit":
        inner = params["jaxpr"]
        return _evaluate(inner.jaxpr, [_boxed(_entries(x), x.shape) for x in inner.consts], args)
    if name == "iota":
        counts = np.indices(params["shape"], params["dtype"])[params["dimension"]]
        return [_boxed(_entries(counts), counts.shape)]
    if name in _REARRANGEMENTS:
        results = _REARRANGEMENTS[name](*args, **params)
        return results if equation.primitive.multiple_results else [results]
    operation, operands = functools.partial(equation.primitive.bind, **params), np.broadcast(*args)
    return [_boxed((operation(*(entry.value for entry in each)) for each in operands), operands.shape)]
