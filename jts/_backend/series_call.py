"""The primitive behind `per_series`: a call that remembers each `vmap` until it is lowered.

It is a primitive because the choice between a loop and a batch has to survive differentiation, which
`custom_vmap` does not. Reverse mode recomputes each series, so no tape spans the batch.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.core import ShapedArray
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from jts._backend import placement, platforms, side_by_side
from jts._backend.rewriting import Program
from jts._backend.rules import restrict
from jts._backend.side_by_side import Levels
from jts._backend.whole_loop import lower_for_cpu


@dataclasses.dataclass(frozen=True)
class Call:
    """A program for one series, the types of its results, and the options of `per_series`."""

    program: Program
    types: tuple[jax.ShapeDtypeStruct, ...]
    lanes: int | None
    pairing: Callable[..., Array] | None = None


def bind(call: Call, levels: Levels, *args: Array) -> Sequence[Array]:
    return _call_p.bind(*args, call=call, levels=levels)


def type_of(array: Array | ShapedArray, batch_axes: int = 0) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(array.shape[batch_axes:], array.dtype)


def _result_types(*args: ShapedArray, call: Call, levels: Levels) -> list[ShapedArray]:
    batch = side_by_side.batch_shape(levels, args)
    # A result without the current mesh could not be mapped over a sharded axis later.
    whole = jax.NamedSharding(jax.sharding.get_abstract_mesh(), jax.P())
    return [ShapedArray((*batch, *x.shape), x.dtype, sharding=whole) for x in call.types]


def _evaluate(*args: Array, call: Call, levels: Levels) -> Sequence[Array]:
    # To find the source of a NaN or an infinity, `jit` would bind this primitive again, without end.
    with jax.disable_jit(False), platforms.unchecked():
        return jax.jit(functools.partial(bind, call, levels))(*args)


def _batch(
    _: object, args: Sequence[Array], axes: Sequence[int | None], *, call: Call, levels: Levels
) -> tuple[Sequence[Array], Sequence[int | None]]:
    mapped = tuple(axis is not None for axis in axes)
    if not any(mapped):
        return bind(call, levels, *args), [None] * len(call.types)
    args = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(args, axes)]
    batched: Program = functools.partial(bind, call, (mapped, *levels))
    sharding = jax.typeof(args[mapped.index(True)]).sharding
    if sharding.spec[0] is not None:  # The series are sharded, so each device loops over its own.
        split = jax.P(sharding.spec[0])
        specs = tuple(split if flag else jax.P() for flag in mapped)
        batched = jax.shard_map(batched, mesh=sharding.mesh, in_specs=specs, out_specs=split, check_vma=False)
    return batched(*args), [0] * len(call.types)


@dataclasses.dataclass(frozen=True)
class _Derivative:
    """The linear map from the tangents of the perturbed arguments to those of the real results."""

    call: Call
    perturbed: tuple[bool, ...]
    real: tuple[int, ...]

    def __call__(self, *args: Array) -> Sequence[Array]:
        primals, tangents = args[: len(self.perturbed)], args[len(self.perturbed) :]
        function, point = restrict(self._selecting(self.real), primals, self.perturbed)
        return jax.jvp(function, point, tangents)[1]

    def pull_back(self, used: Sequence[int], *args: Array) -> Sequence[Array]:
        primals, cotangents = args[: len(self.perturbed)], args[len(self.perturbed) :]
        results = [self.real[index] for index in used]
        if self.call.pairing is None:
            function, point = restrict(self._selecting(results), primals, self.perturbed)
            return jax.vjp(function, *point)[1](list(cotangents))
        paired = functools.partial(self.call.pairing, dict(zip(results, cotangents)))
        function, point = restrict(paired, primals, self.perturbed)
        return jax.grad(lambda point: function(*point))(point)

    def _selecting(self, results: Sequence[int]) -> Program:
        def selected(*primals: Array) -> list[Array]:
            outputs = self.call.program(*primals)
            return [outputs[index] for index in results]

        return selected


def _jvp(
    primals: Sequence[Array], tangents: Sequence, *, call: Call, levels: Levels
) -> tuple[Sequence[Array], list]:
    outputs = bind(call, levels, *primals)
    perturbed = tuple(not isinstance(tangent, ad.Zero) for tangent in tangents)
    active = [index for index, flag in enumerate(perturbed) if flag]
    real = tuple(i for i, result in enumerate(call.types) if jnp.issubdtype(result.dtype, jnp.inexact))
    changes = bind(
        Call(_Derivative(call, perturbed, real), tuple(call.types[index] for index in real), call.lanes),
        tuple(mapped + tuple(mapped[index] for index in active) for mapped in levels),
        *primals,
        *(tangents[index] for index in active),
    )
    known = dict(zip(real, changes))
    zeros = [ad.Zero(jax.typeof(output).to_tangent_aval()) for output in outputs]
    return outputs, [known.get(index, zero) for index, zero in enumerate(zeros)]


def _transpose(cotangents: Sequence, *args: Any, call: Call, levels: Levels) -> Sequence[Array | None]:
    derivative = cast(_Derivative, call.program)
    count = len(derivative.perturbed)
    used = [index for index, x in enumerate(cotangents) if not isinstance(x, ad.Zero)]
    if not used:
        return [None] * len(args)
    shared = [  # For each linear argument, the batch axes along which it is shared.
        tuple(depth for depth, mapped in enumerate(levels) if not mapped[index])
        for index in range(count, len(args))
    ]
    linear = [x.aval if ad.is_undefined_primal(x) else x for x in args[count:]]
    types = tuple(type_of(x, len(levels) - len(axes)) for x, axes in zip(linear, shared))
    pulled = bind(
        Call(functools.partial(derivative.pull_back, used), types, call.lanes),
        tuple(mapped[:count] + (True,) * len(used) for mapped in levels),
        *args[:count],
        *(cotangents[index] for index in used),
    )
    return [None] * count + [
        cotangent.sum(axes) if ad.is_undefined_primal(x) else None
        for x, cotangent, axes in zip(args[count:], pulled, shared)
    ]


def _one_at_a_time(*args: Array, call: Call, levels: Levels) -> Sequence[Array]:
    def looped(program: Program, lanes: int | None) -> Program:
        for mapped in reversed(levels):
            program = functools.partial(_loop, program, mapped, lanes)
        return program

    with platforms.within_series(platforms.CPU):
        if any(map(jax.export.is_symbolic_dim, side_by_side.batch_shape(levels, args))):
            return looped(functools.partial(lower_for_cpu, call.program), None)(*args)
        return lower_for_cpu(
            looped(call.program, call.lanes), *args, maps=len(levels), in_vectors=bool(call.lanes)
        )


def _loop(program: Program, mapped: Sequence[bool], lanes: int | None, *args: Array) -> Sequence[Array]:
    function, batch = restrict(program, args, mapped)
    return lax.map(lambda row: function(*row), batch, batch_size=lanes)


def _on_platform(on_cpu: bool, *args: Array, call: Call, levels: Levels) -> Sequence[Array]:
    platform = platforms.selected() or (platforms.CPU if on_cpu else placement.accelerator())
    if platform.side_by_side:
        return side_by_side.run(platform, call.program, levels, *args)
    return _one_at_a_time(*args, call=call, levels=levels)


def _lower(on_cpu: bool, context: mlir.LoweringRuleContext, *args: object, **params: object) -> Sequence:
    """Forgets which arguments vary across a `shard_map`, which the work of one series need not track."""
    given = cast(Sequence[ShapedArray], context.avals_in)
    types = [ShapedArray(x.shape, x.dtype, x.weak_type, sharding=x.sharding) for x in given]
    rule = mlir.lower_fun(functools.partial(_on_platform, on_cpu), multiple_results=True)
    return rule(context.replace(avals_in=types), *args, **params)


_call_p = core.Primitive("jts_per_series")
_call_p.multiple_results = True
_call_p.def_impl(_evaluate)
_call_p.def_abstract_eval(_result_types)
batching.fancy_primitive_batchers[_call_p] = _batch
ad.primitive_jvps[_call_p] = _jvp
ad.primitive_transposes[_call_p] = _transpose
mlir.register_lowering(_call_p, functools.partial(_lower, False))
mlir.register_lowering(_call_p, functools.partial(_lower, True), "cpu")
