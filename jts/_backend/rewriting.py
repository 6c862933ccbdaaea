"""Replaces equations of a jaxpr by programs, just before it is lowered."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from jax import Array
from jax.core import ShapedArray
from jax.extend import core
from jax.interpreters import mlir

Program = Callable[..., Sequence[Array]]
type Rewrite = Callable[[core.JaxprEqn], core.JaxprEqn]


def array_type(variable: core.Var | core.Literal) -> ShapedArray:
    """The shape and dtype of a variable. The programs of jts hold nothing but arrays."""
    return cast(ShapedArray, variable.aval)


def rewritten(rewrite: Rewrite, node: Any) -> Any:
    """A jaxpr, or a parameter that holds some, with `rewrite` applied to its equations."""
    if isinstance(node, tuple) and any(core.jaxprs_in_params({"": node})):
        return getattr(node, "_make", tuple)(rewritten(rewrite, part) for part in node)
    if isinstance(node, core.Jaxpr):
        return node.replace(eqns=[rewrite(equation) for equation in node.eqns])
    if isinstance(node, core.ClosedJaxpr):
        return node.replace(jaxpr=rewritten(rewrite, node.jaxpr))
    return node


def rewritten_within(rewrite: Rewrite, equation: core.JaxprEqn) -> core.JaxprEqn:
    return equation.replace(params={name: rewritten(rewrite, x) for name, x in equation.params.items()})


def contains(test: Callable[[core.JaxprEqn], bool], jaxpr: core.Jaxpr) -> bool:
    """Whether any equation, however deep, passes the test."""
    return any(
        test(equation) or any(contains(test, inner) for inner in core.jaxprs_in_params(equation.params))
        for equation in jaxpr.eqns
    )


def replaced(equation: core.JaxprEqn, program: Program) -> core.JaxprEqn:
    """An equation with the same inputs and outputs, which is lowered as `program`."""
    types = tuple(variable.aval for variable in equation.outvars)
    return equation.replace(primitive=_stand_in_p, params={"program": program, "types": types})


_stand_in_p = core.Primitive("jts_stand_in")
_stand_in_p.multiple_results = True
_stand_in_p.def_abstract_eval(lambda *args, program, types: types)
mlir.register_lowering(_stand_in_p, mlir.lower_fun(lambda *args, program, types: program(*args), True))
