"""Compiles loops on CPU as single functions.

XLA's CPU runtime dispatches each operation of a loop body on its own, which costs many times the
arithmetic of a filter step. An undocumented attribute makes it emit a call as one function instead.
This file is the only user of that attribute, and no result depends on it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core
from jax.interpreters import mlir, partial_eval

from jts._backend import lapack_batches
from jts._backend.indexing import element, with_element
from jts._backend.inline import is_inline, is_inline_equation

Program = Callable[..., Sequence[Array]]

_LOOPS = ("scan", "while")
_HEAVY_BYTES = 1 << 18


def compile_whole(program: Program, *args: Array) -> Sequence[Array]:
    """Evaluates `program` as one function or, failing that, each of its loops as one."""
    traced = jax.make_jaxpr(program)(*args)
    # XLA cannot see that a result of a marked loop goes unused, so dead code is removed here.
    live, _ = partial_eval.dce_jaxpr(traced.jaxpr, [True] * len(traced.out_avals), instantiate=True)
    if is_inline(live) and any(equation.primitive.name in _LOOPS for equation in live.eqns):
        sealed = _rewritten(_seal_heavy_loops, live)
        return _as_one_function(partial(jax.core.eval_jaxpr, sealed, traced.consts), *args)
    return jax.core.eval_jaxpr(_rewritten(_mark_outermost_loops, live), traced.consts, *args)


def _marked(function: Callable, *args: Any) -> Any:
    return set_xla_metadata(jax.jit(function)(*args), xla_cpu_small_call="true", inlineable="false")


def _as_one_function(program: Program, *args: Array) -> Sequence[Array]:
    # XLA aborts on an argument that the function never reads. So empty ones are made inside, the
    # barrier keeps constant ones from being folded in, and each is also returned.
    def function(arrays: Sequence[Array]) -> tuple[Sequence[Array], Sequence[Array]]:
        given = iter(arrays)
        return program(*(next(given) if x.size else jnp.zeros(x.shape, x.dtype) for x in args)), arrays

    return _marked(function, lax.optimization_barrier([x for x in args if x.size]))[0]


def _mark_outermost_loops(equation: Any) -> Any:
    if equation.primitive.name in _LOOPS and is_inline_equation(equation):
        return _replaced(equation, partial(_as_one_function, _program_of(_seal_heavy_loops(equation))))
    if lapack_batches.is_too_large(equation):
        return _replaced(equation, partial(lapack_batches.in_pieces, equation))
    return _rewritten_within(_mark_outermost_loops, equation)


def _seal_heavy_loops(equation: Any) -> Any:
    """Makes each step of a loop over large arrays a function of its own.

    From jax 0.12.2, XLA ignores the attribute if operations in a loop could run side by side on large
    arrays, even if each touches one entry. It does not look inside a marked step.
    """
    if jax.__version_info__ < (0, 12, 2):  # Not needed there, and 0.10 can fail to link nested marks.
        return equation
    equation = _rewritten_within(_seal_heavy_loops, equation)
    if equation.primitive.name not in _LOOPS or equation.params.get("length") == 0:
        return equation
    if sum(x.aval.size * x.aval.dtype.itemsize for x in (*equation.invars, *equation.outvars)) < _HEAVY_BYTES:
        return equation
    sealed = _sealed_scan if equation.primitive.name == "scan" else _sealed_while
    # Without the barrier, XLA would move a constant array into the loop and fill it at every step.
    return _replaced(equation, lambda *args: sealed(equation, *lax.optimization_barrier(args)))


def _sealed_while(equation: Any, *args: Array) -> Sequence[Array]:
    body = equation.params["body_jaxpr"]
    step = jax.make_jaxpr(partial(_marked, core.jaxpr_as_fun(body)))(*body.in_avals)
    return equation.primitive.bind(*args, **equation.params | {"body_jaxpr": step})


def _sealed_scan(equation: Any, *args: Array) -> Sequence[Array]:
    """The scan as a loop whose marked step also reads its inputs and writes its outputs."""
    body, length, reverse = (equation.params[name] for name in ("jaxpr", "length", "reverse"))
    n_carried = sum(x.aval.ndim == y.ndim for x, y in zip(equation.outvars, body.out_avals))
    n_unsliced = sum(x.ndim == y.ndim for x, y in zip(args, body.in_avals))
    n_constant = n_unsliced - n_carried

    def step(index: Array, state: list[Array]) -> list[Array]:
        t = length - 1 - index if reverse else index
        inputs = *args[:n_constant], *state[:n_carried], *(element(x, t) for x in args[n_unsliced:])
        results = core.jaxpr_as_fun(body)(*inputs)
        outputs = zip(state[n_carried:], results[n_carried:])
        return [*results[:n_carried], *(with_element(ys, t, y) for ys, y in outputs)]

    blank = [jnp.empty(y.aval.shape, y.aval.dtype) for y in equation.outvars[n_carried:]]
    return lax.fori_loop(0, length, partial(_marked, step), [*args[n_constant:n_unsliced], *blank])


def _rewritten(rewrite: Callable[[Any], Any], node: Any) -> Any:
    """A jaxpr, or a parameter that holds some, with `rewrite` applied to its equations."""
    if isinstance(node, tuple) and any(core.jaxprs_in_params({"": node})):
        return getattr(node, "_make", tuple)(_rewritten(rewrite, part) for part in node)
    if isinstance(node, core.Jaxpr):
        return node.replace(eqns=[rewrite(equation) for equation in node.eqns])
    if isinstance(node, core.ClosedJaxpr):
        return node.replace(jaxpr=_rewritten(rewrite, node.jaxpr))
    return node


def _rewritten_within(rewrite: Callable[[Any], Any], equation: Any) -> Any:
    return equation.replace(params={name: _rewritten(rewrite, x) for name, x in equation.params.items()})


def _program_of(equation: Any) -> Program:
    return partial(equation.primitive.bind, **equation.params)


def _replaced(equation: Any, program: Program) -> Any:
    types = tuple(variable.aval for variable in equation.outvars)
    return equation.replace(primitive=_stand_in_p, params={"program": program, "types": types})


_stand_in_p = core.Primitive("jts_stand_in")
_stand_in_p.multiple_results = True
_stand_in_p.def_abstract_eval(lambda *args, program, types: types)
mlir.register_lowering(_stand_in_p, mlir.lower_fun(lambda *args, program, types: program(*args), True))
