"""Compiles loops on CPU as single functions.

XLA's CPU runtime dispatches each operation of a loop body on its own, which costs many times the
arithmetic of a filter step. An undocumented attribute makes it emit a call as one function instead.
This file is the only user of that attribute, and no result depends on it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core
from jax.interpreters import mlir, partial_eval

from jts._kernels import lapack_batches

Program = Callable[..., Sequence[Array]]

# XLA hands matrix products, factorisations and large reductions to libraries, which a single
# function cannot call. Only the operations named here are known to be safe.
_INLINE_NAMES = """
abs add add_any and argmax argmin asin asinh atanh broadcast_in_dim ceil checkpoint clamp closed_call
concatenate cond convert_element_type copy cos cosh custom_jvp_call div dynamic_slice dynamic_update_slice
empty empty2 eq exp expm1 floor gather ge gt igammac integer_pow iota is_finite jit le log log1p lt lt_to
max min mul ne neg not one_minus_square optimization_barrier or pad platform_index pow reduce_precision rem
remat2 reshape rev round rsqrt scan select_n sign sin sinh slice split sqrt square squeeze stack
stop_gradient sub tanh tile transpose unstack while xor
"""
_INLINE = frozenset(_INLINE_NAMES.split())
_LOOPS = ("scan", "while")
_REDUCTIONS = frozenset(["reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum"])
_LIBRARY_REDUCTION_SIZE = 4096


def compile_whole(program: Program, *args: Array) -> Sequence[Array]:
    """Evaluates `program` as one function or, failing that, each of its loops as one."""
    traced = jax.make_jaxpr(program)(*args)
    # XLA cannot see that a result of a marked loop goes unused, so dead code is removed here.
    live, _ = partial_eval.dce_jaxpr(traced.jaxpr, [True] * len(traced.out_avals), instantiate=True)
    if _is_inline(live) and any(equation.primitive.name in _LOOPS for equation in live.eqns):
        return _as_one_function(partial(jax.core.eval_jaxpr, live, traced.consts), *args)
    return jax.core.eval_jaxpr(_rewritten(live), traced.consts, *args)


def _as_one_function(program: Program, *args: Array) -> Sequence[Array]:
    # XLA aborts on an argument that the function never reads. So empty ones are made inside, the
    # barrier keeps constant ones from being folded in, and each is also returned.
    def function(arrays: Sequence[Array]) -> tuple[Sequence[Array], Sequence[Array]]:
        given = iter(arrays)
        return program(*(next(given) if x.size else jax.numpy.zeros(x.shape, x.dtype) for x in args)), arrays

    outputs, _ = jax.jit(function)(jax.lax.optimization_barrier([x for x in args if x.size]))
    return set_xla_metadata(outputs, xla_cpu_small_call="true", inlineable="false")


def _is_inline(jaxpr: Any) -> bool:
    return all(map(_is_inline_equation, jaxpr.eqns))


def _is_inline_equation(equation: Any) -> bool:
    name = equation.primitive.name
    if name in _REDUCTIONS:
        operand = equation.invars[0].aval
        return operand.size < _LIBRARY_REDUCTION_SIZE or operand.dtype.kind != "f"
    if name == "scatter":  # With a single index, XLA turns it into a dynamic update.
        return equation.invars[1].aval.ndim == 1
    if platforms := equation.params.get("branches_platforms"):
        on_cpu = next(i for i, names in enumerate(platforms) if names is None or "cpu" in names)
        return _is_inline(equation.params["branches"][on_cpu].jaxpr)
    return name in _INLINE and all(map(_is_inline, core.jaxprs_in_params(equation.params)))


def _rewritten(node: Any) -> Any:
    """A jaxpr, or a parameter that holds some, with its outermost safe loops marked."""
    if isinstance(node, tuple) and any(core.jaxprs_in_params({"": node})):
        return getattr(node, "_make", tuple)(map(_rewritten, node))
    if isinstance(node, core.Jaxpr):
        return node.replace(eqns=[_rewritten_equation(equation) for equation in node.eqns])
    if isinstance(node, core.ClosedJaxpr):
        return node.replace(jaxpr=_rewritten(node.jaxpr))
    return node


def _rewritten_equation(equation: Any) -> Any:
    if equation.primitive.name in _LOOPS and _is_inline_equation(equation):
        program = partial(_as_one_function, partial(equation.primitive.bind, **equation.params))
    elif lapack_batches.is_too_large(equation):
        program = partial(lapack_batches.in_pieces, equation)
    else:
        return equation.replace(params={k: _rewritten(v) for k, v in equation.params.items()})
    types = tuple(variable.aval for variable in equation.outvars)
    return equation.replace(primitive=_stand_in_p, params={"program": program, "types": types})


_stand_in_p = core.Primitive("jts_stand_in")
_stand_in_p.multiple_results = True
_stand_in_p.def_abstract_eval(lambda *args, program, types: types)
mlir.register_lowering(_stand_in_p, mlir.lower_fun(lambda *args, program, types: program(*args), True))
