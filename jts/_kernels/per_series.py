"""Runs a function of one series in the way that suits the platform.

Under `vmap`, a `cond` runs both branches and a `while_loop` lasts as long as its slowest member.
An accelerator accepts that for the sake of width. A CPU does better to take one series at a time
through a compiled function: each series then pays only for its own length, gaps and iterations.

`per_series` is a JAX primitive because that choice has to survive differentiation, which
`custom_vmap` does not. Reverse mode recomputes each series, so no tape spans the batch.
"""

import contextlib
import contextvars
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from jts._kernels.derivatives import restrict
from jts._kernels.whole_loop import Program, compile_whole

P = ParamSpec("P")
R = TypeVar("R")
Levels = tuple[tuple[bool, ...], ...]  # For each vmap, outermost first: the arguments that it maps.
Types = tuple[jax.ShapeDtypeStruct, ...]

_LANES = 32
_inside = contextvars.ContextVar("inside_per_series", default=False)


def in_lockstep(function: Callable[P, R]) -> Callable[P, R]:
    """`per_series` for a short scalar step that every series takes alike: a CPU does it in vectors."""
    return per_series(function, _LANES)


def per_series(function: Callable[P, R], lanes: int | None = None) -> Callable[P, R]:
    """Marks `function` as the work of one series. Its arrays must arrive as arguments."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        if _inside.get():
            return function(*args, **kwargs)
        leaves, tree = jax.tree.flatten((args, kwargs))
        dynamic = [isinstance(leaf, jax.Array) for leaf in leaves]

        def flat(*leaves: Any) -> R:
            args, kwargs = jax.tree.unflatten(tree, leaves)
            return function(*args, **kwargs)

        of_arrays, arrays = restrict(flat, leaves, dynamic)
        with _tracing():
            traced, result = jax.make_jaxpr(of_arrays, return_shape=True)(*map(_type, arrays))
        types, result_tree = jax.tree.flatten(result)
        mesh = jax.sharding.get_abstract_mesh()

        def program(*arrays: Array) -> Sequence[Array]:
            if jax.sharding.get_abstract_mesh() == mesh:
                return core.jaxpr_as_fun(traced)(*arrays)
            return jax.tree.leaves(of_arrays(*arrays))  # A trace holds only on its own mesh.

        outputs = _call_p.bind(*arrays, program=program, types=tuple(types), levels=(), lanes=lanes)
        return jax.tree.unflatten(result_tree, outputs)

    return wrapped


@contextlib.contextmanager
def conventions() -> Iterator[None]:
    """The kernels' own settings, whatever the caller's are; GPUs would default to TF32."""
    with (
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


@contextlib.contextmanager
def _tracing() -> Iterator[None]:
    """Within one `per_series` function, any other is a plain call."""
    token = _inside.set(True)
    try:
        with conventions():
            yield
    finally:
        _inside.reset(token)


def _type(array: Any, batch_axes: int = 0) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(array.shape[batch_axes:], array.dtype)


def _batch_shape(args: Sequence[Any], levels: Levels) -> tuple[int, ...]:
    sizes = []
    for depth, mapped in enumerate(levels):
        index = mapped.index(True)
        sizes.append(args[index].shape[sum(outer[index] for outer in levels[:depth])])
    return tuple(sizes)


def _result_types(*args: Any, types: Types, levels: Levels, **_: Any) -> list[Any]:
    batch = _batch_shape(args, levels)
    return [jax.core.ShapedArray(batch + result.shape, result.dtype) for result in types]


def _batch(_: Any, args: Sequence[Array], axes: Sequence[int | None], **params: Any) -> Any:
    mapped = tuple(axis is not None for axis in axes)
    if not any(mapped):
        return _call_p.bind(*args, **params), [None] * len(params["types"])
    args = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(args, axes)]
    call: Program = functools.partial(_call_p.bind, **{**params, "levels": (mapped, *params["levels"])})
    sharding = jax.typeof(args[mapped.index(True)]).sharding
    if sharding.spec[0] is not None:  # The series are sharded, so each device loops over its own.
        split = jax.P(sharding.spec[0])
        specs = tuple(split if flag else jax.P() for flag in mapped)
        call = jax.shard_map(call, mesh=sharding.mesh, in_specs=specs, out_specs=split, check_vma=False)
    outputs = call(*args)
    return outputs, [0] * len(outputs)


@dataclasses.dataclass(frozen=True)
class _Derivative:
    """The linear map from the tangents of the perturbed arguments to those of the real results."""

    program: Program
    perturbed: tuple[bool, ...]
    real: tuple[int, ...]

    def __call__(self, *args: Array) -> Sequence[Array]:
        function, point = self._at(args, self.real)
        return jax.jvp(function, point, args[len(self.perturbed) :])[1]

    def pull_back(self, used: Sequence[int], *args: Array) -> Sequence[Array]:
        function, point = self._at(args, [self.real[index] for index in used])
        return jax.vjp(function, *point)[1](list(args[len(self.perturbed) :]))

    def _at(self, args: Sequence[Array], results: Sequence[int]) -> tuple[Program, tuple]:
        def selected(*primals: Array) -> list[Array]:
            outputs = self.program(*primals)
            return [outputs[index] for index in results]

        return restrict(selected, args[: len(self.perturbed)], self.perturbed)


def _jvp(
    primals: Any, tangents: Any, *, program: Program, types: Types, levels: Levels, lanes: int | None
) -> Any:
    outputs = _call_p.bind(*primals, program=program, types=types, levels=levels, lanes=lanes)
    perturbed = tuple(not isinstance(tangent, ad.Zero) for tangent in tangents)
    active = [index for index, flag in enumerate(perturbed) if flag]
    real = tuple(i for i, result in enumerate(types) if jnp.issubdtype(result.dtype, jnp.inexact))
    changes = _call_p.bind(
        *primals,
        *(tangents[index] for index in active),
        program=_Derivative(program, perturbed, real),
        types=tuple(types[index] for index in real),
        levels=tuple(mapped + tuple(mapped[index] for index in active) for mapped in levels),
        lanes=lanes,
    )
    known = dict(zip(real, changes))
    zeros = [ad.Zero(jax.typeof(output).to_tangent_aval()) for output in outputs]
    return outputs, [known.get(index, zero) for index, zero in enumerate(zeros)]


def _transpose(
    cotangents: Any, *args: Any, program: _Derivative, levels: Levels, lanes: int | None, **_: Any
) -> Any:
    count = len(program.perturbed)
    used = [index for index, x in enumerate(cotangents) if not isinstance(x, ad.Zero)]
    if not used:
        return [None] * len(args)
    shared = [  # For each linear argument, the batch axes along which it is shared.
        tuple(depth for depth, mapped in enumerate(levels) if not mapped[index])
        for index in range(count, len(args))
    ]
    linear = [x.aval if ad.is_undefined_primal(x) else x for x in args[count:]]
    pulled = _call_p.bind(
        *args[:count],
        *(cotangents[index] for index in used),
        program=functools.partial(program.pull_back, used),
        types=tuple(_type(x, len(levels) - len(axes)) for x, axes in zip(linear, shared)),
        levels=tuple(mapped[:count] + (True,) * len(used) for mapped in levels),
        lanes=lanes,
    )
    return [None] * count + [
        cotangent.sum(axes) if ad.is_undefined_primal(x) else None
        for x, cotangent, axes in zip(args[count:], pulled, shared)
    ]


def _one_at_a_time(
    *args: Array, program: Program, levels: Levels, lanes: int | None, **_: Any
) -> Sequence[Array]:
    def loop(inner: Program, mapped: Sequence[bool], *args: Array) -> Sequence[Array]:
        function, batch = restrict(inner, args, mapped)
        return lax.map(lambda row: function(*row), batch, batch_size=lanes)

    for mapped in reversed(levels):
        program = functools.partial(loop, program, mapped)
    with _tracing():
        return compile_whole(program, *args)


def _side_by_side(*args: Array, program: Program, levels: Levels, **_: Any) -> Sequence[Array]:
    for mapped in reversed(levels):
        program = jax.vmap(program, tuple(0 if flag else None for flag in mapped))
    with _tracing():
        return program(*args)


_call_p = core.Primitive("jts_per_series")
_call_p.multiple_results = True
_call_p.def_abstract_eval(_result_types)
batching.fancy_primitive_batchers[_call_p] = _batch
ad.primitive_jvps[_call_p] = _jvp
ad.primitive_transposes[_call_p] = _transpose
mlir.register_lowering(_call_p, mlir.lower_fun(_side_by_side, multiple_results=True))
mlir.register_lowering(_call_p, mlir.lower_fun(_one_at_a_time, multiple_results=True), "cpu")


@_call_p.def_impl
def _evaluate(*args: Array, **params: Any) -> Sequence[Array]:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_call_p.bind, **params))(*args)
