"""Compiles loops on CPU as single functions.

XLA's CPU runtime can dispatch each operation of a loop body on its own, which costs many times the
arithmetic of a filter step. An undocumented attribute makes it emit a call as one function instead.
`releases` says where that pays.
"""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core
from jax.interpreters import partial_eval

from jts._backend import lanes, lapack_batches, releases
from jts._backend.indexing import element, with_element
from jts._backend.inline import is_inline, is_inline_equation
from jts._backend.rewriting import Program, array_type, contains, replaced, rewritten, rewritten_within
from jts._types import Tree

_LOOPS = ("scan", "while")
_HEAVY_BYTES = 1 << 18  # XLA compiles a loop over fewer bytes as one function by itself, without marks.
# An argument this large is taken for a series, and a smaller one for parameters or a state.
_SHORTEST_SERIES = 100


def lower_for_cpu(program: Program, *args: Array, maps: int = 0, in_vectors: bool = False) -> Sequence[Array]:
    """Evaluates `program`, with its factorisations guarded and its loops marked where that pays.

    Its outermost `maps` loops run over series, several at a time if `in_vectors`.
    """
    traced = jax.make_jaxpr(program)(*args)
    if releases.dispatches_heavy_loops() and (in_vectors or _marks_pay(traced.jaxpr, maps)):
        return _with_marks(traced, *args)
    return jax.core.eval_jaxpr(lapack_batches.guarded(traced.jaxpr), traced.consts, *args)


def _marks_pay(jaxpr: core.Jaxpr, maps: int) -> bool:
    """Whether the marks pay on a release that compiles light loops whole by itself.

    They do for a search, for a loop over large arrays, and for the passes over a series between its loops.
    """
    series = [jaxpr]
    for _ in range(maps):
        series = [x.params["jaxpr"].jaxpr for each in series for x in each.eqns if x.primitive.name == "scan"]
    return any(
        any(array_type(x).size >= _SHORTEST_SERIES for x in each.invars)
        or contains(lambda x: _is_heavy_loop(x) or lanes.SCOPE in str(x.source_info.name_stack), each)
        for each in series
    )


def _is_heavy_loop(equation: core.JaxprEqn) -> bool:
    if equation.primitive.name not in _LOOPS or equation.params.get("length") == 0:
        return False
    types = map(array_type, (*equation.invars, *equation.outvars))
    return sum(x.size * x.dtype.itemsize for x in types) >= _HEAVY_BYTES


def _with_marks(traced: core.ClosedJaxpr, *args: Array) -> Sequence[Array]:
    """Makes the whole program one function or, failing that, each of its loops."""
    # XLA cannot see that a result of a marked loop goes unused, so dead code is removed here.
    live, _ = partial_eval.dce_jaxpr(traced.jaxpr, [True] * len(traced.out_avals), instantiate=True)
    if is_inline(live) and any(equation.primitive.name in _LOOPS for equation in live.eqns):
        marked = rewritten(_mark_heavy_steps, live)
        return _as_one_function(partial(jax.core.eval_jaxpr, marked, traced.consts), *args)
    return jax.core.eval_jaxpr(
        lapack_batches.guarded(rewritten(_mark_outermost_loops, live)), traced.consts, *args
    )


def _marked(function: Callable, *args: Tree) -> Tree:
    return releases.marked(jax.jit(function)(*args))


def _as_one_function(program: Program, *args: Array) -> Sequence[Array]:
    # XLA aborts on an argument that the function never reads. So empty ones are made inside, the
    # barrier keeps constant ones from being folded in, and each is also returned.
    def function(arrays: Sequence[Array]) -> tuple[Sequence[Array], Sequence[Array]]:
        given = iter(arrays)
        return program(*(next(given) if x.size else jnp.zeros(x.shape, x.dtype) for x in args)), arrays

    return _marked(function, lax.optimization_barrier([x for x in args if x.size]))[0]


def _mark_outermost_loops(equation: core.JaxprEqn) -> core.JaxprEqn:
    if equation.primitive.name in _LOOPS and is_inline_equation(equation):
        return replaced(equation, partial(_as_one_function, _program_of(_mark_heavy_steps(equation))))
    return rewritten_within(_mark_outermost_loops, equation)


def _mark_heavy_steps(equation: core.JaxprEqn) -> core.JaxprEqn:
    """Makes each step of a loop over large arrays a function of its own.

    On jax 0.12.2, XLA ignores the attribute if operations in a loop could run side by side on large
    arrays, even if each touches one entry. It does not look inside a marked step.
    """
    equation = rewritten_within(_mark_heavy_steps, equation)
    if not _is_heavy_loop(equation):
        return equation
    loop = _scan_with_marked_step if equation.primitive.name == "scan" else _while_with_marked_step
    # Without the barrier, XLA would move a constant array into the loop and fill it at every step.
    return replaced(equation, lambda *args: loop(equation, *lax.optimization_barrier(args)))


def _while_with_marked_step(equation: core.JaxprEqn, *args: Array) -> Sequence[Array]:
    body = equation.params["body_jaxpr"]
    step = jax.make_jaxpr(partial(_marked, core.jaxpr_as_fun(body)))(*body.in_avals)
    return equation.primitive.bind(*args, **equation.params | {"body_jaxpr": step})


def _scan_with_marked_step(equation: core.JaxprEqn, *args: Array) -> Sequence[Array]:
    """The scan as a loop whose marked step also reads its inputs and writes its outputs."""
    body, length, reverse = (equation.params[name] for name in ("jaxpr", "length", "reverse"))
    n_carried = sum(array_type(x).ndim == y.ndim for x, y in zip(equation.outvars, body.out_avals))
    n_unsliced = sum(x.ndim == y.ndim for x, y in zip(args, body.in_avals))
    n_constant = n_unsliced - n_carried

    def step(index: Array, state: list[Array]) -> list[Array]:
        t = length - 1 - index if reverse else index
        inputs = *args[:n_constant], *state[:n_carried], *(element(x, t) for x in args[n_unsliced:])
        results = core.jaxpr_as_fun(body)(*inputs)
        outputs = zip(state[n_carried:], results[n_carried:])
        return [*results[:n_carried], *(with_element(ys, t, y) for ys, y in outputs)]

    blank = [jnp.empty(array_type(y).shape, array_type(y).dtype) for y in equation.outvars[n_carried:]]
    return lax.fori_loop(0, length, partial(_marked, step), [*args[n_constant:n_unsliced], *blank])


def _program_of(equation: core.JaxprEqn) -> Program:
    return partial(equation.primitive.bind, **equation.params)
